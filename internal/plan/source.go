package plan

import (
	"errors"
	"fmt"
	"time"

	"github.com/levada-streams/levada/internal/lang/eventtime"
	"github.com/levada-streams/levada/internal/lang/expression"
	"github.com/levada-streams/levada/internal/lang/jsontype"
	"github.com/levada-streams/levada/internal/lang/jsonval"
	"github.com/levada-streams/levada/internal/lang/userfunc"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/streams"
)

// Source is a topic that a job reads, or several that it reads as one.
type Source struct {
	Name   string
	Topics []string // at least one
	Table  bool     // it is read as a table, global or not
	// OwnTime says that its Time is just the record's timestamp.
	OwnTime bool
	Keyed   bool // it has an expression for the key
	Timed   bool // it has an expression for the event time

	Encoding  Encoding
	Envelope  *Envelope // nil unless its records are change events
	Key, Time Expr
	// Row, if set, remakes each value that is not a tombstone, before Key and Time see it. It sees the record's own key and time.
	// Deleted, if set, stands in for Key on a tombstone.
	Row, Deleted Expr
	Times        *eventtime.Reader
	// Values is what is declared or found of them. Only a schema file goes before it.
	Values jsontype.Type
	// Declared has the fields that SQL reads its columns from, in any letter case.
	Declared []string
}

// NewSource returns a source of JSON values that belongs to no job, for loading
// a file into the topic called name. Any other argument may be empty.
func NewSource(name, keyExpr, timeExpr, timeFormat, timeZone string, definitions ...userfunc.Definition) (Source, error) {
	functions, err := expression.NewFunctions(definitions...)
	if err != nil {
		return Source{}, err
	}
	s := Source{Name: name, Topics: []string{name}, Keyed: keyExpr != "", Timed: timeExpr != "", Encoding: DefaultEncoding}
	var keyErr, timeErr error
	if s.Keyed {
		s.Key, keyErr = functions.Compile(keyExpr, expression.Value)
	}
	if s.Timed {
		s.Time, timeErr = functions.Compile(timeExpr, expression.Key, expression.Value)
	}
	zone, err := eventtime.Zone(timeZone)
	if err == nil {
		s.Times, err = eventtime.NewReader(timeFormat, zone)
	}
	return s, errors.Join(keyErr, timeErr, err)
}

// Record turns one JSON value from a file into the record to write to the source's topic;
// null gives a tombstone. It only borrows row, and the caller owns the result.
//
// The key is nil, and the time is record.NoTime, unless an expression gives them. The job runs
// the expressions again when it reads the record, so they are also left out where they would change its answer.
func (s Source) Record(row []byte) (record.Record, error) {
	if s.Envelope != nil {
		return s.eventRecord(row)
	}
	r := record.Record{Time: record.NoTime}
	value, err := jsonval.Parse(row)
	if err != nil {
		return r, err
	}
	if value != jsonval.Null {
		if s.Encoding.Value == "string" {
			value = jsonval.Quote(value.Text())
		}
		if r.Value, err = s.Encoding.values().Encode(nil, value); err != nil {
			return r, err
		}
	}
	if value, err = s.rowOfFile(value); err != nil {
		return r, err
	}
	scope := expression.Scope{Value: value}
	if s.Keyed && s.Key.Reads(expression.Time) {
		return r, nil
	}
	if err := s.findKey(&scope); err != nil {
		return r, err
	}
	if scope.HasKey && s.keeps(scope) {
		r.Key = append([]byte{}, scope.Key...)
	}
	if s.Timed && !s.Time.Reads(expression.Time) {
		r.Time, err = s.findTime(&scope)
	}
	return r, err
}

// keeps says whether a record that arrives with the key in scope still has it after findKey.
func (s *Source) keeps(scope expression.Scope) bool {
	key := scope.Key
	scope.JSONKey = false
	return !s.Key.Reads(expression.Key) || s.findKey(&scope) == nil && scope.Key == key
}

// decodeKey puts in scope the record's own key, in place of its bytes.
func (s *Source) decodeKey(scope *expression.Scope) error {
	if !scope.HasKey || s.Encoding.textKey() {
		return nil
	}
	key, err := s.Encoding.keys().Decode([]byte(scope.Key))
	if err == nil {
		key, err = key.Canonical()
	}
	if err != nil {
		return fmt.Errorf("key: decoding as %s: %w", s.Encoding.Key, err)
	}
	scope.Key, scope.JSONKey = string(key), true
	if s.Encoding.KeySchema != nil && key.Kind() == jsonval.KindText {
		scope.Key, scope.JSONKey = key.Text(), false
	}
	return nil
}

// findKey puts in scope the key that steps will see, in place of the bytes that the record had.
func (s *Source) findKey(scope *expression.Scope) error {
	by, arrived := s.Key, *scope
	if s.Deleted != nil && scope.Value == jsonval.Null {
		by = s.Deleted
	}
	if !s.Keyed || by.Reads(expression.Key) {
		if err := s.decodeKey(scope); err != nil || !s.Keyed {
			return err
		}
	}
	key, err := keyOf(by, scope)
	if scope.Value == jsonval.Null && by.Reads(expression.Value) && !key.OK {
		return fmt.Errorf("a tombstone has no value for `%s` to take a key from: write `key ?? …` to use the record's own key first", s.Key)
	}
	if err != nil {
		return fmt.Errorf("key: %w", err)
	}
	scope.Key, scope.HasKey, scope.JSONKey = key.Value, key.OK, s.Key.Compound()
	if s.Deleted != nil && scope.Value != jsonval.Null {
		return s.checkOwnKey(arrived, key)
	}
	return nil
}

// DoubtedTimeError comes with a record whose time has been read, but probably in the wrong unit.
type DoubtedTimeError struct{ error }

// TypedTime is a source's Time that need not go by way of text.
type TypedTime interface {
	// Millis reports false for anything but a valid time, and leaves it to Eval to say what is wrong.
	Millis(expression.Scope) (ms int64, usual bool)
}

// findTime gives record.NoTime for a tombstone whose time would be in its value.
func (s *Source) findTime(scope *expression.Scope) (int64, error) {
	if s.OwnTime {
		return scope.Time, nil
	} else if scope.Value == jsonval.Null && s.Time.Reads(expression.Value) {
		return record.NoTime, nil
	}
	if typed, ok := s.Time.(TypedTime); ok {
		if ms, usual := typed.Millis(*scope); usual {
			return ms, nil
		}
	}
	v, err := s.Time.Eval(*scope)
	if err != nil {
		return 0, fmt.Errorf("time: %w", err)
	}
	ms, err := s.Times.Read(v)
	if err == nil && ms != scope.Time { // a producer that gave the record the same timestamp meant it
		if err = s.Times.Doubt(v, ms); err != nil {
			return ms, DoubtedTimeError{fmt.Errorf("time: `%s`: %w", s.Time, err)}
		}
	}
	if err != nil {
		return 0, fmt.Errorf("time: `%s`: %w", s.Time, err)
	}
	return ms, nil
}

func (s *Source) adjust(r streams.Record[Key, streams.Maybe[jsonval.Value]]) (key streams.Maybe[Key], at time.Time, err error) {
	scope := expression.Scope{Key: r.Key.Value, HasKey: r.Key.OK, Value: jsonval.Null, Time: r.Time.UnixMilli(), Headers: r.Headers}
	if r.Value.OK {
		scope.Value = r.Value.Value
	}
	if s.Envelope != nil { // which has given the key
		scope.JSONKey = compound(s.Key)
	} else if err := s.findKey(&scope); err != nil {
		return key, at, err
	}
	key = streams.Maybe[Key]{Value: Key{Value: scope.Key, OK: scope.HasKey}, OK: true}
	if !s.Timed {
		return key, r.Time, nil
	}
	ms, err := s.findTime(&scope)
	if err == nil && ms != record.NoTime {
		at = time.UnixMilli(ms)
	}
	return key, at, err
}

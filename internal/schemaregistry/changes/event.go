// Package changes reads Debezium's change events.
package changes

import (
	"errors"
	"fmt"

	"github.com/tidwall/gjson"

	"github.com/levada-streams/levada/internal/lang/jsonval"
	"github.com/levada-streams/levada/internal/schemaregistry/connect"
)

// Op is what an event does to a table.
type Op int

// The operations.
const (
	Nothing Op = iota // a heartbeat, a message, or the bound of a transaction
	Insert            // or a row of a snapshot
	Update
	Delete
	Tombstone // follows a Delete, and is all that compaction leaves of it
)

// Event is one record of a change topic. What it lacks is null.
type Event struct {
	Op Op
	// Key is an object of the primary key's columns, unless a transformation has taken the value out.
	Key jsonval.Value
	// Before may have only the primary key, with nulls, zeros and empty text in the other columns.
	Before, After jsonval.Value
}

// Reader reads the records of one topic. It is safe for concurrent use.
type Reader struct {
	Keys, Values connect.Decoder
	Zoneless     connect.Zoneless
	// IsText, if set, has a row with no schema refused if a column that it does not vouch for looks like a decimal's bytes.
	IsText func(column string) bool
	// IsUnused, if set, spares a column that check, unless its value is in the record's key.
	IsUnused func(column string) bool
}

var errTruncated = errors.New("the table was truncated, and the event does not say which rows that removed: " +
	"read a new snapshot from a new topic, or skip this record if the rows may stay")

// Read takes a record's bytes, which are nil for null. It refuses an event that a table cannot follow.
func (r *Reader) Read(key, value []byte) (Event, error) {
	e := Event{Op: Tombstone, Key: jsonval.Null, Before: jsonval.Null, After: jsonval.Null}
	var fromMongo bool
	var err error
	if value != nil {
		if fromMongo, err = r.readValue(&e, key, value); err != nil {
			return e, fmt.Errorf("value: %w", err)
		}
	}
	if key == nil || e.Op == Nothing {
		return e, nil
	}
	columns, types, err := r.Keys(key)
	if err == nil {
		e.Key, err = types.Convert(columns, r.Zoneless)
	}
	if err != nil {
		return e, fmt.Errorf("key: %w", err)
	}
	if fromMongo || e.Before == jsonval.Null && e.After == jsonval.Null {
		e.Key = documentKey(e.Key, fromMongo)
	}
	return e, e.checkKey()
}

// envelope has the members of an event's value, and how many there are.
type envelope struct {
	op, before, after, source, status, time gjson.Result
	members                                 int
}

func open(v jsonval.Value) (e envelope) {
	gjson.Parse(string(v)).ForEach(func(name, member gjson.Result) bool {
		switch e.members++; name.Str {
		case "op":
			e.op = member
		case "before":
			e.before = member
		case "after":
			e.after = member
		case "source":
			e.source = member
		case "status":
			e.status = member
		case "ts_ms":
			e.time = member
		}
		return true
	})
	return e
}

func (r *Reader) readValue(e *Event, key, data []byte) (fromMongo bool, err error) {
	v, types, err := r.Values(data)
	if err != nil || v == jsonval.Null {
		return false, err
	}
	in := open(v)
	if e.Op, err = in.operation(v); err != nil || e.Op == Nothing {
		return false, err
	}
	// Only a deletion from MongoDB may have no document to tell it by.
	fromMongo = in.after.Type == gjson.String || in.before.Type == gjson.String || e.Op == Delete && in.source.Get("connector").Str == "mongodb"
	if e.Before, err = row(in.before); err != nil {
		return false, fmt.Errorf("before: %w", err)
	}
	if e.Op != Delete {
		if e.After, err = in.newRow(e.Before); err == nil {
			e.After, err = types.Field("after").Convert(e.After, r.Zoneless)
		}
		if err == nil && types == connect.Unstated && r.IsText != nil && !fromMongo {
			err = r.checkDecimals(e.After, key)
		}
		if err != nil {
			return false, fmt.Errorf("after: %w", err)
		}
	}
	if e.Before, err = types.Field("before").Convert(e.Before, r.Zoneless); err != nil {
		return false, fmt.Errorf("before: %w", err)
	}
	return fromMongo, nil
}

func (in *envelope) operation(whole jsonval.Value) (Op, error) {
	switch op := in.op.Str; {
	case op == "c" || op == "r":
		return Insert, nil
	case op == "u":
		return Update, nil
	case op == "d":
		return Delete, nil
	case op == "t":
		return Nothing, errTruncated
	case op == "m":
		return Nothing, nil
	case in.op.Exists():
		return Nothing, fmt.Errorf("the op %.60s is none of Debezium's c, r, u, d, t and m", in.op.Raw)
	case in.members == 1 && in.time.Exists():
		return Nothing, nil // a heartbeat
	case (in.status.Str == "BEGIN" || in.status.Str == "END") && gjson.Get(string(whole), "event_count").Exists():
		return Nothing, nil
	}
	return Nothing, fmt.Errorf("%s has no op, so it is not a change event of Debezium's: "+
		"if the connector takes the rows out of their envelopes, read the topic as a plain table", whole.Brief())
}

func (in *envelope) newRow(before jsonval.Value) (jsonval.Value, error) {
	after, err := row(in.after)
	switch {
	case err != nil:
		return "", err
	case after == jsonval.Null && in.source.Get("connector").Str == "mongodb":
		return "", errors.New("the event does not have the whole document: set the connector's capture.mode to change_streams_update_full, " +
			"and capture.mode.full.update.type to post_image")
	case after == jsonval.Null:
		return "", fmt.Errorf("it is null, but an event with the op %s must have the new row", in.op.Raw)
	case in.op.Str == "r":
		return after, nil
	}
	return fillUnavailable(after, before)
}

// row returns an object, or null.
func row(v gjson.Result) (jsonval.Value, error) {
	switch {
	case v.Type == gjson.Null:
		return jsonval.Null, nil
	case v.IsObject():
		return jsonval.Value(v.Raw), nil
	case v.Type == gjson.String:
		if document, err := fromBSON(v.Str); err != nil || document.Kind() == jsonval.KindObject {
			return document, err
		}
	}
	return "", fmt.Errorf("%.60s is not a row", v.Raw)
}

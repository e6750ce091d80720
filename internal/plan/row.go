package plan

import (
	"fmt"

	"github.com/levada-streams/levada/internal/lang/expression"
	"github.com/levada-streams/levada/internal/lang/jsonval"
	"github.com/levada-streams/levada/serde"
	"github.com/levada-streams/levada/streams"
)

type unwrap = func(streams.Record[[]byte, []byte]) (streams.Maybe[Key], streams.Maybe[jsonval.Value], error)

// passer is a source's Row that leaves most values as they are.
type passer interface {
	Passes(value jsonval.Value) bool
}

// rowMaker returns a topic's Unwrap for a source that has a Row. read is the one that it would have without, or nil.
func (s *Source) rowMaker(topic string, read unwrap) unwrap {
	format, _ := s.Encoding.values().OnTopic(topic, false) // which cannot fail
	readsKey := s.Row.Reads(expression.Key)
	row, mayPass := s.Row.(passer)
	return func(r streams.Record[[]byte, []byte]) (key streams.Maybe[Key], value streams.Maybe[jsonval.Value], err error) {
		if read != nil {
			key, value, err = read(r)
		} else {
			key = streams.Maybe[Key]{Value: Key{Value: string(r.Key), OK: true}, OK: r.Key != nil}
			value, err = s.readPlain(format, r.Value)
		}
		if err == nil && !key.OK && !value.OK { // which an Unwrap gives for a record that is to be dropped
			err = s.checkKeyless()
		}
		if err != nil || !value.OK || mayPass && !readsKey && row.Passes(value.Value) {
			return key, value, err
		}
		scope := expression.Scope{Key: key.Value.Value, HasKey: key.Value.OK, Value: value.Value, Time: r.Time.UnixMilli(), Headers: r.Headers}
		if readsKey {
			err = s.decodeKey(&scope)
		}
		if err == nil {
			value.Value, err = s.Row.Eval(scope)
		}
		return key, value, err
	}
}

// readPlain takes JSON's null for a tombstone.
func (s *Source) readPlain(format serde.Serde[jsonval.Value], data []byte) (value streams.Maybe[jsonval.Value], err error) {
	if data == nil {
		return value, nil
	}
	if value.Value, err = format.Decode(data); err != nil {
		return value, fmt.Errorf("value: decoding as %s: %w", s.Encoding.Value, err)
	}
	value.OK = value.Value != jsonval.Null
	return value, nil
}

// rowOfFile returns the value that the source's key and time will see for a row of a file.
func (s *Source) rowOfFile(value jsonval.Value) (jsonval.Value, error) {
	if s.Row == nil || value == jsonval.Null {
		return value, nil
	}
	return s.Row.Eval(expression.Scope{Value: value})
}

package plan

import (
	"fmt"

	"github.com/levada-streams/levada/internal/lang/expression"
	"github.com/levada-streams/levada/internal/lang/jsonval"
	"github.com/levada-streams/levada/streams"
)

type unwrap = func(streams.Record[[]byte, []byte]) (streams.Maybe[Key], streams.Maybe[jsonval.Value], error)

// rowMaker returns a topic's Unwrap for a source that has a Row. read is the one that it would have without, or nil.
func (s *Source) rowMaker(topic string, read unwrap) unwrap {
	if read == nil {
		read = s.plainReader(topic)
	}
	readsKey := s.Row.Reads(expression.Key)
	return func(r streams.Record[[]byte, []byte]) (streams.Maybe[Key], streams.Maybe[jsonval.Value], error) {
		key, value, err := read(r)
		if err == nil && !key.OK && !value.OK { // which an Unwrap gives for a record that is to be dropped
			err = s.checkKeyless()
		}
		if err != nil || !value.OK {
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

// plainReader takes JSON's null for a tombstone.
func (s *Source) plainReader(topic string) unwrap {
	format, _ := s.Encoding.values().OnTopic(topic, false) // which cannot fail
	return func(r streams.Record[[]byte, []byte]) (key streams.Maybe[Key], value streams.Maybe[jsonval.Value], err error) {
		key = streams.Maybe[Key]{Value: Key{Value: string(r.Key), OK: true}, OK: r.Key != nil}
		if r.Value == nil {
			return key, value, nil
		}
		if value.Value, err = format.Decode(r.Value); err != nil {
			return key, value, fmt.Errorf("value: decoding as %s: %w", s.Encoding.Value, err)
		}
		value.OK = value.Value != jsonval.Null
		return key, value, nil
	}
}

// rowOfFile returns the value that the source's key and time will see for a row of a file.
func (s *Source) rowOfFile(value jsonval.Value) (jsonval.Value, error) {
	if s.Row == nil || value == jsonval.Null {
		return value, nil
	}
	return s.Row.Eval(expression.Scope{Value: value})
}

package compiler

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/levada-streams/levada/internal/lang/jsonval"
	"github.com/levada-streams/levada/internal/lang/yamlfile"
	"github.com/levada-streams/levada/internal/model/outage"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/serde"
	"github.com/levada-streams/levada/streams"
)

// Sink is a topic that a pipeline writes.
type Sink struct {
	Topic string

	encoding encoding
}

// Show returns the key and value of one of the sink's records as JSON, each on one line,
// with null for Kafka's null. It only borrows r, and the caller owns the results.
func (s Sink) Show(r *record.Record) (key, value json.RawMessage, err error) {
	if r.Key != nil && s.encoding.textKey() {
		key = jsonval.AppendQuote(nil, string(r.Key))
	} else if key, err = show(s.encoding.keys(), r.Key); err != nil {
		return nil, nil, fmt.Errorf("key: %w", err)
	}
	if value, err = show(s.encoding.values(), r.Value); err != nil {
		return nil, nil, fmt.Errorf("value: %w", err)
	}
	return key, value, nil
}

func show(format serde.Serde[jsonval.Value], data []byte) (json.RawMessage, error) {
	if data == nil {
		return json.RawMessage(jsonval.Null), nil
	}
	v, err := format.Decode(data)
	if err != nil {
		return nil, err
	}
	return json.RawMessage(v.Compact()), nil
}

// keys returns the serde that writes the keys of in.
func (s Sink) keys(in *flow) serde.Serde[Key] {
	if s.encoding.textKey() {
		return streams.MaybeSerde(serde.String())
	}
	format := s.encoding.keys()
	return streams.MaybeSerde(serde.New(s.encoding.key,
		func(dst []byte, key string) ([]byte, error) {
			if in.jsonKey {
				return format.Encode(dst, jsonval.Value(key))
			}
			out, err := format.Encode(dst, jsonval.Quote(key))
			if err != nil && !outage.Is(err) && s.encoding.keySchema != nil && json.Valid([]byte(key)) {
				return format.Encode(dst, jsonval.Value(key)) // the schema is not for text, but this is the text of JSON
			}
			return out, err
		}, nil))
}

// addSink reads a topic's name, or its fields.
func (c *compiler) addSink(n yamlfile.Node) Sink {
	sink := Sink{encoding: defaultEncoding}
	if n.IsMapping() {
		fields := n.Fields("topic", "format", "key_format", "schema", "key_schema", "message")
		sink.Topic = checkedTopic(fields.Need("topic", "the topic to write"))
		sink.encoding = c.readEncoding(fields, sink.Topic, true)
	} else {
		sink.Topic = checkedTopic(n)
	}
	if i := slices.IndexFunc(c.Sinks, func(other Sink) bool { return other.Topic == sink.Topic }); i < 0 {
		c.Sinks = append(c.Sinks, sink)
	} else if !c.Sinks[i].encoding.same(sink.encoding) && sink.Topic != "" {
		n.Mistake("an earlier step writes the topic %q in another format", sink.Topic)
	}
	return sink
}

// write sends changes, which have the keys of in, to the topic.
func (s Sink) write(in *flow, changes streams.Stream[Key, streams.Maybe[jsonval.Value]]) {
	changes.To(streams.Topic[Key, streams.Maybe[jsonval.Value]]{
		Name: s.Topic, Key: s.keys(in), Value: streams.MaybeSerde(s.encoding.values()),
	})
}

// describe makes the sink part of the fingerprint of the table that it mirrors: the rows that it has are not written again.
func (s Sink) describe(table *flow) {
	m, rows := table.store.meaning, "rows in "+s.Topic
	table.lineage.describeTests(m, "filter of the "+rows)
	m.Add("key format of the "+rows, "", s.encoding.key)
	table.lineage.with(func(w *way) {
		if w.value.Text == table.store.name { // the table's own fields have their own rules
			w.value.Fields = nil
		}
	}).describeValues(m, rows)
}

// toStep writes its input, and passes it on to the next step.
func toStep(s *step) *flow {
	in, sink := s.input(), s.addSink(s.body)
	switch in.shape {
	case isTable:
		in.table.To(streams.Topic[Key, jsonval.Value]{Name: sink.Topic, Key: sink.keys(in), Value: sink.encoding.values()})
	case isWindowed:
		sink.write(in, byPlainKey(streams.Changes(in.windows)))
	default:
		sink.write(in, streams.MapValues(in.stream, nullAsAbsent))
	}
	if in.store != nil && !in.store.final {
		sink.describe(in)
	}
	out := *in
	out.written = in
	return &out
}

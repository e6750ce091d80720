package plan

import (
	"encoding/json"
	"fmt"

	"github.com/levada-streams/levada/internal/lang/jsonval"
	"github.com/levada-streams/levada/internal/model/outage"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/serde"
	"github.com/levada-streams/levada/streams"
)

// Sink is a topic that a job writes.
type Sink struct {
	Topic string

	Encoding Encoding
}

// Show returns the key and value of one of the sink's records as JSON, each on one line,
// with null for Kafka's null. It only borrows r, and the caller owns the results.
func (s Sink) Show(r *record.Record) (key, value json.RawMessage, err error) {
	if r.Key != nil && s.Encoding.textKey() {
		key = jsonval.AppendQuote(nil, string(r.Key))
	} else if key, err = show(s.Encoding.keys(), r.Key); err != nil {
		return nil, nil, fmt.Errorf("key: %w", err)
	}
	if value, err = show(s.Encoding.values(), r.Value); err != nil {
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

// keys returns the serde that writes keys, whose text may be JSON.
func (s Sink) keys(jsonKey bool) serde.Serde[Key] {
	if s.Encoding.textKey() {
		return streams.MaybeSerde(serde.String())
	}
	format := s.Encoding.keys()
	return streams.MaybeSerde(serde.New(s.Encoding.Key,
		func(dst []byte, key string) ([]byte, error) {
			if jsonKey || s.Encoding.Key == "long" && jsonval.Value(key).IsInteger(18) {
				return format.Encode(dst, jsonval.Value(key))
			}
			out, err := format.Encode(dst, jsonval.Quote(key))
			if err != nil && !outage.Is(err) && s.Encoding.KeySchema != nil && json.Valid([]byte(key)) {
				return format.Encode(dst, jsonval.Value(key)) // the schema is not for text, but this is the text of JSON
			}
			return out, err
		}, nil))
}

// write sends changes to the topic.
func (s Sink) write(jsonKey bool, changes streams.Stream[Key, streams.Maybe[jsonval.Value]]) {
	changes.To(streams.Topic[Key, streams.Maybe[jsonval.Value]]{
		Name: s.Topic, Key: s.keys(jsonKey), Value: streams.MaybeSerde(s.Encoding.values()),
	})
}

// Write sends its input to a sink, and passes it on.
type Write struct{ Sink }

func (w Write) String() string { return "write " + w.Topic + " as " + w.Encoding.Value }

// derive makes the sink part of the fingerprint of a table that it mirrors: the rows that it has are not written again.
func (w Write) derive(n *Node) Rows {
	in := n.in()
	if in.Table == nil || in.Table.final {
		return in
	}
	m, rows := in.Table.meaning, "rows in "+w.Topic
	in.Lineage.describeTests(m, "filter of the "+rows)
	m.Add("key format of the "+rows, "", w.Encoding.Key)
	in.Lineage.with(func(w *way) {
		if w.value.Text == in.Table.Name { // the table's own fields have their own rules
			w.value.Fields = nil
		}
	}).describeValues(m, rows)
	return in
}

func (w Write) lower(l *lowering, n *Node, inputs []*flow) flow {
	switch in := inputs[0]; in.Shape {
	case IsTable:
		in.table.To(streams.Topic[Key, jsonval.Value]{Name: w.Topic, Key: w.keys(in.JSONKey), Value: w.Encoding.values()})
	case IsWindowed:
		_, untouched := n.Inputs[0].Op.(Aggregate)
		hasBounds := untouched && w.Encoding.Value == "json"
		w.write(in.JSONKey, byPlainKey(namingWindows(streams.Changes(in.windows), w.Topic,
			func(v streams.Maybe[jsonval.Value]) bool { return hasBounds && v.OK })))
	default:
		w.write(in.JSONKey, streams.MapValues(l.withDeletions(n, w.Topic, in.stream), nullAsAbsent))
	}
	return *inputs[0]
}

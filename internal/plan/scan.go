package plan

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/levada-streams/levada/internal/lang/expression"
	"github.com/levada-streams/levada/internal/lang/jsonval"
	"github.com/levada-streams/levada/serde"
	"github.com/levada-streams/levada/streams"
)

type topic = streams.Topic[Key, jsonval.Value]

// Scan reads a source.
type Scan struct {
	Source
	As   Shape
	Read streams.ReadOptions
}

func (s *Scan) String() string {
	format := s.Encoding.Value
	if s.Envelope != nil {
		format = "Debezium's changes in " + format
	}
	return fmt.Sprintf("scan %s as %s%s%s", strings.Join(s.Topics, ", "), format, clause("with key", s.Key), clause("with time", s.Time))
}

// raw returns how the records of the source's topic are, before its expressions.
func (s *Source) raw() way {
	w := way{from: s.Name, key: term{Text: "key"}, time: term{Text: "the Kafka timestamp"}, value: term{Text: "value"}, untimed: s.Name}
	if s.Envelope != nil {
		w.key.Text, w.value.Text = "debezium(key)", "debezium(value)"
		if s.Envelope.Zoned {
			w.value.Text = "debezium(value, local times)"
		}
	} else if !s.Encoding.ValueSchema.hasFile() { // which may give a field that a data file lacks
		w.value.Source = s.Name
	}
	return w
}

// Variables returns what the source's own expressions see.
func (s *Source) Variables() []Variables { return []Variables{s.raw().variables()} }

// trace returns how the source makes its records from those of its topic.
func (s *Source) trace() way {
	w := s.raw()
	if !s.Encoding.textKey() && s.Envelope == nil {
		w.key.Text = s.Encoding.Key + "(key)"
	}
	if schema := s.Encoding.KeySchema; schema.hasFile() { // a field more or less makes every key another
		w.key.Text += " by the schema " + schema.digest()
	}
	if s.Encoding.Value == "string" {
		w.value.Text = "string(value)"
	}
	if s.Row != nil {
		w.value = s.Row.Trace(w.variables())
	}
	if s.Keyed {
		w.key = s.Key.Trace(w.variables())
	}
	if s.Timed && s.Times != nil {
		w.time, w.untimed = term{Text: s.Time.Trace(w.variables()).Text + s.Times.String()}, ""
	}
	return w
}

func (s *Scan) derive(n *Node) Rows {
	own := Lineage{s.trace()}
	if s.Envelope != nil && s.Table && !s.Keyed {
		n.plan.refuseFile(s.Name, fmt.Errorf("%s: a file has the change events of %s without their keys: "+
			"name the table's primary key in the source, as in key: value.id", n.Where, s.Name))
	}
	if s.Row != nil && (s.Row.Reads(expression.Key) || s.Row.Reads(expression.Time)) {
		n.plan.refuseFile(s.Name, fmt.Errorf("%s: %s includes the key or the timestamp of its records, which the rows of a file do not have: "+
			"load the file into a topic with levada produce, and run on that", n.Where, s.Name))
	}
	if n.Store != nil {
		own.describeKeys(n.Store.meaning, "")
		own.describeTimes(n.Store.meaning, "")
		own.describeValues(n.Store.meaning, "value")
		own = own.storedAs(s.Name)
	}
	return Rows{Shape: s.As, JSONKey: compound(s.Key) || !s.Keyed && s.Envelope == nil && s.Encoding.jsonKey(), Table: n.Store}.made(own)
}

func (s *Scan) lower(l *lowering, n *Node, _ []*flow) flow {
	if s.Envelope != nil {
		s.Envelope.used = usedFields(n, &s.Source)
	}
	readByLatest := func(later *Node) bool {
		_, ok := later.Op.(Latest)
		return ok && later.Inputs[0] == n
	}
	deletes := s.Table || slices.ContainsFunc(l.Nodes, readByLatest)
	switch t, topics := l.Topology, s.topics(deletes); {
	case s.As == IsGlobal:
		return flow{global: streams.ReadGlobalTable(t, s.Name, topics[0])}
	case s.As == IsTable && len(topics) == 1:
		return flow{table: streams.ReadTable(t, s.Name, topics[0])}
	case s.As == IsTable:
		return flow{table: streams.ReadMergedTable(t, s.Name, topics[0], topics[1:]...)}
	case deletes:
		changes := merged(t, topics, readChanges)
		present := changes.Filter(func(_ Key, v streams.Maybe[jsonval.Value]) bool { return v.OK })
		values := streams.MapValues(present, func(_ Key, v streams.Maybe[jsonval.Value]) (jsonval.Value, error) { return v.Value, nil })
		return flow{stream: values, changes: &changes}
	default:
		return flow{stream: readStream(t, topics)}
	}
}

// topics reads each key, whatever its format, as bytes and adjusts it to text, so that any two sources can meet.
// deletes says that tombstones are wanted.
func (s *Scan) topics(deletes bool) []topic {
	topics := make([]topic, len(s.Topics))
	for i, name := range s.Topics {
		topics[i] = topic{Name: name, Key: streams.MaybeSerde(serde.String()), Value: s.Encoding.stored(), Read: s.Read}
		if s.Envelope != nil {
			topics[i].Value, topics[i].Unwrap = jsonValues, s.unwrapper(name, deletes)
		}
		if s.Row != nil {
			topics[i].Value, topics[i].Unwrap = jsonValues, s.rowMaker(name, topics[i].Unwrap)
		}
		if s.Timed && !s.OwnTime || s.Envelope == nil && (s.Keyed || !s.Encoding.textKey()) {
			topics[i].Adjust = s.adjust
		}
	}
	return topics
}

func readStream(t *streams.Topology, topics []topic) stream {
	all := merged(t, topics, streams.ReadStream[Key, jsonval.Value])
	if topics[0].Value.Format() == jsonValues.Format() {
		return all
	}
	// A stream keeps the serde that it came with, which must not be applied to what is merged into it.
	return streams.MapValues(all, func(_ Key, v jsonval.Value) (jsonval.Value, error) { return v, nil })
}

func merged[V any](t *streams.Topology, topics []topic, read func(*streams.Topology, topic) streams.Stream[Key, V]) streams.Stream[Key, V] {
	all := make([]streams.Stream[Key, V], len(topics))
	for i, topic := range topics {
		all[i] = read(t, topic)
	}
	if len(all) == 1 {
		return all[0]
	}
	return all[0].Merge(all[1:]...)
}

// readChanges reads a topic as a stream in which a tombstone is an absent value.
func readChanges(t *streams.Topology, topic topic) streams.Stream[Key, streams.Maybe[jsonval.Value]] {
	type change = streams.Maybe[jsonval.Value]
	optional := streams.Topic[Key, change]{Name: topic.Name, Key: topic.Key, Value: streams.MaybeSerde(topic.Value), Read: topic.Read}
	if topic.Unwrap != nil {
		optional.Unwrap = func(r streams.Record[[]byte, []byte]) (streams.Maybe[Key], streams.Maybe[change], error) {
			key, v, err := topic.Unwrap(r)
			return key, streams.Maybe[change]{Value: v, OK: v.OK}, err
		}
	}
	if topic.Adjust != nil {
		optional.Adjust = func(r streams.Record[Key, streams.Maybe[change]]) (streams.Maybe[Key], time.Time, error) {
			return topic.Adjust(streams.Record[Key, change]{Key: r.Key, Value: r.Value.Value, Time: r.Time, Headers: r.Headers})
		}
	}
	return streams.MapValues(streams.ReadStream(t, optional), func(_ Key, v change) (change, error) {
		v.OK = v.OK && v.Value != jsonval.Null
		return v, nil
	})
}

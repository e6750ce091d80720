package compiler

import (
	"slices"
	"strconv"
	"time"

	"github.com/levada-streams/levada/internal/lang/eventtime"
	"github.com/levada-streams/levada/internal/lang/expression"
	"github.com/levada-streams/levada/internal/lang/jsonval"
	"github.com/levada-streams/levada/internal/lang/yamlfile"
	"github.com/levada-streams/levada/serde"
	"github.com/levada-streams/levada/streams"
)

type topic = streams.Topic[Key, jsonval.Value]

// addSource reads one entry of sources, and adds the operators that read its topics.
func (c *compiler) addSource(n yamlfile.Node, keepTombstones bool) {
	fields := n.Fields("topic", "as", "format", "key_format", "schema", "key_schema", "key", "time", "time_format", "time_zone",
		"load_first", "start", "forward", "skip_lost", "store")
	checkName(n, n.Name)
	s := Source{Name: n.Name, Topics: c.readTopics(fields)}
	s.encoding = c.readEncoding(fields, s.Topics[0], false)
	as, ok := fields.Get("as").Choice("stream", "table", "global_table")
	s.Table = as != "stream"
	raw := way{from: s.Name, key: term{Text: "key"}, time: term{Text: "the Kafka timestamp"}, value: term{Text: "value"}, untimed: s.Name}
	if !fields.Get("schema").Exists() { // which may give a field that a file lacks
		raw.value.Source = s.Name
	}
	s.key = c.expression(fields.Get("key"), expression.OfRecord, []variables{raw.variables()})
	s.time = c.expression(fields.Get("time"), expression.OfRecord, []variables{raw.variables()})
	s.Keyed, s.Timed = s.key != nil, s.time != nil
	zone := s.readTimeFormat(fields)
	own := lineage{s.trace(raw)}
	topics := s.topics(c.readOptions(s, fields, zone))
	c.Sources = append(c.Sources, s)
	c.Topology.Label(s.Name, n.Where())

	f := &flow{shape: isStream, jsonKey: s.Keyed && s.key.Compound() || !s.Keyed && s.encoding.jsonKey()}
	switch store := fields.Get("store"); {
	case !ok:
		f = &flow{}
	case as == "global_table":
		checkGlobal(fields)
		f.shape, f.global = isGlobal, streams.ReadGlobalTable(c.Topology, s.Name, topics[0])
		f.store = c.addStore(s.Name, store, sourceChangelogs)
	case as == "table" && len(topics) == 1:
		f = f.withTable(streams.ReadTable(c.Topology, s.Name, topics[0]), c.addStore(s.Name, store, sourceChangelogs))
	case as == "table":
		f = f.withTable(streams.ReadMergedTable(c.Topology, s.Name, topics[0], topics[1:]...), c.addStore(s.Name, store, sourceChangelogs))
	default:
		if store.Exists() {
			store.Mistake("a stream keeps no state: store goes with as: table, or on a step")
		}
		f.readStream(c.Topology, topics, keepTombstones)
	}
	if f.store != nil {
		own.describeKeys(f.store.meaning, "")
		own.describeTimes(f.store.meaning, "")
		own.describeValues(f.store.meaning, "value")
		own = own.storedAs(s.Name)
	}
	f.from(own).at, f.keepsState = n, s.Table
	c.all = append(c.all, f)
	c.define(n, s.Name, f)
}

// trace returns how the source makes its records from those of its topic.
func (s *Source) trace(w way) way {
	if !s.encoding.textKey() {
		w.key.Text = s.encoding.key + "(key)"
	}
	if s.encoding.value == "string" {
		w.value.Text = "string(value)"
	}
	if s.Keyed {
		w.key = s.key.Trace(w.variables())
	}
	if s.Timed && s.times != nil {
		w.time, w.untimed = term{Text: s.time.Trace(w.variables()).Text + s.times.String()}, ""
	}
	return w
}

func (c *compiler) readTopics(fields yamlfile.Fields) (topics []string) {
	for _, n := range fields.Get("topic").OneOrMore() {
		name := checkedTopic(n)
		if name != "" && slices.Contains(topics, name) {
			n.Mistake("topic names %q twice", name)
		}
		topics = append(topics, name)
	}
	if topics == nil {
		topics = []string{fields.Name}
	}
	for _, other := range c.Sources {
		for _, name := range topics {
			if name != "" && slices.Contains(other.Topics, name) {
				fields.Mistake("the source %s already reads the topic %q: several steps can start from: %[1]s", other.Name, name)
			}
		}
	}
	return topics
}

func checkGlobal(fields yamlfile.Fields) {
	for _, name := range []string{"start", "forward"} {
		if field := fields.Get(name); field.Exists() {
			field.Mistake("%s does not go with a global table: every node reads all of it", name)
		}
	}
	if topics := fields.Get("topic"); len(topics.OneOrMore()) > 1 {
		topics.Mistake("a global table reads one topic")
	}
}

// readTimeFormat returns the zone of times that name none.
func (s *Source) readTimeFormat(fields yamlfile.Fields) *time.Location {
	format, zone := fields.Get("time_format"), fields.Get("time_zone")
	for _, setting := range []yamlfile.Node{format, zone} {
		if setting.Exists() && !fields.Get("time").Exists() {
			setting.Mistake("%s has no effect without time, the expression for the event time", setting.Name)
		}
	}
	zoneName, _ := zone.Text()
	location, err := eventtime.Zone(zoneName)
	if err != nil {
		zone.Mistake("%v", err)
		location = time.UTC
	}
	formatName, _ := format.Text()
	if s.times, err = eventtime.NewReader(formatName, location); err != nil {
		format.Mistake("%v", err)
	}
	return location
}

func (c *compiler) readOptions(s Source, fields yamlfile.Fields, zone *time.Location) streams.ReadOptions {
	o := readStart(fields.Get("start"), zone)
	if c.onFiles {
		o = streams.ReadOptions{}
	}
	o.LoadFirst = fields.Get("load_first").Bool() || c.onFiles && s.Table && !s.Timed
	o.Forward, o.SkipLost = fields.Get("forward").Bool(), fields.Get("skip_lost").Bool()
	return o
}

// leastStart, in 1973, tells milliseconds since 1970 from seconds, a year or an offset.
const leastStart = 1e11

func readStart(n yamlfile.Node, zone *time.Location) (o streams.ReadOptions) {
	if n.IsMapping() {
		o.StartFromGroup, _ = n.Fields("group").Need("group", "the consumer group whose offsets to start from").Text()
		return o
	}
	text, ok := n.Text()
	if o.StartAtEnd = text == "latest"; !ok || text == "earliest" || o.StartAtEnd {
		return o
	}
	ms, err := strconv.ParseInt(text, 10, 64)
	if ok = err == nil && ms >= leastStart; err != nil {
		if times, err := eventtime.NewReader("", zone); err == nil {
			ms, err = times.Read(jsonval.Quote(text))
			ok = err == nil
		}
	}
	if !ok {
		n.Mistake("start cannot be %q: write earliest, latest, {group: NAME}, or a time such as 2025-04-03T14:00Z or in milliseconds since 1970", text)
	}
	o.StartAt = time.UnixMilli(ms)
	return o
}

// topics reads each key, whatever its format, as bytes and adjusts it to text, so that any two sources can meet.
func (s *Source) topics(o streams.ReadOptions) []topic {
	topics := make([]topic, len(s.Topics))
	for i, name := range s.Topics {
		topics[i] = topic{Name: name, Key: streams.MaybeSerde(serde.String()), Value: s.encoding.stored(), Read: o}
		if s.Keyed || s.Timed || !s.encoding.textKey() {
			topics[i].Adjust = s.adjust
		}
	}
	return topics
}

func (f *flow) readStream(t *streams.Topology, topics []topic, keepTombstones bool) {
	if keepTombstones {
		changes := merged(t, topics, readChanges)
		present := changes.Filter(func(_ Key, v streams.Maybe[jsonval.Value]) bool { return v.OK })
		f.changes = &changes
		f.stream = streams.MapValues(present, func(_ Key, v streams.Maybe[jsonval.Value]) (jsonval.Value, error) { return v.Value, nil })
		return
	}
	f.stream = merged(t, topics, streams.ReadStream[Key, jsonval.Value])
	if topics[0].Value.Format() != jsonValues.Format() {
		// A stream keeps the serde that it came with, which must not be applied to what is merged into it.
		f.stream = streams.MapValues(f.stream, func(_ Key, v jsonval.Value) (jsonval.Value, error) { return v, nil })
	}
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

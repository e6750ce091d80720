package compiler

import (
	"slices"
	"strconv"
	"time"

	"github.com/levada-streams/levada/internal/lang/eventtime"
	"github.com/levada-streams/levada/internal/lang/expression"
	"github.com/levada-streams/levada/internal/lang/jsonval"
	"github.com/levada-streams/levada/internal/lang/yamlfile"
	"github.com/levada-streams/levada/internal/plan"
	"github.com/levada-streams/levada/streams"
)

var shapes = map[string]plan.Shape{"stream": plan.IsStream, "table": plan.IsTable, "global_table": plan.IsGlobal}

// addSource reads one entry of sources.
func (c *compiler) addSource(n yamlfile.Node) {
	fields := n.Fields("topic", "envelope", "as", "format", "key_format", "schema", "key_schema", "fields", "key", "time",
		"time_format", "time_zone", "load_first", "start", "forward", "skip_lost", "store")
	checkName(n, n.Name)
	s := &plan.Scan{Source: plan.Source{Name: n.Name, Topics: c.readTopics(fields)}}
	s.Encoding = c.readEncoding(fields, s.Topics[0], false)
	if as, ok := fields.Get("as").Choice("stream", "table", "global_table"); ok {
		s.As, s.Table = shapes[as], as != "stream"
	}
	c.readEnvelope(s, fields)
	c.readValueType(&s.Source, fields)
	s.Key = c.expression(fields.Get("key"), expression.OfRecord, s.Variables())
	c.checkTypes(fields.Get("key"), s.Key, expression.Need{}, s.RawTypes().Variables(), false)
	s.Time = c.expression(fields.Get("time"), expression.OfRecord, s.Variables())
	c.checkTypes(fields.Get("time"), s.Time, needOf("time"), s.KeyedTypes().Variables(), false)
	s.Keyed, s.Timed = s.Key != nil, s.Time != nil
	if key, ok := s.Key.(*expression.Expression); ok && s.Envelope != nil {
		s.Envelope.KeyPaths = key.Paths()
	}
	s.Read = c.readOptions(s.Source, fields, readTimeFormat(&s.Source, fields))

	node := plan.Node{Op: s, Name: s.Name, Label: s.Name, Where: n.Where()}
	if store := fields.Get("store"); s.Table {
		node.Store = c.addStore(s.Name, store, sourceChangelogs).Store
	} else if s.As == plan.IsStream && store.Exists() {
		store.Mistake("a stream keeps no state: store goes with as: table, or on a step")
	}
	if s.As == plan.IsGlobal {
		checkGlobal(fields)
	}
	f := &flow{Node: c.plan.Add(node), at: n}
	c.all = append(c.all, f)
	c.define(n, s.Name, f)
}

func (c *compiler) readEnvelope(s *plan.Scan, fields yamlfile.Fields) {
	envelope := fields.Get("envelope")
	if envelope.Choice("debezium"); !envelope.Exists() {
		return
	}
	s.Envelope = &plan.Envelope{OnFiles: c.onFiles, Zoned: fields.Get("time_zone").Exists()}
	if !fields.Get("as").Exists() {
		s.As, s.Table = plan.IsTable, true
	}
	if s.Encoding.Value == "string" {
		fields.Get("format").Mistake("change events are not plain text: with envelope, format is json, avro, protobuf or json_schema")
	}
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
	for _, other := range c.plan.Sources() {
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
func readTimeFormat(s *plan.Source, fields yamlfile.Fields) *time.Location {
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
	if s.Times, err = eventtime.NewReader(formatName, location); err != nil {
		format.Mistake("%v", err)
	}
	return location
}

func (c *compiler) readOptions(s plan.Source, fields yamlfile.Fields, zone *time.Location) streams.ReadOptions {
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

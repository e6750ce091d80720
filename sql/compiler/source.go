package compiler

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"github.com/levada-streams/levada/internal/plan"
	"github.com/levada-streams/levada/sql/internal/query"
	"github.com/levada-streams/levada/sql/internal/syntax"
	"github.com/levada-streams/levada/streams"
)

// source is CREATE SOURCE or CREATE TABLE while it is compiled.
type source struct {
	*compiler
	*syntax.Source
	scan     *plan.Scan
	relation *query.Relation
	// timestamp is the column of INCLUDE TIMESTAMP, if there is one.
	timestamp string
}

func (c *compiler) addSource(statement *syntax.Source) {
	before, d := len(c.mistakes), c.define(statement.Name)
	s := &source{compiler: c, Source: statement, scan: &plan.Scan{As: plan.IsStream}, relation: &query.Relation{Name: statement.Name.Text}}
	with := c.options(s.With, "connector", "topic", "scan.startup.mode", "scan.startup.timestamp.millis", "scan.startup.group",
		"load_first", "forward", "skip_lost", "deletes", "global")
	s.scan.Name, s.scan.Topics = s.Name.Text, c.topics(s.Name, with)
	s.checkTopics()
	s.readFormat()
	if s.readColumns() {
		s.readKey(with["deletes"])
		s.readWatermark()
	}
	s.readGlobal(with["global"])
	if s.scan.Read = s.readOptions(with); len(c.mistakes) > before {
		return
	}
	if row, ok := s.scan.Row.(completion); ok && row.wanted != nil && (s.scan.Table || s.scan.Read.Forward) {
		*row.wanted = true // its rows are kept, for a query that is added later
	}
	node := plan.Node{Op: s.scan, Name: s.scan.Name, Label: s.scan.Name, Where: c.file.Where(s.Name.Pos)}
	if s.scan.Table {
		node.Store = plan.NewStore(node.Name, node.Where)
	}
	s.relation.Node = c.plan.Add(node)
	if c.publish(d, s.relation); s.scan.Table { // which can be queried
		c.results = append(c.results, s.relation.Node)
	}
}

func (s *source) checkTopics() {
	for _, other := range s.plan.Sources() {
		for _, topic := range s.scan.Topics {
			if other.Name != s.Name.Text && slices.Contains(other.Topics, topic) {
				s.mistake(s.Name.Pos, "%s already reads the topic %q: any number of views can select from it", other.Name, topic)
			}
		}
	}
}

func (s *source) readFormat() {
	format, keys := s.word("FORMAT", s.Format, "plain", "upsert", "debezium"), "text"
	if format == "debezium" { // one converter usually writes both
		s.scan.Envelope, keys = &plan.Envelope{OnFiles: s.onFiles}, cmp.Or(s.Encode.Text, "json")
	}
	s.scan.Encoding = s.encoding(s.Connector, s.scan.Topics[0], keys, false)
	switch keyed := s.PrimaryKey != nil; {
	case format != "plain" && !keyed:
		s.mistake(s.Format.Pos, "FORMAT %s needs a PRIMARY KEY, to tell which row a record changes", s.Format.Written)
	case keyed && (s.AppendOnly || !s.Table && format == "plain"):
		s.mistake(s.PrimaryKey[0].Pos, "these rows are only added, so they cannot have a PRIMARY KEY: for records that replace one another, write CREATE TABLE")
	case format == "debezium" && s.scan.Encoding.Value == "string":
		s.mistake(s.Encode.Pos, "change events are not plain text: ENCODE them as JSON, AVRO, PROTOBUF or JSON_SCHEMA")
	case keyed:
		s.scan.As, s.scan.Table = plan.IsTable, true
	}
}

// readGlobal has every node hold all of a table. The option may be nil.
func (s *source) readGlobal(o *syntax.Option) {
	switch {
	case !s.flag(o):
	case !s.scan.Table || s.Watermark != nil || len(s.scan.Topics) > 1:
		s.mistake(o.Name.Pos, "global is for a table that has a PRIMARY KEY, one topic and no WATERMARK")
	default:
		s.scan.As = plan.IsGlobal
	}
}

// leastStart, in 1973, tells milliseconds since 1970 from seconds.
const leastStart = 1e11

func (s *source) readOptions(with options) (o streams.ReadOptions) {
	o.StartAtEnd = s.choice(with["scan.startup.mode"], "earliest", "latest") == "latest"
	starts := 0
	if o.StartAtEnd {
		starts++
	}
	if at := with["scan.startup.timestamp.millis"]; at != nil {
		ms, err := strconv.ParseInt(at.Value, 10, 64)
		if o.StartAt, starts = time.UnixMilli(ms), starts+1; err != nil || ms < leastStart {
			s.mistake(at.Name.Pos, "%s cannot be %q: write milliseconds since 1970", at.Name.Text, at.Value)
		}
	}
	if group := with["scan.startup.group"]; group != nil {
		o.StartFromGroup, starts = group.Value, starts+1
	}
	if starts > 1 {
		s.mistake(s.Name.Pos, "the options say in more than one way where to start: keep one")
	}
	if s.onFiles {
		o = streams.ReadOptions{LoadFirst: s.scan.Table && !s.scan.Timed}
	}
	o.LoadFirst = s.flag(with["load_first"]) || o.LoadFirst
	o.Forward, o.SkipLost = s.flag(with["forward"]), s.flag(with["skip_lost"])
	return o
}

package compiler

import (
	"slices"

	"github.com/levada-streams/levada/internal/lang/jsontype"
	"github.com/levada-streams/levada/internal/plan"
	"github.com/levada-streams/levada/sql/internal/query"
	"github.com/levada-streams/levada/sql/internal/scalar"
	"github.com/levada-streams/levada/sql/internal/syntax"
	"github.com/levada-streams/levada/streams/postgres/pgsink"
)

// sink is CREATE SINK while it is compiled.
type sink struct {
	*compiler
	*syntax.Sink
	to   plan.Sink
	rows query.Relation
	// table has the rows, if they are kept in one already.
	table *plan.Node
	// key has the columns of the records' keys, if the sink has a primary_key.
	key []int
	// postgres is nil for a sink to a topic.
	postgres *pgsink.Sink
}

func (c *compiler) addSink(statement *syntax.Sink) {
	c.define(statement.Name).isSink = true
	s := &sink{compiler: c, Sink: statement}
	with := c.options(s.With, "connector", "topic", "primary_key", "url", "table")
	if c.choice(with["connector"], "kafka", "postgres") == "postgres" {
		s.readPostgres(with)
	} else {
		s.readTopic(with)
	}
	format := c.word("FORMAT", s.Format, "upsert", "plain")
	if !s.readRows() || !s.readKey(with["primary_key"]) {
		return
	}
	s.checkSchema()
	from := c.names[s.From.Text]
	switch appends := s.rows.Node.Shape == plan.IsStream; {
	case appends && s.Format.Text == "upsert" && s.key == nil && !s.rows.Keyed:
		c.mistake(s.Format.Pos, "FORMAT UPSERT needs to know which records replace one another: add WITH (primary_key = 'COLUMNS')")
	case appends:
		s.appendRows()
	case format == "plain" && !s.Query.EmitOnClose && (from == nil || !from.final):
		c.mistake(s.Format.Pos, "the rows of %s change, and FORMAT PLAIN can only add records: write FORMAT UPSERT, "+
			"or end a query on windows with EMIT ON WINDOW CLOSE", s.Name.Text)
	default:
		s.upsertRows()
	}
}

func (s *sink) readTopic(with options) {
	for _, o := range []*syntax.Option{with["url"], with["table"]} {
		if o != nil {
			s.mistake(o.Name.Pos, "%s goes with connector = 'postgres'", o.Name.Text)
		}
	}
	topics := s.topics(s.Name, options{"topic": with["topic"]})
	if len(topics) > 1 {
		s.mistake(with["topic"].Name.Pos, "a sink writes one topic")
	}
	s.to = plan.Sink{Topic: topics[0], Encoding: s.encoding(s.Connector, topics[0], "json", true)}
}

func (s *sink) readRows() bool {
	if d := s.names[s.From.Text]; d != nil && d.table != nil {
		s.rows, s.table = d.shown, d.table
		return true
	}
	r := s.query(s.Name, s.Query)
	if r == nil || !s.checkNames(s.Name, r.Columns) {
		return false
	}
	if s.rows = s.shown(s.Name, *r); s.rows.Node.Shape == plan.IsTable || s.rows.Node.Shape == plan.IsWindowed && s.rows.Keyed {
		s.table = s.rows.Node
	}
	return true
}

func (s *sink) readKey(o *syntax.Option) bool {
	if o == nil {
		return true
	}
	for _, name := range items(o) {
		i, err := findColumn(s.rows.Columns, name)
		if err != nil {
			i, err = findColumn(s.rows.Columns, syntax.Fold(name))
		}
		if s.failed(o.Name.Pos, err) {
			return false
		}
		if !slices.Contains(s.key, i) {
			s.key = append(s.key, i)
		}
	}
	return true
}

// checkSchema lists the columns that a schema file lacks, since every row would fail on them.
func (s *sink) checkSchema() {
	for _, misfit := range s.to.Misfits(s.rowType()) {
		s.mistake(s.Name.Pos, "%s", misfit)
	}
}

// rowType has only the names of the columns.
func (s *sink) rowType() jsontype.Type {
	var fields []jsontype.Field
	for _, c := range s.rows.Columns {
		fields = append(fields, jsontype.Field{Name: c.Name, Always: true})
	}
	return jsontype.ObjectOf(jsontype.Closed, fields...)
}

func (s *sink) appendRows() {
	if s.key == nil {
		s.key = s.rows.Key
	}
	w := plan.Publish{Sink: s.to, Value: s.recordValue()}
	if s.key != nil || s.rows.Keyed {
		w.Key = s.recordKey()
	}
	s.send(w, s.rows.Node)
}

// upsertRows writes a table of the rows, so that each key's updates leave one task in order.
func (s *sink) upsertRows() {
	if s.key != nil && (!s.rows.Keyed || !slices.Equal(slices.Sorted(slices.Values(s.key)), slices.Sorted(slices.Values(s.rows.Key)))) {
		if !s.rows.Keyed || slices.ContainsFunc(s.rows.Key, func(i int) bool { return !slices.Contains(s.key, i) }) {
			s.warnings = append(s.warnings, syntax.Errorf(s.Name.Pos, "the query does not show that the primary_key of %s tells its rows apart: "+
				"of several with one key, the topic keeps only one", s.Name.Text))
		}
		s.rows.Key, s.rows.Keyed, s.rows.ByKey, s.table = s.key, true, true, nil
	}
	if s.table == nil {
		s.table = s.keep(s.Name, s.rows)
	}
	w := plan.Publish{Sink: s.to, Value: s.recordValue()}
	if s.key = s.rows.Key; s.rows.Keyed {
		w.Key = s.recordKey()
		w.SameKey = s.rows.ByKey && s.table.Shape == plan.IsTable && !s.table.JSONKey && !w.Key.Compound()
	} else if s.KeyEncode.Text != "" && s.to.Encoding.Key != "string" {
		s.mistake(s.KeyEncode.Pos, "the rows of %s have no key to encode: add WITH (primary_key = 'COLUMNS')", s.Name.Text)
	} else {
		w.Encoding.Key = "string"
	}
	s.send(w, s.table)
}

func (s *sink) send(w plan.Publish, rows *plan.Node) {
	if s.postgres != nil {
		s.writePostgres(w, rows)
	} else {
		s.write(s.Name, w, rows)
	}
}

// recordKey gives an object of the key's columns, or for TEXT and LONG the only one.
func (s *sink) recordKey() plan.Expr {
	at, parts := layoutOf(s.rows.Columns), references(s.rows.Columns, s.key)
	if e := s.to.Encoding.Key; e == "string" || e == "long" {
		if len(parts) == 1 {
			return query.Expr(scalar.Compile(at, scalar.Key, parts[0]), at, parts...)
		}
		s.mistake(s.KeyEncode.Pos, "KEY ENCODE %s takes one column, and the key of %s has %d", s.KeyEncode.Written, s.Name.Text, len(parts))
	}
	var names []string
	for _, part := range parts {
		names = append(names, part.Name)
	}
	return query.Object(at, scalar.Key, names, parts)
}

// recordValue gives for ENCODE TEXT the only column. Otherwise it is nil, for the row.
func (s *sink) recordValue() plan.Expr {
	if s.to.Encoding.Value != "string" {
		return nil
	}
	if len(s.rows.Columns) != 1 {
		s.mistake(s.Encode.Pos, "ENCODE TEXT takes one column, and %s has %d", s.Name.Text, len(s.rows.Columns))
		return nil
	}
	at, column := layoutOf(s.rows.Columns), reference(s.rows.Columns, 0)
	return query.Expr(scalar.Compile(at, scalar.Output, column), at, column)
}

func (c *compiler) write(at syntax.Name, w plan.Publish, rows *plan.Node) {
	if !c.plan.AddSink(w.Sink) {
		c.mistake(at.Pos, "an earlier sink writes the topic %q in another format", w.Topic)
	}
	c.results = append(c.results, c.node(at, w, rows))
}

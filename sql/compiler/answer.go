package compiler

import (
	"slices"
	"strings"

	"github.com/levada-streams/levada/internal/lang/expression"
	"github.com/levada-streams/levada/internal/lang/jsonval"
	"github.com/levada-streams/levada/internal/lang/userfunc"
	"github.com/levada-streams/levada/internal/plan"
	"github.com/levada-streams/levada/sql/internal/query"
	"github.com/levada-streams/levada/sql/internal/scalar"
	"github.com/levada-streams/levada/sql/internal/syntax"
	"github.com/levada-streams/levada/streams/postgres/pgsink"
)

// Script is SQL for a run on files that ends with a query or an EXPLAIN. Any statements before that define what it can read.
type Script struct{ c *compiler }

// NewScript parses SQL, or reads it from the file that text names. Its error lists every mistake, as Load's does.
func NewScript(text string, functions ...userfunc.Definition) (_ *Script, err error) {
	file := syntax.NewFile("query", text)
	if IsSQL(text) && !strings.Contains(strings.ToLower(text), "select ") {
		if file, err = syntax.ReadFile(text); err != nil {
			return nil, err
		}
	}
	c, err := newCompiler(file, true, functions)
	if err != nil {
		return nil, err
	}
	if _, isQuery := c.last().(*syntax.Query); !isQuery && !c.explains() && len(c.mistakes) == 0 {
		c.mistake(-1, "there is no query to answer: end with a SELECT")
	}
	c.plan.App = "sql"
	return &Script{c}, pgsink.HideURLs(file.Report(c.mistakes...))
}

// Declares returns the script's own spelling of a name, if it has a CREATE SOURCE or a CREATE TABLE for it.
func (s *Script) Declares(name string) (string, bool) {
	for _, statement := range s.c.statements {
		if source, ok := statement.(*syntax.Source); ok && strings.EqualFold(source.Name.Text, name) {
			return source.Name.Text, true
		}
	}
	return "", false
}

// Input is a source that a script does not declare, and whose rows have all been seen.
type Input struct {
	Name, Topic string
	Columns     *Survey
}

// Compile may be called once. The Answer is nil for an EXPLAIN.
func (s *Script) Compile(inputs ...Input) (*plan.Job, *Answer, error) {
	c := s.c
	for _, in := range inputs {
		c.addInput(in)
	}
	c.compile()
	job, err := c.finish()
	if c.explains() {
		return job, nil, err
	}
	return job, c.answer, err
}

// addInput takes the name in lower case too, as a query has it unless it is in quotes.
func (c *compiler) addInput(in Input) {
	scan := &plan.Scan{Source: plan.Source{Name: in.Name, Topics: []string{in.Topic}, Encoding: plan.DefaultEncoding}, As: plan.IsStream}
	node := c.plan.Add(plan.Node{Op: scan, Name: in.Name, Label: in.Name, Where: c.file.Path})
	for _, name := range slices.Compact([]string{in.Name, syntax.Fold(in.Name)}) {
		if c.names[name] == nil {
			c.names[name] = &defined{at: syntax.Name{At: syntax.At{Pos: -1}, Text: name}}
			c.publish(c.names[name], &query.Relation{Name: name, Columns: in.Columns.columns(), Node: node})
		}
	}
}

// Answer says where a job leaves the rows of a query, and how to read them.
type Answer struct {
	Columns []string
	// One of these is set. Rows that are only ever added need no table.
	Topic, Table string

	values *scalar.Program
	order  *scalar.Program // nil without ORDER BY
}

// answerName is that of a query's topic or table, and the start of the names of its state.
const answerName = "result"

func (c *compiler) addAnswer(q *syntax.Query) {
	name := syntax.Name{At: q.At, Text: answerName}
	for c.names[name.Text] != nil || slices.ContainsFunc(c.plan.Sources(), func(s plan.Source) bool { return slices.Contains(s.Topics, name.Text) }) {
		name.Text += "_"
	}
	r := c.query(name, q)
	if r == nil {
		return
	}
	all := slices.Concat(r.Columns, r.Hidden)
	at := layoutOf(all)
	a := &Answer{Columns: namesOf(r.Columns), values: scalar.CompileArray(at, scalar.Output, allOf(r.Columns))}
	if len(r.Order) > 0 {
		var keys []scalar.SortKey
		for _, o := range r.Order {
			keys = append(keys, scalar.SortKey{Expr: reference(all, o.Column), Descending: o.Descending, NullsFirst: o.NullsFirst})
		}
		a.order = scalar.CompileOrder(at, keys)
	}
	if c.answer = a; r.Node.Shape == plan.IsStream {
		a.Topic = name.Text
		c.write(name, plan.Publish{Sink: plan.Sink{Topic: a.Topic, Encoding: plan.DefaultEncoding}}, r.Node)
		return
	}
	a.Table = name.Text
	r.ByKey = true // any keys will do, since all rows are read
	c.results = append(c.results, c.queryable(name, r.Relation))
}

// Ordered says that the query has an ORDER BY.
func (a *Answer) Ordered() bool { return a.order != nil }

// Place returns, if the answer is Ordered, bytes by which a row sorts.
func (a *Answer) Place(row jsonval.Value) ([]byte, error) {
	place, err := a.order.Eval(expression.Scope{Value: row})
	return []byte(place.Text()), err
}

// Values returns those of a row's columns, as PostgreSQL's to_jsonb spells them.
func (a *Answer) Values(row jsonval.Value) ([]jsonval.Value, error) {
	values, err := a.values.Eval(expression.Scope{Value: row})
	return slices.Collect(values.Elements()), err
}

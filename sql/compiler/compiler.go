// Package compiler turns SQL statements into a job. It reads the sources, sinks and settings, and leaves each SELECT to package query.
//
// This package is for Levada's own use, and may change.
package compiler

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/levada-streams/levada/internal/files/rows"
	"github.com/levada-streams/levada/internal/lang/expression"
	"github.com/levada-streams/levada/internal/lang/userfunc"
	"github.com/levada-streams/levada/internal/plan"
	"github.com/levada-streams/levada/sql/internal/query"
	"github.com/levada-streams/levada/sql/internal/syntax"
	"github.com/levada-streams/levada/streams/postgres/pgsink"
)

// IsSQL tells a file of SQL from a pipeline file, by its name.
func IsSQL(path string) bool { return strings.EqualFold(filepath.Ext(path), ".sql") }

// Load compiles the file at path. Its error lists every mistake, one a line, as "path:line:column: what".
func Load(path string, functions ...userfunc.Definition) (*plan.Job, error) {
	return load(path, false, functions)
}

// LoadForFiles is Load for a run on files, which are read from their first row and need no registry.
func LoadForFiles(path string, functions ...userfunc.Definition) (*plan.Job, error) {
	return load(path, true, functions)
}

func load(path string, onFiles bool, functions []userfunc.Definition) (*plan.Job, error) {
	file, err := syntax.ReadFile(path)
	if err != nil {
		return nil, err
	}
	c, err := newCompiler(file, onFiles, functions)
	if err != nil {
		return nil, err
	}
	c.plan.App = strings.TrimSuffix(filepath.Base(path), filepath.Ext(path))
	c.compile()
	if err := plan.CheckName(c.plan.App); err != nil && c.settings["app"] == nil {
		c.mistake(-1, "the job is named after its file, but %v; or begin the file with SET app = 'NAME'", err)
	}
	if q, ok := c.last().(*syntax.Query); ok {
		c.mistake(q.Pos, "a query on its own has nowhere to put its rows: begin it with CREATE MATERIALIZED VIEW name AS, or CREATE SINK name AS")
	} else if len(c.mistakes) == 0 && len(c.results) == 0 {
		c.mistake(-1, "the file computes nothing: add CREATE MATERIALIZED VIEW or CREATE SINK")
	}
	return c.finish()
}

// compiler carries on past a mistake, so as to find them all.
type compiler struct {
	file       *syntax.File
	statements []syntax.Statement
	onFiles    bool

	plan     plan.Plan
	catalog  query.Catalog
	settings map[string]*syntax.Set
	// names has all that has been defined. That of a sink, or of a statement with a mistake, has no relation.
	names  map[string]*defined
	wanted map[string][]rows.Wanted // by source
	// results are the nodes that the job is run for. Whatever they do not need is left out.
	results []*plan.Node
	views   []string
	answer  *Answer

	mistakes, warnings []*syntax.Error
}

// defined is what a name stands for.
type defined struct {
	at       syntax.Name
	relation *query.Relation
	isSink   bool
	used     bool
	final    bool // it has EMIT ON WINDOW CLOSE
	// A materialized view has a table, which is queried under its name and has the rows of shown.
	table *plan.Node
	shown query.Relation
}

func newCompiler(file *syntax.File, onFiles bool, definitions []userfunc.Definition) (*compiler, error) {
	functions, err := expression.NewFunctions(definitions...)
	if err != nil {
		return nil, err
	}
	c := &compiler{
		file: file, onFiles: onFiles,
		settings: map[string]*syntax.Set{}, names: map[string]*defined{}, wanted: map[string][]rows.Wanted{},
	}
	c.catalog.Plan, c.plan.CallsGo = &c.plan, len(functions) > 0
	for _, name := range slices.Sorted(maps.Keys(functions)) {
		c.catalog.Funcs = append(c.catalog.Funcs, functions[name])
	}
	c.statements, c.mistakes = file.Parse()
	return c, nil
}

func (c *compiler) last() syntax.Statement {
	if len(c.statements) == 0 {
		return nil
	}
	return c.statements[len(c.statements)-1]
}

func (c *compiler) compile() {
	for _, s := range c.statements {
		c.add(s)
	}
	c.checkSettings()
}

func (c *compiler) add(statement syntax.Statement) {
	switch s := statement.(type) {
	case *syntax.Set:
		c.set(s)
	case *syntax.Source:
		c.addSource(s)
	case *syntax.View:
		c.addView(s)
	case *syntax.Sink:
		c.addSink(s)
	case *syntax.Query:
		c.startOver(s)
		c.addAnswer(s)
	case *syntax.Explain:
		c.explain(s)
	case *syntax.Broken:
		if s.Name.Text != "" && c.names[s.Name.Text] == nil {
			c.names[s.Name.Text] = &defined{at: s.Name}
		}
	}
}

// startOver is for a query or an EXPLAIN, which asks only for itself.
func (c *compiler) startOver(s syntax.Statement) {
	if e, ok := c.last().(*syntax.Explain); s != c.last() && (!ok || s != e.Of) {
		c.mistake(s.Start(), "a query or an EXPLAIN must be the last statement")
	}
	c.results, c.views = nil, nil
}

func (c *compiler) explain(e *syntax.Explain) {
	c.startOver(e)
	switch s := e.Of.(type) {
	case *syntax.View:
		s.Materialized = true
	case *syntax.Query, *syntax.Sink:
	default:
		c.mistake(s.Start(), "EXPLAIN takes a query, a view or a sink")
		return
	}
	c.add(e.Of)
}

func (c *compiler) explains() bool {
	_, ok := c.last().(*syntax.Explain)
	return ok
}

func (c *compiler) mistake(pos int32, format string, args ...any) {
	c.mistakes = append(c.mistakes, syntax.Errorf(pos, format, args...))
}

// failed notes an error, at pos unless it has its own, and reports whether there is one.
func (c *compiler) failed(pos int32, err error) bool {
	if err != nil {
		c.mistakes = append(c.mistakes, syntax.Place(pos, err))
	}
	return err != nil
}

// define reserves a name, which will be part of the names of topics and files.
func (c *compiler) define(name syntax.Name) *defined {
	d := &defined{at: name}
	if earlier := c.names[name.Text]; earlier != nil {
		c.mistake(name.Pos, "%q is already defined, at %s", name.Text, c.file.Where(earlier.at.Pos))
		return d
	}
	c.failed(name.Pos, plan.CheckName(name.Text))
	c.names[name.Text] = d
	return d
}

// publish lets the statements that follow read from a relation.
func (c *compiler) publish(d *defined, r *query.Relation) {
	if d.relation = r; c.names[r.Name] == d {
		c.catalog.Relations = append(c.catalog.Relations, r)
	}
}

// node adds to the plan one that keeps no state.
func (c *compiler) node(at syntax.Name, op plan.Op, inputs ...*plan.Node) *plan.Node {
	return c.plan.Add(plan.Node{Op: op, Inputs: inputs, Label: at.Text, Where: c.file.Where(at.Pos)})
}

// stored adds to the plan one that keeps state under a name.
func (c *compiler) stored(at syntax.Name, name string, op plan.Op, inputs ...*plan.Node) *plan.Node {
	where := c.file.Where(at.Pos)
	return c.plan.Add(plan.Node{Op: op, Inputs: inputs, Name: name, Label: at.Text, Where: where, Store: plan.NewStore(name, where)})
}

func (c *compiler) finish() (*plan.Job, error) {
	if err := c.file.Report(c.mistakes...); err != nil {
		return nil, pgsink.HideURLs(err)
	}
	c.plan.SQL = &plan.SQL{Views: c.views, Explain: c.explains()}
	c.plan.KeepOnly(c.results...)
	job, err := c.plan.Lower()
	if err != nil {
		return nil, err
	}
	job.Columns = c.wanted
	for _, d := range c.names {
		if !d.used && !d.isSink && d.table == nil && c.answer == nil && !c.explains() && !slices.Contains(c.results, d.relation.Node) {
			c.warnings = append(c.warnings, syntax.Errorf(d.at.Pos, "nothing reads %s, so it is left out", d.at.Text))
		}
	}
	if warnings := c.file.Report(c.warnings...); warnings != nil {
		job.Warnings = strings.Split(warnings.Error(), "\n")
	}
	return job, nil
}

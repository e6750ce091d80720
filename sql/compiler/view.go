package compiler

import (
	"slices"

	"github.com/levada-streams/levada/internal/files/rows"
	"github.com/levada-streams/levada/internal/lang/expression"
	"github.com/levada-streams/levada/internal/plan"
	"github.com/levada-streams/levada/sql/internal/query"
	"github.com/levada-streams/levada/sql/internal/scalar"
	"github.com/levada-streams/levada/sql/internal/syntax"
)

func (c *compiler) addView(v *syntax.View) {
	d := c.define(v.Name)
	r := c.query(v.Name, v.Query, v.Columns...)
	if r == nil || !c.checkNames(v.Name, r.Columns) {
		return
	}
	r.Name, d.final = v.Name.Text, v.Query.EmitOnClose
	if c.publish(d, &r.Relation); v.Materialized {
		d.shown = c.shown(v.Name, *r)
		d.table = c.queryable(v.Name, d.shown)
		c.results, c.views = append(c.results, d.table), append(c.views, r.Name)
	}
}

// query adds the nodes of a SELECT. It returns nil after a mistake, which may be one in a statement that it reads from.
func (c *compiler) query(name syntax.Name, q *syntax.Query, columnNames ...syntax.Name) *query.Result {
	for _, table := range q.Tables {
		d := c.names[table.Relname]
		if d == nil || d.at == name {
			continue
		}
		if d.used = true; d.isSink {
			c.mistake(table.Location, "%q is a sink, which cannot be read: give its query to a view, and read that", table.Relname)
		}
		if d.relation == nil {
			return nil
		}
	}
	request := query.Query{Name: name.Text, Where: c.file.Where(name.Pos), Select: q.Select, EmitOnClose: q.EmitOnClose, AsOf: q.AsOf}
	request.ForSink = c.names[name.Text] != nil && c.names[name.Text].isSink
	for _, column := range columnNames {
		request.ColumnNames = append(request.ColumnNames, column.Text)
	}
	r, err := c.catalog.Compile(request)
	if c.failed(q.Pos, err) {
		return nil
	}
	for _, source := range c.catalog.Relations {
		for _, i := range r.Reads[source] {
			if column := source.Columns[i]; isFromData(column) {
				c.wanted[source.Name] = append(c.wanted[source.Name], rows.Wanted{Name: column.Place.Field, By: c.file.Where(q.Pos)})
			}
		}
	}
	return r
}

// checkNames reports whether the columns can be the fields of an object.
func (c *compiler) checkNames(of syntax.Name, columns []query.Column) bool {
	for i, column := range columns {
		if indexOf(columns, column.Name) < i {
			c.mistake(of.Pos, "%s has two columns called %q: name one of them with AS", of.Text, column.Name)
			return false
		}
	}
	return true
}

// shown returns the rows as users get them: an object of the columns by name, in their output form.
func (c *compiler) shown(at syntax.Name, r query.Result) query.Relation {
	differs := func(c query.Column) bool { return c.Place.Field != c.Name || c.Type.Elem() == scalar.JSONB }
	if len(r.Hidden) == 0 && !slices.ContainsFunc(r.Columns, differs) {
		return r.Relation
	}
	r.Node = c.node(at, plan.Project{Value: query.Object(layoutOf(r.Columns), scalar.Output, namesOf(r.Columns), allOf(r.Columns))}, r.Node)
	r.Columns = slices.Clone(r.Columns)
	for i, column := range r.Columns {
		r.Columns[i].Place = scalar.Place{Variable: expression.Value, Field: column.Name}
	}
	return r.Relation
}

// queryable returns a table of the rows under that name. Those that are in a table already are not stored again.
func (c *compiler) queryable(name syntax.Name, r query.Relation) *plan.Node {
	if r.Node.Shape != plan.IsTable || r.Keyed && !r.ByKey {
		return c.keep(name, r)
	}
	return c.plan.Add(plan.Node{Op: plan.Named{}, Inputs: []*plan.Node{r.Node}, Name: name.Text})
}

// keep returns a table of the rows, by their key if they have one, and adds that of the errors which stand among them.
func (c *compiler) keep(at syntax.Name, r query.Relation) *plan.Node {
	var view plan.View
	if r.Keyed {
		view.Key = query.KeyOf(layoutOf(r.Columns), references(r.Columns, r.Key)...)
	}
	table := c.stored(at, at.Text, view, r.Node)
	if r.Node.Shape == plan.IsChanges {
		c.results = append(c.results, c.stored(at, at.Text+"-errors", plan.Errors{}, table))
	}
	return table
}

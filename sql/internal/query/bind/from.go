package bind

import (
	"cmp"
	"fmt"

	"github.com/sqlc-dev/oliphant/ast"

	"github.com/levada-streams/levada/internal/plan"
	"github.com/levada-streams/levada/internal/suggest"
	"github.com/levada-streams/levada/sql/internal/query/algebra"
	"github.com/levada-streams/levada/sql/internal/scalar"
	"github.com/levada-streams/levada/sql/internal/syntax"
)

// item is a bound FROM, or a part of one.
type item struct {
	rel *rel
	names
	// order is that of a subquery, which PostgreSQL keeps in practice where nothing else is joined to it.
	order algebra.Order
}

// sight is what an item of a FROM can name: the enclosing queries and, if it is LATERAL, the items before it.
type sight struct {
	outer   *scope
	lateral *scope
}

func (s sight) after(n names) sight {
	s.lateral = &scope{outer: s.lateral, names: n}
	return s
}

func (b *Binder) from(list []*ast.Node, outer *scope) (item, error) {
	all := item{rel: algebra.One()}
	for i, n := range list {
		next, err := b.item(n, sight{outer, outer}.after(all.names))
		if err == nil && i > 0 {
			next.rel, next.order = all.rel.Join(plan.InnerJoin, next.rel), nil
			next.names, err = all.beside(next.names)
		}
		if all = next; err != nil {
			return all, err
		}
	}
	return all, nil
}

func (b *Binder) item(n *ast.Node, s sight) (item, error) {
	if err := b.count(n); err != nil {
		return item{}, err
	}
	switch {
	case n.GetRangeVar() != nil:
		if b.AsOf[n.GetRangeVar()] != nil {
			return item{}, unsupported(position(n), "FOR SYSTEM_TIME AS OF anywhere but on the right of a JOIN or a LEFT JOIN")
		}
		return b.relation(n.GetRangeVar(), s.outer)
	case n.GetJoinExpr() != nil:
		return b.join(n.GetJoinExpr(), s)
	case n.GetRangeFunction() != nil:
		return b.tableFunction(n.GetRangeFunction(), s)
	case n.GetRangeSubselect() != nil:
		sub := n.GetRangeSubselect()
		if sub.Lateral {
			s.outer = s.lateral
		}
		q, err := b.query(sub.Subquery.GetSelectStmt(), s.outer)
		if err != nil {
			return item{}, err
		}
		return q.asItem("", -1).aliased(sub.Alias, n)
	case n.GetRangeTableSample() != nil:
		return item{}, unsupported(position(n), "TABLESAMPLE")
	}
	return item{}, unsupported(position(n), "JSON_TABLE or XMLTABLE")
}

func (q *Query) asItem(name string, pos int32) item {
	columns := algebra.Map(q.Outputs, func(o Output) Output { return Output{Name: o.Name, Expr: o.Expr, Inferred: o.Inferred} })
	return item{q.Rel, namesOf(table{name: name, pos: pos, columns: columns}), q.Order}
}

// aliased returns the item as one table under an alias, if there is one. at is its text.
func (it item) aliased(alias *ast.Alias, at node) (item, error) {
	if alias == nil {
		return it, nil
	}
	t := table{name: alias.Aliasname, pos: it.tables[0].pos}
	if len(it.tables) == 1 {
		t.key = it.tables[0].key
	}
	var err error
	t.columns, err = Renamed(it.columns, words(alias.Colnames), -1, fmt.Sprintf("table %q", t.name))
	it.names = namesOf(t)
	return it, placed(at, err)
}

// relation binds a name in FROM. ONLY changes nothing, since no table inherits from another.
func (b *Binder) relation(v *ast.RangeVar, outer *scope) (item, error) {
	if v.Schemaname != "" {
		return item{}, unsupported(v.Location, "a schema before a name")
	}
	var known []string
	for level := outer; level != nil; level = level.outer {
		if level.with == nil {
			continue
		}
		if known = append(known, level.with.text.Ctename); level.with.text.Ctename == v.Relname {
			q, err := b.readNamed(level.with)
			if err != nil {
				return item{}, err
			}
			return q.asItem(v.Relname, v.Location).aliased(v.Alias, v)
		}
	}
	for _, r := range b.Relations {
		if known = append(known, r.Name); r.Name == v.Relname {
			return b.scan(r, v.Location).aliased(v.Alias, v)
		}
	}
	return item{}, syntax.Errorf(v.Location, "relation %q does not exist%s", v.Relname, suggest.Hint(v.Relname, known))
}

func (b *Binder) scan(r *algebra.Relation, pos int32) item {
	scan, t := algebra.Scan{Relation: r}, table{name: r.Name, pos: pos}
	for _, c := range r.Columns {
		column := b.IDs.Column(c.Name, c.Type)
		scan.Columns, t.columns = append(scan.Columns, column), append(t.columns, Output{Name: c.Name, Expr: column, Inferred: c.Inferred})
	}
	if r.Keyed {
		t.key = scan.Key()
	}
	return item{rel: algebra.New(scan), names: namesOf(t)}
}

// tableFunction binds a function in FROM, which is always LATERAL.
func (b *Binder) tableFunction(f *ast.RangeFunction, s sight) (item, error) {
	call := f.Functions[0].GetList().GetItems()[0].GetFuncCall()
	if f.IsRowsfrom || len(f.Coldeflist) > 0 {
		return item{}, unsupported(position(f), "ROWS FROM, or a list of types for a function's columns,")
	}
	name := builtIn(call.GetFuncname())
	switch {
	case windowShapes[name] != "" && !f.Ordinality:
		it, err := b.timeWindows(call, s.outer)
		if err != nil {
			return it, err
		}
		return it.aliased(f.Alias, f)
	case !returnsRows[name]:
		return item{}, unsupported(position(f), "this function in FROM").
			WithHint("those that are: unnest, jsonb_array_elements, jsonb_array_elements_text, TUMBLE, HOP and SESSION")
	}

	k := b.newBlock(s.lateral)
	unnest, element, err := k.unnest(call, clause{name: "functions in FROM"})
	if err != nil {
		return item{}, err
	}
	t := table{name: name, pos: call.Location, columns: []Output{{Name: "value", Expr: element}}}
	if name == "unnest" {
		t.columns[0].Name = cmp.Or(f.Alias.GetAliasname(), name)
	}
	if f.Ordinality {
		unnest.Ordinal = b.IDs.Column("ordinality", scalar.Bigint)
		t.columns = append(t.columns, Output{Name: "ordinality", Expr: unnest.Ordinal})
	}
	it, err := item{rel: algebra.New(unnest, k.attach(algebra.One(), unnest.List)), names: namesOf(t)}.aliased(f.Alias, f)
	if err == nil && !f.Ordinality {
		it.tables[0].isValue = true
	}
	return it, err
}

package bind

import (
	"slices"
	"strings"

	"github.com/sqlc-dev/oliphant/ast"

	"github.com/levada-streams/levada/internal/suggest"
	"github.com/levada-streams/levada/sql/internal/query/algebra"
	"github.com/levada-streams/levada/sql/internal/syntax"
)

// scope is the names that one level of a query adds to those around it.
type scope struct {
	outer *scope
	names
	// with is set on a level that only defines a query's name.
	with *namedQuery
}

// names is what some items of a FROM make visible.
type names struct {
	tables []table
	// columns are those that need no table before them, in the order of *.
	columns []Output
}

type table struct {
	name    string
	pos     int32
	columns []Output
	// key is the PRIMARY KEY, which when it is grouped by allows all the columns.
	key []algebra.Column
	// isValue says that it is a function's, whose name stands for its only column.
	isValue bool
}

func namesOf(t table) names { return names{[]table{t}, t.columns} }

// beside returns the names of two items of one FROM.
func (n names) beside(other names) (names, error) {
	for _, t := range other.tables {
		if _, taken := n.table(t.name); taken && t.name != "" {
			return n, syntax.Errorf(t.pos, "table name %q specified more than once", t.name)
		}
	}
	return names{slices.Concat(n.tables, other.tables), slices.Concat(n.columns, other.columns)}, nil
}

func (n names) table(name string) (table, bool) {
	if i := slices.IndexFunc(n.tables, func(t table) bool { return t.name == name }); i >= 0 {
		return n.tables[i], true
	}
	return table{}, false
}

// matching returns the columns of that name. Failing those, a name that may have been written without quotes finds
// the columns of a file in any case.
func matching(columns []Output, name string) []Output {
	found, _ := algebra.Split(columns, func(c Output) bool { return c.Name == name })
	if isFolded := !strings.ContainsFunc(name, func(r rune) bool { return 'A' <= r && r <= 'Z' }); found == nil && isFolded {
		found, _ = algebra.Split(columns, func(c Output) bool { return c.Inferred && strings.EqualFold(c.Name, name) })
	}
	return found
}

func columnNames(columns []Output) []string {
	return algebra.Map(columns, func(c Output) string { return c.Name })
}

// column resolves a reference that has no star.
func (s *scope) column(ref *ast.ColumnRef) (Output, error) {
	path := words(ref.Fields)
	name, candidates := path[len(path)-1], []Output(nil)
	if len(path) > 1 {
		t, err := s.tableOf(ref)
		if err != nil {
			return Output{}, err
		}
		candidates = t.columns
	}
	found := matching(candidates, name)
	for level := s; len(path) == 1 && level != nil && found == nil; level = level.outer {
		found, candidates = matching(level.columns, name), append(candidates, level.columns...)
	}
	t, isTable := s.findTable(name)
	switch written := strings.Join(path, "."); {
	case len(found) == 1:
		return found[0], nil
	case len(found) > 1:
		return Output{}, syntax.Errorf(ref.Location, "column reference %q is ambiguous", written)
	case len(path) == 1 && t.isValue:
		return Output{Name: name, Expr: t.columns[0].Expr}, nil
	case len(path) == 1 && isTable:
		return Output{}, unsupported(ref.Location, "a whole row as a value").WithHint("name the columns of %s", name)
	default:
		return Output{}, syntax.Errorf(ref.Location, "column %q does not exist%s", written, suggest.Hint(name, columnNames(candidates)))
	}
}

func (s *scope) findTable(name string) (table, bool) {
	if t, ok := s.table(name); ok || s.outer == nil {
		return t, ok
	}
	return s.outer.findTable(name)
}

// tableOf returns the table that a reference names before its last part.
func (s *scope) tableOf(ref *ast.ColumnRef) (table, error) {
	if len(ref.Fields) > 2 {
		return table{}, unsupported(ref.Location, "a name of more than two parts").WithHint("read a field of a jsonb column with -> or ->>")
	}
	name, known := words(ref.Fields)[0], []string(nil)
	for level := s; level != nil; level = level.outer {
		if t, ok := level.table(name); ok {
			return t, nil
		}
		for _, t := range level.tables {
			if t.name != "" {
				known = append(known, t.name)
			}
		}
	}
	if matching(s.columns, name) != nil {
		return table{}, syntax.Errorf(ref.Location, "%q is a column, not a table", name).WithHint("read a field of a jsonb column with -> or ->>")
	}
	return table{}, syntax.Errorf(ref.Location, "missing FROM-clause entry for table %q%s", name, suggest.Hint(name, known))
}

func isStar(ref *ast.ColumnRef) bool {
	return ref != nil && ref.Fields[len(ref.Fields)-1].GetAStar() != nil
}

// star returns the columns that * or t.* stands for.
func (s *scope) star(ref *ast.ColumnRef) ([]Output, error) {
	if len(ref.Fields) > 1 {
		t, err := s.tableOf(ref)
		return t.columns, err
	}
	if len(s.tables) == 0 {
		return nil, syntax.Errorf(ref.Location, "SELECT * with no tables specified is not valid")
	}
	return s.columns, nil
}

// exprs returns all that the names stand for.
func (n names) exprs() []*expr {
	all := exprsOf(n.columns)
	for _, t := range n.tables {
		all = append(all, exprsOf(t.columns)...)
	}
	return all
}

package compiler

import (
	"fmt"
	"slices"
	"strings"

	"github.com/levada-streams/levada/internal/suggest"
	"github.com/levada-streams/levada/sql/internal/query"
	"github.com/levada-streams/levada/sql/internal/scalar"
)

func indexOf(columns []query.Column, name string) int {
	return slices.IndexFunc(columns, func(c query.Column) bool { return c.Name == name })
}

// findColumn is indexOf for a name that the user wrote, which finds one from the data in any case.
func findColumn(columns []query.Column, name string) (int, error) {
	i := indexOf(columns, name)
	if i < 0 {
		i = slices.IndexFunc(columns, func(c query.Column) bool { return c.Inferred && strings.EqualFold(c.Name, name) })
	}
	if i < 0 {
		return 0, fmt.Errorf("there is no column %q%s", name, suggest.Hint(name, namesOf(columns)))
	}
	return i, nil
}

func namesOf(columns []query.Column) (names []string) {
	for _, c := range columns {
		names = append(names, c.Name)
	}
	return names
}

// layoutOf numbers columns by their indexes, as reference does.
func layoutOf(columns []query.Column) scalar.Layout {
	at := scalar.Layout{}
	for i, c := range columns {
		at[scalar.ColumnID(i)] = c.Place
	}
	return at
}

func reference(columns []query.Column, i int) *scalar.Expr {
	return scalar.Column(scalar.ColumnID(i), columns[i].Name, columns[i].Type)
}

func references(columns []query.Column, indexes []int) (chosen []*scalar.Expr) {
	for _, i := range indexes {
		chosen = append(chosen, reference(columns, i))
	}
	return chosen
}

func allOf(columns []query.Column) (all []*scalar.Expr) {
	for i := range columns {
		all = append(all, reference(columns, i))
	}
	return all
}

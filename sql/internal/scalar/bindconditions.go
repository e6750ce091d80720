package scalar

import (
	"errors"
	"slices"
	"strings"

	"github.com/sqlc-dev/oliphant/ast"
)

func (b *Binder) logic(x *ast.BoolExpr) (*Expr, error) {
	word := strings.TrimSuffix(x.Boolop.String(), "_EXPR")
	args, err := tryEach(x.Args, func(n *ast.Node) (*Expr, error) { return b.BindAs(n, Boolean, word) })
	switch {
	case err != nil:
		return nil, err
	case word == "NOT":
		return Not(args[0]), nil
	}
	return Call(lower(word), args...)
}

func (b *Binder) nullTest(x *ast.NullTest) (*Expr, error) {
	row, err := b.row(x.Arg)
	if err != nil {
		return nil, err
	}
	if row = each(row, IsNull); x.Nulltesttype == ast.NullTestType_IS_NOT_NULL {
		row = each(row, Not)
	}
	return And(row...), nil
}

func (b *Binder) booleanTest(x *ast.BooleanTest) (*Expr, error) {
	words := strings.ReplaceAll(x.Booltesttype.String(), "_", " ")
	e, err := b.BindAs(x.Arg, Boolean, words)
	switch {
	case err != nil:
		return nil, err
	case strings.HasSuffix(words, "TRUE"):
		e = IsTrue(e)
	case strings.HasSuffix(words, "FALSE"):
		e = IsTrue(Not(e))
	default:
		e = IsNull(e)
	}
	if strings.Contains(words, " NOT ") {
		return Not(e), nil
	}
	return e, nil
}

// row binds the fields of (a, b), and takes anything else for a row of one.
func (b *Binder) row(n *ast.Node) ([]*Expr, error) {
	if row := n.GetRowExpr(); row != nil {
		return b.bindAll(row.Args...)
	}
	return b.bindAll(n)
}

func (b *Binder) operation(x *ast.A_Expr) (*Expr, error) {
	op := nameOf(x.Name)
	switch x.Kind {
	case ast.A_Expr_Kind_AEXPR_NULLIF:
		return b.call("nullif", x.Lexpr, x.Rexpr)
	case ast.A_Expr_Kind_AEXPR_OP_ANY, ast.A_Expr_Kind_AEXPR_OP_ALL:
		args, err := b.bindAll(x.Lexpr, x.Rexpr)
		if err != nil {
			return nil, err
		}
		return quantified(op, x.Kind == ast.A_Expr_Kind_AEXPR_OP_ALL, args[0], args[1])
	case ast.A_Expr_Kind_AEXPR_DISTINCT, ast.A_Expr_Kind_AEXPR_NOT_DISTINCT:
		op = notDistinct
	default:
	}
	if x.Lexpr == nil {
		return b.call(op, x.Rexpr)
	}
	if _, ok := comparisons[op]; !ok && op != notDistinct && x.Rexpr.GetList() == nil {
		return b.call(op, x.Lexpr, x.Rexpr)
	}
	// The rest compare one row with others.
	nodes := []*ast.Node{x.Lexpr, x.Rexpr}
	if list := x.Rexpr.GetList(); list != nil {
		nodes = append(nodes[:1], list.Items...)
	}
	rows := make([][]*Expr, len(nodes))
	for i, n := range nodes {
		var err error
		if rows[i], err = b.row(n); err != nil {
			return nil, err
		}
		if len(rows[i]) != len(rows[0]) || len(rows[i]) == 0 {
			return nil, errors.New("unequal number of entries in row expressions")
		}
	}
	switch {
	case x.Kind == ast.A_Expr_Kind_AEXPR_IN:
		return in(op, rows[0], rows[1:])
	case strings.Contains(op, "BETWEEN"):
		return between(op, rows[0], rows[1], rows[2])
	}
	e, err := CompareRows(op, rows[0], rows[1])
	if err == nil && x.Kind == ast.A_Expr_Kind_AEXPR_DISTINCT {
		e = Not(e)
	}
	return e, err
}

// CompareRows returns (a1, a2) op (b1, b2) for rows of one length.
func CompareRows(op string, a, b []*Expr) (result *Expr, err error) {
	if result, err = compare(op, a[len(a)-1], b[len(a)-1]); err != nil {
		return nil, err
	}
	for i := len(a) - 2; i >= 0; i-- {
		x, y, err := comparands(op, a[i], b[i])
		if err != nil {
			return nil, err
		}
		holds := func(op string) *Expr { e, _ := compare(op, x, y); return e } // their types agree
		switch op {
		case "=", notDistinct:
			result = And(holds(op), result)
		case "<>":
			result = Or(holds(op), result)
		default:
			result = Case(holds("="), result, holds(op))
		}
	}
	return result, nil
}

// between is for the words BETWEEN and NOT BETWEEN, with or without SYMMETRIC.
func between(words string, row, low, high []*Expr) (*Expr, error) {
	inside := func(bounds [2][]*Expr) (*Expr, error) {
		above, err := CompareRows(">=", row, bounds[0])
		if err != nil {
			return nil, err
		}
		below, err := CompareRows("<=", row, bounds[1])
		return And(above, below), err
	}
	orders := [][2][]*Expr{{low, high}}
	if strings.HasSuffix(words, "SYMMETRIC") {
		orders = append(orders, [2][]*Expr{high, low})
	}
	either, err := tryEach(orders, inside)
	switch {
	case err != nil:
		return nil, err
	case strings.HasPrefix(words, "NOT"):
		return Not(Or(either...)), nil
	}
	return Or(either...), nil
}

// in is IN for the operator =, and NOT IN for <>. As in PostgreSQL, several items that read no column are brought to
// one type with the left side, and become an array.
func in(op string, row []*Expr, items [][]*Expr) (*Expr, error) {
	isFixed := func(item []*Expr) bool { return len(item) == 1 && len(item[0].Columns()) == 0 }
	var fixed, conditions []*Expr
	for _, item := range items {
		if isFixed(item) {
			fixed = append(fixed, item[0])
		}
	}
	t, err := CommonType("IN", each(slices.Concat(row, fixed), func(e *Expr) Type { return e.Type.Base() })...)
	if len(fixed) > 1 && err == nil && !t.IsArray() {
		if fixed, err = tryEach(fixed, func(e *Expr) (*Expr, error) { return Coerce(e, t) }); err != nil {
			return nil, err
		}
		array, _ := arrayOf(t, fixed)
		search, err := quantified(op, op == "<>", row[0], array)
		if err != nil {
			return nil, err
		}
		conditions, items = []*Expr{search}, slices.DeleteFunc(items, isFixed)
	}
	rest, err := tryEach(items, func(item []*Expr) (*Expr, error) { return CompareRows(op, row, item) })
	switch {
	case err != nil:
		return nil, err
	case op == "<>":
		return And(append(conditions, rest...)...), nil
	}
	return Or(append(conditions, rest...)...), nil
}

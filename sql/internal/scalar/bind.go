package scalar

import (
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"

	"github.com/sqlc-dev/oliphant/ast"

	"github.com/levada-streams/levada/internal/lang/userfunc"
	"github.com/levada-streams/levada/sql/internal/syntax"
)

// MaxParts bounds an expression once BETWEEN, CASE and the like have repeated their operands, which doubles it at each level.
const MaxParts = 200_000

// Binder turns the parser's expressions into Exprs. Its errors have positions.
type Binder struct {
	// Funcs are the user's own.
	Funcs []*userfunc.Func
	// Resolve is offered every node first, and returns nil for one that it leaves to the Binder. It takes
	// column references, subqueries, aggregates and window calls, and may call Bind for their parts.
	Resolve func(*ast.Node) (*Expr, error)
}

// Bind returns a folded expression. A bare literal or null has the type Unknown, which Coerce settles.
func (b *Binder) Bind(n *ast.Node) (e *Expr, err error) {
	if b.Resolve != nil {
		e, err = b.Resolve(n)
	}
	if e == nil && err == nil {
		e, err = b.bind(n)
	}
	if err == nil && e.parts > MaxParts {
		err = fmt.Errorf("the expression has more than %d parts", MaxParts)
	}
	if err != nil {
		return nil, syntax.Place(Position(n), err)
	}
	return e, nil
}

// BindAs binds the argument of a clause, such as "WHERE", that takes one type.
func (b *Binder) BindAs(n *ast.Node, t Type, clause string) (*Expr, error) {
	e, err := b.Bind(n)
	if err != nil {
		return nil, err
	}
	if !implicit(e.Type, t) {
		return nil, syntax.Errorf(Position(n), "argument of %s must be type %s, not type %s", clause, t, e.Type.Base())
	}
	if e, err = Coerce(e, t); err != nil {
		return nil, syntax.Place(Position(n), err)
	}
	return e, nil
}

// Position returns where a node is in the text, or -1.
func Position(n *ast.Node) int32 {
	if x := n.GetAIndirection(); x != nil {
		return Position(x.Arg)
	}
	if x := n.GetTypeCast(); x != nil && x.Location < 0 { // as in DATE '2026-03-02'
		return x.TypeName.Location
	}
	if n.GetNode() != nil {
		if x, ok := reflect.ValueOf(n.Node).Elem().Field(0).Interface().(interface{ GetLocation() int32 }); ok {
			return x.GetLocation()
		}
	}
	return -1
}

func (b *Binder) bindAll(nodes ...*ast.Node) ([]*Expr, error) { return tryEach(nodes, b.Bind) }

func tryEach[T any](list []T, f func(T) (*Expr, error)) (results []*Expr, err error) {
	results = make([]*Expr, len(list))
	for i := 0; i < len(list) && err == nil; i++ {
		results[i], err = f(list[i])
	}
	return results, err
}

func (b *Binder) call(name string, nodes ...*ast.Node) (*Expr, error) {
	args, err := b.bindAll(nodes...)
	if err != nil {
		return nil, err
	}
	return Call(name, args...)
}

var errReplay = errors.New("would give another answer on a replay: use a column, such as the record's time")

func (b *Binder) bind(n *ast.Node) (*Expr, error) {
	switch x := n.GetNode().(type) {
	case *ast.Node_AConst:
		return constant(x.AConst)
	case *ast.Node_AExpr:
		return b.operation(x.AExpr)
	case *ast.Node_BoolExpr:
		return b.logic(x.BoolExpr)
	case *ast.Node_NullTest:
		return b.nullTest(x.NullTest)
	case *ast.Node_BooleanTest:
		return b.booleanTest(x.BooleanTest)
	case *ast.Node_FuncCall:
		return b.function(x.FuncCall)
	case *ast.Node_TypeCast:
		return b.cast(x.TypeCast)
	case *ast.Node_CaseExpr:
		return b.cases(x.CaseExpr)
	case *ast.Node_CoalesceExpr:
		return b.call("coalesce", x.CoalesceExpr.Args...)
	case *ast.Node_MinMaxExpr:
		return b.call(extremeName(x.MinMaxExpr), x.MinMaxExpr.Args...)
	case *ast.Node_AArrayExpr:
		return b.array(x.AArrayExpr)
	case *ast.Node_AIndirection:
		return b.subscript(x.AIndirection)
	case *ast.Node_CollateClause:
		if nameOf(x.CollateClause.Collname) != "C" {
			return nil, unsupported(`a collation other than "C"`)
		}
		return b.Bind(x.CollateClause.Arg)
	case *ast.Node_SqlvalueFunction:
		return nil, fmt.Errorf("%s %w", strings.TrimSuffix(strings.TrimPrefix(x.SqlvalueFunction.Op.String(), "SVFOP_"), "_N"), errReplay)
	case *ast.Node_ColumnRef:
		return nil, fmt.Errorf("a column, such as %s, cannot be used here", nameOf(x.ColumnRef.Fields))
	case *ast.Node_SubLink:
		return nil, errors.New("a subquery cannot be used here")
	case *ast.Node_RowExpr:
		return nil, unsupported("a row as a value, other than in a comparison,")
	}
	return nil, unsupported("this kind of expression")
}

// constant gives a whole number the first of integer, bigint and numeric that holds it.
func constant(c *ast.A_Const) (*Expr, error) {
	switch x := c.Val.(type) {
	case nil:
		return Null(Unknown), nil
	case *ast.A_Const_Ival:
		return Constant(Integer, Int(int64(x.Ival.GetIval()))), nil
	case *ast.A_Const_Boolval:
		return Constant(Boolean, Bool(x.Boolval.GetBoolval())), nil
	case *ast.A_Const_Sval:
		return Constant(Unknown, String(x.Sval.GetSval())), nil
	case *ast.A_Const_Fval:
		switch v, err := Bigint.parseInteger(x.Fval.Fval); {
		case err != nil:
			v, err = parseNumeric(x.Fval.Fval)
			return Constant(Numeric, v), err
		case math.MinInt32 <= v.n && v.n <= math.MaxInt32:
			return Constant(Integer, v), nil
		default:
			return Constant(Bigint, v), nil
		}
	}
	return nil, unsupported("a bit string")
}

// volatile are the functions whose result depends on more than their arguments.
var volatile = []string{
	"now", "clock_timestamp", "statement_timestamp", "transaction_timestamp", "timeofday", "proctime",
	"random", "random_normal", "gen_random_uuid", "uuidv4", "uuidv7", "nextval",
}

func (b *Binder) function(f *ast.FuncCall) (*Expr, error) {
	name := nameOf(f.Funcname)
	own := slices.IndexFunc(b.Funcs, func(f *userfunc.Func) bool { return f.Name == name })
	t, isType := typeCalled(name)
	switch {
	case own < 0 && slices.Contains(volatile, name):
		return nil, fmt.Errorf("%s() %w", name, errReplay)
	case name == "similar_to_escape":
		return nil, unsupported("SIMILAR TO (write ~ and a regular expression)")
	case own < 0 && !isType && (catalog[name] == nil || isOperator(name)):
		return nil, unknownFunction(name, each(b.Funcs, func(f *userfunc.Func) string { return f.Name }))
	case f.Over != nil || f.AggStar || f.AggDistinct || f.AggFilter != nil || f.AggOrder != nil:
		return nil, fmt.Errorf("%s is not an aggregate or a window function", name)
	case f.FuncVariadic:
		return nil, unsupported("VARIADIC")
	}
	nodes := f.Args
	if name == "make_interval" && own < 0 {
		nodes = inOrder(nodes, "years", "months", "weeks", "days", "hours", "mins", "secs")
	}
	args, err := b.bindAll(nodes...)
	switch {
	case err != nil:
		return nil, err
	case own >= 0:
		return callUser(b.Funcs[own], args)
	case isType && len(args) == 1:
		return Cast(args[0], t)
	}
	return Call(name, args...)
}

// inOrder puts arguments such as days => 3 in their places, with 0 for those left out. It leaves a mistake as it is.
func inOrder(args []*ast.Node, names ...string) []*ast.Node {
	zero := &ast.Node{Node: &ast.Node_AConst{AConst: &ast.A_Const{Val: &ast.A_Const_Ival{}}}}
	placed := slices.Repeat([]*ast.Node{zero}, len(names))
	for i, arg := range args {
		if named := arg.GetNamedArgExpr(); named != nil {
			i, arg = slices.Index(names, named.Name), named.Arg
		}
		if i < 0 || i >= len(placed) || placed[i] != zero {
			return args
		}
		placed[i] = arg
	}
	return placed
}

// intervalFields has the bit for each unit that can follow a literal, as in INTERVAL '10' SECOND.
var intervalFields = map[int32]string{1 << 1: "month", 1 << 2: "year", 1 << 3: "day", 1 << 10: "hour", 1 << 11: "minute", 1 << 12: "second"}

func (b *Binder) cast(c *ast.TypeCast) (*Expr, error) {
	if mods := c.TypeName.Typmods; len(mods) == 1 && nameOf(c.TypeName.Names) == "interval" && c.TypeName.ArrayBounds == nil {
		unit, amount := intervalFields[mods[0].GetAConst().GetIval().GetIval()], c.Arg.GetAConst().GetSval().GetSval()
		if n, ok := parseSmall(amount); !ok || unit == "" || n.small > 0 && unit != "second" {
			return nil, unsupported("this form of an interval (write it like INTERVAL '1 day 2 hours')")
		}
		v, err := parseInterval(amount + " " + unit)
		return Constant(Interval, v), err
	}
	t, err := TypeOf(c.TypeName)
	if err != nil {
		return nil, err
	}
	if array := c.Arg.GetAArrayExpr(); array != nil && t.IsArray() { // each element is cast, so they need no common type
		list, err := b.bindAll(array.Elements...)
		if err == nil {
			list, err = tryEach(list, func(e *Expr) (*Expr, error) {
				if e.Type.IsArray() {
					return nil, errDimensions
				}
				return Cast(e, t.Elem())
			})
		}
		if err != nil {
			return nil, err
		}
		return arrayOf(t.Elem(), list)
	}
	e, err := b.Bind(c.Arg)
	if err != nil {
		return nil, err
	}
	return Cast(e, t)
}

func (b *Binder) array(a *ast.A_ArrayExpr) (*Expr, error) {
	if len(a.Elements) == 0 {
		return nil, errors.New("cannot determine type of empty array: write ARRAY[]::integer[]")
	}
	list, err := b.bindAll(a.Elements...)
	if err != nil {
		return nil, err
	}
	list, t, err := unify("ARRAY", list)
	if err != nil {
		return nil, err
	}
	return arrayOf(t, list)
}

func (b *Binder) subscript(x *ast.A_Indirection) (*Expr, error) {
	index := x.Indirection[0].GetAIndices()
	if index == nil || index.IsSlice || len(x.Indirection) > 1 {
		return nil, unsupported("a slice, a second subscript, or a field of a value (for a jsonb write ->)")
	}
	args, err := b.bindAll(x.Arg, index.Uidx)
	if err == nil && args[1].Type.IsNumber() {
		args[1], err = Cast(args[1], Integer)
	}
	if err != nil {
		return nil, err
	}
	return Call("[]", args...)
}

func (b *Binder) cases(c *ast.CaseExpr) (_ *Expr, err error) {
	var subject *Expr
	results := []*Expr{Null(Unknown)} // ELSE is first in choosing their type
	if c.Arg != nil {
		if subject, err = b.Bind(c.Arg); err == nil && subject.Type == Unknown {
			subject, err = Coerce(subject, Text)
		}
	}
	if c.Defresult != nil && err == nil {
		results[0], err = b.Bind(c.Defresult)
	}
	if err != nil {
		return nil, err
	}
	conditions, err := tryEach(c.Args, func(n *ast.Node) (*Expr, error) {
		when := n.GetCaseWhen()
		result, err := b.Bind(when.Result)
		if results = append(results, result); err != nil {
			return nil, err
		}
		if subject == nil {
			return b.BindAs(when.Expr, Boolean, "CASE/WHEN")
		}
		value, err := b.Bind(when.Expr)
		if err != nil {
			return nil, err
		}
		return compare("=", subject, value)
	})
	if err == nil {
		results, _, err = unify("CASE", results)
	}
	if err != nil {
		return nil, err
	}
	var args []*Expr
	for i, condition := range conditions {
		args = append(args, condition, results[i+1])
	}
	return Case(append(args, results[0])...), nil
}

package scalar

import (
	"errors"
	"slices"
)

// ColumnID tells a column from all others in a query.
type ColumnID int

// Kind says what an Expr is.
type Kind int

// The kinds.
const (
	IsConstant Kind = iota
	IsColumn
	IsCall
)

// Expr is a typed expression. It is never changed, so trees can share their parts. What reads no column is worked out
// as the tree is built, unless that fails: then it is left to fail if it is ever run.
type Expr struct {
	Kind Kind
	Type Type
	// Name is what String calls a column, or a call's function: "lower", "+", "=", "and", "or", "not", "is null",
	// "is not distinct from", "case", "coalesce", "cast".
	Name   string
	Column ColumnID
	Value  Value
	Args   []*Expr

	body  body
	parts int // within it, each counted as often as it is used
}

// True and False are the boolean constants.
var True, False = Constant(Boolean, Bool(true)), Constant(Boolean, Bool(false))

// Column returns a reference to a column. The name is only for String.
func Column(id ColumnID, name string, t Type) *Expr {
	return &Expr{Kind: IsColumn, Type: t, Name: name, Column: id}
}

// Constant returns v as an expression.
func Constant(t Type, v Value) *Expr { return &Expr{Type: t, Value: v} }

// Null returns the null of a type.
func Null(t Type) *Expr { return Constant(t, Value{}) }

// And joins conditions. It leaves out nil and True, and gives True for none.
func And(conditions ...*Expr) *Expr { return connect("and", False, conditions) }

// Or joins conditions, and gives False for none.
func Or(conditions ...*Expr) *Expr { return connect("or", True, conditions) }

func connect(name string, decisive *Expr, conditions []*Expr) *Expr {
	var args []*Expr
	for _, c := range conditions {
		switch {
		case c == nil:
		case c.Equal(decisive):
			return decisive
		case c.calls(name):
			args = append(args, c.Args...)
		case c.Kind != IsConstant || c.isNull():
			args = append(args, c)
		}
	}
	switch len(args) {
	case 0:
		return Constant(Boolean, Bool(decisive == False))
	case 1:
		return args[0]
	}
	return apply(name, Boolean, connective(decisive.Value), args...)
}

// Not negates a condition.
func Not(e *Expr) *Expr {
	if e.calls("not") {
		return e.Args[0]
	}
	return apply("not", Boolean, unary(func(v Value) Value { return Bool(!v.Bool()) }), e)
}

// IsNull returns e IS NULL.
func IsNull(e *Expr) *Expr { return apply("is null", Boolean, test(Value.IsNull), e) }

// IsTrue returns e IS TRUE.
func IsTrue(e *Expr) *Expr { return apply("is true", Boolean, test(Value.Bool), e) }

// Case takes conditions and results in turn, and then the result if none holds. The results have one type.
func Case(args ...*Expr) *Expr {
	var open []*Expr
	for ; len(args) > 1; args = args[2:] {
		if args[0].Kind != IsConstant {
			open = append(open, args[0], args[1])
		} else if args[0].Value.Bool() {
			args = args[1:]
			break
		}
	}
	if len(open) == 0 {
		return args[0]
	}
	t := args[0].Type
	for i := 1; i < len(open); i += 2 {
		t = sharedType(t, open[i].Type)
	}
	return apply("case", t, body{build: firstCase, seesNulls: true}, append(open, args[0])...)
}

// Coalesce takes expressions of one type.
func Coalesce(args ...*Expr) *Expr {
	open := slices.DeleteFunc(slices.Clone(args), (*Expr).isNull)
	if len(open) == 0 {
		return args[0]
	}
	t := open[0].Type
	if len(open) == 1 || open[0].Kind == IsConstant {
		return open[0]
	}
	for _, e := range open {
		t = sharedType(t, e.Type)
	}
	return apply("coalesce", t, body{build: firstNotNull, seesNulls: true}, open...)
}

// sharedType keeps only modifiers that both have.
func sharedType(a, b Type) Type {
	switch {
	case a == b || b == Unknown:
		return a
	case a == Unknown:
		return b
	}
	return a.Base()
}

// Fail returns an expression that fails with that message whenever it is run, for use in a Case.
func Fail(t Type, message string) *Expr {
	fail := tryUnary(func(message Value) (Value, error) { return Value{}, errors.New(message.s) })
	return apply("fail", t, fail, Constant(Text, String(message)))
}

// apply returns a call, or its result if that is known.
func apply(name string, t Type, b body, args ...*Expr) *Expr {
	e := &Expr{Kind: IsCall, Type: t, Name: name, Args: args, body: b}
	if b.choose != nil {
		e.body = b.choose(e)
	}
	known := !e.body.foreign
	for _, arg := range args {
		if arg.isNull() && !e.body.seesNulls {
			return Null(t)
		}
		known = known && arg.Kind == IsConstant
		e.parts += 1 + arg.parts
	}
	if known {
		if v, err := e.Evaluate(); err == nil {
			return Constant(t, v)
		}
	}
	return e
}

// Replace offers e to with, and if that returns nil, its arguments likewise. A replacement has the type of what it replaces.
func (e *Expr) Replace(with func(*Expr) *Expr) *Expr {
	if replaced := with(e); replaced != nil {
		return replaced
	}
	args := make([]*Expr, len(e.Args))
	for i, arg := range e.Args {
		args[i] = arg.Replace(with)
	}
	switch {
	case slices.Equal(args, e.Args):
		return e
	case e.calls("and"):
		return And(args...)
	case e.calls("or"):
		return Or(args...)
	case e.calls("case"):
		return Case(args...)
	case e.calls("coalesce"):
		return Coalesce(args...)
	}
	return apply(e.Name, e.Type, e.body, args...)
}

// Substitute replaces the columns that the map has.
func (e *Expr) Substitute(columns map[ColumnID]*Expr) *Expr {
	return e.Replace(func(part *Expr) *Expr {
		if part.Kind != IsColumn {
			return nil
		}
		return columns[part.Column]
	})
}

func (e *Expr) calls(name string) bool { return e.Kind == IsCall && e.Name == name && !e.body.foreign }

func (e *Expr) isNull() bool { return e.Kind == IsConstant && e.Value.IsNull() }

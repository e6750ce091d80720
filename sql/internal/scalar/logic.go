package scalar

import (
	"cmp"
	"fmt"
	"strings"
)

// connective is AND or OR. SQL leaves the order of their arguments open, so one that fails counts only if no other
// decides the result. Then a rewrite cannot change the outcome by moving them.
func connective(decisive Value) body {
	return body{seesNulls: true, build: func(_ *Expr, args []code) code {
		return func(row *frame) (result Value, failed error) {
			result = Bool(!decisive.Bool())
			for _, arg := range args {
				switch v, err := arg(row); {
				case err != nil:
					failed = cmp.Or(failed, err)
				case v.IsNull():
					result = v
				case v.n == decisive.n:
					return v, nil
				}
			}
			return result, failed
		}
	}}
}

// test is for a question about a value that may be null.
func test(holds func(Value) bool) body {
	return body{seesNulls: true, build: func(_ *Expr, args []code) code {
		return func(row *frame) (Value, error) {
			v, err := args[0](row)
			return Bool(holds(v)), err
		}
	}}
}

func firstCase(_ *Expr, args []code) code {
	return func(row *frame) (Value, error) {
		last := len(args) - 1
		for i := 0; i < last; i += 2 {
			if v, err := args[i](row); err != nil {
				return Value{}, err
			} else if v.Bool() {
				return args[i+1](row)
			}
		}
		return args[last](row)
	}
}

func firstNotNull(_ *Expr, args []code) code {
	return func(row *frame) (Value, error) {
		for _, arg := range args {
			if v, err := arg(row); err != nil || !v.IsNull() {
				return v, err
			}
		}
		return Value{}, nil
	}
}

// conditional returns COALESCE, GREATEST, LEAST or NULLIF.
func conditional(name string, args []*Expr) (*Expr, error) {
	if len(args) == 0 || name == "nullif" && len(args) != 2 {
		return nil, fmt.Errorf("%s cannot take %d arguments", name, len(args))
	}
	if name == "nullif" {
		return nullIf(args[0], args[1])
	}
	args, t, err := unify(strings.ToUpper(name), args)
	if err != nil {
		return nil, err
	}
	if name == "coalesce" {
		return Coalesce(args...), nil
	}
	order, better := t.comparer(), 1
	if name == "least" {
		better = -1
	}
	return apply(name, t, withNulls(func(values []Value) (best Value, _ error) {
		for _, v := range values {
			if best.IsNull() || !v.IsNull() && order(v, best) == better {
				best = v
			}
		}
		return best, nil
	}).neverFailing(), args...), nil
}

// nullIf gives the type that the = of PostgreSQL's catalog has on its left. It has one for each pair of integers,
// floats or timestamps, and none for varchar.
func nullIf(a, b *Expr) (*Expr, error) {
	left, right, err := comparands("=", a, b)
	if err != nil {
		return nil, err
	}
	switch t := left.Type.Base(); {
	case t == Varchar:
		a, err = Cast(left, Text)
	case a.Type == Unknown || !t.IsInteger() && !a.Type.IsFloat() && t.category() != Timestamptz:
		a = left
	}
	if err != nil {
		return nil, err
	}
	equal, err := compare("=", left, right)
	if err != nil {
		return nil, err
	}
	return Case(equal, Null(a.Type), a), nil
}

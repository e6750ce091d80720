package scalar

// code is a compiled expression.
type code func(*frame) (Value, error)

// body is what a function does. The helpers below make one from a Go function, which is given no nulls.
type body struct {
	build func(call *Expr, args []code) code
	// choose, if it is set, gives the real body once the types of a call are known.
	choose func(call *Expr) body
	// check, if it is set, finds a mistake in a constant argument before the start.
	check func(call *Expr) error

	canFail bool
	// seesNulls says that a null argument need not make the result null.
	seesNulls bool
	// foreign marks a user's function, which is called only for rows.
	foreign bool
}

func typed(choose func(call *Expr) body) body { return body{choose: choose} }

func unary(f func(Value) Value) body {
	return body{build: func(_ *Expr, args []code) code {
		arg := args[0]
		return func(row *frame) (Value, error) {
			v, err := arg(row)
			if err != nil || v.IsNull() {
				return Value{}, err
			}
			return f(v), nil
		}
	}}
}

func tryUnary(f func(Value) (Value, error)) body {
	return body{canFail: true, build: func(_ *Expr, args []code) code {
		arg := args[0]
		return func(row *frame) (Value, error) {
			v, err := arg(row)
			if err != nil || v.IsNull() {
				return Value{}, err
			}
			return f(v)
		}
	}}
}

func binary(f func(a, b Value) Value) body {
	return tryBinary(func(a, b Value) (Value, error) { return f(a, b), nil }).neverFailing()
}

func tryBinary(f func(a, b Value) (Value, error)) body {
	return body{canFail: true, build: func(_ *Expr, args []code) code {
		left, right := args[0], args[1]
		return func(row *frame) (Value, error) {
			a, err := left(row)
			if err != nil {
				return Value{}, err
			}
			b, err := right(row)
			if err != nil || a.IsNull() || b.IsNull() {
				return Value{}, err
			}
			return f(a, b)
		}
	}}
}

// try takes any number of arguments, which f must not keep.
func try(f func(args []Value) (Value, error)) body {
	b := withNulls(func(args []Value) (Value, error) {
		for _, v := range args {
			if v.IsNull() {
				return Value{}, nil
			}
		}
		return f(args)
	})
	b.seesNulls = false
	return b
}

// withNulls is like try, but gives f the nulls too.
func withNulls(f func(args []Value) (Value, error)) body {
	return body{canFail: true, seesNulls: true, build: func(_ *Expr, args []code) code {
		return func(row *frame) (Value, error) {
			base := len(row.stack)
			defer func() { row.stack = row.stack[:base] }()
			for _, arg := range args {
				v, err := arg(row)
				if err != nil {
					return Value{}, err
				}
				row.stack = append(row.stack, v)
			}
			return f(row.stack[base:])
		}
	}}
}

// prepared is for a function with arguments, such as a pattern, that take work to read and are mostly constant.
// Those at the given places are read once if they are, and else for each row. One that is left out is empty.
func prepared[P any](prepare func(texts ...string) (P, error), f func(P, []Value) (Value, error), places ...int) body {
	read := func(args []Value) (P, error) {
		return prepare(each(places, func(i int) string { return optional(args, i, Value{}).s })...)
	}
	early := func(call *Expr) (p P, constant bool, err error) {
		if constant = all(places, func(i int) bool { return i >= len(call.Args) || call.Args[i].Kind == IsConstant }); constant {
			p, err = read(each(call.Args, func(e *Expr) Value { return e.Value }))
		}
		return p, constant, err
	}
	b := body{canFail: true}
	b.check = func(call *Expr) error {
		_, _, err := early(call)
		return err
	}
	b.build = func(call *Expr, args []code) code {
		if p, constant, err := early(call); constant && err == nil {
			return try(func(args []Value) (Value, error) { return f(p, args) }).build(call, args)
		}
		return try(func(args []Value) (Value, error) {
			p, err := read(args)
			if err != nil {
				return Value{}, err
			}
			return f(p, args)
		}).build(call, args)
	}
	return b
}

// matcher is for a test of the first argument against a pattern in the second, which can fail only if that varies.
func matcher(prepare func(pattern string) (func(string) bool, error), want bool) body {
	b := prepared(func(texts ...string) (func(string) bool, error) { return prepare(texts[0]) },
		func(matches func(string) bool, args []Value) (Value, error) {
			return Bool(matches(args[0].s) == want), nil
		}, 1)
	return typed(func(call *Expr) body {
		if call.Args[1].Kind == IsConstant && b.check(call) == nil {
			return b.neverFailing()
		}
		return b
	})
}

func (b body) neverFailing() body {
	b.canFail = false
	return b
}

func optional(args []Value, i int, otherwise Value) Value {
	if i < len(args) {
		return args[i]
	}
	return otherwise
}

func swapped(f func(a, b Value) (Value, error)) func(a, b Value) (Value, error) {
	return func(a, b Value) (Value, error) { return f(b, a) }
}

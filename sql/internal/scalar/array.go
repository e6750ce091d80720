package scalar

import (
	"slices"
	"strings"
)

var errDimensions = unsupported("an array of more than one dimension")

func arrayFunctions() subject {
	// onLists takes a null array for an empty one, and any other argument for a list of itself.
	onLists := func(f func(t Type, args []Value, a, b []Value) (Value, error)) body {
		return typed(func(call *Expr) body {
			return withNulls(func(args []Value) (Value, error) {
				var lists [2][]Value
				for i := range lists {
					if lists[i] = args[i : i+1]; call.Args[i].Type.IsArray() {
						lists[i] = elements(call.Args[i].Type.Elem(), args[i])
					}
				}
				return f(call.Args[0].Type.Elem(), args, lists[0], lists[1])
			})
		})
	}
	attach := onLists(func(t Type, _, a, b []Value) (Value, error) { return newArray(t, slices.Concat(a, b)) })
	comparing := func(holds func(a, b []Value, in func([]Value) func(Value) bool) bool) body {
		return onLists(func(t Type, args, a, b []Value) (Value, error) {
			if args[0].IsNull() || args[1].IsNull() {
				return Value{}, nil
			}
			return Bool(holds(a, b, func(list []Value) func(Value) bool {
				return func(v Value) bool { return !v.IsNull() && position(t, list, v) >= 0 }
			})), nil
		}).neverFailing()
	}
	return subject{
		"|| array_append(anyelement[], anyelement) anyelement[]":  attach,
		"|| array_prepend(anyelement, anyelement[]) anyelement[]": attach,
		"|| array_cat(anyelement[], anyelement[]) anyelement[]": onLists(func(t Type, args, a, b []Value) (Value, error) {
			if args[0].IsNull() {
				return args[1], nil
			}
			return newArray(t, slices.Concat(a, b))
		}),
		"@>(anyelement[], anyelement[]) bool": comparing(func(a, b []Value, in func([]Value) func(Value) bool) bool { return all(b, in(a)) }),
		"<@(anyelement[], anyelement[]) bool": comparing(func(a, b []Value, in func([]Value) func(Value) bool) bool { return all(a, in(b)) }),
		"&&(anyelement[], anyelement[]) bool": comparing(func(a, b []Value, in func([]Value) func(Value) bool) bool {
			return slices.ContainsFunc(a, in(b))
		}),
		"array_position(anyelement[], anyelement) int4": onLists(func(t Type, args, a, _ []Value) (Value, error) {
			return positive(position(t, a, args[1]) + 1), nil
		}),
		"array_remove(anyelement[], anyelement) anyelement[]": onLists(func(t Type, args, a, _ []Value) (Value, error) {
			if args[0].IsNull() {
				return Value{}, nil
			}
			return newArray(t, slices.DeleteFunc(a, func(v Value) bool { return alike(t.Compare, v, args[1]) }))
		}),
		"[](anyelement[], int4) anyelement": {build: subscript},
		"cardinality(anyelement[]) int4":    unary(func(array Value) Value { return Int(int64(len(jsonElements(array.json())))) }),
		"array_length(anyelement[], int4) int4": binary(func(array, dimension Value) Value {
			if dimension.n != 1 {
				return Value{}
			}
			return positive(len(jsonElements(array.json())))
		}),
		"string_to_array(text, text, text?) text[]": withNulls(splitToArray),
		"array_to_string(anyelement[], text, text?) text": onLists(func(t Type, args, a, _ []Value) (Value, error) {
			if args[0].IsNull() || args[1].IsNull() {
				return Value{}, nil
			}
			var parts []string
			for _, v := range a {
				if forNull := optional(args, 2, Value{}); !v.IsNull() {
					parts = append(parts, t.Format(v))
				} else if !forNull.IsNull() {
					parts = append(parts, forNull.s)
				}
			}
			return joined(parts, args[1].s)
		}),
	}
}

// subscript does not work out the index into a null.
func subscript(call *Expr, args []code) code {
	return func(row *frame) (Value, error) {
		array, err := args[0](row)
		if err != nil || array.IsNull() {
			return Value{}, err
		}
		i, err := args[1](row)
		if err != nil || i.n < 1 {
			return Value{}, err
		}
		return call.Type.Read(jsonElement(array.json(), int(i.n-1)))
	}
}

// positive is null for 0.
func positive(n int) Value {
	if n == 0 {
		return Value{}
	}
	return Int(int64(n))
}

func position(t Type, list []Value, wanted Value) int {
	return slices.IndexFunc(list, func(v Value) bool { return alike(t.Compare, v, wanted) })
}

func elements(t Type, array Value) (list []Value) {
	for json := range array.json().Elements() {
		v, _ := t.Base().Read(json) // newArray wrote it
		list = append(list, v)
	}
	return list
}

func newArray(t Type, list []Value) (Value, error) {
	return text(string(Stored.appendArray(nil, t, list)))
}

func buildArray[T any](t Type, from []T, element func(T) (Value, error)) (_ Value, err error) {
	list := make([]Value, len(from))
	for i, x := range from {
		if list[i], err = element(x); err != nil {
			return Value{}, err
		}
	}
	return newArray(t, list)
}

func mapArray(array Value, from, to Type, convert conversion) (Value, error) {
	return buildArray(to, elements(from, array), convert.run)
}

// arrayOf returns ARRAY[...] for expressions of that type.
func arrayOf(t Type, list []*Expr) (*Expr, error) {
	if t.IsArray() {
		return nil, errDimensions
	}
	return apply("array", t.ArrayOf(), withNulls(func(v []Value) (Value, error) { return newArray(t, v) }).neverFailing(), list...), nil
}

// splitToArray splits into characters if the separator is null, and not at all if it is empty.
func splitToArray(args []Value) (Value, error) {
	s, separator := args[0], args[1]
	var parts []string
	switch {
	case s.IsNull():
		return Value{}, nil
	case s.s == "":
	case separator == String(""):
		parts = []string{s.s}
	default:
		parts = strings.Split(s.s, separator.s)
	}
	return buildArray(Text, parts, func(part string) (Value, error) {
		if String(part) == optional(args, 2, Value{}) {
			return Value{}, nil
		}
		return String(part), nil
	})
}

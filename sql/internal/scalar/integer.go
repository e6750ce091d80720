package scalar

import (
	"errors"
	"fmt"
	"math"
	"math/big"
	"math/bits"
	"regexp"
	"strings"
)

var errDivision = errors.New("division by zero")

func integerFunctions() subject {
	const ints = " for int2 int4 int8"
	// checked is for an operation that says whether its result fits 64 bits.
	checked := func(op func(a, b int64) (int64, bool)) body {
		return typed(func(call *Expr) body {
			return tryBinary(func(a, b Value) (Value, error) { return call.Type.integer(op(a.n, b.n)) })
		})
	}
	negating := func(when func(int64) bool) body {
		return typed(func(call *Expr) body {
			return tryUnary(func(v Value) (Value, error) {
				if when(v.n) {
					return call.Type.integer(subtract(0, v.n))
				}
				return v, nil
			})
		})
	}
	return subject{
		"+(T, T) T" + ints: checked(add),
		"-(T, T) T" + ints: checked(subtract),
		"*(T, T) T" + ints: checked(multiply),
		"/(T, T) T" + ints: dividing(func(t Type, a, b int64) (Value, error) {
			return t.integer(a/b, a != math.MinInt64 || b != -1)
		}),
		"% mod(T, T) T" + ints: dividing(func(_ Type, a, b int64) (Value, error) { return Int(a % b), nil }),
		"-(T) T" + ints:        negating(func(int64) bool { return true }),
		"abs @(T) T" + ints:    negating(func(n int64) bool { return n < 0 }),
		"&(T, T) T" + ints:     binary(func(a, b Value) Value { return Int(a.n & b.n) }),
		"|(T, T) T" + ints:     binary(func(a, b Value) Value { return Int(a.n | b.n) }),
		"#(T, T) T" + ints:     binary(func(a, b Value) Value { return Int(a.n ^ b.n) }),
		"~(T) T" + ints:        unary(func(v Value) Value { return Int(^v.n) }),
		"<<(int2, int4) int2":  binary(func(a, b Value) Value { return Int(int64(int16(a.n << (b.n & 31)))) }),
		"<<(int4, int4) int4":  binary(func(a, b Value) Value { return Int(int64(int32(a.n << (b.n & 31)))) }),
		"<<(int8, int4) int8":  binary(func(a, b Value) Value { return Int(a.n << (b.n & 63)) }),
		">>(int8, int4) int8":  binary(func(a, b Value) Value { return Int(a.n >> (b.n & 63)) }),

		">>(T, int4) T for int2 int4":                     binary(func(a, b Value) Value { return Int(a.n >> (b.n & 31)) }),
		"+(T) T for int2 int4 int8 numeric float4 float8": unary(func(v Value) Value { return v }),
	}
}

// dividing cannot fail with a positive constant for a divisor, which frees rewrites to move it.
func dividing(op func(t Type, a, b int64) (Value, error)) body {
	return typed(func(call *Expr) body {
		b := tryBinary(func(a, b Value) (Value, error) {
			if b.n == 0 {
				return Value{}, errDivision
			}
			return op(call.Type, a.n, b.n)
		})
		b.canFail = call.Args[1].Value.n <= 0
		return b
	})
}

// integer returns n if it is exact and within t's range.
func (t Type) integer(n int64, exact bool) (Value, error) {
	if !exact || t == Integer && n != int64(int32(n)) || t == Smallint && n != int64(int16(n)) {
		return Value{}, fmt.Errorf("%s out of range", t)
	}
	return Int(n), nil
}

func add(a, b int64) (int64, bool) { return a + b, (a+b > a) == (b > 0) }

func subtract(a, b int64) (int64, bool) { return a - b, (a-b < a) == (b > 0) }

func multiply(a, b int64) (int64, bool) {
	high, low := bits.Mul64(magnitude(a), magnitude(b))
	return a * b, high == 0 && (low <= math.MaxInt64 || low == 1<<63 && (a < 0) != (b < 0))
}

func magnitude(n int64) uint64 {
	if n < 0 {
		return -uint64(n)
	}
	return uint64(n)
}

func floorMod(a, b int64) int64 {
	if a %= b; a < 0 {
		return a + b
	}
	return a
}

var integerSyntax = regexp.MustCompile(`(?i)^[+-]?(?:\d(?:_?\d)*|(0x(?:_?[\da-f])+|0o(?:_?[0-7])+|0b(?:_?[01])+))$`)

// parseWhole reads a whole number in any of PostgreSQL's bases.
func parseWhole(text string) (*big.Int, bool) {
	switch m := integerSyntax.FindStringSubmatch(text); {
	case m == nil || len(text) > mostWholeDigits:
		return nil, false
	case m[1] != "":
		return new(big.Int).SetString(text, 0)
	}
	return new(big.Int).SetString(strings.ReplaceAll(text, "_", ""), 10)
}

func (t Type) parseInteger(text string) (Value, error) {
	if v, ok := parseSmall(text); ok && !strings.Contains(text, ".") {
		return t.integer(v.n, true)
	}
	n, ok := parseWhole(text)
	if !ok {
		return Value{}, t.invalid(text)
	}
	return t.integer(n.Int64(), n.IsInt64())
}

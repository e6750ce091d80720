package expression

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strconv"
	"time"

	"github.com/expr-lang/expr/vm/runtime"

	"github.com/levada-streams/levada/internal/lang/decimal"
	"github.com/levada-streams/levada/internal/lang/jsonval"
)

// operator works exactly on numbers, where expr's own would round to binary or wrap
// around. Anything else, such as text or dates, it leaves to expr's.
type operator func(a, b any) (any, error)

var operators = map[string]operator{
	"+":  arithmetic("+", runtime.Add),
	"-":  arithmetic("-", runtime.Subtract),
	"*":  arithmetic("*", runtime.Multiply),
	"/":  divide,
	"%":  remainder,
	"<":  ordering("<", runtime.Less),
	"<=": ordering("<=", runtime.LessOrEqual),
	">":  ordering(">", runtime.More),
	">=": ordering(">=", runtime.MoreOrEqual),
	"==": func(a, b any) (any, error) { return equal(a, b), nil },
	"!=": func(a, b any) (any, error) { return !equal(a, b), nil },
}

type calculation func(x, y decimal.Number) (decimal.Number, error)

// What the operators do with two numbers.
var (
	calculations = map[string]calculation{
		"+": within64("+", decimal.Number.Add),
		"-": within64("-", decimal.Number.Sub),
		"*": within64("*", decimal.Number.Mul),
	}
	comparisons = map[string]func(order int) bool{
		"<":  func(order int) bool { return order < 0 },
		"<=": func(order int) bool { return order <= 0 },
		">":  func(order int) bool { return order > 0 },
		">=": func(order int) bool { return order >= 0 },
	}
)

// within64 makes it an error for two integers to give what is too large for one.
func within64(symbol string, exact calculation) calculation {
	return func(x, y decimal.Number) (decimal.Number, error) {
		z, err := exact(x, y)
		if _, whole := x.Int64(); err == nil && whole && !z.Within64() {
			if _, whole := y.Int64(); whole {
				err = fmt.Errorf("overflow: %s %s %s does not fit 64 bits", x, symbol, y)
			}
		}
		return z, err
	}
}

func arithmetic(symbol string, other func(a, b any) any) operator {
	exact := calculations[symbol]
	return func(a, b any) (any, error) {
		if x, y, ok := numbers(a, b); ok {
			return exact(x, y)
		}
		return leave(symbol, other, a, b)
	}
}

func divide(a, b any) (any, error) {
	x, y, ok := numbers(a, b)
	if !ok {
		return leave("/", runtime.Divide, a, b)
	} else if y.Cmp(decimal.Number{}) == 0 {
		return nil, errors.New("division by zero: test the divisor first, as in (value.n == 0 ? nil : value.total / value.n)")
	}
	return finite("/", quotient(x, y))
}

// quotient is a float64, unless that would lose digits.
func quotient(x, y decimal.Number) any {
	if q, needed := x.LongQuo(y); needed {
		return q
	}
	return x.Quo(y)
}

func remainder(a, b any) (any, error) {
	if x, large := plain(a).(uint64); large {
		if y, ok := plain(b).(int); ok && y > 0 {
			return int(x % uint64(y)), nil
		}
	}
	return leave("%", runtime.Modulo, a, b)
}

func ordering(symbol string, other func(a, b any) bool) operator {
	holds := comparisons[symbol]
	return func(a, b any) (any, error) {
		if x, y, ok := numbers(a, b); ok {
			return holds(x.Cmp(y)), nil
		}
		return leave(symbol, other, a, b)
	}
}

func equal(a, b any) bool {
	if a == nil || b == nil {
		return a == nil && b == nil
	}
	x, isNumber := number(a)
	y, otherIs := number(b)
	switch { // a key is text, and 7 and "7" are one key
	case isNumber && !otherIs:
		y, otherIs = numberSpelled(b)
	case otherIs && !isNumber:
		x, isNumber = numberSpelled(a)
	}
	if isNumber && otherIs {
		return x.Cmp(y) == 0
	}
	return runtime.Equal(plain(a), plain(b))
}

// numberSpelled returns the number that a text is the JSON of.
func numberSpelled(x any) (decimal.Number, bool) {
	text, ok := plain(x).(string)
	if !ok || text == "" || !json.Valid([]byte(text)) {
		return decimal.Number{}, false
	}
	return numberIn(jsonval.Value(text))
}

// isIn is the operator in, with equal for the elements of a list.
func isIn(args ...any) (any, error) {
	list := reflect.ValueOf(args[1])
	if list.Kind() != reflect.Slice {
		return runtime.In(args[0], args[1]), nil
	}
	for _, element := range list.Seq2() {
		if equal(args[0], element.Interface()) {
			return true, nil
		}
	}
	return false, nil
}

func negate(args ...any) (any, error) {
	if d, ok := args[0].(time.Duration); ok {
		return -d, nil
	}
	return operators["*"](-1, args[0])
}

// leave applies expr's operator, which panics on operands that do not fit; the VM catches that.
func leave[T any](symbol string, op func(a, b any) T, a, b any) (any, error) {
	if a == nil || b == nil {
		return nil, fmt.Errorf("one side of %s is null or missing: test it with != nil first, or give a default, as in (value.x ?? 0)", symbol)
	}
	result := any(op(rounded(plain(a)), rounded(plain(b))))
	if text, ok := result.(string); ok && len(text) > jsonval.MaxSize {
		return nil, jsonval.ErrTooLarge
	}
	return result, nil
}

func numbers(a, b any) (x, y decimal.Number, ok bool) {
	if x, ok = number(a); ok {
		y, ok = number(b)
	}
	return x, y, ok
}

func number(x any) (n decimal.Number, ok bool) {
	var err error
	switch x := x.(type) {
	case decimal.Number:
		n = x
	case int:
		n = decimal.Int(int64(x))
	case int64:
		n = decimal.Int(x)
	case uint64:
		n, err = decimal.Parse(strconv.FormatUint(x, 10))
	case float64:
		n, err = decimal.Float(x)
	case jsonval.Value:
		return numberIn(x)
	default:
		return n, false
	}
	return n, err == nil
}

func numberIn(v jsonval.Value) (decimal.Number, bool) {
	if v.Kind() != jsonval.KindNumber {
		return decimal.Number{}, false
	}
	n, err := decimal.Parse(string(v))
	return n, err == nil
}

// plain turns an exact value into one that all of expr understands.
func plain(x any) any {
	switch x := x.(type) {
	case jsonval.Value:
		return x.Decode()
	case decimal.Number:
		return jsonval.Value(x.String()).Decode()
	case jsonval.Object, []any: // their parts may be exact
		if v, err := jsonval.Encode(x); err == nil {
			return v.Decode()
		}
	}
	return x
}

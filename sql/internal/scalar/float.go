package scalar

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"
)

var (
	errOverflow  = errors.New("value out of range: overflow")
	errUnderflow = errors.New("value out of range: underflow")
	errDomain    = errors.New("input is out of range")
)

func floatFunctions() subject {
	plain := func(f func(float64) float64) body { return unary(func(v Value) Value { return Float(f(v.Float())) }) }
	// within refuses the arguments for which f has no answer.
	within := func(f func(float64) float64, outside error) body {
		return tryUnary(func(v Value) (Value, error) {
			y := f(v.Float())
			if math.IsNaN(y) && !math.IsNaN(v.Float()) {
				return Value{}, outside
			}
			return Float(y), nil
		})
	}
	const radian = math.Pi / 180
	s := subject{
		"-(T) T for float4 float8":     plain(func(x float64) float64 { return -x }),
		"abs @(T) T for float4 float8": plain(math.Abs),
		"floor(float8) float8":         plain(math.Floor),
		"ceil ceiling(float8) float8":  plain(math.Ceil),
		"round(float8) float8":         plain(math.RoundToEven),
		"trunc(float8) float8":         plain(math.Trunc),
		"sign(float8) float8":          plain(func(x float64) float64 { return float64(cmp.Compare(x, 0) * int(Bool(!math.IsNaN(x)).n)) }),
		"sqrt(float8) float8":          within(math.Sqrt, errSquareRoot),
		"ln(float8) float8":            within(naturalLog, errLogarithm),
		"log log10(float8) float8":     within(decimalLog, errLogarithm),
		"cbrt(float8) float8":          plain(math.Cbrt),
		"sin(float8) float8":           within(math.Sin, errDomain),
		"cos(float8) float8":           within(math.Cos, errDomain),
		"tan(float8) float8":           within(math.Tan, errDomain),
		"asin(float8) float8":          within(func(x float64) float64 { return math.Atan2(x, math.Sqrt((1-x)*(1+x))) }, errDomain),
		"acos(float8) float8":          within(func(x float64) float64 { return math.Atan2(math.Sqrt((1-x)*(1+x)), x) }, errDomain),
		"atan(float8) float8":          plain(math.Atan),
		"atan2(float8, float8) float8": binary(func(y, x Value) Value { return Float(math.Atan2(y.Float(), x.Float())) }),
		"pi() float8":                  try(func([]Value) (Value, error) { return Float(math.Pi), nil }),
		"radians(float8) float8":       tryUnary(func(v Value) (Value, error) { return multiplyFloats(Double, v.Float(), radian) }),
		"degrees(float8) float8":       tryUnary(func(v Value) (Value, error) { return divideFloats(Double, v.Float(), radian) }),
		"exp(float8) float8": tryUnary(func(v Value) (Value, error) {
			return Double.float(naturalExp(v.Float()), isInf(v.Float()), isInf(v.Float()))
		}),
		"^ power pow(float8, float8) float8": tryBinary(func(x, y Value) (Value, error) { return floatPower(x.Float(), y.Float()) }),
	}
	for name, op := range map[string]func(t Type, x, y float64) (Value, error){
		"+": addFloats, "-": func(t Type, x, y float64) (Value, error) { return addFloats(t, x, -y) }, "*": multiplyFloats, "/": divideFloats,
	} {
		b := typed(func(call *Expr) body {
			return tryBinary(func(x, y Value) (Value, error) { return op(call.Type, x.Float(), y.Float()) })
		})
		// The mixed ones make an integer and a real give a double precision.
		s[name+"(T, T) T for float4 float8"], s[name+"(float4, float8) float8"], s[name+"(float8, float4) float8"] = b, b, b
	}
	return s
}

func addFloats(t Type, x, y float64) (Value, error) { return t.float(x+y, isInf(x) || isInf(y), true) }

func multiplyFloats(t Type, x, y float64) (Value, error) {
	return t.float(x*y, isInf(x) || isInf(y), x == 0 || y == 0)
}

func divideFloats(t Type, x, y float64) (Value, error) {
	if y == 0 && !math.IsNaN(x) {
		return Value{}, errDivision
	}
	return t.float(x/y, isInf(x), x == 0 || isInf(y))
}

func floatPower(x, y float64) (Value, error) {
	switch {
	case x == 0 && y < 0:
		return Value{}, errZeroPower
	case x < 0 && y != math.Floor(y) && !math.IsNaN(y):
		return Value{}, errComplex
	}
	return Double.float(raise(x, y), isInf(x) || isInf(y), x == 0 || isInf(x) || isInf(y))
}

// float rounds f to t, and refuses an infinity or a zero that the arguments do not explain.
func (t Type) float(f float64, mayBeInfinite, mayBeZero bool) (Value, error) {
	if t == Real {
		f = float64(float32(f))
	}
	switch {
	case isInf(f) && !mayBeInfinite:
		return Value{}, errOverflow
	case f == 0 && !mayBeZero:
		return Value{}, errUnderflow
	}
	return Float(f), nil
}

func (t Type) bits() int {
	if t == Real {
		return 32
	}
	return 64
}

func (t Type) sureDigits() int {
	if t == Real {
		return 6
	}
	return 15
}

func (t Type) parseFloat(text string) (Value, error) {
	if strings.ContainsAny(text, "xX") {
		return Value{}, unsupported("%.60q as a %s, which is written in decimal digits,", text, t)
	}
	f, err := strconv.ParseFloat(text, t.bits())
	if err == nil && f == 0 {
		if digits, _, _ := strings.Cut(lower(text), "e"); strings.ContainsAny(digits, "123456789") {
			err = strconv.ErrRange
		}
	}
	switch {
	case errors.Is(err, strconv.ErrRange):
		return Value{}, fmt.Errorf("%.60q is out of range for type %s", text, t)
	case err != nil || strings.Contains(text, "_"):
		return Value{}, t.invalid(text)
	}
	return Float(f), nil
}

func (t Type) formatFloat(f float64) string {
	switch {
	case math.IsNaN(f):
		return "NaN"
	case isInf(f):
		return strings.TrimPrefix(fmt.Sprint(f), "+") + "inity"
	}
	text := string(appendShortest(nil, f, 'e', t))
	if exponent, _ := strconv.Atoi(text[strings.IndexByte(text, 'e')+1:]); exponent < -4 || exponent >= t.sureDigits() {
		return text
	}
	return string(appendShortest(nil, f, 'f', t))
}

// appendShortest adds the fewest digits that read back as f. Go accepts digits that lie just halfway to the next float,
// and PostgreSQL does not: its 1e23 is 9.999999999999999e+22. That can happen only beyond the whole numbers that t holds.
func appendShortest(dst []byte, f float64, format byte, t Type) []byte {
	if math.Abs(f) < 1<<24 || t == Double && math.Abs(f) < 1<<53 {
		return strconv.AppendFloat(dst, f, format, -1, t.bits())
	}
	text := strconv.FormatFloat(f, 'e', -1, t.bits())
	for digits := strings.IndexByte(strings.TrimPrefix(text, "-"), 'e') - 2; !clearlyNearest(text, f, t); digits++ {
		text = strconv.FormatFloat(f, 'e', max(digits, 0), 64)
	}
	if format == 'e' {
		return append(dst, text...)
	}
	n, _ := parseNumeric(text)
	return appendNumeric(dst, n)
}

// clearlyNearest says whether a number reads as f, and still would if it were a little greater or less.
func clearlyNearest(text string, f float64, t Type) bool {
	exact, _ := new(big.Rat).SetString(text)
	return all([]int64{-1, 1}, func(step int64) bool {
		near, _ := strconv.ParseFloat(new(big.Rat).Add(exact, big.NewRat(step, 1000)).FloatString(3), t.bits())
		return near == f
	})
}

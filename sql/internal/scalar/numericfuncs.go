package scalar

import (
	"errors"
	"math"
	"math/big"

	"github.com/cockroachdb/apd/v3"
)

var (
	errSquareRoot  = errors.New("cannot take square root of a negative number")
	errLogarithm   = errors.New("cannot take logarithm of zero or of a negative number")
	errZeroPower   = errors.New("zero raised to a negative power is undefined")
	errComplex     = errors.New("a negative number raised to a non-integer power yields a complex result")
	errLongNumeric = unsupported("a power or logarithm of more than %d digits", mostInexactScale)
)

func numericFunctions() subject {
	whole := func(away rounding) body { return unary(func(v Value) Value { return round(v, 0, away) }) }
	toScale := func(away rounding) body {
		return try(func(v []Value) (Value, error) {
			return inRange(round(v[0], int(max(-mostWholeDigits-1, min(optional(v, 1, Int(0)).n, mostScale))), away))
		})
	}
	return subject{
		"+(numeric, numeric) numeric":     tryBinary(addNumerics),
		"-(numeric, numeric) numeric":     tryBinary(func(a, b Value) (Value, error) { return addNumerics(a, negate(b)) }),
		"*(numeric, numeric) numeric":     tryBinary(multiplyNumerics),
		"/(numeric, numeric) numeric":     tryBinary(divideNumerics),
		"% mod(numeric, numeric) numeric": tryBinary(remainder),
		"div(numeric, numeric) numeric":   tryBinary(func(a, b Value) (Value, error) { return quotient(a, b, 0, toZero) }),
		"-(numeric) numeric":              unary(negate),
		"abs @(numeric) numeric":          unary(absolute),
		"sign(numeric) numeric":           unary(func(v Value) Value { return Int(int64(sign(v))) }),
		"floor(numeric) numeric":          whole(down),
		"ceil ceiling(numeric) numeric":   whole(up),
		"round(numeric, int4?) numeric":   toScale(halfAway),
		"trunc(numeric, int4?) numeric":   toScale(toZero),
		"scale(numeric) int4":             unary(func(v Value) Value { return Int(int64(v.small)) }),
		"trim_scale(numeric) numeric":     unary(trimScale),

		"sqrt(numeric) numeric":                 tryUnary(squareRoot),
		"exp(numeric) numeric":                  tryUnary(exponential),
		"ln(numeric) numeric":                   tryUnary(naturalLogarithm),
		"log log10(numeric) numeric":            tryUnary(func(v Value) (Value, error) { return logarithm(Int(10), v) }),
		"log(numeric, numeric) numeric":         tryBinary(logarithm),
		"^ power pow(numeric, numeric) numeric": tryBinary(power),
	}
}

func absolute(v Value) Value {
	if sign(v) < 0 {
		return negate(v)
	}
	return v
}

func squareRoot(v Value) (Value, error) {
	if sign(v) < 0 {
		return Value{}, errSquareRoot
	}
	weight, _ := leadingGroup(v)
	scale := inexactScale(2*weight+1, v, v)
	finer := max(scale, v.scale()) + 1
	return round(bigNumeric(new(big.Int).Sqrt(v.bigUnitsAt(2*finer)), finer), scale, halfAway), nil
}

// roughLog returns about log10 |v|, for any size of v but 0.
func roughLog(v Value) float64 {
	digits := digitsOf(v)
	head, _ := Double.parseFloat(digits[:1] + "." + digits[1:min(len(digits), 17)])
	return decimalLog(head.Float()) + float64(wholeDigits(v)-1)
}

// logDigits guesses the place of the first digit of ln v.
func logDigits(v Value) int {
	offset, _ := addNumerics(v, Int(-1))
	switch {
	case sign(offset) == 0:
		return 0
	case compareNumerics(absolute(offset), numeric(1, 1)) <= 0:
		return wholeDigits(offset) - 1
	}
	weight, _ := leadingGroup(v)
	start := round(v, 4-4*weight, toZero) // PostgreSQL looks at two groups of digits
	return int(math.Log10(math.Abs(roughLog(start) * math.Ln10)))
}

func exponential(v Value) (Value, error) {
	x, err := numericToFloat(round(v, 17, toZero), Double)
	if err != nil {
		return Value{}, errLongNumeric
	}
	return approximate(x.Float()*math.Log10E, v, v, func(c *apd.Context, d, x, _ *apd.Decimal) (apd.Condition, error) { return c.Exp(d, x) })
}

func naturalLogarithm(v Value) (Value, error) {
	if sign(v) <= 0 {
		return Value{}, errLogarithm
	}
	return approximate(float64(logDigits(v)), v, v, func(c *apd.Context, d, x, _ *apd.Decimal) (apd.Condition, error) { return c.Ln(d, x) })
}

func logarithm(base, v Value) (Value, error) {
	switch {
	case sign(base) <= 0 || sign(v) <= 0:
		return Value{}, errLogarithm
	case compareNumerics(base, Int(1)) == 0:
		return Value{}, errDivision
	}
	return approximate(float64(logDigits(v)-logDigits(base)), v, base, func(c *apd.Context, d, x, y *apd.Decimal) (apd.Condition, error) {
		steps := apd.MakeErrDecimal(c)
		steps.Quo(d, steps.Ln(new(apd.Decimal), x), steps.Ln(new(apd.Decimal), y))
		return 0, steps.Err()
	})
}

func power(base, exponent Value) (Value, error) {
	whole := trimScale(exponent)
	switch {
	case sign(base) == 0 && sign(exponent) < 0:
		return Value{}, errZeroPower
	case sign(base) < 0 && whole.small > 0:
		return Value{}, errComplex
	case sign(exponent) == 0:
		return round(Int(1), inexactScale(0, base, exponent), toZero), nil
	case sign(base) == 0 && (whole.small > 0 || whole.s != "" || whole.n > math.MaxInt32):
		return numeric(0, leastDigits), nil
	case sign(base) == 0:
		return numeric(0, inexactScale(0, base, exponent)), nil
	}
	y, err := numericToFloat(exponent, Double)
	if err != nil {
		return Value{}, errLongNumeric
	}
	return approximate(roughLog(base)*y.Float(), base, exponent, (*apd.Context).Pow)
}

// approximate works out a result of about 10^size with digits to spare, and rounds it to the scale that PostgreSQL gives.
func approximate(size float64, a, b Value, op func(c *apd.Context, d, a, b *apd.Decimal) (apd.Condition, error)) (Value, error) {
	const spare = 25
	if math.Abs(size) > mostInexactScale {
		return Value{}, errLongNumeric
	}
	toDecimal := func(v Value) *apd.Decimal {
		return apd.NewWithBigInt(new(apd.BigInt).SetMathBigInt(v.bigUnitsAt(v.scale())), -v.small)
	}
	scale, result := inexactScale(int(size), a, b), new(apd.Decimal)
	if _, err := op(apd.BaseContext.WithPrecision(uint32(scale+int(size)+spare)), result, toDecimal(a), toDecimal(b)); err != nil {
		return Value{}, errLongNumeric
	}
	units := result.Coeff.MathBigInt()
	if result.Negative {
		units.Neg(units)
	}
	return round(bigNumeric(units, -int(result.Exponent)), scale, halfAway), nil
}

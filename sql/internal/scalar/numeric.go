package scalar

import (
	"cmp"
	"errors"
	"math"
	"math/big"
	"math/bits"
	"strconv"
	"strings"
)

// A numeric is a whole number of units, and a scale: how many of its digits follow the point. Unlike in package
// decimal, 1.50 is not spelled 1.5. Each operation has a way for units that fit 64 bits, and one for the rest.

// These limits are PostgreSQL's.
const (
	mostWholeDigits = 131072
	mostScale       = 16383
	// A result that cannot be exact has at least leastDigits that count, and at most mostInexactScale after the point.
	leastDigits      = 16
	mostInexactScale = 1000
)

var (
	errNumericOverflow = errors.New("value overflows numeric format")

	powersOfTen = [...]int64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18}
)

func numeric(units int64, scale int) Value {
	return Value{n: units, small: int32(scale), mark: notNull}
}

func bigNumeric(units *big.Int, scale int) Value {
	if units.IsInt64() {
		return numeric(units.Int64(), scale)
	}
	return Value{s: units.String(), small: int32(scale), mark: notNull}
}

func inRange(v Value) (Value, error) {
	if v.s != "" && wholeDigits(v) > mostWholeDigits || v.small > mostScale {
		return Value{}, errNumericOverflow
	}
	return v, nil
}

func (v Value) scale() int { return int(v.small) }

// unitsAt returns v in the units of a scale that is no less than its own.
func (v Value) unitsAt(scale int) (int64, bool) {
	if shift := scale - v.scale(); v.s == "" && shift < len(powersOfTen) {
		return multiply(v.n, powersOfTen[shift])
	}
	return 0, false
}

func (v Value) bigUnitsAt(scale int) *big.Int {
	units := big.NewInt(v.n)
	if v.s != "" {
		units.SetString(v.s, 10)
	}
	return units.Mul(units, tenTo(scale-v.scale()))
}

func tenTo(n int) *big.Int { return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(n)), nil) }

// align gives two numerics in the same units, if both fit 64 bits.
func align(a, b Value) (x, y int64, scale int, ok bool) {
	scale = max(a.scale(), b.scale())
	x, ok = a.unitsAt(scale)
	y, also := b.unitsAt(scale)
	return x, y, scale, ok && also
}

func sign(v Value) int {
	switch {
	case v.s == "":
		return cmp.Compare(v.n, 0)
	case v.s[0] == '-':
		return -1
	}
	return 1
}

func digitsOf(v Value) string {
	if v.s != "" {
		return strings.TrimPrefix(v.s, "-")
	}
	return strconv.FormatUint(magnitude(v.n), 10)
}

// wholeDigits counts the digits before the point. It is 0 for 0.1, and -1 for 0.01.
func wholeDigits(v Value) int {
	if v.s != "" {
		return len(digitsOf(v)) - v.scale()
	}
	count := 1
	for count < len(powersOfTen) && magnitude(v.n) >= uint64(powersOfTen[count]) {
		count++
	}
	return count - v.scale()
}

func compareNumerics(a, b Value) int {
	x, y, scale, ok := align(a, b)
	if ok {
		return cmp.Compare(x, y)
	}
	return a.bigUnitsAt(scale).Cmp(b.bigUnitsAt(scale))
}

func negate(v Value) Value {
	if v.s == "" && v.n != math.MinInt64 {
		return numeric(-v.n, v.scale())
	}
	units := v.bigUnitsAt(v.scale())
	return bigNumeric(units.Neg(units), v.scale())
}

func addNumerics(a, b Value) (Value, error) {
	x, y, scale, ok := align(a, b)
	if sum, exact := add(x, y); ok && exact {
		return numeric(sum, scale), nil
	}
	return inRange(bigNumeric(new(big.Int).Add(a.bigUnitsAt(scale), b.bigUnitsAt(scale)), scale))
}

func multiplyNumerics(a, b Value) (Value, error) {
	scale := a.scale() + b.scale()
	if product, exact := multiply(a.n, b.n); exact && a.s == "" && b.s == "" && scale <= mostScale {
		return numeric(product, scale), nil
	}
	product := bigNumeric(new(big.Int).Mul(a.bigUnitsAt(a.scale()), b.bigUnitsAt(b.scale())), scale)
	return inRange(round(product, min(scale, mostScale), halfAway))
}

func remainder(a, b Value) (Value, error) {
	switch x, y, scale, ok := align(a, b); {
	case sign(b) == 0:
		return Value{}, errDivision
	case ok:
		return numeric(x%y, scale), nil
	default:
		return bigNumeric(new(big.Int).Rem(a.bigUnitsAt(scale), b.bigUnitsAt(scale)), scale), nil
	}
}

// divideNumerics chooses its scale from a guess at the size of the quotient.
func divideNumerics(a, b Value) (Value, error) {
	weightA, firstA := leadingGroup(a)
	weightB, firstB := leadingGroup(b)
	weight := weightA - weightB
	if firstA <= firstB {
		weight--
	}
	return quotient(a, b, inexactScale(4*weight, a, b), halfAway)
}

// inexactScale returns the scale for a result of about so many whole digits.
func inexactScale(digits int, a, b Value) int {
	return min(max(leastDigits-digits, a.scale(), b.scale()), mostInexactScale)
}

// leadingGroup returns the place and value of v's first digit in base 10,000, in which PostgreSQL holds numerics.
func leadingGroup(v Value) (weight, first int) {
	if sign(v) == 0 {
		return 0, 0
	}
	place := wholeDigits(v) - 1
	weight = place >> 2
	v.small += int32(4 * weight) // which leaves that group alone before the point
	return weight, int(magnitude(round(v, 0, toZero).n))
}

// rounding says whether to step away from zero, given a number's sign and how the part dropped compares with a half.
type rounding func(negative bool, half int) bool

func halfAway(_ bool, half int) bool { return half >= 0 }
func toZero(bool, int) bool          { return false }
func down(negative bool, _ int) bool { return negative }
func up(negative bool, _ int) bool   { return !negative }

func quotient(a, b Value, scale int, away rounding) (Value, error) {
	if sign(b) == 0 {
		return Value{}, errDivision
	}
	return inRange(ratio(a, b, scale, away))
}

// ratio returns a / b at a scale, which may be negative.
func ratio(a, b Value, scale int, away rounding) Value {
	negative := sign(a) != sign(b)
	// The result's units are a's at one scale over b's at another.
	scaleB := max(b.scale(), a.scale()-scale)
	scaleA := scaleB + scale
	if y, ok := b.unitsAt(scaleB); ok && a.s == "" && scaleA-a.scale() < len(powersOfTen) {
		divisor := magnitude(y)
		if high, low := bits.Mul64(magnitude(a.n), uint64(powersOfTen[scaleA-a.scale()])); high < divisor/4 || high == 0 && low < 1<<62 {
			units, rest := bits.Div64(high, low, divisor)
			if rest != 0 && away(negative, cmp.Compare(rest, divisor-rest)) {
				units++
			}
			if negative {
				units = -units
			}
			return numeric(int64(units), scale)
		}
	}
	divisor := b.bigUnitsAt(scaleB)
	units, rest := new(big.Int).QuoRem(a.bigUnitsAt(scaleA), divisor, new(big.Int))
	if rest.Sign() != 0 && away(negative, rest.Lsh(rest, 1).CmpAbs(divisor)) {
		units.Add(units, big.NewInt(int64(sign(a)*sign(b))))
	}
	return bigNumeric(units, scale)
}

// round gives v a scale. A negative one rounds to tens, hundreds and so on.
func round(v Value, scale int, away rounding) Value {
	if scale < v.scale() {
		v = ratio(v, Int(1), scale, away)
	}
	scale = max(scale, 0)
	if units, ok := v.unitsAt(scale); ok {
		return numeric(units, scale)
	}
	return bigNumeric(v.bigUnitsAt(scale), scale)
}

// trimScale drops the zeros that end a fraction.
func trimScale(v Value) Value {
	if v.s != "" {
		return round(v, max(0, v.scale()-len(v.s)+len(strings.TrimRight(v.s, "0"))), toZero)
	}
	for v.small > 0 && v.n%10 == 0 {
		v.n, v.small = v.n/10, v.small-1
	}
	return v
}

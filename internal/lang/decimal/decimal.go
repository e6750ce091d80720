// Package decimal does exact arithmetic on the numbers that JSON spells. Those of up
// to 18 digits, which is nearly all of them, are handled without allocating.
package decimal

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"math"
	"math/bits"
	"strconv"
	"strings"

	"github.com/cockroachdb/apd/v3"
)

// MaxDigits bounds a number's digits and its exponent. Every float64 lies within it.
const MaxDigits = 400

const (
	smallDigits    = 18 // so many digits always fit an int64
	quotientDigits = 34 // twice what a float64 keeps, so rounding twice does no harm
)

var (
	exact    = &apd.Context{Precision: MaxDigits, MaxExponent: MaxDigits, MinExponent: -MaxDigits, Traps: apd.DefaultTraps | apd.Inexact}
	rounded  = apd.BaseContext.WithPrecision(quotientDigits)
	smallest = apd.New(math.MinInt64, 0)
	greatest = apd.New(math.MaxInt64, 0)

	errOverflow = fmt.Errorf("overflow: the exact result needs more than %d digits", MaxDigits)
)

// Number is an immutable decimal number. The zero value is 0.
type Number struct {
	units int64        // the number is units / 10^scale,
	scale int          // with no trailing zero after the point,
	big   *apd.Decimal // unless this is set
}

// Int returns n as a Number.
func Int(n int64) Number { return Number{units: n} }

// Float returns the shortest decimal that reads back as f, so that 0.1 is one tenth.
func Float(f float64) (Number, error) {
	var buf [32]byte
	return Parse(string(strconv.AppendFloat(buf[:0], f, 'g', -1, 64)))
}

// Parse reads a number such as -12.50 or 1e-7.
func Parse(text string) (Number, error) {
	if n, ok := parseSmall(text); ok {
		return n, nil
	}
	if len(text) <= 2*MaxDigits+3 {
		d, _, err := exact.NewFromString(strings.Clone(text))
		if err == nil && d.Form == apd.Finite {
			return fromBig(d), nil
		}
	}
	return Number{}, fmt.Errorf("%.40s is not a number of at most %d digits", strings.Clone(text), MaxDigits)
}

func parseSmall(text string) (Number, bool) {
	text, negative := strings.CutPrefix(text, "-")
	var units int64
	digits, point := 0, -1
	for i := range len(text) {
		switch c := text[i]; {
		case '0' <= c && c <= '9' && digits < smallDigits:
			units = units*10 + int64(c-'0')
			digits++
		case c == '.' && point < 0:
			point = digits
		default:
			return Number{}, false
		}
	}
	if negative {
		units = -units
	}
	if point < 0 {
		point = digits
	}
	return small(units, digits-point), digits > 0
}

func small(units int64, scale int) Number {
	for scale > 0 && units%10 == 0 {
		units /= 10
		scale--
	}
	return Number{units: units, scale: scale}
}

// fromBig takes d over.
func fromBig(d *apd.Decimal) Number {
	d.Reduce(d)
	if d.Exponent >= 0 {
		if n, err := d.Int64(); err == nil {
			return Int(n)
		}
	}
	return Number{big: d}
}

func (n Number) toBig() *apd.Decimal {
	if n.big != nil {
		return n.big
	}
	return apd.New(n.units, int32(-n.scale))
}

func viaBig(op func(d, x, y *apd.Decimal) (apd.Condition, error), x, y Number) (Number, error) {
	d := new(apd.Decimal)
	if _, err := op(d, x.toBig(), y.toBig()); err != nil {
		return Number{}, errOverflow
	}
	return fromBig(d), nil
}

func multiply(a, b int64) (int64, bool) {
	hi, lo := bits.Mul64(magnitude(a), magnitude(b))
	return a * b, hi == 0 && lo <= math.MaxInt64
}

func magnitude(n int64) uint64 {
	if n < 0 {
		return -uint64(n)
	}
	return uint64(n)
}

// align gives both numbers in units of one scale, if int64 holds them.
func align(x, y Number) (a, b int64, scale int, ok bool) {
	a, b, ok = x.units, y.units, x.big == nil && y.big == nil
	for s := x.scale; ok && s < y.scale; s++ {
		a, ok = multiply(a, 10)
	}
	for s := y.scale; ok && s < x.scale; s++ {
		b, ok = multiply(b, 10)
	}
	return a, b, max(x.scale, y.scale), ok
}

// Add returns n + m.
func (n Number) Add(m Number) (Number, error) {
	if a, b, scale, ok := align(n, m); ok && (a+b > a) == (b > 0) {
		return small(a+b, scale), nil
	}
	return viaBig(exact.Add, n, m)
}

// Sub returns n - m.
func (n Number) Sub(m Number) (Number, error) {
	if a, b, scale, ok := align(n, m); ok && (a-b < a) == (b > 0) {
		return small(a-b, scale), nil
	}
	return viaBig(exact.Sub, n, m)
}

// Mul returns n × m.
func (n Number) Mul(m Number) (Number, error) {
	if n.big == nil && m.big == nil && n.scale+m.scale <= smallDigits {
		if units, ok := multiply(n.units, m.units); ok {
			return small(units, n.scale+m.scale), nil
		}
	}
	return viaBig(exact.Mul, n, m)
}

// Quo returns the float64 nearest to n / m.
func (n Number) Quo(m Number) float64 {
	const whole = 1 << 53 // a float64 holds every integer up to here
	if a, b, _, ok := align(n, m); ok && magnitude(a) <= whole && magnitude(b) <= whole {
		return float64(a) / float64(b)
	}
	q, err := viaBig(rounded.Quo, n, m)
	if err != nil { // m is zero
		return n.Float64() / m.Float64()
	}
	return q.Float64()
}

// LongQuo returns n / m to 34 digits where Quo might lose some that matter: the quotient is large, or it ends and an operand is long.
func (n Number) LongQuo(m Number) (_ Number, needed bool) {
	const short, large = 1e13, 1e11
	if a, b, _, ok := align(n, m); ok && magnitude(a) < short && magnitude(b) < short {
		return Number{}, false
	}
	d := new(apd.Decimal)
	outcome, err := rounded.Quo(d, n.toBig(), m.toBig())
	q := fromBig(d)
	size := math.Abs(q.Float64())
	return q, err == nil && size < math.MaxFloat64 && size > 1e-300 && (!outcome.Inexact() || size >= large)
}

// Round returns the nearest whole number, and of two the one further from zero.
func (n Number) Round() Number { return n.whole(apd.RoundHalfUp) }

// Floor returns the greatest whole number that is not above n.
func (n Number) Floor() Number { return n.whole(apd.RoundFloor) }

// Ceil returns the least whole number that is not below n.
func (n Number) Ceil() Number { return n.whole(apd.RoundCeiling) }

// Trunc returns n without its fraction.
func (n Number) Trunc() Number { return n.whole(apd.RoundDown) }

func (n Number) whole(how apd.Rounder) Number {
	var whole, fraction apd.Decimal
	n.toBig().Modf(&whole, &fraction)
	if !fraction.IsZero() && how.ShouldAddOne(&whole.Coeff, fraction.Negative, new(apd.Decimal).Abs(&fraction).Cmp(apd.New(5, -1))) {
		whole.Coeff.Add(&whole.Coeff, apd.NewBigInt(1))
	}
	return fromBig(&whole)
}

// Abs returns n without its sign.
func (n Number) Abs() Number { return fromBig(new(apd.Decimal).Abs(n.toBig())) }

// Cmp returns -1, 0 or 1 as n is less than, equal to or greater than m.
func (n Number) Cmp(m Number) int {
	if a, b, _, ok := align(n, m); ok {
		return cmp.Compare(a, b)
	}
	return n.toBig().Cmp(m.toBig())
}

// Int64 returns n, if it is a whole number that fits.
func (n Number) Int64() (int64, bool) { return n.units, n.big == nil && n.scale == 0 }

// Within64 says whether n, whole or not, lies in the range of an int64.
func (n Number) Within64() bool {
	return n.big == nil || n.big.Cmp(smallest) >= 0 && n.big.Cmp(greatest) <= 0
}

// Float64 returns the nearest float64, which is infinite for a number beyond its range.
func (n Number) Float64() float64 {
	var buf [32]byte
	f, _ := strconv.ParseFloat(string(n.Append(buf[:0])), 64)
	return f
}

// Append adds n's text to dst, with no exponent and no trailing zero: equal numbers read alike.
func (n Number) Append(dst []byte) []byte {
	if n.big != nil {
		return append(dst, n.big.Text('f')...)
	}
	if n.units < 0 {
		dst = append(dst, '-')
	}
	var buf [20]byte
	digits := strconv.AppendUint(buf[:0], magnitude(n.units), 10)
	if n.scale == 0 {
		return append(dst, digits...)
	}
	if point := len(digits) - n.scale; point > 0 {
		dst = append(append(dst, digits[:point]...), '.')
		return append(dst, digits[point:]...)
	}
	dst = append(dst, "0."...)
	for range n.scale - len(digits) {
		dst = append(dst, '0')
	}
	return append(dst, digits...)
}

func (n Number) String() string {
	var buf [32]byte
	return string(n.Append(buf[:0]))
}

// AppendOrder appends bytes that sort as numbers do, and that no other number's start with: the sign, the place of the first
// digit, the digits, and a zero. A negative number has all but the sign inverted.
func (n Number) AppendOrder(dst []byte) []byte {
	var buf [32]byte
	text, negative := bytes.CutPrefix(n.Append(buf[:0]), []byte("-"))
	whole, fraction, _ := bytes.Cut(text, []byte("."))
	all := append(whole, fraction...)
	digits := bytes.TrimLeft(all, "0")
	if len(digits) == 0 {
		return append(dst, 1)
	}
	sign, place := len(dst), len(whole)-(len(all)-len(digits))
	dst = binary.BigEndian.AppendUint16(append(dst, 2), uint16(place+1<<15))
	if dst = append(append(dst, bytes.TrimRight(digits, "0")...), 0); negative {
		for i := range dst[sign:] {
			dst[sign+i] ^= 0xff
		}
		dst[sign] = 0
	}
	return dst
}

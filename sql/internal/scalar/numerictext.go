package scalar

import (
	"math"
	"math/big"
	"regexp"
	"strconv"
	"strings"
)

// parseSmall reads plain numbers of up to 18 digits, which is nearly all of them.
func parseSmall(text string) (v Value, ok bool) {
	text, negative := strings.CutPrefix(text, "-")
	digits, point := 0, -1
	for i := range len(text) {
		switch c := text[i]; {
		case isDigit(c) && digits < len(powersOfTen)-1:
			v.n = v.n*10 + int64(c-'0')
			digits++
		case c == '.' && point < 0:
			point = digits
		default:
			return Value{}, false
		}
	}
	if negative {
		v.n = -v.n
	}
	if point < 0 {
		point = digits
	}
	return numeric(v.n, digits-point), digits > 0
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

var numericSyntax = regexp.MustCompile(`^([+-]?)(\d(?:_?\d)*)?(?:\.(\d(?:_?\d)*)?)?(?:[eE]([+-]?\d(?:_?\d)*))?$`)

func parseNumeric(text string) (Value, error) {
	if v, ok := parseSmall(text); ok {
		return v, nil
	}
	if n, ok := parseWhole(text); ok {
		return inRange(bigNumeric(n, 0))
	}
	if !numericSyntax.MatchString(text) {
		if f, err := strconv.ParseFloat(text, 64); err == nil && (isInf(f) || math.IsNaN(f)) {
			return Value{}, unsupported("the numeric %s", text)
		}
		return Value{}, Numeric.invalid(text)
	}
	m := numericSyntax.FindStringSubmatch(strings.ReplaceAll(text, "_", ""))
	exponent, _ := strconv.ParseInt(m[4], 10, 32) // 0 if there is none, and the limit if it is beyond
	scale := len(m[3]) - int(exponent)
	if scale > mostScale || scale < -mostWholeDigits || len(text) > mostWholeDigits+mostScale {
		return Value{}, errNumericOverflow
	}
	units, ok := new(big.Int).SetString(m[1]+m[2]+m[3], 10)
	if !ok {
		return Value{}, Numeric.invalid(text)
	}
	return inRange(round(bigNumeric(units, scale), scale, toZero))
}

func appendNumeric(dst []byte, v Value) []byte {
	if sign(v) < 0 {
		dst = append(dst, '-')
	}
	var buffer [20]byte
	digits := strconv.AppendUint(buffer[:0], magnitude(v.n), 10)
	if v.s != "" {
		digits = []byte(digitsOf(v))
	}
	switch point := len(digits) - v.scale(); {
	case v.small == 0:
		return append(dst, digits...)
	case point > 0:
		return append(append(append(dst, digits[:point]...), '.'), digits[point:]...)
	default:
		return append(append(append(dst, "0."...), strings.Repeat("0", -point)...), digits...)
	}
}

func numericToFloat(v Value, to Type) (Value, error) {
	if to == Double && v.s == "" && magnitude(v.n) < 1<<53 && v.scale() < len(powersOfTen) {
		return Float(float64(v.n) / float64(powersOfTen[v.small])), nil // both are exact, so it rounds once
	}
	return to.parseFloat(Numeric.Format(v))
}

// floatToNumeric keeps only the digits that every float of the type has right.
func floatToNumeric(f float64, from Type) (Value, error) {
	return parseNumeric(strconv.FormatFloat(f, 'g', from.sureDigits(), 64))
}

package rows

import (
	"bytes"
	"strconv"
)

// shape is what a cell looks like under one decimal mark.
type shape int

const (
	word     shape = iota // no number
	code                  // digits that a number would not keep: 007, 0E8, +441632960000
	whole                 // digits alone, which may count something or name it
	quantity              // has a sign, a fraction, an exponent or groups of thousands
)

func isNumber(cell string) bool {
	_, point := appendNumber(nil, []byte(cell), '.')
	_, comma := appendNumber(nil, []byte(cell), ',')
	return point >= whole || comma >= whole
}

// plainWhole knows the commonest numbers, which are whole under either mark, and are JSON as they stand.
func plainWhole(cell []byte) (n int64, ok bool) {
	if len(cell) > 18 || len(cell) > 1 && cell[0] == '0' {
		return 0, false
	}
	for _, c := range cell {
		if !isDigit(c) {
			return 0, false
		}
		n = 10*n + int64(c-'0')
	}
	return n, len(cell) > 0
}

// mayBeNumber rules out most words by their ends. 0xE2 begins the typographer's minus.
func mayBeNumber(cell []byte) bool {
	first, last := cell[0], cell[len(cell)-1]
	return (isDigit(first) || '(' <= first && first <= '.' || first == 0xE2) && (isDigit(last) || last == ')' || last == '-')
}

// appendNumber appends cell as a JSON number with the same digits; it never passes through
// a float. What it appended means nothing unless the shape is whole or quantity.
func appendNumber(dst, cell []byte, mark byte) ([]byte, shape) {
	start := len(dst)
	rest, negative := cutSign(cell, mark)
	signed := len(rest) < len(cell)
	if negative {
		dst = append(dst, '-')
	}
	first := len(dst)
	dst, rest, grouped := appendInteger(dst, rest, mark)
	digits := len(dst) - first
	padded := digits > 1 && dst[first] == '0'
	zero := digits == 1 && dst[first] == '0'

	var fraction, exponent []byte
	if len(rest) > 0 && rest[0] == mark {
		if fraction, rest = cutDigits(rest[1:]); len(fraction) == 0 {
			return dst, word
		}
		if digits == 0 {
			dst = append(dst, '0')
		}
		dst = append(append(dst, '.'), fraction...)
	}
	if len(rest) > 0 && !grouped {
		exponent, rest = cutExponent(rest)
		dst = append(dst, exponent...)
	}
	switch {
	case len(rest) > 0, digits+len(fraction) == 0:
		return dst, word
	case padded:
		return dst, code
	case exponent != nil:
		_, err := strconv.ParseFloat(string(dst[start:]), 64)
		if err != nil || zero && fraction == nil && isDigit(exponent[1]) {
			return dst, code
		}
		return dst, quantity
	case fraction != nil:
		return dst, quantity
	case cell[0] == '+' && digits >= shortestPhoneNumber, digits > 18 && !fitsInt64(dst[start:]):
		return dst, code
	case signed, grouped:
		return dst, quantity
	}
	return dst, whole
}

const shortestPhoneNumber = 8

func fitsInt64(digits []byte) bool {
	_, err := strconv.ParseInt(string(digits), 10, 64)
	return err == nil
}

// cutSign also knows the typographer's minus, and the accountant's (1.50) and 1.50-.
func cutSign(cell []byte, mark byte) (rest []byte, negative bool) {
	for _, minus := range []string{"-", "\u2212"} {
		if rest, ok := bytes.CutPrefix(cell, []byte(minus)); ok {
			return rest, true
		}
	}
	if last := len(cell) - 1; bytes.IndexByte(cell, mark) >= 0 {
		if cell[0] == '(' && cell[last] == ')' {
			return cell[1:last], true
		} else if cell[last] == '-' {
			return cell[:last], true
		}
	}
	return bytes.TrimPrefix(cell, []byte("+")), false
}

// appendInteger appends the leading digits of s, without the marks between thousands.
func appendInteger(dst, s []byte, mark byte) (_, rest []byte, grouped bool) {
	digits, rest := cutDigits(s)
	dst = append(dst, digits...)
	if len(rest) == 0 || len(digits) == 0 || len(digits) > 3 || digits[0] == '0' {
		return dst, rest, false
	}
	// A plain space is left out: it would make a number of every 555 010 999.
	for _, between := range []string{",", ".", "'", "\u2019", "\u00a0", "\u202f"} {
		for between[0] != mark && bytes.HasPrefix(rest, []byte(between)) {
			group, after := cutDigits(rest[len(between):])
			if len(group) != 3 {
				break
			}
			dst, rest, grouped = append(dst, group...), after, true
		}
		if grouped {
			break
		}
	}
	return dst, rest, grouped
}

func cutExponent(s []byte) (exponent, rest []byte) {
	if s[0] != 'e' && s[0] != 'E' {
		return nil, s
	}
	n := 1
	if len(s) > 1 && (s[1] == '+' || s[1] == '-') {
		n++
	}
	digits, rest := cutDigits(s[n:])
	if len(digits) == 0 {
		return nil, s
	}
	return s[:n+len(digits)], rest
}

func cutDigits(s []byte) (digits, rest []byte) {
	n := 0
	for n < len(s) && isDigit(s[n]) {
		n++
	}
	return s[:n], s[n:]
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

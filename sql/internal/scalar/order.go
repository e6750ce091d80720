package scalar

import (
	endian "encoding/binary"
	"math"
	"strings"

	"github.com/levada-streams/levada/internal/lang/jsonval"
	"github.com/levada-streams/levada/internal/model/layout"
)

// SortKey is one part of an ORDER BY.
type SortKey struct {
	Expr                   *Expr
	Descending, NullsFirst bool
}

// append adds bytes that ascend in the key's order.
func (k SortKey) append(dst []byte, v Value) []byte {
	switch {
	case v.IsNull() && k.NullsFirst:
		return append(dst, 0)
	case v.IsNull():
		return append(dst, 2)
	}
	start := len(dst) + 1
	if dst = k.Expr.Type.appendOrder(append(dst, 1), v); k.Descending {
		invert(dst[start:])
	}
	return dst
}

func invert(bytes []byte) {
	for i := range bytes {
		bytes[i] ^= 0xff
	}
}

// appendOrder adds bytes that sort as values do, and that no other value's start with.
func (t Type) appendOrder(dst []byte, v Value) []byte {
	switch t = t.Base(); {
	case t.IsArray():
		key := SortKey{Expr: Null(t.Elem())}
		for _, element := range elements(t.Elem(), v) {
			dst = key.append(dst, element)
		}
		return append(dst, 0)
	case t == Numeric:
		return appendNumericOrder(dst, v)
	case t.IsFloat() && math.IsNaN(v.Float()):
		return appendIntOrder(dst, math.MaxInt64)
	case t.IsFloat() && v.n < 0:
		return appendIntOrder(dst, -(v.n & math.MaxInt64))
	case t == Char:
		return layout.AppendKey(dst, []byte(unpadded(v.s)))
	case t.IsText() || t == UUID || t == Bytea || t == Unknown:
		return layout.AppendKey(dst, []byte(v.s))
	case t == Interval:
		days, micros := span(v)
		return appendIntOrder(appendIntOrder(dst, days), micros)
	case t == JSONB && v.json().Kind() == jsonval.KindArray && len(jsonElements(v.json())) == 0:
		return append(dst, 0) // PostgreSQL has this one before null, but only at the top
	case t == JSONB:
		return appendJSONOrder(dst, v.json())
	}
	return appendIntOrder(dst, v.n)
}

func appendIntOrder(dst []byte, n int64) []byte {
	return endian.BigEndian.AppendUint64(dst, uint64(n)^1<<63)
}

// appendNumericOrder adds the sign, the place of the first digit, the digits and a zero.
func appendNumericOrder(dst []byte, v Value) []byte {
	if dst = append(dst, byte(sign(v)+1)); sign(v) == 0 {
		return dst
	}
	start := len(dst)
	dst = endian.BigEndian.AppendUint32(dst, uint32(wholeDigits(v))^1<<31)
	if dst = append(append(dst, strings.TrimRight(digitsOf(v), "0")...), 0); sign(v) < 0 {
		invert(dst[start:])
	}
	return dst
}

// appendJSONOrder goes null, text, numbers, booleans, arrays and objects, and the last two by their size first.
func appendJSONOrder(dst []byte, j jsonval.Value) []byte {
	switch j.Kind() {
	case jsonval.KindNull:
		return append(dst, 1)
	case jsonval.KindText:
		return layout.AppendKey(append(dst, 2), []byte(j.Text()))
	case jsonval.KindNumber:
		n, _ := parseNumeric(string(j)) // checkJSONB has seen to it
		return appendNumericOrder(append(dst, 3), n)
	case jsonval.KindBool:
		return append(dst, 4, j[0])
	case jsonval.KindArray:
		list := jsonElements(j)
		dst = appendIntOrder(append(dst, 5), int64(len(list)))
		for _, element := range list {
			dst = appendJSONOrder(dst, element)
		}
		return dst
	}
	list := jsonMembers(j)
	dst = appendIntOrder(append(dst, 6), int64(len(list)))
	for _, m := range list {
		dst = appendJSONOrder(layout.AppendKey(dst, []byte(m.name)), m.value)
	}
	return dst
}

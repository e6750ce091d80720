package jsonval

import (
	"slices"

	"github.com/levada-streams/levada/internal/lang/decimal"
	"github.com/levada-streams/levada/internal/model/layout"
)

// kindsInOrder gives each kind its first byte in AppendOrder. Zero ends an array.
var kindsInOrder = []Kind{1: KindNull, KindBool, KindNumber, KindText, KindArray, KindObject}

// KindInOrder returns the kind of the value for which AppendOrder wrote that first byte.
func KindInOrder(first byte) Kind { return kindsInOrder[min(int(first), len(kindsInOrder)-1)] }

// AppendOrder appends bytes that sort as values do, and that no other value's start with: numbers by size, text by its bytes,
// and arrays element by element. Kinds go null, booleans, numbers, text, arrays, objects.
func (v Value) AppendOrder(dst []byte) (_ []byte, err error) {
	switch dst = append(dst, byte(slices.Index(kindsInOrder, v.Kind()))); v.Kind() {
	case KindNumber:
		n, err := decimal.Parse(string(v))
		return n.AppendOrder(dst), err
	case KindText:
		return layout.AppendKey(dst, []byte(v.Text())), nil
	case KindArray:
		for e := range v.Elements() {
			if dst, err = e.AppendOrder(dst); err != nil {
				return dst, err
			}
		}
		return append(dst, 0), nil
	default:
		v, err = v.Canonical()
		return layout.AppendKey(dst, []byte(v)), err
	}
}

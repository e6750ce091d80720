package jsonval

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/levada-streams/levada/internal/lang/decimal"
)

// Key returns v as the text of a key: the content of text, and the Canonical JSON of anything else.
func (v Value) Key() (string, error) {
	if v.Kind() == KindText {
		return v.Text(), nil
	}
	canonical, err := v.Canonical()
	return string(canonical), err
}

// Canonical spells v so that equal values have equal text: no space, plain decimals,
// the fewest escapes, and fields in order of name.
func (v Value) Canonical() (Value, error) {
	if v.IsInteger(18) || v.isListOfIntegers() {
		return v, nil
	}
	text, err := v.appendCanonical(make([]byte, 0, 64))
	return Value(text), err
}

// isListOfIntegers is true of most keys of several parts.
func (v Value) isListOfIntegers() bool {
	if v[0] != '[' {
		return false
	}
	for part := range strings.SplitSeq(string(v[1:len(v)-1]), ",") {
		if !Value(part).IsInteger(18) {
			return false
		}
	}
	return true
}

func (v Value) appendCanonical(dst []byte) (_ []byte, err error) {
	switch v.Kind() {
	case KindNumber:
		n, err := decimal.Parse(string(v))
		return n.Append(dst), err
	case KindText:
		return AppendQuote(dst, v.Text()), nil
	case KindArray, KindObject:
	default:
		return append(dst, v...), nil
	}
	var parts [][2]string // a name, which is empty in an array, and a value
	gjson.Parse(string(v)).ForEach(func(name, e gjson.Result) bool {
		parts = append(parts, [2]string{name.Str, e.Raw})
		return true
	})
	slices.SortStableFunc(parts, func(a, b [2]string) int { return strings.Compare(a[0], b[0]) })
	dst = append(dst, v[0])
	start := len(dst)
	for i, part := range parts {
		if v.Kind() == KindObject && i+1 < len(parts) && parts[i+1][0] == part[0] {
			continue // the last of a name counts
		}
		if len(dst) > start {
			dst = append(dst, ',')
		}
		if v.Kind() == KindObject {
			dst = append(AppendQuote(dst, part[0]), ':')
		}
		if dst, err = Value(part[1]).appendCanonical(dst); err != nil {
			return nil, err
		}
	}
	return append(dst, v[len(v)-1]), nil
}

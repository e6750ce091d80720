package aggregate

import (
	"bytes"
	"encoding/binary"
	"maps"
	"slices"
	"strings"

	"github.com/levada-streams/levada/internal/lang/jsonval"
)

// As in PostgreSQL, a Total has as many digits after the point as its longest input, and may be infinite or NaN.
// A cell's time is the form of its result. If its inputs can leave, and differ in form, its more counts those of each.

// A form is a number of digits after the point, with one of these bits for an infinity, or both for NaN.
const (
	up, down   = 1 << 16, 1 << 17
	formDigits = up - 1
)

var specials = map[jsonval.Value]int64{`"Infinity"`: up, `"-Infinity"`: down, `"NaN"`: up | down}

func formOf(number jsonval.Value) int64 {
	_, digits, _ := strings.Cut(string(number), ".")
	if strings.ContainsAny(digits, "eE") {
		return 0
	}
	return int64(len(digits))
}

func widest(a, b int64) int64 { return max(a&formDigits, b&formDigits) | (a|b)&^formDigits }

// mixForms adds the forms of other's inputs to c's, or with a sign of -1 takes them out. c's count is still that before.
func (c *cell) mixForms(other *cell, f *Field, sign int64) {
	switch {
	case c.count == 0:
		c.time, c.more = other.time, other.more
	case c.time == other.time && c.more == "" && other.more == "":
	case f.Inputs == Growing && sign > 0:
		c.time = widest(c.time, other.time)
	default:
		counts := map[int64]int64{}
		c.countForms(counts, 1)
		other.countForms(counts, sign)
		maps.DeleteFunc(counts, func(_, n int64) bool { return n <= 0 })
		var list []byte
		c.time = 0
		for _, form := range slices.Sorted(maps.Keys(counts)) {
			c.time, list = widest(c.time, form), binary.AppendUvarint(binary.AppendUvarint(list, uint64(form)), uint64(counts[form]))
		}
		if c.more = ""; len(counts) > 1 {
			c.more = string(list)
		}
	}
}

func (c *cell) countForms(counts map[int64]int64, sign int64) {
	if c.more == "" {
		counts[c.time] += sign * c.count
	}
	for r := (reader{data: []byte(c.more)}); r.at < len(r.data) && !r.failed; {
		form := int64(r.number())
		counts[form] += sign * int64(r.number())
	}
}

func (c *cell) appendTotal(dst []byte) []byte {
	if c.time&^formDigits != 0 {
		for text, form := range specials {
			if c.time&^formDigits == form {
				return append(dst, text...)
			}
		}
	}
	start := len(dst)
	dst = c.total.Append(dst)
	_, digits, hasPoint := bytes.Cut(dst[start:], []byte{'.'})
	missing := int(c.time&formDigits) - len(digits)
	if missing > 0 && !hasPoint {
		dst = append(dst, '.')
	}
	for range missing {
		dst = append(dst, '0')
	}
	return dst
}

package schemaregistry

import (
	"encoding/base64"
	"fmt"
	"math"
	"strconv"
	"time"
	"unicode/utf8"
)

// AppendText appends a JSON string.
func AppendText(dst []byte, text string) ([]byte, error) {
	if !utf8.ValidString(text) {
		return dst, fmt.Errorf("%.60q is not UTF-8 text", text)
	}
	return appendQuoted(dst, text), nil
}

func appendQuoted(dst []byte, text string) []byte {
	dst = append(dst, '"')
	for _, c := range []byte(text) {
		switch {
		case c == '"' || c == '\\':
			dst = append(dst, '\\', c)
		case c < ' ':
			dst = fmt.Appendf(dst, `\u%04x`, c)
		default:
			dst = append(dst, c)
		}
	}
	return append(dst, '"')
}

// AppendName begins a member of an object. The name is UTF-8.
func AppendName(dst []byte, name string) []byte {
	return append(appendQuoted(AppendComma(dst), name), ':')
}

// AppendComma adds one, unless an array or an object has just begun.
func AppendComma(dst []byte) []byte {
	if last := dst[len(dst)-1]; last == '[' || last == '{' {
		return dst
	}
	return append(dst, ',')
}

// AppendBytes appends a JSON string of base64.
func AppendBytes(dst, b []byte) []byte {
	return append(base64.StdEncoding.AppendEncode(append(dst, '"'), b), '"')
}

// AppendFloat appends a number, or as text what JSON has no number for.
func AppendFloat(dst []byte, f float64, bits int) []byte {
	switch size := math.Abs(f); {
	case math.IsNaN(f):
		return append(dst, `"NaN"`...)
	case math.IsInf(f, 1):
		return append(dst, `"Infinity"`...)
	case math.IsInf(f, -1):
		return append(dst, `"-Infinity"`...)
	case size != 0 && size < 1e-6 || size >= 1e21:
		return strconv.AppendFloat(dst, f, 'e', -1, bits)
	}
	return strconv.AppendFloat(dst, f, 'f', -1, bits)
}

// AppendTime appends a JSON string in UTC, by a layout that starts with the year.
//
// It spells a year past 9999 with a Y before it, as ISO 8601-2 does. Java's plus sign would sort before the digits,
// and put Long.MAX_VALUE, which programs write for "never", before every other time.
func AppendTime(dst []byte, t time.Time, layout string) []byte {
	switch dst, t = append(dst, '"'), t.UTC(); {
	case t.Year() > 9999:
		dst, layout = fmt.Appendf(dst, "Y%09d", t.Year()), layout[len("2006"):]
	case t.Year() < 0:
		dst, layout = fmt.Appendf(dst, "-%09d", -t.Year()), layout[len("2006"):]
	}
	return append(t.AppendFormat(dst, layout), '"')
}

// NaN has the bits that Java writes, which math.NaN does not.
var NaN = math.Float64frombits(0x7ff8 << 48)

var timeLayouts = []string{time.RFC3339, "2006-01-02T15:04:05", time.DateTime, time.DateOnly}

// ParseTime reads the spellings that a timestamp is written from. One that names no zone is in UTC.
func ParseTime(text string) (time.Time, bool) {
	for _, layout := range timeLayouts {
		if t, err := time.Parse(layout, text); err == nil {
			return t, true
		}
	}
	return time.Time{}, false
}

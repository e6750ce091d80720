package scalar

import (
	"encoding/base64"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/levada-streams/levada/internal/lang/jsonval"
	"github.com/levada-streams/levada/internal/lang/words"
)

// Form is a way to write values as JSON. Null is null in each.
type Form int

// The forms. Read takes all of them.
const (
	// Stored loses nothing. It differs from Output only for jsonb, whose own null it tells from SQL's, and for -0.
	Stored Form = iota
	// Key gives equal values equal bytes, and is as jsonval's Canonical spells it.
	Key
	// Output is what to_jsonb gives, without spaces.
	Output
)

// storedJSONNull stands for jsonb's null. No jsonb can hold this text.
const storedJSONNull = `"\u0000"`

// Append adds v, a value of type t, to dst.
func (f Form) Append(dst []byte, t Type, v Value) []byte {
	if v.IsNull() {
		return append(dst, jsonval.Null...)
	}
	switch t = t.Base(); t {
	case Smallint, Integer, Bigint:
		return strconv.AppendInt(dst, v.n, 10)
	case Text, Varchar, Unknown, UUID:
		return jsonval.AppendQuote(dst, v.s)
	case Boolean:
		return strconv.AppendBool(dst, v.Bool())
	case Date, Time, Timestamp, Timestamptz:
		return append(appendTime(append(dst, '"'), t, v.n, true), '"')
	case Real, Double:
		switch x := v.Float(); {
		case x == 0 && f != Stored:
			return append(dst, '0')
		case !isInf(x) && !math.IsNaN(x):
			return appendShortest(dst, x, 'f', t)
		}
	case Numeric:
		if f == Key {
			v = trimScale(v)
		}
		return appendNumeric(dst, v)
	case Char:
		if f == Key {
			v.s = unpadded(v.s)
		}
	case Interval:
		if f == Key {
			days, micros := span(v)
			return jsonval.AppendQuote(dst, formatInterval(days/30, days%30, micros))
		}
	case JSONB:
		return f.appendJSONB(dst, v.json())
	case Bytea:
	default:
		if f == Stored {
			return append(dst, v.s...)
		}
		return f.appendArray(dst, t.Elem(), elements(t.Elem(), v))
	}
	return jsonval.AppendQuote(dst, t.Format(v))
}

// inEveryForm says that JSON is just what Append would write for an integer or a text.
func (t Type) inEveryForm(json jsonval.Value) bool {
	switch t {
	case Bigint:
		return json.IsInteger(18)
	case Integer:
		return json.IsInteger(9)
	}
	return json.IsPlainText()
}

func (f Form) appendJSONB(dst []byte, j jsonval.Value) []byte {
	switch {
	case j == jsonval.Null && f != Output:
		return append(dst, storedJSONNull...)
	case f == Stored:
		return append(dst, j...)
	case f == Key:
		if canonical, err := j.Canonical(); err == nil { // which fails only on a number that checkJSONB refuses
			return append(dst, canonical...)
		}
	}
	return appendJSON(dst, j, "")
}

func (f Form) appendArray(dst []byte, element Type, list []Value) []byte {
	dst = append(dst, '[')
	for i, v := range list {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = f.Append(dst, element, v)
	}
	return append(dst, ']')
}

// Read returns the value of type t that JSON stands for: in a Form, or as sources commonly spell it.
func (t Type) Read(json jsonval.Value) (Value, error) {
	if json == "" || json[0] == 'n' {
		return Value{}, nil
	}
	if t == Bigint {
		if n, size := words.Digits(string(json)); size == len(json) && size <= 18 {
			return Int(n), nil
		}
	}
	v, err := t.read(json)
	if err != nil || t&(sizedFlag|arrayFlag) != sizedFlag {
		return v, err
	}
	return t.fit(v)
}

func (t Type) read(json jsonval.Value) (Value, error) {
	switch base := t.Base(); base {
	case Smallint, Integer, Bigint:
		if n, ok := parseSmall(string(json)); ok && n.small == 0 {
			return base.integer(n.n, true)
		}
		if n, err := parseNumeric(json.Text()); err == nil && trimScale(n).small == 0 { // such as "5", 5.0 or 1e3
			return numberConverter(Numeric, base)(n)
		}
		return Value{}, base.invalid(json.Text())
	case Text, Varchar, Char, Unknown:
		return String(json.Text()), nil
	case Date, Timestamp, Timestamptz:
		return base.readTime(json)
	case JSONB:
		if json == storedJSONNull {
			return String(string(jsonval.Null)), nil
		}
		return checkJSONB(json)
	case Bytea:
		if !strings.HasPrefix(json.Text(), `\x`) {
			bytes, err := base64.StdEncoding.DecodeString(json.Text())
			if err != nil || json.Kind() != jsonval.KindText {
				return Value{}, fmt.Errorf(`%s is neither base64 nor \x and hexadecimal digits`, json.Brief())
			}
			return String(string(bytes)), nil
		}
	case Interval, Time:
		if json.Kind() == jsonval.KindNumber {
			return Value{}, fmt.Errorf("the number %s has no unit: declare a number, and multiply an interval by it", json.Brief())
		}
	}
	if t.IsArray() && json.Kind() == jsonval.KindArray {
		return buildArray(t.Elem(), jsonElements(json), t.Elem().Read)
	}
	return t.Parse(json.Text())
}

package scalar

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/levada-streams/levada/internal/lang/decimal"
	"github.com/levada-streams/levada/internal/lang/jsonval"
)

// A jsonb is held as the JSON that it came as. Its fields are put in order only when it is shown or compared.

func (v Value) json() jsonval.Value { return jsonval.Value(v.s) }

func parseJSONB(text string) (Value, error) {
	j, err := jsonval.ParseText(text)
	if err != nil {
		return Value{}, JSONB.invalid(text)
	}
	return checkJSONB(j)
}

// checkJSONB refuses the character 0, as PostgreSQL does, and a number that a key cannot hold.
func checkJSONB(j jsonval.Value) (Value, error) {
	if strings.Contains(string(j), `\u0000`) && strings.Contains(strings.ReplaceAll(string(j), `\\`, ""), `\u0000`) {
		return Value{}, errors.New(`a jsonb cannot hold \u0000`)
	}
	// Only a long run of digits or an exponent of three is worth a closer look.
	digits, exponent := 0, false
	for i := range len(j) {
		if !isDigit(j[i]) && j[i] != '+' && j[i] != '-' {
			digits, exponent = 0, j[i]|0x20 == 'e' && i > 0 && isDigit(j[i-1])
		} else if digits++; digits > 100 || exponent && digits > 2 {
			if _, err := j.Canonical(); err != nil {
				return Value{}, unsupported("a number of more than %d digits in a jsonb", decimal.MaxDigits)
			}
			break
		}
	}
	return String(string(j)), nil
}

type member struct {
	name  string
	value jsonval.Value
}

// jsonMembers returns the last field of each name, with the shorter names first.
func jsonMembers(object jsonval.Value) (list []member) {
	for name, value := range object.Members() {
		list = append(list, member{name, value})
	}
	slices.Reverse(list)
	slices.SortStableFunc(list, func(a, b member) int { return cmp.Or(len(a.name)-len(b.name), strings.Compare(a.name, b.name)) })
	return slices.CompactFunc(list, func(a, b member) bool { return a.name == b.name })
}

func jsonElements(array jsonval.Value) []jsonval.Value { return slices.Collect(array.Elements()) }

var jsonEscapes = strings.NewReplacer(`\\`, `\\`, `\u0008`, `\b`, `\u0009`, `\t`, `\u000c`, `\f`, `\u000d`, `\r`)

// appendJSON adds j as PostgreSQL shows it, with a gap after each comma and colon.
func appendJSON(dst []byte, j jsonval.Value, gap string) []byte {
	quote := func(dst []byte, s string) []byte {
		return append(dst, jsonEscapes.Replace(string(jsonval.Quote(s)))...)
	}
	separate := func(i int) {
		if i > 0 {
			dst = append(append(dst, ','), gap...)
		}
	}
	switch j.Kind() {
	case jsonval.KindText:
		return quote(dst, j.Text())
	case jsonval.KindNumber:
		n, _ := parseNumeric(string(j)) // checkJSONB has seen to it
		return appendNumeric(dst, n)
	case jsonval.KindArray:
		dst = append(dst, '[')
		for i, element := range jsonElements(j) {
			separate(i)
			dst = appendJSON(dst, element, gap)
		}
		return append(dst, ']')
	case jsonval.KindObject:
		dst = append(dst, '{')
		for i, m := range jsonMembers(j) {
			separate(i)
			dst = appendJSON(append(append(quote(dst, m.name), ':'), gap...), m.value, gap)
		}
		return append(dst, '}')
	default:
		return append(dst, j...)
	}
}

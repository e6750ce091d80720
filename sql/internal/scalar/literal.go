package scalar

import (
	"encoding/hex"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

const spaces = " \t\n\r\v\f"

// Parse reads a value as it is written between quotes in SQL.
func (t Type) Parse(text string) (Value, error) {
	switch {
	case t.IsArray():
		return parseArray(t.Elem(), text)
	case t != t.Base():
		v, err := t.Base().Parse(text)
		if err != nil {
			return Value{}, err
		}
		return t.fit(v)
	case t.IsText() || t == Unknown:
		return String(text), nil
	case t == Bytea:
		return parseBytea(text)
	case t == UUID:
		return parseUUID(text)
	case t == JSONB:
		return parseJSONB(text)
	}
	switch text = strings.Trim(text, spaces); {
	case t == Boolean:
		return parseBoolean(text)
	case t.IsInteger():
		return t.parseInteger(text)
	case t == Numeric:
		return parseNumeric(text)
	case t.IsFloat():
		return t.parseFloat(text)
	case t == Interval:
		return parseInterval(text)
	}
	return t.parseTime(text)
}

func (t Type) invalid(text string) error {
	return fmt.Errorf("invalid input syntax for type %s: %.60q", t, text)
}

// Format returns a value that is not null as psql shows it.
func (t Type) Format(v Value) string {
	switch t = t.Base(); {
	case t.IsArray():
		return formatArray(t.Elem(), v)
	case t == Boolean:
		return strconv.FormatBool(v.Bool())[:1]
	case t.IsInteger() || t == Numeric:
		return string(appendNumeric(nil, v))
	case t.IsFloat():
		return t.formatFloat(v.Float())
	case Date <= t && t <= Time:
		return string(appendTime(nil, t, v.n, false))
	case t == Interval:
		return formatInterval(v.Interval())
	case t == JSONB:
		return string(appendJSON(nil, v.json(), " "))
	case t == Bytea:
		return `\x` + hex.EncodeToString([]byte(v.s))
	}
	return v.s
}

func parseBoolean(text string) (Value, error) {
	switch lower(text) {
	case "true", "tru", "tr", "t", "yes", "ye", "y", "on", "1":
		return Bool(true), nil
	case "false", "fals", "fal", "fa", "f", "no", "n", "off", "of", "0":
		return Bool(false), nil
	}
	return Value{}, Boolean.invalid(text)
}

var uuidSyntax = regexp.MustCompile(`^(?:[[:xdigit:]]{4}-?){7}[[:xdigit:]]{4}$`)

func parseUUID(text string) (Value, error) {
	s := text
	if strings.HasPrefix(s, "{") && strings.HasSuffix(s, "}") {
		s = s[1 : len(s)-1]
	}
	if !uuidSyntax.MatchString(s) {
		return Value{}, UUID.invalid(text)
	}
	s = lower(strings.ReplaceAll(s, "-", ""))
	return String(s[:8] + "-" + s[8:12] + "-" + s[12:16] + "-" + s[16:20] + "-" + s[20:]), nil
}

func parseBytea(text string) (Value, error) {
	if digits, ok := strings.CutPrefix(text, `\x`); ok {
		bytes, err := hex.DecodeString(strings.Join(strings.Fields(digits), ""))
		if err != nil {
			return Value{}, Bytea.invalid(text)
		}
		return String(string(bytes)), nil
	}
	if strings.Contains(text, `\`) {
		return Value{}, unsupported(`a bytea with a backslash, other than \x and hexadecimal digits,`)
	}
	return String(text), nil
}

package scalar

import (
	"regexp"
	"strings"
)

var (
	// arrayElement is one in quotes or a bare one, and the comma or brace after it.
	arrayElement = regexp.MustCompile(`(?s)^\s*(?:"((?:\\.|[^"\\])*)"|((?:\\.|[^"\\{},\s])(?:\\.|[^"\\{},])*?))\s*(,|\}$)`)
	backslashed  = regexp.MustCompile(`(?s)\\(.)`)
	arrayEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`)
)

// parseArray reads '{1,"two",NULL}'.
func parseArray(t Type, text string) (Value, error) {
	rest, ok := strings.CutPrefix(strings.Trim(text, spaces), "{")
	var found [][]string
	for done := strings.TrimLeft(rest, spaces) == "}"; ok && !done; {
		m := arrayElement.FindStringSubmatch(rest)
		if ok = m != nil; ok {
			found, rest, done = append(found, m), rest[len(m[0]):], m[3] == "}"
		}
	}
	if !ok {
		return Value{}, unsupported("%.60q as an array, which has one dimension and is written like '{1,2}',", text)
	}
	return buildArray(t, found, func(m []string) (Value, error) {
		if lower(m[2]) == "null" {
			return Value{}, nil
		}
		return t.Parse(backslashed.ReplaceAllString(m[1]+m[2], "$1"))
	})
}

func formatArray(t Type, array Value) string {
	return "{" + join(elements(t, array), ",", func(v Value) string {
		if v.IsNull() {
			return "NULL"
		}
		s := t.Format(v)
		if s == "" || lower(s) == "null" || strings.ContainsAny(s, `{},"\`+spaces) {
			return `"` + arrayEscapes.Replace(s) + `"`
		}
		return s
	}) + "}"
}

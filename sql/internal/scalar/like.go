package scalar

import (
	"errors"
	"regexp"
	"strings"
)

func likeFunctions() subject {
	const operands = "(T, text) bool for text bpchar"
	return subject{
		"~~" + operands:   matcher(like, true),
		"!~~" + operands:  matcher(like, false),
		"~~*" + operands:  matcher(ilike, true),
		"!~~*" + operands: matcher(ilike, false),

		"like_escape(text, text) text": tryBinary(func(pattern, escape Value) (Value, error) { return likeEscape(pattern.s, escape.s) }),
	}
}

func ilike(pattern string) (func(string) bool, error) {
	matches, err := like(lower(pattern))
	return func(s string) bool { return matches(lower(s)) }, err
}

// like looks for the parts between the % signs in turn. A pattern with _ becomes a regular expression.
func like(pattern string) (func(string) bool, error) {
	var parts []string
	var part, expression strings.Builder
	escaped, simple := false, true
	for _, c := range pattern {
		switch {
		case escaped || !strings.ContainsRune(`\%_`, c):
			part.WriteRune(c)
			expression.WriteString(regexp.QuoteMeta(string(c)))
		case c == '%':
			parts = append(parts, part.String())
			part.Reset()
			expression.WriteString(".*")
		case c == '_':
			simple = false
			expression.WriteString(".")
		}
		escaped = !escaped && c == '\\'
	}
	switch last := part.String(); {
	case escaped:
		return nil, unsupported("a LIKE pattern that ends with its escape character")
	case !simple:
		re, err := regexp.Compile(`(?s)^` + expression.String() + `$`)
		return re.MatchString, err
	case len(parts) == 0:
		return func(s string) bool { return s == last }, nil
	default:
		return func(s string) bool {
			s, ok := strings.CutPrefix(s, parts[0])
			for i := 1; i < len(parts) && ok; i++ {
				_, s, ok = strings.Cut(s, parts[i])
			}
			return ok && strings.HasSuffix(s, last)
		}, nil
	}
}

// likeEscape rewrites a pattern with an ESCAPE of its own to use the backslash.
func likeEscape(pattern, escape string) (Value, error) {
	if length(escape) > 1 {
		return Value{}, errors.New("invalid escape string: it must be empty or one character")
	}
	var out strings.Builder
	escaped := false
	for _, c := range pattern {
		switch {
		case escaped:
			out.WriteRune(c)
			escaped = false
		case string(c) == escape:
			out.WriteByte('\\')
			escaped = true
		case c == '\\':
			out.WriteString(`\\`)
		default:
			out.WriteRune(c)
		}
	}
	return String(out.String()), nil
}

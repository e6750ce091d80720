package scalar

import (
	"fmt"
	"regexp"
	"regexp/syntax"
	"strings"

	"github.com/levada-streams/levada/internal/lang/jsonval"
)

func regexpFunctions() subject {
	matching := func(flags string) func(string) (func(string) bool, error) {
		return func(pattern string) (func(string) bool, error) {
			re, err := compileRegexp(pattern, flags)
			return re.MatchString, err
		}
	}
	const operands = "(T, text) bool for text bpchar"
	return subject{
		"~" + operands:   matcher(matching(""), true),
		"!~" + operands:  matcher(matching(""), false),
		"~*" + operands:  matcher(matching("i"), true),
		"!~*" + operands: matcher(matching("i"), false),
		"regexp_like(text, text, text?) bool": prepared(
			func(texts ...string) (*regexp.Regexp, error) { return compileRegexp(texts[0], texts[1]) },
			func(re *regexp.Regexp, v []Value) (Value, error) { return Bool(re.MatchString(v[0].s)), nil }, 1, 2),
		"regexp_match(text, text, text?) text[]": prepared(finder, func(re *regexp.Regexp, v []Value) (Value, error) {
			if groups := findGroups(re, v[0].s); groups != nil {
				return newArray(Text, groups)
			}
			return Value{}, nil
		}, 1, 2),
		"substring(text, text) text": prepared(finder, func(re *regexp.Regexp, v []Value) (Value, error) {
			return optional(findGroups(re, v[0].s), 0, Value{}), nil
		}, 1, 2),
		"regexp_replace(text, text, text, text?) text": prepared(newReplacer, replacer.replace, 1, 3),
	}
}

func compileRegexp(pattern, flags string) (*regexp.Regexp, error) {
	if strings.Trim(flags, "i") != "" {
		return nil, unsupported("the flag %q of a regular expression", strings.Trim(flags, "i"))
	}
	translated, err := translateRegexp(pattern, flags != "")
	if err != nil {
		return nil, err
	}
	re, err := regexp.Compile(translated)
	if err != nil {
		return nil, fmt.Errorf("invalid regular expression %.60q: %w", pattern, err)
	}
	re.Longest()
	return re, nil
}

// finder compiles a pattern and its flags for a function that shows what matched.
func finder(texts ...string) (*regexp.Regexp, error) {
	re, err := compileRegexp(texts[0], texts[1])
	if err != nil {
		return nil, err
	}
	return re, checkGroups(parsed(re))
}

func parsed(re *regexp.Regexp) *syntax.Regexp {
	tree, _ := syntax.Parse(re.String(), syntax.Perl) // it has compiled
	return tree
}

// findGroups returns what the groups matched, or all of the match if there are none.
func findGroups(re *regexp.Regexp, s string) (groups []Value) {
	at := re.FindStringSubmatchIndex(s)
	if len(at) > 2 {
		at = at[2:]
	}
	for ; len(at) > 0; at = at[2:] {
		if groups = append(groups, Value{}); at[0] >= 0 {
			groups[len(groups)-1] = String(s[at[0]:at[1]])
		}
	}
	return groups
}

type replacer struct {
	re   *regexp.Regexp
	most int
}

func newReplacer(texts ...string) (replacer, error) {
	re, err := finder(texts[0], strings.ReplaceAll(texts[1], "g", ""))
	switch {
	case err != nil || !strings.Contains(texts[1], "g"):
		return replacer{re, 1}, err
	case starts(parsed(re), charSet{atEnd: true})[atEnd]: // the two disagree on an empty match that follows another
		return replacer{}, unsupported("the flag g with a pattern that can match nothing (write + for *)")
	}
	return replacer{re, -1}, nil
}

func (r replacer) replace(args []Value) (Value, error) {
	s, with := args[0].s, args[2].s
	var out []byte
	done := 0
	for _, at := range r.re.FindAllStringSubmatchIndex(s, r.most) {
		out, done = append(out, s[done:at[0]]...), at[1]
		for i := 0; i < len(with); i++ {
			group := -1
			if with[i] == '\\' && i+1 < len(with) {
				if group = strings.IndexByte(`&123456789\`, with[i+1]); group >= 0 {
					i++
				}
			}
			if group < 0 || with[i] == '\\' {
				out = append(out, with[i])
			} else if 2*group < len(at) && at[2*group] >= 0 {
				out = append(out, s[at[2*group]:at[2*group+1]]...)
			}
			if len(out) > jsonval.MaxSize {
				return Value{}, jsonval.ErrTooLarge
			}
		}
	}
	return text(string(out) + s[done:])
}

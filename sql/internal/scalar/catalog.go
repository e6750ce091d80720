package scalar

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// ErrUnsupported is in the error for what PostgreSQL can do and this package cannot, such as a date before the year 1.
var ErrUnsupported = errors.New("not supported")

func unsupported(format string, args ...any) error {
	return fmt.Errorf("%s is %w", fmt.Sprintf(format, args...), ErrUnsupported)
}

// subject lists functions and operators by signature, with the short names of types. In "a b(T, text?) T for int4 int8"
// there are two names and two types for T, and the last argument may be left out. One that ends in "..." may be repeated.
type subject map[string]body

type function struct {
	params   []Type
	required int
	variadic bool
	result   Type
	body     body
}

var (
	subjects map[string][]subject
	catalog  = map[string][]*function{}
)

func init() {
	subjects = map[string][]subject{
		"Numbers":  {integerFunctions(), numericFunctions(), floatFunctions()},
		"Text":     {textFunctions()},
		"Patterns": {likeFunctions(), regexpFunctions()},
		"Times":    {timeFunctions(), intervalFunctions(), fieldFunctions(), templateFunctions()},
		"JSON":     {jsonbFunctions()},
		"Arrays":   {arrayFunctions()},
	}
	for _, list := range subjects {
		for _, s := range list {
			for signature, b := range s {
				define(signature, b)
			}
		}
	}
}

func define(signature string, b body) {
	signature, family, _ := strings.Cut(signature, " for ")
	params, result, _ := strings.Cut(signature[strings.IndexByte(signature, '(')+1:], ") ")
	for member := range strings.SplitSeq(family, " ") {
		typeOf := func(name string) Type {
			name, array := strings.CutSuffix(strings.Replace(name, "T", member, 1), "[]")
			t := Type(slices.Index(shortNames[:], name))
			if array {
				return t.ArrayOf()
			}
			return t
		}
		f := &function{result: typeOf(result), variadic: strings.HasSuffix(params, "..."), body: b}
		for _, param := range strings.Fields(params) {
			if f.params = append(f.params, typeOf(strings.TrimRight(param, ",?."))); !strings.Contains(param, "?") {
				f.required++
			}
		}
		for _, name := range namesIn(signature) {
			catalog[name] = append(catalog[name], f)
		}
	}
}

func namesIn(signature string) []string {
	names, _, _ := strings.Cut(signature, "(")
	return strings.Fields(names)
}

// Functions returns the names of the built-in functions and operators, by subject.
func Functions() map[string][]string {
	lists := map[string][]string{}
	for title, list := range subjects {
		names := map[string]bool{}
		for _, s := range list {
			for signature := range s {
				for _, name := range namesIn(signature) {
					names[name] = true
				}
			}
		}
		delete(names, "[]") // these two are the parser's
		delete(names, "like_escape")
		lists[title] = slices.Sorted(maps.Keys(names))
	}
	return lists
}

package jsontype

import (
	"fmt"
	"slices"
	"strings"

	"github.com/levada-streams/levada/internal/suggest"
)

// words has each kind as a declaration names it, as a sentence does, and as schemas and databases do.
var words = []struct {
	kind         Kinds
	name, phrase string
	synonyms     string
}{
	{Bool, "bool", "true or false", "boolean"},
	{Number, "number", "a number", "int integer long bigint smallint int32 int64 float float32 float64 double real decimal numeric"},
	{Text, "text", "text", "string str varchar uuid"},
	{Array, "array", "an array", "list"},
	{Object, "object", "an object", "map record struct"},
}

// Named returns the type that a word of a declaration stands for.
func Named(word string) (Type, error) {
	var names []string
	lower := strings.ToLower(word)
	for _, w := range words {
		if lower == w.name || slices.Contains(strings.Fields(w.synonyms), lower) {
			return Of(w.kind), nil
		}
		names = append(names, w.name)
	}
	switch lower {
	case "any", "json":
		return Type{}, nil
	case "time", "timestamp", "date", "datetime": // JSON has them as either
		return Of(Number | Text), nil
	}
	return Type{}, fmt.Errorf("no type is called %q%s", word, suggest.Hint(word, append(names, "time", "any")))
}

// String words the kinds for a sentence, as in "a number or text".
func (k Kinds) String() string {
	var phrases []string
	for _, w := range words {
		if k&w.kind != 0 {
			phrases = append(phrases, w.phrase)
		}
	}
	if phrases == nil {
		return "null"
	}
	return strings.Join(phrases, " or ")
}

// What String shows of a large type.
const shownFields, shownDepth = 12, 3

// String is short, and looks like a declaration: {id: number|text, tags: [text], …}.
func (t Type) String() string { return t.text(shownDepth) }

func (t Type) text(depth int) string {
	switch {
	case t.Kinds() == 0:
		return "null"
	case t.Kinds() == All:
		return "any"
	}
	var choices []string
	for _, w := range words {
		switch {
		case t.Kinds()&w.kind == 0:
		case w.kind == Array && depth > 0:
			choices = append(choices, "["+t.Element().text(depth-1)+"]")
		case w.kind == Object && depth > 0 && (len(t.Fields()) > 0 || t.Rest() != Open):
			choices = append(choices, t.objectText(depth))
		default:
			choices = append(choices, w.name)
		}
	}
	return strings.Join(choices, "|")
}

func (t Type) objectText(depth int) string {
	var shown []string
	for _, f := range t.Fields()[:min(len(t.Fields()), shownFields)] {
		shown = append(shown, f.Name+": "+f.Type.text(depth-1))
	}
	if t.Rest() == Open || len(t.Fields()) > shownFields {
		shown = append(shown, "…")
	}
	return "{" + strings.Join(shown, ", ") + "}"
}

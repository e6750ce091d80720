package yamlfile

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/levada-streams/levada/internal/suggest"
)

// Node is a value in the file, or the lack of one. Asking it for what it is not notes
// a mistake and gives a zero value, so the caller can always carry on.
type Node struct {
	Name string // the field that holds it

	file *File
	line int
	yaml *yaml.Node // nil if the field is not there
}

func (f *File) node(name string, line int, y *yaml.Node) Node {
	for y.Kind == yaml.AliasNode {
		y = y.Alias
	}
	return Node{Name: name, file: f, line: line, yaml: y}
}

func isNull(y *yaml.Node) bool { return y.Kind == yaml.ScalarNode && y.ShortTag() == "!!null" }

// Exists says whether the field is in the file.
func (n Node) Exists() bool { return n.yaml != nil }

// IsMapping says whether n has fields.
func (n Node) IsMapping() bool { return n.Exists() && n.yaml.Kind == yaml.MappingNode }

// IsList says whether n is a list.
func (n Node) IsList() bool { return n.Exists() && n.yaml.Kind == yaml.SequenceNode }

// Where returns "path:line".
func (n Node) Where() string { return n.file.path + ":" + strconv.Itoa(n.line) }

// Mistake notes one on n's line.
func (n Node) Mistake(format string, args ...any) { n.file.note(n.line, fmt.Sprintf(format, args...)) }

// Comment returns what YAML took for a comment at the end of n's line.
func (n Node) Comment() string { return n.yaml.LineComment }

// Text returns a single value as written, with the environment filled in. It must not be empty.
func (n Node) Text() (text string, ok bool) {
	switch {
	case !n.Exists():
		return "", false
	case n.yaml.Kind != yaml.ScalarNode:
		n.Mistake("%s takes one value, not a list or fields", n.Name)
		return "", false
	case n.tagged():
		n.Mistake("YAML takes the ! that starts %s for a tag: put the value in 'single quotes'", n.Name)
		return "", false
	}
	if text, ok = n.file.expand(n.yaml.Value, n.line); ok && text == "" {
		n.Mistake("%s is empty", n.Name)
	}
	return text, ok && text != ""
}

// tagged looks at the source too, because the parser drops a lone "!" without a trace.
func (n Node) tagged() bool {
	if y := n.yaml; y.Line >= 1 && y.Line <= len(n.file.lines) {
		column := 0
		for _, c := range n.file.lines[y.Line-1] {
			if column++; column == y.Column {
				return c == '!'
			}
		}
	}
	return n.yaml.Style&yaml.TaggedStyle != 0
}

// Choice returns one of choices: the first, unless n gives another.
func (n Node) Choice(choices ...string) (choice string, ok bool) {
	text, ok := n.Text()
	if slices.Contains(choices, text) {
		return text, true
	}
	if ok {
		n.Mistake("%s cannot be %q%s", n.Name, text, suggest.Hint(text, choices))
	}
	return choices[0], !n.Exists()
}

// List returns the items of a list, each called what in messages.
func (n Node) List(what string) []Node {
	if !n.IsList() {
		if n.Exists() && !isNull(n.yaml) {
			n.Mistake("%s must be a list", n.Name)
		}
		return nil
	}
	items := make([]Node, len(n.yaml.Content))
	for i, y := range n.yaml.Content {
		items[i] = n.file.node(what, y.Line, y)
	}
	return items
}

// Entries returns a mapping's values in the file's order, and then those merged in by "<<".
func (n Node) Entries() []Node {
	if !n.IsMapping() {
		if n.Exists() && !isNull(n.yaml) {
			n.Mistake("%s must have fields, as in {field: value}", n.Name)
		}
		return nil
	}
	var entries, merged []Node
	lines := map[string]int{}
	for pair := range slices.Chunk(n.yaml.Content, 2) {
		key := n.file.node("a field's name", pair[0].Line, pair[0])
		name, ok := key.Text()
		value := n.file.node(name, key.line, pair[1])
		switch {
		case !ok:
		case name == "<<" && value.IsList():
			for _, item := range value.List(name) {
				merged = append(merged, item.Entries()...)
			}
		case name == "<<":
			merged = append(merged, value.Entries()...)
		case lines[name] != 0:
			key.Mistake("%s is already given on line %d", name, lines[name])
		default:
			lines[name] = key.line
			entries = append(entries, value)
		}
	}
	for _, entry := range merged {
		if lines[entry.Name] == 0 {
			lines[entry.Name] = entry.line
			entries = append(entries, entry)
		}
	}
	return entries
}

// Fields is a mapping whose names are all known.
type Fields struct {
	Node
	Given   []Node
	Unknown bool // something in it could not be placed, and has been noted as a mistake
}

// Fields returns n's fields. One with a misspelled name is a mistake, but stands in for
// the field meant, so that its content is checked too and it is not also reported as missing.
func (n Node) Fields(known ...string) Fields {
	entries := n.Entries()
	f := Fields{Node: n, Unknown: n.Exists() && !n.IsMapping() && !isNull(n.yaml)}
	for _, entry := range entries {
		if slices.Contains(known, entry.Name) {
			f.Given = append(f.Given, entry)
			continue
		}
		hint := suggest.Hint(entry.Name, known)
		if strings.Contains(entry.Name, ":") {
			hint = ": put a space after the colon"
		}
		entry.Mistake("%s has no field %q%s", n.Name, entry.Name, hint)
		meant, ok := suggest.Nearest(entry.Name, known)
		if !ok || f.Get(meant).Exists() || slices.ContainsFunc(entries, func(e Node) bool { return e.Name == meant }) {
			f.Unknown = true
			continue
		}
		entry.Name = meant
		f.Given = append(f.Given, entry)
	}
	return f
}

// Get returns a field, which may not exist.
func (f Fields) Get(name string) Node {
	for _, field := range f.Given {
		if field.Name == name {
			return field
		}
	}
	return Node{Name: name, file: f.file, line: f.line}
}

// Need is Get for a field whose lack is a mistake. why says what the field is for.
func (f Fields) Need(name, why string) Node {
	field := f.Get(name)
	if !field.Exists() && (f.IsMapping() || !f.Unknown) {
		f.Mistake("%s needs the field %q: %s", f.Name, name, why)
	}
	return field
}

package datafile

import (
	"net/url"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/levada-streams/levada/internal/files/rows"
	"github.com/levada-streams/levada/internal/lang/jsonval"
)

// Entry is a file of a List.
type Entry struct {
	Path    string
	folders []folder // none for a file that was named itself
}

// folder is a column that a writer such as Spark has moved from the rows to their path, as in year=2025.
type folder struct {
	name, text string
	isNumber   bool
}

// nullFolder is how those writers spell null.
const nullFolder = "__HIVE_DEFAULT_PARTITION__"

// foldersOf takes the innermost of two with one name.
func foldersOf(path string) (folders []folder) {
	for part := range strings.SplitSeq(filepath.ToSlash(filepath.Dir(path)), "/") {
		if name, text, ok := strings.Cut(part, "="); ok && name != "" {
			f := folder{name: unescaped(name), text: unescaped(text)}
			folders = append(slices.DeleteFunc(folders, func(outer folder) bool { return outer.name == f.name }), f)
		}
	}
	return folders
}

func unescaped(text string) string {
	if plain, err := url.PathUnescape(text); err == nil {
		return plain
	}
	return text
}

func (f folder) isNull() bool { return f.text == "" || f.text == nullFolder }

// Entries returns the files. A column from their folders is a number if it is a plain integer in all of them.
func (l *List) Entries() []Entry {
	hasText := map[string]bool{}
	for _, e := range l.entries {
		for _, f := range e.folders {
			if n, _ := strconv.ParseInt(f.text, 10, 64); strconv.FormatInt(n, 10) != f.text && !f.isNull() {
				hasText[f.name] = true
			}
		}
	}
	for _, e := range l.entries {
		for i, f := range e.folders {
			e.folders[i].isNumber = !hasText[f.name]
		}
	}
	return l.entries
}

// WithFolders returns the options and the visit with which to read the file, so that its rows also have the columns
// of its folders. A column of the file's own goes before one of those.
func (e Entry) WithFolders(o rows.Options, visit rows.Visit) (rows.Options, rows.Visit) {
	if len(e.folders) == 0 {
		return o, visit
	}
	var names []string
	var values []jsonval.Value
	for _, f := range e.folders {
		names, values = append(names, f.nameFor(o)), append(values, f.valueFor(o))
	}
	if header := o.Header; header != nil {
		o.Header = func(own []string) {
			isOwn := func(name string) bool {
				return slices.ContainsFunc(own, func(s string) bool { return strings.EqualFold(s, name) })
			}
			header(slices.Concat(own, slices.DeleteFunc(slices.Clone(names), isOwn)))
		}
	}
	o.Outside = names
	own := make([]jsonval.Value, len(names))
	return o, func(line int, row []byte) error {
		object := jsonval.Value(row)
		if object.Kind() != jsonval.KindObject {
			return visit(line, row)
		}
		object.Pick(names, true, own)
		for i, name := range names {
			if own[i] == "" {
				object = object.With(name, values[i])
			}
		}
		return visit(line, []byte(object))
	}
}

// nameFor takes the spelling that an expression has, as a table's column does.
func (f folder) nameFor(o rows.Options) string {
	name := f.name
	for _, w := range o.Wanted {
		if w.Name == f.name {
			return f.name
		} else if rows.Alike(w.Name, f.name) {
			name = w.Name
		}
	}
	return name
}

func (f folder) valueFor(o rows.Options) jsonval.Value {
	declared := slices.ContainsFunc(o.Declared, func(name string) bool { return rows.Alike(name, f.name) })
	switch {
	case f.isNull():
		return jsonval.Null
	case f.isNumber && !declared && !o.KeepsText(f.name):
		return jsonval.Value(f.text)
	}
	return jsonval.Quote(f.text)
}

package rows

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/levada-streams/levada/internal/suggest"
)

// Wanted is a column that an expression names. A table's column whose name is alike
// takes this spelling, and a file without it is refused.
type Wanted struct {
	Name string
	By   string // where the expression stands
	// Optional says that the expression allows for its absence. The file is then refused
	// only if it has a column that nothing names and that is a slip away from this one.
	Optional bool
	// Key says that it is a key, or a part of one.
	Key bool
	// Again says that it only adds that to another Wanted of its name.
	Again bool
}

func (f *file) wants(name string) bool {
	return slices.ContainsFunc(f.Wanted, func(w Wanted) bool { return w.Name == name })
}

// respell gives columns the spelling that is wanted, where only one can be meant.
func (f *file) respell(names []string) error {
	for _, w := range f.Wanted {
		if slices.Contains(names, w.Name) {
			continue
		}
		found := -1
		for i, name := range names {
			if !Alike(name, w.Name) {
				continue
			} else if found >= 0 {
				return fmt.Errorf("%s names %q, which could be the column %q or %q: write it as the one meant", w.By, w.Name, names[found], name)
			}
			found = i
		}
		if found >= 0 && !f.wants(names[found]) {
			names[found] = w.Name
		}
	}
	return nil
}

// textColumns spells the columns of the options Text and Declared as names does, where they are alike.
func (f *file) textColumns(names []string) {
	f.Text = slices.Concat(f.Text, f.Declared)
	for i, text := range f.Text {
		if at := slices.IndexFunc(names, func(name string) bool { return Alike(name, text) }); at >= 0 && !slices.Contains(names, text) {
			f.Text[i] = names[at]
		}
	}
}

// checkWanted lists each name that is wanted and that the file lacks. lacks is the start of that message.
func (f *file) checkWanted(line int, names []string, lacks string) error {
	var faults []error
	spare := slices.DeleteFunc(slices.Clone(names), f.wants)
	done := map[string]bool{}
	for _, w := range f.Wanted {
		if w.Again || done[w.Name] || slices.Contains(names, w.Name) || slices.Contains(f.Outside, w.Name) {
			continue
		}
		done[w.Name] = true
		what := fmt.Sprintf("%s %q, which %s names", lacks, w.Name, w.By)
		// One test is enough: a filter on it may protect the steps that follow.
		optional := slices.ContainsFunc(f.Wanted, func(other Wanted) bool { return other.Name == w.Name && other.Optional })
		switch meant, slip := suggest.Nearest(w.Name, spare); {
		case !optional:
			faults = append(faults, f.fault(line, errors.New(what+suggest.Hint(w.Name, names))))
		case slip:
			faults = append(faults, f.fault(line, fmt.Errorf("%s: did you mean %q? If not, write get(value, %q)", what, meant, w.Name)))
		default:
			f.note(line, "%s; it is null in every row", what)
		}
	}
	return errors.Join(faults...)
}

// mostOthers bounds the names that are kept of JSON records' other fields, to suggest from.
const mostOthers = 1000

// fieldSearch looks for the wanted names among the fields of JSON records.
type fieldSearch struct {
	missing map[string]bool
	seen    map[string]bool
	names   []string // as seen, in order
	objects bool
}

func (f *file) newFieldSearch() *fieldSearch {
	s := &fieldSearch{missing: map[string]bool{}, seen: map[string]bool{}}
	for _, w := range f.Wanted {
		s.missing[w.Name] = true
	}
	return s
}

func (s *fieldSearch) look(row []byte) {
	if len(s.missing) == 0 || row[0] != '{' {
		return
	}
	s.objects = true
	gjson.ParseBytes(row).ForEach(func(field, _ gjson.Result) bool {
		if name := field.Str; !s.seen[name] && (s.missing[name] || len(s.names) < mostOthers) {
			name = strings.Clone(name) // or it would keep the whole row
			s.seen[name], s.names = true, append(s.names, name)
			delete(s.missing, name)
		}
		return true
	})
}

// shareFields lets a file lack a field that another file of the source has, just as a record may.
func (f *file) shareFields(s *fieldSearch) {
	f.Wanted = slices.Clone(f.Wanted)
	for i, w := range f.Wanted {
		if slices.Contains(f.Kinds.fields, w.Name) {
			f.Wanted[i].Optional = true
		} else if !s.missing[w.Name] {
			f.Kinds.fields = append(f.Kinds.fields, w.Name)
		}
	}
}

var errAllFound = errors.New("every wanted field has been found")

// readCheckedJSON looks for the wanted fields before it visits a row, which usually takes one record.
// A pipe, for which again is nil, is passed on as it arrives and judged at its end.
func (f *file) readCheckedJSON(text io.Reader, inArrays bool, visit Visit, again func() (io.Reader, error)) error {
	if len(f.Wanted) == 0 {
		return f.readJSON(text, inArrays, visit)
	}
	search := f.newFieldSearch()
	err := f.readJSON(text, inArrays, func(line int, row []byte) error {
		if search.look(row); again == nil {
			return visit(line, row)
		} else if len(search.missing) == 0 {
			return errAllFound
		}
		return nil
	})
	if f.Kinds != nil {
		f.shareFields(search)
	}
	if f.learning {
		return nil
	} else if err == nil && search.objects {
		err = f.checkWanted(0, search.names, "no record has the field")
	}
	if again == nil || err != nil && !errors.Is(err, errAllFound) {
		return err
	}
	if text, err = again(); err != nil {
		return f.fault(0, err)
	}
	return f.readJSON(text, inArrays, visit)
}

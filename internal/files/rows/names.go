package rows

import (
	"cmp"
	"slices"
	"strings"
)

// Fit treats the columns of a file in another format as those of a table. It respells
// names in place, checks that none is missing, and returns the order in which a row has them.
func Fit(name string, names []string, o Options) (order []int, _ error) {
	return (&file{name: name, Options: o}).fit(0, names)
}

// KeepsText says whether the option Text names a column.
func (o Options) KeepsText(column string) bool {
	return slices.ContainsFunc(o.Text, func(text string) bool { return Alike(text, column) })
}

func (f *file) fit(line int, names []string) (order []int, _ error) {
	if err := f.respell(names); err != nil {
		return nil, f.fault(line, err)
	}
	for i := range names {
		order = append(order, i)
	}
	if k := f.Kinds; k != nil {
		k.respell(names, f.wants)
		slices.SortFunc(order, func(a, b int) int { return cmp.Compare(k.places[names[a]], k.places[names[b]]) })
	}
	if f.Header != nil {
		f.Header(names)
	}
	return order, f.checkWanted(line, names, "the file has no column")
}

// respell gives columns the spelling of an earlier file, where only one can be meant, and notes those that are new.
func (k *Kinds) respell(names []string, wanted func(name string) bool) {
	if k.places == nil {
		k.places, k.spellings = map[string]int{}, map[string]string{}
	}
	here := map[string]int{}
	for _, name := range names {
		here[folded(name)]++
	}
	for i, name := range names {
		if _, known := k.places[name]; known {
			continue
		}
		fold := folded(name)
		switch earlier, taken := k.spellings[fold]; {
		case earlier != "" && here[fold] == 1 && !wanted(name):
			names[i] = earlier
			continue
		case taken:
			k.spellings[fold] = ""
		default:
			k.spellings[fold] = name
		}
		k.places[name] = len(k.places)
	}
}

// Alike says whether two names differ only in case, or in spaces for underscores.
func Alike(a, b string) bool { return folded(a) == folded(b) }

func folded(name string) string {
	// Upper case first, since one capital may have two small forms.
	return strings.ToLower(strings.ToUpper(strings.Join(strings.Fields(string(composed([]byte(name)))), "_")))
}

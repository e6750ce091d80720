package jsontype

import (
	"fmt"

	"github.com/levada-streams/levada/internal/suggest"
)

// Misfits lists why values of type t cannot be written where the type to is asked for, in which Always marks a field
// that must be given. path is what to call such a value, and taker what to call the other side.
func (t Type) Misfits(to Type, path, taker string) (misfits []string) {
	both := t.Kinds() & to.Kinds()
	switch {
	case t.Never(to.Kinds()):
		return []string{fmt.Sprintf("%s is %v, but %s takes %v", path, t.Kinds(), taker, to.Kinds())}
	case t.Kinds() == All:
		return nil
	case both == Array:
		return t.Element().Misfits(to.Element(), path+"[]", taker)
	case both != Object:
		return nil
	}
	var spare []string
	for _, wanted := range to.Fields() {
		if _, listed := t.Field(wanted.Name); !listed {
			spare = append(spare, wanted.Name)
		}
	}
	meant := map[string]bool{}
	for _, f := range t.Fields() {
		switch wanted, listed := to.Field(f.Name); {
		case !f.Always:
		case listed || to.Rest() == Open:
			misfits = append(misfits, f.Type.Misfits(wanted.Type, path+"."+f.Name, taker)...)
		default:
			nearest, _ := suggest.Nearest(f.Name, spare)
			meant[nearest] = true
			misfits = append(misfits, fmt.Sprintf("%s has the field %q, which %s lacks%s", path, f.Name, taker, suggest.Hint(f.Name, spare)))
		}
	}
	for _, name := range spare {
		if wanted, _ := to.Field(name); wanted.Always && t.Rest() != Open && !meant[name] {
			misfits = append(misfits, fmt.Sprintf("%s lacks the field %q, which %s needs", path, name, taker))
		}
	}
	return misfits
}

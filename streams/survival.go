package streams

import (
	"fmt"
	"reflect"
)

// An aggregate stays decoded between its records, but is read from its bytes after a restart. If the serde loses a part of it,
// the results depend on when that happens. So a task reads back the first values that it writes, and then a share of them.
const firstChecked, checkedEvery = 256, 256

// survival checks, in one task, that a store's values come back from their bytes.
type survival struct {
	at      scope
	store   string
	written int
}

// due is called for each value that is encoded. s may be nil.
func (s *survival) due() bool {
	if s == nil {
		return false
	}
	s.written++
	return isChecked(s.written)
}

// spares reports whether a value may be used without being encoded, and if so counts it as one that was.
func (s *survival) spares() bool {
	return s == nil || !isChecked(s.written+1) && !s.due()
}

func isChecked(nth int) bool { return nth <= firstChecked || nth%checkedEvery == 0 }

// check ends the job unless a value is the same as what is read back from its bytes. No error policy may pass over that.
func (s *survival) check(values *codec, written ref, stored []byte) error {
	var what string
	value := values.valueOf(written)
	if read, err := values.slot().parse(stored); err != nil {
		what = "it cannot be read back: " + err.Error()
	} else {
		back, c := values.valueOf(read), comparison{followed: map[[2]any]bool{}}
		if reflect.DeepEqual(value, back) {
			return nil
		}
		if what = c.difference(reflect.ValueOf(&value).Elem(), reflect.ValueOf(&back).Elem()); what == "" {
			return nil
		}
		what = "value" + what
	}
	return s.at.Abort(fmt.Errorf("%s: the values of %q do not survive their serde, so a restart would change its results: %s; "+
		"have the serde keep all of a %T, or if the two are the same to you, give that type an Equal method", s.at.node.Where, s.store, what, value))
}

package streams

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/big"
	"reflect"
	"strings"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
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
	return s.written <= firstChecked || s.written%checkedEvery == 0
}

// check ends the job unless a value is the same as what is read back from its bytes. No error policy may pass over that.
func (s *survival) check(values *codec, written ref, stored []byte) error {
	var what string
	value := values.valueOf(written)
	if read, err := values.slot().parse(stored); err != nil {
		what = "it cannot be read back: " + err.Error()
	} else {
		var first firstDifference
		if back := values.valueOf(read); reflect.DeepEqual(value, back) || cmp.Equal(value, back, sameValues, cmp.Reporter(&first)) {
			return nil
		}
		what = first.text
	}
	return s.at.Abort(fmt.Errorf("%s: the values of %q do not survive their serde, so a restart would change its results: %s; "+
		"have the serde keep all of a %T, or if the two are the same to you, give that type an Equal method", s.at.node.Where, s.store, what, value))
}

// sameValues leaves out the differences that no fold should see, and Protobuf's own bookkeeping in a message.
var sameValues = cmp.Options{
	cmp.Exporter(func(reflect.Type) bool { return true }), cmpopts.EquateEmpty(), cmpopts.EquateNaNs(),
	cmp.Comparer(func(a, b big.Rat) bool { return a.Cmp(&b) == 0 }),
	cmp.Comparer(func(a, b big.Float) bool { return a.Cmp(&b) == 0 }),
	cmp.FilterValues(func(a, b json.RawMessage) bool { return len(a)+len(b) > 0 }, cmp.Comparer(func(a, b json.RawMessage) bool {
		x, _ := json.Marshal(a) // which leaves the space out, and gives null for none
		y, _ := json.Marshal(b)
		return bytes.Equal(x, y)
	})),
	cmp.FilterPath(func(p cmp.Path) bool {
		field, ok := p.Last().(cmp.StructField)
		return ok && (field.Name() == "sizeCache" || strings.HasPrefix(field.Type().PkgPath(), "google.golang.org/protobuf/internal"))
	}, cmp.Ignore()),
}

// firstDifference is a cmp.Reporter.
type firstDifference struct {
	path cmp.Path
	text string
}

func (d *firstDifference) PushStep(s cmp.PathStep) { d.path = append(d.path, s) }

func (d *firstDifference) PopStep() { d.path = d.path[:len(d.path)-1] }

func (d *firstDifference) Report(r cmp.Result) {
	if !r.Equal() && d.text == "" {
		was, is := d.path.Last().Values()
		d.text = fmt.Sprintf("%#v is %.60s, and comes back as %.60s", d.path, fmt.Sprintf("%#v", was), fmt.Sprintf("%#v", is))
	}
}

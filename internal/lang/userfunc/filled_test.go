package userfunc

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/levada-streams/levada/internal/lang/jsonval"
)

// nullable has a null of its own, as the types of database libraries do.
type nullable struct{ Valid bool }

func (n *nullable) UnmarshalJSON(text []byte) error {
	n.Valid = string(text) != "null"
	return nil
}

func (n nullable) MarshalJSON() ([]byte, error) {
	if n.Valid {
		return []byte("1"), nil
	}
	return []byte("null"), nil
}

func TestANullNeverPassesForZero(t *testing.T) {
	type named struct{ ID int }
	type line struct {
		named
		Cents  int `json:"price"`
		Tip    *int
		Note   string `json:"note,omitempty"`
		Hidden int    `json:"-"`
	}
	lines := func(l []line) int { return l[0].Cents }
	for _, c := range []struct {
		fn        any
		arg, want string
	}{
		{lines, `[{"id":1,"price":5}]`, "5 <nil>"},
		{lines, `[{"id":1,"price":5,"tip":null,"note":null}]`, "5 <nil>"},
		{lines, `[{"id":1,"price":null}]`, `element 0: field "price": it is null or missing`},
		{lines, `[{"id":1,"cents":5}]`, `field "price": it is null or missing`},
		{lines, `[{"price":5}]`, `field "ID": it is null or missing`},
		{lines, `[null]`, "element 0: it is null"},
		{func(n []int) int { return len(n) }, `[1,null]`, "element 1: it is null"},
		{func(n []*int) int { return len(n) }, `[1,null]`, "2 <nil>"},
		{func(n []any) int { return len(n) }, `[[null],null]`, "2 <nil>"},
		{func(n []time.Time) int { return len(n) }, `[null]`, "element 0: it is null"},
		{func(n []nullable) bool { return n[0].Valid }, `[null]`, "false <nil>"},
		{func(s struct{ Tip nullable }) bool { return s.Tip.Valid }, `{}`, "false <nil>"},
		{func(n *map[string]float64) int { return len(*n) }, `{"a":null}`, `field "a": it is null`},
		{func(n [2]int) int { return n[1] }, `[1]`, "its length is 1, not 2"},
		{func(n [2]int) int { return n[1] }, `[1,2,3]`, "its length is 3, not 2"},
	} {
		f, err := New(Define("f", c.fn))
		if err != nil {
			t.Fatal(err)
		}
		result, err := f.Call([]jsonval.Value{jsonval.Value(c.arg)})
		if got := fmt.Sprintf("%v %v", result, err); !strings.Contains(got, c.want) {
			t.Errorf("%T of %s gives %s, want %s", c.fn, c.arg, got, c.want)
		}
	}
}

package streams

import (
	"math"
	"reflect"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/wrapperspb"
)

type folded string

func (f folded) Equal(g folded) bool { return strings.EqualFold(string(f), string(g)) }

func TestTheFirstDifferenceThatAFoldCouldSee(t *testing.T) {
	type hidden struct {
		at   time.Time
		n    int
		next *hidden
	}
	ring := func(n int, at time.Time) *hidden {
		h := &hidden{at: at, n: n}
		h.next = h
		return h
	}
	now, measured := time.Now(), wrapperspb.String("a")
	proto.Size(measured)
	for _, c := range []struct {
		was, is any
		want    string
	}{
		{ring(1, now), ring(1, now.UTC()), ""},
		{ring(1, now), ring(2, now), ".n is 1, and comes back as 2"},
		{hidden{next: &hidden{}}, hidden{}, ".next is "},
		{[]float64{math.NaN()}, []float64{math.NaN()}, ""},
		{[]float64{0, math.NaN()}, []float64{0, 0}, "[1] is NaN, and comes back as 0"},
		{[]int{1}, []int{}, " is []int{1}, and comes back as []int{}"},
		{map[string][]int{"a": {}}, map[string][]int{"a": nil}, ""},
		{map[string]int{"a": 1}, map[string]int{"b": 1}, `["a"] does not come back`},
		{map[string]any{"a": 1}, map[string]any{"a": 1.0}, `["a"] is 1, and comes back as 1`},
		{[1]folded{"a"}, [1]folded{"A"}, ""},
		{[1]folded{"a"}, [1]folded{"b"}, `[0] is "a", and comes back as "b"`},
		{measured, wrapperspb.String("a"), ""},
		{measured, wrapperspb.String("b"), `.Value is "a", and comes back as "b"`},
	} {
		got := (&comparison{followed: map[[2]any]bool{}}).difference(reflect.ValueOf(&c.was).Elem(), reflect.ValueOf(&c.is).Elem())
		if !strings.HasPrefix(got, c.want) || c.want == "" && got != "" {
			t.Errorf("%T: got %q, want %q", c.was, got, c.want)
		}
	}
}

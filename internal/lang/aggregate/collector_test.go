package aggregate

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"strconv"
	"testing"

	"github.com/tidwall/btree"

	"github.com/levada-streams/levada/internal/lang/decimal"
	"github.com/levada-streams/levada/internal/lang/jsonval"
)

// inMemory is a graph.Collection.
type inMemory struct{ btree.Map[string, []byte] }

func (m *inMemory) Get(key []byte) ([]byte, error) {
	value, _ := m.Map.Get(string(key))
	return value, nil
}

func (m *inMemory) Put(key, value []byte) error {
	if m.Delete(string(key)); value != nil {
		m.Set(string(key), bytes.Clone(value))
	}
	return nil
}

func (m *inMemory) Scan(from, to []byte, reverse bool, visit func(key, value []byte) bool) error {
	each := func(key string, value []byte) bool {
		return key == string(to) && reverse || string(from) <= key && key < string(to) && visit([]byte(key), value)
	}
	if reverse {
		m.Descend(string(to), each)
	} else {
		m.Ascend(string(from), each)
	}
	return nil
}

// group is one aggregate, as an operator keeps it.
type group struct {
	t      *testing.T
	fields Fields
	stored inMemory
	state  State
}

func (g *group) change(v jsonval.Value, time int64, adds bool) string {
	g.t.Helper()
	c := g.fields.Collector(func(v any) State { return v.(State) }, func(v any) *State { return v.(*State) })
	one, errs := g.fields.Empty(), []error{}
	for i := range g.fields {
		errs = append(errs, g.fields.Start(one, i, Input{Value: v, By: v, Time: time}))
	}
	var err error
	if shrinks := g.fields[0].Inputs != Growing; adds {
		errs = append(errs, c.Change(&g.stored, nil, one, shrinks))
		g.state, err = g.fields.Merge(g.state, one)
	} else {
		errs = append(errs, c.Change(&g.stored, one, nil, shrinks))
		g.state, err = g.fields.Remove(g.state, one)
	}
	if err := errors.Join(append(errs, err, c.Summarize(&g.stored, &g.state))...); err != nil {
		g.t.Fatal(err)
	}
	return string(g.state.JSON())
}

func TestApproxDistinctIsCloseAndItsStateIsBounded(t *testing.T) {
	g := &group{t: t, fields: fieldsOf(t, "n:approx_distinct")}
	for n := 1; n <= 300_000; n++ {
		var got float64
		if text := g.change(jsonval.Value(strconv.Itoa(n)), 0, true); n%997 == 1 {
			if _, err := fmt.Sscanf(text, `{"n":%g}`, &got); err != nil || math.Abs(got/float64(n)-1) > 0.025 {
				t.Fatalf("%d values are counted as %s", n, text)
			}
		}
	}
	size := 0
	for _, value := range g.stored.Values() {
		size += len(value)
	}
	if size > 55_000 {
		t.Errorf("the sketch takes %d bytes", size)
	}
}

func TestValuesThatLeaveInAnyOrderLeaveNothingBehind(t *testing.T) {
	const seed = 18
	random := rand.New(rand.NewPCG(seed, 0))
	fields := fieldsOf(t, "a:min", "b:max", "c:first", "e:median", "f:count_distinct", "g:approx_distinct", "h:max_by", "i:collect", "j:stddev")
	for i := range fields {
		fields[i].Inputs = InFrame
	}
	value := func(time int) jsonval.Value { return jsonval.Value(decimal.Int(int64(time*7919%23 - 11)).String()) }
	g, times := &group{t: t, fields: fields}, random.Perm(60)
	for _, time := range times {
		g.change(value(time), int64(time), true)
	}
	for random.Shuffle(len(times), reflect.Swapper(times)); len(times) > 1; {
		got, want, fresh := g.change(value(times[0]), int64(times[0]), false), "", &group{t: t, fields: fields}
		times = times[1:]
		for _, time := range times {
			want = fresh.change(value(time), int64(time), true)
		}
		if got != want {
			t.Fatalf("seed %d: got\n%s, and afresh\n%s", seed, got, want)
		}
	}
	if g.change(value(times[0]), int64(times[0]), false); g.stored.Len() > 0 {
		t.Errorf("%q are left", g.stored.Keys())
	}
}

package layout_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/levada-streams/levada/internal/model/kv"
	"github.com/levada-streams/levada/internal/model/layout"
	"github.com/levada-streams/levada/state"
)

func queueStores(t *testing.T) kv.Set {
	t.Helper()
	set, err := state.Open([]kv.Spec{{Name: "q", Path: t.TempDir(), Engine: state.Opener(state.Memory), MaxRecord: 1000}})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = set.Close(true) })
	return set
}

func TestQueueDrainsInOrderThroughUndoAndRestarts(t *testing.T) {
	for seed := range uint64(20) {
		random, set := rand.New(rand.NewPCG(seed, 1)), queueStores(t)
		must := func(err error) {
			if err != nil {
				t.Fatalf("seed %d: %v", seed, err)
			}
		}
		store := set.Store("q")
		must(store.Put(kv.Plain, []byte("r is not the queue's"), []byte{}))
		set.Keep()
		q, model := layout.NewQueue(store, kv.Plain, []byte("q")), map[[2]int64]bool{}
		for now := int64(-300); now < 300; now += random.Int64N(40) {
			for range random.IntN(400) {
				e, put := [2]int64{now - 20 + random.Int64N(200), random.Int64N(4)}, random.IntN(3) > 0
				if put {
					must(q.Put(e[0], []byte{byte(e[1])}, fmt.Append(nil, e)))
				} else {
					must(q.Remove(e[0], []byte{byte(e[1])}))
				}
				if random.IntN(5) == 0 {
					set.Undo()
				} else {
					set.Keep()
					model[e] = put
				}
			}
			var got, want []string
			for _, e := range slices.SortedFunc(maps.Keys(model), func(a, b [2]int64) int { return slices.Compare(a[:], b[:]) }) {
				if model[e] && e[0] <= now {
					want, model[e] = append(want, fmt.Sprintf("%d [%d] %v", e[0], e[1], e)), false
				}
			}
			for done := false; !done; {
				if random.IntN(10) == 0 {
					q = layout.NewQueue(store, kv.Plain, []byte("q"))
				}
				var err error
				done, err = q.Drain(now, func() bool { return random.IntN(30) == 0 }, func(e layout.Entry) error {
					got = append(got, fmt.Sprintf("%d %v %s", e.Time, e.ID, e.Value))
					return nil
				})
				must(err)
				set.Keep()
			}
			if !slices.Equal(got, want) || q.Earliest() <= now {
				t.Fatalf("seed %d, at %d, next at %d:\n got %q\nwant %q", seed, now, q.Earliest(), got, want)
			}
		}
	}
}

// scanCounter notes where each scan starts.
type scanCounter struct {
	kv.Store
	starts []string
}

func (s *scanCounter) Scan(r kv.Range, visit func(key, value []byte) bool) error {
	s.starts = append(s.starts, string(r.From))
	return s.Store.Scan(r, visit)
}

func TestQueueDoesNotScanAgainWhatItDrained(t *testing.T) {
	const entries = 2000
	store := &scanCounter{Store: queueStores(t).Store("q")}
	q := layout.NewQueue(store, kv.Plain, nil)
	for i := range int64(entries) {
		if err := q.Put(i, nil, nil); err != nil {
			t.Fatal(err)
		}
	}
	var visited int
	for now := range int64(2 * entries) {
		_, err := q.Drain(now, func() bool { return false }, func(e layout.Entry) error {
			if visited++; e.Time >= 0 {
				return q.Put(-1, nil, nil) // overdue, and behind all that was drained
			}
			return nil
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	if visited != 2*entries || len(store.starts) > entries/100 || !slices.IsSorted(store.starts) {
		t.Errorf("visited %d entries with scans from %q", visited, store.starts)
	}
}

package layout_test

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/levada-streams/levada/internal/model/layout"
	"github.com/levada-streams/levada/internal/model/query"
)

func TestFirstHopIsTheEarliestWindowThatHoldsATime(t *testing.T) {
	for size := int64(1); size < 12; size++ {
		for advance := int64(1); advance <= size; advance++ {
			for time := range int64(40) {
				var want int64
				for want+size <= time {
					want += advance
				}
				if got := layout.FirstHop(time, size, advance); got != want {
					t.Fatalf("FirstHop(%d, %d, %d) = %d, want %d", time, size, advance, got, want)
				}
			}
		}
	}
}

func TestWindowsAnswerEveryPageAsAPlainFilterDoes(t *testing.T) {
	for seed := range uint64(200) {
		random, store := rand.New(rand.NewPCG(seed, 1)), queueStores(t).Store("q")
		l := layout.Windows{Segments: 10, Size: int64(seed % 2 * 7)}
		var all []query.Row
		for range 80 {
			r := query.Row{Key: awkwardKey(random), Start: random.Int64N(50), Value: []byte("v")}
			if r.End = r.Start + l.Size; l.Size == 0 {
				r.End += random.Int64N(20)
			}
			in := l.Drafts()
			if random.IntN(8) > 0 {
				in, all = l, append(all, r)
			}
			segment, stored := in.Locate(nil, r.Key, layout.Window{Start: r.Start, End: r.End})
			if err := store.Put(segment, stored, append(layout.AppendRowHead(nil, 0, 0), r.Value...)); err != nil {
				t.Fatal(err)
			}
		}
		slices.SortFunc(all, func(a, b query.Row) int { return a.Compare(&b) })
		all = slices.CompactFunc(all, func(a, b query.Row) bool { return a.Compare(&b) == 0 })

		q := anyWindowRequest(random, all[random.IntN(len(all))])
		want := slices.DeleteFunc(all, func(r query.Row) bool { return !asksFor(q, r, l.Size == 0) })
		if q.Reverse {
			slices.Reverse(want)
		}
		var got []query.Row
		for more := true; more; {
			page, err := l.Answer(store, q)
			if err != nil {
				t.Fatalf("seed %d: %v", seed, err)
			}
			if got, more = append(got, page...), len(page) == q.Limit; more {
				q.After = &page[len(page)-1]
			}
		}
		if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
			t.Fatalf("seed %d (-want +got):\n%s", seed, diff)
		}
	}
}

func anyWindowRequest(random *rand.Rand, known query.Row) query.Request {
	q := query.Everything()
	q.Limit, q.Reverse = 1+random.IntN(5), random.IntN(2) == 0
	if random.IntN(2) == 0 {
		q.Since, q.Until = random.Int64N(40), 10+random.Int64N(50)
	}
	switch random.IntN(4) {
	case 0:
		q.Key = known.Key
	case 1:
		q.Key, q.Since, q.Until, q.Exact = known.Key, known.Start, known.End, true
	case 2:
		q.From, q.To = awkwardKey(random), awkwardKey(random)
	}
	return q
}

func asksFor(q query.Request, r query.Row, sessions bool) bool {
	switch {
	case q.Key != nil && !bytes.Equal(q.Key, r.Key), bytes.Compare(r.Key, q.From) < 0, q.To != nil && bytes.Compare(r.Key, q.To) >= 0:
		return false
	case q.Exact:
		return r.Start == q.Since && r.End == q.Until
	case sessions:
		return r.End >= q.Since && r.Start <= q.Until
	}
	return r.Start >= q.Since && r.Start <= q.Until
}

func TestClosingVisitsEachWindowOnceInOrderThroughRestarts(t *testing.T) {
	for seed := range uint64(10) {
		random, store, l := rand.New(rand.NewPCG(seed, 1)), queueStores(t).Store("q"), layout.Windows{Segments: 10}
		must := func(err error) {
			if err != nil {
				t.Fatalf("seed %d: %v", seed, err)
			}
		}
		closing, open := layout.NewClosing(store, l), map[[2]int64]bool{}
		var want, got [][2]int64
		for now := int64(0); now < 200; now += random.Int64N(30) {
			for range random.IntN(600) {
				e := [2]int64{now + 30 + random.Int64N(60), random.Int64N(20)}
				if open[e] = random.IntN(4) > 0; open[e] {
					must(closing.Add([]byte{byte(e[1])}, layout.Window{End: e[0]}))
				} else {
					must(closing.Remove([]byte{byte(e[1])}, layout.Window{End: e[0]}))
				}
			}
			for done := false; !done; {
				if random.IntN(3) == 0 {
					closing = layout.NewClosing(store, l)
				}
				var err error
				done, err = closing.Close(now+29, func() bool { return random.IntN(200) == 0 }, func(key []byte, w layout.Window) error {
					got = append(got, [2]int64{w.End, int64(key[0])})
					return nil
				})
				must(err)
			}
			store.DropBefore(l.Segments.Of(now))
			for e, listed := range open {
				if e[0] <= now+29 && listed {
					want, open[e] = append(want, e), false
				}
			}
		}
		slices.SortFunc(want, func(a, b [2]int64) int { return slices.Compare(a[:], b[:]) })
		if !slices.Equal(want, got) {
			t.Fatalf("seed %d (-want +got):\n%s", seed, cmp.Diff(want, got))
		}
	}
}

package layout_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/levada-streams/levada/internal/model/kv"
	"github.com/levada-streams/levada/internal/model/layout"
	"github.com/levada-streams/levada/internal/model/query"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/state"
)

func emptyJoinStore(t *testing.T) kv.Store {
	t.Helper()
	set, err := state.Open([]kv.Spec{{Name: "s", Path: t.TempDir(), Engine: state.Memory, MaxRecord: 1 << 20}})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = set.Close(false) })
	return set.Store("s")
}

func storedRowCount(t *testing.T, store kv.Store) (n int) {
	t.Helper()
	for _, segment := range store.Segments() {
		if err := store.Scan(kv.Range{Segment: segment}, func(_, _ []byte) bool { n++; return true }); err != nil {
			t.Fatal(err)
		}
	}
	return n
}

// versionsAsOf reads a whole store in pages of two.
func versionsAsOf(t *testing.T, store kv.Store, at int64, reverse bool) (got []string) {
	t.Helper()
	for q := (query.Request{Until: at, Limit: 2, Reverse: reverse}); ; {
		page, err := layout.AnswerVersions(store, q, 0)
		if err != nil {
			t.Fatal(err)
		}
		for _, r := range page {
			got = append(got, fmt.Sprintf("%q=%s@%d", r.Key, r.Value, r.Time))
		}
		if len(page) < q.Limit {
			return got
		}
		q.After = &page[1]
	}
}

func TestVersionsAnswerAsAFullHistoryDoesAndLeaveOnlyTheLatestRows(t *testing.T) {
	keys := []string{"", "\x00", "a", "a\x00", "ab"}
	for seed := range uint64(40) {
		random, store := rand.New(rand.NewPCG(seed, 0)), emptyJoinStore(t)
		history := map[string][]layout.Row{}
		model := func(at int64) (want []string) {
			for _, key := range keys {
				var last layout.Row
				for _, r := range history[key] {
					if r.Time <= at && r.Time >= last.Time {
						last = r
					}
				}
				if last.Value != nil {
					want = append(want, fmt.Sprintf("%q=%s@%d", key, last.Value, last.Time))
				}
			}
			return want
		}
		versions := layout.OpenVersions(store)
		expire := func(horizon int64) {
			for done := false; !done; {
				var err error
				if done, err = versions.Expire(horizon, func() bool { return random.IntN(3) == 0 }); err != nil {
					t.Fatal(err)
				}
				if random.IntN(10) == 0 {
					versions = layout.OpenVersions(store)
				}
			}
		}
		for step := range int64(200) {
			horizon, key := step/3, keys[random.IntN(len(keys))]
			expire(horizon)
			row := layout.Row{Time: horizon + random.Int64N(10), Value: [][]byte{nil, {}, fmt.Append(nil, step)}[min(random.IntN(5), 2)]}
			want := !slices.ContainsFunc(history[key], func(r layout.Row) bool { return r.Time > row.Time })
			if latest, err := versions.Put([]byte(key), row); latest != want || err != nil {
				t.Fatalf("seed %d, step %d: Put gave %v, %v", seed, step, latest, err)
			}
			history[key] = append(history[key], row)
			at, reverse := horizon+random.Int64N(11), step%2 == 0
			got := versionsAsOf(t, store, at, reverse)
			if reverse {
				slices.Reverse(got)
			}
			if diff := cmp.Diff(model(at), got); diff != "" {
				t.Fatalf("seed %d, step %d, as of %d (-want +got):\n%s", seed, step, at, diff)
			}
		}
		expire(1000)
		want := model(1000)
		if got := versionsAsOf(t, store, record.EndOfTime, false); !slices.Equal(got, want) || storedRowCount(t, store) != len(want) {
			t.Fatalf("seed %d: %d entries are left, with the rows %v; want %v alone", seed, storedRowCount(t, store), got, want)
		}
	}
}

func TestPairsLevelOffUnderRetention(t *testing.T) {
	store := emptyJoinStore(t)
	pairs := layout.OpenPairs(store, layout.JoinBounds{Ahead: [2]int64{10_000, 20_000}}, 60_000, 0)
	var closed int64
	for second := range int64(1000) {
		if err := pairs.Add(layout.LeftSide, second*1000, layout.Waiting{Key: []byte("k"), Value: []byte{}}, true); err != nil {
			t.Fatal(err)
		}
		_, err := pairs.Close(second*1000, func() bool { return false }, func(u layout.Unmatched) error {
			if u.Time != closed*1000 || second != closed+11 {
				t.Fatalf("at second %d, record %d closed with the time %d", second, closed, u.Time)
			}
			closed++
			return nil
		})
		pairs.Expire(second * 1000)
		// 30 s of retention, a segment of 60 s, and 11 unmatched.
		if n := storedRowCount(t, store); n > 101 || err != nil {
			t.Fatalf("at second %d the store has %d entries: %v", second, n, err)
		}
	}
	if closed != 989 {
		t.Errorf("%d records closed", closed)
	}
}

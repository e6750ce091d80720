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
)

func TestEveryLayoutStopsReadingOnceAPageIsFull(t *testing.T) {
	windows := layout.Windows{Segments: 10, Size: 7}
	putVersion := func(store kv.Store, key []byte, at int64, value []byte) error {
		_, err := layout.OpenVersions(store).Put(key, layout.Row{Time: at, Value: value})
		return err
	}
	for name, l := range map[string]struct {
		put    func(store kv.Store, key []byte, at int64, value []byte) error
		answer query.Answerer
	}{
		"rows": {func(store kv.Store, key []byte, at int64, value []byte) error {
			return store.Put(kv.Plain, key, append(layout.AppendRowHead(nil, at, 0), value...))
		}, layout.AnswerRows},
		"windows": {func(store kv.Store, key []byte, at int64, value []byte) error {
			segment, stored := windows.Locate(nil, key, layout.Window{Start: at, End: at + windows.Size})
			return store.Put(segment, stored, append(layout.AppendRowHead(nil, at, 0), value...))
		}, windows.Answer},
		"versions": {func(store kv.Store, key []byte, at int64, value []byte) error {
			if err := putVersion(store, key, at, value); err != nil || at%2 == 0 {
				return err
			}
			return putVersion(store, key, 1000, nil)
		}, func(store kv.Reader, q query.Request) ([]query.Row, error) { return layout.AnswerVersions(store, q, 0) }},
	} {
		for seed := range uint64(20) {
			random, store := rand.New(rand.NewPCG(seed, 0)), emptyJoinStore(t)
			var want, got []string
			for i := range 50 {
				key, size := fmt.Appendf(nil, "%02d", i), 1<<random.IntN(12)
				if err := l.put(store, key, random.Int64N(50), make([]byte, size)); err != nil {
					t.Fatal(err)
				}
				want = append(want, fmt.Sprintf("%s=%d", key, size))
			}
			q := query.Everything()
			if q.Until, q.Bytes, q.Reverse = 100, 1+random.IntN(4000), seed%2 == 0; q.Reverse {
				slices.Reverse(want)
			}
			for more := true; more; {
				page, err := l.answer.Page(store, q)
				if err != nil {
					t.Fatal(err)
				}
				size := 0
				for _, r := range page.Rows {
					got, size, q.After = append(got, fmt.Sprintf("%s=%d", r.Key, len(r.Value))), size+r.Size(), &r
				}
				if more = page.More; size > q.Bytes && len(page.Rows) > 1 {
					t.Fatalf("%s, seed %d: a page of at most %d bytes has %d", name, seed, q.Bytes, size)
				}
			}
			if diff := cmp.Diff(want, got); diff != "" {
				t.Fatalf("%s, seed %d (-want +got):\n%s", name, seed, diff)
			}
		}
	}
}

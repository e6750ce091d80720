package partitions_test

import (
	"fmt"
	"testing"

	"github.com/levada-streams/levada/internal/model/kv"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/model/step"
)

func TestARestoreThatOutgrowsMemoryEndsOnlyOnceItsRowsCanBeRead(t *testing.T) {
	const rows, perFetch = 10_000, 500
	s := counting(t, t.TempDir())
	l := s.locate()
	l.Spans = map[record.Partition]record.Span{log: {Stable: rows, End: rows}}
	s.step(l)
	feed, store := last[step.Follow](s).Feed, s.stores.Store("n")
	for from := 0; from < rows; from += perFetch {
		for flush := last[step.Flush](s); flush.Run != nil; flush = last[step.Flush](s) {
			s.step(step.Flushed{Err: flush.Run()})
		}
		keys := make([]string, perFetch)
		for i := range keys {
			keys[i] = string(kv.AppendLogKey(nil, kv.Plain, fmt.Append(nil, from+i)))
		}
		f := fetched(feed, int64(from), rows, keys...)
		f.Partition = log
		s.step(f)
	}
	if !store.Poured() {
		t.Fatalf("after the last fetch, rows are poured: %v, and the work is %+v", store.Poured(), s.work)
	}
	s.expect(step.Flushed{Err: last[step.Flush](s).Run()}, "Unfollow Commit")
	for i := range rows {
		if !s.visible(fmt.Sprint(i)) {
			t.Fatalf("row %d is missing", i)
		}
	}
}

package state

import (
	"testing"

	"github.com/levada-streams/levada/internal/model/kv"
	"github.com/levada-streams/levada/internal/model/record"
)

// load takes keys and values in turn. The value "-" deletes.
func (f *fixture) load(pairs ...string) {
	var rows record.Batch
	for ; len(pairs) > 0; pairs = pairs[2:] {
		r := record.Record{Key: []byte(pairs[0]), Value: []byte(pairs[1])}
		if pairs[1] == "-" {
			r.Value = nil
		}
		rows.Append(&r)
	}
	f.next++
	must(f, f.Load(&rows, at(f.next)))
}

func TestPouredRowsKeepTheirOrderAcrossAFailedFlush(t *testing.T) {
	f, large := newFixture(t, kv.Spec{}), string(make([]byte, 2*maxBacklogChunk))
	f.load("deleted", "0")
	f.evict()
	f.load("held", "0")
	f.Pour(true)
	f.load("a", "1", "b", "1", "held", "1", "large", large, "c", "1", "a", "2", "deleted", "-", "", "")
	wantError(t, f.Committed().Scan(kv.Range{}, nil), kv.ErrClosed)

	f.Flush()
	f.load("b", "3")
	f.Flushed(errDiskFull)
	f.Pour(false)
	f.load("c", "4")
	equal(t, f.Poured(), true)

	f.flush()
	f.Trim(0)
	equal(t, f.Usage(), kv.Usage{})
	equal(t, dump(t, f.Committed(), kv.Plain), []string{"=", "a=2", "b=3", "c=4", "held=1", "large=" + large})
}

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

// fillingEngine has room for so many writes.
type fillingEngine struct {
	Engine
	room int
}

func (e *fillingEngine) Write(c Change) error {
	if e.room--; e.room < 0 {
		return errDiskFull
	}
	return e.Engine.Write(c)
}

func TestARepeatedFlushPutsNoPouredRowOverANewerOne(t *testing.T) {
	memory, err := Memory("")
	must(t, err)
	engine := &fillingEngine{Engine: memory, room: 2}
	f := newFixture(t, kv.Spec{Engine: func(string) (Engine, error) { return engine, nil }})
	f.Pour(true)
	f.load("a", "1", "b", "1", "c", "1")
	f.Pour(false)
	f.load("a", "2", "c", "-")
	must(t, f.Flush()())
	f.Flushed(errDiskFull) // as when the merge after the checkpoint fails

	engine.room = 1
	wantError(t, f.Flush()(), errDiskFull)
	for key, want := range map[string]string{"a": "2", "b": "1", "c": ""} { // no replay would repair these after a crash
		value, err := engine.Get(kv.Plain, []byte(key))
		must(t, err)
		equal(t, string(value), want)
	}
}

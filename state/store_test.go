package state

import (
	"errors"
	"fmt"
	"path/filepath"
	"runtime"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/levada-streams/levada/internal/model/kv"
	"github.com/levada-streams/levada/internal/model/record"
)

func must(t testing.TB, err error) {
	if err != nil {
		t.Helper()
		t.Fatal(err)
	}
}

func equal[T any](t testing.TB, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("-want +got:\n%s", diff)
	}
}

func wantError(t testing.TB, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Fatalf("got error %v, want %v", got, want)
	}
}

// text is a kv.Decoded.
type text struct{ s string }

func (d *text) Encode(dst []byte) ([]byte, error) { return append(dst, d.s...), nil }
func (d *text) Touch() int64                      { return int64(len(d.s)) }
func (d *text) Blame(err error) error             { return fmt.Errorf("the record to blame: %w", err) }

func at(next int64) kv.Checkpoint { return kv.Checkpoint{Next: map[int32]int64{0: next}} }

func dump(t testing.TB, r kv.Reader, segment int64) (rows []string) {
	t.Helper()
	must(t, r.Scan(kv.Range{Segment: segment}, func(key, value []byte) bool {
		rows = append(rows, string(key)+"="+string(value))
		return true
	}))
	return rows
}

// fixture is a set of one store.
type fixture struct {
	testing.TB
	kv.Set
	kv.Backed
	next int64
}

func newFixture(t testing.TB, spec kv.Spec) *fixture {
	t.Helper()
	spec.Name = "s"
	if spec.Path == "" {
		spec.Path = filepath.Join(t.TempDir(), "s")
	}
	set, err := Open([]kv.Spec{spec})
	must(t, err)
	t.Cleanup(func() { must(t, set.Close(false)) })
	return &fixture{TB: t, Set: set, Backed: set.Store("s")}
}

func (f *fixture) put(segment int64, key, value string) {
	must(f, f.Put(segment, []byte(key), []byte(value)))
	f.Keep()
}

func (f *fixture) delete(key string) {
	must(f, f.Put(kv.Plain, []byte(key), nil))
	f.Keep()
}

func (f *fixture) commit() (log *record.Batch, purge int64) {
	log = new(record.Batch)
	must(f, f.Seal(log, 7))
	first := f.next
	f.next += int64(log.Len())
	return log, f.Commit(first, at(f.next))
}

func (f *fixture) flush() {
	if work := f.Flush(); work != nil {
		must(f, work())
		f.Flushed(nil)
	}
}

// evict leaves everything in the engine alone.
func (f *fixture) evict() {
	f.commit()
	f.flush()
	f.Trim(0)
}

func describe(log *record.Batch) (records []string) {
	for r := range log.All() {
		if r.Value == nil {
			records = append(records, fmt.Sprintf("%s deleted at %d", r.Key, r.Time))
		} else {
			records = append(records, fmt.Sprintf("%s=%s at %d", r.Key, r.Value, r.Time))
		}
	}
	return records
}

func TestChangelogHasLastWritesOrEveryChange(t *testing.T) {
	for every, want := range map[bool][]string{
		false: {"\x10a=2 at 7", "\x10old deleted at 7", "\x10= at 7"},
		true:  {"\x10a=1 at 7", "\x10brief=1 at 7", "\x10a=2 at 7", "\x10brief deleted at 7", "\x10old deleted at 7", "\x10= at 7"},
	} {
		f := newFixture(t, kv.Spec{EveryChange: every})
		f.put(0, "old", "1")
		f.evict()
		f.put(0, "a", "1")
		f.put(0, "brief", "1")
		f.put(0, "a", "2")
		must(t, f.Put(0, []byte("a"), []byte("undone")))
		equal(t, f.Undo(), true)
		f.delete("brief")
		f.delete("old")
		f.put(0, "", "")
		log, _ := f.commit()
		equal(t, describe(log), want)
	}
}

func TestDropLogsAMarkerAndPurgesUpToTheOldestLiveSegment(t *testing.T) {
	path := filepath.Join(t.TempDir(), "s")
	f := newFixture(t, kv.Spec{Path: path})
	f.put(kv.Metadata, "n", "1")
	f.put(1, "a", "1")
	f.commit()
	f.put(2, "b", "1")
	f.commit()
	f.put(2, "c", "1")
	f.evict()
	must(t, f.Close(false))

	f = newFixture(t, kv.Spec{Path: path})
	f.next = 4
	f.DropBefore(2)
	f.put(1, "late", "1")
	equal(t, f.Segments(), []int64{2})
	equal(t, dump(t, f.Committed(), 1), []string{"a=1"})
	log, purge := f.commit()
	equal(t, describe(log), []string{"\x13=\x00\x00\x00\x00\x00\x00\x00\x02 at 7", "\x12n=1 at 7"})
	equal(t, purge, 2)
	equal(t, f.Committed().Segments(), []int64{2})
	equal(t, dump(t, f.Committed(), 1), nil)

	f.put(3, "d", "1")
	log, purge = f.commit()
	equal(t, describe(log), []string{"\x11\x00\x00\x00\x00\x00\x00\x00\x03d=1 at 7"})
	equal(t, purge, 0)
	f.DropBefore(9)
	_, purge = f.commit()
	equal(t, purge, 7)
}

func TestLargeWritesAreRefused(t *testing.T) {
	f := newFixture(t, kv.Spec{MaxRecord: 40_000})
	wantError(t, f.Put(0, make([]byte, kv.MaxKey+1), []byte{}), kv.ErrTooLarge)
	wantError(t, f.Put(0, []byte("k"), make([]byte, 39_999)), kv.ErrTooLarge)
	wantError(t, f.Put(1, []byte("k"), make([]byte, 39_991)), kv.ErrTooLarge)
	must(t, f.Put(0, []byte("k"), make([]byte, 39_998)))
	log, _ := f.commit()
	equal(t, log.Len(), 1)
	must(t, f.Err())

	cell, err := f.Cell(0, []byte("k"))
	must(t, err)
	must(t, cell.Defer(&text{string(make([]byte, 40_000))}))
	err = f.Seal(log, 0)
	wantError(t, err, kv.ErrTooLarge)
	equal(t, err.Error(), "the record to blame: store s: a row of 40002 bytes is too large for its changelog: the limit is 40000")
	equal(t, log.Len(), 1)
}

func TestUndoFailsOnlyOnceADeferredValueIsTaken(t *testing.T) {
	f := newFixture(t, kv.Spec{})
	cell := func() kv.Cell {
		c, err := f.Cell(0, []byte("k"))
		must(t, err)
		return c
	}
	must(t, cell().Defer(&text{"first"}))
	must(t, cell().Defer(cell().Take()))
	equal(t, f.Undo(), true)
	equal(t, dump(t, f, 0), nil)

	must(t, cell().Defer(&text{"first"}))
	f.Keep()
	cell().Take()
	equal(t, f.Undo(), false)
}

func TestLoadKeepsRowsAndCheckpointAcrossARestart(t *testing.T) {
	path := filepath.Join(t.TempDir(), "s")
	f := newFixture(t, kv.Spec{Path: path})
	rows := new(record.Batch)
	for _, r := range []record.Record{{Key: []byte("a"), Value: []byte("1")}, {Key: []byte("b"), Value: []byte{}}, {Key: []byte("a")}} {
		rows.Append(&r)
	}
	c := kv.Checkpoint{Topic: record.TopicID{1, 2}, Next: map[int32]int64{0: 3, 5: 1 << 50}, Current: time.Unix(1e9, 5)}
	must(t, f.Load(rows, c))
	f.flush()
	equal(t, f.Flush() == nil, true)
	must(t, f.Close(false))
	_, err := f.Committed().Get(0, nil)
	wantError(t, err, kv.ErrClosed)

	f = newFixture(t, kv.Spec{Path: path})
	equal(t, f.Checkpoint(), c)
	equal(t, dump(t, f, 0), []string{"b="})
	wantError(t, f.Committed().Scan(kv.Range{}, func(_, _ []byte) bool { return f.Wipe("s") == nil }), kv.ErrClosed)
	equal(t, dump(t, f.Committed(), 0), nil)
	equal(t, len(f.Checkpoint().Next), 0)
}

// watched is an engine that counts the rows it scans, and whose reads can fail.
type watched struct {
	Engine
	scanned int
	err     error
}

func (w *watched) open(path string) (_ Engine, err error) {
	w.Engine, err = Memory(path)
	return w, err
}

func (w *watched) Scan(segment int64, from, to []byte, reverse bool, visit func(key, value []byte) bool) error {
	return errors.Join(w.err, w.Engine.Scan(segment, from, to, reverse, func(key, value []byte) bool {
		w.scanned++
		return visit(key, value)
	}))
}

func TestAnEngineFailureStays(t *testing.T) {
	engine := &watched{err: errors.New("bad sector")}
	f := newFixture(t, kv.Spec{Engine: engine.open})
	f.put(0, "a", "1")
	f.evict()
	must(t, f.Err())
	wantError(t, f.Scan(kv.Range{}, func(_, _ []byte) bool { return true }), engine.err)
	f.Undo()
	wantError(t, f.Err(), engine.err)
}

// pop deletes the first row of a range, and returns its key.
func (f *fixture) pop(r kv.Range) (first string) {
	must(f, f.Scan(r, func(key, _ []byte) bool {
		first = string(key)
		return false
	}))
	f.delete(first)
	return first
}

func TestAQueueDoesNotRereadItsDeletedRows(t *testing.T) {
	const n = 2000
	for _, reverse := range []bool{false, true} {
		engine := new(watched)
		f := newFixture(t, kv.Spec{Engine: engine.open})
		for i := range n {
			f.put(0, fmt.Sprintf("%04d", i), "v")
		}
		f.evict()
		for i := range n {
			if reverse {
				i = n - 1 - i
			}
			equal(t, f.pop(kv.Range{Reverse: reverse}), fmt.Sprintf("%04d", i))
		}
		if engine.scanned > 10*n {
			t.Fatalf("%d pops read %d rows of the engine", n, engine.scanned)
		}
	}
}

func TestARepeatedUpdateDoesNotAllocate(t *testing.T) {
	f := newFixture(t, kv.Spec{})
	key, value, d := []byte("k"), []byte("12345678"), &text{}
	equal(t, testing.AllocsPerRun(100, func() {
		cell, _ := f.Cell(0, key)
		cell.Take()
		must(t, cell.Set(value, d))
		f.Keep()
		cell, _ = f.Cell(0, key)
		must(t, cell.Defer(cell.Take()))
		f.Keep()
	}), 0)
}

func TestUsageIsCloseToTheHeap(t *testing.T) {
	heap := func() int64 {
		var m runtime.MemStats
		runtime.GC()
		runtime.GC() // the second empties the pools
		runtime.ReadMemStats(&m)
		return int64(m.HeapAlloc)
	}
	f := newFixture(t, kv.Spec{})
	start := heap()
	check := func(stage string) {
		u, held := f.Usage(), heap()-start
		if total := u.Uncommitted + u.Unflushed + u.Cached; held > total*5/4+1<<19 || held < total/2 {
			t.Errorf("%s: the usage is %+v, and the heap has grown by %d", stage, u, held)
		}
	}
	for i := range 50_000 {
		f.put(0, strconv.Itoa(i), "a value of some thirty bytes..")
	}
	check("written")
	f.commit()
	check("committed")
	f.flush()
	dump(t, f, 0)
	check("flushed and indexed")
	f.Trim(0)
	equal(t, f.Usage(), kv.Usage{})
	check("trimmed")
}

func TestTrimKeepsWhatWasUsedLately(t *testing.T) {
	f := newFixture(t, kv.Spec{Engine: Memory})
	for _, key := range []string{"a", "b", "c"} {
		f.put(0, key, "1")
	}
	f.commit()
	f.flush()
	_, err := f.Get(0, []byte("a"))
	must(t, err)
	f.Trim(f.Usage().Cached / 3)
	var left []string
	for c := range f.Backed.(*store).segments[0].all {
		left = append(left, string(c.keyBytes()))
	}
	equal(t, left, []string{"a"})
}

// Each commit writes its number to every key, so a reader must see numbers that only rise, and none that is not committed.
func TestCommittedReadersSeeWholeCommitsInOrder(t *testing.T) {
	const keys = 30
	for name, open := range map[string]Opener{"bolt": Bolt, "memory": Memory} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, kv.Spec{Engine: open})
			var committing atomic.Int64
			var done atomic.Bool
			write := func(n int) {
				for key := range keys {
					f.put(0, strconv.Itoa(key), strconv.Itoa(n))
				}
			}
			read := func() {
				latest := 0
				see := func(value []byte) {
					n, err := strconv.Atoi(string(value))
					if err != nil || n < latest || int64(n) > committing.Load() {
						t.Errorf("read %q after %d, with %d committed", value, latest, committing.Load())
					}
					latest = n
				}
				for r := f.Committed(); !done.Load() && !t.Failed(); runtime.Gosched() {
					seen := 0
					err := r.Scan(kv.Range{Reverse: latest%2 == 0}, func(key, value []byte) bool {
						see(value)
						value, err := r.Get(0, key)
						see(value)
						seen++
						return err == nil
					})
					if err != nil || seen != keys {
						t.Errorf("a scan saw %d keys, with error %v", seen, err)
					}
				}
			}
			write(0)
			f.commit()
			var readers sync.WaitGroup
			defer readers.Wait()
			defer done.Store(true)
			readers.Go(read)
			readers.Go(read)
			for n := 1; n <= 150; n++ {
				work, flushed := f.Flush(), make(chan error, 1)
				go func() { flushed <- work() }()
				write(n)
				committing.Store(int64(n))
				f.commit()
				must(t, <-flushed)
				f.Flushed(nil)
				if n%2 == 0 {
					f.evict()
					must(t, f.Replay(nil, at(f.next+1)))
				}
				write(1e6)
				runtime.Gosched()
			}
		})
	}
}

func TestACommitReplacesWhatReadersCached(t *testing.T) {
	f := newFixture(t, kv.Spec{Engine: Memory})
	read := func() string {
		value, err := f.Committed().Get(0, []byte("a"))
		must(t, err)
		return string(value)
	}
	f.put(0, "a", "old")
	f.evict()
	equal(t, read(), "old")
	f.put(0, "a", "new")
	equal(t, read(), "old")
	f.commit()
	f.flush()
	f.Trim(f.Usage().Cached - 1) // evicts the entry alone
	equal(t, read(), "new")
}

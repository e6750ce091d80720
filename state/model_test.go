package state

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/levada-streams/levada/internal/model/kv"
	"github.com/levada-streams/levada/internal/model/record"
)

var seeds = flag.Int("seeds", 40, "how many random histories to run; bbolt runs a fifth of them, and five times as many files are damaged, or 200")

// model is what a store should hold.
type model struct {
	rows  map[rowID]string
	floor int64
}

func (m model) clone() model { return model{maps.Clone(m.rows), m.floor} }

func (m *model) put(at rowID, value []byte) {
	if value == nil {
		delete(m.rows, at)
	} else if !below(at.segment, m.floor) {
		m.rows[at] = string(value)
	}
}

func (m *model) drop(floor int64) {
	m.floor = max(m.floor, floor)
	maps.DeleteFunc(m.rows, func(at rowID, _ string) bool { return below(at.segment, floor) })
}

func (m model) keys(r kv.Range) (keys []string) {
	for at := range m.rows {
		if at.segment == r.Segment && at.key >= string(r.From) && before([]byte(at.key), r.To) {
			keys = append(keys, at.key)
		}
	}
	slices.Sort(keys)
	if r.Reverse {
		slices.Reverse(keys)
	}
	return keys
}

// tearing is an engine whose writes can fail half way.
type tearing struct {
	Engine
	tear *bool
}

var errDiskFull = errors.New("the disk is full")

func (e tearing) Write(c Change) error {
	if *e.tear {
		return errors.Join(errDiskFull, e.Engine.Write(Change{Rows: c.Rows[:len(c.Rows)/2]}))
	}
	return e.Engine.Write(c)
}

// history drives one store at random, beside a model of it and of its changelog.
type history struct {
	*testing.T
	*rand.Rand
	spec  kv.Spec
	set   kv.Set
	store kv.Backed
	keys  int
	tear  bool

	current, kept, committed model
	sealed                   *model
	sealedLog                *record.Batch
	deferred                 map[rowID]bool // may be unencoded
	mayBeSpoiled             bool

	log         []record.Record
	start, next int64
	flush       chan error
}

func TestRandomHistoriesMatchAModel(t *testing.T) {
	for seed := range *seeds {
		t.Run(fmt.Sprint("memory seed ", seed), func(t *testing.T) { runHistory(t, seed, Memory) })
		if seed%5 == 0 {
			t.Run(fmt.Sprint("bolt seed ", seed), func(t *testing.T) { runHistory(t, seed, Bolt) })
		}
	}
}

func runHistory(t *testing.T, seed int, open Opener) {
	h := &history{T: t, Rand: rand.New(rand.NewPCG(uint64(seed), 0)), committed: model{rows: map[rowID]string{}}}
	h.keys = []int{6, 40, 200}[seed%3]
	h.spec = kv.Spec{Name: "s", Path: filepath.Join(t.TempDir(), "s"), EveryChange: seed%4 == 3}
	h.spec.Engine = Opener(func(path string) (Engine, error) {
		engine, err := open(path)
		return tearing{engine, &h.tear}, err
	})
	h.reopen()
	defer func() {
		h.endFlush()
		must(t, h.set.Close(false))
	}()
	for range 1200 {
		switch n := h.IntN(200); {
		case n < 125:
			h.record()
		case n < 130:
			h.compactMemory()
		case n < 150:
			h.sealOrCommit()
		case n < 160:
			h.flushOrEnd()
		case n < 168:
			h.trim()
		case n < 198:
			h.checkGet(h.store.Committed(), h.committed, h.place())
			h.checkScan(h.store.Committed(), &h.committed, h.someRange(), func() {})
		case n < 199:
			h.compact()
		default:
			h.crash()
		}
	}
	h.crash()
}

func (h *history) key() string {
	if n := h.IntN(h.keys); n > 0 {
		start := []string{"", "a\x00\x00", "b\x00\x00"}[n/5%3] // the last two are stems
		return start + fmt.Sprintf("%03d", n) + strings.Repeat("k", []int{0, 0, 0, maxInline - 3, maxInline - 2}[n%5])
	}
	return ""
}

func (h *history) place() rowID {
	segment := []int64{kv.Metadata, max(h.current.floor-1, 0), h.current.floor, h.current.floor, h.current.floor + 1}
	return rowID{segment[h.IntN(len(segment))], h.key()}
}

func (h *history) value() []byte {
	if h.IntN(4) == 0 {
		return nil
	}
	size := h.IntN(3 * maxInline)
	if h.IntN(50) == 0 {
		size += maxPacked - maxInline
	}
	return []byte(strings.Repeat(string(rune('a'+h.IntN(26))), size))
}

func (h *history) someRange() kv.Range {
	r := kv.Range{Segment: h.place().segment, Reverse: h.IntN(3) == 0}
	if h.IntN(2) == 0 {
		r.From = []byte(h.key())
	}
	if h.IntN(2) == 0 {
		r.To = []byte(h.key())
	}
	return r
}

func (h *history) put(at rowID, value []byte) {
	must(h, h.store.Put(at.segment, []byte(at.key), value))
	h.current.put(at, value)
	clear(value) // the store must have its own copy
}

// record does what one input record might, and keeps or undoes it.
func (h *history) record() {
	for range 1 + h.IntN(4) {
		switch at, n := h.place(), h.IntN(400); {
		case n < 100:
			h.put(at, h.value())
		case n < 115:
			for range 30 {
				h.put(rowID{at.segment, h.key()}, h.value())
			}
		case n < 230:
			h.update(at)
		case n < 290:
			h.checkGet(h.store, h.current, at)
		case n < 350:
			h.checkScan(h.store, &h.current, h.someRange(), func() {})
		case n < 399:
			r := h.someRange()
			h.checkScan(h.store, &h.current, r, func() {
				if at := (rowID{r.Segment, h.key()}); h.IntN(2) == 0 {
					h.checkGet(h.store, h.current, at)
				} else {
					h.put(at, h.value())
				}
			})
		default:
			floor := h.current.floor + 1
			h.store.DropBefore(floor)
			h.current.drop(floor)
			h.kept.drop(floor)
		}
	}
	if h.IntN(6) > 0 {
		h.set.Keep()
		h.kept = h.current.clone()
	} else if h.set.Undo() {
		h.current = h.kept.clone()
	} else if h.mayBeSpoiled {
		h.crash()
	} else {
		h.Fatal("Undo failed, though no deferred value was taken")
	}
	h.mayBeSpoiled = false
}

// update changes a value in place through its cell.
func (h *history) update(at rowID) {
	cell, err := h.store.Cell(at.segment, []byte(at.key))
	must(h, err)
	if h.IntN(2) == 0 {
		_, err = cell.Value()
		must(h, err)
	} else {
		h.mayBeSpoiled = h.mayBeSpoiled || h.deferred[at]
	}
	d, _ := cell.Take().(*text)
	if d == nil {
		value, err := cell.Value()
		must(h, err)
		d = &text{string(value)}
	}
	if d.s != h.current.rows[at] {
		h.Fatalf("the cell of %v has %q, want %q", at, d.s, h.current.rows[at])
	}
	d.s = d.s[len(d.s)/4:] + string(rune('A'+h.IntN(26)))
	if h.IntN(2) == 0 {
		must(h, cell.Set([]byte(d.s), d))
	} else {
		must(h, cell.Defer(d))
		h.deferred[at] = true
	}
	h.current.put(at, []byte(d.s))
}

func (h *history) checkGet(r kv.Reader, m model, at rowID) {
	got, err := r.Get(at.segment, []byte(at.key))
	must(h, err)
	want, held := m.rows[at]
	if held != (got != nil) || string(got) != want {
		h.Fatalf("%T.Get(%v) = %q (nil: %t), want %q (nil: %t)", r, at, got, got == nil, want, !held)
	}
	if held && at.segment != kv.Metadata && !slices.Contains(r.Segments(), at.segment) {
		h.Fatalf("%T.Segments() = %v, without %d", r, r.Segments(), at.segment)
	}
}

// checkScan calls meddle in each visit. A key that it adds or deletes may be left out; no other may.
func (h *history) checkScan(reader kv.Reader, m *model, r kv.Range, meddle func()) {
	due := m.keys(r)
	var last *string
	limit, consume := 1+h.IntN(2*h.keys), reader == kv.Reader(h.store) && h.IntN(8) == 0
	must(h, reader.Scan(r, func(k, value []byte) bool {
		key := string(k)
		want, held := m.rows[rowID{r.Segment, key}]
		inOrder := last == nil || key != *last && key < *last == r.Reverse
		if !held || !inOrder || key < string(r.From) || !before(k, r.To) || limit == 0 {
			h.Fatalf("%T.Scan(%+v) visited %q out of turn", reader, r, key)
		}
		if len(due) > 0 && due[0] == key {
			due = due[1:]
		}
		if len(due) > 0 && due[0] < key != r.Reverse {
			h.Fatalf("%T.Scan(%+v) missed %q", reader, r, due[0])
		}
		meddle()
		if consume {
			h.put(rowID{r.Segment, key}, nil)
		}
		if string(value) != want {
			h.Fatalf("%T.Scan(%+v) gave %q for %q, want %q", reader, r, value, key, want)
		}
		due = slices.DeleteFunc(due, func(key string) bool {
			_, held := m.rows[rowID{r.Segment, key}]
			return !held
		})
		last = &key
		limit--
		return limit > 0
	}))
	if limit > 0 && len(due) > 0 {
		h.Fatalf("%T.Scan(%+v) ended before %q", reader, r, due)
	}
}

func (h *history) sealOrCommit() {
	if h.sealed == nil {
		sealed := h.current.clone()
		h.sealed, h.sealedLog = &sealed, new(record.Batch)
		must(h, h.store.Seal(h.sealedLog, 0))
		clear(h.deferred)
		if u := h.set.Usage(); u.Uncommitted != 0 {
			h.Fatalf("after Seal the usage is %+v", u)
		}
		return
	}
	first := int64(-1)
	for r := range h.sealedLog.All() {
		if first < 0 {
			first = h.next
		}
		r.Offset = h.next
		h.log = append(h.log, *r)
		h.next++
	}
	h.next++ // the commit marker
	h.start = max(h.start, h.store.Commit(first, at(h.next)))
	h.log = slices.DeleteFunc(h.log, func(r record.Record) bool { return r.Offset < h.start })
	h.committed, h.sealed = *h.sealed, nil
}

func (h *history) compact() {
	latest := map[string]int64{}
	for _, r := range h.log {
		latest[string(r.Key)] = r.Offset
	}
	h.log = slices.DeleteFunc(h.log, func(r record.Record) bool { return latest[string(r.Key)] != r.Offset })
}

// compactMemory compacts far more often than waste would call for, and checks each segment's books.
func (h *history) compactMemory() {
	for _, g := range h.store.(*store).segments {
		spill := 0
		for c := range g.all {
			spill += c.spillNow()
		}
		equal(h, g.spill, spill)
		if g.compact(); g.wasteful() {
			h.Fatalf("segment %d is wasteful right after a compaction", g.id)
		}
	}
}

func (h *history) flushOrEnd() {
	if h.flush != nil {
		h.endFlush()
		return
	}
	h.set.Hurry(h.IntN(3) == 0)
	if work := h.set.Flush(); work != nil {
		done := make(chan error, 1)
		h.flush, h.tear = done, h.IntN(5) == 0
		go func() { done <- work() }()
	}
}

func (h *history) endFlush() {
	if h.flush == nil {
		return
	}
	err := <-h.flush
	h.flush = nil
	if (err != nil) != h.tear {
		h.Fatalf("the flush gave %v", err)
	}
	h.set.Flushed(err)
}

func (h *history) trim() {
	u := h.set.Usage()
	limit := u.Uncommitted + u.Unflushed + u.Cached*h.Int64N(4)/4
	h.set.Trim(limit)
	if u = h.set.Usage(); u.Uncommitted+u.Unflushed+u.Cached > limit || min(u.Uncommitted, u.Unflushed, u.Cached) < 0 {
		h.Fatalf("after Trim(%d) the usage is %+v", limit, u)
	}
}

func (h *history) crash() {
	h.endFlush()
	must(h, h.set.Err())
	must(h, h.set.Close(h.IntN(4) == 0))
	if u := h.set.Usage(); u != (kv.Usage{}) {
		h.Fatalf("after Close the usage is %+v", u)
	}
	h.reopen()
}

// reopen restores as the task core does: from the checkpoint, or from nothing if that has been purged.
func (h *history) reopen() {
	var err error
	h.set, err = Open([]kv.Spec{h.spec})
	must(h, err)
	h.store = h.set.Store("s")
	if h.store.Checkpoint().Next[0] < h.start {
		must(h, h.set.Wipe("s"))
	}
	batch := new(record.Batch)
	for _, r := range h.log {
		if r.Offset < h.store.Checkpoint().Next[0] {
			continue
		}
		if batch.Append(&r); h.IntN(40) == 0 {
			h.store.Pour(h.IntN(3) > 0)
			must(h, h.store.Replay(batch, at(r.Offset+1)))
			batch = new(record.Batch)
			h.flushOrEnd()
			h.trim()
		}
	}
	must(h, h.store.Replay(batch, at(h.next)))
	for h.store.Poured() {
		_, err := h.store.Committed().Get(kv.Plain, nil)
		wantError(h, err, kv.ErrClosed)
		h.flushOrEnd()
	}
	h.current, h.kept, h.sealed, h.deferred = h.committed.clone(), h.committed.clone(), nil, map[rowID]bool{}
	for segment := kv.Metadata; segment <= h.current.floor+2; segment++ {
		var want []string
		for _, key := range h.committed.keys(kv.Range{Segment: segment}) {
			want = append(want, key+"="+h.committed.rows[rowID{segment, key}])
		}
		equal(h, dump(h, h.store.Committed(), segment), want)
	}
}

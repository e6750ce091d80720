package state

import (
	"bytes"
	"slices"
	"sync"

	"go.etcd.io/bbolt"

	"github.com/levada-streams/levada/internal/model/kv"
)

// run is what memory knows of one bucket: sorted rows of one segment, written once. A row, which
// may be a deletion, overrides those of the segment's older runs.
type run struct {
	id int64
	tally

	// The rest is worked out as the run is written, or checked.
	first, last      []byte
	bytes, deletions int64
	filter           filter // of its keys and their stems; under the engine's lock once readers have the run
	hashes           int64
	lastStem         uint64
	// pending has the hashes of the block under way. Added together, their cache misses overlap.
	pending []uint64
}

// hashesPerRow is the most that a row adds to a filter: its key and its stem.
const hashesPerRow = 2

// newRun returns a run that is about to be told of its rows, which have at most that many hashes.
func newRun(id, hashes int64) *run {
	return &run{id: id, filter: make(filter, filterWords(hashes))}
}

func (r *run) noteRow(key, value []byte) {
	if r.rows++; r.rows == 1 {
		r.first = bytes.Clone(key)
	}
	if value == nil {
		r.deletions++
	}
	r.pending = append(r.pending, filterHash(key))
	r.hashes++
	if s := stem(key); s != nil {
		hash := filterHash(s)
		if r.pending = append(r.pending, hash); hash != r.lastStem {
			r.hashes, r.lastStem = r.hashes+1, hash
		}
	}
}

func (r *run) noteBlock(b *block) {
	r.sum, r.bytes = r.sum+int64(b.sum), r.bytes+int64(len(b.rows))
	r.last = append(r.last[:0], b.last...)
	for _, hash := range r.pending {
		r.filter.add(hash)
	}
	r.pending = r.pending[:0]
}

// finish gives back the part of the filter that the rows did not need.
func (r *run) finish() { r.filter, r.pending = r.filter.folded(filterWords(r.hashes)), nil }

// runCursor is a place in a run, for the length of a transaction.
type runCursor struct {
	run        *run
	blocks     *bbolt.Cursor
	block      block
	at         int
	key, value []byte // a nil key is the end, and a nil value a deletion
	want, past []byte // buffers
}

// runWalk is the memory of one walkRuns, which the next one uses again.
type runWalk struct {
	cursors []runCursor
	tied    []*runCursor // those at the next key
}

var runWalks = sync.Pool{New: func() any { return new(runWalk) }}

func newRunWalk(runs int) *runWalk {
	w, _ := runWalks.Get().(*runWalk)
	w.cursors = slices.Grow(w.cursors[:0], runs)[:runs]
	return w
}

func (w *runWalk) release() {
	for i, c := range w.cursors {
		w.cursors[i] = runCursor{want: c.want, past: c.past}
	}
	runWalks.Put(w)
}

// open puts the cursor at the first row of a range, in the range's order. It may go on past the range.
func (c *runCursor) open(tx *bbolt.Tx, r *run, span kv.Range) error {
	c.want = appendBucketName(c.want[:0], r.id)
	bucket := tx.Bucket(c.want)
	if bucket == nil {
		return damaged("run %d is missing", r.id)
	}
	c.run, c.blocks = r, bucket.Cursor()
	start := span.From
	if span.Reverse {
		if start = span.To; before(r.last, start) {
			start = r.last
		}
	} else if bytes.Compare(start, r.last) > 0 {
		return nil
	}
	if err := c.load(start); err != nil {
		return err
	}
	if c.at = c.block.search(start); span.Reverse && !before(r.last, span.To) {
		c.at--
	}
	return c.read()
}

// load finds the block that answers for key, which is not past the run's last. A block says which keys
// those are, so neither a search that damage has misled nor a lost block goes unnoticed.
func (c *runCursor) load(key []byte) (err error) {
	c.want = appendRowKey(c.want[:0], key)
	k, packed := c.blocks.Seek(c.want)
	if c.block, err = parseBlock(c.run.id, k, packed); err != nil {
		return err
	}
	if bytes.Compare(key, c.block.from) < 0 || bytes.Compare(key, c.block.last) > 0 {
		return damaged("a search ended at the wrong block")
	}
	return nil
}

func (c *runCursor) step(reverse bool) error {
	if c.at++; reverse {
		c.at -= 2
	}
	return c.read()
}

// read takes the row that the cursor is at, which may be just outside its block.
func (c *runCursor) read() error {
	var err error
	switch b := &c.block; {
	case c.at < 0 && len(b.from) == 0, c.at == b.len() && bytes.Equal(b.last, c.run.last):
		c.key, c.value = nil, nil
		return nil
	case c.at < 0:
		err = c.load(b.from[:len(b.from)-1])
		c.at = b.len() - 1
	case c.at == b.len():
		c.past = append(append(c.past[:0], b.last...), 0)
		err = c.load(c.past)
		c.at = 0
	}
	if err == nil {
		c.key, c.value = c.block.row(c.at)
	}
	return err
}

// walkRuns visits the latest row of each key in a range, deletions too, until visit returns false. The runs go from old to new.
func walkRuns(tx *bbolt.Tx, runs []*run, span kv.Range, visit func(key, value []byte) bool) error {
	w := newRunWalk(len(runs))
	defer w.release()
	for i, r := range runs {
		if err := w.cursors[i].open(tx, r, span); err != nil {
			return err
		}
	}
	for {
		if w.tied = nextRows(w.tied[:0], w.cursors, span.Reverse); len(w.tied) == 0 {
			return nil
		}
		c := w.tied[len(w.tied)-1]
		if bytes.Compare(c.key, span.From) < 0 || !before(c.key, span.To) || !visit(c.key, c.value) {
			return nil
		}
		for _, c := range w.tied {
			if err := c.step(span.Reverse); err != nil {
				return err
			}
		}
	}
}

// nextRows fills an empty list with the cursors whose key comes first.
func nextRows(tied []*runCursor, cursors []runCursor, reverse bool) []*runCursor {
	for i := range cursors {
		c, order := &cursors[i], 0
		if c.key == nil {
			continue
		}
		if len(tied) > 0 {
			order = bytes.Compare(c.key, tied[0].key)
		}
		if order == 0 {
			tied = append(tied, c)
		} else if order < 0 != reverse {
			tied = append(tied[:0], c)
		}
	}
	return tied
}

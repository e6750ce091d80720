package delta

import (
	"bytes"
	"slices"

	"github.com/levada-streams/levada/internal/model/kv"
	"github.com/levada-streams/levada/internal/model/layout"
)

// Bound is one end of a frame. At most one field is set.
type Bound struct {
	// Rows is how many rows it lies after the current one, or before that if it is negative.
	Rows             int64
	Unbounded, Peers bool
	// Range appends the sort key at which it lies for a row.
	Range func(dst []byte, r Row) ([]byte, error)
}

// firstToReach returns the key of the first entry before a changed one whose bound lies at or after that.
func (o *sorter) firstToReach(b Bound, partition, changed []byte) (first []byte, err error) {
	if b.Peers {
		return peersOf(changed), nil
	} else if b.Rows <= 0 && b.Range == nil {
		return changed, nil
	}
	first = changed
	err = o.each(kv.Range{From: partition, To: changed, Reverse: true}, func(e *entry) (bool, error) {
		if b.Range == nil {
			first, b.Rows = e.key, b.Rows-1
			return b.Rows > 0, nil
		}
		at, err := b.Range(partition, e.row)
		if err != nil || bytes.Compare(at, peersOf(changed)) < 0 {
			return false, err
		}
		first = e.key
		return true, nil
	})
	return first, err
}

// edge follows a bound along a walk.
type edge struct {
	Bound
	// ends says that it is the frame's end, and not its start.
	ends bool
	// at is the least key in the frame if it is the start, and else the least that is above it.
	at []byte

	// row is the key of the entry that lies Rows away, or nil if there is none. short is how many rows there are too few for that.
	row   []byte
	short int64
}

// move places the edge for an entry: the first of its walk, or the one after the last.
func (g *edge) move(w *walk, e *entry) (err error) {
	switch {
	case g.Unbounded && g.ends:
		g.at = w.end
	case g.Unbounded:
		g.at = w.partition
	case g.Peers || g.Range != nil:
		if g.at = peersOf(e.key); g.Range != nil {
			g.at, err = g.Range(w.partition, e.row)
		}
		if g.ends {
			g.at = afterAll(g.at)
		}
	default:
		switch err = g.count(w, e); {
		case g.row == nil && g.Rows < 0:
			g.at = w.partition
		case g.row == nil:
			g.at = w.end
		case g.ends:
			g.at = layout.Successor(g.row)
		default:
			g.at = g.row
		}
	}
	return err
}

// count finds the entry that lies Rows away. Only the first of a walk has to go all the way.
func (g *edge) count(w *walk, e *entry) error {
	var r kv.Range
	switch {
	case g.Rows == 0:
		g.row = e.key
		return nil
	case g.at == nil && g.Rows < 0:
		r, g.short = kv.Range{From: w.partition, To: e.key, Reverse: true}, -g.Rows
	case g.at == nil:
		r, g.short = kv.Range{From: layout.Successor(e.key), To: w.end}, g.Rows
	case g.row != nil:
		r, g.short = kv.Range{From: layout.Successor(g.row), To: w.end}, 1
	case g.Rows < 0 && g.short == 1:
		r = kv.Range{From: w.partition, To: w.end}
	default:
		g.short = max(g.short-1, 1)
		return nil
	}
	g.row = nil
	return w.store.Scan(r, func(key, _ []byte) bool {
		if g.short--; g.short == 0 {
			g.row = slices.Clone(key)
		}
		return g.short > 0
	})
}

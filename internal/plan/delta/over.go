package delta

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/levada-streams/levada/internal/model/kv"
	"github.com/levada-streams/levada/internal/model/layout"
)

// Over computes window functions.
//
// Each copy of a row is stored in its partition's order, with its results. A change only stores or deletes its row, and leaves a
// chore at the first row that it can affect. The chore walks on from there, works out each row from the one before it, and
// ends once it is out of the change's reach and finds a row as it was.
type Over struct {
	// Per is nil if there is one partition.
	Per func(Row) (string, error)
	// Order appends bytes that sort as the rows do. No row's start with another's, or with 0xff.
	Order func(dst []byte, r Row) ([]byte, error)
	Calls []Call
	// Value is given an object of the calls' results. It may return no row.
	Value func(r, results Row) (Row, error)
	// Window may be nil.
	Window WindowEnd

	// ceiling, if set, is where numbers stop growing, so that a change before it does not renumber all the rows after it.
	ceiling int64
	// forgets says that a row which has reached the ceiling will never be needed again.
	forgets bool
}

// MaxOrder is the most bytes that a row's sort key may have, since it is part of a store's key.
const MaxOrder = 30_000

// Over adds o.
func (b Builder) Over(name string, o Over, in Flow) Flow {
	return b.stateful(name, overKind, func(t *task) operator { return &sorter{task: t, Over: o} },
		b.exchangeBy(name, in, addressing{route: by(o.Per), window: o.Window}))
}

// peersSegment has, for Rank, how many rows there are with each sort key. The rows are in kv.Plain.
const peersSegment = 1

// copySize is the length of the number that tells the copies of a row apart.
const copySize = 8

// entry is one copy of a row. Its key is its partition, its sort key, its id and the number of the copy.
type entry struct {
	key []byte
	row Row
	// results is empty until a chore has got here. Until then, replaces may be the output of the row that this one was.
	results, replaces Row
	// memo has, for each call, what the next row needs to know.
	memo []byte
}

func parseEntry(key, stored []byte) (*entry, error) {
	p := parts{rest: stored}
	return &entry{key: bytes.Clone(key), row: p.row(), results: p.row(), replaces: p.row(), memo: bytes.Clone(p.rest)}, p.err
}

// peersOf returns the prefix that an entry's key shares with those that tie with it.
func peersOf(key []byte) []byte { return slices.Clip(key[:len(key)-idSize-copySize]) }

type sorter struct {
	*task
	Over
	buf []byte
}

func (o *sorter) apply(_ int, key []byte, c Change) error {
	partition := slices.Clip(layout.AppendKey([]byte{'p'}, key))
	shown, err := o.remove(partition, c.Was)
	if err != nil {
		return err
	}
	prefix, refusal := o.admit(partition, c.Now)
	if prefix == nil {
		return o.emit(Change{shown, refusal})
	}
	last, err := o.lastCopy(prefix)
	if err != nil {
		return err
	}
	e, number := &entry{row: c.Now, replaces: shown}, uint64(0)
	if last != nil {
		number = binary.BigEndian.Uint64(last.key[len(prefix):]) + 1
	}
	if e.key = binary.BigEndian.AppendUint64(prefix, number); len(e.row)+len(shown) > MaxRow {
		e.replaces, err = "", o.emit(Change{Was: shown})
	}
	return cmp.Or(err, o.save(e), o.changed(partition, e.key, 1))
}

// remove deletes a copy of a row, and returns what has been emitted for that.
func (o *sorter) remove(partition []byte, r Row) (shown Row, err error) {
	prefix, refusal := o.admit(partition, r)
	if prefix == nil {
		return refusal, nil
	}
	e, err := o.lastCopy(prefix)
	if e == nil {
		return "", err
	}
	return o.shown(e), cmp.Or(o.store.Put(kv.Plain, e.key, nil), o.changed(partition, e.key, -1))
}

// admit returns the prefix of the keys of a row's copies. For a row on which any call would fail it returns the failure instead.
func (o *sorter) admit(partition []byte, r Row) (prefix []byte, refusal Row) {
	if r == "" {
		return nil, ""
	}
	prefix, err := o.Order(partition, r)
	if size := len(prefix) - len(partition); err == nil && size > MaxOrder {
		err = fmt.Errorf("a row's sort key has %d bytes, and the limit is %d", size, MaxOrder)
	}
	for i := range o.Calls {
		err = cmp.Or(err, o.Calls[i].check(r))
	}
	if err != nil {
		return nil, failure(o.Step, err)
	}
	return appendID(prefix, r), ""
}

func (o *sorter) lastCopy(prefix []byte) (*entry, error) {
	return o.first(kv.Range{From: prefix, To: afterAll(prefix), Reverse: true})
}

// first returns the first entry of a range, or nil.
func (o *sorter) first(r kv.Range) (found *entry, err error) {
	err = o.each(r, func(e *entry) (bool, error) {
		found = e
		return false, nil
	})
	return found, err
}

func (o *sorter) each(r kv.Range, visit func(*entry) (more bool, err error)) error {
	if bytes.Compare(r.From, r.To) >= 0 {
		return nil
	}
	return scan(o.store, r, func(key, stored []byte) (bool, error) {
		e, err := parseEntry(key, stored)
		if err != nil {
			return false, err
		}
		return visit(e)
	})
}

func (o *sorter) save(e *entry) error {
	o.buf = append(appendTexts(o.buf[:0], e.row, e.results, e.replaces), e.memo...)
	return o.store.Put(kv.Plain, e.key, o.buf)
}

// shown returns the output that stands for an entry.
func (o *sorter) shown(e *entry) Row {
	if e.results == "" {
		return e.replaces
	} else if failed(e.results) {
		return e.results
	}
	return o.outcome(o.Value(e.row, e.results))
}

func (o *sorter) countsPeers() bool {
	return slices.ContainsFunc(o.Calls, func(c Call) bool { return c.Numbering == Rank })
}

// changed leaves the chores for an entry that has come, or gone if by is negative.
func (o *sorter) changed(partition, key []byte, by int64) error {
	from := key
	for i := range o.Calls {
		for _, b := range [...]Bound{o.Calls[i].From, o.Calls[i].To} {
			reached, err := o.firstToReach(b, partition, key)
			if err != nil {
				return err
			} else if bytes.Compare(reached, from) < 0 {
				from = reached
			}
		}
		if o.Calls[i].To.Unbounded {
			from = partition
		}
	}
	if o.countsPeers() { // the rank of the rows after its peers changes, though theirs stays
		after := afterAll(peersOf(key))
		_, err := addCount(o.store, peersSegment, peersOf(key), by)
		if err := cmp.Or(err, o.mark(after, after)); err != nil {
			return err
		}
	}
	return o.mark(from, key)
}

// mark leaves a chore that starts at one key, for changes up to another.
func (o *sorter) mark(from, until []byte) error {
	other, err := o.chores.Get(0, from)
	if err != nil || bytes.Compare(other, until) >= 0 {
		return err
	}
	return o.leave(from, until)
}

func (o *sorter) resume(from, until []byte) error {
	key, rest, err := layout.CutKey(nil, from)
	if err := cmp.Or(err, o.enter(key)); err != nil {
		return err
	}
	w, err := o.walkFrom(slices.Clip(from[:len(from)-len(rest)]), from)
	if err != nil {
		return err
	}
	return o.each(kv.Range{From: from, To: w.end}, func(e *entry) (bool, error) {
		if o.spent > Stride {
			return false, o.mark(e.key, until)
		}
		o.spend(e.row)
		if until, err = o.absorb(until, peersOf(e.key), e.key); err != nil {
			return false, err
		}
		results, memo, err := w.step(e)
		if err != nil {
			return false, err
		} else if results == e.results && bytes.Equal(memo, e.memo) {
			return !w.beyond(until), nil
		}
		return true, o.update(e, results, memo, w.atCeiling())
	})
}

// absorb takes over the chores that start where a walk has got to, and returns the last change that it now has to pass.
func (o *sorter) absorb(until []byte, starts ...[]byte) ([]byte, error) {
	for _, start := range starts {
		other, err := o.chores.Get(0, start)
		if bytes.Compare(other, until) > 0 {
			until = bytes.Clone(other)
		}
		if other != nil {
			err = o.chores.Remove(0, start)
		}
		if err != nil {
			return nil, err
		}
	}
	return until, nil
}

func (o *sorter) update(e *entry, results Row, memo []byte, atCeiling bool) error {
	updated := &entry{key: e.key, row: e.row, results: results, memo: memo}
	if results != e.results {
		if err := o.emit(Change{o.shown(e), o.shown(updated)}); err != nil {
			return err
		}
	}
	if !o.forgets || !atCeiling {
		return o.save(updated)
	}
	if o.countsPeers() {
		if _, err := addCount(o.store, peersSegment, peersOf(e.key), -1); err != nil {
			return err
		}
	}
	return o.store.Put(kv.Plain, e.key, nil)
}

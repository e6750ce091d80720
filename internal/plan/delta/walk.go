package delta

import (
	"bytes"
	"cmp"
	"slices"
	"strconv"

	"github.com/levada-streams/levada/internal/lang/aggregate"
	"github.com/levada-streams/levada/internal/lang/jsonval"
	"github.com/levada-streams/levada/internal/model/kv"
	"github.com/levada-streams/levada/internal/model/layout"
)

// Numbering is a way to number rows that are in order. The zero value is none.
type Numbering int

// The numberings.
const (
	RowNumber Numbering = iota + 1
	Rank
	DenseRank
)

func (n Numbering) String() string { return [...]string{"", "row_number", "rank", "dense_rank"}[n] }

// Call is one window function: a Numbering, or else the Field over a frame.
type Call struct {
	Numbering Numbering
	// Field must need no collection. First and Last give the input of the frame's first and last row, null or not.
	aggregate.Field
	Input    func(Row) (aggregate.Input, error)
	From, To Bound
	// Default, if set, gives the result of First and Last for a row whose frame is empty.
	Default func(Row) (Row, error)
}

func (c *Call) picks() bool { return c.Function == aggregate.First || c.Function == aggregate.Last }

func (c *Call) single(r Row) (aggregate.State, error) {
	return single(aggregate.Fields{c.Field}, func(int) (aggregate.Input, error) { return c.Input(r) })
}

// check returns the error that a row would cause in any frame.
func (c *Call) check(r Row) error {
	if c.Numbering != 0 {
		return nil
	}
	_, err := c.single(r)
	for _, b := range [...]Bound{c.From, c.To} {
		if b.Range != nil && err == nil {
			_, err = b.Range(nil, r)
		}
	}
	return err
}

// walk works out the results of one entry after another.
type walk struct {
	*sorter
	// partition and end are the keys between which its entries lie.
	partition, end []byte
	// last is the entry that the windows are at, or nil.
	last    *entry
	windows []window
}

// window is a call at one entry.
type window struct {
	*Call
	number   int64
	from, to edge
	// state is that of the frame, or nil if it is not known.
	state aggregate.State
}

// walkFrom returns a walk that is at the last entry before a key.
func (o *sorter) walkFrom(partition, key []byte) (w *walk, err error) {
	w = &walk{sorter: o, partition: partition, end: afterAll(partition)}
	for i := range o.Calls {
		c := &o.Calls[i]
		w.windows = append(w.windows, window{Call: c, from: edge{Bound: c.From}, to: edge{Bound: c.To, ends: true}})
	}
	if w.last, err = o.first(kv.Range{From: partition, To: key, Reverse: true}); w.last == nil {
		return w, err
	}
	memo := parts{rest: w.last.memo}
	for i := range w.windows {
		win := &w.windows[i]
		win.number = memo.number()
		if state := memo.bytes(); len(state) > 0 {
			win.state, err = aggregate.Decode(state)
		}
		if err := cmp.Or(memo.err, err, win.from.move(w, w.last), win.to.move(w, w.last)); err != nil {
			return nil, err
		}
	}
	return w, nil
}

// step moves on to the next entry, and returns what it is to store. It may take a store's error for the row's: the task
// ends on that all the same.
func (w *walk) step(e *entry) (results Row, memo []byte, err error) {
	object := []byte{'{'}
	var failing error
	for i := range w.windows {
		win := &w.windows[i]
		from, to := win.from.at, win.to.at
		if err := cmp.Or(win.from.move(w, e), win.to.move(w, e)); err != nil {
			return "", nil, err
		}
		var member Row
		var state []byte
		switch {
		case win.Numbering != 0:
			err = w.number(win, e)
			member = jsonval.Quote(win.Name) + ":" + Row(strconv.FormatInt(win.number, 10))
		case win.picks():
			member, err = w.pick(win, e)
			member = jsonval.Quote(win.Name) + ":" + member
		default:
			member, state, err = w.total(win, from, to)
		}
		failing, object, memo = cmp.Or(failing, err), append(append(object, member...), ','), appendTexts(appendNumbers(memo, win.number), state)
	}
	w.last = e
	return w.outcome(limited(Row(bytes.TrimSuffix(object, []byte{','}))+"}", failing)), memo, nil
}

func (w *walk) number(win *window, e *entry) (err error) {
	more := int64(1)
	switch {
	case w.last == nil || win.Numbering == RowNumber:
	case bytes.Equal(peersOf(w.last.key), peersOf(e.key)):
		more = 0
	case win.Numbering == Rank:
		more, err = countAt(w.store, peersSegment, peersOf(w.last.key))
	}
	if win.number += more; w.ceiling > 0 {
		win.number = min(win.number, w.ceiling)
	}
	return err
}

func (w *walk) atCeiling() bool { return w.ceiling > 0 && w.windows[0].number == w.ceiling }

func (w *walk) pick(win *window, e *entry) (Row, error) {
	picked, err := w.first(kv.Range{From: win.from.at, To: win.to.at, Reverse: win.Function == aggregate.Last})
	switch {
	case picked != nil:
		in, err := win.Input(picked.row)
		return cmp.Or(in.Value, jsonval.Null), err
	case win.Default != nil && err == nil:
		return win.Default(e.row)
	}
	return jsonval.Null, err
}

// total returns an aggregate as a member of an object, and its state. The last entry's frame lay between from and to.
func (w *walk) total(win *window, from, to []byte) (member Row, state []byte, err error) {
	if !w.slide(win, from, to) {
		win.state = aggregate.Fields{win.Field}.Empty()
		if err := w.add(win, win.from.at, win.to.at); err != nil {
			win.state = nil
			return "", nil, err
		}
	}
	object, err := aggregate.Fields{win.Field}.Finish(win.state)
	if err != nil {
		return "", nil, err
	}
	state, err = aggregate.Encode(nil, win.state)
	return object[1 : len(object)-1], state, err
}

// slide makes a frame's state from the last one's, if it can. It cannot if, say, the least value leaves.
func (w *walk) slide(win *window, from, to []byte) (slid bool) {
	if win.state == nil || !slices.IsSortedFunc([][]byte{from, win.from.at, to, win.to.at}, bytes.Compare) {
		return false
	}
	slid = true
	err := w.each(kv.Range{From: from, To: win.from.at}, func(e *entry) (bool, error) {
		one, err := win.single(e.row)
		slid = err == nil && win.state.Replace(one, nil)
		return slid, err
	})
	return slid && err == nil && w.add(win, to, win.to.at) == nil
}

func (w *walk) add(win *window, from, to []byte) error {
	return w.each(kv.Range{From: from, To: to}, func(e *entry) (bool, error) {
		one, err := win.single(e.row)
		if err == nil {
			win.state, err = aggregate.Fields{win.Field}.Merge(win.state, one)
		}
		return true, err
	})
}

// beyond reports whether the last entry, and each bound that moves with it, has passed a changed key.
func (w *walk) beyond(changed []byte) bool {
	changed = layout.Successor(changed)
	behind := func(g edge) bool { return !g.Unbounded && bytes.Compare(g.at, changed) <= 0 }
	return bytes.Compare(w.last.key, changed) >= 0 && !slices.ContainsFunc(w.windows, func(win window) bool { return behind(win.from) || behind(win.to) })
}

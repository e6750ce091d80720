package streams

import (
	"bytes"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/kv"
	"github.com/levada-streams/levada/internal/model/layout"
	"github.com/levada-streams/levada/internal/model/record"
)

// heldUpdates keeps, under a prefix of a store, the updates of a table that have not been passed on:
// for each key the last one, and the value that the first replaced.
type heldUpdates struct {
	keys         keyer
	values, olds slot // for a value that is held, and for the one that it replaced
	store        kv.Store
	segment      int64
	prefix       []byte
	next         emitChange
	// deferred puts off encoding an update until it is read, which most never are.
	deferred bool

	keyBuf, valueBuf, buf []byte
}

// The two values have a key each, so that a row that fits in a record can be held.
const heldUpdate, heldOld = 'n', 'o'

func (h *heldUpdates) keyOf(part byte, key []byte) []byte {
	h.keyBuf = append(append(append(h.keyBuf[:0], h.prefix...), part), key...)
	return h.keyBuf
}

// hold takes in an update, and reports whether none was held for its key.
func (h *heldUpdates) hold(key []byte, c change, s stamp) (first bool, err error) {
	cell, err := h.store.Cell(h.segment, h.keyOf(heldUpdate, key))
	if err != nil {
		return false, err
	}
	if first = !cell.Present(); first && c.was != nil {
		if h.valueBuf, err = h.values.append(h.valueBuf[:0], c.was); err != nil {
			return false, err
		}
		if err := h.store.Put(h.segment, h.keyOf(heldOld, key), h.valueBuf); err != nil {
			return false, err
		}
	}
	if h.deferred && len(s.Headers()) == 0 {
		held, _ := cell.Take().(*heldChange)
		if held == nil || held.now == nil {
			held = h.values.newHeld()
		}
		if held.in, held.stamp, held.cause = h, s, *h.keys.at.current; c.now == nil {
			held.now = nil
		} else {
			h.values.copy(held.now, c.now)
		}
		return first, cell.Defer(held)
	}
	if h.buf, err = h.encode(h.buf[:0], c.now, s); err != nil {
		return false, err
	}
	return first, cell.Set(h.buf, nil)
}

func (h *heldUpdates) encode(dst []byte, now ref, s stamp) (_ []byte, err error) {
	update := layout.Waiting{From: s.From, Headers: s.Headers()}
	if now != nil {
		if h.valueBuf, err = h.values.append(h.valueBuf[:0], now); err != nil {
			return nil, err
		}
		update.Value = h.valueBuf
	}
	return update.Append(layout.AppendTime(dst, s.Time)), nil
}

// heldChange is an update that has yet to be encoded, or that has been read back. A deletion has neither form of the value.
type heldChange struct {
	in      *heldUpdates
	now     ref
	encoded []byte
	stamp   stamp
	cause   graph.Current
}

func (c *heldChange) Encode(dst []byte) ([]byte, error) {
	return c.in.encode(dst, c.now, c.stamp)
}

func (c *heldChange) Touch() int64 { return c.stamp.Time }

func (c *heldChange) Blame(err error) error { return &graph.BlamedError{At: c.cause, Err: err} }

// free reports whether no update is held for a key.
func (h *heldUpdates) free(key []byte) (bool, error) {
	stored, err := h.store.Get(h.segment, h.keyOf(heldUpdate, key))
	return stored == nil, err
}

// old returns the value that a key had before the updates that are held for it.
func (h *heldUpdates) old(key []byte) (ref, error) {
	stored, err := h.store.Get(h.segment, h.keyOf(heldOld, key))
	if err != nil {
		return nil, err
	}
	return h.olds.maybe(stored)
}

// release passes on a key's update, if one is held, as a unit of its own. If that is skipped, the update is gone.
func (h *heldUpdates) release(key []byte) error {
	pass, err := h.takeOut(key)
	if pass == nil {
		return err
	}
	return h.keys.at.Attempt(pass)
}

// passIfOther passes on a key's update, within the current unit, if it is a deletion and the next is not, or the reverse.
func (h *heldUpdates) passIfOther(key []byte, present bool) error {
	stored, err := h.store.Get(h.segment, h.keyOf(heldUpdate, key))
	if stored == nil {
		return err
	}
	if _, w, err := parseHeld(stored); err != nil || (w.Value != nil) == present {
		return err
	}
	pass, err := h.takeOut(key)
	if err == nil {
		err = pass()
	}
	h.keys.at.enter()
	return err
}

func parseHeld(update []byte) (time int64, w layout.Waiting, err error) {
	if time, update, err = layout.CutTime(update); err == nil {
		w, err = layout.ParseWaiting(update)
	}
	return time, w, err
}

// takeOut deletes what is held for a key, and returns the function that passes it on, or nil if there was nothing.
func (h *heldUpdates) takeOut(key []byte) (pass func() error, err error) {
	update, err := h.takeUpdate(key)
	if update == nil {
		return nil, err
	}
	old, err := h.take(heldOld, key)
	if err != nil {
		return nil, err
	}
	return func() error {
		h.keys.at.enter()
		var c change
		k, err := h.keys.decode(key)
		if err != nil {
			return err
		}
		if c.was, err = h.olds.maybe(old); err != nil {
			return err
		}
		if c.now = update.now; update.encoded != nil {
			if c.now, err = h.values.parse(update.encoded); err != nil {
				return err
			}
		}
		s := update.stamp
		return h.next(k, c, stamp{Time: s.Time, PartitionTime: record.NoTime, From: s.From}.WithHeaders(s.Headers()))
	}, nil
}

// takeUpdate deletes the update that is held for a key, and returns it or nil.
func (h *heldUpdates) takeUpdate(key []byte) (*heldChange, error) {
	if h.deferred {
		cell, err := h.store.Cell(h.segment, h.keyOf(heldUpdate, key))
		if err != nil {
			return nil, err
		}
		if held, ok := cell.Take().(*heldChange); ok {
			return held, cell.Set(nil, nil)
		}
	}
	stored, err := h.take(heldUpdate, key)
	if stored == nil || err != nil {
		return nil, err
	}
	time, w, err := parseHeld(stored)
	if err != nil {
		return nil, err
	}
	return &heldChange{encoded: w.Value, stamp: stamp{Time: time, From: w.From}.WithHeaders(w.Headers)}, nil
}

// take deletes one part of what is held, and returns a copy.
func (h *heldUpdates) take(part byte, key []byte) ([]byte, error) {
	key = h.keyOf(part, key)
	stored, err := h.store.Get(h.segment, key)
	if stored == nil {
		return nil, err
	}
	return bytes.Clone(stored), h.store.Put(h.segment, key, nil)
}

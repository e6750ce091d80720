package streams

import "github.com/levada-streams/levada/internal/model/layout"

// A window's collection lies in the window's segment, and goes with that. So do those that sessions and sliding windows leave behind.

// collect adds a record to the collection of a window, or of its draft.
func (o *windowing) collect(in layout.Windows, r *arrival, w layout.Window) error {
	if o.sums.collections == nil {
		return nil
	}
	segment, stored := o.locate(in, r.bytes, w)
	return o.sums.collections.change(segment, stored, nil, r.value)
}

// moveCollection gives a session's values to the one that replaces it. That takes one write, unless that has some already
// or lies in another segment.
func (o *windowing) moveCollection(key []byte, from, to layout.Window) error {
	c := o.sums.collections
	if c == nil || from == to {
		return nil
	}
	was, stored := o.locate(o.layout, key, from)
	id, err := c.stored.Detach(was, stored)
	if id == nil {
		return err
	}
	segment, stored := o.locate(o.layout, key, to)
	if own, err := c.stored.ID(segment, stored); err != nil {
		return err
	} else if own == nil && segment == was {
		return c.stored.Attach(segment, stored, id)
	}
	into, err := c.stored.Open(segment, stored)
	if err != nil {
		return err
	}
	return c.collector.Merge(into, c.stored.Detached(was, id))
}

// copyCollection returns the id of a copy of one window's collection, which another is to have. It is nil if there is none.
func (o *windowing) copyCollection(in layout.Windows, key []byte, from, to layout.Window) (copied []byte, err error) {
	c := o.sums.collections
	if c == nil {
		return nil, nil
	}
	segment, stored := o.locate(in, key, from)
	id, err := c.stored.ID(segment, stored)
	if id != nil {
		copied, err = c.stored.NewID()
	}
	if copied == nil || err != nil {
		return nil, err
	}
	return copied, c.collector.Merge(c.stored.Detached(in.Segments.Of(to.End), copied), c.stored.Detached(segment, id))
}

// attachCollection takes what copyCollection gave.
func (o *windowing) attachCollection(in layout.Windows, key []byte, w layout.Window, id []byte) error {
	if id == nil {
		return nil
	}
	segment, stored := o.locate(in, key, w)
	return o.sums.collections.stored.Attach(segment, stored, id)
}

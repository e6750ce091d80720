package streams

import (
	"cmp"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/kv"
	"github.com/levada-streams/levada/internal/model/layout"
)

// cover keeps the collection of each key of an Over. A key has one, whichever of its frames is being worked out, so the
// collection holds the records of a range of places, and that is moved to each frame in turn.
type cover struct {
	l           *timeline
	collections *collections
	buf         []byte
}

// covered is the range from one place to another, which is left out.
type covered struct{ from, to place }

func (r covered) has(p place) bool { return !p.Before(r.from) && p.Before(r.to) }

func openCover(l *timeline) *cover {
	c := openTableCollections(l.at, l.store, true)
	if c == nil {
		return nil
	}
	return &cover{l: l, collections: c}
}

// restarts reports whether a frame of all rows may start afresh, and must then be able to take all of them out. c may be nil.
func (c *cover) restarts() bool { return c != nil && c.l.life > 0 }

// endless reports whether the collection keeps the records that have been deleted for their age.
func (c *cover) endless() bool { return c.l.frame.kind == allRows && !c.restarts() }

func (c *cover) get() (r covered, err error) {
	stored, err := c.l.events.Store.Get(coveredSegment, c.l.walk.Key)
	if stored == nil {
		return r, err
	}
	if r.from, stored, err = layout.CutPlace(stored); err == nil {
		r.to, _, err = layout.CutPlace(stored)
	}
	return r, err
}

func (c *cover) put(r covered) error {
	c.buf = layout.AppendPlace(layout.AppendPlace(c.buf[:0], r.from), r.to)
	return c.l.events.Store.Put(coveredSegment, c.l.walk.Key, c.buf)
}

func (c *cover) change(e *event, joins bool) error {
	var old ref
	now, err := c.l.values.parse(e.Value)
	if err != nil {
		return err
	}
	if !joins {
		old, now = now, nil
	}
	ordered, ok := c.collections.collector.(graph.FrameCollector)
	if !ok {
		return c.collections.change(kv.Plain, c.l.walk.Key, old, now)
	}
	collection, err := c.collections.of(kv.Plain, c.l.walk.Key)
	if err != nil {
		return err
	}
	c.buf = layout.AppendPlace(c.buf[:0], e.Place)
	return ordered.ChangeAt(collection, old, now, c.buf)
}

func (c *cover) summarize(sum ref) error { return c.collections.summarize(kv.Plain, c.l.walk.Key, sum) }

// moveTo moves the range some way towards the frame from first to last, and reports whether it has got there.
func (c *cover) moveTo(first place, last *event) (done bool, err error) {
	r, err := c.get()
	if err != nil {
		return false, err
	}
	want, left := covered{first, last.Next()}, sweepStep
	if c.endless() {
		want.from = place{}
	}
	// up and down move one bound to a place. The records that it passes join the collection, or leave it.
	up := func(bound *place, to place, joins bool) {
		if err != nil || left == 0 || !bound.Before(to) {
			return
		}
		err = c.l.events.From(*bound, func(e *event) (bool, error) {
			if !e.Before(to) {
				return false, nil
			}
			*bound, left = e.Next(), left-1
			return left > 0, c.change(e, joins)
		})
		if left > 0 {
			*bound = to
		}
	}
	down := func(bound *place, to place, joins bool) {
		if err != nil || left == 0 || !to.Before(*bound) {
			return
		}
		err = c.l.events.Back(*bound, to, func(e *event) (bool, error) {
			*bound, left = e.Place, left-1
			return left > 0, c.change(e, joins)
		})
		if left > 0 {
			*bound = to
		}
	}
	if !r.from.Before(want.to) || !want.from.Before(r.to) { // the records in between need not come and go
		if up(&r.from, r.to, false); r.from == r.to {
			r = covered{want.from, want.from}
		}
	}
	up(&r.to, want.to, true)
	down(&r.from, want.from, true)
	up(&r.from, want.from, false)
	down(&r.to, want.to, false)
	return r == want, cmp.Or(err, c.put(r))
}

func (c *cover) added(e *event) error {
	if r, err := c.get(); err != nil || !r.has(e.Place) {
		return err
	}
	return c.change(e, true)
}

func (c *cover) removed(e *event, aged bool) error {
	r, err := c.get()
	switch keeps := aged && c.endless(); {
	case err != nil:
		return err
	case keeps && !r.has(e.Place):
		r.to = e.Next()
		return cmp.Or(c.change(e, true), c.put(r))
	case !keeps && r.has(e.Place):
		return c.change(e, false)
	}
	return nil
}

func (c *cover) forget() error {
	return cmp.Or(c.l.events.Store.Put(coveredSegment, c.l.walk.Key, nil), c.collections.discard(c.l.walk.Key))
}

package streams

import (
	"cmp"
	"slices"

	"github.com/levada-streams/levada/internal/model/layout"
)

// slider adds records to sliding windows.
//
// A new window begins as a copy of its neighbour, which may be closed, and a closed window's result must not
// change. So what an out-of-order record would do to closed windows it does to drafts of them, and
// every open window holds exactly the records that were taken between its bounds.
type slider struct {
	*windowing

	near   []layout.Neighbour
	drafts []int64 // the starts of those that have one
	slides []layout.Slide
	copies []windowCopy
}

// windowCopy is what a new window begins with. Both parts may be nil.
type windowCopy struct {
	row        *row
	collection []byte
}

func (o *slider) add(r *arrival) (late bool, err error) {
	time, closed := r.stamp.Time, r.closed
	if time+o.size <= closed {
		return true, nil
	}
	if err := o.findNeighbours(r); err != nil {
		return false, err
	}
	o.slides = layout.Slides(o.slides[:0], o.near, time, o.size)
	// Copies are made first, before the record changes their originals.
	o.copies = slices.Grow(o.copies[:0], len(o.slides))[:len(o.slides)]
	defer clear(o.copies)
	for i, slide := range o.slides {
		if slide.From >= 0 && !o.inPlace(r, slide) {
			if o.copies[i], err = o.latest(r, o.window(o.near[slide.From].Start), o.window(slide.Start)); err != nil {
				return false, err
			}
		}
	}
	for i, slide := range o.slides {
		if o.inPlace(r, slide) {
			err = o.addTo(r, o.window(slide.Start))
		} else {
			err = o.write(r, slide, o.copies[i])
		}
		if err != nil {
			return false, err
		}
	}
	return max(time, o.size) <= closed, nil
}

func (o *slider) window(start int64) layout.Window {
	return layout.Window{Start: start, End: start + o.size}
}

// inPlace reports whether a slide only adds the record to an open window that exists.
func (o *slider) inPlace(r *arrival, s layout.Slide) bool {
	return s.From >= 0 && o.near[s.From].Start == s.Start && s.Start+o.size > r.closed && !slices.Contains(o.drafts, s.Start)
}

// findNeighbours lists the windows around a record. A draft stands in for its window.
func (o *slider) findNeighbours(r *arrival) error {
	o.near = o.near[:0]
	first, last := layout.SlidingReach(r.stamp.Time, o.size)
	first, last = first+o.size, last+o.size
	note := func(w layout.Window, row layout.Row) bool {
		o.near = append(o.near, layout.Neighbour{Start: w.Start, Latest: row.Time})
		return true
	}
	if err := o.layout.Drafts().Scan(o.sums, r.bytes, first, last, note); err != nil {
		return err
	}
	o.drafts = o.drafts[:0]
	for _, draft := range o.near {
		o.drafts = append(o.drafts, draft.Start)
	}
	err := o.layout.Scan(o.sums, r.bytes, first, last, note)
	if len(o.drafts) > 0 {
		slices.SortStableFunc(o.near, func(a, b layout.Neighbour) int { return cmp.Compare(a.Start, b.Start) })
		o.near = slices.CompactFunc(o.near, func(a, b layout.Neighbour) bool { return a.Start == b.Start })
	}
	return err
}

// latest returns a copy of a window's draft, or else of the window, for another one to begin with.
func (o *slider) latest(r *arrival, w, other layout.Window) (c windowCopy, err error) {
	in := o.layout
	if slices.Contains(o.drafts, w.Start) {
		in = in.Drafts()
	}
	if c.row, err = o.sums.get(o.locate(in, r.bytes, w)); err == nil {
		c.collection, err = o.copyCollection(in, r.bytes, w, other)
	}
	return c, err
}

// write makes a new window, or a draft of a closed one.
func (o *slider) write(r *arrival, s layout.Slide, from windowCopy) error {
	w, in, now := o.window(s.Start), o.layout, from.row
	drafted := w.End <= r.closed || slices.Contains(o.drafts, w.Start)
	if drafted {
		in = in.Drafts()
	}
	err := o.attachCollection(in, r.bytes, w, from.collection)
	if s.Adds && err == nil {
		o.keys.at.enter()
		if now, err = o.sums.folded(r.key, now, r.value, r.stamp.Time); err == nil {
			err = o.collect(in, r, w)
		}
	}
	if err != nil {
		return err
	}
	if now.from = 0; !drafted {
		return o.replace(r, w, now, nil, now.time)
	}
	if err := o.put(in, r.bytes, w, now); err != nil || w.End <= r.closed {
		return err
	}
	// The window was closed to a record from a partition that is further on, but is open to this one.
	if row, err := o.sums.Get(o.locate(o.layout, r.bytes, w)); row != nil {
		return o.addTo(r, w)
	} else if err != nil {
		return err
	}
	id, err := o.copyCollection(in, r.bytes, w, w)
	return cmp.Or(err, o.attachCollection(o.layout, r.bytes, w, id), o.replace(r, w, now, nil, now.time))
}

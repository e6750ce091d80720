package layout

import (
	"cmp"
	"slices"
)

// FirstHop returns the start of the first window that holds time, when windows of a size start every
// advance from 0 and leave their end out. The others follow at each advance, up to time.
func FirstHop(time, size, advance int64) int64 {
	return max(time-size+advance, 0) / advance * advance
}

// Neighbour is a sliding window that exists.
type Neighbour struct {
	Start  int64
	Latest int64 // the time of its latest record
}

// Slide is what a record does to one sliding window.
type Slide struct {
	Start int64
	// From is the index of the neighbour whose aggregate, as it was before the record, the window
	// begins with: its own if it exists. It is -1 if the window begins empty.
	From int
	// Adds says that the record is in the window.
	Adds bool
}

// SlidingReach returns the first and last start of the windows that Slides must be shown.
func SlidingReach(time, size int64) (first, last int64) { return time - 2*size, time + 1 }

// Slides appends what a record does to its key's sliding windows, in the order of Kafka Streams' updates.
// near lists, in order, those within SlidingReach.
//
// A window includes both its bounds. There is one that ends at each record (or starts at 0, if that is later), and
// one that starts just after each record, unless it would be empty. So contents change only where
// a window exists, and a new window can begin as a copy of the one before it.
func Slides(dst []Slide, near []Neighbour, time, size int64) []Slide {
	own := max(time-size, 0)
	// atOrBefore returns the index of the last neighbour that starts no later than start.
	atOrBefore := func(start int64) (i int, exact bool) {
		i, exact = slices.BinarySearchFunc(near, start, func(n Neighbour, start int64) int { return cmp.Compare(n.Start, start) })
		if !exact {
			i--
		}
		return i, exact
	}
	before, ownExists := atOrBefore(own)
	last, _ := atOrBefore(time)

	first := len(dst)
	for i := before + 1; i <= last; i++ {
		dst = append(dst, Slide{near[i].Start, i, true})
	}
	ownSlide, early := Slide{own, -1, true}, time < size
	followsOne := before >= 0 && near[before].Latest >= own
	if followsOne {
		ownSlide.From = before
	}
	if !early {
		if slices.Reverse(dst[first:]); ownExists {
			dst = append(dst, ownSlide)
		}
	}
	afterThis := func() {
		if _, exists := atOrBefore(time + 1); !exists && last >= 0 && near[last].Latest > time {
			dst = append(dst, Slide{time + 1, last, false})
		}
	}
	if early {
		afterThis()
	}
	if followsOne && near[before].Latest < time { // the window after the previous record is no longer empty
		if _, exists := atOrBefore(near[before].Latest + 1); !exists {
			dst = append(dst, Slide{near[before].Latest + 1, -1, true})
		}
	}
	if early || !ownExists {
		dst = append(dst, ownSlide)
	}
	if !early {
		afterThis()
	}
	return dst
}

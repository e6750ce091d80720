package layout

import "slices"

// Segments divides time among a store's segments. Its value is the width of one, in milliseconds.
// The width decides where a row is stored, so it belongs in the store's graph.Layout.
type Segments int64

// narrowestSegment keeps drops rare when the retention is short: each one is logged.
const narrowestSegment = 60_000

// SegmentsFor returns the division for data that is kept for retention milliseconds. A search visits about
// three segments, and a store holds up to half as much again as it must, or a minute more.
func SegmentsFor(retention int64) Segments {
	return Segments(max(retention/2, narrowestSegment))
}

// NarrowSegmentsFor is SegmentsFor for windows of a size that are looked up one by one, so that no record visits more
// segments when there are more. Those that are open then share few segments with those that are merely kept.
func NarrowSegmentsFor(retention, size int64) Segments {
	const most = 32
	return SegmentsFor(min(retention, 2*max(size, retention/most)))
}

// Of returns the segment of a time. Times before 1970, record.NoTime among them, are in segment 0.
// DropBefore(Of(t)) keeps all that is at t or later.
func (s Segments) Of(time int64) int64 { return max(time, 0) / int64(s) }

// Between returns the part of live, a store's ordered list of segments, that may hold
// times from one to another, both included.
func (s Segments) Between(live []int64, from, to int64) []int64 {
	first, _ := slices.BinarySearch(live, s.Of(from))
	end, _ := slices.BinarySearch(live, s.Of(to)+1)
	return live[first:max(first, end)]
}

package graph

// A Collection is an ordered map that one aggregate has beside its row, for what would not fit in that: say each distinct value.
// A nil value means that there is none. Bytes are lent as kv.Store lends them.
type Collection interface {
	Get(key []byte) ([]byte, error)
	Put(key, value []byte) error
	// Scan visits the keys from one, which is included, to another, until visit returns false.
	Scan(from, to []byte, reverse bool, visit func(key, value []byte) bool) error
}

// A Collector keeps the collections of one operator's aggregates. The operator's fold never sees them, since a fold may
// be repeated on copies of a row. Its arguments are pointers to the operator's values and aggregates.
type Collector interface {
	// Change is called once for each value that leaves an aggregate, joins it, or both; the other is nil.
	// shrinks says whether values can ever leave.
	Change(c Collection, old, now any, shrinks bool) error
	// Merge adds all the values of one collection to another, for sessions and sliding windows. None can leave those.
	Merge(into, from Collection) error
	// Summarize writes to an aggregate what follows from its collection, before the row is stored or emitted.
	Summarize(c Collection, sum any) error
}

// A FrameCollector is a Collector that has to know the order of a frame's values, which join and leave in any.
type FrameCollector interface {
	// ChangeAt is called in place of Change, with bytes that sort as the values do.
	ChangeAt(c Collection, old, now any, place []byte) error
}

// Collect gives a collector to the operator of that name in a *streams.Topology. Package streams sets it.
var Collect func(topology any, name string, c Collector)

// TopologyOf returns the *streams.Topology of a stream or a table. Package streams sets it.
var TopologyOf func(streamOrTable any) any

// StoreOf returns the store of that name in a *streams.Topology, to add to its fingerprint. Package streams sets it.
var StoreOf func(topology any, name string) *Store

// Mistake notes one in a *streams.Topology, at the line of the user's call. Package streams sets it.
var Mistake func(topology any, format string, args ...any)

// IsAllRows reports whether a streams.Frame is of that kind. Package streams sets it.
var IsAllRows func(frame any) bool

// AreSessions reports whether a streams.Windows is of that kind. Package streams sets it.
var AreSessions func(windows any) bool

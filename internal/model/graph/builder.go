package graph

// A Builder adds to a topology operators that are made outside package streams, and joins them to its streams and tables.
type Builder interface {
	Add(n *Node)
	// Claim reserves a name for topics. AddStore claims that of its store.
	Claim(name string)
	AddStore(s *Store)
	// Keeper returns the operator that has been added with the store of that name.
	Keeper(name string) *Node
	// Tap returns an outlet whose children are Replacers. It gives the updates of a table, or the records of a stream
	// and their retractions.
	Tap(streamOrTable any) Outlet
	// Shuffled reports whether a stream has results that may be corrected, and have come through a repartition.
	Shuffled(stream any) bool
	// Revalue points a *streams.Stream at another's records, with new values and where they are. write gets the last value
	// that it made in the task, to change, and then pointers to a key and a value.
	Revalue(into, stream any, write func(to, key, value any, s Stamp) error)
	// JoinWhere gives a *streams.Joiner for a join of streams a test, which gets pointers to two values. A record that passes it with none is alone.
	JoinWhere(joiner any, test func(left, right any) (bool, error))
	// JoinOnce has a *streams.Joiner for a left join of streams give each left record one result, at its own time.
	JoinOnce(joiner any)
	// Standing points a *streams.Stream at another's records, for a sink to topic. Where a correction takes a final window's
	// result away, it adds a record with the value that gone points to. What that needs is kept in a store of that name.
	Standing(into, stream any, name, topic string, gone any)
	// Rekey is Revalue for the keys, and Filter for leaving records out.
	Rekey(into, stream any, write func(to, key, value any, s Stamp) error)
	Filter(into, stream any, keep func(key, value any, s Stamp) (bool, error))
	// Stream points a *streams.Stream at an outlet, which must call its children as Replacers, with no old value.
	Stream(into any, from Outlet)
	// Table is Stream for a *streams.Table, whose store it returns. Each key must be in the task that owns it.
	Table(into any, name string, from Outlet) *Store
}

// A Replacer is told that one value takes the place of another. Its arguments are pointers, lent for the call. Either value may be nil.
type Replacer func(key, was, now any, s Stamp) error

// BuilderOf returns the Builder of a *streams.Topology. Package streams sets it.
var BuilderOf func(topology any) Builder

// OnChanges is the Op of an operator whose final state does not depend on the updates that a row had on the way.
const OnChanges = "OnChanges"

package streams

import (
	"cmp"
	"slices"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/layout"
)

func init() {
	graph.Collect = func(topology any, name string, c graph.Collector) {
		t, _ := topology.(*Topology)
		t.collectors[name] = c
	}
	graph.StoreOf = func(topology any, name string) *graph.Store {
		stores := topology.(*Topology).graph.Stores
		return stores[slices.IndexFunc(stores, func(s *graph.Store) bool { return s.Name == name })]
	}
	graph.Mistake = func(topology any, format string, args ...any) { topology.(*Topology).mistake(format, args...) }
	graph.IsAllRows = func(frame any) bool { return frame.(Frame).kind == allRows }
	graph.AreSessions = func(windows any) bool { return windows.(Windows).shape == sessions }
	graph.TopologyOf = func(streamOrTable any) any {
		if t, ok := streamOrTable.(interface{ erased() *table }); ok {
			return t.erased().flow.topology()
		}
		return streamOrTable.(interface{ erased() *flow }).erased().topology()
	}
}

// collections are those of one task's aggregates. A nil one, for an operator with no graph.Collector, does nothing.
// Each method takes the segment and the stored key of an aggregate's row.
type collections struct {
	collector graph.Collector
	stored    *layout.Collections
	shrinks   bool
	// apart says that the rows are a table's, whose segment holds nothing else.
	apart bool
	// discarded lists the collections that are yet to be deleted, each with the key to go on from. A window's goes with its segment.
	discarded *layout.Queue
}

// openCollections is for a store of windows.
func openCollections(at scope, s *graph.Store, shrinks bool) *collections {
	collector := at.topology().collectors[s.Name]
	if collector == nil {
		return nil
	}
	return &collections{collector: collector, stored: layout.NewCollections(at.Store(s)), shrinks: shrinks}
}

// openTableCollections is for a store with one row for each key. It adds to the Advance of the operator's clock, if it has one.
func openTableCollections(at scope, s *graph.Store, shrinks bool) *collections {
	c := openCollections(at, s, shrinks)
	if c == nil {
		return nil
	}
	c.apart, c.discarded = true, layout.NewQueue(at.Store(s), discardedSegment, nil)
	if clock, full := at.Clock(at.node), at.Full; clock != nil {
		alsoAdvance(clock, func() (bool, error) { return c.discarded.Drain(0, full, c.sweep) })
	}
	return c
}

func (c *collections) of(segment int64, stored []byte) (graph.Collection, error) {
	if c.apart {
		segment = collectionSegment
	}
	return c.stored.Open(segment, stored)
}

// change takes one value out of an aggregate's collection and puts another in. Either may be nil.
func (c *collections) change(segment int64, stored []byte, old, now ref) error {
	if c == nil {
		return nil
	}
	collection, err := c.of(segment, stored)
	if err != nil {
		return err
	}
	return c.collector.Change(collection, old, now, c.shrinks)
}

// summarize completes an aggregate, which may be nil.
func (c *collections) summarize(segment int64, stored []byte, sum ref) error {
	if c == nil || sum == nil {
		return nil
	}
	collection, err := c.of(segment, stored)
	if err != nil {
		return err
	}
	return c.collector.Summarize(collection, sum)
}

// discard is for a table's row that has been deleted. Its collection may exceed memory, so most of that goes later.
func (c *collections) discard(key []byte) error {
	if c == nil {
		return nil
	}
	id, err := c.stored.Detach(collectionSegment, key)
	if id == nil {
		return err
	}
	return c.sweep(layout.Entry{ID: id})
}

func (c *collections) sweep(e layout.Entry) error {
	var visited int
	var bad error
	collection := c.stored.Detached(collectionSegment, e.ID)
	err := collection.Scan(e.Value, nil, false, func(key, _ []byte) bool {
		if visited++; visited > sweepStep {
			bad = c.discarded.Put(0, e.ID, slices.Clone(key))
			return false
		}
		bad = collection.Put(key, nil)
		return bad == nil
	})
	return cmp.Or(err, bad)
}

// discardWith has each row that expires take its collection along. e may be nil.
func (c *collections) discardWith(e *expiry) {
	if c == nil || e == nil {
		return
	}
	first := e.removing
	e.removing = func(key []byte) error {
		if first != nil {
			if err := first(key); err != nil {
				return err
			}
		}
		return c.discard(key)
	}
}

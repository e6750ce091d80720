package streams

import (
	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/serde"
)

// Stream is an unbounded sequence of events. It may feed any number of operators, which get each record in
// the order in which they were added.
type Stream[K, V any] struct {
	flow  flow[K, V]
	value serde.Serde[V] // the one that the values arrived with, or zero
}

// Filter keeps the records for which keep is true.
func (s Stream[K, V]) Filter(keep func(K, V) bool) Stream[K, V] {
	s.flow.topology().need("Filter", keep == nil)
	return s.filter("Filter", func(key K, value V, _ stamp) (bool, error) { return keep(key, value), nil })
}

// FilterRecords is Filter for a test that needs the record's time or headers, or can fail.
func (s Stream[K, V]) FilterRecords(keep func(Record[K, V]) (bool, error)) Stream[K, V] {
	s.flow.topology().need("FilterRecords", keep == nil)
	return s.filter("FilterRecords", func(key K, value V, st stamp) (bool, error) { return keep(recordOf(key, value, st)) })
}

// Peek calls f for each record. What f does is outside the transaction, and may happen again after a crash.
func (s Stream[K, V]) Peek(f func(K, V) error) Stream[K, V] {
	s.flow.topology().need("Peek", f == nil)
	return s.filter("Peek", func(key K, value V, st stamp) (bool, error) {
		if st.Extra.Retraction() {
			return true, nil
		}
		return true, f(key, value)
	})
}

func (s Stream[K, V]) filter(op string, keep func(K, V, stamp) (bool, error)) Stream[K, V] {
	s.flow = thenKeyed(s.flow, &graph.Node{Op: op, Retractions: graph.Passes}, func(at scope, next emit[K, V]) emit[K, V] {
		return func(key K, value V, st stamp) error {
			at.enter()
			if ok, err := keep(key, value, st); !ok || err != nil {
				return err
			}
			return next(key, value, st)
		}
	})
	return s
}

// Split sends each record one way or the other.
func (s Stream[K, V]) Split(test func(K, V) bool) (yes, no Stream[K, V]) {
	ways := s.branch("Split", []func(K, V) bool{test})
	return ways[0], ways[1]
}

// Branch sends each record to the stream of the first test that it passes. It returns one
// stream more than there are tests: the last has the records that pass none.
func (s Stream[K, V]) Branch(tests ...func(K, V) bool) []Stream[K, V] {
	return s.branch("Branch", tests)
}

func (s Stream[K, V]) branch(op string, tests []func(K, V) bool) []Stream[K, V] {
	t := s.flow.topology()
	for _, test := range tests {
		t.need(op, test == nil)
	}
	n := &graph.Node{Op: op, Parents: []graph.Outlet{s.flow.out}, Retractions: graph.Passes}
	n.Wire = func(rt graph.Runtime, next func(int) []any) []any {
		at, ways := scopeOf(rt, n), make([]emit[K, V], len(tests)+1)
		for port := range ways {
			ways[port] = fanOut[K, V](next(port))
		}
		return []any{emit[K, V](func(key K, value V, st stamp) error {
			at.enter()
			port := 0
			for port < len(tests) && !tests[port](key, value) {
				port++
			}
			return ways[port](key, value, st)
		})}
	}
	t.add(n)
	ways := make([]Stream[K, V], len(tests)+1)
	for port := range ways {
		ways[port] = s
		ways[port].flow.out = graph.Outlet{Node: n, Port: port}
	}
	return ways
}

// Merge returns the records of all the streams, earliest first among those that Kafka has.
func (s Stream[K, V]) Merge(others ...Stream[K, V]) Stream[K, V] {
	n := &graph.Node{Op: "Merge", Parents: []graph.Outlet{s.flow.out}, Retractions: graph.Passes}
	for _, other := range others {
		n.Parents = append(n.Parents, other.flow.out)
		// Keys that were placed by other bytes are not where this stream's would be.
		s.flow.moved = s.flow.moved || other.flow.moved || !s.flow.key.Same(other.flow.key)
	}
	n.Wire = func(_ graph.Runtime, next func(int) []any) []any {
		handlers := make([]any, len(n.Parents))
		for i := range handlers {
			all := fanOut[K, V](next(0))
			if handlers[i] = all; len(n.Parents[i].Node.Results()) > 0 { // one result may come by two ways
				handlers[i] = emit[K, V](func(key K, value V, st stamp) error {
					st.Extra = st.Extra.Part(i)
					return all(key, value, st)
				})
			}
		}
		return handlers
	}
	s.flow.out = graph.Outlet{Node: s.flow.topology().add(n)}
	return s
}

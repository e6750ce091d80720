package streams

import (
	"github.com/levada-streams/levada/internal/model/graph"
)

// Stream is an unbounded sequence of events. It may feed any number of operators, which get each record in
// the order in which they were added.
type Stream[K, V any] struct {
	_    [0]func(K, V)
	flow *flow
}

//go:noinline
func (s Stream[K, V]) erased() *flow {
	if s.flow == nil {
		return zeroFlow[K, V]()
	}
	return s.flow
}

// Filter keeps the records for which keep is true.
func (s Stream[K, V]) Filter(keep func(K, V) bool) Stream[K, V] {
	test := func(key, value ref, _ stamp) (bool, error) { return keep(*key.(*K), *value.(*V)), nil }
	return Stream[K, V]{flow: s.erased().need("Filter", keep == nil).filter("Filter", test)}
}

// FilterRecords is Filter for a test that needs the record's time or headers, or can fail.
func (s Stream[K, V]) FilterRecords(keep func(Record[K, V]) (bool, error)) Stream[K, V] {
	test := func(key, value ref, st stamp) (bool, error) { return keep(recordOf[K, V](key, value, st)) }
	return Stream[K, V]{flow: s.erased().need("FilterRecords", keep == nil).filter("FilterRecords", test)}
}

// Peek calls f for each record. What f does is outside the transaction, and may happen again after a crash.
func (s Stream[K, V]) Peek(f func(K, V) error) Stream[K, V] {
	look := func(key, value ref, st stamp) (bool, error) {
		if st.Extra().Retraction() {
			return true, nil
		}
		return true, f(*key.(*K), *value.(*V))
	}
	return Stream[K, V]{flow: s.erased().need("Peek", f == nil).filter("Peek", look)}
}

func (f *flow) filter(op string, keep func(key, value ref, s stamp) (bool, error)) *flow {
	return then(f, &graph.Node{Op: op, Retractions: graph.Passes}, func(at scope, next emit) emit {
		return func(key, value ref, st stamp) error {
			at.enter()
			if ok, err := keep(key, value, st); !ok || err != nil {
				return err
			}
			return next(key, value, st)
		}
	})
}

// Split sends each record one way or the other.
func (s Stream[K, V]) Split(test func(K, V) bool) (yes, no Stream[K, V]) {
	ways := s.erased().need("Split", test == nil).branch("Split", 2, func(key, value ref) int {
		if test(*key.(*K), *value.(*V)) {
			return 0
		}
		return 1
	})
	return Stream[K, V]{flow: ways[0]}, Stream[K, V]{flow: ways[1]}
}

// Branch sends each record to the stream of the first test that it passes. It returns one
// stream more than there are tests: the last has the records that pass none.
func (s Stream[K, V]) Branch(tests ...func(K, V) bool) []Stream[K, V] {
	in, ways := s.erased(), make([]Stream[K, V], len(tests)+1)
	for _, test := range tests {
		in.need("Branch", test == nil)
	}
	choose := func(key, value ref) (port int) {
		for port < len(tests) && !tests[port](*key.(*K), *value.(*V)) {
			port++
		}
		return port
	}
	for port, way := range in.branch("Branch", len(ways), choose) {
		ways[port].flow = way
	}
	return ways
}

func (f *flow) branch(op string, ports int, choose func(key, value ref) int) []*flow {
	n := &graph.Node{Op: op, Parents: []graph.Outlet{f.out}, Retractions: graph.Passes}
	n.Wire = func(rt graph.Runtime, next func(int) []any) []any {
		at, ways := scopeOf(rt, n), make([]emit, ports)
		for port := range ways {
			ways[port] = fanOut[ref](next(port))
		}
		return []any{emit(func(key, value ref, st stamp) error {
			at.enter()
			return ways[choose(key, value)](key, value, st)
		})}
	}
	f.topology().add(n)
	ways := make([]*flow, ports)
	for port := range ways {
		ways[port] = f.at(n, port)
	}
	return ways
}

// Merge returns the records of all the streams, earliest first among those that Kafka has.
func (s Stream[K, V]) Merge(others ...Stream[K, V]) Stream[K, V] {
	flows := make([]*flow, len(others))
	for i, other := range others {
		flows[i] = other.erased()
	}
	return Stream[K, V]{flow: s.erased().merge(flows)}
}

func (f *flow) merge(others []*flow) *flow {
	n := &graph.Node{Op: "Merge", Parents: []graph.Outlet{f.out}, Retractions: graph.Passes}
	out := f.at(n, 0)
	for _, other := range others {
		n.Parents = append(n.Parents, other.out)
		// Keys that were placed by other bytes are not where this stream's would be.
		out.moved = out.moved || other.moved || !f.key.same(other.key)
	}
	n.Wire = func(_ graph.Runtime, next func(int) []any) []any {
		handlers := make([]any, len(n.Parents))
		for i := range handlers {
			all := fanOut[ref](next(0))
			if handlers[i] = all; len(n.Parents[i].Node.Results()) > 0 { // one result may come by two ways
				handlers[i] = emit(func(key, value ref, st stamp) error {
					st = st.WithExtra(st.Extra().Part(i))
					return all(key, value, st)
				})
			}
		}
		return handlers
	}
	f.topology().add(n)
	return out
}

package streams

import (
	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/serde"
)

// emit hands a record to an operator.
type emit[K, V any] func(K, V, stamp) error

// Shielded implements graph.Shieldable.
func (e emit[K, V]) Shielded() any {
	return emit[K, V](func(key K, value V, s stamp) error {
		if s.Extra.Retraction() {
			return nil
		}
		return e(key, value, s)
	})
}

// flow is a typed output of an operator: what streams and tables have in common.
type flow[K, V any] struct {
	t   *Topology
	out graph.Outlet
	key serde.Serde[K] // the one that the keys arrived with, or zero
	// moved says that a record may be in another task than the one that owns its key.
	moved bool
	late  *lateRoute // set by OnLate
}

// topology returns the flow's topology. What is built on a zero flow goes to one that nobody runs.
func (f flow[K, V]) topology() *Topology {
	if f.t == nil {
		t := NewTopology()
		t.stray = true
		return t
	}
	return f.t
}

// scope is one operator in one task.
type scope struct {
	graph.Runtime
	node    *graph.Node
	current *graph.Current
	// port gives the handlers of an operator that was made by then.
	port func(int) []any
}

func scopeOf(rt graph.Runtime, n *graph.Node) scope {
	return scope{Runtime: rt, node: n, current: rt.Current()}
}

func (s scope) topology() *Topology {
	t, _ := s.node.Owner.(*Topology)
	return t
}

// enter makes this operator the one to blame if something fails from here on. Call it before
// user code or a serde runs, and again if that follows a call downstream.
func (s scope) enter() { s.current.Node = s.node.ID }

// leastTime returns the function that tells the watermark and the safe time of the slowest of some operators in a task.
func leastTime(rt graph.Runtime, nodes []*graph.Node) func() (watermark, safe int64) {
	clocks := make([]*graph.Clock, len(nodes))
	for i, n := range nodes {
		clocks[i] = rt.Clock(n)
	}
	return func() (watermark, safe int64) {
		watermark, safe = record.EndOfTime, record.EndOfTime
		for _, c := range clocks {
			watermark, safe = min(watermark, c.Time), min(safe, c.Safe)
		}
		return watermark, safe
	}
}

// then adds n as an operator that reads in. wire runs once for each task. The result has no key serde and is not moved.
func then[K, V, K2, V2 any](in flow[K, V], n *graph.Node, wire func(at scope, next emit[K2, V2]) emit[K, V]) flow[K2, V2] {
	n.Parents = []graph.Outlet{in.out}
	n.Wire = func(rt graph.Runtime, next func(int) []any) []any {
		at := scopeOf(rt, n)
		at.port = next
		return []any{wire(at, fanOut[K2, V2](next(0)))}
	}
	t := in.topology()
	return flow[K2, V2]{t: t, out: graph.Outlet{Node: t.add(n)}}
}

// thenKeyed is then for an operator that leaves keys alone.
func thenKeyed[K, V, V2 any](in flow[K, V], n *graph.Node, wire func(at scope, next emit[K, V2]) emit[K, V]) flow[K, V2] {
	out := then(in, n, wire)
	out.key, out.moved = in.key, in.moved
	return out
}

// fanOut joins the handlers of a port's children into one. Their types are asserted here, once.
func fanOut[K, V any](handlers []any) emit[K, V] {
	children := make([]emit[K, V], len(handlers))
	for i, h := range handlers {
		children[i], _ = h.(emit[K, V])
	}
	if len(children) == 1 {
		return children[0]
	}
	return func(key K, value V, s stamp) error {
		for _, child := range children {
			if err := child(key, value, s); err != nil {
				return err
			}
		}
		return nil
	}
}

// keyer encodes the keys of a keyed operator in one task.
type keyer[K any] struct {
	at    scope
	codec codec[K]
	buf   []byte
}

// bytes enters the operator and returns the key's bytes, valid until the next call.
// For a null key, which it counts, it returns nil: the operator drops the record.
func (k *keyer[K]) bytes(key K, s stamp) ([]byte, error) {
	k.at.enter()
	b, err := k.codec.encodeKey(&k.buf, key, s)
	if b == nil && err == nil {
		k.at.Count(graph.NullKey)
	}
	return b, err
}

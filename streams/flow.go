package streams

import (
	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/record"
)

// handler is an operator's input in one task.
type handler[V any] func(key ref, value V, s stamp) error

type (
	// emit hands a record to an operator.
	emit = handler[ref]
	// emitChange hands it an update of a table.
	emitChange = handler[change]
)

// Shielded implements graph.Shieldable.
func (h handler[V]) Shielded() any {
	return handler[V](func(key ref, value V, s stamp) error {
		if s.Extra().Retraction() {
			return nil
		}
		return h(key, value, s)
	})
}

// flow is an output of an operator: a stream without its types, or the updates of a table.
// It is not changed once it has been handed out.
type flow struct {
	t   *Topology
	out graph.Outlet
	// key and value are the codecs that the records arrived with, or unchosen ones.
	key, value *codec
	// moved says that a record may be in another task than the one that owns its key.
	moved bool
	late  *lateRoute // set by OnLate
	// ranks names the Top whose Updates these are, if no operator has come between.
	ranks string
}

// zeroFlow stands for a stream or table that is the zero value.
//
//go:noinline
func zeroFlow[K, V any]() *flow { return &flow{key: unchosen[K](), value: unchosen[V]()} }

// at returns a flow of such records from another outlet. OnLate does not apply to it.
func (f flow) at(n *graph.Node, port int) *flow {
	f.out, f.late, f.ranks = graph.Outlet{Node: n, Port: port}, nil, ""
	return &f
}

// need notes a mistake if op, which reads f, was given a nil function.
//
//go:noinline
func (f *flow) need(op string, isNil bool) *flow {
	f.topology().need(op, isNil)
	return f
}

// topology returns the flow's topology. What is built on a zero flow goes to one that nobody runs.
func (f *flow) topology() *Topology {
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
func (s *scope) enter() { s.current.Node = s.node.ID }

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

// then adds n as an operator that reads in. wire runs once for each task. The result is a new flow, with the codecs and
// the placement of in until the caller changes them.
func then[In, Out any](in *flow, n *graph.Node, wire func(at scope, next handler[Out]) handler[In]) *flow {
	n.Parents = []graph.Outlet{in.out}
	n.Wire = func(rt graph.Runtime, next func(int) []any) []any {
		at := scopeOf(rt, n)
		at.port = next
		return []any{wire(at, fanOut[Out](next(0)))}
	}
	out := in.at(n, 0)
	out.t = in.topology()
	out.t.add(n)
	return out
}

// fanOut joins the handlers of a port's children into one. Their types are asserted here, once.
func fanOut[V any](handlers []any) handler[V] {
	children := make([]handler[V], len(handlers))
	for i, h := range handlers {
		children[i], _ = h.(handler[V])
	}
	if len(children) == 1 {
		return children[0]
	}
	return func(key ref, value V, s stamp) error {
		for _, child := range children {
			if err := child(key, value, s); err != nil {
				return err
			}
		}
		return nil
	}
}

// keyer encodes and decodes the keys of a keyed operator in one task.
type keyer struct {
	slot
	at  scope
	buf []byte
}

func (c *codec) keyer(at scope) keyer { return keyer{slot: c.slot(), at: at} }

// bytes enters the operator and returns the key's bytes, valid until the next call.
// For a null key, which it counts, it returns nil: the operator drops the record.
func (k *keyer) bytes(key ref, s stamp) ([]byte, error) { return k.needIf(false, key, s) }

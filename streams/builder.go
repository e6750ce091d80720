package streams

import (
	"slices"

	"github.com/levada-streams/levada/internal/model/graph"
)

func init() {
	graph.BuilderOf = func(topology any) graph.Builder { return builder{topology.(*Topology)} }
}

// builder implements graph.Builder.
type builder struct{ t *Topology }

func (b builder) Add(n *graph.Node)       { b.t.add(n) }
func (b builder) Claim(name string)       { b.t.claim(name) }
func (b builder) AddStore(s *graph.Store) { b.t.addStore(s) }

func (b builder) Keeper(name string) *graph.Node {
	nodes := b.t.graph.Nodes
	return nodes[slices.IndexFunc(nodes, func(n *graph.Node) bool { return n.Name == name && len(n.Stores) > 0 })]
}

func (b builder) Tap(streamOrTable any) graph.Outlet {
	n := &graph.Node{Op: "ToChanges"}
	if typed, ok := streamOrTable.(interface{ erased() *table }); ok {
		in := typed.erased()
		in.rows.askForOld()
		return b.tap(n, in.flow, func(next graph.Replacer) any {
			return emitChange(func(key ref, c change, s stamp) error { return next(key, c.was, c.now, s) })
		})
	}
	in := streamOrTable.(interface{ erased() *flow }).erased()
	for _, m := range b.t.track(in.out) {
		m.askForOld()
		n.Retractions = graph.Applies
	}
	return b.tap(n, in, func(next graph.Replacer) any {
		return emit(func(key, value ref, s stamp) error {
			if s.Extra().Retraction() {
				return next(key, value, nil, s)
			}
			return next(key, nil, value, s)
		})
	})
}

func (builder) Shuffled(stream any) bool {
	n := stream.(interface{ erased() *flow }).erased().out.Node
	return n != nil && n.ShuffledResults()
}

// tap adds n, which is to get one child.
func (b builder) tap(n *graph.Node, in *flow, handler func(next graph.Replacer) any) graph.Outlet {
	n.Parents = []graph.Outlet{in.out}
	n.Wire = func(_ graph.Runtime, next func(int) []any) []any { return []any{handler(next(0)[0].(graph.Replacer))} }
	return graph.Outlet{Node: b.t.add(n)}
}

func (builder) JoinWhere(of any, test func(left, right any) (bool, error)) {
	of.(interface{ erased() *joiner }).erased().test = func(l, r ref) (bool, error) { return test(l, r) }
}

func (builder) JoinOnce(of any) { of.(interface{ erased() *joiner }).erased().once = true }

func (s *Stream[K, V]) become(f *flow)  { s.flow = f }
func (t *Table[K, V]) become(to *table) { t.table = to }

// anyStream is a *Stream of any types.
type anyStream interface {
	erased() *flow
	become(*flow)
}

func (b builder) Revalue(into, stream any, write func(to, key, value any, s stamp) error) {
	in, typed := stream.(interface{ erased() *flow }).erased(), into.(anyStream)
	typed.become(in.mapped("MapRecords", nil, typed.erased().value, func(_, to, key, value ref, s stamp) error { return write(to, key, value, s) }))
}

func (b builder) Rekey(into, stream any, write func(to, key, value any, s stamp) error) {
	in, typed := stream.(interface{ erased() *flow }).erased(), into.(anyStream)
	typed.become(in.mapped("KeyByRecord", typed.erased().key, nil, func(to, _, key, value ref, s stamp) error { return write(to, key, value, s) }))
}

func (b builder) Filter(into, stream any, keep func(key, value any, s stamp) (bool, error)) {
	in := stream.(interface{ erased() *flow }).erased()
	into.(anyStream).become(in.filter("FilterRecords", func(key, value ref, s stamp) (bool, error) { return keep(key, value, s) }))
}

func (b builder) Stream(into any, from graph.Outlet) {
	typed := into.(anyStream)
	n := &graph.Node{Op: "FromChanges", Parents: []graph.Outlet{from}}
	n.Wire = func(_ graph.Runtime, next func(int) []any) []any {
		all := fanOut[ref](next(0))
		return []any{graph.Replacer(func(key, _, now any, s stamp) error { return all(key, now, s) })}
	}
	out := typed.erased().at(b.t.add(n), 0)
	out.t, out.moved = b.t, true
	typed.become(out)
}

func (b builder) Table(into any, name string, from graph.Outlet) *graph.Store {
	typed := into.(interface {
		erased() *table
		become(*table)
	})
	n, zero := &graph.Node{Op: graph.OnChanges, Name: name, Parents: []graph.Outlet{from}}, typed.erased().flow
	keys := codecFor(b.t, zero.key)
	results := plainResults(b.t, n, keys, zero.value)
	n.Wire = func(rt graph.Runtime, next func(int) []any) []any {
		at := scopeOf(rt, n)
		set := results.open(at, fanOut[change](next(0)))
		return []any{graph.Replacer(func(key, _, now any, s stamp) error { return set(key, now, s, false) })}
	}
	typed.become(&table{&flow{t: b.t, out: graph.Outlet{Node: b.t.add(n)}, key: keys, value: results.values}, results.rows})
	return results.rows.store
}

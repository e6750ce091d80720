package streams

import "github.com/levada-streams/levada/internal/model/graph"

// JoinTables joins the rows of two tables that have the same key, and keeps the result in a store of that name.
// An update of either side updates the result, with the later of the two rows' times. The join of two windowed
// tables is windowed too, and keeps its rows as long as the side that keeps them longer.
func JoinTables[K, L, R, O any](l Table[K, L], r Table[K, R], name string, j Joiner[L, R, O]) Table[K, O] {
	t := l.flow.topology()
	j.check(t, "JoinTables", true)
	n := &graph.Node{Op: "JoinTables", Name: name}
	var out joined[K, O]
	if l.rows.windows.beside(r.rows.windows) {
		out = windowResults[K, O](t, n, l.rows.windows, r.rows.windows, j.keepLeft)
	} else {
		keys := codecFor(t, l.flow.key)
		l, r = placedAs(l, keys.serde, name+"-left"), placedAs(r, keys.serde, name+"-right")
		out = plainResults[K, O](t, n, keys)
	}
	l.rows.askForAll()
	r.rows.askForAll()

	n.Parents = []graph.Outlet{l.flow.out, r.flow.out}
	n.Wire = func(rt graph.Runtime, next func(int) []any) []any {
		at := scopeOf(rt, n)
		set := out.open(at, fanOut[K, change[O]](next(0)))
		swapped := func(right Maybe[R], left Maybe[L]) (Maybe[O], error) { return j.apply(left, right) }
		return []any{joinSide(at, r.rows.lookup(at), j.apply, set), joinSide(at, l.rows.lookup(at), swapped, set)}
	}
	updates := flow[K, change[O]]{t: t, out: graph.Outlet{Node: t.add(n)}, key: l.flow.key, moved: l.flow.moved}
	return Table[K, O]{flow: updates, value: out.value, rows: out.rows}
}

// joinSide joins one side's updates to the other's rows. What a result replaces comes from the join's own store,
// and not from the sides, so it is right even when one record changes both.
func joinSide[K, A, B, O any](
	at scope, other func(K) (Maybe[B], int64, error), join func(Maybe[A], Maybe[B]) (Maybe[O], error), set setResult[K, O],
) emit[K, change[A]] {
	return func(key K, c change[A], s stamp) error {
		at.enter()
		match, time, err := other(key)
		if err != nil {
			return err
		}
		if match.OK {
			s.Time = max(s.Time, time)
		}
		result, err := join(c.now, match)
		if err != nil {
			return err
		}
		return set(key, result, s, match.OK)
	}
}

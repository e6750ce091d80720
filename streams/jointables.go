package streams

import "github.com/levada-streams/levada/internal/model/graph"

// JoinTables joins the rows of two tables that have the same key, and keeps the result in a store of that name. An update of
// either side updates the result, with the later of the two rows' times. If the two encode their keys differently, the right
// one is copied to NAME-right under the left one's encoding. A table may be joined with itself or with one derived from it; a
// record that changes both sides then causes two updates.
//
// The join of two windowed tables is windowed too, and keeps its rows as long as the side that keeps them longer. Neither side
// drops a window before the slower has passed it. A windowed table that is joined with any other is copied to a plain one, and
// neither the copy nor the result expires with the windows.
func JoinTables[K, L, R, O any](l Table[K, L], r Table[K, R], name string, j Joiner[L, R, O]) Table[K, O] {
	return Table[K, O]{table: joinTables(l.erased(), r.erased(), name, j.joiner, unchosen[O]())}
}

func joinTables(l, r *table, name string, j joiner, results *codec) *table {
	t := l.flow.topology()
	j.check(t, "JoinTables", true)
	n, sides := &graph.Node{Op: "JoinTables", Name: name}, storesOf(l, r)
	var out joined
	if l.rows.windows.beside(r.rows.windows) {
		out = windowResults(t, n, l.rows.windows, r.rows.windows, results, j.keepLeft)
	} else {
		keys := codecFor(t, l.flow.key)
		l, r = placedAs(l, keys, name+"-left"), placedAs(r, keys, name+"-right")
		out = plainResults(t, n, keys, results)
	}
	out.rows.store.MadeOf = sides
	l.rows.askForAll()
	r.rows.askForAll()

	n.Parents = []graph.Outlet{l.flow.out, r.flow.out}
	n.Wire = func(rt graph.Runtime, next func(int) []any) []any {
		at := scopeOf(rt, n)
		set := out.open(at, fanOut[change](next(0)))
		room := results.new()
		straight := func(left, right ref) (ref, error) { return j.apply(room, left, right) }
		swapped := func(right, left ref) (ref, error) { return j.apply(room, left, right) }
		return []any{joinSide(at, r.rows.lookup(at), straight, set), joinSide(at, l.rows.lookup(at), swapped, set)}
	}
	updates := &flow{t: t, out: graph.Outlet{Node: t.add(n)}, key: l.flow.key, value: out.values, moved: l.flow.moved}
	return &table{updates, out.rows}
}

// joinSide joins one side's updates to the other's rows. What a result replaces comes from the join's own store,
// and not from the sides, so it is right even when one record changes both.
func joinSide(at scope, other lookUp, join func(own, other ref) (ref, error), set setResult) emitChange {
	return func(key ref, c change, s stamp) error {
		at.enter()
		match, time, err := other(key)
		if err != nil {
			return err
		}
		if match != nil {
			s.Time = max(s.Time, time)
		}
		result, err := join(c.now, match)
		if err != nil {
			return err
		}
		return set(key, result, s, match != nil)
	}
}

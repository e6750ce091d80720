package streams

import (
	"slices"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/layout"
	"github.com/levada-streams/levada/internal/model/record"
)

// How long, in milliseconds, a replaced row is kept beyond the safe time of the streams that are joined to its table.
// An aggregate is replaced with each record, so it keeps its past more briefly.
const pastOfRows, pastOfAggregates = 24 * 3600_000, 10 * 60_000

// past is what a table keeps of its replaced rows, for the streams that look it up as of their records' own times.
type past struct {
	// given says that the rows come from outside, and are not worked out from events. Such a table is read before
	// the stream, and a record from before a key's first row sees that row: the table may have been loaded long after.
	given bool
	// readers trail the joins. The slowest decides what has expired.
	readers []*graph.Node
}

// keepPast has a table keep its past for a join, and reports whether the join is to use it. It is not if the table's times
// mean nothing, or if the stream itself feeds the table: a record then looks up the row that it has just made.
func keepPast(r *table, join *graph.Node) bool {
	t, table, store := r.flow.t, r.flow.out.Node, r.rows.store
	origins, streams := table.Origins(), join.Origins()
	if r.rows.asOf == nil || r.rows.windows != nil || slices.ContainsFunc(origins, func(n *graph.Node) bool { return slices.Contains(streams, n) }) ||
		!slices.ContainsFunc(origins, func(n *graph.Node) bool { return !n.Input.LoadFirst }) {
		return false
	}
	if t.pasts[store] == nil {
		t.pasts[store] = &past{given: !table.Upstream(worksRowsOut)}
	}
	p := t.pasts[store]
	n := &graph.Node{
		Op: "ExpireVersions", Name: join.Name + ":past", Stores: []*graph.Store{store}, Timed: true, Follows: []graph.Outlet{{Node: join}, r.flow.out},
	}
	n.Wire = func(rt graph.Runtime, _ func(int) []any) []any {
		rows, least, full, keep := openPast(scopeOf(rt, n), store), leastTime(rt, p.readers), rt.Full, int64(pastOfAggregates)
		if p.given {
			keep = pastOfRows
		}
		rt.Clock(n).Advance = func() (bool, error) {
			if _, safe := least(); rows != nil && safe != record.EndOfTime {
				return rows.Expire(safe-keep, full)
			}
			return true, nil
		}
		return nil
	}
	p.readers = append(p.readers, t.add(n))
	// The user of a versioned table has said what its times mean.
	join.LoadsLookups = func() bool { return p.given && !r.rows.history.versioned() }
	return true
}

// worksRowsOut reports whether an operator makes rows from many records.
func worksRowsOut(n *graph.Node) bool {
	copies := []string{"ReadTable", "ReadMergedTable", "Latest", "FromChanges", "Copy", "JoinTables", "JoinForeignKey", "Subscriptions", "Dedupe", "DedupePerKey"}
	return len(n.Stores) > 0 && !slices.Contains(copies, n.Op)
}

// openPast returns a task's part of a table's past, or nil if it keeps none.
func openPast(at scope, s *graph.Store) *layout.Past {
	p := at.topology().pasts[s]
	if p == nil || s.Kind == layout.VersionedKind {
		return nil
	}
	rows, _ := at.Shared(p, func() any { return layout.OpenPast(at.Store(s), pastSegment, pastQueueSegment) }).(*layout.Past)
	return rows
}

// replacing must be called before a key's row is replaced or deleted at a time. p may be nil.
func replacing(p *layout.Past, key []byte, at int64) error {
	if p == nil {
		return nil
	}
	return p.Replacing(key, at)
}

// pastRows returns, for one task, the function that finds the row that a key had at a time.
func pastRows(at scope, s *graph.Store, keys, values *codec) lookUpAsOf {
	rows, first := openPast(at, s), at.topology().pasts[s].given
	missed, found := missesOf(s, at.Store(s)), values.slot()
	var buf []byte
	return func(key ref, time int64) (ref, bool, error) {
		b, err := keys.encode(&buf, key)
		if b == nil {
			return nil, false, err
		}
		row, lost, err := rows.AsOf(b, time, first)
		if row.Value == nil && err == nil {
			err = missed(b)
		}
		if row.Value == nil || err != nil || s.TTL > 0 && time >= row.Time+s.TTL {
			return nil, lost, err
		}
		value, err := found.parse(row.Value)
		return value, false, err
	}
}

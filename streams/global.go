package streams

import (
	"fmt"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/kv"
)

// GlobalTable is a table of which every node has a whole copy, so that any record can look up any key.
type GlobalTable[K, V any] struct {
	source graph.Outlet
	keys   codec[K]
	values codec[V]
	rows   rows[K, V]
}

func (g GlobalTable[K, V]) readRows() rows[K, V] { return g.rows }

// ReadGlobalTable reads all partitions of a topic into a table on every node. It is loaded before any stream
// is processed, and from then on follows the topic regardless of event time. The topic is its only backup.
func ReadGlobalTable[K, V any](t *Topology, name string, from Topic[K, V]) GlobalTable[K, V] {
	changes, value := readChanges(t, "ReadGlobalTable", from)
	keys, values := codecFor(t, changes.key), codecFor(t, value)
	rows, n := plainRows(t, name, keys, values), changes.out.Node
	store := rows.store
	store.Source, store.Logging = n, graph.LogSource
	n.Name, n.Stores, n.Input.Global = name, []*graph.Store{store}, store
	if n.Input.Start != (graph.Start{}) || n.Input.Forward {
		t.mistake("global table %q is read whole and from its beginning; it takes neither a place to start nor Forward", name)
	}
	t.checks = append(t.checks, func() error {
		if store.Logging != graph.LogSource || store.Tasks != 0 || len(store.TopicConfig) > 0 {
			return fmt.Errorf("%s: global table %q has no changelog and no tasks of its own; only its Engine and TTL can be configured",
				store.Where, name)
		}
		return nil
	})
	return GlobalTable[K, V]{changes.out, keys, values, rows}
}

// JoinGlobal gives a result for each record of a stream, from the row of a global table that key picks. The stream
// is not repartitioned, and its own key may be null. If key reports false, a left join has a result without
// a row, and an inner join drops the record and counts a null key.
func JoinGlobal[K, L, RK, R, O any](l Stream[K, L], r GlobalTable[RK, R], key func(K, L) (RK, bool), j Joiner[L, R, O]) Stream[K, O] {
	t := l.flow.topology()
	j.check(t, "JoinGlobal", false)
	t.need("JoinGlobal", key == nil)
	t.foreign(r.source)
	n := &graph.Node{Op: "JoinGlobal", Consults: r.rows.store, Retractions: graph.Passes}
	t.looksUpNow(n)
	return Stream[K, O]{flow: thenKeyed(l.flow, n, func(at scope, next emit[K, O]) emit[K, L] {
		table := at.Global(r.rows.store)
		missed := missesOf(r.rows.store, table)
		var buf []byte
		return func(k K, value L, s stamp) (err error) {
			at.enter()
			var b []byte
			if wanted, ok := key(k, value); ok {
				b, err = r.keys.encode(&buf, wanted)
			}
			var found *row[R]
			switch {
			case b != nil:
				if found, err = r.get(table, b); found == nil && err == nil {
					err = missed(b)
				}
			case err == nil && !j.keepLeft:
				at.Count(graph.NullKey)
			}
			if err != nil {
				return err
			}
			if b != nil && found == nil && !s.Extra.Retraction() {
				at.Count(graph.Missed)
			}
			out, err := j.apply(some(value), found.maybe())
			if !out.OK {
				return err
			}
			return next(k, out.Value, s)
		}
	})}
}

func (g *GlobalTable[K, V]) get(table kv.Reader, key []byte) (*row[V], error) {
	stored, err := table.Get(kv.Plain, key)
	if err != nil {
		return nil, err
	}
	return parseRow(&g.values, stored)
}

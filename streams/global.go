package streams

import (
	"fmt"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/kv"
)

// GlobalTable is a table of which every node has a whole copy, so that any record can look up any key.
type GlobalTable[K, V any] struct {
	table Table[K, V] // its flow is the source, which passes nothing on
}

func (g GlobalTable[K, V]) erased() *table { return g.table.erased() }

func (g GlobalTable[K, V]) readRows() rowsOf[K, V] { return g.table.readRows() }

// ReadGlobalTable reads all partitions of a topic into a table on every node. It is loaded before any stream is processed, and
// from then on follows the topic regardless of event time. So a replay may find other rows than the live run did, and two nodes
// may differ.
//
// The topic is the table's only backup: make it compacted, and write each key to one partition. Its bad records go to the error
// policy each time they are read, so that a rebuilt table equals the one it replaces. The exception is a record that was
// skipped for a time too far ahead, which is taken once the clock has caught up.
func ReadGlobalTable[K, V any](t *Topology, name string, from Topic[K, V]) GlobalTable[K, V] {
	return GlobalTable[K, V]{Table[K, V]{table: readGlobalTable(t, name, from.erased())}}
}

func readGlobalTable(t *Topology, name string, from *anyTopic) *table {
	changes := readChanges(t, "ReadGlobalTable", from)
	rows, n := plainRows(t, name, changes.key, changes.value), changes.out.Node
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
	return &table{changes, rows}
}

// JoinGlobal gives a result for each record of a stream, from the row of a global table that key picks. The stream
// is not repartitioned, and its own key may be null. If key reports false, a left join has a result without
// a row, and an inner join drops the record and counts a null key.
func JoinGlobal[K, L, RK, R, O any](l Stream[K, L], r GlobalTable[RK, R], key func(K, L) (RK, bool), j Joiner[L, R, O]) Stream[K, O] {
	return Stream[K, O]{flow: joinGlobal(l.erased(), r.erased(), key == nil, pickingSome(key), j.joiner, unchosen[O]())}
}

func joinGlobal(l *flow, r *table, noKey bool, key picking, j joiner, results *codec) *flow {
	t := l.topology()
	j.check(t, "JoinGlobal", false)
	t.need("JoinGlobal", noKey)
	t.foreign(r.flow.out)
	n := &graph.Node{Op: "JoinGlobal", Consults: r.rows.store, Retractions: graph.Passes}
	t.looksUpNow(n)
	out := then(l, n, func(at scope, next emit) emit {
		rows, wanted, values, result := at.Global(r.rows.store), key.open(r.flow.key), r.flow.value.slot(), results.new()
		missed := missesOf(r.rows.store, rows)
		return func(k, value ref, s stamp) error {
			at.enter()
			b, err := wanted.of(k, value)
			var stored []byte
			switch {
			case b != nil:
				if stored, err = rows.Get(kv.Plain, b); stored == nil && err == nil {
					err = missed(b)
				}
			case err == nil && !j.keepLeft:
				at.Count(graph.NullKey)
			}
			if err != nil {
				return err
			}
			found, _, err := values.row(stored)
			if err != nil {
				return err
			}
			if b != nil && found == nil && !s.Extra().Retraction() {
				at.Count(graph.Missed)
			}
			joined, err := j.apply(result, value, found)
			if joined == nil {
				return err
			}
			return next(k, joined, s)
		}
	})
	out.value = results
	return out
}

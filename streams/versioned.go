package streams

import (
	"fmt"
	"time"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/kv"
	"github.com/levada-streams/levada/internal/model/layout"
	"github.com/levada-streams/levada/internal/model/query"
	"github.com/levada-streams/levada/internal/model/record"
)

// history is what makes a table versioned, once its name is configured with a History.
//
// Versions expire by the least of several clocks: the table's own, and one that trails each join. The trailing
// ones belong to operators that pass nothing on, so that neither the table's time nor a join's waits for the other.
type history struct {
	t       *Topology
	table   *graph.Node
	store   *graph.Store
	keep    int64 // milliseconds; 0 if the table is not versioned
	readers []*graph.Node
}

func (h *history) versioned() bool { return h != nil && h.keep > 0 }

// newHistory lets the table that n keeps in store become versioned.
func newHistory(t *Topology, n *graph.Node, store *graph.Store) *history {
	h := &history{t: t, table: n, store: store}
	t.whenConfigured(store.Name, n, func(o StoreOptions) {
		if o.History > 0 {
			h.keep, n.Timed, n.Parks = o.History.Milliseconds(), true, true
			n.Leap = graph.LeapOver(h.keep)
			keepVersions(store)
		}
	})
	h.keepFor(store.Name, graph.Outlet{Node: n})
	return h
}

// keepVersions gives a store of plain rows the versioned layout.
func keepVersions(s *graph.Store) {
	s.Kind = layout.VersionedKind
	s.Answer = func(store kv.Reader, q query.Request) ([]query.Row, error) {
		return layout.AnswerVersions(store, q, s.TTL)
	}
}

// keepFor holds expiry back until time has passed an outlet, or that is idle.
func (h *history) keepFor(name string, out graph.Outlet) {
	h.t.whenConfigured(h.store.Name, out.Node, func(StoreOptions) {
		if !h.versioned() {
			return
		}
		n := &graph.Node{
			Op: "ExpireVersions", Name: name + ":history", Stores: []*graph.Store{h.store},
			Timed: true, Follows: []graph.Outlet{out, {Node: h.table}},
		}
		n.Wire = func(rt graph.Runtime, _ func(int) []any) []any {
			versions, horizon := h.versions(rt), h.horizon(rt)
			rt.Clock(n).Advance = func() (bool, error) { return versions.Expire(horizon(), rt.Full) }
			return nil
		}
		h.readers = append(h.readers, h.t.add(n))
	})
}

// versions returns the one writer of the task's store.
func (h *history) versions(rt graph.Runtime) *layout.Versions {
	versions, _ := rt.Shared(h, func() any { return layout.OpenVersions(rt.Store(h.store)) }).(*layout.Versions)
	return versions
}

// horizon returns, for one task, the function that gives the earliest time as of which the table must answer.
func (h *history) horizon(rt graph.Runtime) func() int64 {
	now := leastTime(rt, append([]*graph.Node{h.table}, h.readers...))
	return func() int64 {
		_, least := now()
		if least == record.EndOfTime {
			return record.NoTime // queries may still want what is left
		}
		return least - h.keep
	}
}

// versionedRows lets a table's rows be looked up as of a time.
func versionedRows(r rows, h *history, keys, values *codec) rows {
	byPast := r.asOf
	r.history = h
	r.asOf = func(at scope) lookUpAsOf {
		if !h.versioned() {
			return byPast(at)
		}
		store, horizon := at.Store(h.store), h.horizon(at)
		missed, found := missesOf(h.store, store), values.slot()
		var buf []byte
		return func(key ref, time int64) (ref, bool, error) {
			b, err := keys.encode(&buf, key)
			if b == nil {
				return nil, false, err
			}
			version, err := layout.VersionAsOf(store, b, time, h.store.TTL)
			if version.Value == nil && err == nil {
				err = missed(b)
			}
			if version.Value == nil || err != nil {
				return nil, time < horizon(), err
			}
			value, err := found.parse(version.Value)
			return value, false, err
		}
	}
	return r
}

// deriveAsOf is asOf for a table whose rows are a function of another's.
func deriveAsOf(in rows, values *codec, f deriving) func(scope) lookUpAsOf {
	if in.asOf == nil {
		return nil
	}
	return func(at scope) lookUpAsOf {
		find, room := in.asOf(at), values.new()
		return func(key ref, time int64) (ref, bool, error) {
			found, expired, err := find(key, time)
			if err == nil {
				found, err = f.apply(room, key, found)
			}
			return found, expired, err
		}
	}
}

// finder returns, for one task, the function that finds the row that a record with some time is joined to.
func (r rows) finder(at scope, byPast bool) lookUpAsOf {
	if byPast || r.history.versioned() {
		return r.asOf(at)
	}
	find := r.lookup(at)
	return func(key ref, _ int64) (ref, bool, error) {
		found, _, err := find(key)
		return found, false, err
	}
}

// versioning is l.update for a versioned table. Only an update of the latest row is passed on.
func (l *latest) versioning(h *history) emit {
	at := l.keys.at
	versions, clock := h.versions(at), at.Clock(h.table)
	l.expiry.keepHistory(versions)
	late := lateRecords(at, nil, l.keys.codec, l.values.orNil(), "it is older than the table's history")
	return func(key, value ref, s stamp) error {
		b, err := l.keys.needIf(value != nil, key, s)
		if b == nil {
			return err
		}
		if s.Extra().Retraction() { // its version stays in the history
			return nil
		}
		if s.Time < timeFor(&s, clock)-h.keep {
			return late(key, value, s)
		}
		c, version := change{now: value}, layout.Row{Time: s.Time, From: int64(s.From)}
		if l.needOld {
			old, err := l.store.Get(kv.Plain, b)
			if err == nil {
				c.was, _, err = l.values.row(old)
			}
			if err != nil {
				return err
			}
		}
		if value != nil {
			if version.Value, err = l.values.append(l.buf[:0], value); err != nil {
				return err
			}
			l.buf = version.Value
			if err := l.expiry.writing(b, s.Time); err != nil {
				return err
			}
		}
		if latest, err := versions.Put(b, version); !latest || err != nil {
			at.Count(graph.Superseded)
			return err
		}
		s = s.WithoutExtra()
		return l.next(key, c, s)
	}
}

// AsOf returns a view of a versioned table or store as it was at a time. A version that has expired is not found.
func (v View[K, V]) AsOf(t time.Time) View[K, V] {
	v.view.asOf(t)
	return v
}

func (v *view) asOf(t time.Time) {
	v.request.Until = t.UnixMilli()
	if s := v.rows.store; s != nil && s.Kind != layout.VersionedKind {
		v.refused = fmt.Errorf("%q keeps no versions to query as of a time; configure it with a History", s.Name)
	}
}

// checkVersionOptions notes the mistakes in the History, Grace and Retain that name is configured with.
func (t *Topology) checkVersionOptions(name string, o StoreOptions) {
	if t.millis(name, "History", o.History) < 0 || t.millis(name, "Grace", o.Grace) < 0 || t.millis(name, "Retain", o.Retain) < 0 {
		t.mistake("%q cannot have a negative History, Grace or Retain", name)
	}
	where := t.caller()
	t.checks = append(t.checks, func() error {
		for _, s := range t.graph.Stores {
			switch {
			case s.Name != name:
			case o.History > 0 && s.Kind != layout.VersionedKind:
				return fmt.Errorf("%s: %q cannot have a History; a table made by ReadTable, Latest or FromChanges can", where, name)
			case o.History > 0 && s.Logging == graph.LogSource:
				return fmt.Errorf("%s: %q cannot be restored from its topic: compaction removes old versions; give it a changelog", where, name)
			case o.Retain > 0 && s.Kind != dedupeKind && s.Kind != pairsKind && s.Kind != timelineKind:
				return fmt.Errorf("%s: %q cannot be configured with a Retain; a dedupe, a join of streams or a step with a Frame can, and windows have Windows.Retain",
					where, name)
			case o.Grace > 0 && s.Kind != graceKind:
				return fmt.Errorf("%s: %q cannot be configured with a Grace; only a Join of a stream to a table can", where, name)
			}
		}
		return nil
	})
}

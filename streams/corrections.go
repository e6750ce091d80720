package streams

import (
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/kv"
	"github.com/levada-streams/levada/internal/model/layout"
	"github.com/levada-streams/levada/internal/model/record"
)

// A window's results are a table, even once they are a stream: each replaces the one before it. So a record that is made
// from one carries that result's identity. When the result changes, the new version is emitted, and then the old one
// again, as a retraction. An aggregate replaces the version that it has, or takes it back if the new one went elsewhere.

// maker is an operator that turns results which may be corrected into a stream.
type maker struct {
	// often says that a result is emitted many times as a matter of course.
	often bool
	// tracked says that an operator downstream needs to know which result a record is made from.
	tracked   bool
	askForOld func()
	// windows is the store of its results, if they are a windowed table's.
	windows *graph.Store
	of      *Windows // nil unless an aggregate made those
}

func (t *Topology) addMaker(n *graph.Node, m *maker) *maker {
	n.Retractions, t.makers[n] = graph.Makes, m
	return m
}

// results returns the operators whose results the flow's records are made from.
func (f *flow) results() []*graph.Node {
	if f.out.Node == nil {
		return nil
	}
	return f.out.Node.Results()
}

// track has the results that reach an outlet identified, and returns their makers.
func (t *Topology) track(in graph.Outlet) (makers []*maker) {
	if in.Node == nil || in.Node.Owner != t {
		return nil
	}
	for _, n := range in.Node.Results() {
		t.makers[n].tracked, makers = true, append(makers, t.makers[n])
	}
	return makers
}

// replacesResults makes n, an aggregate of a stream, replace the results that it has taken in. It returns the codec in which
// n is to keep those, or nil if it gets none. in is the stream as placed.
func replacesResults(in *flow, n *graph.Node) *codec {
	t := in.topology()
	makers := t.track(in.out)
	if len(makers) == 0 {
		return nil
	}
	for _, m := range makers {
		m.askForOld()
	}
	n.Retractions, n.Timed, n.AnyOrder = graph.Applies, true, false
	return codecFor(t, in.value)
}

// cannotReplace is for an operator that would count each version of a result. It must park the rare correction of a final one.
func (t *Topology) cannotReplace(in graph.Outlet, name, what string) {
	if slices.ContainsFunc(t.track(in), func(m *maker) bool { return m.often }) {
		t.mistake("%q would take in every update of a window as a new record, since %s cannot replace one; "+
			"make that window Final (emit: final)", name, what)
	}
}

// looksUpNow is for a join with a table's current row. An old result would not find the row that it found, and so could not
// follow the way that it went to an aggregate.
func (t *Topology) looksUpNow(n *graph.Node) {
	t.checks = append(t.checks, func() error {
		often := slices.ContainsFunc(n.Results(), func(m *graph.Node) bool { return t.makers[m].often })
		if !often || !n.Wanted() || !n.Downstream(func(m *graph.Node) bool { return m.Op == "KeyBy" || m.Op == "KeyByRecord" || m.Op == "Map" }) {
			return nil
		}
		return n.Mistake("a window's updates are joined with a table's current row, and then grouped anew, so a row that changes in between " +
			"would have the window counted twice; make that window Final (emit: final), or join an ordinary table")
	})
}

// corrects reports whether a record is made from a new version of a result that has been emitted before.
func corrects(s *stamp) bool { return s.Extra() != nil && s.Extra().Replaces }

// asStream turns a table's updates into records with the given codec. They pass through convert, which gets nil for a deletion.
func (t *table) asStream(op string, values *codec, convert func(next emit) emit) *flow {
	n, windows := &graph.Node{Op: op}, t.rows.windows
	m := new(maker)
	if windows != nil {
		m = t.flow.topology().addMaker(n, &maker{often: windows.updates, askForOld: t.rows.askForOld, windows: t.rows.store, of: windows.of})
	}
	out := then(t.flow, n, func(at scope, next emit) emitChange {
		next = convert(next)
		plain := func(key ref, c change, s stamp) error {
			s = s.WithoutExtra()
			return next(key, c.now, s)
		}
		if !m.tracked {
			return plain
		}
		store, retracts := at.Store(t.rows.store), n.Wanted()
		var buf []byte
		return func(key ref, c change, s stamp) error {
			if s.Extra() == lastResult {
				return plain(key, c, s)
			}
			at.enter()
			inner, w, err := windows.split(&buf, key)
			if err != nil {
				return err
			}
			e, err := identify(store, t.rows.store.Name, inner, w, c.was != nil)
			if err != nil {
				return err
			}
			e.Replaces = e.Replaces || slices.ContainsFunc(s.Headers(), func(h Header) bool { return h.Key == RevisionHeader })
			s.PartitionTime = record.NoTime
			s = s.WithExtra(&e)
			if err := next(key, c.now, s); err != nil || c.was == nil || !retracts {
				return err
			}
			old := e
			old.Retracts, s.Time = true, cmp.Or(c.wasAt, s.Time) // at its own time, a join finds the row that it found
			s = s.WithExtra(&old)
			return next(key, c.was, s)
		}
	})
	out.value = values
	return out
}

// identify returns the Extra of a version of a window's result. Results sort by time.
func identify(store kv.Store, name string, key []byte, w layout.Window, replaces bool) (graph.Extra, error) {
	e := graph.Extra{Start: w.Start, End: w.End, Replaces: replaces}
	e.Result = layout.AppendKey(layout.AppendKey(layout.AppendWindow(make([]byte, 0, 24+len(key)+len(name)), w), key), []byte(name))
	if !replaces {
		return e, nil
	}
	turn, err := layout.NextArrival(store)
	if err == nil {
		e.Turn = binary.BigEndian.Uint64(turn) + 1
	}
	return e, err
}

// tableOf returns the name that identify was given for a record, or "" if it is no window's result. e may be nil.
func tableOf(e *graph.Extra) string {
	if e == nil || e.Result == nil {
		return ""
	}
	_, rest, _ := layout.CutWindow(e.Result) // each of these leaves nothing if it fails
	_, rest, _ = layout.CutKey(nil, rest)
	name, _, _ := layout.CutKey(nil, rest)
	return string(name)
}

package streams

import (
	"github.com/levada-streams/levada/internal/model/graph"
)

// CountWindows returns the table of how many records each key has had in each window or session.
//
// A Final count is cheaper than other aggregates, since it adds up a key's records in each advance, or in a session, and
// updates the windows once. For that each record must fall into at most 64 windows, and reach the count alone: with no second
// reader of the stream, and no FlatMapValues or stateful operator before the count in its stage.
func CountWindows[K, V any](s Stream[K, V], name string, w Windows) Table[Windowed[K], int64] {
	return Table[Windowed[K], int64]{table: countWindows(s.erased(), name, w, typeFor[Windowed[K]]())}
}

func countWindows(s *flow, name string, w Windows, windowed *goType) *table {
	if !s.wantsLate() && (s.moved || len(s.results()) > 0) { // then only a parked record needs its value
		return aggregateWindows(valueless(s, func() int64 { return w.timing().slack }), "CountWindows", name, w, windowed, counting(uncount))
	}
	return aggregateWindows(s, "CountWindows", name, w, windowed, counting(nil))
}

// ReduceWindows combines each key's values in each window or session. The first is taken as it is. f also merges two sessions.
func ReduceWindows[K, V any](s Stream[K, V], name string, w Windows, f func(V, V) (V, error)) Table[Windowed[K], V] {
	in := s.erased().need("ReduceWindows", f == nil)
	return Table[Windowed[K], V]{table: aggregateWindows(in, "ReduceWindows", name, w, typeFor[Windowed[K]](), reducing(in.value, merging(f)))}
}

// AggregateWindows folds each key's records in each window into a value that starts as the zero A.
// add may change the aggregate in place. An update has the time of the window's latest record.
func AggregateWindows[K, V, A any](s Stream[K, V], name string, w Windows, add func(K, A, V) (A, error)) Table[Windowed[K], A] {
	in := s.erased().need("AggregateWindows", add == nil)
	in.needSessions(w, false, "AggregateWindows", "AggregateSessions")
	return Table[Windowed[K], A]{table: aggregateWindows(in, "AggregateWindows", name, w, typeFor[Windowed[K]](), adding(add))}
}

// AggregateSessions is AggregateWindows for Sessions. When a record links two sessions, merge combines
// their aggregates, the earlier first, and may change them in place.
func AggregateSessions[K, V, A any](
	s Stream[K, V], name string, w Windows, add func(K, A, V) (A, error), merge func(A, A) (A, error),
) Table[Windowed[K], A] {
	in, f := s.erased().need("AggregateSessions", add == nil || merge == nil), adding(add)
	in.needSessions(w, true, "AggregateSessions", "AggregateWindows")
	f.merge = merging(merge)
	return Table[Windowed[K], A]{table: aggregateWindows(in, "AggregateSessions", name, w, typeFor[Windowed[K]](), f)}
}

// needSessions notes a mistake if op was given the kind of windows that other is for.
func (f *flow) needSessions(w Windows, need bool, op, other string) {
	if w.shape != "" && (w.shape == sessions) != need {
		f.topology().mistake("%s was given the wrong kind of windows (%s); use %s", op, w.shape, other)
	}
}

// aggregateWindows folds a stream by key and window. windowed is the type of the result's keys.
func aggregateWindows(s *flow, op, name string, w Windows, windowed *goType, f *folding) *table {
	t, times := s.topology(), w.timing()
	in := s.placedWithInput(name, func() int64 { return times.slack })
	if problem := w.problem(); problem != "" {
		t.mistake("the windows of %q make no sense: %s", name, problem)
	}
	if w.calendar != nil {
		w.calendar.refuseCutting(s, name)
	}
	keys, values := codecFor(t, in.key), codecFor(t, f.sums)
	store := t.addStore(&graph.Store{
		Name: name, Kind: "windows", Window: w.stored(), Formats: formatsOf(keys, values), Meaning: meaningOf(keys, values), Segmented: true, Answer: times.layout.Answer,
		Layout: graph.Layout{Segments: int64(times.layout.Segments), Slack: times.slack, Final: w.onlyLast},
	})
	n := &graph.Node{Op: op, Name: name, Parents: []graph.Outlet{in.out}, Stores: []*graph.Store{store}, Timed: true, Leap: w.leap(), Closes: w.closes()}
	n.AnyOrder = op == "CountWindows" && w.onlyLast && w.shape == hopping && w.graceIsSet && !s.wantsLate()
	var members *codec
	if w.shape == hopping {
		members = replacesResults(in, n)
	} else {
		t.cannotReplace(in.out, name, string(w.shape)+" windows")
	}
	kept := &windowTable{
		windowKeys: windowKeys{windowed, keys}, layout: times.layout, keepAfter: times.keepAfter, final: w.onlyLast, updates: !w.onlyLast,
		shared: w.shape != sliding && w.shape != sessions, users: []*graph.Node{n}, of: &w,
	}
	rows := windowRows(t, store, kept, values)
	n.Wire = func(rt graph.Runtime, next func(int) []any) []any {
		at := scopeOf(rt, n)
		o := &windowing{
			timing: w.timing(), keys: keys.keyer(at), clock: at.Clock(n), expire: kept.expirer(rt, store), windowed: windowed.windowMaker(),
			next: fanOut[change](next(0)), late: lateRecords(at, next(1), keys, s.value, "its window takes no more records"),
		}
		o.open(store, s.value, values, w, *rows.needOld, f, members)
		var toWindows adder = o.addToHops
		var linker *sessioner
		switch {
		case o.calendar != nil:
			toWindows = o.addToCalendar
		case w.shape == sliding:
			toWindows = (&slider{windowing: o}).add
		case w.shape == sessions:
			linker = &sessioner{windowing: o, merge: f.merge}
			toWindows = linker.add
		}
		if mayTally(at, store, w) && members == nil {
			toWindows = o.tallying(toWindows, linker, s.value)
		} else {
			o.divideWork(store, optionalCodec(at, s.value))
		}
		return []any{o.taking(toWindows)}
	}
	// Rows stay in the task of their inner key, which is not the one that a windowed key's bytes would choose.
	out := &flow{t: t, out: graph.Outlet{Node: t.add(n)}, key: windowed.around(keys), value: values, moved: true}
	s.routeLate(n, 1)
	return &table{out, rows}
}

package streams

import (
	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/serde"
)

// CountWindows returns the table of how many records each key has had in each window or session.
func CountWindows[K, V any](s Stream[K, V], name string, w Windows) Table[Windowed[K], int64] {
	sum := func(a, b int64) (int64, error) { return a + b, nil }
	if !s.wantsLate() && (s.flow.moved || len(s.flow.results()) > 0) { // then only a parked record needs its value
		return aggregateWindows(valueless(s, func() int64 { return w.timing().slack }), "CountWindows", name, w, serde.Int64(), countOne[K], sum)
	}
	count := func(_ K, n Maybe[int64], _ V) (int64, error) { return n.Value + 1, nil }
	return aggregateWindows(s, "CountWindows", name, w, serde.Int64(), count, sum)
}

// ReduceWindows combines each key's values in each window or session. The first is taken as it is.
func ReduceWindows[K, V any](s Stream[K, V], name string, w Windows, f func(V, V) (V, error)) Table[Windowed[K], V] {
	s.flow.topology().need("ReduceWindows", f == nil)
	return aggregateWindows(s, "ReduceWindows", name, w, s.value, reducing[K](f), f)
}

// AggregateWindows folds each key's records in each window into a value that starts as the zero A.
// add may change the aggregate in place. An update has the time of the window's latest record.
func AggregateWindows[K, V, A any](s Stream[K, V], name string, w Windows, add func(K, A, V) (A, error)) Table[Windowed[K], A] {
	t := s.flow.topology()
	t.need("AggregateWindows", add == nil)
	t.needSessions(w, false, "AggregateWindows", "AggregateSessions")
	return aggregateWindows(s, "AggregateWindows", name, w, serde.Serde[A]{}, adding(add), nil)
}

// AggregateSessions is AggregateWindows for Sessions. When a record links two sessions, merge combines
// their aggregates, the earlier first, and may change them in place.
func AggregateSessions[K, V, A any](
	s Stream[K, V], name string, w Windows, add func(K, A, V) (A, error), merge func(A, A) (A, error),
) Table[Windowed[K], A] {
	t := s.flow.topology()
	t.need("AggregateSessions", add == nil || merge == nil)
	t.needSessions(w, true, "AggregateSessions", "AggregateWindows")
	return aggregateWindows(s, "AggregateSessions", name, w, serde.Serde[A]{}, adding(add), merge)
}

// needSessions notes a mistake if op was given the kind of windows that other is for.
func (t *Topology) needSessions(w Windows, need bool, op, other string) {
	if w.shape != "" && (w.shape == sessions) != need {
		t.mistake("%s was given the wrong kind of windows (%s); use %s", op, w.shape, other)
	}
}

func aggregateWindows[K, V, A any](
	s Stream[K, V], op, name string, w Windows, value serde.Serde[A], add fold[K, V, A], merge func(A, A) (A, error),
) Table[Windowed[K], A] {
	t, times := s.flow.topology(), w.timing()
	in := s.placedWithInput(name, func() int64 { return times.slack })
	if problem := w.problem(); problem != "" {
		t.mistake("the windows of %q make no sense: %s", name, problem)
	}
	keys, values := codecFor(t, in.key), codecFor(t, value)
	store := t.addStore(&graph.Store{
		Name: name, Kind: "windows", Window: w.stored(), Formats: formatsOf(keys, values), Meaning: meaningOf(keys, values), Segmented: true, Answer: times.layout.Answer,
		Layout: graph.Layout{Segments: int64(times.layout.Segments), Slack: times.slack, Final: w.onlyLast},
	})
	n := &graph.Node{Op: op, Name: name, Parents: []graph.Outlet{in.out}, Stores: []*graph.Store{store}, Timed: true, Leap: w.leap()}
	n.AnyOrder = op == "CountWindows" && w.onlyLast && w.shape == hopping && w.graceIsSet && !s.wantsLate()
	var members *codec[V]
	if w.shape == hopping {
		members = replacesResults(s, in, n)
	} else {
		t.cannotReplace(in.out, name, string(w.shape)+" windows")
	}
	table := &windowTable[Windowed[K]]{
		windowKeys: windowKeysOf(keys), layout: times.layout, keepAfter: times.keepAfter, final: w.onlyLast, updates: !w.onlyLast,
		users: []*graph.Node{n},
	}
	rows := windowRows(t, store, table, values)
	n.Wire = func(rt graph.Runtime, next func(int) []any) []any {
		at := scopeOf(rt, n)
		o := &windowing[K, V, A]{
			timing: times, keys: keyer[K]{at: at, codec: keys}, clock: at.Clock(n), expire: table.expirer(rt, store),
			next: fanOut[Windowed[K], change[A]](next(0)), late: lateRecords(at, next(1), keys.serde, s.value, "its window takes no more records"),
		}
		o.open(store, values, w, *rows.needOld, add, members)
		var toWindows adder[K, V] = o.addToHops
		switch w.shape {
		case sliding:
			toWindows = (&slider[K, V, A]{windowing: o}).add
		case sessions:
			toWindows = (&sessioner[K, V, A]{windowing: o, merge: merge}).add
		}
		if mayTally(n, store, w) && members == nil {
			toWindows = o.tallying(toWindows, merge)
		} else {
			o.divideWork(store, optionalCodec(at, s.value))
		}
		return []any{o.taking(toWindows)}
	}
	// Rows stay in the task of their inner key, which is not the one that a windowed key's bytes would choose.
	out := flow[Windowed[K], change[A]]{t: t, out: graph.Outlet{Node: t.add(n)}, key: WindowedSerde(keys.serde, 0), moved: true}
	s.routeLate(n, 1)
	return Table[Windowed[K], A]{out, values.serde, rows}
}

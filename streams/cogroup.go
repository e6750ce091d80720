package streams

import (
	"slices"

	"github.com/levada-streams/levada/internal/model/graph"
)

// Part is one of the streams of a cogroup, with the function that adds its records to the aggregate.
type Part[K, A any] struct {
	_    [0]func(K, A)
	part *part
}

// part is a Part without its types.
type part struct {
	t    *Topology
	in   *flow
	name string
	add  fold
}

// PartOf makes a stream a part of a cogroup. name tells it from the other parts, and names its repartition if it needs one.
// add may change the aggregate in place.
func PartOf[K, V, A any](s Stream[K, V], name string, add func(K, A, V) (A, error)) Part[K, A] {
	in := s.erased().need("PartOf", add == nil)
	return Part[K, A]{part: &part{in.topology(), in, name, adding(add).add}}
}

// feed adds the part to a cogroup of that name, whose keys have the given codec. The result is a stream of additions.
func (p *part) feed(cogroup string, keys *codec, windowed bool) *flow {
	t, s := p.t, p.in
	t.claim(cogroup + "-" + p.name)
	in := s.placedBy(t, keys, cogroup+"-"+p.name, true)
	t.cannotReplace(in.out, cogroup, "a cogroup")
	n := &graph.Node{Op: "Part", Parents: []graph.Outlet{in.out}}
	n.Wire = func(rt graph.Runtime, children func(int) []any) []any {
		at, next := scopeOf(rt, n), fanOut[ref](children(0))
		a := &addition{add: p.add, form: parkedForm(at, s.value)}
		a.onLate = takeLate(at, children(1), keys, s.value, "its window takes no more records")
		return []any{emit(func(key, value ref, st stamp) error {
			if corrects(&st) {
				at.Count(graph.Late)
				return a.onLate(key, value, st)
			}
			a.value = value
			return next(key, a, st)
		})}
	}
	out := &flow{t: t, out: graph.Outlet{Node: t.add(n)}, key: keys, value: unchosen[addition]()}
	if windowed {
		s.routeLate(n, 1)
	}
	return out
}

// addition is a record of some part, with what that part does with it.
type addition struct {
	value  ref
	add    fold
	form   func(ref) []byte
	onLate emit
}

// Input implements graph.Parkable.
func (a addition) Input() graph.ParkedValue { return a.form(a.value) }

// Cogroup is Aggregate for several streams, which may have different types of value, into one table.
//
// The keys have the first part's serde. A part that needs a repartition gets one called NAME-PART.
func Cogroup[K, A any](name string, first Part[K, A], others ...Part[K, A]) Table[K, A] {
	return Table[K, A]{table: aggregate(gather(name, false, first, others), "Cogroup", name, addingParts(unchosen[A](), nil))}
}

// CogroupWindows is AggregateWindows for several streams. A window closes when time has passed it in all of them.
func CogroupWindows[K, A any](name string, w Windows, first Part[K, A], others ...Part[K, A]) Table[Windowed[K], A] {
	in, f := gather(name, true, first, others), addingParts(unchosen[A](), nil)
	in.needSessions(w, false, "CogroupWindows", "CogroupSessions")
	return Table[Windowed[K], A]{table: aggregateWindows(in, "CogroupWindows", name, w, typeFor[Windowed[K]](), f)}
}

// CogroupSessions is AggregateSessions for several streams, whose records share their sessions.
func CogroupSessions[K, A any](
	name string, w Windows, merge func(A, A) (A, error), first Part[K, A], others ...Part[K, A],
) Table[Windowed[K], A] {
	in, f := gather(name, true, first, others).need("CogroupSessions", merge == nil), addingParts(unchosen[A](), merging(merge))
	in.needSessions(w, true, "CogroupSessions", "CogroupWindows")
	return Table[Windowed[K], A]{table: aggregateWindows(in, "CogroupSessions", name, w, typeFor[Windowed[K]](), f)}
}

func addingParts(sums *codec, sessions merge) *folding {
	return &folding{sums: sums, merge: sessions, add: addPart}
}

func addPart(into, key, sum, record ref) error {
	a := record.(*addition)
	return a.add(into, key, sum, a.value)
}

// gather merges the parts' records in the tasks that own their keys, which have the first part's serde.
func gather[K, A any](name string, windowed bool, first Part[K, A], others []Part[K, A]) *flow {
	parts := []*part{first.part}
	for _, other := range others {
		parts = append(parts, other.part)
	}
	return gatherParts(name, windowed, unchosen[K](), parts)
}

func gatherParts(name string, windowed bool, keys *codec, parts []*part) *flow {
	known := slices.IndexFunc(parts, func(p *part) bool { return p != nil })
	if known < 0 {
		return &flow{key: keys, value: unchosen[addition]()}
	}
	t := parts[known].t
	keys = codecFor(t, parts[known].in.key)
	var fed []*flow
	for _, p := range parts {
		if p == nil || p.t != t {
			t.mistake("a part of %q is the zero value, or belongs to another topology", name)
			continue
		}
		fed = append(fed, p.feed(name, keys, windowed))
	}
	all := fed[0].merge(fed[1:])
	if !windowed || !slices.ContainsFunc(parts, func(p *part) bool { return p != nil && p.in.wantsLate() }) {
		return all
	}
	return all.onLate(func(late *flow) {
		late.filter("Late", func(key, record ref, s stamp) (bool, error) {
			a := record.(*addition)
			return false, a.onLate(key, a.value, s)
		})
	})
}

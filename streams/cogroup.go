package streams

import (
	"slices"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/serde"
)

// Part is one of the streams of a cogroup, with the function that adds its records to the aggregate.
type Part[K, A any] struct {
	t         *Topology
	key       serde.Serde[K]
	wantsLate bool
	// feed adds the part to a cogroup of that name, whose keys have the given serde.
	feed func(cogroup string, key serde.Serde[K], windowed bool) Stream[K, addition[K, A]]
}

// addition is a record of some part, with its type of value hidden.
type addition[K, A any] interface {
	addTo(key K, sum A) (A, error)
	// late sends the record to the part's OnLate.
	late(key K, s stamp) error
}

// PartOf makes a stream a part of a cogroup. name tells it from the other parts, and names its repartition if it needs one.
// add may change the aggregate in place.
func PartOf[K, V, A any](s Stream[K, V], name string, add func(K, A, V) (A, error)) Part[K, A] {
	t := s.flow.topology()
	t.need("PartOf", add == nil)
	feed := func(cogroup string, key serde.Serde[K], windowed bool) Stream[K, addition[K, A]] {
		t.claim(cogroup + "-" + name)
		in := s.placedBy(t, key, cogroup+"-"+name)
		t.cannotReplace(in.out, cogroup, "a cogroup")
		n := &graph.Node{Op: "Part", Parents: []graph.Outlet{in.out}}
		n.Wire = func(rt graph.Runtime, children func(int) []any) []any {
			at, next := scopeOf(rt, n), fanOut[K, addition[K, A]](children(0))
			part := &partRecords[K, V, A]{add: add, form: parkedForm(at, s.value)}
			part.onLate = takeLate(at, children(1), key, s.value, "its window takes no more records")
			return []any{emit[K, V](func(key K, value V, st stamp) error {
				if corrects(&st) {
					at.Count(graph.Late)
					return part.onLate(key, value, st)
				}
				return next(key, partRecord[K, V, A]{part, value}, st)
			})}
		}
		out := flow[K, addition[K, A]]{t: t, out: graph.Outlet{Node: t.add(n)}, key: key}
		if windowed {
			s.routeLate(n, 1)
		}
		return Stream[K, addition[K, A]]{flow: out}
	}
	return Part[K, A]{t, s.flow.key, s.wantsLate(), feed}
}

// partRecords is what one part's records have in common in one task.
type partRecords[K, V, A any] struct {
	add    func(K, A, V) (A, error)
	form   func(V) []byte
	onLate emit[K, V]
}

type partRecord[K, V, A any] struct {
	part  *partRecords[K, V, A]
	value V
}

func (r partRecord[K, V, A]) addTo(key K, sum A) (A, error) { return r.part.add(key, sum, r.value) }
func (r partRecord[K, V, A]) late(key K, s stamp) error     { return r.part.onLate(key, r.value, s) }

// Input implements graph.Parkable.
func (r partRecord[K, V, A]) Input() graph.ParkedValue { return r.part.form(r.value) }

// Cogroup is Aggregate for several streams, which may have different types of value, into one table.
func Cogroup[K, A any](name string, first Part[K, A], others ...Part[K, A]) Table[K, A] {
	return aggregate(gather(name, false, first, others), "Cogroup", name, serde.Serde[A]{}, addPart[K, A])
}

// CogroupWindows is AggregateWindows for several streams. A window closes when time has passed it in all of them.
func CogroupWindows[K, A any](name string, w Windows, first Part[K, A], others ...Part[K, A]) Table[Windowed[K], A] {
	s := gather(name, true, first, others)
	s.flow.topology().needSessions(w, false, "CogroupWindows", "CogroupSessions")
	return aggregateWindows(s, "CogroupWindows", name, w, serde.Serde[A]{}, addPart[K, A], nil)
}

// CogroupSessions is AggregateSessions for several streams, whose records share their sessions.
func CogroupSessions[K, A any](
	name string, w Windows, merge func(A, A) (A, error), first Part[K, A], others ...Part[K, A],
) Table[Windowed[K], A] {
	s := gather(name, true, first, others)
	s.flow.topology().need("CogroupSessions", merge == nil)
	s.flow.topology().needSessions(w, true, "CogroupSessions", "CogroupWindows")
	return aggregateWindows(s, "CogroupSessions", name, w, serde.Serde[A]{}, addPart[K, A], merge)
}

func addPart[K, A any](key K, sum Maybe[A], record addition[K, A]) (A, error) {
	return record.addTo(key, sum.Value)
}

// gather merges the parts' records in the tasks that own their keys, which have the first part's serde.
func gather[K, A any](name string, windowed bool, first Part[K, A], others []Part[K, A]) Stream[K, addition[K, A]] {
	parts := append([]Part[K, A]{first}, others...)
	known := slices.IndexFunc(parts, func(p Part[K, A]) bool { return p.t != nil })
	if known < 0 {
		return Stream[K, addition[K, A]]{}
	}
	t := parts[known].t
	key := serdeFor(t, parts[known].key)
	var fed []Stream[K, addition[K, A]]
	for _, p := range parts {
		if p.t != t {
			t.mistake("a part of %q is the zero value, or belongs to another topology", name)
			continue
		}
		fed = append(fed, p.feed(name, key, windowed))
	}
	all := fed[0].Merge(fed[1:]...)
	if !windowed || !slices.ContainsFunc(parts, func(p Part[K, A]) bool { return p.wantsLate }) {
		return all
	}
	return all.OnLate(func(late Stream[K, addition[K, A]]) {
		late.filter("Late", func(key K, record addition[K, A], s stamp) (bool, error) { return false, record.late(key, s) })
	})
}

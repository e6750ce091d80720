package streams

import (
	"reflect"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/kv"
	"github.com/levada-streams/levada/internal/model/layout"
	"github.com/levada-streams/levada/serde"
)

// Count returns the table of how many records each key has had.
func Count[K, V any](s Stream[K, V], name string) Table[K, int64] {
	return aggregate(valueless(s, s.flow.topology().slackOfTTL(name)), "Count", name, serde.Int64(), countOne[K])
}

// Aggregate folds each key's records into a value that starts as the zero A. add may change the
// aggregate in place. An update has the time of the key's latest record.
func Aggregate[K, V, A any](s Stream[K, V], name string, add func(K, A, V) (A, error)) Table[K, A] {
	s.flow.topology().need("Aggregate", add == nil)
	return aggregate(s, "Aggregate", name, serde.Serde[A]{}, adding(add))
}

// Reduce combines each key's values. The first is taken as it is.
func (s Stream[K, V]) Reduce(name string, f func(V, V) (V, error)) Table[K, V] {
	s.flow.topology().need("Reduce", f == nil)
	return aggregate(s, "Reduce", name, s.value, reducing[K](f))
}

// fold adds a value to an aggregate, which is absent for a key's first record.
type fold[K, V, A any] func(K, Maybe[A], V) (A, error)

func countOne[K any](_ K, n Maybe[int64], _ counted) (int64, error) { return n.Value + 1, nil }

func adding[K, V, A any](add func(K, A, V) (A, error)) fold[K, V, A] {
	return func(key K, sum Maybe[A], value V) (A, error) { return add(key, sum.Value, value) }
}

func reducing[K, V any](f func(V, V) (V, error)) fold[K, V, V] {
	return func(_ K, sum Maybe[V], value V) (V, error) {
		if !sum.OK {
			return value, nil
		}
		return f(sum.Value, value)
	}
}

// counted stands for a value that is only counted.
type counted struct{}

// Replace implements graph.Replaceable.
func (counted) Replace(n int64, with *counted, _ graph.Replacing) (int64, bool) {
	if with == nil {
		n--
	}
	return n, true
}

// valueless drops the values, so that a count does not send them through a repartition topic. slack is as for placedWithInput.
func valueless[K, V any](s Stream[K, V], slack func() int64) Stream[K, counted] {
	nothing := serde.New("none",
		func(dst []byte, _ counted) ([]byte, error) { return dst, nil },
		func([]byte) (counted, error) { return counted{}, nil })
	keys := thenKeyed(s.flow, &graph.Node{Op: "Keys", Retractions: graph.Passes}, func(at scope, next emit[K, counted]) emit[K, V] {
		if slack() < 0 {
			return func(key K, _ V, st stamp) error { return next(key, counted{}, st) }
		}
		carry := carrying(at, s.value, slack())
		return func(key K, value V, st stamp) error {
			carry(value, &st)
			return next(key, counted{}, st)
		}
	})
	return Stream[K, counted]{keys, nothing}
}

// aggregate folds a stream by key.
func aggregate[K, V, A any](s Stream[K, V], op, name string, value serde.Serde[A], add fold[K, V, A]) Table[K, A] {
	t := s.flow.topology()
	in := s.placedWithInput(name, t.slackOfTTL(name))
	keys, values := codecFor(t, in.key), codecFor(t, value)
	rows := plainRows(t, name, keys, values)
	n := &graph.Node{Op: op, Name: name, Stores: []*graph.Store{rows.store}}
	results := replacesResults(s, in, n)
	t.allowTTL(rows.store, n)
	t.whenConfigured(name, n, func(o StoreOptions) { n.Parks = o.TTL > 0 })
	updates := thenKeyed(in, n, func(at scope, next emit[K, change[A]]) emit[K, V] {
		a := &aggregating[K, V, A]{
			keys: keyer[K]{at: at, codec: keys}, sums: openAggregates(at, rows.store, values, *rows.needOld, add),
			past: openPast(at, rows.store), next: next, late: lateRecords(at, nil, keys.serde, s.value, "its key's row has expired"),
		}
		a.sums.deferEncoding(rows.store, !*rows.needOld && onlyWritesOut(n), true)
		a.expiry = openExpiry(at, rows.store, emitDeletion(keys, values, *rows.needOld, next)).lingering()
		if a.expiry != nil {
			a.expiry.dated, a.sums.dated = true, true
		}
		if results != nil {
			a.members = openMembers(a.sums, *results, a.replaceWhole)
			if a.members.settleIn(keys); a.expiry != nil {
				a.expiry.removing = a.members.forget
			}
		}
		return a.take
	})
	return Table[K, A]{updates, values.serde, rows}
}

// aggregating is an aggregation by key in one task.
type aggregating[K, V, A any] struct {
	keys    keyer[K]
	sums    aggregates[K, V, A]
	members *members[K, V, A] // nil unless its records may be corrected
	expiry  *expiry
	past    *layout.Past
	next    emit[K, change[A]]
	late    emit[K, V]
}

func (a *aggregating[K, V, A]) take(key K, value V, s stamp) error {
	b, err := a.keys.bytes(key, s)
	if b == nil {
		return err
	}
	var found renewal
	if a.expiry != nil && !s.Extra.Retraction() {
		if found, err = a.expiry.renew(b, &s); err != nil {
			return err
		} else if found == tooLate {
			return a.late(key, value, s)
		}
	}
	if a.members != nil {
		if asUsual, err := a.members.take(group[K]{kv.Plain, resultSegment, b, key, b, layout.Window{}}, value, s); !asUsual {
			return err
		}
	}
	if err := replacing(a.past, b, s.Time); err != nil {
		return err
	}
	c, err := a.sums.add(kv.Plain, b, key, value, &s)
	if s.Extra = nil; err != nil {
		return err
	}
	if found == revived { // its deletion has been emitted
		c.was = Maybe[A]{}
	}
	return a.next(key, c, s)
}

// replaceWhole gives a key the row that has been worked out from its members.
func (a *aggregating[K, V, A]) replaceWhole(g group[K], now *row[A], s stamp) error {
	was, err := a.sums.get(kv.Plain, g.stored)
	if was == nil || err != nil { // it has expired
		return err
	}
	if s.Time, s.Extra = was.time, nil; now != nil {
		s.Time = max(s.Time, now.time)
	}
	if err := replacing(a.past, g.stored, s.Time); err != nil {
		return err
	}
	cell, err := a.sums.Cell(kv.Plain, g.stored)
	switch {
	case err != nil:
	case now == nil:
		err = cell.Set(nil, nil)
	default:
		now.time = s.Time
		err = a.sums.putEncoded(cell, now)
	}
	if err != nil {
		return err
	}
	return a.next(g.key, change[A]{now: now.maybe(), was: was.maybe()}, s)
}

// aggregates folds values into the rows of one task's store.
type aggregates[K, V, A any] struct {
	*rowStore[A]
	fold    fold[K, V, A]
	needOld bool
	dated   bool // as in expiry
}

func openAggregates[K, V, A any](at scope, s *graph.Store, values codec[A], needOld bool, add fold[K, V, A]) aggregates[K, V, A] {
	return aggregates[K, V, A]{openSums(at, s, values), add, needOld, false}
}

// deferEncoding keeps aggregates decoded until the commit, if nothing else can hold a part of one. unkept says that
// no operator downstream does. A fold may keep a part of its record, so that must go into one row alone, or be plain.
func (a aggregates[K, V, A]) deferEncoding(store *graph.Store, unkept, oneRow bool) {
	unshared := isPlain(reflect.TypeFor[V]()) || oneRow && readsAlone(a.at.node)
	a.deferred = unkept && unshared && !a.at.Skips() && store.Logging != graph.LogEvery && !a.number
}

// add folds value into the row under (segment, stored), and moves the stamp's time up to the row's.
func (a aggregates[K, V, A]) add(segment int64, stored []byte, key K, value V, s *stamp) (c change[A], err error) {
	if a.number {
		return a.addToNumber(segment, stored, key, value, s)
	}
	if a.needOld && !a.plain { // the fold may change the old value in place, so decode a second one
		old, err := a.get(segment, stored)
		if err != nil {
			return c, err
		}
		c.was = old.maybe()
	}
	cell, r, err := a.take(segment, stored)
	if err != nil {
		return c, err
	}
	sum := r.maybe()
	if a.needOld && a.plain {
		c.was = sum
	}
	if r == nil {
		r = &row[A]{time: s.Time}
	}
	if c.wasAt = r.time; a.dated && (!sum.OK || s.Time < r.from) {
		r.from = s.Time
	}
	if r.value, err = a.fold(key, sum, value); err != nil {
		return c, err
	}
	r.time = max(r.time, s.Time)
	s.Time, c.now = r.time, some(r.value)
	return c, a.put(cell, r)
}

// folded returns a row that is not in the store, or a new one for nil, with a value folded in.
func (a aggregates[K, V, A]) folded(key K, r *row[A], value V, time int64) (*row[A], error) {
	sum, err := a.fold(key, r.maybe(), value)
	if r == nil {
		r = &row[A]{time: time}
	}
	r.value, r.time = sum, max(r.time, time)
	return r, err
}

// addToNumber is add for an aggregate that costs less to decode than a decoded copy would to reach.
func (a aggregates[K, V, A]) addToNumber(segment int64, stored []byte, key K, value V, s *stamp) (c change[A], err error) {
	cell, err := a.Cell(segment, stored)
	if err != nil {
		return c, err
	}
	old, err := cell.Value()
	var sum Maybe[A]
	var began int64
	if a.dated {
		began = s.Time
	}
	if sum.OK = old != nil; sum.OK {
		var r layout.Row
		if r, err = layout.ParseRow(old); err == nil {
			sum.Value, err = a.values.parse(r.Value)
		}
		s.Time, c.wasAt, began = max(s.Time, r.Time), r.Time, min(began, r.From)
	}
	if err != nil {
		return c, err
	}
	if a.needOld {
		c.was = sum
	}
	if c.now.Value, err = a.fold(key, sum, value); err != nil {
		return c, err
	}
	if a.buf, err = a.values.append(layout.AppendRowHead(a.buf[:0], s.Time, began), c.now.Value); err != nil {
		return c, err
	}
	c.now.OK = true
	return c, cell.Set(a.buf, nil)
}

// onlyWritesOut reports whether everything downstream of n is done with a value when it returns:
// none of it keeps state, or shows the value to a function that exists for its side effects.
func onlyWritesOut(n *graph.Node) bool {
	for _, child := range n.Children {
		c := child.Node
		if c.Op == "Coalesce" { // it passes on a copy
			continue
		}
		if c.Op == "Peek" || c.Timed || len(c.Stores) > 0 || c.Name != "" && c.Output == nil || !onlyWritesOut(c) {
			return false
		}
	}
	return true
}

// readsAlone reports whether each value that reaches n was decoded for it alone, and reaches it once.
func readsAlone(n *graph.Node) bool {
	for _, parent := range n.Parents {
		p := parent.Node
		repeats := p.Op == "FlatMapValues" || p.Name != "" && p.Input == nil
		if repeats || len(p.Children) > 1 || !readsAlone(p) {
			return false
		}
	}
	return true
}

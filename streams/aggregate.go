package streams

import (
	"cmp"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/kv"
	"github.com/levada-streams/levada/internal/model/layout"
	"github.com/levada-streams/levada/serde"
)

// Count returns the table of how many records each key has had.
func Count[K, V any](s Stream[K, V], name string) Table[K, int64] {
	return Table[K, int64]{table: count(s.erased(), name)}
}

func count(s *flow, name string) *table {
	return aggregate(valueless(s, s.topology().slackOfTTL(name)), "Count", name, counting(uncount))
}

// Aggregate folds each key's records into a value that starts as the zero A. add may change the
// aggregate in place. An update has the time of the key's latest record.
func Aggregate[K, V, A any](s Stream[K, V], name string, add func(K, A, V) (A, error)) Table[K, A] {
	return Table[K, A]{table: aggregate(s.erased().need("Aggregate", add == nil), "Aggregate", name, adding(add))}
}

// Reduce combines each key's values. The first is taken as it is.
func (s Stream[K, V]) Reduce(name string, f func(V, V) (V, error)) Table[K, V] {
	in := s.erased().need("Reduce", f == nil)
	return Table[K, V]{table: aggregate(in, "Reduce", name, reducing(in.value, merging(f)))}
}

// fold adds a value to an aggregate, which is nil for a key's first record, and writes the result to into. That may be sum itself.
type fold func(into, key, sum, value ref) error

// merge writes the combination of two aggregates to into, which may be a.
type merge func(into, a, b ref) error

// folding is what an aggregation does with its records.
type folding struct {
	sums  *codec
	add   fold
	merge merge // needed for sessions
	// replace is set if the values are graph.Replaceable. It changes sum in place, and with is nil if old has no successor.
	replace func(sum, old, with ref) bool
}

func counting(replace func(sum, old, with ref) bool) *folding {
	add := func(into, _, n, _ ref) error {
		*into.(*int64) = maybeOf[int64](n).Value + 1
		return nil
	}
	sum := func(a, b int64) (int64, error) { return a + b, nil }
	return &folding{codecOf(serde.Int64()), add, merging(sum), replace}
}

func uncount(n, _, with ref) bool {
	if with == nil {
		*n.(*int64)--
	}
	return true
}

//go:noinline
func adding[K, V, A any](add func(K, A, V) (A, error)) *folding {
	f := &folding{sums: unchosen[A](), add: func(into, key, sum, value ref) (err error) {
		*into.(*A), err = add(*key.(*K), maybeOf[A](sum).Value, *value.(*V))
		return err
	}}
	if _, ok := any((*V)(nil)).(graph.Replaceable[V, A]); ok {
		f.replace = func(sum, old, with ref) (ok bool) {
			successor, _ := with.(*V)
			*sum.(*A), ok = old.(graph.Replaceable[V, A]).Replace(*sum.(*A), successor, graph.Replacing{})
			return ok
		}
	}
	return f
}

//go:noinline
func merging[A any](f func(A, A) (A, error)) merge {
	return func(into, a, b ref) (err error) {
		*into.(*A), err = f(*a.(*A), *b.(*A))
		return err
	}
}

//go:noinline
func reducing(values *codec, f merge) *folding {
	return &folding{sums: values, merge: f, add: func(into, _, sum, value ref) error {
		if sum == nil {
			values.copy(into, value)
			return nil
		}
		return f(into, sum, value)
	}}
}

// counted stands for a value that is only counted.
type counted struct{}

// valueless drops the values, so that a count does not send them through a repartition topic. slack is as for placedWithInput.
func valueless(s *flow, slack func() int64) *flow {
	nothing := serde.New("none",
		func(dst []byte, _ counted) ([]byte, error) { return dst, nil },
		func([]byte) (counted, error) { return counted{}, nil })
	keys := then(s, &graph.Node{Op: "Keys", Retractions: graph.Passes}, func(at scope, next emit) emit {
		if slack() < 0 {
			return func(key, _ ref, st stamp) error { return next(key, &counted{}, st) }
		}
		carry := carrying(at, s.value, slack())
		return func(key, value ref, st stamp) error {
			carry(value, &st)
			return next(key, &counted{}, st)
		}
	})
	keys.value = codecOf(nothing)
	return keys
}

// aggregate folds a stream by key.
func aggregate(s *flow, op, name string, f *folding) *table {
	t := s.topology()
	in := s.placedWithInput(name, t.slackOfTTL(name))
	keys, values := codecFor(t, in.key), codecFor(t, f.sums)
	rows := plainRows(t, name, keys, values)
	n := &graph.Node{Op: op, Name: name, Stores: []*graph.Store{rows.store}}
	results := replacesResults(in, n)
	t.allowTTL(rows.store, n)
	t.whenConfigured(name, n, func(o StoreOptions) { n.Parks = o.TTL > 0 })
	updates := then(in, n, func(at scope, next emitChange) emit {
		a := &aggregating{
			keys: keys.keyer(at), sums: openAggregates(at, rows.store, values, *rows.needOld, f),
			past: openPast(at, rows.store), next: next, late: lateRecords(at, nil, keys, s.value, "its key's row has expired"),
		}
		a.sums.deferEncoding(rows.store, s.value, !*rows.needOld && onlyWritesOut(n), true)
		a.expiry = openExpiry(at, rows.store, emitDeletion(keys, values, *rows.needOld, next)).lingering()
		if a.expiry != nil {
			a.expiry.dated, a.sums.dated = true, true
		}
		if results != nil {
			a.members = openMembers(a.sums, keys, results, a.replaceWhole)
			if a.members.settleIn(); a.expiry != nil {
				a.expiry.removing = a.members.forget
			}
		}
		a.sums.collections = openTableCollections(at, rows.store, results != nil)
		a.sums.collections.discardWith(a.expiry)
		return a.take
	})
	updates.value = values
	return &table{updates, rows}
}

// aggregating is an aggregation by key in one task.
type aggregating struct {
	keys    keyer
	sums    *aggregates
	members *members // nil unless its records may be corrected
	expiry  *expiry
	past    *layout.Past
	next    emitChange
	late    emit
}

func (a *aggregating) take(key, value ref, s stamp) error {
	b, err := a.keys.need(key, s)
	if b == nil {
		return err
	}
	var found renewal
	if a.expiry != nil && !s.Extra().Retraction() {
		if found, err = a.expiry.renew(b, &s); err != nil {
			return err
		} else if found == tooLate {
			return a.late(key, value, s)
		}
	}
	if a.members != nil {
		if asUsual, err := a.members.take(group{kv.Plain, resultSegment, b, key, b, layout.Window{}}, value, s); !asUsual {
			return err
		}
	}
	if err := replacing(a.past, b, s.Time); err != nil {
		return err
	}
	if err := a.sums.collections.change(kv.Plain, b, nil, value); err != nil {
		return err
	}
	var c change
	if s.Time, err = a.sums.add(&c, kv.Plain, b, key, value, s.Time); err != nil {
		return err
	}
	if found == revived { // its deletion has been emitted
		c.was = nil
	}
	return a.next(key, c, s.WithoutExtra())
}

// replaceWhole gives a key the row that has been worked out from its members.
func (a *aggregating) replaceWhole(g group, now *row, s stamp) error {
	was, err := a.sums.get(kv.Plain, g.stored)
	if was == nil || err != nil { // it has expired
		return err
	}
	s = s.WithoutExtra()
	if s.Time = was.time; now != nil {
		s.Time = max(s.Time, now.time)
	}
	if err := replacing(a.past, g.stored, s.Time); err != nil {
		return err
	}
	cell, err := a.sums.Cell(kv.Plain, g.stored)
	switch {
	case err != nil:
	case now == nil:
		err = cmp.Or(cell.Set(nil, nil), a.sums.collections.discard(g.stored))
	default:
		if err = a.sums.collections.summarize(kv.Plain, g.stored, now.value); err == nil {
			now.time = s.Time
			err = a.sums.putEncoded(cell, now)
		}
	}
	if err != nil {
		return err
	}
	return a.next(g.key, change{now: now.maybe(), was: was.maybe()}, s)
}

// aggregates folds values into the rows of one task's store.
type aggregates struct {
	*rowStore
	fold    fold
	replace func(sum, old, with ref) bool
	// collections is nil unless the aggregates have some.
	collections *collections
	needOld     bool
	dated       bool // as in expiry
	// was and now hold the values of an update that are not in a row.
	was slot
	now ref
	// reused is the room of was, for as long as each update decodes the aggregate there.
	reused graph.Reusable
}

// smallRow is the most bytes of a Reusable aggregate that cost less to decode and encode than to keep decoded.
const smallRow = 48

func openAggregates(at scope, s *graph.Store, values *codec, needOld bool, f *folding) *aggregates {
	a := &aggregates{rowStore: openSums(at, s, values), fold: f.add, replace: f.replace, needOld: needOld, was: values.slot(), now: values.new()}
	if !needOld { // which the fold would change
		a.reused, _ = a.was.room.(graph.Reusable)
	}
	return a
}

// deferEncoding keeps aggregates decoded until the commit, if nothing else can hold a part of one. unkept says that
// no operator downstream does. A fold may keep a part of its record, so that must go into one row alone, or be plain.
func (a *aggregates) deferEncoding(store *graph.Store, inputs *codec, unkept, oneRow bool) {
	unshared := isPlain(inputs.rtype) || oneRow && readsAlone(a.at.node)
	a.deferred = unkept && unshared && !a.at.Skips() && store.Logging != graph.LogEvery && !a.number
}

// add folds value into the row under (segment, stored), fills in c, and returns the row's time, which is at least at.
func (a *aggregates) add(c *change, segment int64, stored []byte, key, value ref, at int64) (latest int64, err error) {
	if a.number || a.reused != nil && a.collections == nil {
		return a.addToBytes(c, segment, stored, key, value, at)
	}
	if a.needOld && !a.plain { // the fold may change the old value in place, so decode a second one
		old, err := a.get(segment, stored)
		if err != nil {
			return 0, err
		}
		c.was = old.maybe()
	}
	cell, r, err := a.take(segment, stored)
	if err != nil {
		return 0, err
	}
	sum := r.maybe()
	if a.needOld && a.plain && sum != nil {
		a.values.copy(a.was.room, sum)
		c.was = a.was.room
	}
	if r == nil {
		r = a.blank(at)
	}
	if c.wasAt = r.time; a.dated && (sum == nil || at < r.from) {
		r.from = at
	}
	if err := a.fold(r.value, key, sum, value); err != nil {
		return 0, err
	}
	if err := a.collections.summarize(segment, stored, r.value); err != nil {
		return 0, err
	}
	r.time = max(r.time, at)
	c.now = r.value
	return r.time, a.put(cell, r)
}

// folded returns a row that is not in the store, or a new one for nil, with a value folded in.
func (a *aggregates) folded(key ref, r *row, value ref, time int64) (*row, error) {
	sum := r.maybe()
	if r == nil {
		r = a.blank(time)
	}
	r.time = max(r.time, time)
	return r, a.fold(r.value, key, sum, value)
}

// addToBytes is add for an aggregate that costs less to decode than a decoded copy would to reach.
func (a *aggregates) addToBytes(c *change, segment int64, stored []byte, key, value ref, at int64) (latest int64, err error) {
	cell, err := a.Cell(segment, stored)
	if err != nil {
		return 0, err
	}
	old, err := cell.Value()
	var sum ref
	var began int64
	if a.dated {
		began = at
	}
	if old != nil {
		var from int64
		if c.wasAt, from, old, err = layout.CutRowHead(old); err == nil && a.reused != nil {
			sum, err = a.was.room, a.reused.Reuse(old, graph.Reusing{})
		} else if err == nil {
			sum, err = a.was.parse(old)
		}
		at, began = max(at, c.wasAt), min(began, from)
	}
	if err != nil {
		return 0, err
	}
	if a.needOld {
		c.was = sum
	}
	if err := a.fold(a.now, key, sum, value); err != nil {
		return 0, err
	}
	if a.buf, err = a.values.append(layout.AppendRowHead(a.buf[:0], at, began), a.now); err != nil {
		return 0, err
	}
	if c.now = a.now; a.deferred && len(a.buf) > smallRow {
		a.reused = nil
	}
	return at, cell.Set(a.buf, nil)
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

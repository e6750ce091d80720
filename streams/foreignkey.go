package streams

import (
	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/layout"
	"github.com/levada-streams/levada/serde"
)

// JoinForeignKey joins each row of l to the row of r that it refers to, and keeps the result, by l's keys, in a
// store of that name. key returns false for a row that refers to none; it must give the same answer each time.
// An update of either side updates the result. j is Inner or Left.
//
// A left row subscribes to its right row through the repartition NAME-subscriptions, which is also the name of a store, and
// hears of it through NAME-answers. A result therefore takes two commits more than that of [JoinTables]. An answer about a row
// that the left one no longer refers to is ignored, and a deletion is emitted only for a result that exists.
//
// Any number of rows may refer to one: its update is sent out over as many commits as memory requires. If you have the error
// policy skip one pair, that left row keeps its old result and the others get their new ones.
//
// A windowed side is first copied to a plain table, NAME-left or NAME-right, which keeps its rows until you give it a TTL. The
// limit on the size of a key holds for a left row's key and its right row's together.
func JoinForeignKey[K, L, RK, R, O any](
	l Table[K, L], r Table[RK, R], name string, key func(K, L) (RK, bool), j Joiner[L, R, O],
) Table[K, O] {
	left := l.erased()
	left.flow.need("JoinForeignKey", key == nil)
	return Table[K, O]{table: joinForeignKey(left, r.erased(), name, pickingSome(key), j.joiner, unchosen[O]())}
}

func joinForeignKey(l, r *table, name string, key picking, j joiner, results *codec) *table {
	t := l.flow.topology()
	j.check(t, "JoinForeignKey", false)
	keys, foreign, values := codecFor(t, l.flow.key), codecFor(t, r.flow.key), codecFor(t, r.flow.value)
	sides := storesOf(l, r)
	l, r = placedAs(l, keys, name+"-left"), placedAs(r, foreign, name+"-right")
	l.rows.askForOld()
	l.rows.askForAll()
	r.rows.askForAll()

	// A left row subscribes at the task of the right row, which answers now and whenever that changes.
	// Subscriptions carry the left side's time alone, so time does not go round the loop.
	subscribe := &graph.Node{Op: "Subscribe"}
	requests := then(l.flow, subscribe, func(at scope, next emit) emitChange {
		s := &subscriber{
			keys: keys.keyer(at), from: key.open(foreign), to: key.open(foreign), keepLeft: j.keepLeft, next: next,
		}
		return s.update
	})
	requests.key = foreign
	answers := publish(requests, r, values, keys.format, name)

	n := &graph.Node{Op: "JoinForeignKey", Name: name, Parents: []graph.Outlet{l.flow.out, answers.out}}
	out := plainResults(t, n, keys, results)
	out.rows.store.MadeOf = sides
	n.Wire = func(rt graph.Runtime, next func(int) []any) []any {
		at := scopeOf(rt, n)
		f := &foreignJoin{
			at: at, keys: keys.slot(), values: values.slot(), foreign: key.open(foreign), joiner: j, result: results.new(),
			left: l.rows.lookup(at), set: out.open(at, fanOut[change](next(0))),
		}
		return []any{emitChange(f.update), emit(f.answer)}
	}
	updates := &flow{t: t, out: graph.Outlet{Node: t.add(n)}, key: keys, value: out.values}
	return &table{updates, out.rows}
}

// encodedAs is the codec of keys that are already in a format. A decoded one points into its record.
func encodedAs(format string) *codec {
	return codecOf(serde.New(format,
		func(dst, key []byte) ([]byte, error) { return append(dst, key...), nil },
		func(key []byte) ([]byte, error) { return key, nil }))
}

// What a left row asks of a right row's task.
const (
	askSubscribe    = "s"
	askLeave        = "l"
	askLeaveAndTell = "t" // in an inner join, the answer gives the result's deletion its time
)

// subscriber keeps each left row subscribed to the right row that it refers to.
type subscriber struct {
	keys     keyer
	from, to picker
	keepLeft bool
	next     emit
	request  layout.Reference
}

func (u *subscriber) update(key ref, c change, s stamp) error {
	b, err := u.keys.bytes(key, s)
	if b == nil {
		return err
	}
	from, err := u.from.of(key, c.was)
	if err != nil {
		return err
	}
	to, err := u.to.of(key, c.now)
	if err != nil {
		return err
	}
	if from != nil && !sameKey(from, to) {
		ask := askLeave
		if to == nil && !u.keepLeft {
			ask = askLeaveAndTell
		}
		u.request = layout.Reference{Key: b, Value: []byte(ask)}
		if err := u.next(u.from.room, &u.request, s); err != nil {
			return err
		}
	}
	if to == nil {
		return nil
	}
	u.request = layout.Reference{Key: b, Value: []byte(askSubscribe)}
	return u.next(u.to.room, &u.request, s)
}

// foreignJoin makes the results in one task of the left side.
type foreignJoin struct {
	at           scope
	keys, values slot
	foreign      picker
	joiner       joiner
	result       ref
	left         lookUp
	set          setResult
}

// update deals with the changes of a left row that no right row's task will answer.
func (f *foreignJoin) update(key ref, c change, s stamp) error {
	f.at.enter()
	if to, err := f.foreign.of(key, c.now); to != nil || err != nil {
		return err
	}
	from, err := f.foreign.of(key, c.was)
	if err != nil || from != nil && !f.joiner.keepLeft {
		return err
	}
	return f.join(key, c.now, nil, s)
}

// answer joins a right row to the left row as that is now. Answers about one right row come in order,
// so it is enough to leave out those about a row that the left one no longer refers to.
func (f *foreignJoin) answer(stored, answer ref, s stamp) error {
	f.at.enter()
	right := answer.(*layout.Reference)
	key, err := f.keys.decode(*stored.(*[]byte))
	if err != nil {
		return err
	}
	left, _, err := f.left(key)
	if err != nil {
		return err
	}
	foreign, err := f.foreign.of(key, left)
	switch {
	case err != nil:
		return err
	case foreign == nil && !f.joiner.emits(left != nil, false):
		return f.set(key, nil, s, false)
	case !sameKey(foreign, right.Key):
		return nil
	}
	match, err := f.values.maybe(right.Value)
	if err != nil {
		return err
	}
	return f.join(key, left, match, s)
}

func (f *foreignJoin) join(key, left, right ref, s stamp) error {
	result, err := f.joiner.apply(f.result, left, right)
	if err != nil {
		return err
	}
	return f.set(key, result, s, false)
}

package streams

import (
	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/layout"
	"github.com/levada-streams/levada/serde"
)

// JoinForeignKey joins each row of l to the row of r that it refers to, and keeps the result, by l's keys, in a
// store of that name. key returns false for a row that refers to none; it must give the same answer each time.
// An update of either side updates the result. j is Inner or Left.
func JoinForeignKey[K, L, RK, R, O any](
	l Table[K, L], r Table[RK, R], name string, key func(K, L) (RK, bool), j Joiner[L, R, O],
) Table[K, O] {
	t := l.flow.topology()
	t.need("JoinForeignKey", key == nil)
	j.check(t, "JoinForeignKey", false)
	keys, foreign, values := codecFor(t, l.flow.key), codecFor(t, r.flow.key), codecFor(t, r.value)
	l, r = placedAs(l, keys.serde, name+"-left"), placedAs(r, foreign.serde, name+"-right")
	l.rows.askForOld()
	l.rows.askForAll()
	r.rows.askForAll()

	// A left row subscribes at the task of the right row, which answers now and whenever that changes.
	// Subscriptions carry the left side's time alone, so time does not go round the loop.
	subscribe := &graph.Node{Op: "Subscribe"}
	requests := then(l.flow, subscribe, func(at scope, next emit[RK, layout.Reference]) emit[K, change[L]] {
		s := &subscriber[K, L, RK]{
			keys: keyer[K]{at: at, codec: keys}, refs: references[K, L, RK]{key: key, codec: foreign}, keepLeft: j.keepLeft, next: next,
		}
		return s.update
	})
	requests.key = foreign.serde
	answers := publish(requests, r, values, keys.serde.Format(), name)

	n := &graph.Node{Op: "JoinForeignKey", Name: name, Parents: []graph.Outlet{l.flow.out, answers.out}}
	out := plainResults[K, O](t, n, keys)
	n.Wire = func(rt graph.Runtime, next func(int) []any) []any {
		at := scopeOf(rt, n)
		f := &foreignJoin[K, L, RK, R, O]{
			at: at, keys: keys, values: values, refs: references[K, L, RK]{key: key, codec: foreign}, joiner: j,
			left: l.rows.lookup(at), set: out.open(at, fanOut[K, change[O]](next(0))),
		}
		return []any{emit[K, change[L]](f.update), emit[[]byte, layout.Reference](f.answer)}
	}
	updates := flow[K, change[O]]{t: t, out: graph.Outlet{Node: t.add(n)}, key: keys.serde}
	return Table[K, O]{flow: updates, value: out.value, rows: out.rows}
}

// encodedAs is the serde of keys that are already in a format. A decoded one points into its record.
func encodedAs(format string) serde.Serde[[]byte] {
	return serde.New(format,
		func(dst, key []byte) ([]byte, error) { return append(dst, key...), nil },
		func(key []byte) ([]byte, error) { return key, nil })
}

// references finds what left rows refer to.
type references[K, L, RK any] struct {
	key   func(K, L) (RK, bool)
	codec codec[RK]
}

// of gives nil bytes if there is no row, or it refers to none.
func (r references[K, L, RK]) of(buf *[]byte, key K, left Maybe[L]) (foreign RK, b []byte, err error) {
	if !left.OK {
		return foreign, nil, nil
	}
	foreign, ok := r.key(key, left.Value)
	if ok {
		b, err = r.codec.encode(buf, foreign)
	}
	return foreign, b, err
}

// What a left row asks of a right row's task.
const (
	askSubscribe    = "s"
	askLeave        = "l"
	askLeaveAndTell = "t" // in an inner join, the answer gives the result's deletion its time
)

// subscriber keeps each left row subscribed to the right row that it refers to.
type subscriber[K, L, RK any] struct {
	keys     keyer[K]
	refs     references[K, L, RK]
	keepLeft bool
	next     emit[RK, layout.Reference]

	fromBuf, toBuf []byte
}

func (u *subscriber[K, L, RK]) update(key K, c change[L], s stamp) error {
	b, err := u.keys.bytes(key, s)
	if b == nil {
		return err
	}
	from, fromBytes, err := u.refs.of(&u.fromBuf, key, c.was)
	if err != nil {
		return err
	}
	to, toBytes, err := u.refs.of(&u.toBuf, key, c.now)
	if err != nil {
		return err
	}
	if fromBytes != nil && !sameKey(fromBytes, toBytes) {
		ask := askLeave
		if toBytes == nil && !u.keepLeft {
			ask = askLeaveAndTell
		}
		if err := u.next(from, layout.Reference{Key: b, Value: []byte(ask)}, s); err != nil {
			return err
		}
	}
	if toBytes == nil {
		return nil
	}
	return u.next(to, layout.Reference{Key: b, Value: []byte(askSubscribe)}, s)
}

// foreignJoin makes the results in one task of the left side.
type foreignJoin[K, L, RK, R, O any] struct {
	at     scope
	keys   codec[K]
	values codec[R]
	refs   references[K, L, RK]
	joiner Joiner[L, R, O]
	left   func(K) (Maybe[L], int64, error)
	set    setResult[K, O]
	buf    []byte
}

// update deals with the changes of a left row that no right row's task will answer.
func (f *foreignJoin[K, L, RK, R, O]) update(key K, c change[L], s stamp) error {
	f.at.enter()
	if _, to, err := f.refs.of(&f.buf, key, c.now); to != nil || err != nil {
		return err
	}
	_, from, err := f.refs.of(&f.buf, key, c.was)
	if err != nil || from != nil && !f.joiner.keepLeft {
		return err
	}
	return f.join(key, c.now, Maybe[R]{}, s)
}

// answer joins a right row to the left row as that is now. Answers about one right row come in order,
// so it is enough to leave out those about a row that the left one no longer refers to.
func (f *foreignJoin[K, L, RK, R, O]) answer(stored []byte, right layout.Reference, s stamp) error {
	f.at.enter()
	key, err := f.keys.decode(stored)
	if err != nil {
		return err
	}
	left, _, err := f.left(key)
	if err != nil {
		return err
	}
	_, foreign, err := f.refs.of(&f.buf, key, left)
	switch {
	case err != nil:
		return err
	case foreign == nil && !f.joiner.emits(left.OK, false):
		return f.set(key, Maybe[O]{}, s, false)
	case !sameKey(foreign, right.Key):
		return nil
	}
	match, err := f.values.maybe(right.Value)
	if err != nil {
		return err
	}
	return f.join(key, left, match, s)
}

func (f *foreignJoin[K, L, RK, R, O]) join(key K, left Maybe[L], right Maybe[R], s stamp) error {
	result, err := f.joiner.apply(left, right)
	if err != nil {
		return err
	}
	return f.set(key, result, s, false)
}

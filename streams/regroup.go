package streams

import (
	"bytes"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/kv"
	"github.com/levada-streams/levada/internal/model/layout"
	"github.com/levada-streams/levada/serde"
)

// AggregateTable puts each row of a table in the group that key gives it, and folds each group's rows into a value
// that starts as the zero A. When a row changes, remove takes its old value out and add puts the new one in; both
// may change the aggregate in place. A row that stays in its group causes one update. A group with no rows is deleted.
func AggregateTable[K, V, K2, A any](
	t Table[K, V], name string, key func(K, V) K2, add, remove func(K2, A, V) (A, error),
) Table[K2, A] {
	top := t.flow.topology()
	top.need("AggregateTable", key == nil || add == nil || remove == nil)
	keys, values := codecFor(top, t.flow.key), codecFor(top, t.value)
	groupKeys, sums := codecFor(top, serde.Serde[K2]{}), codecFor(top, serde.Serde[A]{})

	t.rows.askForOld()
	moves := then(t.flow, &graph.Node{Op: "Regroup"}, func(at scope, next emit[K2, layout.Reference]) emit[K, change[V]] {
		r := &regrouper[K, V, K2]{keys: keyer[K]{at: at, codec: keys}, values: values, groups: groupKeys, group: key, next: next}
		return r.update
	})
	moves.key = groupKeys.serde
	moves = shuffle(moves, referenceCodec(formatsOf(keys, values)), &graph.Shuffle{Name: name, Meaning: meaningOf(keys, values)})

	rows := plainRows(top, name, groupKeys, sums)
	rows.store.Kind = "table of groups"
	values.describe(rows.store.Meaning, "member")
	rows.store.Meaning.Add("step on the table above", "", t.derivation())
	n := &graph.Node{Op: "AggregateTable", Name: name, Stores: []*graph.Store{rows.store}}
	top.allowTTL(rows.store, n)
	updates := thenKeyed(moves, n, func(at scope, next emit[K2, change[A]]) emit[K2, layout.Reference] {
		g := &groups[K2, V, A]{
			keys: keyer[K2]{at: at, codec: groupKeys}, values: values, sums: openSums(at, rows.store, sums),
			past: openPast(at, rows.store), needOld: *rows.needOld, add: add, remove: remove, next: next,
		}
		g.expiry = openExpiry(at, rows.store, emitDeletion(groupKeys, sums, g.needOld, next)).lingering()
		if g.expiry != nil {
			g.expiry.removing = openSweeper(at, g.sums.Store).disband
		}
		return g.update
	})
	return Table[K2, A]{flow: updates, value: sums.serde, rows: rows}
}

// referenceCodec is for references whose bytes have the given formats. A decoded one points into its record.
func referenceCodec(of graph.Formats) codec[layout.Reference] {
	encode := func(dst []byte, l layout.Reference) ([]byte, error) { return l.Append(dst), nil }
	return codec[layout.Reference]{serde: serde.New("link of "+of.Key+" and "+of.Value, encode, layout.ParseReference)}
}

// regrouper tells groups of the rows that leave them, which have no value, and of those that join or change.
type regrouper[K, V, K2 any] struct {
	keys   keyer[K]
	values codec[V]
	groups codec[K2]
	group  func(K, V) K2
	next   emit[K2, layout.Reference]

	fromBuf, toBuf, valueBuf []byte
}

func (r *regrouper[K, V, K2]) update(key K, c change[V], s stamp) error {
	b, err := r.keys.bytes(key, s)
	if b == nil {
		return err
	}
	from, fromBytes, err := r.groupOf(&r.fromBuf, key, c.was)
	if err != nil {
		return err
	}
	to, toBytes, err := r.groupOf(&r.toBuf, key, c.now)
	if err != nil {
		return err
	}
	if toBytes != nil {
		if r.valueBuf, err = r.values.append(r.valueBuf[:0], c.now.Value); err != nil {
			return err
		}
	} else if c.now.OK {
		r.keys.at.Count(graph.NullKey)
	}
	if fromBytes != nil && !sameKey(fromBytes, toBytes) {
		if err := r.next(from, layout.Reference{Key: b}, s); err != nil {
			return err
		}
	}
	if toBytes == nil {
		return nil
	}
	return r.next(to, layout.Reference{Key: b, Value: r.valueBuf}, s)
}

// groupOf gives nil bytes for no row, and for a null key.
func (r *regrouper[K, V, K2]) groupOf(buf *[]byte, key K, value Maybe[V]) (group K2, b []byte, err error) {
	if value.OK {
		group = r.group(key, value.Value)
		b, err = r.groups.encode(buf, group)
	}
	return group, b, err
}

// sameKey reports whether two keys are equal and not null.
func sameKey(a, b []byte) bool { return a != nil && b != nil && bytes.Equal(a, b) }

// groups keeps one task's aggregates. It also keeps each member's value as it was added, and removes just that:
// a total stays right when an update is skipped, or when a group expires and starts again.
type groups[K, V, A any] struct {
	keys        keyer[K]
	values      codec[V]
	sums        *rowStore[A]
	expiry      *expiry
	past        *layout.Past
	needOld     bool
	add, remove func(K, A, V) (A, error)
	next        emit[K, change[A]]

	memberKey, buf []byte
}

func (g *groups[K, V, A]) update(key K, member layout.Reference, s stamp) error {
	b, err := g.keys.bytes(key, s)
	if b == nil {
		return err
	}
	var found renewal
	if g.expiry != nil {
		if found, err = g.expiry.renew(b, &s); err != nil {
			return err
		} else if found == tooLate { // the group would be gone with it too, and the row is still in its own table
			g.keys.at.Count(graph.Superseded)
			return nil
		}
	}
	was, now, left, err := g.enrol(b, member)
	if err != nil || !was.OK && !now.OK {
		return err
	}
	var c change[A]
	if err := replacing(g.past, b, s.Time); err != nil {
		return err
	}
	if g.needOld && found != revived { // a copy, since the fold may change the aggregate in place
		old, err := g.sums.get(kv.Plain, b)
		if err != nil {
			return err
		}
		c.was = old.maybe()
	}
	cell, r, err := g.sums.take(kv.Plain, b)
	if err != nil {
		return err
	}
	if r == nil {
		r = &row[A]{time: s.Time}
	}
	r.time = max(r.time, s.Time)
	s.Time, s.From = r.time, g.keys.at.Partition()
	if left == 0 {
		err = cell.Set(nil, nil)
	} else if r.value, err = g.fold(key, r.value, was, now); err == nil {
		c.now, err = some(r.value), g.sums.put(cell, r)
	}
	if err != nil {
		return err
	}
	return g.next(key, c, s)
}

func (g *groups[K, V, A]) fold(key K, sum A, was, now Maybe[V]) (_ A, err error) {
	if was.OK {
		sum, err = g.remove(key, sum, was.Value)
	}
	if now.OK && err == nil {
		sum, err = g.add(key, sum, now.Value)
	}
	return sum, err
}

// enrol stores or deletes a member. It returns the member's old and new values, and how many rows the group has left.
func (g *groups[K, V, A]) enrol(key []byte, member layout.Reference) (was, now Maybe[V], left uint64, err error) {
	group, err := readGroup(g.sums, key)
	if err != nil {
		return was, now, 0, err
	}
	g.memberKey = append(layout.AppendKey(g.memberKey[:0], key), member.Key...)
	stored, err := g.sums.Get(memberSegment, g.memberKey)
	if err != nil {
		return was, now, 0, err
	}
	if value, ok := group.Member(stored); ok {
		if was, err = g.values.maybe(value); err != nil {
			return was, now, 0, err
		}
	}
	if now, err = g.values.maybe(member.Value); err != nil {
		return was, now, 0, err
	}
	if was.OK != now.OK {
		if err = g.recount(key, &group, now.OK); err != nil {
			return was, now, 0, err
		}
	}
	if stored = nil; now.OK {
		g.buf = append(append(g.buf[:0], group.Generation[:]...), member.Value...)
		stored = g.buf
	}
	return was, now, group.Rows, g.sums.Put(memberSegment, g.memberKey, stored)
}

func readGroup(store kv.Reader, key []byte) (layout.Group, error) {
	stored, err := store.Get(groupSegment, key)
	if err != nil {
		return layout.Group{}, err
	}
	return layout.ParseGroup(stored)
}

// recount gives a group one row more, or one fewer.
func (g *groups[K, V, A]) recount(key []byte, group *layout.Group, more bool) error {
	if group.Rows == 0 {
		generation, err := layout.NextArrival(g.sums.Store)
		if err != nil {
			return err
		}
		copy(group.Generation[:], generation)
	}
	if more {
		group.Rows++
	} else if group.Rows--; group.Rows == 0 {
		return g.sums.Put(groupSegment, key, nil)
	}
	g.buf = group.Append(g.buf[:0])
	return g.sums.Put(groupSegment, key, g.buf)
}

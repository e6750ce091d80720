package streams

import (
	"bytes"
	"cmp"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/kv"
	"github.com/levada-streams/levada/internal/model/layout"
	"github.com/levada-streams/levada/serde"
)

// AggregateTable puts each row of a table in the group that key gives it, and folds each group's rows into a value
// that starts as the zero A. When a row changes, remove takes its old value out and add puts the new one in; both
// may change the aggregate in place. A row that stays in its group causes one update. A group with no rows is deleted.
//
// A row that moves causes one update in each group. The two groups may be in different tasks, which commit separately.
//
// The store keeps each row's value as it was added, and remove gets just that, so a total stays right when add fails and the
// update is skipped. If the rows are large, first use [MapTable] to keep only what the aggregate needs. key must give the same
// result for the same row. The limit on the size of a key holds for a row's key and its group's together.
func AggregateTable[K, V, K2, A any](
	t Table[K, V], name string, key func(K, V) K2, add, remove func(K2, A, V) (A, error),
) Table[K2, A] {
	in := t.erased()
	in.flow.need("AggregateTable", key == nil || add == nil || remove == nil)
	return Table[K2, A]{table: aggregateTable(in, name, unchosen[K2](), pickingAlways(key), adding(add), adding(remove).add)}
}

func aggregateTable(t *table, name string, groupKeys *codec, key picking, f *folding, remove fold) *table {
	top := t.flow.topology()
	keys, values := codecFor(top, t.flow.key), codecFor(top, t.flow.value)
	groupKeys, sums := codecFor(top, groupKeys), codecFor(top, f.sums)

	t.rows.askForOld()
	moves := then(t.flow, &graph.Node{Op: "Regroup"}, func(at scope, next emit) emitChange {
		r := &regrouper{keys: keys.keyer(at), values: values, from: key.open(groupKeys), to: key.open(groupKeys), next: next}
		return r.update
	})
	moves.key = groupKeys
	moves = shuffle(moves, referenceCodec(formatsOf(keys, values)), &graph.Shuffle{Name: name, Meaning: meaningOf(keys, values)})

	rows := plainRows(top, name, groupKeys, sums)
	rows.store.Kind, rows.store.MadeOf = "table of groups", storesOf(t)
	values.describe(rows.store.Meaning, "member")
	rows.store.Meaning.Add("step on the table above", "", t.derivation())
	n := &graph.Node{Op: "AggregateTable", Name: name, Stores: []*graph.Store{rows.store}}
	top.allowTTL(rows.store, n)
	updates := then(moves, n, func(at scope, next emitChange) emit {
		g := &groups{
			keys: groupKeys.keyer(at), was: values.slot(), now: values.slot(), sums: openSums(at, rows.store, sums),
			past: openPast(at, rows.store), needOld: *rows.needOld, add: f.add, remove: remove, next: next,
		}
		g.expiry = openExpiry(at, rows.store, emitDeletion(groupKeys, sums, g.needOld, next)).lingering()
		if g.expiry != nil {
			g.expiry.removing = openSweeper(at, g.sums.Store).disband
		}
		g.collections = openTableCollections(at, rows.store, true)
		g.collections.discardWith(g.expiry)
		return g.update
	})
	updates.value = sums
	return &table{updates, rows}
}

// referenceCodec is for references whose bytes have the given formats. A decoded one points into its record.
func referenceCodec(of graph.Formats) *codec {
	encode := func(dst []byte, l layout.Reference) ([]byte, error) { return l.Append(dst), nil }
	return codecOf(serde.New("link of "+of.Key+" and "+of.Value, encode, layout.ParseReference))
}

// regrouper tells groups of the rows that leave them, which have no value, and of those that join or change.
type regrouper struct {
	keys     keyer
	values   *codec
	from, to picker
	next     emit

	member   layout.Reference
	valueBuf []byte
}

func (r *regrouper) update(key ref, c change, s stamp) error {
	b, err := r.keys.bytes(key, s)
	if b == nil {
		return err
	}
	from, err := r.from.of(key, c.was)
	if err != nil {
		return err
	}
	to, err := r.to.of(key, c.now)
	if err != nil {
		return err
	}
	if to != nil {
		if r.valueBuf, err = r.values.append(r.valueBuf[:0], c.now); err != nil {
			return err
		}
	} else if c.now != nil {
		r.keys.at.Count(graph.NullKey)
	}
	if from != nil && !sameKey(from, to) {
		r.member = layout.Reference{Key: b}
		if err := r.next(r.from.room, &r.member, s); err != nil {
			return err
		}
	}
	if to == nil {
		return nil
	}
	r.member = layout.Reference{Key: b, Value: r.valueBuf}
	return r.next(r.to.room, &r.member, s)
}

// sameKey reports whether two keys are equal and not null.
func sameKey(a, b []byte) bool { return a != nil && b != nil && bytes.Equal(a, b) }

// groups keeps one task's aggregates. It also keeps each member's value as it was added, and removes just that:
// a total stays right when an update is skipped, or when a group expires and starts again.
type groups struct {
	keys        keyer
	was, now    slot // of a member
	sums        *rowStore
	collections *collections
	expiry      *expiry
	past        *layout.Past
	needOld     bool
	add, remove fold
	next        emitChange

	memberKey, buf []byte
}

func (g *groups) update(key, member ref, s stamp) error {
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
	was, now, left, err := g.enrol(b, member.(*layout.Reference))
	if err != nil || was == nil && now == nil {
		return err
	}
	var c change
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
		r = g.sums.blank(s.Time)
	}
	r.time = max(r.time, s.Time)
	s.Time, s.From = r.time, g.keys.at.Sender()
	if left == 0 {
		err = cmp.Or(cell.Set(nil, nil), g.collections.discard(b))
	} else if err = g.fold(key, b, r.value, was, now); err == nil {
		c.now, err = r.value, g.sums.put(cell, r)
	}
	if err != nil {
		return err
	}
	return g.next(key, c, s)
}

// fold changes sum in place.
func (g *groups) fold(key ref, stored []byte, sum, was, now ref) error {
	err := g.collections.change(kv.Plain, stored, was, now)
	if was != nil && err == nil {
		err = g.remove(sum, key, sum, was)
	}
	if now != nil && err == nil {
		err = g.add(sum, key, sum, now)
	}
	if err != nil {
		return err
	}
	return g.collections.summarize(kv.Plain, stored, sum)
}

// enrol stores or deletes a member. It returns the member's old and new values, and how many rows the group has left.
func (g *groups) enrol(key []byte, member *layout.Reference) (was, now ref, left uint64, err error) {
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
		if was, err = g.was.maybe(value); err != nil {
			return was, now, 0, err
		}
	}
	if now, err = g.now.maybe(member.Value); err != nil {
		return was, now, 0, err
	}
	if (was != nil) != (now != nil) {
		if err = g.recount(key, &group, now != nil); err != nil {
			return was, now, 0, err
		}
	}
	if stored = nil; now != nil {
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
func (g *groups) recount(key []byte, group *layout.Group, more bool) error {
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

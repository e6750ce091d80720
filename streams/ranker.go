package streams

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/kv"
	"github.com/levada-streams/levada/internal/model/layout"
	"github.com/levada-streams/levada/internal/model/record"
)

// byWindow reports whether a table's windows are ranked apart. t may be nil.
func (t *windowTable) byWindow() bool { return t != nil && t.shared }

// contend sends each row to its group, and tells a group of a row that has left it. The key is the group's, after its window if
// it has one. A row is a Reference to its key, whose value is another to its score and its own value.
func contend(t *table, r ranking, keys, values *codec, name string) *flow {
	topology, windows, format := t.flow.topology(), t.rows.windows, "group"
	if r.groups != nil {
		r.groups = codecFor(topology, r.groups)
		format += " " + r.groups.format
	}
	t.rows.askForOld()
	moves := then(t.flow, &graph.Node{Op: "Contend"}, func(at scope, next emit) emitChange {
		c := &contender{ranking: r, keys: keys.keyer(at), values: values, windows: windows, room: r.scores.new(), next: next}
		if r.groups != nil {
			c.picker = r.group.open(r.groups)
		}
		return c.update
	})
	moves.key = encodedAs(format)
	return shuffle(moves, referenceCodec(formatsOf(keys, values)), &graph.Shuffle{Name: name, Meaning: meaningOf(keys, values)})
}

type contender struct {
	ranking
	keys    keyer
	values  *codec
	windows *windowTable
	picker  picker
	room    ref // for a score
	next    emit

	from, to, scoreBuf, valueBuf []byte
	member                       layout.Reference
}

// groupOf gives no bytes for no row or a null group.
func (c *contender) groupOf(dst []byte, key, row ref) ([]byte, error) {
	if row == nil {
		return dst, nil
	}
	group := append(dst, 'g')
	if c.windows.byWindow() {
		_, start, end := c.windows.outer.windowed(key)
		group = layout.AppendWindow(group, layout.Window{Start: start.UnixMilli(), End: end.UnixMilli()})
	}
	if c.groups == nil {
		return group, nil
	}
	own, err := c.picker.of(key, row)
	if own == nil {
		return dst, err
	}
	return append(group, own...), nil
}

func (c *contender) update(key ref, update change, s stamp) error {
	b, err := c.keys.bytes(key, s)
	if b == nil {
		return err
	}
	if c.from, err = c.groupOf(c.from[:0], key, update.was); err != nil {
		return err
	}
	if c.to, err = c.groupOf(c.to[:0], key, update.now); err != nil {
		return err
	}
	var contends []byte
	if len(c.to) > 0 {
		c.score(c.room, key, update.now)
		if c.valueBuf, err = c.values.append(c.valueBuf[:0], update.now); err != nil {
			return err
		}
		c.scoreBuf = c.appendScore(c.scoreBuf[:0], c.room)
		contends = layout.Reference{Key: c.scoreBuf, Value: notNull(c.valueBuf)}.Append(nil)
	}
	if s = s.WithoutExtra(); len(c.from) > 0 && !bytes.Equal(c.from, c.to) {
		c.member = layout.Reference{Key: b}
		err = c.next(&c.from, &c.member, s)
	}
	if contends == nil || err != nil {
		return err
	}
	c.member = layout.Reference{Key: b, Value: contends}
	return c.next(&c.to, &c.member, s)
}

// rank keeps each group's rows in order. It emits, under a row's own key, a Reference to its group, whose value is the row
// as rankedCodec has it, or nil once it has left the best.
func rank(contenders *flow, t *table, r ranking, keys, values *codec, name string) *flow {
	windows := t.rows.windows
	store := &graph.Store{
		Name: name, Kind: "ranking", Window: fmt.Sprintf("the greatest %d", r.n), Formats: formatsOf(keys, values),
		Meaning: meaningOf(keys, values), Segmented: windows.byWindow(), MadeOf: storesOf(t),
	}
	if r.least {
		store.Window = fmt.Sprintf("the least %d", r.n)
	}
	expires := windows != nil && windows.keepAfter != record.EndOfTime
	n := &graph.Node{Op: "Rank", Name: name, Stores: []*graph.Store{store}, Timed: expires, NeverBack: true}
	if store.Segmented {
		store.Layout.Segments = int64(windows.layout.Segments)
	}
	t.flow.topology().addStore(store)
	out := then(contenders, n, func(at scope, next emit) emit {
		o := &ranker{at: at, keys: keys.slot(), rankings: layout.NewRankings(at.Store(store), r.n), next: next}
		if store.Segmented {
			o.expireWindows(store, !windows.updates)
		} else if expires {
			o.unsettled = openUnsettled(o, at.Store(store), windows)
		}
		return o.update
	})
	out.key, out.value, out.moved = keys, referenceCodec(graph.Formats{Key: "group", Value: values.format}), true
	return out
}

var heldGroupsPrefix = []byte("held")

type ranker struct {
	at       scope
	keys     slot
	rankings *layout.Rankings
	next     emit

	// segments and clock are set if windows are ranked apart.
	segments layout.Segments
	clock    *graph.Clock
	// held lists, by their windows' starts, the groups that wait for their windows' other results. It is nil unless those are final.
	held *layout.Queue
	// unsettled is set if windows are ranked together.
	unsettled *unsettled

	rank layout.Reference
	buf  []byte
}

func (o *ranker) expireWindows(s *graph.Store, final bool) {
	store, full := o.at.Store(s), o.at.Full
	o.segments, o.clock = layout.Segments(o.at.Layout(s).Segments), o.at.Clock(o.at.node)
	held := layout.NewQueue(store, kv.Metadata, heldGroupsPrefix)
	if final {
		o.held = held
	}
	o.clock.Advance = func() (bool, error) {
		closed := o.clock.Time - 1 // the windows above hold time back to the start of the first that is open
		if !final {                // it was, in an earlier version of the job
			closed = record.EndOfTime
		}
		if done, err := held.Drain(closed, full, o.release); !done {
			return false, err
		}
		if o.clock.Safe != record.EndOfTime {
			store.DropBefore(o.segments.Of(o.clock.Safe))
		}
		return true, nil
	}
}

func (o *ranker) locate(group []byte) (segment int64, w layout.Window, err error) {
	if o.clock == nil {
		return kv.Plain, w, nil
	}
	w, _, err = layout.CutWindow(group[1:])
	return o.segments.Of(w.End), w, err
}

func (o *ranker) update(key, value ref, s stamp) error {
	o.at.enter()
	group, member := *key.(*[]byte), value.(*layout.Reference)
	segment, w, err := o.locate(group)
	if err != nil {
		return err
	}
	changes, err := o.rankings.Set(segment, group, member.Key, member.Value)
	if err := cmp.Or(err, o.unsettled.note(group, member)); err != nil {
		return err
	}
	if o.held != nil && w.Start >= o.clock.Time {
		last, err := o.held.Get(w.Start, group)
		latest, _ := binary.Varint(last)
		return cmp.Or(err, o.held.Put(w.Start, group, binary.AppendVarint(nil, max(latest, s.Time))))
	}
	// The cause may be older than the rows that it moves, and a step that keeps a window's latest result would ignore those.
	if o.held != nil {
		s.Time = w.End - 1
	} else if o.clock != nil && len(changes) > 0 {
		if s.Time, err = o.rankings.Latest(segment, group, s.Time); err != nil {
			return err
		}
	}
	return o.emit(group, changes, s)
}

// release emits the best rows of a window that has closed, with the time of its latest result.
func (o *ranker) release(due layout.Entry) error {
	return o.at.Attempt(func() error {
		o.at.enter()
		segment, _, err := o.locate(due.ID)
		if err != nil {
			return err
		}
		best, err := o.rankings.Best(segment, due.ID)
		if err != nil {
			return err
		}
		latest, _ := binary.Varint(due.Value)
		return o.emit(due.ID, best, stamp{Time: latest, PartitionTime: record.NoTime, From: o.at.Sender()})
	})
}

func (o *ranker) emit(group []byte, changes []layout.Rank, s stamp) error {
	for _, c := range changes {
		o.at.enter()
		key, err := o.keys.decode(c.Key)
		if err != nil {
			return err
		}
		if o.rank = (layout.Reference{Key: group}); c.Rank > 0 {
			o.buf = append(binary.AppendUvarint(o.buf[:0], uint64(c.Rank)), c.Value...)
			o.rank.Value = o.buf
		}
		if err := o.next(key, &o.rank, s); err != nil {
			return err
		}
	}
	return nil
}

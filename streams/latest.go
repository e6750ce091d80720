package streams

import (
	"bytes"
	"cmp"
	"fmt"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/kv"
	"github.com/levada-streams/levada/internal/model/layout"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/serde"
)

// Latest returns the table of each key's latest value: by event time, and among equal times by topic, partition and offset. The
// updates of a table, and what a processor emits, keep the order in which they were made. An update that loses is counted as
// superseded.
func (s Stream[K, V]) Latest(name string) Table[K, V] {
	return Table[K, V]{table: s.erased().latest(name)}
}

func (f *flow) latest(name string) *table {
	present := then(f, &graph.Node{Op: "Present", Retractions: graph.Passes}, func(_ scope, next emit) emit { return next })
	return materialize(present, f.value, "Latest", name)
}

// FromChanges is Latest for a stream in which an absent value deletes the key. An older update does not bring the row back.
// A deletion is remembered for 7 days of event time. An update of a key that has no row is parked if it is no later than a forgotten
// deletion which may have been its own: of those, a task keeps only the latest time for each of 65,536 hashes of the key.
func FromChanges[K, V any](s Stream[K, Maybe[V]], name string) Table[K, V] {
	in, values := s.erased(), unchosen[V]()
	if given, _ := in.value.serde.(serde.Serde[Maybe[V]]); given.Format() != "" {
		values = codecOf(required(given))
	} else if in.value.wraps != nil {
		values = in.value.wraps
	}
	return Table[K, V]{table: materialize(in, values, "FromChanges", name)}
}

// materialize keeps the last value of each key in a store, repartitioning first if it has to.
// The values of in are nil for a deletion, but for FromChanges they are Maybes.
func materialize(in *flow, value *codec, op, name string) *table {
	t := in.topology()
	keys, values := codecFor(t, in.key), codecFor(t, value)
	var maybes *goType
	if op == "FromChanges" {
		maybes = in.value.goType
	}
	if in.moved {
		in = shuffle(in, changesCodec(values, maybes), &graph.Shuffle{Name: name, NeedsKeys: true})
	}
	rows := plainRows(t, name, keys, values)
	t.checks = append(t.checks, func() error { return checkSourceRestore(t, rows.store, *rows.needOld) })
	n := &graph.Node{Op: op, Name: name, Stores: []*graph.Store{rows.store}, TimedIfShuffled: op != "Latest"}
	order := orderOf(in.out.Node, op)
	n.Timed = op == "ReadMergedTable" || op == "FromChanges" && order != byPartition
	if order == byTime { // a result that has gone another way, or none, must not stay behind
		for _, m := range t.track(in.out) {
			m.askForOld()
			n.Retractions = graph.Applies
		}
	}
	t.allowTTL(rows.store, n)
	updates := then(in, n, func(at scope, next emitChange) emit {
		l := &latest{
			keys: keys.keyer(at), values: values.slot(), store: at.Store(rows.store), needOld: *rows.needOld, next: next,
			order: order, past: openPast(at, rows.store), deletesTwice: deletesTwice(n, rows.store),
		}
		l.expiry = openExpiry(at, rows.store, emitDeletion(keys, values, l.needOld, next))
		if rows.history.versioned() {
			return unwrapping(maybes, l.versioning(rows.history))
		}
		if op == "ReadMergedTable" || op == "FromChanges" && order != byPartition || op != "Latest" && at.Clock(n) != nil && at.Clock(n).Shuffled {
			l.markers = openMarkers(at, l.store, order)
			l.late = lateRecords(at, nil, keys, values, "its row may have been deleted since, and that deletion forgotten")
		}
		return unwrapping(maybes, l.update)
	})
	rows = versionedRows(rows, newHistory(t, n, rows.store), keys, values)
	updates.value = values
	return &table{updates, rows}
}

// changesCodec is for changes on their way through a repartition, which are Maybes of the given type unless that is nil.
// A value that is itself a Maybe keeps its own flag, so that an absent one is no deletion.
func changesCodec(values *codec, maybes *goType) *codec {
	flagged := &codec{goType: values.goType, format: values.format, enc: values.append, dec: func(into ref, data []byte) error {
		value, err := slot{values, into}.parse(data)
		if err == nil && value != into {
			values.copy(into, value)
		}
		return err
	}}
	if maybes != nil {
		return maybes.around(flagged)
	}
	return flagged.orNil()
}

// unwrapping passes on what is in each Maybe of the given type, or nil. With no type it changes nothing.
func unwrapping(maybes *goType, next emit) emit {
	if maybes == nil {
		return next
	}
	return func(key, maybe ref, s stamp) error { return next(key, maybes.present(maybe), s) }
}

// checkSourceRestore refuses what a compacted topic cannot give back.
func checkSourceRestore(t *Topology, s *graph.Store, needOld bool) error {
	if s.Logging != graph.LogSource || s.Source == nil {
		return nil
	}
	passedOn := len(s.Expirer.Children) > 0
	var reason string
	switch {
	case needOld:
		reason = "an operator needs the old values of its rows, which compaction may have removed"
	case s.Source.Input.Forward:
		reason = "the topic is forwarded"
	case s.Source.Input.Start != graph.Start{}:
		reason = "the topic is not read from its beginning"
	case t.graph.Skips && passedOn:
		reason = "a record that is skipped downstream would come back"
	case s.TTL > 0 && passedOn:
		reason = "it has a TTL and its updates go on to another operator, but the topic does not say which expired rows were passed on"
	default:
		return nil
	}
	return fmt.Errorf("%s: table %q cannot be restored from its topic: %s; give it a changelog", s.Where, s.Name, reason)
}

// latest is the operator that keeps each key's last value in one task.
type latest struct {
	keys    keyer
	values  slot
	store   kv.Store
	needOld bool
	next    emitChange
	expiry  *expiry
	markers *markers // nil where no update can be older than a deletion
	late    emit     // set with markers
	order   order
	past    *layout.Past
	buf     []byte

	deletesTwice bool
}

func (l *latest) update(key, value ref, s stamp) (err error) {
	b, err := l.keys.needIf(value != nil, key, s)
	if b == nil {
		return err
	}
	update, c := layout.Row{Time: s.Time, From: int64(s.From)}, change{now: value}
	markers := l.markers
	if e := s.Extra(); e.Retraction() {
		if held, err := l.holds(b, value, &s); !held {
			return err
		}
		value, c.now, markers = nil, nil, nil // a result that is taken back outranks no other, not even an older one
	} else if e != nil && e.Result != nil && l.order == byTime {
		update.From = int64(e.Turn)
	}
	if s = s.WithoutExtra(); l.order == byOrigin {
		update.From = l.keys.at.current.Origin
	}
	var stored []byte
	if value != nil {
		head := layout.AppendRowHead(l.buf[:0], update.Time, update.From)
		if stored, err = l.values.append(head, value); err != nil {
			return err
		}
		l.buf, update.Value = stored, stored[len(head):]
	}
	cell, err := l.store.Cell(kv.Plain, b)
	if err != nil {
		return err
	}
	old, exists, err := l.last(cell, b)
	if err != nil {
		return err
	}
	if old.Time != record.NoTime && l.order.outranks(old, update, &s) {
		if l.keys.at.Count(graph.Superseded); l.past == nil {
			return nil
		}
		return l.past.Insert(b, update, old.Time)
	}
	if l.markers != nil && old.Time == record.NoTime && value != nil {
		if unsure, err := l.markers.forgotSince(b, s.Time); err != nil {
			return err
		} else if unsure {
			return l.late(key, value, s)
		}
	}
	if exists && l.needOld {
		if c.was, err = l.values.parse(old.Value); err != nil {
			return err
		}
	}
	if value != nil {
		err = l.expiry.writing(b, s.Time)
	}
	if err := cmp.Or(err, markers.note(b, update, old.Time != record.NoTime && !exists), replacing(l.past, b, s.Time)); err != nil {
		return err
	}
	if value == nil && !exists && l.deletesTwice {
		return nil
	}
	if err := cell.Set(stored, nil); err != nil {
		return err
	}
	return l.next(key, c, s)
}

// holds reports whether a key's row is the result that a record takes back, and not the version that has replaced that.
func (l *latest) holds(key []byte, value ref, s *stamp) (bool, error) {
	stored, err := l.store.Get(kv.Plain, key)
	if stored == nil || value == nil {
		return false, err
	}
	row, err := layout.ParseRow(stored)
	if err != nil || row.Time != s.Time || uint64(row.From) == s.Extra().Turn && s.Extra().Replaces {
		return false, err
	}
	l.buf, err = l.values.append(l.buf[:0], value)
	return err == nil && bytes.Equal(l.buf, row.Value), err
}

// last returns a key's row if that exists, or else the marker of its deletion, or else a row with no time.
func (l *latest) last(cell kv.Cell, key []byte) (row layout.Row, exists bool, err error) {
	stored, err := cell.Value()
	if exists = stored != nil; !exists && err == nil && l.markers != nil {
		stored, err = l.store.Get(markerSegment, key)
	}
	if stored == nil {
		return layout.Row{Time: record.NoTime}, false, err
	}
	row, err = layout.ParseRow(stored)
	return row, exists, err
}

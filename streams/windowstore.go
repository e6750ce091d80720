package streams

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"time"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/kv"
	"github.com/levada-streams/levada/internal/model/layout"
	"github.com/levada-streams/levada/internal/model/query"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/serde"
)

// WindowStore is a processor's store of a value for each key and window. The windows have one size, and start at any time.
type WindowStore[K, V any] struct{ timedStore[K, V] }

// NewWindowStore declares a store that keeps a window until event time is retention past its start.
func NewWindowStore[K, V any](t *Topology, name string, size, retention time.Duration) WindowStore[K, V] {
	if size < time.Millisecond || retention < size {
		t.mistake("%q cannot keep windows of %v for %v; the size must be at least 1 ms, and the retention at least the size",
			name, size, retention)
	}
	return WindowStore[K, V]{newTimedStore[K, V](t, name, "window store", t.millis(name, "size", size), t.millis(name, "retention", retention))}
}

func (s WindowStore[K, V]) window(key K, start time.Time) Windowed[K] {
	w := Windowed[K]{key, start, start}
	if s.spec != nil {
		w.End = timeOf(start.UnixMilli() + s.spec.layout.Size)
	}
	return w
}

// Get returns the value of a key in the window that starts at a time, and whether it has one.
func (s WindowStore[K, V]) Get(env *Env, key K, start time.Time) (V, bool, error) {
	return s.get(env, s.window(key, start))
}

// Put sets the value of a key in a window. One that has expired is not stored, and the record being handled is parked.
func (s WindowStore[K, V]) Put(env *Env, key K, start time.Time, value V) error {
	return s.put(env, s.window(key, start), some(value))
}

// Delete removes a key's window, if it is there.
func (s WindowStore[K, V]) Delete(env *Env, key K, start time.Time) error {
	return s.put(env, s.window(key, start), Maybe[V]{})
}

// Reverse returns the same store, with scans that run from the last row to the first.
func (s WindowStore[K, V]) Reverse() WindowStore[K, V] {
	s.reverse = !s.reverse
	return s
}

// SessionStore is a processor's store of a value for each key and span of time, both ends included. It does not merge sessions.
type SessionStore[K, V any] struct{ timedStore[K, V] }

// NewSessionStore declares a store that keeps a session until event time is retention past its end.
func NewSessionStore[K, V any](t *Topology, name string, retention time.Duration) SessionStore[K, V] {
	if retention < time.Millisecond {
		t.mistake("%q cannot keep sessions for %v; the retention must be at least 1 ms", name, retention)
	}
	return SessionStore[K, V]{newTimedStore[K, V](t, name, "session store", 0, t.millis(name, "retention", retention))}
}

// Get returns the value of a session, and whether it has one.
func (s SessionStore[K, V]) Get(env *Env, session Windowed[K]) (V, bool, error) {
	return s.get(env, session)
}

// Put sets the value of a session. One that has expired is not stored, and the record being handled is parked.
func (s SessionStore[K, V]) Put(env *Env, session Windowed[K], value V) error {
	return s.put(env, session, some(value))
}

// Delete removes a session, if it is there.
func (s SessionStore[K, V]) Delete(env *Env, session Windowed[K]) error {
	return s.put(env, session, Maybe[V]{})
}

// Reverse returns the same store, with scans that run from the last row to the first.
func (s SessionStore[K, V]) Reverse() SessionStore[K, V] {
	s.reverse = !s.reverse
	return s
}

// timedStore is what window and session stores have in common.
type timedStore[K, V any] struct {
	spec    *timedSpec[K, V]
	reverse bool
}

type timedSpec[K, V any] struct {
	*shared
	layout layout.Windows
	keys   codec[K]
	values codec[V]
	rows   rows[Windowed[K], V]
	// keepAfter is how long after its end a window expires.
	keepAfter int64
}

// timedPart is one task's part of a window or session store.
type timedPart struct {
	kv.Store
	retention
	layout                 layout.Windows
	keyBuf, storedKey, buf []byte
}

func newTimedStore[K, V any](t *Topology, name, kind string, size, retention int64) timedStore[K, V] {
	keys, values := codecFor(t, serde.Serde[K]{}), codecFor(t, serde.Serde[V]{})
	l := layout.Windows{Segments: layout.SegmentsFor(retention), Size: size}
	store := t.addStore(&graph.Store{
		Name: name, Kind: kind, Window: fmt.Sprintf("size %d ms", size), Layout: graph.Layout{Segments: int64(l.Segments)},
		Formats: formatsOf(keys, values), Meaning: meaningOf(keys, values), Segmented: true, Answer: l.Answer,
	})
	rows := windowRows(t, store, &windowTable[Windowed[K]]{windowKeys: windowKeysOf(keys), layout: l}, values)
	return timedStore[K, V]{spec: &timedSpec[K, V]{share(t, store), l, keys, values, rows, retention - size}}
}

func (s timedStore[K, V]) attachTo(p *processor) {
	spec := s.spec
	if spec == nil {
		p.refuseZero()
		return
	}
	p.node.Parks = true
	spec.attach(p, func(env *Env) {
		part := &timedPart{Store: env.at.Store(spec.store), retention: retention{spec.keepAfter, spec.timeIn(env.at)}}
		env.parts[spec], part.layout = part, spec.layout.In(env.at.Layout(spec.store).Segments)
		env.schedule.expiries = append(env.schedule.expiries, func() (bool, error) {
			part.DropBefore(part.layout.Segments.Of(part.settled()))
			return true, nil
		})
	})
}

func (s timedStore[K, V]) readRows() rows[Windowed[K], V] {
	if s.spec == nil {
		return rows[Windowed[K], V]{}
	}
	return s.spec.rows
}

// find returns a window's segment, and leaves its stored key in the part.
func (s timedStore[K, V]) find(env *Env, w Windowed[K]) (part *timedPart, segment int64, expired bool, err error) {
	if part, err = partOf[*timedPart](env, s.spec); err != nil {
		return nil, 0, false, err
	}
	key, err := storedKey(s.spec.keys, &part.keyBuf, w.Key)
	bounds := layout.Window{Start: w.Start.UnixMilli(), End: w.End.UnixMilli()}
	segment, part.storedKey = part.layout.Locate(part.storedKey[:0], key, bounds)
	return part, segment, bounds.End <= part.horizon(env), err
}

func (s timedStore[K, V]) get(env *Env, w Windowed[K]) (value V, ok bool, err error) {
	part, segment, expired, err := s.find(env, w)
	if expired || err != nil {
		return value, false, err
	}
	stored, err := part.Get(segment, part.storedKey)
	if err != nil {
		return value, false, err
	}
	r, err := parseRow(&s.spec.values, stored)
	if r == nil || err != nil {
		return value, false, err
	}
	return r.value, true, nil
}

func (s timedStore[K, V]) put(env *Env, w Windowed[K], value Maybe[V]) error {
	part, segment, expired, err := s.find(env, w)
	if err != nil {
		return err
	}
	if !value.OK {
		return part.Put(segment, part.storedKey, nil)
	}
	_, badStart := eventTime(w.Start)
	_, badEnd := eventTime(w.End)
	switch {
	case badStart != nil || badEnd != nil:
		return fmt.Errorf("the bounds of a window: %w", errors.Join(badStart, badEnd))
	case w.End.Before(w.Start):
		return fmt.Errorf("a session cannot end at %v, before its start at %v", w.End, w.Start)
	case expired:
		env.wroteLate()
		return nil
	}
	if part.buf, err = rowOver(env, s.spec.store, s.spec.values, part.buf, value.Value, segment, part.storedKey); err != nil {
		return err
	}
	if err := part.Put(segment, part.storedKey, part.buf); err != nil || env.due == record.EndOfTime {
		return err
	}
	// A timer sees the store as of its own time. If it was set for the past, the segment may be gone all the same.
	stored, err := part.Get(segment, part.storedKey)
	if stored == nil && err == nil {
		env.wroteLate()
	}
	return err
}

// All yields the task's rows in the order of key bytes, then of time. An error ends the sequence. The loop may write:
// a row that it changes or deletes ahead of the scan is seen as it is then, and one that it adds may be missed.
func (s timedStore[K, V]) All(env *Env) iter.Seq2[Record[Windowed[K], V], error] {
	return s.scan(env, func(*query.Request) error { return nil })
}

// Fetch is All for one key's windows that start from one time to another, both included, or its sessions that overlap them.
func (s timedStore[K, V]) Fetch(env *Env, key K, from, to time.Time) iter.Seq2[Record[Windowed[K], V], error] {
	return s.scan(env, func(q *query.Request) (err error) {
		q.Since, q.Until = from.UnixMilli(), to.UnixMilli()
		q.Key, err = storedKey(s.spec.keys, new([]byte), key)
		return err
	})
}

// Range is Fetch for the keys from first to last, both included.
func (s timedStore[K, V]) Range(env *Env, first, last K, from, to time.Time) iter.Seq2[Record[Windowed[K], V], error] {
	return s.scan(env, func(q *query.Request) (err error) {
		q.Since, q.Until = from.UnixMilli(), to.UnixMilli()
		q.From, q.To, err = keyRange(s.spec.keys, first, last)
		return err
	})
}

// Prefix is Fetch for the keys whose bytes start with those of prefix. It refuses keys that are stored as JSON.
func (s timedStore[K, V]) Prefix(env *Env, prefix K, from, to time.Time) iter.Seq2[Record[Windowed[K], V], error] {
	return s.scan(env, func(q *query.Request) (err error) {
		q.Since, q.Until = from.UnixMilli(), to.UnixMilli()
		q.From, err = storedKey(s.spec.keys, new([]byte), prefix)
		q.To = layout.PrefixEnd(q.From)
		return cmp.Or(s.spec.store.CheckPrefix(), err)
	})
}

// scanPage is how many rows a scan reads ahead. Many loops stop at the first.
const scanPage = 32

func (s timedStore[K, V]) scan(env *Env, narrow func(*query.Request) error) iter.Seq2[Record[Windowed[K], V], error] {
	return func(yield func(Record[Windowed[K], V], error) bool) {
		q := query.Everything()
		q.Reverse, q.Limit = s.reverse, scanPage
		part, err := partOf[*timedPart](env, s.spec)
		if err == nil {
			err = narrow(&q)
		}
		for more := true; more && err == nil; {
			var page []query.Row
			page, err = part.layout.Answer(part, q)
			for i := 0; i < len(page) && err == nil; i++ {
				var r Record[Windowed[K], V]
				var ok bool
				if r, ok, err = s.reread(env, part, page[i]); ok && !yield(r, nil) {
					return
				}
				q.After = &page[i]
			}
			more = len(page) == q.Limit
		}
		if err != nil {
			yield(Record[Windowed[K], V]{}, err)
		}
	}
}

// reread returns a row as it is now: the loop may have changed it since its page was read.
func (s timedStore[K, V]) reread(env *Env, part *timedPart, r query.Row) (none Record[Windowed[K], V], ok bool, err error) {
	if r.End <= part.horizon(env) {
		return none, false, nil
	}
	var segment int64
	segment, part.storedKey = part.layout.Locate(part.storedKey[:0], r.Key, layout.Window{Start: r.Start, End: r.End})
	stored, err := part.Get(segment, part.storedKey)
	if stored == nil {
		return none, false, err
	}
	row, err := layout.ParseRow(stored)
	if err != nil {
		return none, false, err
	}
	r.Value, r.Time = row.Value, row.Time
	return s.spec.rows.typed(r)
}

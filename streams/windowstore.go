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
)

// WindowStore is a processor's store of a value for each key and window. The windows have one size, and start at any time.
type WindowStore[K, V any] struct{ timedStore[K, V] }

// NewWindowStore declares a store that keeps a window until event time is retention past its start.
// If several processors share it, the time of the slowest counts.
func NewWindowStore[K, V any](t *Topology, name string, size, retention time.Duration) WindowStore[K, V] {
	return WindowStore[K, V]{timedStore[K, V]{spec: newWindowStore(t, name, size, retention, typeFor[Windowed[K]](), unchosen[V]())}}
}

func newWindowStore(t *Topology, name string, size, retention time.Duration, windowed *goType, values *codec) *timedSpec {
	if size < time.Millisecond || retention < size {
		t.mistake("%q cannot keep windows of %v for %v; the size must be at least 1 ms, and the retention at least the size",
			name, size, retention)
	}
	return newTimedStore(t, name, "window store", t.millis(name, "size", size), t.millis(name, "retention", retention), windowed, values)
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
	return s.put(env, s.window(key, start), Maybe[V]{value, true})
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
	return SessionStore[K, V]{timedStore[K, V]{spec: newSessionStore(t, name, retention, typeFor[Windowed[K]](), unchosen[V]())}}
}

func newSessionStore(t *Topology, name string, retention time.Duration, windowed *goType, values *codec) *timedSpec {
	if retention < time.Millisecond {
		t.mistake("%q cannot keep sessions for %v; the retention must be at least 1 ms", name, retention)
	}
	return newTimedStore(t, name, "session store", 0, t.millis(name, "retention", retention), windowed, values)
}

// Get returns the value of a session, and whether it has one.
func (s SessionStore[K, V]) Get(env *Env, session Windowed[K]) (V, bool, error) {
	return s.get(env, session)
}

// Put sets the value of a session. One that has expired is not stored, and the record being handled is parked.
func (s SessionStore[K, V]) Put(env *Env, session Windowed[K], value V) error {
	return s.put(env, session, Maybe[V]{value, true})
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
	spec    *timedSpec
	reverse bool
}

type timedSpec struct {
	*shared
	layout layout.Windows
	keys   *codec
	values *codec
	rows   rows
	// keepAfter is how long after its end a window expires.
	keepAfter int64
}

// timedPart is one task's part of a window or session store.
type timedPart struct {
	kv.Store
	retention
	spec                   *timedSpec
	key, value             slot
	read                   readRow
	layout                 layout.Windows
	keyBuf, storedKey, buf []byte
}

func newTimedStore(t *Topology, name, kind string, size, retention int64, windowed *goType, values *codec) *timedSpec {
	keys := codecFor(t, &codec{goType: windowed.inner})
	values = codecFor(t, values)
	l := layout.Windows{Segments: layout.SegmentsFor(retention), Size: size}
	store := t.addStore(&graph.Store{
		Name: name, Kind: kind, Window: fmt.Sprintf("size %d ms", size), Layout: graph.Layout{Segments: int64(l.Segments)},
		Formats: formatsOf(keys, values), Meaning: meaningOf(keys, values), Segmented: true, Answer: l.Answer,
	})
	rows := windowRows(t, store, &windowTable{windowKeys: windowKeys{windowed, keys}, layout: l}, values)
	return &timedSpec{share(t, store), l, keys, values, rows, retention - size}
}

func (s timedStore[K, V]) attachTo(p *processor) { s.spec.attachTo(p) }

func (spec *timedSpec) attachTo(p *processor) {
	if spec == nil {
		p.refuseZero()
		return
	}
	p.node.Parks = true
	spec.attach(p, func(env *Env) {
		part := &timedPart{
			Store: env.at.Store(spec.store), retention: retention{spec.keepAfter, spec.timeIn(env.at)},
			spec: spec, key: spec.keys.slot(), value: spec.values.slot(), read: spec.rows.reader(),
		}
		env.parts[spec], part.layout = part, spec.layout.In(env.at.Layout(spec.store).Segments)
		env.schedule.expiries = append(env.schedule.expiries, func() (bool, error) {
			part.DropBefore(part.layout.Segments.Of(part.settled()))
			return true, nil
		})
	})
}

func (s timedStore[K, V]) readRows() rowsOf[Windowed[K], V] {
	if s.spec == nil {
		return nil
	}
	return &s.spec.rows
}

// find returns a window's segment, and leaves its stored key in the part.
func (p *timedPart) find(env *Env, key ref, start, end time.Time) (segment int64, expired bool, err error) {
	b, err := storedKey(p.spec.keys, &p.keyBuf, key)
	bounds := layout.Window{Start: start.UnixMilli(), End: end.UnixMilli()}
	segment, p.storedKey = p.layout.Locate(p.storedKey[:0], b, bounds)
	return segment, bounds.End <= p.horizon(env), err
}

func (s timedStore[K, V]) get(env *Env, w Windowed[K]) (value V, ok bool, err error) {
	part, err := partOf[*timedPart](env, s.spec)
	if err != nil {
		return value, false, err
	}
	found, err := part.get(env, lend(part.key, w.Key), w.Start, w.End)
	return maybeOf[V](found).Value, found != nil, err
}

func (p *timedPart) get(env *Env, key ref, start, end time.Time) (ref, error) {
	segment, expired, err := p.find(env, key, start, end)
	if expired || err != nil {
		return nil, err
	}
	stored, err := p.Get(segment, p.storedKey)
	if err != nil {
		return nil, err
	}
	value, _, err := p.value.row(stored)
	return value, err
}

func (s timedStore[K, V]) put(env *Env, w Windowed[K], value Maybe[V]) error {
	part, err := partOf[*timedPart](env, s.spec)
	if err != nil {
		return err
	}
	var lent ref
	if value.OK {
		lent = lend(part.value, value.Value)
	}
	return part.put(env, lend(part.key, w.Key), w.Start, w.End, lent)
}

func (p *timedPart) put(env *Env, key ref, start, end time.Time, value ref) error {
	segment, expired, err := p.find(env, key, start, end)
	if err != nil {
		return err
	}
	if value == nil {
		return p.Put(segment, p.storedKey, nil)
	}
	_, badStart := eventTime(start)
	_, badEnd := eventTime(end)
	switch {
	case badStart != nil || badEnd != nil:
		return fmt.Errorf("the bounds of a window: %w", errors.Join(badStart, badEnd))
	case end.Before(start):
		return fmt.Errorf("a session cannot end at %v, before its start at %v", end, start)
	case expired:
		env.wroteLate()
		return nil
	}
	if p.buf, err = rowOver(env, p.spec.store, p.spec.values, p.buf, value, segment, p.storedKey); err != nil {
		return err
	}
	if err := p.Put(segment, p.storedKey, p.buf); err != nil || env.due == record.EndOfTime {
		return err
	}
	// A timer sees the store as of its own time. If it was set for the past, the segment may be gone all the same.
	stored, err := p.Get(segment, p.storedKey)
	if stored == nil && err == nil {
		env.wroteLate()
	}
	return err
}

// All yields the task's rows in the order of key bytes, then of time. An error ends the sequence. The loop may write:
// a row that it changes or deletes ahead of the scan is seen as it is then, and one that it adds may be missed.
func (s timedStore[K, V]) All(env *Env) iter.Seq2[Record[Windowed[K], V], error] {
	return records[Windowed[K], V](s.spec.scan(env, s.reverse, func(*timedPart, *query.Request) error { return nil }))
}

// Fetch is All for one key's windows that start from one time to another, both included, or its sessions that overlap them.
func (s timedStore[K, V]) Fetch(env *Env, key K, from, to time.Time) iter.Seq2[Record[Windowed[K], V], error] {
	return records[Windowed[K], V](s.spec.scan(env, s.reverse, func(part *timedPart, q *query.Request) (err error) {
		q.Since, q.Until = from.UnixMilli(), to.UnixMilli()
		q.Key, err = storedKey(s.spec.keys, new([]byte), lend(part.key, key))
		return err
	}))
}

// Range is Fetch for the keys from first to last, both included.
func (s timedStore[K, V]) Range(env *Env, first, last K, from, to time.Time) iter.Seq2[Record[Windowed[K], V], error] {
	return records[Windowed[K], V](s.spec.scan(env, s.reverse, func(part *timedPart, q *query.Request) (err error) {
		q.Since, q.Until = from.UnixMilli(), to.UnixMilli()
		q.From, q.To, err = keyRange(part.key, first, last)
		return err
	}))
}

// Prefix is Fetch for the keys whose bytes start with those of prefix. It refuses keys that are stored as JSON.
func (s timedStore[K, V]) Prefix(env *Env, prefix K, from, to time.Time) iter.Seq2[Record[Windowed[K], V], error] {
	return records[Windowed[K], V](s.spec.scan(env, s.reverse, func(part *timedPart, q *query.Request) (err error) {
		q.Since, q.Until = from.UnixMilli(), to.UnixMilli()
		q.From, err = storedKey(s.spec.keys, new([]byte), lend(part.key, prefix))
		q.To = layout.PrefixEnd(q.From)
		return cmp.Or(s.spec.store.CheckPrefix(), err)
	}))
}

// scanPage is how many rows a scan reads ahead. Many loops stop at the first.
const scanPage = 32

func (spec *timedSpec) scan(env *Env, reverse bool, narrow func(*timedPart, *query.Request) error) entries {
	return func(yield func(entry, error) bool) {
		q := query.Everything()
		q.Reverse, q.Limit = reverse, scanPage
		part, err := partOf[*timedPart](env, spec)
		if err == nil {
			err = narrow(part, &q)
		}
		for more := true; more && err == nil; {
			var page []query.Row
			page, err = part.layout.Answer(part, q)
			for i := 0; i < len(page) && err == nil; i++ {
				var r entry
				if r, err = part.reread(env, page[i]); r.Value != nil && !yield(r, nil) {
					return
				}
				q.After = &page[i]
			}
			more = len(page) == q.Limit
		}
		if err != nil {
			yield(entry{}, err)
		}
	}
}

// reread returns a row as it is now: the loop may have changed it since its page was read.
func (p *timedPart) reread(env *Env, r query.Row) (entry, error) {
	if r.End <= p.horizon(env) {
		return entry{}, nil
	}
	var segment int64
	segment, p.storedKey = p.layout.Locate(p.storedKey[:0], r.Key, layout.Window{Start: r.Start, End: r.End})
	stored, err := p.Get(segment, p.storedKey)
	if stored == nil {
		return entry{}, err
	}
	row, err := layout.ParseRow(stored)
	if err != nil {
		return entry{}, err
	}
	r.Value, r.Time = row.Value, row.Time
	return p.read(r)
}

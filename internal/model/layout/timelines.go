package layout

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"

	"github.com/levada-streams/levada/internal/model/kv"
	"github.com/levada-streams/levada/internal/model/record"
)

// Place is where an event stands among its key's. No part is negative, and Arrival counts from 1, so the zero Place is before all.
type Place struct{ Time, Origin, Arrival int64 }

// Compare orders places by time, then by origin, then by arrival.
func (p Place) Compare(q Place) int {
	return cmp.Or(cmp.Compare(p.Time, q.Time), cmp.Compare(p.Origin, q.Origin), cmp.Compare(p.Arrival, q.Arrival))
}

// Before reports whether p comes first.
func (p Place) Before(q Place) bool { return p.Compare(q) < 0 }

// IsZero reports whether p stands for no event.
func (p Place) IsZero() bool { return p.Arrival == 0 }

// Next returns the least place after p.
func (p Place) Next() Place { return Place{p.Time, p.Origin, p.Arrival + 1} }

// PlaceSize is the length of a place in a key.
const PlaceSize = 24

// AppendPlace appends a place in PlaceSize bytes that sort as places do.
func AppendPlace(dst []byte, p Place) []byte {
	for _, n := range [...]int64{p.Time, p.Origin, p.Arrival} {
		dst = binary.BigEndian.AppendUint64(dst, uint64(n))
	}
	return dst
}

// CutPlace undoes AppendPlace at the start of stored. rest points into stored.
func CutPlace(stored []byte) (p Place, rest []byte, err error) {
	if len(stored) < PlaceSize {
		return p, nil, fmt.Errorf("a stored key has no place: %w", kv.ErrDamaged)
	}
	number := func(i int) int64 { return int64(binary.BigEndian.Uint64(stored[8*i:])) }
	return Place{number(0), number(1), number(2)}, stored[PlaceSize:], nil
}

// AppendPlaces appends a list of places, which more may follow.
func AppendPlaces(dst []byte, places ...Place) []byte {
	dst = binary.AppendVarint(dst, int64(len(places)))
	for _, p := range places {
		dst = appendNumbers(dst, p.Time, p.Origin, p.Arrival)
	}
	return dst
}

// CutPlaces undoes AppendPlaces at the start of stored. No bytes are an empty list.
func CutPlaces(stored []byte) (places []Place, rest []byte, err error) {
	if len(stored) == 0 {
		return nil, nil, nil
	}
	f := fields{rest: stored}
	for n := f.number(); n > 0 && !f.short; n-- {
		places = append(places, f.place())
	}
	return places, f.rest, f.check("a list of places")
}

func appendNumbers(dst []byte, numbers ...int64) []byte {
	for _, n := range numbers {
		dst = binary.AppendVarint(dst, n)
	}
	return dst
}

func flag(set bool) int64 {
	if set {
		return 1
	}
	return 0
}

func (f *fields) place() Place { return Place{f.number(), f.number(), f.number()} }

func (f *fields) check(what string) error {
	if f.short {
		return fmt.Errorf("%s is cut short: %w", what, kv.ErrDamaged)
	}
	return nil
}

// Event is a record in its key's timeline, or a deadline that has passed there.
type Event struct {
	// Place is in the key that the event is stored under.
	Place
	// RecordTime is the event's own time or, for a deadline, that of the last record before it.
	RecordTime int64
	// PartitionTime is that of a record which was further behind than its step's slack, and otherwise record.NoTime.
	PartitionTime int64
	From          int32
	// Value is nil for a deadline, and for a waiting event that only takes another out.
	Value   []byte
	Headers []record.Header
	// Replaces is the place of the event that leaves when this one, which waits, joins the timeline. It is mostly zero.
	Replaces Place

	Outcome
	// Versions counts the results that it has had, withdrawals included.
	Versions int64
}

// Outcome is what a step makes of an event, given those before it.
type Outcome struct {
	// Needs is the earliest event that this one's result, or a later one's, may be made from.
	Needs Place
	// State is what the step goes on from. Result is nil if the event has none.
	State, Result []byte
}

// Equal reports whether two outcomes are the same.
func (o Outcome) Equal(other Outcome) bool {
	return o.Needs == other.Needs && bytes.Equal(o.State, other.State) && o.SameResult(other)
}

// SameResult reports whether both have no result, or the same one.
func (o Outcome) SameResult(other Outcome) bool {
	return (o.Result == nil) == (other.Result == nil) && bytes.Equal(o.Result, other.Result)
}

// Append appends the stored form of e, which leaves out its place.
func (e *Event) Append(dst []byte) []byte {
	dst = appendNumbers(dst, e.Time-e.RecordTime, e.PartitionTime-record.NoTime, int64(e.From), e.Versions,
		e.Time-e.Needs.Time, e.Origin-e.Needs.Origin, e.Arrival-e.Needs.Arrival, e.Replaces.Time, e.Replaces.Origin, e.Replaces.Arrival)
	dst = appendField(appendField(appendField(dst, e.Value), e.State), e.Result)
	for _, h := range e.Headers {
		dst = appendField(appendField(dst, []byte(h.Key)), h.Value)
	}
	return dst
}

// ParseEvent reads what Append wrote. The result points into stored.
func ParseEvent(at Place, stored []byte) (*Event, error) {
	f := fields{rest: stored}
	e := &Event{Place: at, RecordTime: at.Time - f.number(), PartitionTime: f.number() + record.NoTime, From: int32(f.number()), Versions: f.number()}
	e.Needs = Place{at.Time - f.number(), at.Origin - f.number(), at.Arrival - f.number()}
	e.Replaces, e.Value, e.State, e.Result = f.place(), f.next(), f.next(), f.next()
	for len(f.rest) > 0 {
		e.Headers = append(e.Headers, record.Header{Key: string(f.next()), Value: f.next()})
	}
	return e, f.check("an event")
}

// Timeline is one key's events in a segment of a store. The events that it returns belong to the caller.
type Timeline struct {
	Store       kv.Store
	Segment     int64
	prefix, end []byte
	key, buf    []byte
}

// Select makes it the timeline of a key.
func (t *Timeline) Select(key []byte) {
	t.prefix = AppendKey(t.prefix[:0], key)
	t.end = append(t.end[:0], t.prefix...)
	t.end[len(t.end)-1]++
}

func (t *Timeline) keyOf(p Place) []byte {
	t.key = AppendPlace(append(t.key[:0], t.prefix...), p)
	return t.key
}

// Get returns an event that has to be there.
func (t *Timeline) Get(p Place) (*Event, error) {
	e, err := t.Find(p)
	if e == nil && err == nil {
		err = fmt.Errorf("an event is missing from its timeline: %w", kv.ErrDamaged)
	}
	return e, err
}

// Find returns the event at a place, or nil.
func (t *Timeline) Find(p Place) (*Event, error) {
	stored, err := t.Store.Get(t.Segment, t.keyOf(p))
	if stored == nil {
		return nil, err
	}
	return ParseEvent(p, bytes.Clone(stored))
}

// Put stores an event.
func (t *Timeline) Put(e *Event) error {
	t.buf = e.Append(t.buf[:0])
	return t.Store.Put(t.Segment, t.keyOf(e.Place), t.buf)
}

// Delete removes an event.
func (t *Timeline) Delete(p Place) error { return t.Store.Put(t.Segment, t.keyOf(p), nil) }

// From visits the events at a place and after it, until visit returns false or fails.
func (t *Timeline) From(p Place, visit func(*Event) (bool, error)) error {
	return t.scan(kv.Range{Segment: t.Segment, From: bytes.Clone(t.keyOf(p)), To: t.end}, visit)
}

// Back visits the events before a place, the latest first, and down to another place.
func (t *Timeline) Back(p, least Place, visit func(*Event) (bool, error)) error {
	if !least.Before(p) {
		return nil
	}
	return t.scan(kv.Range{Segment: t.Segment, From: bytes.Clone(t.keyOf(least)), To: bytes.Clone(t.keyOf(p)), Reverse: true}, visit)
}

// After returns the event that follows a place, or nil.
func (t *Timeline) After(p Place) (next *Event, err error) {
	err = t.From(p.Next(), func(e *Event) (bool, error) { next = e; return false, nil })
	return next, err
}

func (t *Timeline) scan(r kv.Range, visit func(*Event) (bool, error)) (bad error) {
	err := t.Store.Scan(r, func(key, stored []byte) (more bool) {
		var p Place
		var e *Event
		if p, _, bad = CutPlace(key[len(t.prefix):]); bad == nil {
			e, bad = ParseEvent(p, bytes.Clone(stored))
		}
		if bad == nil {
			more, bad = visit(e)
		}
		return more && bad == nil
	})
	return cmp.Or(err, bad)
}

// Head is what a step knows of one key beside its events.
type Head struct {
	// Arrivals counts the key's records, and Latest is the greatest place among them. It may still be waiting.
	Arrivals int64
	Latest   Place
	// Heard is how far the source partitions had come when they last had a record of the key.
	Heard int64
	// Behind is how far the latest record was behind when it came, and Far says that this was more than the slack.
	Behind int64
	Far    bool
	// No event is before Oldest, and Last is the last. It is zero if there is none.
	Oldest, Last Place
	// Alarm is the time at which the key is queued for its deadline, or 0.
	Alarm int64
	// Age says in which queue the key waits for its state to shrink, or is 0 for none. Queued is its time there.
	Age, Queued int64
}

// Append appends the stored form of h.
func (h *Head) Append(dst []byte) []byte {
	dst = appendNumbers(dst, h.Arrivals, h.Heard, h.Behind, flag(h.Far), h.Alarm, h.Age, h.Queued)
	for _, p := range [...]Place{h.Latest, h.Oldest, h.Last} {
		dst = appendNumbers(dst, p.Time, p.Origin, p.Arrival)
	}
	return dst
}

// ParseHead reads what Append wrote, and gives the zero Head for nil.
func ParseHead(stored []byte) (h Head, err error) {
	if stored == nil {
		return h, nil
	}
	f := fields{rest: stored}
	h = Head{Arrivals: f.number(), Heard: f.number(), Behind: f.number(), Far: f.number() != 0, Alarm: f.number(), Age: f.number(), Queued: f.number()}
	h.Latest, h.Oldest, h.Last = f.place(), f.place(), f.place()
	return h, f.check("the head of a timeline")
}

// Walk is the progress of a step along one key's timeline.
type Walk struct {
	Key []byte
	// At is the last event whose outcome is right, and Changed the last that has been added, removed or changed.
	At, Changed Place
	// Until is the latest deadline that may pass after the key's last event, or -1.
	Until int64
	// Scratch is what the step has made so far of the event after At.
	Scratch []byte
	// Gone is a record that is to leave, if any. GoneValue is its value, of which the old results after it may be made.
	Gone      Place
	GoneValue []byte
}

// Append appends the stored form of w.
func (w *Walk) Append(dst []byte) []byte {
	dst = appendNumbers(dst, w.Until)
	for _, p := range [...]Place{w.At, w.Changed, w.Gone} {
		dst = appendNumbers(dst, p.Time, p.Origin, p.Arrival)
	}
	return appendField(appendField(appendField(dst, w.Key), w.Scratch), w.GoneValue)
}

// ParseWalk reads what Append wrote. The result points into stored.
func ParseWalk(stored []byte) (Walk, error) {
	f := fields{rest: stored}
	w := Walk{Until: f.number(), At: f.place(), Changed: f.place(), Gone: f.place(), Key: f.next(), Scratch: f.next(), GoneValue: f.next()}
	return w, f.check("a walk along a timeline")
}

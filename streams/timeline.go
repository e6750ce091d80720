package streams

import (
	"cmp"
	"fmt"
	"hash/fnv"
	"math"
	"slices"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/kv"
	"github.com/levada-streams/levada/internal/model/layout"
	"github.com/levada-streams/levada/internal/model/record"
)

// Over, Lag, Absent and Sequence share one operator. A record waits in a queue until the watermark has reached it, and then
// joins its key's timeline. Each event there is stored with its outcome, which follows from the event before it. So a record
// that is behind is put in its place, and the outcomes after it are worked out again until one comes out as it was.

type (
	event = layout.Event
	place = layout.Place
)

// deadlineOrigin puts a deadline after the records of its time.
const deadlineOrigin = math.MaxInt64

func isDeadline(e *event) bool { return e.Origin == deadlineOrigin }

// The segments of a timeline's store. Each key's layout.Head is in kv.Plain.
const (
	eventSegment = iota + 1
	dueSegment
	activeSegment
	restingSegment
	forgottenSegment
	coveredSegment
	inputSegment
)

const timelineKind = "timeline"

// orderedStep is what one kind of step makes of a key's events, in one task.
type orderedStep interface {
	// outcome works out that of e. prev is the event before it, or nil if there is none to go on from. If that is too much
	// work for one unit, it returns what it has so far, and is called again with that as scratch.
	outcome(key ref, prev, e *event, scratch []byte) (o layout.Outcome, soFar []byte, err error)
	// result returns what to emit for an event that has, or had, such a result.
	result(e *event, of edition) (ref, error)
}

// expecting is a step for which something happens when nothing does.
type expecting interface {
	// deadline returns the time at which an event of its own follows e, unless a record comes by then; or else record.EndOfTime.
	deadline(e *event) (int64, error)
	// lastOf returns the place of the last record in a deadline's result.
	lastOf(result []byte) (place, error)
}

// mirroring is a step that keeps a copy of some events, and has to hear when those come and go.
type mirroring interface {
	added(e *event) error
	// removed is told whether the event leaves for its age alone, and so still counts.
	removed(e *event, aged bool) error
	forget() error
}

// ordering describes a step.
type ordering struct {
	op, name string
	frame    Frame
	// results is the codec of what it emits, and sums that of its aggregates, if it has some.
	results, sums *codec
	// shape is what else its state depends on.
	shape string
	// expires says that a key's records mean nothing to one that comes more than the frame's span later.
	expires bool
	// expects says that the step is expecting.
	expects bool
	// withdraws says that a result which turns out wrong is withdrawn even if another replaces it.
	withdraws bool
	open      func(*timeline) orderedStep
}

// inOrder adds the step. s is the stream as the user passed it.
func (o ordering) inOrder(s *flow) *flow {
	t, in := s.topology(), s.placed(o.name)
	if o.expects && in == s { // a partition whose keys are all quiet has no time of its own, so each task has to hear that of the others
		in = shuffle(s, codecFor(t, s.value), &graph.Shuffle{Name: o.name, NeedsKeys: true})
	}
	plain := in
	in = takingCorrections(in, o.name)
	keys, values := codecFor(t, in.key), codecFor(t, in.value)
	store := &graph.Store{Name: o.name, Kind: timelineKind, Window: o.op + ", " + o.frame.stored() + o.shape, Formats: formatsOf(keys, values), Meaning: meaningOf(keys, values)}
	if o.sums != nil {
		store.Formats.Value += " with " + o.sums.format
		o.sums.describe(store.Meaning, "aggregate")
	}
	t.addStore(store)
	span, grace := o.frame.span.Milliseconds(), o.frame.grace.Milliseconds()
	n := &graph.Node{Op: o.op, Name: o.name, Stores: []*graph.Store{store}, Timed: true, Hold: grace, Leap: graph.UsualLeap}
	if o.frame.graceIsSet {
		n.Leap = graph.LeapOver(span + grace)
	}
	if !o.expires {
		t.allowTTL(store, n)
	}
	made := t.addMaker(n, &maker{askForOld: func() {}})
	var slack, kept int64
	settle := func(options StoreOptions) {
		slack, kept = o.frame.slack(t, o.name)
		if o.frame.kind == allRows && options.TTL > 0 { // without one, the records that it would have to take out are gone
			store.Window += " since a gap"
		}
		if store.Layout.Slack = slack; !o.expires && options.TTL > 0 && options.TTL < o.frame.span {
			t.mistake("%q cannot forget a key after %v, before it has been quiet for %v", o.name, options.TTL, o.frame.span)
		}
	}
	settle(StoreOptions{})
	t.checkRetain(o.name, span+grace)
	out := then(in, n, func(at scope, next emit) emit {
		l := &timeline{
			at: at, store: store, keys: keys.keyer(at), values: values.slot(), events: layout.Timeline{Store: at.Store(store), Segment: eventSegment},
			clock: at.Clock(n), cutoff: openCutoff(at, store, slack, kept, false), frame: o.frame, span: span, grace: grace, life: store.TTL,
			ties: tiesAfter(in.out.Node), tracked: made.tracked, retracts: n.Wanted(), withdraws: o.withdraws,
			next: next, late: lateRecords(at, at.port(1), keys, s.value, "the records around it are no longer kept"),
			form: waitingFormOf(at, keys, values), correctable: in != plain,
		}
		if o.expires {
			l.life = span
		}
		l.step = o.open(l)
		if l.mirror, _ = l.step.(mirroring); o.expects {
			l.expecting, _ = l.step.(expecting)
		}
		l.open()
		return l.take
	})
	t.whenConfigured(o.name, n, settle)
	s.routeLate(n, 1)
	out.key, out.value = keys, o.results
	return out
}

// tiesAfter says how the records from n are ordered if their times are equal.
func tiesAfter(n *graph.Node) order {
	switch {
	case n == nil:
		return byOrigin
	case n.Input != nil && n.Input.Shuffle != nil:
		return tiesAfter(n.Input.Shuffle.Writer)
	case n.Op != "Over" && n.Op != "Lag": // which emit each result with the origin of its record
		if own := orderAfter(&graph.Node{Op: n.Op, Timed: n.Timed, Retractions: n.Retractions}); own != byOrigin {
			return own
		}
	}
	least := byOrigin
	for _, p := range n.Parents {
		least = min(least, tiesAfter(p.Node))
	}
	return least
}

// timeline is such a step in one task.
type timeline struct {
	at     scope
	store  *graph.Store
	keys   keyer
	values slot
	clock  *graph.Clock
	cutoff *cutoff
	frame  Frame
	// life is the longest gap across which a key's records matter to a later one, or 0 if there is none.
	span, grace, life int64
	ties              order

	step      orderedStep
	expecting expecting // or nil
	mirror    mirroring // or nil
	// tracked says that results are to be identified, and retracts that their old versions are to be taken back.
	tracked, retracts, withdraws bool
	next, late                   emit

	// correctable says that the records are results, of which new versions may come.
	correctable bool
	form        waitingForm
	doing       undertaking

	// due has the records that wait, and the keys that have a deadline.
	due *layout.Queue
	// inputs has the places of the records that may be corrected, by when that ends.
	inputs *layout.Queue
	aging
	// head and events are those of the key that is being worked on, outside take.
	head   layout.Head
	events layout.Timeline
	walk   walk

	buf, id, value []byte
}

// In the queue a deadline goes between the records of its time and those of the next.
func recordTurn(time int64) int64   { return 2 * time }
func deadlineTurn(time int64) int64 { return 2*time + 1 }

func (l *timeline) open() {
	l.due, l.inputs = layout.NewQueue(l.events.Store, dueSegment, nil), layout.NewQueue(l.events.Store, inputSegment, nil)
	l.openAging()
	l.at.Waits(l.at.node, l)
	l.at.OnStart(l.resumeWalk)
	after := l.clock.Advance
	if l.clock.Advance = l.advance; after != nil {
		alsoAdvance(l.clock, after)
	}
	alsoAdvance(l.clock, l.settleInputs)
	l.clock.Earliest = func(now int64, corrections bool) int64 {
		if corrections {
			return now - l.cutoff.reach
		}
		return now - l.grace
	}
}

func (l *timeline) headOf(key []byte) (layout.Head, error) {
	stored, err := l.events.Store.Get(kv.Plain, key)
	if err != nil {
		return layout.Head{}, err
	}
	return layout.ParseHead(stored)
}

func (l *timeline) putHead(key []byte, h *layout.Head) error {
	l.buf = h.Append(l.buf[:0])
	return l.events.Store.Put(kv.Plain, key, l.buf)
}

// turnTo makes a key the one that is being worked on.
func (l *timeline) turnTo(key []byte) (err error) {
	l.walk.Key = key
	l.events.Select(key)
	l.head, err = l.headOf(key)
	return err
}

// take queues a record, unless it is late.
func (l *timeline) take(key, value ref, s stamp) error {
	b, err := l.keys.need(key, s)
	if b == nil {
		return err
	}
	if s.Time < 0 {
		return fmt.Errorf("the record's time is before 1970 (%d)", s.Time)
	}
	if l.value, err = l.values.append(l.value[:0], value); err != nil {
		return err
	}
	gone, same, err := l.supersede(b, l.value, &s)
	if err != nil || same || s.Extra().Retraction() {
		return cmp.Or(err, l.queueRemoval(b, gone))
	}
	h, err := l.headOf(b)
	if err != nil {
		return err
	}
	if corrects(&s) { // its own result is a first one
		s = s.WithHeaders(slices.DeleteFunc(slices.Clone(s.Headers()), func(h Header) bool { return h.Key == RevisionHeader }))
	}
	h.Arrivals++
	e := event{Place: place{Time: s.Time, Origin: l.origin(), Arrival: h.Arrivals}, RecordTime: s.Time, PartitionTime: record.NoTime, From: s.From, Value: notNull(l.value), Headers: s.Headers()}
	e.Needs = e.Place
	cutoff := l.cutoff.of(&s)
	far := s.Time < cutoff
	late := far && !l.follows(&h, e.Place, cutoff)
	if !late && gone.Time == e.Time { // in one walk, the results after the two never see a gap or a twin
		e.Replaces = gone
	} else if err := l.queueRemoval(b, gone); err != nil {
		return err
	}
	if late {
		s = s.WithoutExtra()
		return l.late(key, value, s)
	}
	if far {
		e.PartitionTime = s.PartitionTime
	}
	if h.Heard = max(h.Heard, s.Time, s.PartitionTime); h.Latest.Before(e.Place) {
		h.Latest, h.Far, h.Behind = e.Place, far, max(max(s.PartitionTime, l.clock.Time)-l.grace-s.Time, 0)
	}
	if err := cmp.Or(l.activate(b, &h), l.putHead(b, &h), l.noteInput(b, s.Extra(), e.Place)); err != nil {
		return err
	}
	return l.queue(b, &e)
}

func (l *timeline) queue(key []byte, e *event) error {
	if e.Time <= l.clock.Time-l.grace {
		l.at.Recall(l.at.node)
	}
	l.id, l.buf = append(layout.AppendPlace(l.id[:0], e.Place), key...), e.Append(l.buf[:0])
	return l.due.Put(recordTurn(e.Time), l.id, l.buf)
}

// origin returns what settles the order of the record that is being taken, among those of its time.
func (l *timeline) origin() int64 {
	switch l.ties {
	case byOrigin:
		return min(max(l.at.current.Origin, 0), deadlineOrigin-1)
	case byTime: // results come in an order that depends on the number of tasks, and their values do not
		sum := fnv.New64a()
		sum.Write(l.value)
		return int64(sum.Sum64() >> 2)
	}
	return 0
}

// follows reports whether a record that is too far behind its partition can be taken all the same: it is the latest of its
// key, and nothing that it needs, or would change, can have been let go. That does not depend on whether it has been.
func (l *timeline) follows(h *layout.Head, p place, cutoff int64) bool {
	if l.frame.graceIsSet || p.Before(h.Latest) {
		return false
	}
	if h.Latest.IsZero() {
		return l.ledger.Unknown == 0 || p.Time >= l.ledger.Unknown+max(l.life, l.span)
	}
	gap := p.Time - h.Latest.Time
	if l.life > 0 && gap <= l.life && h.Heard+l.life < cutoff {
		return false
	}
	return l.expecting == nil || gap > l.span || h.Far && h.Heard+l.span >= cutoff
}

// advance has the records that are due join their timelines, and then lets go of what is no longer needed.
func (l *timeline) advance() (done bool, err error) {
	if err := l.noteEnd(); err != nil {
		return false, err
	}
	if err := l.walkOn(); err != nil || l.walk.paused {
		return false, err
	}
	until := recordTurn(l.clock.Time - l.grace)
	if l.due.Earliest() <= until && (l.ties == byTime || l.clock.Tied()) { // a record that goes before these may yet come
		until--
	}
	if l.due.Earliest() <= until {
		done, err := l.due.Drain(until, func() bool { return l.walk.paused || l.at.Full() }, l.release)
		if !done || err != nil || l.walk.paused {
			return false, err
		}
	}
	return l.age()
}

func (l *timeline) release(due layout.Entry) error {
	if due.Time%2 != 0 {
		return l.ring(due.ID, due.Time/2)
	}
	p, key, err := layout.CutPlace(due.ID)
	if err != nil {
		return err
	}
	e, err := layout.ParseEvent(p, due.Value)
	if err == nil {
		err = l.turnTo(key)
	}
	if err != nil {
		return err
	}
	return l.insert(e)
}

// valueAt decodes the record at a place into a value of its own.
func (l *timeline) valueAt(p place) (ref, error) {
	if p == l.walk.Gone {
		return l.values.codec.slot().parse(l.walk.GoneValue)
	}
	e, err := l.events.Get(p)
	if err != nil {
		return nil, err
	}
	return l.values.codec.slot().parse(e.Value)
}

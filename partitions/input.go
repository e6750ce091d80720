package partitions

import (
	"fmt"
	"slices"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/model/step"
)

// dormantAfter is how long, in milliseconds of the wall clock, state is kept for a source partition that is idle.
const dormantAfter = 24 * 3600_000

// input is one partition that the task reads.
type input struct {
	feed      *graph.Feed
	partition record.Partition
	source    graph.Source
	edge      edge       // its time
	channels  []*channel // those whose position its records move

	// A source partition has these.
	time      partitionTime
	followers followers
	// leadsToTimers says that its time moves to just before each record, as well as after it.
	leadsToTimers bool
	// The input has been seen to get no record from quietSince to heardAt, by the wall clock. idleSince outlasts restarts.
	quietSince, heardAt, idleSince int64
	wokeAt                         int64 // when it last ceased to be dormant
	// gave says that the task has taken a record from it, and ended that a run to the end is done with it.
	gave, ended bool
	// began and shift are those of its metadata.
	began *int64
	shift int64

	// A repartition has these.
	senders *senders
	sorter  *sorter // nil if its records are taken as they come
	taken   taken

	line *line // nil unless its records wait for slow calls

	id      int // of its feed
	queue   []record.Fetched
	cursor  record.Cursor // in queue[0]
	warmed  int           // how many records after it the stores have been told of
	next    int64         // every offset below this has been processed, or is held in the sorter or the line
	fetched int64
	span    record.Span
	// backlog is where the partition ended when the task opened, and limit where a run to the end stops reading it.
	backlog, limit int64
	surveyed       struct {
		by  *step.Surveyed
		end int64
	}
	// halted says that a key was found in the wrong partition; nothing more is read.
	halted     bool
	handedOver bool

	// committed and committedEdge are as last sealed.
	committed     record.Offset
	committedEdge edge
	committedRun  uint32

	blocked blockage

	head  head  // the last record that was read
	first *head // the next to be taken, or nil
}

// head is a record that is at hand.
type head struct {
	ready bool
	raw   record.Record
	at    record.Cursor // just before raw
	// envelope has only a position and an origin, for a record of a source partition. Such a record has been decoded, and has the rest.
	envelope  envelope
	key       []byte
	time      int64
	watermark int64 // of the partition, with the record
	timeless  bool  // its time is borrowed, and moves nothing
	err       error
}

// unwrap takes a repartition's record out of its envelope.
func (h *head) unwrap() (err error) {
	h.raw.Value, err = h.envelope.parse(h.raw.Value, h.raw.Time)
	return err
}

// reread returns the record as it was fetched, whatever operators have done to its headers.
func (h *head) reread() (r record.Record) {
	at := h.at
	at.Next(&r)
	return r
}

func (in *input) unreadable(h *head, err error) error {
	return fatalf("%v, offset %d: %w", in.partition, h.raw.Offset, err)
}

func (t *Task) newInput(f *graph.Feed) *input {
	in := &input{feed: f, partition: record.Partition{Topic: f.Topic, Index: t.setup.Partition}, edge: noTime, limit: record.EndOfTime}
	in.time = partitionTime{Leaps: step.Leaps{Agreed: record.NoTime}, reach: f.Leap}
	in.leadsToTimers = leadsToTimers(f)
	t.leadsToTimers = t.leadsToTimers || in.leadsToTimers
	if c := f.Channel; c != nil {
		if in.senders = newSenders(c.From.Tasks); c.Ordered && (c.From.Tasks > 1 || len(t.setup.Stage.Feeds) > 1) {
			in.sorter = new(sorter)
		}
	} else if run := t.setup.Run; run != nil && f.Twin == nil {
		in.limit = run.Ends[in.partition]
	}
	if f.Async() != nil {
		in.line = &line{caller: t.callerFor(f)}
	}
	return in
}

// resume sets the input to go on from a committed offset.
func (in *input) resume(t *Task, next int64, metadata step.Metadata, span record.Span) error {
	switch lost, own := next < span.Start, in.senders != nil || in.feed.Twin != nil; {
	case lost && (!own && in.feed.Node.Input.SkipLost || own && t.setup.SkipLost):
		t.setup.Logger.Warn("skipping input that Kafka has deleted", "partition", in.partition, "from", next, "to", span.Start-1)
		next = span.Start
	case lost && own:
		return fatalf("offsets %d to %d of %v were deleted before the job read them; "+
			"to go on without them, run once with SkipLostHistory (--skip-lost-history), or %s", next, span.Start-1, in.partition, graph.StartOver)
	case lost:
		return fatalf("offsets %d to %d of %v were deleted before the job read them; "+
			"to go on without them, set SkipLost (skip_lost) on the source", next, span.Start-1, in.partition)
	case next > span.End:
		return fatalf("the job has read %v up to offset %d, but it now ends at %d: Kafka has lost records; %s",
			in.partition, next, span.End, graph.StartOver)
	}
	in.next, in.fetched, in.span, in.backlog, in.handedOver = next, next, span, span.Stable, metadata.HandedOver
	in.committed, in.committedEdge, in.committedRun = record.Offset{Next: next, Metadata: metadata.Encode()}, noTime, metadata.Run
	if in.committedEdge.idle = metadata.Idle; metadata.Time != nil {
		in.committedEdge.time = *metadata.Time
	}
	if t.commits.busy = t.commits.busy || metadata.Busy; in.senders != nil {
		in.taken = metadata.Taken
		return nil
	}
	in.began, in.shift = metadata.Began, metadata.Shift
	if in.time.Agreed, in.time.key, in.idleSince = in.committedEdge.time, metadata.Key, metadata.IdleSince; metadata.Leaps != nil {
		in.time.Leaps = *metadata.Leaps
	}
	in.edge = edge{time: in.committedEdge.time, safe: in.time.settled()}
	if in.edge.time == record.EndOfTime && (t.setup.Run == nil || !t.setup.Run.EndTime || next < in.limit) {
		return fatalf("an earlier run closed all windows on %v, and time cannot go back; %s", in.partition, graph.StartOver)
	}
	return nil
}

func (in *input) start(t *Task) {
	in.quietSince, in.heardAt = t.now, t.now
	sharers := len(t.merged)
	if in.feed.Twin != nil {
		sharers *= redriveSharers
	}
	w := step.Follow{Partition: in.partition, From: in.next}
	if in.senders == nil && in.feed.Twin == nil {
		w.Paced = len(t.merged) == 1 || !t.setup.Stage.Ordered // or else a survey comes first
		w.Silence = t.setup.Plan.Graph.Time.IdleAfter
	}
	in.id = t.follow(w, sharers, func(f record.Fetched) error {
		in.receive(t, f)
		return nil
	})
}

func (in *input) receive(t *Task, f record.Fetched) {
	in.see(f.Span)
	if in.unheard(t) {
		in.quietSince, t.operators.timeMoved = t.now, true // a clock may drift again
	}
	if in.heardAt = t.now; f.Batch.Len() > 0 {
		if in.idleSince != 0 && t.now-in.idleSince >= dormantAfter {
			in.wokeAt = t.now
		}
		in.quietSince, in.idleSince, t.surveys.fetched = t.now, 0, true
	}
	in.blocked.watch(t, f)
	if f.Next > in.fetched {
		in.fetched = f.Next
		if in.queue = append(in.queue, f); len(in.queue) == 1 {
			in.cursor = f.Batch.Cursor()
		}
	}
	if in.fetched >= in.limit {
		t.unfollow(in.id)
	}
	if in.senders != nil || in.feed.Twin != nil || in.ended {
		return
	}
	// Only a fetch that succeeds can show silence: an outage must not close windows.
	caughtUp := in.fetched >= f.Span.End && in.queuedBytes() == 0
	if in.setIdle(t, caughtUp && t.now-in.quietSince >= millis(t.setup.Plan.Graph.Time.IdleAfter)); caughtUp {
		in.catchUpWithLeap(t)
	}
}

// setIdle says whether a source partition has been quiet for long enough to stop holding the others back.
func (in *input) setIdle(t *Task, idle bool) {
	if idle = idle && t.setup.Plan.Graph.Time.IdleAfter > 0; idle && in.idleSince == 0 {
		in.idleSince = t.now
	}
	// A rebuild gives up on no partition. The job's own windows may be kept for it, and would correct what the rebuild took for final.
	dormant := idle && t.now-in.idleSince >= dormantAfter && !t.setup.Plan.Refill.Fills()
	if idle != in.edge.idle || dormant != in.edge.dormant {
		in.edge.idle, in.edge.dormant, t.operators.timeMoved = idle, dormant, true
	}
}

// unheard reports whether fetches have stopped coming, so that nothing is known of the partition.
func (in *input) unheard(t *Task) bool {
	return t.setup.FetchGap > 0 && t.now-in.heardAt > millis(t.setup.FetchGap)
}

// queuedBytes returns the size of the fetches that have not been read to their end.
func (in *input) queuedBytes() (size int) {
	for _, f := range in.queue {
		size += f.Batch.Size()
	}
	return size
}

// see takes in where the partition ends. Fetches and surveys may overtake each other.
func (in *input) see(s record.Span) {
	in.span = record.Span{Start: s.Start, Stable: max(in.span.Stable, s.Stable), End: max(in.span.End, s.End)}
}

// unread reports whether Kafka has records for this input that have not been fetched.
func (in *input) unread() bool {
	return !in.halted && in.next < in.limit && in.fetched < min(in.span.Stable, in.limit)
}

// resumeAt returns the offset of the first record that has not been processed.
func (in *input) resumeAt() int64 {
	offset := in.next
	if in.sorter != nil {
		offset = in.sorter.earliestOffset(offset)
	}
	if in.line != nil {
		offset = in.line.earliestOffset(offset)
	}
	return offset
}

// position returns one that no record of a source partition will be before.
func (in *input) position() step.Position {
	return step.Position{Time: max(in.edge.time, 0), Origin: in.feed.Origin(in.partition.Index, in.next+in.shift)}
}

// advance reads the next raw record into h, and reports whether there is one. The caller moves next past it.
func (in *input) advance(t *Task, h *head) bool {
	for len(in.queue) > 0 && !in.halted && in.next < in.limit {
		if in.warmed--; in.warmed <= 0 && in.sorter == nil && (in.feed.Placed || in.senders != nil) {
			in.warmed = t.setup.Stores.Warm(in.cursor)
		}
		if h.at = in.cursor; in.cursor.Next(&h.raw) {
			in.next = min(h.raw.Offset, in.limit)
			return in.next < in.limit
		}
		spent := in.queue[0]
		in.queue[0], in.queue = record.Fetched{}, in.queue[1:]
		in.next = min(spent.Next, in.limit) // past trailing markers too, so that lag reaches zero
		if spent.Batch != nil {
			t.credit(in.id, spent.Batch.Size())
			spent.Batch.Release()
		}
		if len(in.queue) > 0 {
			in.cursor = in.queue[0].Batch.Cursor()
		}
	}
	return false
}

// fill finds the input's next record, if it has one.
func (in *input) fill(t *Task) (err error) {
	switch {
	case in.senders == nil:
		if in.first == nil {
			in.fillFromSource(t)
		}
		return nil
	case in.line != nil:
		err = in.lineUp(t)
	default:
		// A timer that was due when the record was sent fires before it, as it would in the sender's own task.
		if in.first, err = in.nextOfRepartition(t); in.first != nil {
			in.senders.hear(&in.first.envelope)
		}
	}
	in.followSenders(t)
	return err
}

// nextOfRepartition returns the earliest record that has been read, and reads on if there is none.
func (in *input) nextOfRepartition(t *Task) (*head, error) {
	if s := in.sorter; s != nil {
		for in.senders.applyReports(in.next); s.first() == nil; {
			if moved, err := in.sortMore(t); !moved || err != nil {
				return nil, err
			}
		}
		return &s.first().head, nil
	}
	h := &in.head
	for !h.ready && in.advance(t, h) {
		if err := h.unwrap(); err != nil {
			return nil, in.unreadable(h, err)
		}
		in.senders.applyReports(in.next)
		in.senders.saw(&h.envelope, h.raw.Offset)
		if h.ready = !in.taken.has(h.envelope.position, h.raw.Offset); !h.ready {
			in.next++
		}
	}
	if in.senders.applyReports(in.next); !h.ready {
		return nil, nil
	}
	return h, nil
}

// leave drops the record that nextOfRepartition returned, and returns what to note once that has been processed.
func (in *input) leave(t *Task, h *head) (step.Taken, error) {
	in.senders.hear(&h.envelope)
	if in.sorter == nil {
		h.ready, in.next = false, h.raw.Offset+1
		return step.Taken{}, nil
	}
	done, from := step.Taken{Below: in.next, Position: h.envelope.position, At: h.raw.Offset}, in.senders.all[h.envelope.sender]
	err := in.sorter.pop(t)
	in.senders.applyOf(from, in.next)
	return done, err
}

// followSenders gives a repartition the time of its senders, which has to wait for any records that are in line.
func (in *input) followSenders(t *Task) {
	if !in.senders.changed || !in.feed.Channel.Timed || in.senders.holdsOrphans() {
		return
	}
	if e := in.senders.edge(); in.line != nil && len(in.line.waiting) > 0 {
		in.line.waiting[len(in.line.waiting)-1].edge = e
	} else if e != in.edge {
		in.edge, t.operators.timeMoved = e, true
	}
}

// fillFromSource decodes a source partition's next record, whose position depends on its time.
func (in *input) fillFromSource(t *Task) {
	h := &in.head
	if !h.ready {
		if !in.advance(t, h) {
			return
		}
		h.err = in.decode(t, h)
		if h.err == nil && in.feed.Placed && h.key != nil && record.Place(h.key, t.setup.Stage.Tasks) != in.partition.Index {
			in.halted = true
			t.do(step.Replan{Topic: in.partition.Topic, Reason: fmt.Sprintf(
				"the key at offset %d of partition %d is not where Java's partitioner would put it", h.raw.Offset, in.partition.Index)})
			return
		}
		h.ready = true
	}
	h.envelope.position = in.position()
	if h.envelope.origin = h.envelope.position.Origin; h.err == nil && !h.timeless {
		watermark, known := in.watermarkAfter(t)
		if !known {
			return
		}
		h.watermark, h.envelope.position.Time = watermark, max(watermark, 0)
	}
	in.first = h
}

func (in *input) decode(t *Task, h *head) (err error) {
	defer recovered(&err)
	h.timeless = false
	if h.key, h.time, err = in.source.Decode(&h.raw, in.senders != nil); err != nil || in.senders != nil {
		return err
	}
	if h.time != record.NoTime {
		return t.checkTime(h.time)
	}
	if h.timeless, h.time = true, in.borrowedTime(); h.time == record.EndOfTime {
		h.time = max(h.raw.Time, 0)
	}
	return nil
}

// borrowedTime is that of a deletion which has none of its own. It must not be before the row's that it follows.
func (in *input) borrowedTime() int64 {
	if in.time.Count > 0 {
		return max(in.edge.time, in.time.Latest)
	}
	return max(in.edge.time, 0)
}

// metadata returns what to commit with the input's offset.
func (in *input) metadata(t *Task) step.Metadata {
	in.taken.from(in.resumeAt())
	metadata := step.Metadata{HandedOver: in.handedOver, Idle: in.edge.idle, Taken: slices.Clone(in.taken), Run: in.run(t), Began: in.began, Shift: in.shift}
	if in.edge.time != record.NoTime {
		metadata.Time = new(in.edge.time)
	}
	if p := &in.time; in.senders == nil {
		if metadata.Key, metadata.IdleSince = p.key, in.idleSince; p.Agreed != in.edge.time || p.Count > 0 || p.Doubt > 0 || p.For > 0 {
			metadata.Leaps = new(p.Leaps)
		}
	}
	return metadata
}

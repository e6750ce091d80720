package partitions

import (
	"slices"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/model/step"
)

// maxReports bounds the reports that wait for a reader which is far behind its senders.
const maxReports = 16

// senders is what the reader of a repartition knows of each task that writes to it. None of it is stored:
// it comes from their records, and from surveys of what they have committed.
type senders struct {
	// all begins with the tasks that write the topic now. Any others are gone, and only their records are left.
	all  []*sender
	live int
	// due is the least offset that some report waits for the input to reach.
	due int64
	// least is the edge as last computed, and changed says that it may be another now.
	least   edge
	changed bool
}

type sender struct {
	edge edge
	// position is no later than that of any record which has yet to be read.
	position step.Position
	// caughtUp is the latest survey at whose start the sender had no input but what it has since processed.
	// goal is an earlier one than the last, whose input it is still working through.
	caughtUp, goal *step.Surveyed
	// reports wait, oldest first, for the records that the sender wrote before them. last is the newest, applied or not.
	reports []report
	last    report
	// read is the offset after the last of its records that has been read.
	read int64
	held lane
}

// report is one commit of a sender, as a survey found it.
type report struct {
	outlet   step.Outlet
	consumed int64 // the sum of its offsets
	// Its records up to that commit lie below the offset below. Any at since or later may have come after it.
	since, below int64
	caughtUp     *step.Surveyed
}

func newSenders(n int) *senders {
	s := &senders{live: n, due: record.EndOfTime, least: noTime}
	s.get(int32(n - 1))
	return s
}

func (s *senders) get(number int32) *sender {
	for len(s.all) <= int(number) {
		s.all = append(s.all, &sender{edge: noTime, last: report{consumed: -1}})
	}
	return s.all[number]
}

// saw notes that a record has been read, though perhaps not yet processed.
func (s *senders) saw(e *envelope, offset int64) *sender {
	from := s.get(e.sender)
	from.position, from.read = e.position, offset+1
	if from.edge.idle {
		from.edge.idle, from.edge.dormant, s.changed = false, false, true
	}
	return from
}

// hear takes in the watermark that a record's sender had, once all its earlier records have been processed.
func (s *senders) hear(e *envelope) {
	from := &s.all[e.sender].edge
	if e.senderTime > from.time {
		from.time, s.changed = e.senderTime, s.changed || from.time <= s.least.time || s.least.idle
	}
	if e.flags&safe != 0 && e.senderTime > from.safe {
		from.safe, s.changed = e.senderTime, s.changed || from.safe <= s.least.safe
	}
}

// holdsOrphans reports whether records of senders that are gone still wait. The others' times say nothing about those.
func (s *senders) holdsOrphans() bool {
	return slices.ContainsFunc(s.all[s.live:], func(gone *sender) bool { return !gone.held.empty() })
}

func (s *senders) edge() edge {
	var m meet
	for _, from := range s.all[:s.live] {
		m.add(from.edge)
	}
	s.least, s.changed = m.edge(), false
	return s.least
}

// surveyed takes in what the senders had committed when the reader's own partition was about to be measured.
func (s *senders) surveyed(t *Task, in *input, survey *step.Surveyed) {
	channel := in.feed.Channel
	for i, from := range s.all[:s.live] {
		r := report{since: survey.Before[in.partition], below: survey.After[in.partition]}
		var metadata *step.Metadata
		reached, reachedGoal := true, from.goal != nil
		for _, f := range channel.From.Feeds {
			p := record.Partition{Topic: f.Topic, Index: int32(i)}
			if i >= t.setup.Plan.Partitions[f.Topic] {
				continue
			}
			progress, committed := survey.Progress[p]
			if committed {
				metadata, r.consumed = progress.Metadata, r.consumed+progress.Next
			}
			reached = reached && committed && progress.Next >= t.endIn(survey, p)
			reachedGoal = reachedGoal && committed && progress.Next >= t.endIn(from.goal, p)
		}
		if metadata == nil {
			continue
		}
		switch r.outlet = outletIn(metadata.Outlets, channel); {
		case metadata.Busy:
		case reached:
			r.caughtUp, from.goal = survey, nil
		case reachedGoal:
			r.caughtUp, from.goal = from.goal, survey
		case from.goal == nil:
			from.goal = survey
		}
		if !reached { // whatever it last said, as before the job was stopped
			r.outlet.Idle, r.outlet.Dormant = false, false
		}
		from.add(r)
	}
	s.due = 0
}

// endIn returns where an upstream task's input ended at the start of a survey, as far as that task is going to read it.
func (t *Task) endIn(survey *step.Surveyed, p record.Partition) int64 {
	if run := t.setup.Run; run != nil && !t.setup.Plan.Internal(p.Topic) {
		return run.Ends[p]
	}
	return survey.Before[p]
}

func (s *sender) add(r report) {
	same := r.outlet == s.last.outlet && r.consumed == s.last.consumed
	if same { // it has written nothing since
		r.below = s.last.below
	}
	if r.caughtUp == nil {
		r.caughtUp = s.last.caughtUp
	}
	if n := len(s.reports); n > 0 && (same || n == maxReports) {
		s.reports = s.reports[:n-1]
	}
	s.reports, s.last = append(s.reports, r), r
}

// applyReports puts in force those whose records have all been processed. The input has been read up to an offset.
func (s *senders) applyReports(read int64) {
	if read < s.due {
		return
	}
	s.due = record.EndOfTime
	for _, from := range s.all[:s.live] {
		s.applyOf(from, read)
	}
}

func (s *senders) applyOf(from *sender, read int64) {
	for len(from.reports) > 0 {
		r := &from.reports[0]
		if r.below > read {
			s.due = min(s.due, r.below)
			return
		}
		if !from.held.empty() && from.held.head.raw.Offset < r.below {
			return
		}
		e := edgeOf(r.outlet)
		if e.time, e.safe = max(e.time, from.edge.time), max(e.safe, from.edge.safe); from.read > r.since {
			e.idle, e.dormant = false, false
		}
		if r.outlet.Compare(from.position) > 0 {
			from.position = r.outlet.Position
		}
		from.edge, from.caughtUp, s.changed = e, r.caughtUp, s.changed || e != from.edge
		from.reports = from.reports[1:]
	}
}

// expectedEdge returns the edge that a channel's readers end up with, given what its senders have committed.
func expectedEdge(c *graph.Channel, metadata map[record.Partition]step.Metadata) edge {
	var m meet
	for i := range int32(c.From.Tasks) {
		var outlets map[string]step.Outlet
		for _, f := range c.From.Feeds {
			if n, ok := metadata[record.Partition{Topic: f.Topic, Index: i}]; ok {
				outlets = n.Outlets
			}
		}
		m.add(edgeOf(outletIn(outlets, c)))
	}
	return m.edge()
}

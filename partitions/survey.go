package partitions

import (
	"time"

	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/model/step"
)

// How long a survey may be put off, in milliseconds, so that a node can make one for many tasks.
const (
	// surveyAgain is for a task that can do nothing until a sender has committed.
	surveyAgain = 15
	// surveyBusy is for one that has other work, or whose last records may have been followed by a later watermark.
	surveyBusy = 50
	// surveyQuiet finds the watermarks of senders that write nothing to the task's partition.
	surveyQuiet = 500
)

// surveys is how a task learns what its inputs cannot tell it: whether one that seems to have nothing more truly has
// nothing, and how far the tasks upstream have got.
type surveys struct {
	request step.Survey // all but its ID and Within, which vary
	timed   bool        // some input gets its watermark from senders
	// awaited is the request whose answer counts, or 0, and dueAt when that is to be made at the latest.
	awaited int
	dueAt   int64
	last    *step.Surveyed
	// upstreamLag is what the last found that an average task upstream has yet to read.
	upstreamLag int64
	// fetched says that records have arrived since the last was asked for.
	fetched bool
}

func (t *Task) prepareSurveys() {
	s := &t.surveys
	s.request.Upstream = t.setup.Stage.Upstream
	for _, in := range t.merged {
		s.request.Own = append(s.request.Own, in.partition)
		s.timed = s.timed || in.feed.Channel != nil && in.feed.Channel.Timed
	}
}

// survey asks for one within so many milliseconds, unless one is coming by then.
func (t *Task) survey(within int64) {
	s := &t.surveys
	if s.awaited != 0 && s.dueAt <= t.now+within {
		return
	}
	t.lastID++
	s.awaited, s.dueAt, s.fetched = t.lastID, t.now+within, false
	s.request.ID, s.request.Within = t.lastID, time.Duration(within)*time.Millisecond
	t.do(s.request)
}

// surveyOnChange asks for one once a sender has committed something new, unless one is coming.
func (t *Task) surveyOnChange(within int64) {
	if s := &t.surveys; s.awaited == 0 {
		t.lastID++
		s.awaited, s.dueAt = t.lastID, record.EndOfTime
		request := s.request
		request.ID, request.Within, request.Unless = t.lastID, time.Duration(within)*time.Millisecond, s.last.Offsets
		t.do(request)
	}
}

// surveyForOrder is for a task that cannot take its next record without one.
func (t *Task) surveyForOrder(stalled bool) {
	switch s := &t.surveys; {
	case !stalled || t.lag() > farBehind && len(s.request.Upstream) > 0:
		t.survey(surveyBusy)
	case s.fetched:
		t.survey(0)
	default:
		t.survey(surveyAgain)
	}
}

// surveyForTime keeps a survey coming, if the task's watermark depends on its senders.
func (t *Task) surveyForTime() {
	quiet := surveyQuiet - t.now%surveyQuiet // at the same moment as the node's other tasks
	switch s := &t.surveys; {
	case !s.timed || t.stopping:
	case s.last == nil:
		t.survey(0)
	case t.drained():
		t.survey(surveyAgain)
	case s.fetched:
		t.survey(surveyBusy)
	case t.setup.Plan.Graph.Time.AdvanceWhenIdle: // time must stop for a sender that is down with unread input
		t.survey(quiet)
	default:
		t.surveyOnChange(quiet)
	}
}

func (t *Task) surveyed(e *step.Surveyed) {
	if e.ID != t.surveys.awaited { // it may be older than one that has been taken in
		return
	}
	t.surveys.awaited, t.surveys.last, t.surveys.upstreamLag = 0, e, 0
	for _, p := range t.surveys.request.Upstream {
		if progress, ok := e.Progress[p]; ok && !t.setup.Plan.Internal(p.Topic) {
			t.surveys.upstreamLag += max(t.endIn(e, p)-progress.Next, 0) / int64(len(t.surveys.request.Upstream))
		}
	}
	for _, in := range t.merged {
		switch c := in.feed.Channel; {
		case c == nil:
			in.see(record.Span{Start: in.span.Start, Stable: e.After[in.partition], End: e.After[in.partition]})
		case c.Timed || in.sorter != nil:
			in.senders.surveyed(t, in, e)
		}
	}
}

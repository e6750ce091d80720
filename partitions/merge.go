package partitions

import (
	"fmt"

	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/model/step"
)

// A task takes records in order of position, across its inputs and across the senders of each repartition. Of the records
// that Kafka has, it takes the earliest; it never waits for one that has yet to be written.
//
// An input or sender with a record at hand has nothing earlier. One without may be busy, restoring or down, with earlier
// records to come. It is waited for until it is past the record, or until a survey that began after the record
// arrived shows that it has no input left. A job that is caught up thus waits for a round trip, and not for more data.

// obstacle is what may yet have an earlier record: an input, and one of its senders unless that is negative.
type obstacle struct {
	in     *input
	sender int
}

// earliest returns the input whose record is next, with that record, or nil if there is none or the task must wait.
func (t *Task) earliest() (*input, *head, error) {
	for {
		var first *input
		for _, in := range t.merged {
			if err := in.fill(t); err != nil {
				return nil, nil, err
			}
			if in.first != nil && (first == nil || in.before(first)) {
				first = in
			}
		}
		if t.awaited = (obstacle{}); first == nil {
			return nil, nil, nil
		}
		if len(t.merged) > 1 || first.sorter != nil && first.line == nil {
			t.awaited = t.obstacleTo(first)
		}
		if t.awaited.in == nil {
			return first, first.first, nil
		}
		if moved, err := t.overcome(t.awaited); !moved || err != nil {
			return nil, nil, err
		}
	}
}

// before reports whether an input's next record goes before another's.
func (in *input) before(other *input) bool {
	a, b := in.first.envelope.position, other.first.envelope.position
	switch {
	case in.feed.First != other.feed.First:
		return in.feed.First
	case a.Time == b.Time && in.feed.Table != other.feed.Table:
		return in.feed.Table
	}
	return a.Compare(b) < 0
}

// passes reports whether all that comes to an input from a position on goes after another input's record.
func (in *input) passes(from step.Position, other *input, h *head) bool {
	at := h.envelope.position
	switch {
	case in.feed.First != other.feed.First:
		return other.feed.First
	case from.Time == at.Time && in.feed.Table != other.feed.Table:
		return other.feed.Table
	}
	return from.Compare(at) >= 0
}

// obstacleTo returns what may yet have a record that goes before first's.
func (t *Task) obstacleTo(first *input) obstacle {
	h := first.first
	for _, in := range t.merged {
		switch {
		case in.first != nil && (in.sorter == nil || in.line != nil):
		case in.halted:
			return obstacle{in, -1}
		case in.sorter != nil && in.overdue():
		case in.sorter != nil:
			if i := t.awaitedSender(in, first, h); i >= 0 {
				return obstacle{in, i}
			}
		case in.senders == nil && in.passes(in.position(), first, h):
		case in.unread():
			return obstacle{in, -1}
		// The input only seems to have nothing if its last fetch is older than the record. A run to the end knows where it ends.
		case in.senders == nil && t.setup.Stage.Ordered && t.setup.Run == nil && !t.vouches(t.surveys.last, first, h):
			return obstacle{in, -1}
		}
	}
	return obstacle{}
}

// awaitedSender returns the number of one of an input's senders that may yet have a record before another input's, or -1.
func (t *Task) awaitedSender(in, other *input, h *head) int {
	if l := in.sorter.first(); l != nil && in != other && !in.passes(l.head.envelope.position, other, h) {
		return int(l.head.envelope.sender) // it has yet to line up for its call
	}
	var vouched *step.Surveyed
	for i, s := range in.senders.all[:in.senders.live] {
		switch {
		case !s.held.empty() || in.passes(s.position, other, h):
		case s.caughtUp != nil && s.caughtUp == vouched:
		case t.vouches(s.caughtUp, other, h):
			vouched = s.caughtUp
		default:
			return i
		}
	}
	return -1
}

// vouches reports whether the earliest record, or else one that goes after it, was in Kafka when a survey began.
// Without the second, a partition that lags in time and is never quiet would hold up the others for good.
func (t *Task) vouches(survey *step.Surveyed, first *input, h *head) bool {
	if survey == nil {
		return false
	}
	if h.raw.Offset < first.endAt(survey) {
		return true
	}
	for _, in := range t.merged {
		earliest := record.EndOfTime
		if in.sorter != nil {
			earliest = in.sorter.earliestOffset(earliest)
		} else if in.first != nil {
			earliest = in.first.raw.Offset
		}
		if earliest < in.endAt(survey) {
			return true
		}
	}
	return false
}

// endAt returns where the input ended when a survey began.
func (in *input) endAt(survey *step.Surveyed) int64 {
	if in.surveyed.by != survey {
		in.surveyed.by, in.surveyed.end = survey, survey.Before[in.partition]
	}
	return in.surveyed.end
}

// overcome does what can be done about an obstacle, and reports whether it may be gone.
func (t *Task) overcome(o obstacle) (moved bool, err error) {
	if o.sender >= 0 {
		moved, err = o.in.sortMore(t)
		t.surveyForOrder(!moved)
	} else if !o.in.halted && !o.in.unread() {
		t.surveyForOrder(true)
	}
	return moved, err
}

func (o obstacle) describe() string {
	if o.sender < 0 {
		return fmt.Sprintf("%v has earlier records to come", o.in.partition)
	}
	return fmt.Sprintf("%s has earlier records to come", o.in.senderName(o.sender))
}

// senderName names a sender after its source partition, if it has just one.
func (in *input) senderName(i int) string {
	from := in.feed.Channel.From
	if len(from.Feeds) == 1 && from.Feeds[0].Channel == nil {
		return record.Partition{Topic: from.Feeds[0].Topic, Index: int32(i)}.String()
	}
	return fmt.Sprintf("task %s-%d", from.Name, i)
}

package streams

import (
	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/layout"
	"github.com/levada-streams/levada/internal/model/record"
)

// A timeline is a graph.Waiter. A record that fails in the step itself leaves the timeline, and a redrive puts it back.
// If it is the result that fails, in a later step, the record stays and counts for those after it. A redrive then only emits that result.

// undertaking is what a timeline's unit does for an event.
type undertaking struct {
	event *event
	// announces says that it emits a result, which replaces was. leaves says that the event is deleted after that.
	announces, leaves bool
	was               []byte
}

// Failed implements graph.Waiter.
func (l *timeline) Failed() (graph.Waited, error) {
	u, e := l.doing, l.doing.event
	subject, err := l.subjectOf(u)
	if err != nil {
		return graph.Waited{}, err
	}
	w := layout.Waiting{Key: l.walk.Key, Value: subject.Value, From: subject.From, Headers: subject.Headers}
	if !u.announces {
		failed := l.form.toTakeAgain(e.Place, w)
		if l.correctable {
			failed.Final = "the record is an earlier step's result, which may have been corrected since; mend the job, and rebuild the step"
		}
		return failed, nil
	}
	failed := graph.Waited{Record: l.form.record(subject.Time, w), Resume: layout.Resumption{Place: e.Place, Version: e.Versions, Was: u.was}.Append(nil)}
	if u.leaves || u.was != nil && !l.walk.Gone.IsZero() {
		failed.Final = "what failed was to take back a result, and the step no longer has all that this was made from"
	}
	return failed, nil
}

// subjectOf returns the record that a unit was about: its own, or for a deadline the last one in the result.
// It prefers the stored event, since users' functions may have changed the bytes of the one at hand.
func (l *timeline) subjectOf(u undertaking) (subject *event, err error) {
	atHand := u.event
	if isDeadline(atHand) {
		result := atHand.Result
		if result == nil {
			result = u.was
		}
		atHand = new(event)
		if atHand.Place, err = l.expecting.lastOf(result); atHand.Place == l.walk.Gone {
			atHand.Value = l.walk.GoneValue
		}
	}
	if err == nil {
		subject, err = l.events.Find(atHand.Place)
	}
	if subject == nil {
		subject = atHand
	}
	return subject, err
}

// Resume implements graph.Waiter.
func (l *timeline) Resume(r *record.Record, resume []byte) error {
	again, err := layout.ParseResumption(resume)
	if err != nil {
		return err
	}
	if again.Version > 0 {
		return l.announceAgain(r, again)
	}
	l.at.current.Origin = again.Place.Origin
	return l.form.takeAgain(r, again, l.take)
}

// announceAgain emits the result that has failed, unless a later version has taken its place.
func (l *timeline) announceAgain(r *record.Record, again layout.Resumption) error {
	l.walk = walk{} // no walk is under way while the task takes a record
	if err := l.turnTo(r.Key); err != nil {
		return err
	}
	e, err := l.events.Find(again.Place)
	switch {
	case err != nil:
		return err
	case again.Place.Time < l.cutoff.settled():
		l.at.Count(graph.Late)
		l.at.Park(r, "its result had failed, and the records around it are no longer kept")
	case e != nil && e.Versions == again.Version:
		key, err := l.keys.decode(r.Key)
		if err != nil {
			return err
		}
		return l.emitVersion(key, e, again.Was)
	case again.Was != nil:
		l.at.Count(graph.Late)
		l.at.Park(r, "a correction of its result had failed and has been overtaken, so the version before it was not taken back")
	default:
		l.at.Count(graph.Superseded)
	}
	return nil
}

package streams

import (
	"time"

	"github.com/levada-streams/levada/internal/model/layout"
	"github.com/levada-streams/levada/internal/model/record"
)

// Absence says that a key has gone quiet, or that it is back.
type Absence[V any] struct {
	Quiet bool
	// Since and Last are the time and the value of the key's last record before the silence.
	Since time.Time
	Last  V
	// Withdrawn takes back the result that had this key, time and value: a record that was behind has shown it to be wrong.
	Withdrawn bool
}

// Absent emits when a key's record is not followed by another within a frame of [Within], at the time when that ends; and again
// at the time of the key's next record. A quiet key is remembered until then, or for its [StoreOptions.TTL] after its last record.
//
// Only event time shows a silence, so if all keys may be quiet at once, set [TimeOptions.AdvanceWhenIdle]. When a run ends
// time, a key is quiet only if the input got past its deadline. Records are always repartitioned, so that all partitions' time counts.
func Absent[K, V any](s Stream[K, V], name string, frame Frame) Stream[K, Absence[V]] {
	fill := func(into ref, a Absence[ref]) {
		*into.(*Absence[V]) = Absence[V]{a.Quiet, a.Since, *a.Last.(*V), a.Withdrawn}
	}
	return Stream[K, Absence[V]]{flow: absent(s.erased(), name, frame, unchosen[Absence[V]](), fill)}
}

func absent(s *flow, name string, frame Frame, results *codec, fill func(ref, Absence[ref])) *flow {
	frame.check(s.topology(), "Absent", name, timeSpan)
	return ordering{op: "Absent", name: name, frame: frame, results: results, expects: true, withdraws: true, open: func(l *timeline) orderedStep {
		return &watching{l, fill, results.new()}
	}}.inOrder(s)
}

// watching is Absent in one task. A deadline, and the record after one, have as their result the place of the record before the silence.
type watching struct {
	l    *timeline
	fill func(ref, Absence[ref])
	room ref
}

func (w *watching) deadline(e *event) (int64, error) {
	if isDeadline(e) {
		return record.EndOfTime, nil
	}
	return e.Time + w.l.span, nil
}

func (w *watching) lastOf(result []byte) (place, error) {
	last, _, err := layout.CutPlace(result)
	return last, err
}

func (w *watching) outcome(_ ref, prev, e *event, _ []byte) (layout.Outcome, []byte, error) {
	switch {
	case isDeadline(e):
		return layout.Outcome{Needs: prev.Place, Result: layout.AppendPlace(nil, prev.Place)}, nil, nil
	case prev != nil && isDeadline(prev):
		return layout.Outcome{Needs: e.Place, Result: prev.Result}, nil, nil
	}
	return layout.Outcome{Needs: e.Place}, nil, nil
}

func (w *watching) result(e *event, of edition) (ref, error) {
	since, _, err := layout.CutPlace(of.result)
	if err != nil {
		return nil, err
	}
	last, err := w.l.valueAt(since)
	if err != nil {
		return nil, err
	}
	w.fill(w.room, Absence[ref]{isDeadline(e), timeOf(since.Time), last, of.withdrawn})
	return w.room, nil
}

package streams

import (
	"bytes"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/layout"
	"github.com/levada-streams/levada/internal/model/record"
)

// waitingForm converts between the records that wait in an operator's store and their dead letters.
type waitingForm struct {
	keys, values slot
	shown        func(ref) []byte
}

func waitingFormOf(at scope, keys, values *codec) waitingForm {
	return waitingForm{keys.slot(), values.slot(), parkedForm(at, values)}
}

// record gives a waiting record the value that it would be parked with, or the stored bytes if those cannot be decoded.
func (f waitingForm) record(time int64, w layout.Waiting) (r record.Record) {
	r = record.Record{Time: time, Key: w.Key, Value: w.Value, Headers: w.Headers}
	defer func() { _ = recover() }() // a serde that panics may be the very cause, and must not cost the record its dead letter
	if value, err := f.values.parse(bytes.Clone(w.Value)); err == nil {
		r.Value = f.shown(value)
	}
	return r
}

// toTakeAgain describes a record that has left nothing in its operator.
func (f waitingForm) toTakeAgain(at place, w layout.Waiting) graph.Waited {
	r, again := f.record(at.Time, w), layout.Resumption{From: w.From, Place: at}
	if !bytes.Equal(r.Value, w.Value) {
		again.Value = notNull(w.Value)
	}
	return graph.Waited{Record: r, Resume: again.Append(nil)}
}

// takeAgain undoes toTakeAgain, and passes the record to take.
func (f waitingForm) takeAgain(r *record.Record, again layout.Resumption, take emit) error {
	w := layout.Waiting{Key: r.Key, Value: again.Value, From: again.From, Headers: r.Headers}
	if w.Value == nil {
		w.Value = r.Value
	}
	key, value, s, err := revive(f.keys, f.values, r.Time, w)
	if err != nil {
		return err
	}
	s.PartitionTime = graph.Redriven
	return take(key, value, s)
}

// joinWaiter is the graph.Waiter of a join with a grace.
type joinWaiter struct {
	form waitingForm
	join emit
	// time and stored are those of the record that is being joined. stored is a copy, since users' functions may change its headers.
	time   int64
	stored []byte
}

func (j *joinWaiter) Failed() (graph.Waited, error) {
	w, err := layout.ParseWaiting(j.stored)
	return j.form.toTakeAgain(place{Time: j.time}, w), err
}

func (j *joinWaiter) Resume(r *record.Record, resume []byte) error {
	again, err := layout.ParseResumption(resume)
	if err != nil {
		return err
	}
	return j.form.takeAgain(r, again, j.join)
}

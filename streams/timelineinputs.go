package streams

import (
	"bytes"
	"encoding/binary"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/layout"
	"github.com/levada-streams/levada/internal/model/record"
)

// A timeline's records may be results that are corrected in their turn: those of a final window, or of another timeline.
// It notes where each such record went, for as long as that can happen. A new version is a new record, and the old one leaves.

// takingCorrections asks for the retractions of a flow's results, if it has any. The timeline cannot, since it makes results itself.
func takingCorrections(in *flow, name string) *flow {
	t := in.topology()
	t.cannotReplace(in.out, name, "a step that goes in order") // each update would withdraw the results of the one before
	makers := t.track(in.out)
	for _, m := range makers {
		m.askForOld()
	}
	if len(makers) == 0 {
		return in
	}
	return then(in, &graph.Node{Op: "Corrections", Retractions: graph.Applies}, func(_ scope, next emit) emit { return next })
}

func inputID(key []byte, e *graph.Extra) []byte {
	return append(layout.AppendKey(nil, key), e.Result...)
}

// noteInput remembers the place of a record, if that may be corrected. e may be nil.
func (l *timeline) noteInput(key []byte, e *graph.Extra, p place) error {
	if e == nil || e.Result == nil {
		return nil
	}
	return l.inputs.Put(e.End, inputID(key, e), binary.AppendUvarint(layout.AppendPlace(nil, p), e.Turn))
}

// supersede forgets the record that a new version or a retraction stands for, and returns the place of the event that has to leave, if any.
// same says that there is nothing more to do: the new version is the record as it was. value is its bytes.
func (l *timeline) supersede(key, value []byte, s *stamp) (gone place, same bool, err error) {
	e := s.Extra()
	if !corrects(s) && !e.Retraction() {
		return gone, false, nil
	}
	stored, err := l.inputs.Get(e.End, inputID(key, e))
	if stored == nil {
		return gone, false, err
	}
	at, stored, err := layout.CutPlace(stored)
	if turn, _ := binary.Uvarint(stored); err != nil || e.Retracts && turn == e.Turn { // the new version has taken its place
		return gone, false, err
	}
	old, waits, err := l.findInput(key, at)
	if err != nil || old == nil { // it has failed
		return gone, false, err
	}
	if !e.Retracts && old.Time == s.Time && bytes.Equal(old.Value, value) {
		return gone, true, l.noteInput(key, e, at)
	}
	if err := l.inputs.Remove(e.End, inputID(key, e)); err != nil || !waits {
		return at, false, err
	}
	return old.Replaces, false, l.due.Remove(recordTurn(at.Time), append(layout.AppendPlace(nil, at), key...))
}

// findInput returns a key's record, or nil, and whether that still waits.
func (l *timeline) findInput(key []byte, p place) (e *event, waits bool, err error) {
	stored, err := l.due.Get(recordTurn(p.Time), append(layout.AppendPlace(nil, p), key...))
	if waits = stored != nil; waits {
		e, err = layout.ParseEvent(p, stored)
	} else if err == nil {
		events := layout.Timeline{Store: l.events.Store, Segment: eventSegment}
		events.Select(key)
		e, err = events.Find(p)
	}
	return e, waits, err
}

// queueRemoval has an event leave with nothing in its place. The zero place stands for none.
func (l *timeline) queueRemoval(key []byte, gone place) error {
	if gone.IsZero() {
		return nil
	}
	return l.queue(key, &event{Place: gone, Replaces: gone})
}

// settleInputs forgets the places of the records that can no longer be corrected.
func (l *timeline) settleInputs() (done bool, err error) {
	if l.clock.Safe == record.EndOfTime || l.inputs.Earliest() >= l.clock.Safe {
		return true, nil
	}
	return l.inputs.Drain(l.clock.Safe-1, l.at.Full, func(layout.Entry) error { return nil })
}

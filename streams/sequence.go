package streams

import (
	"slices"
	"time"

	"github.com/levada-streams/levada/internal/model/layout"
	"github.com/levada-streams/levada/internal/model/record"
)

// Step is one step of a [Sequence].
type Step[K, V any] struct{ step patternStep }

type patternStep struct {
	test    func(key, value ref) bool
	forbids bool
}

// Then is a step that needs a record which passes the test.
func Then[K, V any](test func(K, V) bool) Step[K, V] {
	if test == nil {
		return Step[K, V]{}
	}
	return Step[K, V]{patternStep{test: func(key, value ref) bool { return test(*key.(*K), *value.(*V)) }}}
}

// ThenNo forbids a record that passes the test between the steps around it. At the end it forbids one until the time is up.
func ThenNo[K, V any](test func(K, V) bool) Step[K, V] {
	s := Then(test)
	s.step.forbids = true
	return s
}

// Match is a sequence that has been found.
type Match[V any] struct {
	// Values and Times are those of the records, one for each step made by Then.
	Values []V
	Times  []time.Time
	// Withdrawn takes back the result that had this key, time and value: a record that was behind has shown it to be wrong.
	Withdrawn bool
}

// maxSteps is the most steps of a sequence.
const maxSteps = 32

// Sequence finds records of a key that pass the steps in order of event time, the first and the last within a frame of [Within].
// Other records in between are skipped. A match is made as soon as its last record comes, from the latest earlier records
// that fit, and the next match starts after it: no record is in two. A sequence has 2 to 32 steps, and cannot start with a [ThenNo].
//
// A match has the time of its last record. If the last step is a [ThenNo], it comes when its time is up, under the rules of [Absent].
func Sequence[K, V any](s Stream[K, V], name string, frame Frame, steps ...Step[K, V]) Stream[K, Match[V]] {
	erased := make([]patternStep, len(steps))
	for i, step := range steps {
		erased[i] = step.step
	}
	fill := func(into ref, m Match[ref]) {
		out := Match[V]{make([]V, len(m.Values)), m.Times, m.Withdrawn}
		for i, value := range m.Values {
			out.Values[i] = *value.(*V)
		}
		*into.(*Match[V]) = out
	}
	return Stream[K, Match[V]]{flow: sequence(s.erased(), name, frame, erased, unchosen[Match[V]](), fill)}
}

// stage is a step that needs a record, with the tests that forbid one after it.
type stage struct {
	test      func(key, value ref) bool
	forbidden []func(key, value ref) bool
}

func sequence(s *flow, name string, frame Frame, steps []patternStep, results *codec, fill func(ref, Match[ref])) *flow {
	t := s.topology()
	frame.check(t, "Sequence", name, timeSpan)
	if len(steps) < 2 || len(steps) > maxSteps {
		t.mistake("%q cannot have %d steps; a sequence has 2 to %d", name, len(steps), maxSteps)
	}
	var stages []stage
	var shape string
	for _, step := range steps {
		switch t.need("Sequence", step.test == nil); {
		case !step.forbids:
			stages, shape = append(stages, stage{test: step.test}), shape+", then"
		case stages == nil:
			t.mistake("%q cannot start with a step that forbids a record; start with one that needs a record", name)
		default:
			last := &stages[len(stages)-1]
			last.forbidden, shape = append(last.forbidden, step.test), shape+", then no"
		}
	}
	relevant := s.filter("Relevant", func(key, value ref, _ stamp) (bool, error) {
		return slices.ContainsFunc(steps, func(step patternStep) bool { return step.test(key, value) }), nil
	})
	relevant.late = s.late
	waits := len(steps) > 0 && steps[len(steps)-1].forbids
	return ordering{
		op: "Sequence", name: name, frame: frame, results: results, shape: shape, expires: true, expects: waits, withdraws: true,
		open: func(l *timeline) orderedStep { return &matching{l, stages, waits, fill, results.new()} },
	}.inOrder(relevant)
}

// matching is Sequence in one task. An event's result has the places of a match, and its state is its partials.
type matching struct {
	l      *timeline
	stages []stage
	// waits says that a match has to wait until its time is up.
	waits bool
	fill  func(ref, Match[ref])
	room  ref
}

// partials are the lists of places that a key has after an event. Of two partial matches that have got equally far, the one
// that started later succeeds whenever the other would. So one for each stage is enough, however busy the key is.
type partials struct {
	// oldest is the first of the matches that wait. The others are found in the events that ended them.
	oldest []place
	// upTo has the latest match of the stages up to each. The last is set only in the event that ends it.
	upTo [][]place
}

func (m *matching) partialsOf(e *event) (p partials, err error) {
	var stored []byte
	if p.upTo = make([][]place, len(m.stages)); e != nil {
		p.oldest, stored, err = layout.CutPlaces(e.State)
	}
	for i := 0; i < len(p.upTo) && err == nil; i++ {
		p.upTo[i], stored, err = layout.CutPlaces(stored)
	}
	return p, err
}

func (m *matching) deadline(e *event) (int64, error) {
	oldest, _, err := layout.CutPlaces(e.State)
	if oldest == nil {
		return record.EndOfTime, err
	}
	return oldest[0].Time + m.l.span, err
}

func (m *matching) lastOf(result []byte) (place, error) {
	places, _, err := layout.CutPlaces(result)
	if len(places) == 0 {
		return place{}, err
	}
	return places[len(places)-1], err
}

func (m *matching) outcome(key ref, prev, e *event, _ []byte) (out layout.Outcome, _ []byte, err error) {
	p, err := m.partialsOf(prev)
	if err != nil {
		return out, nil, err
	}
	last := len(p.upTo) - 1
	for i, partial := range p.upTo {
		if i == last || partial != nil && partial[0].Time < e.Time-m.l.span {
			p.upTo[i] = nil
		}
	}
	var found []place
	if isDeadline(e) {
		found = p.oldest
		p.oldest, err = m.waitingAfter(found[last], e.Place)
	} else if err = m.extend(&p, key, e); !m.waits {
		found = p.upTo[last]
	}
	if out.Needs = e.Place; found != nil {
		out.Result = layout.AppendPlaces(nil, found...)
	}
	for _, places := range append([][]place{p.oldest}, p.upTo...) {
		if out.State = layout.AppendPlaces(out.State, places...); places != nil && places[0].Before(out.Needs) {
			out.Needs = places[0]
		}
	}
	return out, nil, err
}

// extend takes a record. It goes through the stages backwards, so that the record serves only one of a match's.
func (m *matching) extend(p *partials, key ref, e *event) error {
	value, err := m.l.values.parse(e.Value)
	if err != nil {
		return err
	}
	last := len(m.stages) - 1
	for i, s := range slices.Backward(m.stages) {
		if slices.ContainsFunc(s.forbidden, func(test func(key, value ref) bool) bool { return test(key, value) }) {
			if p.upTo[i] = nil; i == last {
				p.oldest = nil
			}
		}
		var before []place
		if i > 0 {
			before = p.upTo[i-1]
		}
		if len(before) < i || !s.test(key, value) {
			continue
		}
		if p.upTo[i] = append(slices.Clone(before), e.Place); i == last {
			if clear(p.upTo[:last]); m.waits && p.oldest == nil {
				p.oldest = p.upTo[last]
			}
			break
		}
	}
	return nil
}

// waitingAfter returns the first match that ended between two places, or nil.
func (m *matching) waitingAfter(from, to place) (match []place, err error) {
	err = m.l.events.From(from.Next(), func(e *event) (bool, error) {
		if !e.Before(to) {
			return false, nil
		}
		p, err := m.partialsOf(e)
		match = p.upTo[len(p.upTo)-1]
		return match == nil, err
	})
	return match, err
}

func (m *matching) result(_ *event, of edition) (ref, error) {
	places, _, err := layout.CutPlaces(of.result)
	out := Match[ref]{make([]ref, len(places)), make([]time.Time, len(places)), of.withdrawn}
	for i := 0; i < len(places) && err == nil; i++ {
		out.Times[i] = timeOf(places[i].Time)
		out.Values[i], err = m.l.valueAt(places[i])
	}
	if err != nil {
		return nil, err
	}
	m.fill(m.room, out)
	return m.room, nil
}

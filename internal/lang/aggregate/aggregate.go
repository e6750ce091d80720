// Package aggregate computes the built-in aggregates, for every way of writing a job.
//
// One record is turned into the State of a group of one, and states are merged. So expressions run where the record is
// read, and only their results cross a repartition. A function that needs all of a group's values keeps them beside the
// state, in a graph.Collection, and the state holds its result.
package aggregate

import (
	"fmt"
	"slices"
	"unsafe"

	"github.com/levada-streams/levada/internal/lang/decimal"
	"github.com/levada-streams/levada/internal/lang/jsonval"
	"github.com/levada-streams/levada/internal/model/graph"
)

// Field is one field of the output.
type Field struct {
	Name     string
	Function Function
	// Fraction is for a percentile.
	Fraction decimal.Number
	Inputs   Inputs
	// Verbatim has a collection give a number as it was written, where it would give 1.5 for 1.50.
	Verbatim bool
	// Of is what messages call the source of its values.
	Of string
}

// Inputs says how a group's inputs come and go.
type Inputs uint8

const (
	// Growing inputs are a stream's records, which stay.
	Growing Inputs = iota
	// InFrame inputs are records that leave again, the oldest first.
	InFrame
	// OfRows inputs are a table's rows, which leave too, and have no time.
	OfRows
)

// Fields is an aggregate's fields, in the order of the output.
type Fields []Field

// Input is what one record gives one field. An empty Value is null.
type Input struct {
	Value jsonval.Value
	// By is for MinBy and MaxBy.
	By jsonval.Value
	// Place is for PercentileDisc and CollectBy: bytes that sort as the inputs do, and that no other input's start with.
	Place string
	// KeepsNull has Collect take a Value that is null, as CollectBy does.
	KeepsNull bool
	Time      int64
}

// State is what is kept of a group. Its cells carry their fields' names, so it outlives
// a change to the list of fields. Nil is the empty group.
type State []cell

type cell struct {
	name     string
	function Function
	count    int64          // of the inputs that were not skipped
	total    decimal.Number // for sum, avg and stddev
	chosen   jsonval.Value  // one of the inputs, or what has been worked out from their collection
	time     int64          // of chosen, for first and last; of the last item, for collect
	// more is the sum of squares for stddev, the place of chosen for min_by and max_by, and the items of collect.
	more string
}

// Empty returns a state that has had no input.
func (fields Fields) Empty() State {
	return fields.Clear(nil)
}

// Clear is Empty in the memory of a state that is no longer needed.
func (fields Fields) Clear(state State) State {
	if len(state) != len(fields) || state == nil {
		state = make(State, len(fields))
	}
	for i := range fields {
		state[i] = cell{name: fields[i].Name, function: fields[i].Function}
	}
	return state
}

// Touch implements graph.Touchable.
func (s *State) Touch(graph.Touching) (sum int64) {
	for i := range *s {
		sum += (*s)[i].count + (*s)[i].time
	}
	return sum
}

// Size is about how many bytes of memory s takes.
func (s State) Size() int {
	size := len(s) * int(unsafe.Sizeof(cell{}))
	for i := range s {
		size += len(s[i].chosen) + len(s[i].more)
	}
	return size
}

// Start gives the i-th field of a state from Empty its one input.
func (fields Fields) Start(state State, i int, in Input) error { return state[i].start(&fields[i], in) }

// Merge adds more, which arrived later, to state. It may change state, even if it fails, but never more.
func (fields Fields) Merge(state, more State) (State, error) {
	return fields.combine(state, more, (*cell).merge)
}

// Remove takes out of state a record that Merge added. The inputs must not be Growing. It may change state, but never less.
func (fields Fields) Remove(state, less State) (State, error) {
	return fields.combine(state, less, (*cell).remove)
}

func (fields Fields) combine(state, more State, apply func(to, other *cell, f *Field) error) (State, error) {
	state, err := fields.align(state)
	if err != nil {
		return nil, err
	}
	if more, err = fields.align(more); err != nil {
		return nil, err
	}
	for i := range fields {
		if err := apply(&state[i], &more[i], &fields[i]); err != nil {
			return nil, fmt.Errorf("field %s: %w", state[i].name, err)
		}
	}
	return state, nil
}

// Replace takes one record out of s and puts another in, unless that is nil. It reports false, and may leave s half changed,
// if s alone does not tell the result: say the record was the least, and its successor is not.
func (s State) Replace(old, now State) bool {
	alike := func(a, b cell) bool { return a.name == b.name && a.function == b.function }
	if !slices.EqualFunc(s, old, alike) || now != nil && !slices.EqualFunc(s, now, alike) {
		return false
	}
	for i := range s {
		successor := new(cell)
		if now != nil {
			successor = &now[i]
		}
		if !s[i].replace(&old[i], successor, &Field{Function: s[i].function}) {
			return false
		}
	}
	return true
}

// JSON returns the object that s stands for, or nil if there is none.
func (s State) JSON() []byte {
	text, _ := s.appendJSON(nil)
	return text
}

// Finish returns the object that a state stands for.
func (fields Fields) Finish(state State) (jsonval.Value, error) {
	state, err := fields.align(state)
	if err != nil {
		return "", err
	}
	text, err := state[:len(fields)].appendJSON(make([]byte, 0, 256))
	return jsonval.Value(text), err
}

// align returns state with a cell for each field, in order. A new field starts empty. The cells of other fields
// follow, for the version of the job that has them.
func (fields Fields) align(state State) (State, error) {
	aligned := len(state) >= len(fields)
	for i := 0; aligned && i < len(fields); i++ {
		aligned = state[i].name == fields[i].Name && state[i].function == fields[i].Function
	}
	if aligned {
		return state, nil
	}
	fresh := make(State, 0, len(fields))
	for i, f := range fields {
		fresh = append(fresh, cell{name: f.Name, function: f.Function})
		for _, stored := range state {
			if stored.name != f.Name {
				continue
			}
			if stored.function != f.Function {
				return nil, fmt.Errorf("field %s is stored as %s but is now %s: give the field another name",
					f.Name, stored.function, f.Function)
			}
			fresh[i] = stored
		}
	}
	for _, stored := range state {
		if !slices.ContainsFunc(fields, func(f Field) bool { return f.Name == stored.name }) {
			fresh = append(fresh, stored)
		}
	}
	return fresh, nil
}

func (s State) appendJSON(dst []byte) (_ []byte, err error) {
	dst = append(dst, '{')
	for i := range s {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = append(jsonval.AppendQuote(dst, s[i].name), ':')
		if dst, err = s[i].appendResult(dst); err != nil {
			return nil, fmt.Errorf("field %s: %w", s[i].name, err)
		}
	}
	return append(dst, '}'), nil
}

package compiler

import (
	"slices"

	"github.com/levada-streams/levada/internal/lang/yamlfile"
	"github.com/levada-streams/levada/internal/plan"
)

func filterStep(s *step) *flow {
	in := s.input()
	return s.gives(plan.Filter{Keep: s.onInput(s.body, in.rowOrRecord())}, in)
}

func mapStep(s *step) *flow {
	in := s.input()
	return s.gives(plan.Project{Value: s.onInput(s.body, in.rowOrRecord())}, in)
}

func flatMapStep(s *step) *flow {
	in := s.streamInput()
	return s.gives(plan.Unnest{List: s.onInput(s.body, in.variables())}, in)
}

func keyByStep(s *step) *flow {
	in := s.streamInput()
	return s.gives(plan.KeyBy{Key: s.onInput(s.body, in.variables())}, in)
}

// mergeStep merges the step's input with the flows that it names, each of them once.
func mergeStep(s *step) *flow {
	var names []yamlfile.Node
	if s.body.IsList() {
		names = s.body.List("a name in merge")
	}
	if len(names) == 0 {
		s.body.Mistake("merge needs the names of sources or steps, as in merge: [a, b]")
		return unknown()
	}
	var inputs []*flow
	for _, n := range names {
		in := s.find(n)
		if slices.Contains(inputs, in) {
			n.Mistake("merge names this stream twice")
		}
		inputs = append(inputs, in)
	}
	if from := s.fields.Get("from"); from.Exists() || s.before != nil {
		own := s.input()
		if !slices.ContainsFunc(inputs, func(in *flow) bool { return in.origin() == own.origin() }) {
			inputs = append([]*flow{own}, inputs...)
			if !from.Exists() && own.written != nil {
				s.body.Mistake("it is unclear whether merge should take in what the step above wrote: add from: NAME")
			}
		}
	}
	var streams []*flow
	for _, in := range inputs {
		switch {
		case in.Shape == plan.Unknown:
			return unknown()
		case in.Shape == plan.IsTable || in.Shape == plan.IsGlobal:
			s.body.Mistake("merge works on streams, but %s gives a table", in.describe())
			return unknown()
		case in.JSONKey != inputs[0].JSONKey:
			s.body.Mistake("merge needs keys of one kind, but only some of these have text keys: give the others the step key_by: key")
			return unknown()
		}
		streams = append(streams, s.asStream(in))
	}
	return s.gives(plan.Union{}, streams...)
}

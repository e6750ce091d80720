package web

import (
	"slices"

	"github.com/levada-streams/levada/internal/model/graph"
)

// Stage is what the page draws of one.
type Stage struct {
	Name   string   `json:"name"`
	Tasks  int      `json:"tasks"`
	Global bool     `json:"global"`
	Steps  []string `json:"steps"`
	// Reads and Writes are the user's topics. After are the stages that send it records, and Consults its global tables'.
	Reads    []string `json:"reads"`
	Writes   []string `json:"writes"`
	After    []string `json:"after"`
	Consults []string `json:"consults"`
}

// StagesOf describes a plan, which is nil until the job has been laid out.
func StagesOf(plan *graph.Plan) []Stage {
	stages := []Stage{}
	if plan != nil {
		for _, s := range plan.Stages {
			stages = append(stages, stageOf(plan, s))
		}
	}
	return stages
}

func stageOf(plan *graph.Plan, from *graph.Stage) Stage {
	none := []string{}
	s := Stage{Name: from.Name, Tasks: from.Tasks, Global: from.Global != nil, Steps: none, Reads: none, Writes: none, After: none, Consults: none}
	for _, f := range from.Feeds {
		if f.Channel != nil {
			s.After = including(s.After, f.Channel.From.Name)
		} else {
			s.Reads = including(s.Reads, f.Topic)
		}
	}
	for _, n := range from.Nodes {
		if n.Consults != nil {
			_, global := plan.StageOf(n.Consults.Name)
			s.Consults = including(s.Consults, global.Name)
		}
		if n.Output != nil {
			s.Writes = including(s.Writes, n.Output.Topics...)
		} else if n.Input == nil {
			s.Steps = including(s.Steps, n.Step)
		}
	}
	return s
}

func including(list []string, names ...string) []string {
	for _, name := range names {
		if !slices.Contains(list, name) {
			list = append(list, name)
		}
	}
	return list
}

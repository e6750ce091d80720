package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/levada-streams/levada/cluster"
	"github.com/levada-streams/levada/internal/model/membership"
)

const (
	assignedStages = 20
	tasksPerNode   = 50
)

// assignment times the assigner's decision, for as many tasks as -records says. It does not use Kafka.
var assignment = benchmark{
	size:      size{Records: 10_000, Repeats: 9},
	workloads: func(size) []workload { return []workload{{name: "assignment"}} },

	run: func(_ context.Context, s session, _ []workload) error {
		nodes := max(s.Records/tasksPerNode, 2)
		fresh := situationOf(s.Records, nodes)
		steady := settled(fresh)
		died, joined, doubled := steady, settled(situationOf(s.Records, nodes-1)), settled(situationOf(s.Records, nodes/2))
		died.Members = died.Members[1:]
		joined.Members = append(joined.Members, fresh.Members[nodes-1:]...)
		doubled.Members = append(doubled.Members, fresh.Members[nodes/2:]...)

		t := table{plain: true}
		var times, moved [][]float64
		for _, c := range []struct {
			name string
			membership.Situation
		}{{"A new cluster", fresh}, {"No change", steady}, {"A node joins", joined}, {"A node dies", died}, {"The nodes double", doubled}} {
			var places membership.Places
			ms := make([]float64, s.Repeats)
			for i := range ms {
				began := time.Now()
				places = cluster.Assign(c.Situation)
				ms[i] = 1000 * time.Since(began).Seconds()
			}
			t.Columns, times = append(t.Columns, c.name), append(times, ms)
			moved = append(moved, []float64{float64(moves(c.Previous, places))})
		}
		t.add("Milliseconds", 1, times...)
		t.add("Tasks moved", 0, moved...)
		s.heading("Assigning stateful tasks to nodes in 3 zones, with one standby each",
			fmt.Sprintf("%d tasks in %d stages, %d nodes; median (range) of %d", len(steady.Previous), assignedStages, nodes, s.Repeats))
		return s.out.show(t)
	},
}

func situationOf(tasks, nodes int) membership.Situation {
	s := membership.Situation{Standbys: 1}
	for i := range assignedStages {
		s.Stages = append(s.Stages, membership.Stage{Name: fmt.Sprint("stage-", i), Tasks: (tasks + i) / assignedStages, Stateful: true})
	}
	for i := range nodes {
		s.Members = append(s.Members, membership.Member{Node: fmt.Sprint("node-", i), Zone: fmt.Sprint(i % 3)})
	}
	return s
}

// settled returns a new cluster once it has its assignment and every copy is warm.
func settled(s membership.Situation) membership.Situation {
	s.Previous, s.Members = cluster.Assign(s), slices.Clone(s.Members)
	copies := map[string]membership.Copies{}
	for i, m := range s.Members {
		s.Members[i].Copies = membership.Copies{}
		copies[m.Node] = s.Members[i].Copies
	}
	for task, p := range s.Previous {
		for _, node := range append([]string{p.Owner}, p.Standbys...) {
			copies[node][task] = membership.Warm
		}
	}
	return s
}

// moves counts the tasks that have changed owners or are about to.
func moves(before, after membership.Places) (n int) {
	for task, was := range before {
		if is := after[task]; is.Owner != was.Owner || is.Heir != "" {
			n++
		}
	}
	return n
}

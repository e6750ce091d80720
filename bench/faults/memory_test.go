//go:build unix

package main

import (
	"flag"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/partitions/memrun"
)

var schedules = flag.Uint64("schedules", 4, "how many seeded schedules the job runs under in memory")

// So a history that is refused on Kafka points at the way there, and not at the operators, the order between tasks or the check.
func TestNoScheduleOfTasksAndCrashesSpoilsAHistory(t *testing.T) {
	topology, _ := newTopology()
	g, err := graph.Of(topology)
	if err != nil {
		t.Fatal(err)
	}
	for seed := range *schedules {
		if err := runInMemory(g, seed, t.TempDir()); err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
	}
}

func runInMemory(g *graph.Graph, seed uint64, dir string) error {
	const began = 1_700_000_000_000
	random, input, all := rand.New(rand.NewPCG(seed, 2)), newGenerator(seed, 8, math.MaxInt), logs{}
	job := memrun.New(g, memrun.Options{Partitions: partitions, Dir: dir, Now: began, Chaos: random, CrashEvery: 100 << (seed % 4)})
	defer job.Stop()
	for step := range int64(400) {
		more := input.next(began + step*feedEvery.Milliseconds())
		for _, p := range partitionsOf(inputTopics...) {
			for _, r := range more[p] {
				job.Produce(p.Topic, p.Index, r)
			}
			all[p] = append(all[p], more[p]...)
		}
		if random.IntN(1+int(seed%5)*10) == 0 { // meanwhile a backlog grows, as when a broker is down
			for range random.IntN(200) {
				job.Act()
			}
		}
	}
	if err := job.Finish(false); err != nil {
		return err
	}
	for _, p := range partitionsOf(outputTopics...) {
		for _, e := range job.Read(p.Topic, 0) {
			if e.Partition == p.Index {
				all[p] = append(all[p], e.Record)
			}
		}
	}
	h, err := decodeHistory(all)
	if err != nil {
		return err
	}
	return h.check()
}

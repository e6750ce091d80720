package compiler

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/levada-streams/levada/partitions/memrun"
)

type sale struct {
	at   time.Duration
	k, n int
}

// sellAtRandom gives each partition its sales in order of time, but lets any partition run ahead of the others.
func sellAtRandom(running *memrun.Job, random *rand.Rand, partitions int) (all []sale) {
	times := make([]time.Duration, partitions)
	for range 60 {
		p := random.IntN(partitions)
		times[p] += time.Duration(random.IntN(3)) * time.Second
		s := sale{times[p], random.IntN(4), random.IntN(5)}
		all = append(all, s)
		sell(running, int32(p), s.at, s.k, s.n)
		for range random.IntN(6) {
			running.Act()
		}
	}
	return all
}

func TestAPairHasTheLaterTimeOfItsRowsInWhateverOrderTheyCome(t *testing.T) {
	const text = sales + "CREATE SINK out AS SELECT a.k, c.n FROM s a JOIN s b ON a.k = b.k JOIN s c ON b.n = c.k WHERE a.n = 0 AND b.n = 1"
	for seed := range uint64(6) {
		t.Logf("seed %d", seed)
		random := rand.New(rand.NewPCG(seed, 3))
		job, running := start(t, []string{"", oneByOne}[seed%2]+text, memrun.Options{Partitions: 3, Chaos: random, CrashEvery: 200, Rescales: true})
		all := sellAtRandom(running, random, 3)
		must(t, running.Finish(true))
		var want []string
		for _, a := range all {
			for _, b := range all {
				for _, c := range all {
					if a.k == b.k && b.n == c.k && a.n == 0 && b.n == 1 {
						want = append(want, fmt.Sprintf(`out {"k":%d,"n":%d} at %d`, a.k, c.n, max(a.at, b.at, c.at).Milliseconds()))
					}
				}
			}
		}
		slices.Sort(want)
		equal(t, outcome(t, job, running), strings.Join(want, "\n"))
	}
}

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

const unanswered = sales + `CREATE VIEW j AS SELECT a.k, b.n FROM (SELECT * FROM s WHERE n = 0) a
	LEFT JOIN s b ON a.k = b.k AND b.n > a.n + 1 AND b.at BETWEEN a.at AND a.at + INTERVAL '5 seconds';
`

func TestAnOuterIntervalJoinForgetsWhatTimeHasPassed(t *testing.T) {
	job, running := start(t, unanswered+"CREATE SINK out FROM j", memrun.Options{Partitions: 1})
	for k := range 1000 {
		sell(running, 0, time.Duration(k)*time.Minute, k, 0)
		sell(running, 0, time.Duration(k)*time.Minute+time.Second, k, 1+k%2)
	}
	must(t, running.Finish(false))
	got := outcome(t, job, running)
	equal(t, fmt.Sprint(strings.Count(got, `"n":null`), strings.Count(got, `"n":2`)), "500 500")
	if !strings.HasSuffix(job.Explain(), "State that grows without bound: none\n") {
		t.Errorf("the plan is:\n%s", job.Explain())
	}
}

func TestAPartnerFromAnIdlePartitionReplacesARowThatWasAlone(t *testing.T) {
	for query, want := range map[string]string{
		"SELECT * FROM j": `{"k":1,"n":7}` + "\n" + `{"k":2,"n":null}`,
		"SELECT n, count(*), min(k) FROM j GROUP BY n": `{"n":7,"count":1,"min":1}` + "\n" + `{"n":null,"count":1,"min":2}`,
	} {
		job, running := start(t, unanswered+"CREATE MATERIALIZED VIEW v AS "+query, memrun.Options{Partitions: 2})
		sell(running, 0, 0, 1, 0)
		sell(running, 0, 0, 2, 0)
		sell(running, 0, time.Minute, 3, 1)
		must(t, running.Advance(2*time.Minute))
		if got := outcome(t, job, running); !strings.Contains(got, "null") || strings.Contains(got, "7") {
			t.Errorf("before the partner, %s gives %s", query, got)
		}
		sell(running, 1, time.Second, 1, 7)
		sell(running, 1, time.Second, 2, 1)
		must(t, running.Finish(true))
		equal(t, outcome(t, job, running), want)
	}
}

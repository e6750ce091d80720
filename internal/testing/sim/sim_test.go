package sim_test

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/levada-streams/levada/internal/testing/sim"
)

var (
	seeds = flag.Uint64("seeds", usualSeeds(), "how many seeds TestSeeds runs")
	first = flag.Uint64("first", 0, "the first of them")
	trace = flag.Bool("trace", false, "print all that happens")
)

func usualSeeds() uint64 {
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		return 100
	}
	return 1000
}

// run turns a panic into an error, so that its seed is printed too.
func run(o sim.Options) (err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("panic: %v\n%s", p, debug.Stack())
		}
	}()
	return sim.Run(o)
}

func TestSeeds(t *testing.T) {
	const maxFailures = 10
	defer debug.SetGCPercent(debug.SetGCPercent(800)) // the heap is tiny, and would be collected every few seeds
	var to io.Writer
	if *trace {
		to = os.Stdout
	}
	var taken, failures atomic.Uint64
	var workers sync.WaitGroup
	for range runtime.GOMAXPROCS(0) {
		workers.Go(func() {
			for n := taken.Add(1); n <= *seeds && failures.Load() < maxFailures; n = taken.Add(1) {
				seed := *first + n - 1
				if err := run(sim.Options{Seed: seed, Trace: to}); err != nil {
					failures.Add(1)
					t.Errorf("seed %d: %v\nrerun: go test ./internal/testing/sim -run TestSeeds -args -seeds 1 -first %[1]d -trace", seed, err)
				}
			}
		})
	}
	workers.Wait()
}

func TestTheChecksCatchABrokenProtocol(t *testing.T) {
	for name, test := range map[string]struct {
		defect sim.Defect
		want   string
	}{
		"restore before fence":            {sim.RestoreBeforeFence, sim.ErrWrong.Error()},
		"a resent commit":                 {sim.ResendCommit, sim.ErrWrong.Error()},
		"checkpoint ahead of the commit":  {sim.CheckpointAhead, sim.ErrWrong.Error()},
		"no check of the replay's end":    {sim.NoReplayCheck, sim.ErrWrong.Error()},
		"no check of the manifest":        {sim.NoManifestCheck, sim.ErrWrong.Error()},
		"no check of the history":         {sim.NoHistoryCheck, sim.ErrWrong.Error()},
		"no check of the resumed offsets": {sim.NoResumeCheck, sim.ErrWrong.Error()},
		"no fence of the lane":            {sim.NoLaneFence, sim.ErrWrong.Error()},
		"no wait for the node's own lane": {sim.NoWaitForOwnLane, sim.ErrWrong.Error()},
		"a lane that no offset names":     {sim.JoinWithoutFence, sim.ErrWrong.Error()},
		"an unknown outcome tried alone":  {sim.RetryUnknownAlone, sim.ErrWrong.Error()},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			for seed := range uint64(3000) {
				err := run(sim.Options{Seed: seed, Defect: test.defect})
				if err == nil || !strings.Contains(err.Error(), test.want) {
					continue
				}
				t.Logf("seed %d: %v", seed, err)
				if err := run(sim.Options{Seed: seed}); err != nil {
					t.Errorf("seed %d fails without the defect too: %v", seed, err)
				}
				return
			}
			t.Errorf("no seed failed with: %v", test.want)
		})
	}
}

func TestAQueryOfUncommittedStateIsCaught(t *testing.T) {
	t.Parallel()
	for seed := range uint64(3000) {
		if errors.Is(run(sim.Options{Seed: seed, Defect: sim.CheckpointAhead}), sim.ErrPast) {
			return
		}
	}
	t.Error("no query went back in time")
}

func TestASeedAlwaysRunsTheSameWay(t *testing.T) {
	t.Parallel()
	for seed := range *seeds / 50 {
		var traces [2][]string
		for i := range traces {
			var b strings.Builder
			err := run(sim.Options{Seed: seed, Trace: &b})
			traces[i] = append(strings.Split(b.String(), "\n"), fmt.Sprint("result: ", err))
		}
		for i, line := range traces[0] {
			if line != traces[1][i] {
				t.Fatalf("seed %d differs at line %d:\n%s\n%s", seed, i+1, line, traces[1][i])
			}
		}
	}
}

func TestEveryFaultHappens(t *testing.T) {
	t.Parallel()
	missing := []string{
		"crash, disk kept", "crash, disk lost", "partial flush", "freeze", "gossip split", "cut off from Kafka",
		"cut off from the control topic and gossip", "join", "leave", "standby promoted", "store rebuilt", "purge", "growth",
		"switch to forwarding", "request lost", "reply lost", "request late", "end: no answer",
		"add partitions: fenced by a newer producer, or the transaction timed out", "files removed", "upgrade",
		"refused: was replayed up to", "refused: the manifest has changed",
		"refused: the job's state is restored from them", "refused: was resumed at",
		"shared transaction", "tasks retry alone", "task fails", "waits for its own lane",
	}
	tally := map[string]int{}
	for seed := uint64(0); seed < 1000 && len(missing) > 0; seed++ {
		_ = run(sim.Options{Seed: seed, Tally: tally}) // TestSeeds reports failures
		missing = slices.DeleteFunc(missing, func(what string) bool { return tally[what] > 0 })
	}
	if len(missing) > 0 {
		t.Errorf("never happened: %q", missing)
	}
}

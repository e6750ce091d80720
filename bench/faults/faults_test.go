//go:build unix

package main

import (
	"math"
	"math/rand/v2"
	"os"
	"testing"
	"time"

	"github.com/levada-streams/levada/internal/testing/kafkatest"
)

func TestMain(m *testing.M) {
	runIfNode()
	os.Exit(m.Run())
}

// shortSchedule has a new seed each time, and no fault that lasts longer than limit.
func shortSchedule(t *testing.T, n int, limit time.Duration) (uint64, []fault) {
	seed := rand.Uint64N(1e9)
	t.Log("seed", seed)
	faults := schedule(seed, n)
	for i, f := range faults {
		faults[i].after, faults[i].lasts = f.after/2, min(f.lasts, limit)
	}
	return seed, faults
}

func TestARoundOfFaultsOnThreeBrokers(t *testing.T) {
	if !kafkatest.Real() {
		t.Skip("needs Apache Kafka")
	}
	seed, faults := shortSchedule(t, round, 3*time.Second)
	if err := hurt(t.Context(), t.Output(), seed, faults); err != nil {
		t.Fatal(err)
	}
}

func TestFaultsOfNodesOnTheEmbeddedBroker(t *testing.T) {
	if kafkatest.Real() {
		t.Skip("the round on three brokers covers it")
	}
	seed, faults := shortSchedule(t, 3, 500*time.Millisecond)
	brokers := kafkatest.Brokers(t)
	err := withRig(t.Context(), t.Output(), func(r *rig) error {
		if err := r.begin(brokers, newGenerator(seed, 8, math.MaxInt), nodeCount); err != nil {
			return err
		}
		r.inflict(nil, 0, faults)
		return r.finish(r.nodes...)
	})
	if err != nil {
		t.Fatal(err)
	}
}

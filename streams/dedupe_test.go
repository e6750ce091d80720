package streams_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/levada-streams/levada/streams"
	"github.com/levada-streams/levada/streams/streamtest"
)

func dedupeValues(perKey bool, within time.Duration) *streams.Topology {
	topology := streams.NewTopology()
	dedupe := streams.Dedupe[string, string, streams.Maybe[string]]
	if perKey {
		dedupe = streams.DedupePerKey
	}
	id := func(_, v string) streams.Maybe[string] { return streams.Maybe[string]{Value: v, OK: v != "no id"} }
	dedupe(streams.ReadStream(topology, procIn), "seen", id, within).To(procOut)
	return topology
}

var parked = streams.Topic[string, string]{Name: "test-late"}

func TestDedupeBounds(t *testing.T) {
	procRestarting(t, dedupeValues(true, 10*time.Millisecond), func(t *testing.T, d *streamtest.Driver, send func(k, v string, ms int64)) {
		for _, ms := range []int64{100, 100, 110, 90, 111, 121} { // a repeat does not prolong the wait
			send("a", "x", ms)
		}
		send("b", "x", 121)
		send("a", "no id", 121)
		send("a", "no id", 121)
		expect(t, d, procOut, "a=x@100", "a=x@111", "b=x@121", "a=no id@121", "a=no id@121")
		send("a", "x", 100) // far behind, but its twin is remembered
		expect(t, d, procOut)
		expectCount(t, d, "duplicate", 5)
		expectCount(t, d, "late", 0)

		send("a", "y", 600_000)
		send("a", "z", 600_101)
		send("a", "x", 100) // now it may not be
		expect(t, d, procOut, "a=y@600000", "a=z@600101")
		expect(t, d, parked, "a=x@100")
		expectCount(t, d, "late", 1)
	})
}

func TestDedupeAcrossKeys(t *testing.T) {
	d := streamtest.New(t, dedupeValues(false, time.Minute), nil)
	type key = streams.Maybe[string]
	in, out := streams.Topic[key, string]{Name: procIn.Name}, streams.Topic[key, string]{Name: procOut.Name}
	for i, k := range []string{"a", "b", "c", "d"} {
		sendAt(d, procIn, k, "x", int64(i))
	}
	d.Restart()
	sendAt(d, in, key{}, "x", 5)
	sendAt(d, in, key{}, "y", 6)
	sendAt(d, procIn, "", "z", 7)
	sendAt(d, procIn, "e", "no id", 8)
	sendAt(d, procIn, "e", "no id", 9)
	expect(t, d, out, "{a true}=x@0", "{ false}=y@6", "{ true}=z@7", "{e true}=no id@8", "{e true}=no id@9")
}

func TestDedupeRefusesANegativeDuration(t *testing.T) {
	procWantError(t, dedupeValues(false, -time.Second).Validate(), `"seen" cannot look for repeats within -1s`)
}

func TestDedupeUnderChaos(t *testing.T) {
	const within = 40_000
	for seed := range uint64(12) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random, perKey := rand.New(rand.NewPCG(seed, 0)), seed%2 == 0
			var history, passed []procRecord
			var want []string
			for i := range int64(400) {
				id := random.IntN(25)
				r := procRecord{Key: fmt.Sprint(id % 7), Value: fmt.Sprint(id), Time: time.UnixMilli(i*2000 + random.Int64N(within))}
				if perKey {
					r.Key = fmt.Sprint(random.IntN(3))
				}
				history = append(history, r)
				if !slices.ContainsFunc(passed, func(p procRecord) bool {
					return p.Key == r.Key && p.Value == r.Value && p.Time.Sub(r.Time).Abs() <= within*time.Millisecond
				}) {
					passed, want = append(passed, r), append(want, fmt.Sprintf("%s=%s@%d", r.Key, r.Value, r.Time.UnixMilli()))
				}
			}
			got := procUnderChaos(t, dedupeValues(perKey, within*time.Millisecond), random, 3, history)
			slices.Sort(got)
			slices.Sort(want)
			procSame(t, got, want)
		})
	}
}

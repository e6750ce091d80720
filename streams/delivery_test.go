package streams_test

import (
	"context"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/partitions/memrun"
	"github.com/levada-streams/levada/streams"
)

// A key's records come from several tasks here, so not even they are in order of offset.
func TestPositionsLetEachDeliveryTakeEffectOnceUnderChaos(t *testing.T) {
	for seed := range uint64(12) {
		random, db := rand.New(rand.NewPCG(seed, 1)), &till{logs: map[string]*tillLog{}}
		top := streams.NewTopology()
		counts := streams.Count(streams.ReadStream(top, asked), "n").Updates()
		ones := streams.Map(counts, func(_ string, n int64) (string, int64, error) { return string(rune('a' + n%3)), 1, nil })
		ones.Deliver("host", func(ctx context.Context, r streams.Record[string, int64]) error {
			if len(r.Headers) > 0 {
				t.Errorf("seed %d: a record has gained the headers %q", seed, r.Headers)
			}
			if random.IntN(4) == 0 || db.add(ctx, r) != nil || random.IntN(4) == 0 { // before or after its effect
				return errDown
			}
			return nil
		}, streams.DeliverOptions{InFlight: 3, Backoff: time.Millisecond})
		g, err := graph.Of(top)
		if err != nil {
			t.Fatal(err)
		}
		job := memrun.New(g, memrun.Options{Partitions: 2, Dir: t.TempDir(), Now: 1 << 40, Chaos: random, CrashEvery: 100, Rescales: true})
		history := sjHistory(seed, "left", 120, 0)
		for _, r := range history {
			job.Produce(r.topic, -1, record.Record{Key: []byte(r.key), Value: []byte(r.value), Time: r.time})
			for random.IntN(8) > 0 {
				job.Act()
			}
		}
		if err := job.Finish(false); err != nil || db.total != int64(len(history)) {
			t.Errorf("seed %d: %d of %d records took effect; error %v", seed, db.total, len(history), err)
		}
		job.Stop()
	}
	if _, ok := streams.DeliveryOf(t.Context()); ok {
		t.Error("a context that is not Deliver's has a position")
	}
}

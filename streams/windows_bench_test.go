package streams_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/partitions/memrun"
	"github.com/levada-streams/levada/streams"
)

// BenchmarkWindows counts 100 keys, a record every 100 ms, while a longer grace keeps ten times as many windows open.
func BenchmarkWindows(b *testing.B) {
	for name, w := range map[string]streams.Windows{
		"tumbling": streams.Tumbling(time.Minute), "sliding": streams.Sliding(25 * time.Second), "sessions": streams.Sessions(time.Second),
		"calendar": streams.Calendar(streams.Day, "America/Chicago"),
	} {
		for _, grace := range []time.Duration{10 * time.Minute, 100 * time.Minute} {
			b.Run(fmt.Sprintf("%s/grace=%v", name, grace), func(b *testing.B) { benchmarkWindows(b, w.Grace(grace).Final(), grace) })
		}
	}
}

func benchmarkWindows(b *testing.B, w streams.Windows, grace time.Duration) {
	top := streams.NewTopology()
	streams.CountWindows(streams.ReadStream(top, windowIn), "w", w)
	g, err := graph.Of(top)
	if err != nil {
		b.Fatal(err)
	}
	job := memrun.New(g, memrun.Options{Partitions: 1, Dir: b.TempDir(), Now: 1e12, Memory: 1 << 30})
	defer job.Stop()
	var sent int64
	run := func(records int) {
		for i := range records {
			job.Produce(windowIn.Name, 0, record.Record{Key: []byte{byte(sent % 100)}, Value: []byte{}, Time: 100 * sent})
			if sent++; sent%1000 != 0 && i != records-1 {
				continue
			}
			if err := job.Settle(); err != nil {
				b.Fatal(err)
			}
		}
	}
	run(int(grace.Milliseconds() / 100))
	b.ResetTimer()
	run(b.N)
}

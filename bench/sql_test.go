package main

import (
	"bytes"
	"path/filepath"
	"testing"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/partitions/memrun"
)

// BenchmarkTwins runs the jobs of the workload sql in memory, where a profile shows more of what tells them apart.
func BenchmarkTwins(b *testing.B) {
	for _, w := range inSQL.workloads(size{}) {
		b.Run(w.name, func(b *testing.B) {
			topology, err := job{workload: w, ID: "twin", Dir: filepath.Join(b.TempDir(), "job")}.topology()
			if err != nil {
				b.Fatal(err)
			}
			g, err := graph.Of(topology)
			if err != nil {
				b.Fatal(err)
			}
			run := memrun.New(g, memrun.Options{Partitions: 1, Dir: b.TempDir(), Now: 2 * firstTime, Memory: 1 << 30})
			defer run.Stop()
			for _, r := range w.generate(b.N) {
				run.Produce("twin-clicks", 0, record.Record{Key: bytes.Clone(r.Key), Value: bytes.Clone(r.Value), Time: r.Time})
			}
			b.ReportAllocs()
			b.ResetTimer()
			if err := run.Settle(); err != nil {
				b.Fatal(err)
			}
		})
	}
}

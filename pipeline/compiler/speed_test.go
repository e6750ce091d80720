package compiler

import (
	"fmt"
	"testing"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/partitions/memrun"
)

// BenchmarkPipelines runs files on values of about 100 bytes. The time includes the engine's and the simulator's.
func BenchmarkPipelines(b *testing.B) {
	for _, p := range []struct{ name, text string }{
		{"copy", `
sources: {in: {}}
steps: [to: out]`},
		{"sum", `
sources: {in: {}}
steps:
  - {name: spend, aggregate: {total: {sum: value.price}}}
  - to: out`},
		{"windows", `
sources: {in: {time: value.placed}}
steps:
  - filter: value.status == "paid" && value.quantity > 0
  - map: '{country: value.country, cost: value.price * value.quantity}'
  - name: hourly
    window: {tumbling: 1h}
    aggregate: {orders: {count: true}, total: {sum: value.cost}, most: {max: value.cost}}
  - to: out`},
	} {
		b.Run(p.name, func(b *testing.B) { benchmarkPipeline(b, p.text) })
	}
}

func benchmarkPipeline(b *testing.B, text string) {
	const keys, batch = 10_000, 50_000
	orders := make([]record.Record, batch)
	for i := range orders {
		orders[i].Key = fmt.Appendf(nil, "c-%06d", i*7919%keys)
		orders[i].Value = fmt.Appendf(nil, `{"placed":%d,"order":"o-%07d","status":"paid","country":"PT","quantity":%d,"price":%d.%02d}`,
			int64(1e12)+int64(i), i, 1+i%5, i%200, i%97)
	}
	g, err := graph.Of(mustLoad(b, "app: test"+text).Topology)
	if err != nil {
		b.Fatal(err)
	}
	job := memrun.New(g, memrun.Options{Partitions: 1, Dir: b.TempDir(), Now: 2e12, Memory: 1 << 30})
	defer job.Stop()
	b.ReportAllocs()
	b.ResetTimer()
	for left := b.N; left > 0; left -= batch {
		for _, order := range orders[:min(left, batch)] {
			job.Produce("in", 0, order)
		}
		if err := job.Settle(); err != nil {
			b.Fatal(err)
		}
	}
}

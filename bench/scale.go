package main

import (
	"context"
	"fmt"
)

// wide is the keyed count with many tasks on one node.
var wide = duel("Keyed count on 200 busy partitions and one node: 100,000 keys, 100-byte values",
	size{Records: 3_000_000, WarmUp: 1_500_000, Repeats: 3}, wideCount())

func wideCount() workload {
	w := keyedCount
	w.partitions = 200
	// The producer has a batch open for each partition of the output and of the changelog, and would block without room for all.
	w.streamsSettings = []string{"producer.batch.size=131072", "producer.buffer.memory=134217728"}
	w.rocksHeap, w.memoryHeap = 768, 768
	return w
}

// uniform is the keyed count on more state than Levada may keep in memory. The warm-up brings each key once.
var uniform = benchmark{
	size:      size{Records: 2_000_000, WarmUp: 10_000_000, Repeats: 3},
	workloads: func(s size) []workload { return []workload{crowdCount(s.WarmUp)} },

	run: func(ctx context.Context, s session, ws []workload) error {
		entrants, err := s.onEachEngine(ctx, ws[0])
		if err != nil {
			return err
		}
		columns, err := s.race(ctx, onDisk(entrants))
		if err != nil {
			return err
		}
		s.raceHeading(fmt.Sprintf("Keyed count of %d equally likely keys, with %d MB of memory for Levada", s.WarmUp, s.budget()>>20))
		return report(s.out, append([]row{diskRow}, costRows...), columns)
	},
}

const tenfoldLabel = "CPU a record, longer run over shorter"

// steadyRow leaves out closing, whose fixed cost would weigh more on the shorter run and so hide a rise.
var steadyRow = row{eachRow.label, 2, func(m measurement) float64 { return 1e6 * (m.cpu - m.closing).Seconds() / float64(m.records) }}

// tenfold shows whether a record costs more when ten times as many are waiting.
var tenfold = benchmark{
	size:      size{Records: 800_000, WarmUp: 1_500_000, Repeats: 3},
	workloads: just(keyedCount),

	run: func(ctx context.Context, s session, ws []workload) error {
		entrants, err := s.onEachEngine(ctx, ws[0])
		if err != nil {
			return err
		}
		short, err := s.race(ctx, entrants)
		if err != nil {
			return err
		}
		longer := s
		longer.Records *= 10
		long, err := longer.race(ctx, entrants)
		if err != nil {
			return err
		}

		t := comparisonOf(short)
		for _, r := range []row{steadyRow, memoryRow, brokerRow, writtenRow} {
			t.add(fmt.Sprintf("%s, of %d", r.label, s.Records), r.decimals, r.values(short)...)
			t.add(fmt.Sprintf("%s, of %d", r.label, longer.Records), r.decimals, r.values(long)...)
		}
		rises := steadyRow.values(long)
		for engine, costs := range steadyRow.values(short) {
			for repeat, cost := range costs {
				rises[engine][repeat] /= cost
			}
		}
		t.add(tenfoldLabel, 2, rises...)
		s.raceHeading("Keyed count, and the same on ten times the input")
		return s.out.show(t)
	},
}

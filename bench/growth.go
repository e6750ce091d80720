package main

import (
	"context"
	"slices"
	"time"
)

// growth gives the same records to jobs that differ only in how long they keep them.
var growth = benchmark{
	size: size{Records: 500_000, WarmUp: 500_000, Repeats: 1},

	workloads: func(s size) []workload {
		t := tempo{s.WarmUp, 10 * time.Hour} // The warm-up fills the larger stores.
		return []workload{
			windowedCount(10*time.Hour, t), windowedCount(time.Hour, t),
			streamJoin(10*time.Hour, t), streamJoin(time.Hour, t),
		}
	},

	run: func(ctx context.Context, s session, ws []workload) error {
		columns, err := s.race(ctx, s.onLevada(ws))
		if err != nil {
			return err
		}
		s.raceHeading("A windowed count and a join of two streams, with ten hours of state and with one")
		for pair := range slices.Chunk(columns, 2) {
			if err := report(s.out, growthRows, pair); err != nil {
				return err
			}
		}
		return nil
	},
}

// joinGrowth is the CPU of a joined record with ten hours of state, over that with one.
func joinGrowth(tables []table) float64 {
	return median(tables, eachRow.label, joinName(10*time.Hour)) / median(tables, eachRow.label, joinName(time.Hour))
}

var growthRows = []row{
	eachRow,
	{"Changelog, offsets held", 0, func(m measurement) float64 { return float64(m.changelog) }},
	diskRow,
	memoryRow,
	brokerRow,
	writtenRow,
	counterRow("Records written", "written"),
}

package main

import (
	"context"
	"iter"

	"github.com/levada-streams/levada/bench/internal/nexmark"
	"github.com/levada-streams/levada/internal/model/record"
)

// auctionSiteInSQL runs Nexmark's queries from SQL on Levada and on Flink, beside Kafka Streams' jobs on RocksDB.
var auctionSiteInSQL = nexmarkBenchmark("Nexmark from SQL", nexmarkInSQL,
	func(ctx context.Context, s session, q nexmark.Query) ([]column, error) {
		total := s.WarmUp + s.Records
		entrants, err := s.onEachEngine(ctx, nexmarkInSQL(q, total))
		if err != nil {
			return nil, err
		}
		for i, e := range entrants {
			if e.title == streamsName { // Its jobs write objects, and not rows.
				entrants[i].workload = nexmarkWorkload(q, total)
			}
		}
		return s.measureEach(ctx, onDisk(entrants))
	})

func nexmarkInSQL(q nexmark.Query, total int) workload {
	w := nexmarkWorkload(q, total)
	w.sql, w.closesWindows = q.SQL(), q.Closes
	w.flink, w.flinkSources = q.FlinkSQL()
	w.expect = func(iter.Seq2[string, *record.Record]) iter.Seq[*record.Record] { return q.Rows(total) }
	w.untimed = !q.Stateless // SQL does not say which time a joined or ranked row has.
	return w
}

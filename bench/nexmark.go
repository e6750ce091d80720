package main

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/levada-streams/levada/bench/internal/nexmark"
	"github.com/levada-streams/levada/internal/model/record"
)

// auctionSite sets Levada beside Kafka Streams on Nexmark's queries. bench/README.md has the method.
var auctionSite = nexmarkBenchmark("Nexmark", nexmarkWorkload, raceQuery)

// nexmarkBenchmark has a workload for each query, and reports the races of those that the options ask for.
func nexmarkBenchmark(title string, workloadOf func(q nexmark.Query, total int) workload,
	race func(context.Context, session, nexmark.Query) ([]column, error),
) benchmark {
	return benchmark{
		size: size{Records: 1_000_000, WarmUp: 500_000, Repeats: 3},
		workloads: func(s size) (ws []workload) {
			for _, q := range nexmark.Queries {
				ws = append(ws, workloadOf(q, s.WarmUp+s.Records))
			}
			return ws
		},

		run: func(ctx context.Context, s session, ws []workload) error {
			if err := s.checkNexmarkOptions(ws); err != nil {
				return err
			}
			// One rehearsal warms the broker. One for each job would start every JVM twice.
			half := s.WarmUp / 4
			rehearsal := workloadOf(nexmark.Queries[0], 2*half)
			if _, err := s.trial(ctx, rehearsal, s.levada(rehearsal), half, half); err != nil {
				return fmt.Errorf("rehearsing: %w", err)
			}
			var lines []queryLine
			for _, q := range nexmark.Queries {
				if len(s.only) > 0 && !slices.Contains(s.only, q.Name) {
					continue
				}
				fmt.Fprintln(s.progress, q.Name)
				columns, err := race(ctx, s, q)
				if err != nil {
					return fmt.Errorf("%s: %w", q.Name, err)
				}
				lines = append(lines, queryLine{q.Name + " " + q.About, columns})
			}
			s.raceHeading(title + ": 8 partitions, JSON values, exactly once")
			return reportQueries(s.out, lines)
		},
	}
}

func isNexmark(workload string) bool { return strings.HasPrefix(workload, "nexmark") }

func (o options) checkNexmarkOptions(ws []workload) error {
	var names []string
	for _, w := range ws {
		names = append(names, w.name)
	}
	for _, name := range o.only {
		if !slices.Contains(names, name) {
			return fmt.Errorf("-queries takes some of %s, not %q", strings.Join(names, ","), name)
		}
	}
	if o.WarmUp < nexmark.LeastWarmUp {
		return fmt.Errorf("-warm-up must be at least %d, or some queries give no output in it", nexmark.LeastWarmUp)
	}
	if o.Records < nexmark.LeastRecords {
		return fmt.Errorf("-records must be at least %d, which the records that close the windows take up", nexmark.LeastRecords)
	}
	return nil
}

// raceQuery gives the engines their trials in turn.
func raceQuery(ctx context.Context, s session, q nexmark.Query) ([]column, error) {
	entrants, err := s.onEachEngine(ctx, nexmarkWorkload(q, s.WarmUp+s.Records))
	if err != nil {
		return nil, err
	}
	columns, err := s.measureEach(ctx, entrants)
	if err != nil {
		return nil, err
	}
	// With no stores to choose, the one run stands for both kinds.
	if last := columns[len(columns)-1]; last.title == streamsName {
		columns = append(columns, column{streamsMemoryName, last.runs})
	}
	return columns, nil
}

// nexmarkWorkload is a query on a run of total records, the warm-up among them.
func nexmarkWorkload(q nexmark.Query, total int) workload {
	w := workload{
		name:            q.Name,
		inputs:          q.Inputs,
		partitions:      nexmark.Partitions,
		generate:        func(n int) iter.Seq2[string, *record.Record] { return q.Input(n, total) },
		levada:          q.Topology,
		streamsSettings: q.Settings,
		stateless:       q.Stateless,
		expect:          func(iter.Seq2[string, *record.Record]) iter.Seq[*record.Record] { return q.Output(total) },
	}
	w.java, w.javaSources = q.Java()
	if q.Updates {
		w.verify = checkLatest
	}
	return w
}

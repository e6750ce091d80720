package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"time"
)

// restoreTime is the counter in which an engine says how many microseconds it took to restore.
const restoreTime = "restore_us"

var restoreRow = row{"Records restored a second", 0, func(m measurement) float64 { return float64(m.records) / m.wall.Seconds() }}

var replayedRow = counterRow("Changelog records replayed", "restored")

// restore times a node with an empty disk. Each key has been counted once, so
// every engine's changelog has one record for it, however often the engine logs.
var restore = benchmark{
	size: size{Records: 3_000_000, Repeats: 3},

	workloads: func(s size) []workload {
		w := crowdCount(s.Records)
		w.rocksHeap = 512
		w.streamsSettings = []string{
			fmt.Sprint("num.stream.threads=", min(runtime.NumCPU(), w.partitions)), // The figure is of wall time.
			"restore.consumer.max.poll.records=20000",
			"restore.consumer.max.partition.fetch.bytes=4194304",
			"restore.consumer.receive.buffer.bytes=-1",
		}
		return []workload{w}
	},

	run: func(ctx context.Context, s session, ws []workload) error {
		entrants, err := s.onEachEngine(ctx, ws[0])
		if err != nil {
			return err
		}
		var columns []column
		for _, e := range entrants {
			runs, err := s.restores(ctx, e)
			if err != nil {
				return fmt.Errorf("%s: %w", e.title, err)
			}
			columns = append(columns, column{e.title, runs})
		}
		s.heading("Restoring a keyed count to an empty disk: 8 partitions", fmt.Sprintf("%d keys; median (range) of %d", s.Records, s.Repeats))
		return report(s.out, []row{restoreRow, wallRow, replayedRow, memoryRow, budgetRow, unmappedRow, ownBudgetRow, brokerRow, writtenRow}, columns)
	},
}

// writeChangelog has an engine count each key once, and close.
func (s session) writeChangelog(ctx context.Context, e entrant) (job, error) {
	j, err := s.newJob(ctx, e.workload)
	if err != nil {
		return j, err
	}
	fmt.Fprintf(s.progress, "%s: writing the changelog\n", e.title)
	c, _, err := s.catchUp(ctx, j, e.engine, s.Records)
	if err != nil {
		return j, err
	}
	_, _, err = c.stop()
	return j, c.finish(err)
}

// restores lets an engine write its changelog, and then restores that again and again.
func (s session) restores(ctx context.Context, e entrant) ([]measurement, error) {
	j, err := s.writeChangelog(ctx, e)
	if err != nil {
		return nil, err
	}
	j.TimeRestore = true
	runs, loaded, probes := make([]measurement, s.Repeats), s.Records, s.probes()
	for i := range runs {
		if runs[i], err = s.restoreOnce(ctx, j, e.engine, loaded, loaded+probes); err != nil {
			return nil, err
		}
		loaded += probes
		fmt.Fprintf(s.progress, "%s: run %d of %d: %.0f records a second\n", e.title, i+1, len(runs), restoreRow.value(runs[i]))
	}
	if err := s.verify(ctx, j, loaded); err != nil {
		return nil, err
	}
	return runs, s.remove(ctx, j)
}

// restoreOnce gives the restored node the records numbered from up to to, whose results show what it has restored.
func (s session) restoreOnce(ctx context.Context, j job, e engine, from, to int) (m measurement, err error) {
	if err := errors.Join(os.RemoveAll(j.Dir), os.RemoveAll(j.countersFile())); err != nil {
		return m, err
	}
	c, err := startChild(ctx, e.command(j))
	if err != nil {
		return m, err
	}
	defer func() { err = c.finish(err) }()
	m.broker, err = s.chargeBroker(j, func() (err error) {
		m.counters, err = j.awaitCounters(c.alive)
		return err
	})
	if err != nil {
		return m, fmt.Errorf("restoring: %w", err)
	}
	if e.name != levadaName { // It has restored twice, to have the JVM compile that code.
		m.broker.cpu /= 2
	}
	if replayed := m.counters["restored"]; replayed < int64(s.Records) {
		return m, fmt.Errorf("it replayed %d records for %d keys", replayed, s.Records)
	}
	m.records, m.wall, m.budget = s.Records, time.Duration(m.counters[restoreTime])*time.Microsecond, e.budget

	if err = s.probe(c.alive, j, from, to); err == nil {
		_, m.peakMemory, err = c.stop()
	}
	return m, err
}

// probes is how many records a restored node is given.
func (s session) probes() int { return max(s.Records/200, leastRehearsal) }

// probe returns once the job has committed the records numbered from up to to.
func (s session) probe(ctx context.Context, j job, from, to int) error {
	ends, err := s.load(ctx, j, from, to)
	if err != nil {
		return err
	}
	return s.awaitDrained(ctx, j, ends, nil)
}

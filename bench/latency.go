package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"
)

// latencyPace is 10,000 records a second, batched as Java's producer does by default.
var latencyPace = pace{every: 5 * time.Millisecond, records: 50}

// The jobs of latency.
const (
	usualInterval = "the default commit interval"
	shortInterval = "a commit interval of 10 ms"
	manyTasks     = "200 tasks on the node"
)

var (
	p50Row = delayRow("p50, ms", 0.5)
	p99Row = delayRow("p99, ms", 0.99)
)

// latency times each record of a steady input until a read-committed consumer has its result.
var latency = benchmark{
	size: size{WarmUp: 500_000, Repeats: 3, Period: 10 * time.Second},

	workloads: func(size) []workload {
		usual := keyedCount
		usual.name = usualInterval
		usual.streamsSettings = []string{"commit.interval.ms=100", "producer.linger.ms=5", "producer.retry.backoff.ms=1", "poll.ms=5"}
		short := usual
		short.name, short.commitInterval = shortInterval, 10*time.Millisecond
		short.streamsSettings = append(slices.Clone(usual.streamsSettings), "commit.interval.ms=10")
		many := wideCount()
		many.name, many.streamsSettings = manyTasks, slices.Concat(many.streamsSettings, usual.streamsSettings)
		return []workload{usual, short, many}
	},

	run: func(ctx context.Context, s session, ws []workload) error {
		for _, w := range ws {
			entrants, err := s.onEachEngine(ctx, w)
			if entrants = onDisk(entrants); err == nil && w.name == usualInterval {
				err = s.warmBroker(ctx, entrants)
			}
			if err != nil {
				return err
			}
			columns, err := s.takeTurns(entrants, p99Row, func(e entrant) (measurement, error) { return s.timeRecords(ctx, e) })
			if err != nil {
				return err
			}
			s.heading("Latency of a keyed count's committed output, with "+w.name,
				fmt.Sprintf("%d records a second for %v; median (range) of %d", latencyPace.perSecond(), s.Period, s.Repeats))
			err = report(s.out, []row{p50Row, p99Row, delayRow("Longest, ms", 1), engineCoresRow, brokerCoresRow, writtenRow}, columns)
			if err != nil {
				return err
			}
		}
		return nil
	},
}

// warmBroker gives each entrant a long rehearsal. A new broker spends half a core on compiling, for a minute or two.
func (s session) warmBroker(ctx context.Context, entrants []entrant) error {
	s.Period *= 3
	for _, e := range entrants {
		fmt.Fprintf(s.progress, "%s: rehearsing\n", e.title)
		if _, err := s.timeRecords(ctx, e); err != nil {
			return fmt.Errorf("%s: %w", e.title, err)
		}
	}
	return nil
}

// delayRow is the least delay that a share of the records do not exceed.
func delayRow(label string, share float64) row {
	return row{label, 1, func(m measurement) float64 {
		return 1000 * m.delays[int(math.Ceil(share*float64(len(m.delays))))-1].Seconds()
	}}
}

// timeRecords warms an engine up on a backlog and then for a period of the steady input, and measures the next period.
func (s session) timeRecords(ctx context.Context, e entrant) (m measurement, err error) {
	j, err := s.newJob(ctx, e.workload)
	if err != nil {
		return m, err
	}
	c, _, err := s.catchUp(ctx, j, e.engine, s.WarmUp)
	if err != nil {
		return m, err
	}
	f := s.startFlow(c.alive, j, s.WarmUp, latencyPace)
	fed, err := s.watchFlow(j, c, f, &m)
	if err = errors.Join(err, f.close()); err == nil {
		_, _, err = c.stop()
	}
	if err := c.finish(err); err != nil {
		return m, err
	}
	if err := s.verify(ctx, j, fed); err != nil {
		return m, err
	}
	return m, s.remove(ctx, j)
}

// watchFlow returns how many records the job has had in all.
func (s session) watchFlow(j job, c *child, f *flow, m *measurement) (fed int, err error) {
	if err := errors.Join(f.catchUp(), pause(f.alive, s.Period)); err != nil {
		return 0, err
	}
	from := time.Now()
	if err := s.meter(j, c, m, func() error { return pause(f.alive, max(s.Period, 2*f.every)) }); err != nil {
		return 0, err
	}
	to := time.Now()
	// The input goes on until these records are out, since an engine may commit differently once it is idle.
	if err := f.catchUp(); err != nil {
		return 0, err
	}
	if fed, err = f.drain(); err != nil {
		return 0, err
	}
	if m.delays = f.delays(from, to); len(m.delays) == 0 {
		return 0, errors.New("no output has the timestamp of a measured record")
	}
	return fed, nil
}

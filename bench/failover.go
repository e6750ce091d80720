package main

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"runtime"
	"slices"
	"time"
)

// failover measures how long committed output stalls when a node dies, joins or leaves.
var failover = benchmark{
	size:      size{WarmUp: 200_000, Repeats: 3, Period: 2 * time.Second},
	workloads: just(keyedCount),

	run: func(ctx context.Context, s session, ws []workload) error {
		table := stallTable{longest: map[[2]string][]float64{}}
		if s.runs(levadaFlag) {
			if err := s.disturb(ctx, &table, levadaName, ws[0], s.levada(ws[0]), slices.Repeat(upsets, s.Repeats)); err != nil {
				return err
			}
		}
		for i := 0; i < len(streamsFailovers) && s.runs(streamsFlag); i++ {
			way := streamsFailovers[i]
			w := ws[0]
			w.streamsSettings = list(way.settings)
			e, _, err := s.kafkaStreams(ctx, w)
			// Each kill has a new job, because Kafka Streams may take ten minutes to give tasks to a node that joins.
			for repeat := 0; repeat < s.Repeats && err == nil; repeat++ {
				err = s.disturb(ctx, &table, e.name+way.name, ws[0], e, []upset{calm, death})
			}
			if err != nil {
				return err
			}
		}
		s.heading("The longest wait for committed output of a keyed count: 8 tasks, 2 nodes, 1 standby",
			fmt.Sprintf("%d records a second after %d to warm up; median (range) in seconds", crewPace.perSecond(), s.WarmUp))
		return s.out.show(table.table())
	},
}

// streamsWithStandby also puts back the defaults that streamsSettings changes for throughput.
const streamsWithStandby = "num.standby.replicas=1,commit.interval.ms=100,transaction.timeout.ms=10000"

const tunedFailover = ", tuned"

var streamsFailovers = []struct{ name, settings string }{
	{"", streamsWithStandby},
	{tunedFailover, streamsWithStandby + ",session.timeout.ms=6000,heartbeat.interval.ms=500,transaction.timeout.ms=5000"},
}

// An upset is something that happens to a crew.
type upset struct {
	name   string
	happen func(*crew) error
}

var (
	calm      = upset{"Nothing", func(*crew) error { return nil }}
	death     = upset{"kill -9", func(c *crew) error { return c.endOldest(true) }}
	arrival   = upset{"A node joins", func(c *crew) error { return c.hire(1) }}
	departure = upset{"A node leaves", func(c *crew) error { return c.endOldest(false) }}

	upsets = []upset{calm, death, arrival, departure, arrival}
)

// disturb puts two nodes through the upsets in turn.
func (s session) disturb(ctx context.Context, table *stallTable, title string, w workload, e engine, upsets []upset) error {
	return s.withCrew(ctx, w, e, 2, func(c *crew) error {
		if err := pause(c.alive, s.Period); err != nil {
			return err
		}
		for _, u := range upsets {
			before := c.claims.numbers()
			var stalls []time.Duration
			began := time.Now()
			cost, err := s.chargeBroker(c.job, func() (err error) {
				stalls, err = c.stalls(func() error { return errors.Join(u.happen(c), c.catchUp(), pause(c.alive, s.Period)) })
				return err
			})
			if m := (measurement{wall: time.Since(began), broker: cost}); u.name == calm.name {
				table.note(title, brokerCoresRow.label, brokerCoresRow.value(m))
				table.note(title, writtenRow.label, writtenRow.value(m))
			}
			if err == nil && c.claims != nil {
				err = c.claims.read(ctx)
			}
			if err != nil {
				return fmt.Errorf("%s, %s: %w", title, u.name, err)
			}
			fmt.Fprintf(s.progress, "%s, %s: %v\n", title, u.name, slices.Max(stalls).Round(time.Millisecond))
			table.note(title, u.name, slices.Max(stalls).Seconds())
			var staying []time.Duration
			for partition, number := range c.claims.numbers() {
				if number == before[partition] {
					staying = append(staying, stalls[partition])
				}
			}
			if len(staying) > 0 {
				table.note(title, u.name+", tasks that stay", slices.Max(staying).Seconds())
			}
		}
		return nil
	})
}

// A stallTable has the longest stall, in seconds, of each time that an upset happened to an engine.
type stallTable struct {
	engines, labels []string
	longest         map[[2]string][]float64
}

func (s *stallTable) note(engine, label string, figure float64) {
	if !slices.Contains(s.engines, engine) {
		s.engines = append(s.engines, engine)
	}
	if !slices.Contains(s.labels, label) {
		s.labels = append(s.labels, label)
	}
	at := [2]string{engine, label}
	s.longest[at] = append(s.longest[at], figure)
}

func (s *stallTable) table() table {
	t := table{Columns: s.engines}
	for _, label := range s.labels {
		var columns [][]float64
		for _, engine := range s.engines {
			columns = append(columns, s.longest[[2]string{engine, label}])
		}
		t.add(label, 2, columns...)
	}
	return t
}

// loopsPerCore leaves a node a small part of a core.
const loopsPerCore = 4

// saturated counts the tasks that move, with no node dead, while other processes use all the CPU there is.
var saturated = benchmark{
	size: size{WarmUp: 200_000, Period: 10 * time.Minute},
	workloads: func(size) []workload {
		w := keyedCount
		w.java = ""
		return []workload{w}
	},

	run: func(ctx context.Context, s session, ws []workload) error {
		var moved int
		var m measurement
		var stalls []time.Duration
		loops := loopsPerCore * runtime.NumCPU()
		err := s.withCrew(ctx, ws[0], s.levada(ws[0]), 3, func(c *crew) (err error) {
			before := c.claims.taken
			m.broker, err = s.chargeBroker(c.job, func() (err error) {
				stalls, err = c.stalls(func() error { return spin(c.alive, loops, s.Period) })
				return err
			})
			err = errors.Join(err, c.claims.read(ctx))
			moved = c.claims.taken - before
			return err
		})
		if err != nil {
			return err
		}
		s.heading("A keyed count on a saturated machine: 8 tasks, 3 nodes, 1 standby", fmt.Sprintf("%d busy loops for %v", loops, s.Period))
		t := table{Columns: []string{levadaName}}
		t.addSingles("Tasks moved", 0, float64(moved))
		t.addSingles("Longest stall, s", 2, slices.Max(stalls).Seconds())
		t.addSingles(brokerRow.label, 2, brokerRow.value(m))
		t.addSingles(writtenRow.label, 1, writtenRow.value(m))
		return s.out.show(t)
	},
}

// spin runs busy loops for a period, each in a process of its own.
func spin(ctx context.Context, loops int, period time.Duration) error {
	for range loops {
		loop, err := startChild(ctx, exec.Command("sh", "-c", "while :; do :; done"))
		if err != nil {
			return err
		}
		defer loop.process.Kill()
		ctx = loop.alive // a loop that ends would leave the machine with CPU to spare
	}
	return pause(ctx, period)
}

package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/levada-streams/levada/internal/model/record"
)

// trickleEvery is the time between the records of a trickle, on the wall clock and in event time.
const trickleEvery = 100 * time.Millisecond

// The states that idle watches.
const (
	noInput = "no input"
	trickle = "10 records a second"
)

var (
	bothCoresRow = row{"Engine and broker, cores", 3, func(m measurement) float64 { return engineCoresRow.value(m) + brokerCoresRow.value(m) }}
	controlRow   = dailyRow("In the control topic", func(c brokerCost) float64 { return c.control })
)

func dailyRow(label string, bytes func(brokerCost) float64) row {
	return row{label + ", MB a day", 0, func(m measurement) float64 { return bytes(m.broker) / 1e6 * day.Seconds() / m.wall.Seconds() }}
}

// idle measures what a wide job costs while it has no input, or little.
var idle = benchmark{
	size: size{WarmUp: 2000, Repeats: 1, Period: 40 * time.Second},

	workloads: func(size) []workload {
		// The grace covers a partition that wakes after it has stopped holding time back.
		w := countOfFlights("idle", 64, time.Minute)
		w.generate, w.streamsSettings = tempo{1, trickleEvery}.retime(departures), []string{"commit.interval.ms=100"}
		return []workload{w}
	},

	run: func(ctx context.Context, s session, ws []workload) error {
		entrants, err := s.onEachEngine(ctx, ws[0])
		if err != nil {
			return err
		}
		quiet := map[string][]measurement{}
		trickling, err := s.takeTurns(onDisk(entrants), brokerCoresRow, func(e entrant) (measurement, error) {
			without, with, err := s.watchNode(ctx, e)
			quiet[e.title] = append(quiet[e.title], without)
			return with, err
		})
		if err != nil {
			return err
		}
		var without []column
		for _, c := range trickling {
			without = append(without, column{c.title, quiet[c.title]})
		}
		return errors.Join(s.reportUsage(noInput, without), s.reportUsage(trickle, trickling))
	},
}

// watchNode measures an engine with a trickle and then with no input. The broker's CPU is less what it takes with no job.
func (s session) watchNode(ctx context.Context, e entrant) (quiet, trickling measurement, err error) {
	j, err := s.newJob(ctx, e.workload)
	if err != nil {
		return quiet, trickling, err
	}
	c, shuffles, err := s.catchUp(ctx, j, e.engine, s.WarmUp)
	if err != nil {
		return quiet, trickling, err
	}
	records, ends := s.WarmUp, map[record.Partition]int64{}
	feed := func(period time.Duration) error {
		for start, due := time.Now(), trickleEvery; due <= period; due += trickleEvery {
			written, err := s.load(c.alive, j, records, records+1)
			if err := errors.Join(err, pause(c.alive, due-time.Since(start))); err != nil {
				return err
			}
			maps.Copy(ends, written)
			records++
		}
		return nil
	}
	rest := func(period time.Duration) error { return pause(c.alive, period) }
	err = s.watchSettled(j, c, &trickling, feed)
	if err == nil {
		err = s.awaitDrained(c.alive, j, ends, shuffles)
	}
	if err == nil {
		err = s.watchSettled(j, c, &quiet, rest)
	}
	if err == nil {
		_, _, err = c.stop()
	}
	if err = c.finish(err); err != nil {
		return quiet, trickling, err
	}
	alone, err := s.chargeBroker(j, func() error { return pause(ctx, s.Period/2) })
	if err != nil {
		return quiet, trickling, err
	}
	quiet.broker.cpu, trickling.broker.cpu = quiet.broker.cpu-2*alone.cpu, trickling.broker.cpu-2*alone.cpu
	got, err := s.readTally(ctx, j)
	if err == nil {
		err = got.compare(tallyByOrigin(j.generate(records), day))
	}
	return quiet, trickling, errors.Join(err, s.remove(ctx, j))
}

// watchSettled lets earlier work die down for a period, and measures the next. An engine may flush and purge half a minute later.
func (s session) watchSettled(j job, c *child, m *measurement, spend func(time.Duration) error) error {
	if err := spend(s.Period); err != nil {
		return err
	}
	return s.meter(j, c, m, func() error { return spend(s.Period) })
}

func (s session) reportUsage(state string, columns []column) error {
	s.heading("A daily count with 64 partitions on each side of a repartition, with "+state,
		fmt.Sprintf("%v, less what the broker takes with no job; median (range) of %d", s.Period, s.Repeats))
	return report(s.out, []row{
		engineCoresRow, brokerCoresRow, bothCoresRow,
		dailyRow("Written", func(c brokerCost) float64 { return c.written }),
		dailyRow("In Kafka's logs of offsets and transactions", func(c brokerCost) float64 { return c.bookkeeping }),
		controlRow,
	}, columns)
}

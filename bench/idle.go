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

// idle measures what a wide job costs while it has no input, or little.
var idle = benchmark{
	size: size{WarmUp: 2000, Period: 15 * time.Second},

	workloads: func(size) []workload {
		return []workload{{
			name:       "idle",
			inputs:     []string{"flights"},
			partitions: 64,
			generate:   tempo{1, trickleEvery}.retime(departures),
			// The grace covers a partition that wakes after it has stopped holding time back.
			levada: countByOrigin(time.Minute, time.Minute),
		}}
	},

	run: func(ctx context.Context, s session, ws []workload) error {
		j, err := s.newJob(ctx, ws[0])
		if err != nil {
			return err
		}
		quiet, trickling, records, err := s.watchNode(ctx, j)
		if err != nil {
			return err
		}
		// Measured last, when the broker has all the job's topics and has compiled its own code.
		alone, err := s.watchSettled(ctx, j, nil)
		if err != nil {
			return err
		}
		got, err := s.readTally(ctx, j)
		if err == nil {
			err = got.compare(tallyByOrigin(j.generate(records), time.Minute))
		}
		if err != nil {
			return err
		}
		s.heading("A windowed count with 64 partitions on each side of a repartition", fmt.Sprintf("%v in each state", s.Period))
		return errors.Join(reportUsage(s.out, alone, quiet, trickling), s.remove(ctx, j))
	},
}

// usage is CPU seconds and commits: either so far, or in each second of a period.
type usage struct{ broker, node, commits float64 }

// watchNode measures a node with no input and then with a trickle, and returns how many records it was given in all.
func (s session) watchNode(ctx context.Context, j job) (quiet, trickling usage, records int, err error) {
	c, shuffles, err := s.catchUp(ctx, j, s.levada(j.workload), s.WarmUp)
	if err != nil {
		return quiet, trickling, 0, err
	}
	defer func() { err = c.finish(err) }()
	if quiet, err = s.watchSettled(c.alive, j, c); err != nil {
		return quiet, trickling, 0, err
	}

	records = s.WarmUp
	ends := map[record.Partition]int64{}
	trickling, err = s.watch(c.alive, j, c, func() error {
		for start, due := time.Now(), trickleEvery; due <= s.Period; due += trickleEvery {
			written, err := s.load(c.alive, j, records, records+1)
			if err := errors.Join(err, pause(c.alive, due-time.Since(start))); err != nil {
				return err
			}
			maps.Copy(ends, written)
			records++
		}
		return nil
	})
	if err == nil {
		err = s.awaitDrained(c.alive, j, ends, shuffles)
	}
	if err == nil {
		_, _, err = c.stop()
	}
	return quiet, trickling, records, err
}

// watchSettled lets earlier work die down, and then watches a period with no input.
func (s session) watchSettled(ctx context.Context, j job, node *child) (usage, error) {
	if err := pause(ctx, s.Period/3); err != nil {
		return usage{}, err
	}
	return s.watch(ctx, j, node, func() error { return pause(ctx, s.Period) })
}

// watch returns the usage in each second of during. node is nil if none is running.
func (s session) watch(ctx context.Context, j job, node *child, during func() error) (usage, error) {
	before, err := s.usageSoFar(ctx, j, node)
	start := time.Now()
	if err == nil {
		err = during()
	}
	if err != nil {
		return usage{}, err
	}
	seconds := time.Since(start).Seconds()
	after, err := s.usageSoFar(ctx, j, node)
	return usage{(after.broker - before.broker) / seconds, (after.node - before.node) / seconds, (after.commits - before.commits) / seconds}, err
}

func (s session) usageSoFar(ctx context.Context, j job, node *child) (usage, error) {
	broker, err := s.brokerCPU()
	if err != nil || node == nil {
		return usage{broker: broker}, err
	}
	cpu, errCPU := cpuTime(node.process.PID())
	counted, err := node.askCounters(ctx, j)
	return usage{broker, cpu.Seconds(), float64(counted["commits"])}, errors.Join(errCPU, err)
}

func reportUsage(out *results, alone, quiet, trickling usage) error {
	t := table{plain: true, Columns: []string{"No job", "No input", fmt.Sprintf("%d records a second", time.Second/trickleEvery)}}
	t.addSingles("Broker, cores", 3, alone.broker, quiet.broker, trickling.broker)
	t.add("Less its own", 3, nil, []float64{quiet.broker - alone.broker}, []float64{trickling.broker - alone.broker})
	t.add("Over its own", 2, nil, []float64{quiet.broker / alone.broker}, []float64{trickling.broker / alone.broker})
	t.addSingles("Node, cores", 3, alone.node, quiet.node, trickling.node)
	t.addSingles("Commits a second", 1, alone.commits, quiet.commits, trickling.commits)
	return out.show(t)
}

package main

import (
	"context"
	"errors"
	"fmt"
)

// A case is to stay within memoryTarget times the budget, and is killed at memoryCap times.
const memoryTarget, memoryCap = 2, 3

const overBudget = "Over the budget"

// memory runs the cases that ask the most memory for the least input. Records scales them all.
var memory = benchmark{
	size: size{Records: 100_000, Repeats: 1},

	workloads: func(s size) (ws []workload) {
		for _, c := range memoryCases(s.Records) {
			ws = append(ws, c.workload)
		}
		return ws
	},

	run: func(ctx context.Context, s session, _ []workload) (failures error) {
		t := table{Columns: []string{"Peak, MiB", overBudget, brokerRow.label, writtenRow.label}, plain: true}
		for _, c := range memoryCases(s.Records) {
			var peaks, ratios, cpus, written []float64
			label := c.name
			for range s.Repeats {
				var m measurement
				peak, err := s.peakOf(ctx, c, &m.broker)
				if ctx.Err() != nil {
					return context.Cause(ctx)
				}
				peaks, ratios = append(peaks, float64(peak)/(1<<20)), append(ratios, float64(peak)/float64(s.budget()))
				cpus, written = append(cpus, brokerRow.value(m)), append(written, writtenRow.value(m))
				if err != nil {
					label, failures = label+" (failed)", errors.Join(failures, fmt.Errorf("%s: %w", c.name, err))
					break
				}
				fmt.Fprintf(s.progress, "%s: output correct\n", c.name)
			}
			t.add(label, 2, peaks, ratios, cpus, written)
		}
		s.heading(fmt.Sprintf("The process's own memory, with a budget of %d MiB", s.budget()>>20),
			fmt.Sprintf("-records %d; median (range) of %d", s.Records, s.Repeats))
		return errors.Join(failures, s.out.show(t))
	},
}

// A memoryCase is a workload that runs to the end of its records, unless it is queried.
type memoryCase struct {
	workload
	records int
	// load, if set, replaces the usual loading of the input.
	load func(ctx context.Context, j job, records int) error
	// query, if set, asks the running job at a URL, and checks the answers.
	query func(ctx context.Context, url string) error
}

func memoryCases(records int) []memoryCase {
	return []memoryCase{inflation(records), fanOut(records), tinyHops(records), rangeQueries(records, 10), rangeQueries(records, 100)}
}

func memoryTargets() (ts []target) {
	for _, c := range memoryCases(1) {
		ts = append(ts, target{
			Workload: "memory", Label: c.name + ": own memory, over the budget", AtMost: memoryTarget,
			measure: func(tables []table) float64 { return median(tables, c.name, overBudget) },
		})
	}
	return ts
}

// peakOf returns the most bytes of its own that a case's process had, even if it failed.
func (s session) peakOf(ctx context.Context, m memoryCase, cost *brokerCost) (peak int64, err error) {
	j, err := s.newJob(ctx, m.workload)
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, s.remove(ctx, j)) }()
	if j.UntilEnd, j.ServeHTTP = m.query == nil, m.query != nil; m.load != nil {
		err = m.load(ctx, j, m.records)
	} else {
		_, err = s.load(ctx, j, 0, m.records)
	}
	if err != nil {
		return 0, err
	}
	*cost, err = s.chargeBroker(j, func() (err error) {
		peak, err = s.runCapped(ctx, m, j)
		return err
	})
	if err == nil && j.UntilEnd {
		err = s.verify(ctx, j, m.records)
	}
	return peak, err
}

func (s session) runCapped(ctx context.Context, m memoryCase, j job) (peak int64, err error) {
	c, err := startCapped(ctx, s.levada(m.workload).command(j), memoryCap*s.budget())
	if err != nil {
		return 0, err
	}
	if j.UntilEnd {
		<-c.alive.Done()
		if err = context.Cause(c.alive); errors.Is(err, errEndedEarly) {
			err = c.process.Wait()
		}
	} else if err = m.ask(c, j); err == nil {
		_, _, err = c.stop()
	}
	if err = c.finish(err); c.peak.unmapped > memoryCap*s.budget() {
		err = fmt.Errorf("it was killed at the cap of %d times the budget", memoryCap)
	}
	return c.peak.unmapped, err
}

func (m memoryCase) ask(c *child, j job) error {
	counted, err := j.awaitCounters(c.alive)
	if err != nil {
		return err
	}
	return m.query(c.alive, fmt.Sprint("http://127.0.0.1:", counted[httpPort]))
}

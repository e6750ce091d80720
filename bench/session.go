package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"strings"
)

// A session is one run of a benchmark.
type session struct {
	*rig
	options
	out      *results
	progress io.Writer
}

// run goes through the workloads, even past one that fails, and ends with the summary.
func (s session) run(ctx context.Context) error {
	var failures error
	names := s.names()
	for _, name := range names {
		b, one := benchmarks[name], s
		one.workload, one.size, s.out.workload = name, s.or(b.size), name
		if len(names) > 1 && s.profile != "" {
			one.profile += "." + name
		}
		err := b.run(ctx, one, b.workloads(one.size))
		if ctx.Err() != nil {
			return errors.Join(failures, context.Cause(ctx))
		}
		if s.out.judge(name, err == nil && (!isNexmark(name) || len(s.only) == 0)); err != nil {
			failures = errors.Join(failures, fmt.Errorf("%s: %w", name, err))
			cause, _, _ := strings.Cut(err.Error(), "\n") // The rest follows at the end.
			fmt.Fprintf(s.progress, "%s has failed: %s\n", name, cause)
		}
		if err := s.save(); err != nil {
			return errors.Join(failures, err)
		}
	}
	return errors.Join(failures, s.out.summarize())
}

// save writes the results so far to the files that the options name.
func (s session) save() error {
	return errors.Join(writeFile(s.json, s.out.writeJSON), writeFile(s.chart, s.out.writeChart))
}

// An entrant is a workload on an engine. It fills one column of a report.
type entrant struct {
	title    string
	workload workload
	engine   engine
}

func (s session) onLevada(ws []workload) []entrant {
	var entrants []entrant
	for _, w := range ws {
		entrants = append(entrants, entrant{w.name, w, s.levada(w)})
	}
	return entrants
}

// race gives the entrants their trials in turn.
func (s session) race(ctx context.Context, entrants []entrant) ([]column, error) {
	// A rehearsal warms the broker and the page cache, or the first entrant would pay for both.
	for _, e := range entrants {
		fmt.Fprintf(s.progress, "%s: rehearsing\n", e.title)
		if _, err := s.trial(ctx, e.workload, e.engine, max(s.WarmUp/20, leastRehearsal), max(s.Records/20, leastRehearsal)); err != nil {
			return nil, fmt.Errorf("%s: %w", e.title, err)
		}
	}
	return s.measureEach(ctx, entrants)
}

// measureEach is race without the rehearsal.
func (s session) measureEach(ctx context.Context, entrants []entrant) ([]column, error) {
	return s.takeTurns(entrants, rateRow, func(e entrant) (measurement, error) {
		return s.trial(ctx, e.workload, e.engine, s.WarmUp, s.Records)
	})
}

// takeTurns measures each entrant once in every repeat, and shows one figure as it goes.
func (s session) takeTurns(entrants []entrant, shown row, measure func(entrant) (measurement, error)) ([]column, error) {
	columns := make([]column, len(entrants))
	for repeat := range s.Repeats {
		for i, e := range entrants {
			m, err := measure(e)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", e.title, err)
			}
			fmt.Fprintf(s.progress, "%s: run %d of %d, output correct. %s: %.*f\n", e.title, repeat+1, s.Repeats, shown.label, shown.decimals, shown.value(m))
			columns[i] = column{e.title, append(columns[i].runs, m)}
		}
	}
	return columns, nil
}

// leastRehearsal is enough records for every workload to give output.
const leastRehearsal = 200

// heading begins a report with what was run, how much of it, and where.
func (s session) heading(about, amount string) {
	s.out.title, s.out.amount = about, amount
	fmt.Fprintf(s.out, "%s\n%s; on %s, %d cores\n\n", about, amount, s.brokerName, runtime.NumCPU())
}

func (s session) raceHeading(about string) {
	s.heading(about, fmt.Sprintf("%d records after %d to warm up; median (range) of %d", s.Records, s.WarmUp, s.Repeats))
}

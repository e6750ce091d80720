package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"
)

// retention runs jobs through many times what they keep, and watches their state level off.
var retention = benchmark{
	size: size{Records: 120_000, Repeats: 8},

	workloads: func(s size) []workload {
		t := tempo{s.Records, 2 * time.Hour}
		return []workload{windowedCount(time.Hour, t), streamJoin(time.Hour, t)}
	},

	run: func(ctx context.Context, s session, ws []workload) error {
		if s.Repeats < leastRounds {
			return fmt.Errorf("it takes at least %d rounds to tell growth from a level, and -repeats is %d", leastRounds, s.Repeats)
		}
		s.heading("A windowed count and a join of two streams that keep one hour",
			fmt.Sprintf("%d rounds of %d records, which span two hours", s.Repeats, s.Records))
		var unlevel error
		for _, w := range ws {
			rounds, err := s.rounds(ctx, w)
			if err == nil {
				err = reportRounds(s.out, w.name, rounds)
			}
			if err != nil {
				return fmt.Errorf("%s: %w", w.name, err)
			}
			unlevel = errors.Join(unlevel, checkLevel(w.name, rounds))
		}
		return unlevel
	},
}

const leastRounds = 4

// A round is the state of a job after one more run to the end of its input.
type round struct {
	stored
	broker   brokerCost    // of loading the round and running it
	restored int64         // records that a node with an empty disk replays
	restore  time.Duration // from that node's start to its exit
}

func (s session) rounds(ctx context.Context, w workload) ([]round, error) {
	j, err := s.newJob(ctx, w)
	if err != nil {
		return nil, err
	}
	j.UntilEnd = true
	spare := j
	spare.Dir += "-restored"
	rounds := make([]round, s.Repeats)
	for i := range rounds {
		r := &rounds[i]
		if r.broker, err = s.chargeBroker(j, func() error { return s.extend(ctx, j, i*s.Records, (i+1)*s.Records) }); err != nil {
			return nil, err
		}
		if r.stored, err = s.storedBy(ctx, j); err != nil {
			return nil, err
		}
		if r.restored, r.restore, err = s.restore(ctx, spare); err != nil {
			return nil, fmt.Errorf("restoring: %w", err)
		}
		fmt.Fprintf(s.progress, "%s: round %d of %d\n", w.name, i+1, len(rounds))
	}

	// The last restored copy takes some more input, so that the check covers it too.
	measured := len(rounds) * s.Records
	all := measured + max(s.Records/10, leastRehearsal)
	if err := s.extend(ctx, spare, measured, all); err != nil {
		return nil, err
	}
	if err := s.check(ctx, j, all); err != nil {
		return nil, err
	}
	return rounds, errors.Join(s.remove(ctx, j), os.RemoveAll(spare.Dir))
}

// extend loads the records numbered from up to to, and runs the job to their end.
func (s session) extend(ctx context.Context, j job, from, to int) error {
	if _, err := s.load(ctx, j, from, to); err != nil {
		return err
	}
	return runToEnd(ctx, s.levada(j.workload).command(j))
}

// restore runs a job that has no new input, on an empty disk.
func (s session) restore(ctx context.Context, j job) (records int64, took time.Duration, err error) {
	if err := os.RemoveAll(j.Dir); err != nil {
		return 0, 0, err
	}
	start := time.Now()
	if err := runToEnd(ctx, s.levada(j.workload).command(j)); err != nil {
		return 0, 0, err
	}
	took = time.Since(start)
	c, err := j.readCounters()
	if err == nil && c["restored"] == 0 {
		err = errors.New("the node ended without replaying anything")
	}
	return c["restored"], took, err
}

var roundFigures = []struct {
	label    string
	decimals int
	value    func(round) float64
	// judged is false for what is not state, and for a time, which a busy machine can stretch.
	judged bool
}{
	{"Disk, MB", 1, func(r round) float64 { return float64(r.disk) / 1e6 }, true},
	{"Changelog, offsets", 0, func(r round) float64 { return float64(r.changelog) }, true},
	{"Restored, records", 0, func(r round) float64 { return float64(r.restored) }, true},
	{"Restore, s", 2, func(r round) float64 { return r.restore.Seconds() }, false},
	{brokerRow.label, 2, func(r round) float64 { return r.broker.cpu }, false},
	{writtenRow.label, 1, func(r round) float64 { return r.broker.written / 1e6 }, false},
}

// rise returns a figure's peak in the later half of the rounds over its peak in
// the earlier half: 1 if it has levelled off, and about 2 if it grows with the input.
func rise(rounds []round, value func(round) float64) float64 {
	var peaks [2]float64
	for i, r := range rounds {
		half := 2 * i / len(rounds)
		peaks[half] = max(peaks[half], value(r))
	}
	return peaks[1] / peaks[0]
}

// mostRise leaves room for state that goes a segment at a time, and a changelog that goes a commit at a time.
const mostRise = 1.5

func checkLevel(name string, rounds []round) (err error) {
	for _, f := range roundFigures {
		if r := rise(rounds, f.value); f.judged && r > mostRise {
			err = errors.Join(err, fmt.Errorf("%s: %q has not levelled off: it rose %.2f times", name, f.label, r))
		}
	}
	return err
}

func reportRounds(out *results, name string, rounds []round) error {
	each, overall := table{plain: true}, table{Columns: []string{"Later peak over earlier"}}
	for i := range rounds {
		each.Columns = append(each.Columns, fmt.Sprint("Round ", i+1))
	}
	for _, f := range roundFigures {
		var values []float64
		for _, r := range rounds {
			values = append(values, f.value(r))
		}
		each.addSingles(name+": "+f.label, f.decimals, values...)
		overall.addSingles(name+": "+f.label, 2, rise(rounds, f.value))
	}
	return errors.Join(out.show(each), out.show(overall))
}

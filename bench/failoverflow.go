package main

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"math"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/levada-streams/levada/internal/model/record"
)

// A pace is a steady input: some records at each tick.
type pace struct {
	every   time.Duration
	records int
}

func (p pace) perSecond() int { return p.records * int(time.Second/p.every) }

// A flow feeds a job steadily, and times its committed output as a consumer sees it.
type flow struct {
	pace
	began time.Time // the first tick
	first int       // the number of that tick's first record

	running *errgroup.Group
	alive   context.Context // ends when feeding or reading fails
	stop    context.CancelFunc

	mu      sync.Mutex
	dry     bool // no more is to be fed
	outlets []outlet
	fed     int
	results []result
}

// A result says when a record was due to be sent and when its output came, both from the flow's beginning.
type result struct{ due, came time.Duration }

// An outlet is one partition of the output, and so one task.
type outlet struct {
	last  time.Time     // when a record last came
	stall time.Duration // the longest wait for one
	// fed and received count records. Each one fed has one result, in the partition of the same number.
	fed, received int
}

// startFlow goes on from the first n records, which have been loaded.
func (r *rig) startFlow(ctx context.Context, j job, n int, p pace) *flow {
	f := &flow{pace: p, first: n, outlets: make([]outlet, j.partitions)}
	ctx, f.stop = context.WithCancel(ctx)
	f.running, f.alive = errgroup.WithContext(ctx)
	next, stop := iter.Pull2(j.generate(math.MaxInt))
	f.draw(j, n, next)
	f.began = time.Now()
	f.running.Go(func() error {
		defer stop()
		return f.feed(r, j, next)
	})
	for _, p := range j.partitionsOf(output) {
		f.running.Go(func() error {
			return r.client.Read(f.alive, p, 0, -1, func(rec *record.Record) error {
				f.receive(p.Index, int(rec.Time-firstTime)) // Clicks are a millisecond apart.
				return nil
			})
		})
	}
	return f
}

func (f *flow) feed(r *rig, j job, next func() (string, *record.Record, bool)) error {
	for ticks := 0; ; {
		if err := pause(f.alive, time.Duration(ticks)*f.every-time.Since(f.began)); err != nil {
			return err
		}
		// After a slow write it sends all that is due, so the rate holds.
		due := int(time.Since(f.began)/f.every) + 1
		outputs := f.draw(j, (due-ticks)*f.records, next)
		if ticks = due; len(outputs) == 0 {
			return nil
		}
		if _, err := r.client.Append(f.alive, outputs...); err != nil {
			return fmt.Errorf("feeding the input: %w", err)
		}
	}
}

// draw takes the next n records, or none once the flow is dry.
func (f *flow) draw(j job, n int, next func() (string, *record.Record, bool)) (outputs []record.Output) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.dry {
		return nil
	}
	batches := map[record.Partition]*record.Batch{}
	for range n {
		input, rec, _ := next()
		p := record.Partition{Topic: j.ID + "-" + input, Index: record.Place(rec.Key, j.partitions)}
		if batches[p] == nil {
			batches[p] = new(record.Batch)
			outputs = append(outputs, record.Output{Partition: p, Batch: batches[p]})
		}
		batches[p].Append(rec)
		f.outlets[p.Index].fed++
	}
	f.fed += n
	return outputs
}

// receive takes the result of the record with the given number.
func (f *flow) receive(partition int32, number int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	o, now := &f.outlets[partition], time.Now()
	if o.received > 0 {
		o.stall = max(o.stall, now.Sub(o.last))
	}
	o.last = now
	o.received++
	if number >= f.first {
		f.results = append(f.results, result{time.Duration((number-f.first)/f.records) * f.every, now.Sub(f.began)})
	}
}

// delays returns, in rising order, how long the records that were due between two times took to come out.
// Counting from when they were due keeps a stall of the broker from hiding itself.
func (f *flow) delays(from, to time.Time) (delays []time.Duration) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, r := range f.results {
		if due := f.began.Add(r.due); !due.Before(from) && due.Before(to) {
			delays = append(delays, r.came-r.due)
		}
	}
	slices.Sort(delays)
	return delays
}

func (f *flow) snapshot() []outlet {
	f.mu.Lock()
	defer f.mu.Unlock()
	return append([]outlet(nil), f.outlets...)
}

// catchUp returns once all that has been fed so far has come out.
func (f *flow) catchUp() error {
	goal := f.snapshot()
	return poll(f.alive, func() (bool, error) {
		for i, o := range f.snapshot() {
			if o.received < max(goal[i].fed, 1) {
				return false, nil
			}
		}
		return true, nil
	})
}

// stalls returns each partition's longest wait for output, from the start of during until it has caught up after it.
func (f *flow) stalls(during func() error) ([]time.Duration, error) {
	f.mu.Lock()
	for i := range f.outlets {
		f.outlets[i].stall = 0
	}
	f.mu.Unlock()
	if err := during(); err != nil {
		return nil, err
	}
	err := f.catchUp()
	var stalls []time.Duration
	for _, o := range f.snapshot() {
		stalls = append(stalls, o.stall)
	}
	return stalls, err
}

// drain ends the input, waits for its results, and returns how many records it had.
func (f *flow) drain() (int, error) {
	f.mu.Lock()
	f.dry = true
	fed := f.fed
	f.mu.Unlock()
	return fed, f.catchUp()
}

func (f *flow) close() error {
	f.stop()
	if err := f.running.Wait(); !errors.Is(err, context.Canceled) {
		return err
	}
	return nil
}

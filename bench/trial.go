package main

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// A measurement is what one trial cost, and what it left behind.
type measurement struct {
	records     int
	cpu         time.Duration   // the engine's, from the release of the input to its exit
	closing     time.Duration   // the part of cpu that came after the last commit
	wall        time.Duration   // from the release of the input to the last commit
	broker      brokerCost      // over the same time as wall
	firstOutput time.Duration   // from the start of the process
	peakMemory  footprint       // over the whole life of the process
	counters    counters        // likewise
	budget      int64           // of memory, if the engine has one
	delays      []time.Duration // of each record, in rising order; only latency has them
	shuffles    int             // repartition and forward topics
	stored
}

func (m measurement) perCPUSecond() float64 { return float64(m.records) / m.cpu.Seconds() }

// trial starts an engine, warms it up, measures it on more records, and checks all its output.
func (r *rig) trial(ctx context.Context, w workload, e engine, warmUp, records int) (m measurement, err error) {
	j, err := r.newJob(ctx, w)
	if err != nil {
		return m, err
	}
	c, shuffles, err := r.catchUp(ctx, j, e, warmUp)
	if err != nil {
		return m, err
	}
	defer func() { err = c.finish(err) }()
	m.records, m.firstOutput, m.budget = records, c.firstOutput, e.budget

	g, err := r.shutGate(j.ID, j.partitionsOf(j.inputs...))
	if err != nil {
		return m, err
	}
	defer g.close()
	ends, err := r.load(c.alive, j, warmUp, warmUp+records)
	if err != nil {
		return m, err
	}
	await := func() error { return r.awaitEngine(c.alive, e, j, ends, shuffles) }
	var compiling time.Duration
	if e.compilesLate {
		await = timingCompiler(c.process.PID(), await, &compiling)
	}
	if err := r.measure(j, c, g, await, &m); err != nil {
		return m, fmt.Errorf("measuring: %w", err)
	}
	m.cpu -= compiling

	if err := errors.Join(r.inspect(ctx, j, &m), r.verify(ctx, j, warmUp+records)); err != nil {
		return m, fmt.Errorf("%w\nthe engine counted %v", err, m.counters)
	}
	return m, r.remove(ctx, j)
}

// timingCompiler returns a function that runs during, and notes what a JVM's compiler spends meanwhile.
func timingCompiler(pid int, during func() error, spent *time.Duration) func() error {
	return func() error {
		before, err := compilerTime(pid)
		if err := errors.Join(err, during()); err != nil {
			return err
		}
		after, err := compilerTime(pid)
		*spent = after - before
		return err
	}
}

// catchUp loads a job's first n records, starts an engine, and returns once that has committed
// all their results. It also names the job's shuffles. On success the caller must finish the child.
func (r *rig) catchUp(ctx context.Context, j job, e engine, n int) (c *child, shuffles []string, err error) {
	ends, err := r.load(ctx, j, 0, n)
	if err != nil {
		return nil, nil, err
	}
	start := time.Now()
	if c, err = startChild(ctx, e.command(j)); err != nil {
		return nil, nil, err
	}
	if err := r.awaitOutput(c.alive, j); err != nil {
		return nil, nil, c.finish(fmt.Errorf("waiting for the first output: %w", err))
	}
	c.firstOutput = time.Since(start)
	if shuffles, err = r.shuffles(j); err == nil {
		err = r.awaitEngine(c.alive, e, j, ends, shuffles)
	}
	if err != nil {
		return nil, nil, c.finish(fmt.Errorf("catching up: %w", err))
	}
	return c, shuffles, nil
}

// verify checks the output of a job's first n records.
func (r *rig) verify(ctx context.Context, j job, n int) error {
	if j.verify != nil {
		return j.verify(ctx, r, j, n)
	}
	return r.check(ctx, j, n)
}

// inspect notes what a job has left behind, and lets its workload judge that.
func (r *rig) inspect(ctx context.Context, j job, m *measurement) error {
	shuffles, err := r.shuffles(j)
	if err != nil {
		return err
	}
	m.shuffles = len(shuffles)
	if m.counters, err = j.readCounters(); err != nil {
		return err
	}
	if m.stored, err = r.storedBy(ctx, j); err != nil || j.inspect == nil {
		return err
	}
	return j.inspect(*m)
}

// measure opens the gate, and stops the engine once await has returned.
// Closing is charged to the engine, so writes that it put off are paid for.
func (r *rig) measure(j job, c *child, g gate, await func() error, m *measurement) error {
	before, err := cpuTime(c.process.PID())
	if err != nil {
		return err
	}
	err = r.meter(j, c, m, func() error {
		if err := g.open(); err != nil {
			return err
		}
		return await()
	})
	if err != nil {
		return err
	}
	after, peak, err := c.stop()
	m.cpu, m.closing, m.peakMemory = after-before, after-before-m.cpu, peak
	return err
}

// meter notes how long during takes, and what it costs the engine and the broker.
func (r *rig) meter(j job, c *child, m *measurement, during func() error) (err error) {
	m.broker, err = r.chargeBroker(j, func() error {
		before, err := cpuTime(c.process.PID())
		start := time.Now()
		if err := errors.Join(err, during()); err != nil {
			return err
		}
		after, err := cpuTime(c.process.PID())
		m.wall, m.cpu = time.Since(start), after-before
		return err
	})
	return err
}

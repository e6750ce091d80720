package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/levada-streams/levada/actors"
)

// fromPeer times a node with an empty disk that joins one which has the state. Kafka Streams can only restore its changelog.
var fromPeer = benchmark{
	size:      size{Records: 10_000_000, Repeats: 3},
	workloads: restore.workloads,

	run: func(ctx context.Context, s session, ws []workload) error {
		entrants, err := s.onEachEngine(ctx, ws[0])
		if err != nil {
			return err
		}
		var columns []column
		for _, e := range onDisk(entrants) {
			measure := s.restores
			if e.engine.name == levadaName {
				measure = s.copies
			}
			runs, err := measure(ctx, e)
			if err != nil {
				return fmt.Errorf("%s: %w", e.title, err)
			}
			columns = append(columns, column{e.title, runs})
		}
		s.heading("Bringing a keyed count to a new node, on Levada from a peer: 8 partitions", fmt.Sprintf("%d keys; median (range) of %d", s.Records, s.Repeats))
		return report(s.out, []row{restoreRow, wallRow, replayedRow, memoryRow, unmappedRow, brokerRow}, columns)
	},
}

// copies passes a job's state along a line of nodes. Each then counts some more records alone, whose results show
// what it has got, and which are the tail that the next one has to replay.
func (s session) copies(ctx context.Context, e entrant) (runs []measurement, err error) {
	j, err := s.writeChangelog(ctx, e)
	if err != nil {
		return nil, err
	}
	j.Standbys = 1
	s.profile = "" // Two nodes run at once, so only the last may write it.
	plain := s.levada(e.workload)
	holder, err := startChild(ctx, plain.command(j))
	if err != nil {
		return nil, err
	}
	defer func() { err = holder.finish(err) }()
	runs, loaded := make([]measurement, s.Repeats), s.Records
	last, dir := new(measurement), j.Dir // last is the run that made the holder
	for i := 0; ; i++ {
		if err := s.probe(holder.alive, j, loaded, loaded+s.probes()); err != nil {
			return nil, err
		}
		if loaded += s.probes(); i == len(runs) {
			break
		}
		old, oldDir := holder, j.Dir
		j.Dir, j.TimeCopy = fmt.Sprintf("%s-node%d", dir, i+1), true
		joiner := plain
		if i == len(runs)-1 {
			joiner = e.engine
		}
		next, err := s.copyOnce(ctx, j, joiner, &runs[i])
		if err != nil {
			return nil, err
		}
		holder = next
		_, last.peakMemory, err = old.stop()
		if err := errors.Join(old.finish(err), os.RemoveAll(oldDir)); err != nil {
			return nil, err
		}
		last = &runs[i]
		fmt.Fprintf(s.progress, "%s: run %d of %d: %.0f records a second\n", e.title, i+1, len(runs), restoreRow.value(runs[i]))
	}
	if _, last.peakMemory, err = holder.stop(); err == nil {
		err = s.verify(ctx, j, loaded)
	}
	if err != nil {
		return nil, err
	}
	return runs, s.remove(ctx, j)
}

// copyOnce starts a node, and returns once it has all the state. On success the caller must finish the child.
func (s session) copyOnce(ctx context.Context, j job, e engine, m *measurement) (*child, error) {
	c, err := startChild(ctx, e.command(j))
	if err != nil {
		return nil, err
	}
	m.broker, err = s.chargeBroker(j, func() (err error) {
		m.counters, err = j.awaitCounters(c.alive)
		return err
	})
	if replayed := m.counters["restored"]; err == nil && replayed >= int64(s.Records) {
		err = fmt.Errorf("it replayed %d records for %d keys, so it copied nothing; give it 200,000 keys or more", replayed, s.Records)
	}
	if err != nil {
		return nil, c.finish(fmt.Errorf("copying: %w", err))
	}
	m.records, m.wall, m.budget = s.Records, time.Duration(m.counters[restoreTime])*time.Microsecond, e.budget
	return c, nil
}

// timeCopy counts from when the node has a task until each of the job's has once been up to date there, as a standby or running.
func (j job) timeCopy(ctx context.Context, app *actors.App) error {
	start, current := time.Now(), map[int32]bool{}
	for begun := false; len(current) < j.partitions; {
		if !begun {
			start = time.Now()
		}
		for _, task := range app.Tasks() {
			if begun = true; task.Phase == "running" || task.Phase == "standby" && task.Lag == 0 {
				current[task.Partition] = true
			}
		}
		if err := pause(ctx, time.Millisecond); err != nil {
			return err
		}
	}
	counted := app.Counters()
	counted[restoreTime] = time.Since(start).Microseconds()
	return j.writeCounters(counted)
}

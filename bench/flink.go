package main

import (
	"cmp"
	"context"
	"maps"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/levada-streams/levada/bench/internal/flink"
	"github.com/levada-streams/levada/internal/model/record"
)

const flinkName = "Flink " + flink.Version

// flinkJVM has a heap with room for the state, which Flink keeps there.
const flinkJVM = "-XX:+UseParallelGC -Xms2g -Xmx2g"

// onFlink enters a workload's Flink SQL.
func (s session) onFlink(ctx context.Context, w workload) (entrant, error) {
	jars, err := flink.ClassPath(ctx)
	if err != nil {
		return entrant{}, err
	}
	sources := map[string]string{"FlinkRunner.java": flink.Runner}
	maps.Copy(sources, w.flinkSources)
	classPath, err := s.compile(ctx, jars, sources)
	jvm, settings := strings.Fields(cmp.Or(s.jvm, flinkJVM)), slices.Concat(flink.Settings, list(s.flinkConfig))
	command := func(j job) *exec.Cmd {
		s.out.note(setup{Job: w.name, Engine: flinkName, JVM: jvm, Settings: slices.Concat(settings, flink.SourceOptions, flink.SinkOptions)})
		brokers := strings.Join(j.Brokers, ",")
		return exec.Command("java", slices.Concat(jvm, []string{
			keepCompilers,
			"-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
			"-Dcounters=" + j.countersFile(),
			"-Djob=" + j.ID,
			"-Dbrokers=" + brokers,
			"-Djava.io.tmpdir=" + s.dir,
			"-cp", classPath, "FlinkRunner",
			flink.Expand(w.flink, j.ID, brokers),
			"execution.checkpointing.dir=file://" + j.Dir,
		}, settings)...)
	}
	w.untimed = true // Flink stamps a result with the clock, unless the query spends a column on it.
	return entrant{flinkName, w, engine{name: flinkName, command: command, compilesLate: true, await: s.awaitFlink}}, err
}

// awaitFlink returns when Flink has committed its offsets up to ends, and the results of those records.
// It does the two things apart, once a checkpoint is complete.
func (r *rig) awaitFlink(ctx context.Context, j job, ends map[record.Partition]int64) error {
	waiting, stop := context.WithCancelCause(ctx)
	var nudging sync.WaitGroup
	nudging.Go(func() { stop(r.nudge(waiting, j)) })
	err := r.awaitCommits(waiting, j.ID, ends)
	stop(nil)
	if nudging.Wait(); err != nil {
		return err
	}
	// Watermarks are sent by a timer, so the last windows may close only after the checkpoint that has the last record.
	due := flink.LastCheckpoint(j.Dir) + 1
	return poll(ctx, func() (bool, error) {
		if j.closesWindows && flink.LastCheckpoint(j.Dir) < due {
			return false, nil
		}
		spans, err := r.client.Spans(ctx, j.partitionsOf(output)...)
		for _, span := range spans {
			if span.Stable < span.End {
				return false, err
			}
		}
		return true, err
	})
}

// nudge aborts a transaction on each input every so often, until ctx ends. Flink's source commits offsets only
// between two polls, and a poll that finds nothing lasts 10 s. Flink would be charged for idling that long.
func (r *rig) nudge(ctx context.Context, j job) error {
	var firsts []record.Partition
	for _, input := range j.inputs {
		firsts = append(firsts, j.partitionsOf(input)[0])
	}
	g, err := r.shutGate(j.ID+"-nudge", firsts)
	if err != nil {
		return err
	}
	defer g.close()
	for err == nil {
		if err = g.open(); err == nil {
			err = pause(ctx, 250*time.Millisecond)
		}
		if err == nil {
			err = g.shut()
		}
	}
	return err
}

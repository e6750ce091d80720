package main

import (
	"cmp"
	"context"
	"maps"
	"os/exec"
	"slices"
	"strings"

	"github.com/levada-streams/levada/bench/internal/flink"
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
	return entrant{flinkName, w, engine{name: flinkName, command: command, settle: s.awaitFlinksOutput}}, err
}

// awaitFlinksOutput returns when Flink has committed all the results of the input whose offsets it has committed.
// It does those two things apart, once a checkpoint is complete.
func (r *rig) awaitFlinksOutput(ctx context.Context, j job) error {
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

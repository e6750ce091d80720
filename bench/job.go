package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/levada-streams/levada/internal/model/record"
)

// An engine makes the process that runs a job until SIGTERM, and then exits with 0.
type engine struct {
	name    string
	command func(job) *exec.Cmd
	budget  int64 // of memory, in bytes; only Levada has one
	// compilesLate says that its JVM still compiles after the warm-up. It is not charged for that.
	compilesLate bool
	// await, if set, replaces awaitDrained, for an engine that does not commit its offsets with its output.
	await func(ctx context.Context, j job, ends map[record.Partition]int64) error
}

// A job is one run of a workload, on topics and in a folder of its own.
type job struct {
	ID, Dir  string
	Brokers  []string
	UntilEnd bool // Levada exits by itself at the end of the input
	Standbys int  // for Levada
	// ServeHTTP has Levada serve its routes on loopback, and write the port as its first counter.
	ServeHTTP bool
	// TimeRestore has the engine write its counters as soon as it has restored its state.
	TimeRestore bool
	// TimeCopy has Levada write them as soon as it has caught up with the node that it joins.
	TimeCopy bool
	workload
}

// output names the topic that every workload writes.
const output = "out"

// topicSettings keep a cluster's own defaults from deleting the records, whose times are long past, or changing those.
var topicSettings = map[string]string{
	"cleanup.policy": "delete", "retention.ms": "-1", "retention.bytes": "-1", "message.timestamp.type": "CreateTime",
}

// newJob creates the topics for a run of w.
func (r *rig) newJob(ctx context.Context, w workload) (job, error) {
	r.trials++
	id := fmt.Sprint(r.prefix, r.trials)
	for _, name := range append([]string{output}, w.inputs...) {
		if _, err := r.client.CreateTopic(ctx, id+"-"+name, w.partitions, topicSettings); err != nil {
			return job{}, err
		}
	}
	return job{ID: id, Dir: filepath.Join(r.dir, id), Brokers: r.broker.Addrs(), workload: w}, nil
}

// partitionsOf lists the partitions of the job's topics, which are named without its id.
func (j job) partitionsOf(names ...string) []record.Partition {
	var all []record.Partition
	for _, name := range names {
		for i := range int32(j.partitions) {
			all = append(all, record.Partition{Topic: j.ID + "-" + name, Index: i})
		}
	}
	return all
}

// ownTopics names, without the job's id, those of its topics that end in one of the suffixes.
func (r *rig) ownTopics(j job, suffixes ...string) ([]string, error) {
	topics, err := r.topicsFrom(j.ID + "-")
	var names []string
	for _, topic := range topics {
		name := strings.TrimPrefix(topic, j.ID+"-")
		if slices.ContainsFunc(suffixes, func(s string) bool { return strings.HasSuffix(name, s) }) {
			names = append(names, name)
		}
	}
	return names, err
}

// remove deletes a job's files and topics, the engine's own among them, so that
// the broker does not spend the next trial compacting its changelogs.
func (r *rig) remove(ctx context.Context, j job) error {
	topics, err := r.topicsFrom(j.ID + "-")
	if err != nil {
		return err
	}
	return errors.Join(r.client.DeleteTopics(ctx, topics...), os.RemoveAll(j.Dir))
}

// stored is the size of a job's state.
type stored struct {
	disk      int64 // bytes in its folder
	changelog int64 // offsets that its changelogs hold
}

func (r *rig) storedBy(ctx context.Context, j job) (s stored, err error) {
	changelogs, err := r.ownTopics(j, "-changelog")
	if err != nil {
		return s, err
	}
	spans, err := r.client.Spans(ctx, j.partitionsOf(changelogs...)...)
	if err != nil {
		return s, err
	}
	for _, span := range spans {
		s.changelog += span.End - span.Start
	}
	err = filepath.Walk(j.Dir, func(_ string, file fs.FileInfo, err error) error {
		if err == nil && !file.IsDir() {
			s.disk += file.Size()
		}
		return err
	})
	if errors.Is(err, fs.ErrNotExist) { // Memory stores need no folder.
		err = nil
	}
	return s, err
}

// counters are what an engine has counted, under Levada's names. It writes
// them to a file as it exits.
type counters map[string]int64

func (j job) countersFile() string { return j.Dir + ".json" }

func (j job) writeCounters(c counters) error {
	text, _ := json.Marshal(c) // Numbers always marshal.
	draft := j.countersFile() + ".draft"
	if err := os.WriteFile(draft, text, 0o600); err != nil {
		return err
	}
	return os.Rename(draft, j.countersFile())
}

// readCounters removes the file, so that no reading is taken twice.
func (j job) readCounters() (c counters, err error) {
	text, err := os.ReadFile(j.countersFile())
	if err != nil {
		return nil, fmt.Errorf("reading the engine's counters: %w", err)
	}
	err = json.Unmarshal(text, &c)
	return c, errors.Join(err, os.Remove(j.countersFile()))
}

// awaitCounters reads the next counters that the engine writes.
func (j job) awaitCounters(ctx context.Context) (counted counters, err error) {
	err = poll(ctx, func() (bool, error) {
		if counted, err = j.readCounters(); errors.Is(err, os.ErrNotExist) {
			return false, nil
		}
		return true, err
	})
	return counted, err
}

package main

import (
	"context"
	"errors"
	"io"
	"runtime"
	"slices"
	"strings"
	"testing"
)

func TestWrongOptionsAreRefused(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("the benchmark needs /proc")
	}
	if err := (options{workload: "all", engine: "kafka-streams"}).validate(); err != nil {
		t.Error(err)
	}
	for want, o := range map[string]options{
		`not "count,summ"`:       {workload: "count,summ", engine: "both"},
		"count twice":            {workload: "count,sum,count", engine: "both"},
		"async runs on":          {workload: "count,async", engine: "kafka-streams"},
		"and kafka-streams only": {workload: "sum,count", engine: "flink"},
		`not "levada,flnk"`:      {workload: "sum", engine: "levada,flnk"},
		"-flink-config takes":    {workload: "sum", engine: "flink", flinkConfig: "rocksdb"},
		"-queries needs":         {workload: "count", engine: "both", only: []string{"q0"}},
		"-embedded does":         {workload: "count", engine: "both", embedded: true, brokers: []string{"unused"}},
		`value, not "acks"`:      {workload: "count", engine: "both", properties: "a=b,acks"},
	} {
		if err := o.validate(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestAnInterruptedRunLeavesTheUsersClusterAsItWas(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("the benchmark needs /proc")
	}
	// The user's cluster has the topics of another run of the benchmark.
	theirs, err := newRig(t.Context(), true)
	if err != nil {
		t.Fatal(err)
	}
	defer theirs.close()
	j, err := theirs.newJob(t.Context(), keyedCount)
	if err != nil {
		t.Fatal(err)
	}

	r, err := newRig(t.Context(), false, theirs.broker.Addrs()...)
	if err != nil {
		t.Fatal(err)
	}
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	w := keyedCount
	w.inspect = func(m measurement) error { // By now the engine has made its own topics too.
		if !isUnknown(m.broker.cpu) {
			t.Errorf("the broker's CPU was given as %v", m.broker.cpu)
		}
		interrupt()
		return nil
	}
	s := session{r, options{workload: "count"}, newResults(io.Discard, ""), io.Discard}
	if _, err := s.trial(ctx, w, s.levada(w), 200, 200); !errors.Is(err, context.Canceled) {
		t.Errorf("the trial ended with %v", err)
	}
	if err := r.close(); err != nil {
		t.Error(err)
	}
	left, err := theirs.topicsFrom("")
	left = slices.DeleteFunc(left, func(name string) bool { return strings.HasPrefix(name, "__") })
	if slices.Sort(left); err != nil || !slices.Equal(left, []string{j.ID + "-clicks", j.ID + "-out"}) {
		t.Errorf("the cluster has %v: %v", left, err)
	}
}

package actors_test

import (
	"errors"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/levada-streams/levada/actors"
	"github.com/levada-streams/levada/changelog"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/testing/kafkatest"
	"github.com/levada-streams/levada/internal/testing/rig"
	"github.com/levada-streams/levada/streams"
)

func TestCountsThroughARepartitionAndAnswersQueries(t *testing.T) {
	t.Parallel()
	j := newJob(t, 3)
	top := streams.NewTopology()
	counts := streams.Count(streams.KeyBy(streams.ReadStream(top, j.in), func(_, page string) string { return page }), "n")
	counts.To(j.out)
	n := j.start(top)
	rig.Must(t, n.WaitReady(j.Ctx))

	j.send("ann=a", "bob=a", "cy=b", "dee=c", "eve=a")
	await(j, n, counts, "a", 3)
	await(j, n, counts, "b", 1)
	await(j, n, counts, "c", 1)
	var keys []string
	for r, err := range streams.Query(n, counts).Range(j.Ctx, "b", "z") {
		rig.Must(t, err)
		keys = append(keys, r.Key)
	}
	rig.Equal(t, keys, []string{"b", "c"})
	rig.Equal(t, len(n.Tasks()), 6)
	rig.Must(t, n.stop())

	rig.Equal(t, j.output(), map[string][]int64{"a": {1, 2, 3}, "b": {1}, "c": {1}})
	rig.Equal(t, n.Counters()["processed"], 10)
	if _, _, err := streams.Query(n, counts).Get(j.Ctx, "a"); !errors.Is(err, streams.ErrUnavailable) {
		t.Errorf("a query of a stopped job gave %v", err)
	}
	shuffled := record.Partition{Topic: j.config.ID + "-n-repartition", Index: record.Place([]byte("a"), 3)}
	if span := j.Span(shuffled); span.Start < 3 {
		t.Errorf("consumed repartition records were not purged: %+v", span)
	}
	for topic, policy := range map[string]string{"-n-changelog": "compact", "-n-repartition": "delete", "-control": "compact"} {
		config, err := j.TopicConfig(j.Ctx, j.config.ID+topic)
		rig.Must(t, err)
		rig.Equal(t, []string{config["cleanup.policy"], config["retention.ms"]}, []string{policy, "-1"})
	}
}

func TestRunsToTheEndGoOnFromEachOther(t *testing.T) {
	t.Parallel()
	j := newJob(t, 2)
	top, _ := j.counting()
	files := func() int {
		found, err := filepath.Glob(filepath.Join(j.config.Dir, j.config.ID, "*.db"))
		rig.Must(t, err)
		return len(found)
	}
	j.send(repeat(10, 2)...)
	j.finish(top)
	rig.Equal(t, files(), 2)

	j.send(repeat(10, 1)...)
	rig.Equal(t, j.finish(top, removeState).Counters()["restored"], 0)
	rig.Equal(t, files(), 0)

	j.send(repeat(10, 1)...)
	if j.finish(top).Counters()["restored"] < 10 {
		t.Error("a run on an empty disk restored too little")
	}
	rig.Equal(t, j.output(), counted(10, 4))
}

func TestCommitsPastATrailingMarker(t *testing.T) {
	t.Parallel()
	j := newJob(t, 1)
	producer, err := changelog.Fence(j.Ctx, j.Client, j.config.ID+"-upstream", j.config.ID+"-upstream")
	rig.Must(t, err)
	_, err = producer.Commit(j.Ctx, record.Transaction{Outputs: []record.Output{rig.Output(j.input[0], "a", "b", "c")}})
	rig.Must(t, err)
	kafkatest.Wait(t, "the marker", func() bool { return j.Span(j.input[0]).End == 4 })

	top, _ := j.counting()
	n := j.finish(top)
	offsets, err := j.Committed(j.Ctx, j.config.ID, j.input...)
	rig.Must(t, err)
	rig.Equal(t, offsets[j.input[0]].Next, 4)
	rig.Equal(t, n.Tasks()[0].Lag, 0)
}

func TestAFailedRecordEndsTheRunOrIsSkipped(t *testing.T) {
	t.Parallel()
	j := newJob(t, 1)
	top := streams.NewTopology()
	streams.Aggregate(streams.ReadStream(top, j.in), "n", func(_ string, sum int64, text string) (int64, error) {
		n, _ := strconv.ParseInt(text, 10, 64)
		return sum + 100/n, nil
	}).To(j.out)
	j.send("k=1", "k=0", "k=2")

	for range 2 {
		var failed *streams.RecordError
		if err := j.start(top).wait(); !errors.As(err, &failed) {
			t.Fatalf("Run returned %v", err)
		}
		wantError(t, failed, "divide by zero", "app_test.go")
		rig.Equal(t, []any{failed.Step, failed.Topic, failed.Partition, failed.Offset}, []any{"n", j.in.Name, int32(0), int64(1)})
		rig.Equal(t, j.output(), map[string][]int64{"k": {100}})
	}

	top.OnError(func(*streams.RecordError) error { return nil })
	rig.Equal(t, j.finish(top).Counters()["skipped"], 1)
	rig.Equal(t, j.output(), map[string][]int64{"k": {100, 150}})
}

func TestRefusesAFolderInUse(t *testing.T) {
	t.Parallel()
	j := newJob(t, 1)
	top, _ := j.counting()
	rig.Must(t, j.start(top).WaitReady(j.Ctx))
	wantError(t, j.start(top).wait(), "in use")
}

func TestWaitsForAMissingSource(t *testing.T) {
	t.Parallel()
	j := newJob(t, 1)
	j.in.Name += "-later"
	top, counts := j.counting()
	wantError(t, j.start(top, untilEnd).wait(), j.in.Name, "does not exist")

	n := j.start(top)
	kafkatest.Wait(t, "the reason", func() bool { return n.Waiting() == `source topic "`+j.in.Name+`" does not exist` })
	_, err := j.CreateTopic(j.Ctx, j.in.Name, 1, nil)
	rig.Must(t, err)
	j.send("k=v")
	await(j, n, counts, "k", 1)
}

func TestNewListsEveryMistake(t *testing.T) {
	top := streams.NewTopology()
	streams.Count(streams.ReadStream(top, streams.Topic[string, string]{Name: "no spaces"}), "")
	_, err := actors.New(top, actors.Config{ID: "a/b", CloseWindows: true})
	wantError(t, err, "app_test.go:", "topic's name", "cannot be a name", "application id", "no folder", "no broker", "run to the end")
}

func TestRefusesChangesThatWouldMisreadState(t *testing.T) {
	t.Parallel()
	j := newJob(t, 1)
	top, _ := j.counting()
	j.send("k=v")
	j.finish(top)

	retyped := streams.NewTopology()
	streams.ReadStream(retyped, j.in).Latest("n")
	wantError(t, j.start(retyped).wait(), `store "n"`, "value format from long to string")

	renamed := streams.NewTopology()
	streams.Count(streams.ReadStream(renamed, j.in), "m")
	wantError(t, j.start(renamed).wait(), `store "n"`, "stranded")

	filtered := streams.NewTopology()
	streams.Count(streams.ReadStream(filtered, j.in).Filter(func(_, v string) bool { return v != "" }), "n").To(j.out)
	j.send("k=", "k=v")
	j.finish(filtered)
	rig.Equal(t, j.output(), map[string][]int64{"k": {1, 2}})
}

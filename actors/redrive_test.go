package actors_test

import (
	"context"
	"errors"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/levada-streams/levada/actors"
	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/testing/kafkatest"
	"github.com/levada-streams/levada/internal/testing/rig"
	"github.com/levada-streams/levada/streams"
)

// vetting counts the input by key, and sends the values that start with bad to a dead-letter topic.
func (j *job) vetting(dead, bad string) (*streams.Topology, streams.Table[string, int64]) {
	top := streams.NewTopology()
	top.DeadLetter(dead)
	in := streams.ReadStream(top, j.in)
	counts := streams.Count(in, "n")
	counts.To(j.out)
	in.Peek(func(_, value string) error {
		if strings.HasPrefix(value, bad) {
			return errors.New(value)
		}
		return nil
	})
	return top, counts
}

func (j *job) idle(top *streams.Topology, changes ...func(*actors.Config)) *actors.App {
	j.t.Helper()
	config := j.config
	for _, change := range changes {
		change(&config)
	}
	app, err := actors.New(top, config)
	rig.Must(j.t, err)
	return app
}

func (j *job) redrive(app *actors.App, want actors.Redriven) {
	j.t.Helper()
	if got, err := app.Redrive(j.Ctx); got != want || err != nil {
		j.t.Fatalf("Redrive returned %+v, %v; want %+v", got, err, want)
	}
}

func (j *job) wantOutput(want map[string][]int64) {
	j.t.Helper()
	if diff := cmp.Diff(want, j.output()); diff != "" {
		j.t.Errorf("output (-want +got):\n%s", diff)
	}
}

func TestRedriveFeedsEachLetterOnceThroughACrashAndRivals(t *testing.T) {
	t.Parallel()
	j := newJob(t, 3)
	broken, _ := j.vetting(j.config.ID+"-dead", "2")
	mended, _ := j.vetting(j.config.ID+"-dead", "none")
	_, err := j.idle(mended).Redrive(j.Ctx)
	wantError(t, err, "has not run")

	j.send(repeat(6, 3)...)
	if n := j.finish(broken).Counters()["dead_letter"]; n != 6 {
		t.Fatalf("%d dead letters, want 6", n)
	}
	j.wantOutput(counted(6, 2))

	var g gate
	g.shut.Store(true)
	dying, crashed := j.idle(mended, func(c *actors.Config) { c.Sarama = g.hook }), make(chan error)
	ctx, crash := context.WithCancel(j.Ctx)
	go func() {
		_, err := dying.Redrive(ctx)
		crashed <- err
	}()
	kafkatest.Wait(t, "a redrive to be about to commit", g.caught.Load)
	if crash(); <-crashed == nil {
		t.Fatal("a redrive that could not commit returned no error")
	}
	var rivals sync.WaitGroup
	app := j.idle(mended)
	for range 3 {
		rivals.Go(func() { _, _ = app.Redrive(j.Ctx) }) // any of them may be fenced
	}
	rivals.Wait()
	_, err = app.Redrive(j.Ctx)
	rig.Must(t, err)
	j.redrive(app, actors.Redriven{})

	j.finish(mended)
	j.wantOutput(counted(6, 3))
	for _, p := range j.input {
		p.Topic = j.config.ID + "-" + p.Topic + "-source-redrive"
		if span := j.Span(p); span.Start != span.End {
			t.Errorf("%v was not purged: %+v", p, span)
		}
	}
}

func TestRedriveIntoARunningJobThatSharesItsDeadLetterTopic(t *testing.T) {
	t.Parallel()
	j := newJob(t, 2)
	other, dead := newJobOn(t, j.config.Brokers, 1), j.Topic(2)[0].Topic
	other.config.ID += "-other"
	theirs, _ := other.vetting(dead, "bad")
	other.send("theirs=bad")
	other.finish(theirs)

	broken, _ := j.vetting(dead, "bad")
	j.send("a=bad", "b=bad"+strings.Repeat("x", graph.MaxRecord), "c=bad"+strings.Repeat("x", 1_045_000))
	j.finish(broken)
	rig.Must(t, j.AddPartitions(j.Ctx, j.in.Name, 5)) // the keys' tasks stay, so the topic is forwarded
	j.sendBy(func([]byte) int32 { return 4 }, "a=bad")
	j.finish(broken)

	mended, counts := j.vetting(dead, "none")
	n := j.start(mended)
	rig.Must(t, n.WaitReady(j.Ctx))
	j.redrive(n.App, actors.Redriven{Fed: 3, Left: 1})
	await(j, n, counts, "a", 2)
	await(j, n, counts, "b", 1)
	rig.Must(t, n.stop())
	j.wantOutput(map[string][]int64{"a": {1, 2}, "b": {1}})
	other.redrive(other.idle(theirs), actors.Redriven{Fed: 1})
}

func TestAStatelessJobGrowsAndTurnsDeadLettersOffAndOn(t *testing.T) {
	t.Parallel()
	j := newJob(t, 1)
	build := func(dead string, failure error) *streams.Topology {
		top := streams.NewTopology()
		if dead != "" {
			top.DeadLetter(j.config.ID + dead)
		}
		streams.MapValues(streams.ReadStream(top, j.in), func(_, _ string) (int64, error) { return 1, failure }).To(j.out)
		return top
	}
	broken, mended := build("-dead", errors.New("broken")), build("-dead", nil)
	j.send("a=1")
	j.finish(broken)
	rig.Must(t, j.AddPartitions(j.Ctx, j.in.Name, 3))
	j.sendBy(func([]byte) int32 { return 2 }, "b=1")
	j.finish(broken)
	j.redrive(j.idle(mended), actors.Redriven{Fed: 2})
	j.finish(mended)
	j.finish(build("", nil))
	j.finish(mended)
	j.redrive(j.idle(mended), actors.Redriven{})
	j.wantOutput(map[string][]int64{"a": {1}, "b": {1}})
}

func TestRedriveGoesByTheVersionInForce(t *testing.T) {
	t.Parallel()
	j := newJob(t, 1)
	dead := j.config.ID + "-dead"
	broken, _ := j.vetting(dead, "bad")
	mended, _ := j.vetting(dead, "none")
	draft := streams.NewTopology()
	draft.DeadLetter(dead)
	streams.ReadStream(draft, streams.Topic[string, int64]{Name: j.Topic(1)[0].Topic}).To(j.out)
	draft.Retire("n")
	j.send("a=bad")
	j.finish(broken)
	j.redrive(j.idle(draft), actors.Redriven{Fed: 1})
	j.finish(mended)
	j.wantOutput(map[string][]int64{"a": {1}})

	j.send("b=bad")
	j.finish(broken)
	draft.Keep(j.config.ID)
	j.finish(draft)
	j.redrive(j.idle(mended), actors.Redriven{Left: 1})
}

func TestALetterFromBeforeAResetIsNotFedBack(t *testing.T) {
	t.Parallel()
	j := newJob(t, 1)
	broken, _ := j.vetting(j.config.ID+"-dead", "bad")
	mended, _ := j.vetting(j.config.ID+"-dead", "none")
	j.send("a=bad")
	j.finish(broken)
	_, err := j.idle(mended).Reset(j.Ctx, actors.ResetOptions{})
	rig.Must(t, err)
	j.finish(mended)
	j.redrive(j.idle(mended), actors.Redriven{Left: 1})
	j.finish(mended)
	j.wantOutput(map[string][]int64{"a": {1}})
}

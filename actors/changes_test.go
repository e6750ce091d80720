package actors_test

import (
	"context"
	"errors"
	"testing"

	"github.com/levada-streams/levada/actors"
	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/testing/rig"
	"github.com/levada-streams/levada/streams"
)

// folding aggregates the job's input under the name "s", and gives the function that reads the row of the key "k".
func folding[A any](j *job, add func(*A)) (*streams.Topology, func() A) {
	top := streams.NewTopology()
	sums := streams.Aggregate(streams.ReadStream(top, j.in), "s", func(_ string, sum A, _ string) (A, error) {
		add(&sum)
		return sum, nil
	})
	return top, func() (row A) {
		j.send("k=1")
		var app *actors.App
		config := j.config
		config.UntilEnd, config.AtEnd = true, func(ctx context.Context) { row, _, _ = streams.Query(app, sums).Get(ctx, "k") }
		app, err := actors.New(top, config)
		rig.Must(j.t, err)
		rig.Must(j.t, app.Run(j.Ctx))
		return row
	}
}

func TestARenamedOrRetypedFieldIsRefused(t *testing.T) {
	t.Parallel()
	j := newJob(t, 1)
	_, add := folding(j, func(a *struct{ Total int64 }) { a.Total += 1030 })
	add()
	renamed, _ := folding(j, func(a *struct{ Sum int64 }) { a.Sum++ })
	j.refuses(renamed, `"s"`, "the field Total of the value (`int64`) has given way to the field Sum", "Topology.Keep")
	retyped, addHalf := folding(j, func(a *struct{ Total float64 }) { a.Total += 0.5 })
	j.refuses(retyped, "was `int64` and is now `float64`")
	retyped.Keep("s")
	rig.Equal(t, addHalf().Total, 1030.5)
}

func TestANewFieldSurvivesAnOldVersionThatRewritesTheRow(t *testing.T) {
	t.Parallel()
	type newer struct {
		Total, Visits int
		Last          struct{ Day, Hour int }
	}
	type older struct {
		Total int
		Last  struct{ Day int }
	}
	j := newJob(t, 1)
	_, old := folding(j, func(a *older) { a.Total++; a.Last.Day++ })
	_, next := folding(j, func(a *newer) { a.Total++; a.Visits++; a.Last.Hour++ })
	old()
	next()
	old()
	old()
	rig.Equal(t, next(), newer{Total: 5, Visits: 2, Last: struct{ Day, Hour int }{3, 2}})
}

func TestAFilterThatIsAddedToATableAboveItsSinkIsRefused(t *testing.T) {
	t.Parallel()
	j := newJob(t, 1)
	plain, _ := j.counting()
	j.send("k=1")
	j.finish(plain)
	filtered := streams.NewTopology()
	streams.Count(streams.ReadStream(filtered, j.in), "n").Filter(func(_ string, n int64) bool { return n > 5 }).To(j.out)
	j.refuses(filtered, "is now `Filter`")
}

func TestJobsWhoseNamesRunTogetherShareNothing(t *testing.T) {
	t.Parallel()
	if id := graph.TransactionalID("shop", graph.TaskID{Stage: "eu-orders"}); id == graph.TransactionalID("shop-eu", graph.TaskID{Stage: "orders"}) {
		t.Errorf("two jobs have the transactional id %s", id)
	}
	j := newJob(t, 1)
	counting := func(name string) *streams.Topology {
		top := streams.NewTopology()
		streams.Count(streams.ReadStream(top, j.in), name)
		return top
	}
	j.finish(counting("eu-n"))
	first := j.config.ID
	j.config.ID += "-eu"
	j.refuses(counting("n"), "is one of the job \""+first+"\"'s own")
}

func TestARunToTheEndThatIsCancelledSaysSo(t *testing.T) {
	t.Parallel()
	j := newJob(t, 1)
	top, called := streams.NewTopology(), make(chan bool, 1)
	streams.MapAsync(streams.ReadStream(top, j.in), "slow", func(ctx context.Context, _, _ string) (int64, error) {
		called <- true
		<-ctx.Done()
		return 0, ctx.Err()
	}, streams.AsyncOptions{}).To(j.out)
	j.send("k=1")
	n := j.start(top, untilEnd)
	<-called
	if err := n.stop(); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

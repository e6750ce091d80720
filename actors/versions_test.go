package actors_test

import (
	"fmt"
	"testing"

	"github.com/levada-streams/levada/actors"
	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/testing/rig"
	"github.com/levada-streams/levada/streams"
)

// built returns the shop's topology as a program of its own, in which the totals have a factor.
func (s *shop) built(factor int64) *streams.Topology {
	s.factor = factor
	top := s.topology()
	g, err := graph.Of(top)
	rig.Must(s.t, err)
	g.Program = func() string { return fmt.Sprint("times ", factor) }
	return top
}

func TestAProgramFromBeforeARebuildDoesNotRunOnItsState(t *testing.T) {
	t.Parallel()
	s := newShop(t, 2)
	s.sell(20, 5)
	s.finish(s.built(1))
	s.finish(s.built(100), rebuilding("totals"))
	s.sell(20, 5)
	s.refuses(s.built(1), `another version of the job has rebuilt "totals"`)
	_, err := s.app(s.built(1)).Check(s.Ctx)
	wantError(t, err, `has rebuilt "totals"`, "--rebuild totals@LABEL") // the bare name would be refused as used
	wantError(t, s.start(s.built(1), rebuilding("bands")).wait(), `has rebuilt "totals"`)

	s.finish(s.built(1), rebuilding("totals@back"))
	s.refuses(s.built(100), `has rebuilt "totals"`)
	s.factor = 1
	s.finish(s.topology()) // a new build, with the same functions
	s.finish(s.built(1))
	s.check()
}

func TestALabelThatAnotherProgramHasUsedIsRefused(t *testing.T) {
	t.Parallel()
	s := newShop(t, 1)
	s.sell(20, 5)
	s.finish(s.built(1))
	s.finish(s.built(2), rebuilding("totals@2"))
	edition := s.edition()
	s.finish(s.built(2), rebuilding("totals@2"))
	wantError(t, s.start(s.built(3), untilEnd, rebuilding("totals@2")).wait(), "under that label", "a new label")
	_, err := s.app(s.built(3), rebuilding("totals@2")).Check(s.Ctx)
	wantError(t, err, "under that label")
	rig.Equal(t, s.edition(), edition)
	s.finish(s.built(3), rebuilding("totals@3"))
	rig.Equal(t, s.rows("totals"), s.want()["totals"])
}

func TestAnOldNodeThatRestartsInARollDoesNotTakeTheChangeBack(t *testing.T) {
	t.Parallel()
	j := newJob(t, 2)
	narrow, _ := j.counting()
	wide, _ := j.counting()
	streams.ReadStream(wide, streams.Topic[string, string]{Name: j.Topic(1)[0].Topic}).To(streams.Topic[string, string]{Name: j.config.ID + "-copy"})
	first := inFolder(t.TempDir())
	j.finish(narrow)
	j.finish(narrow, first)
	replaced := j.start(wide, first)
	rig.Must(t, replaced.WaitReady(j.Ctx))
	edition := j.edition()
	wantError(t, j.start(narrow).wait(), "runs another version of the job")
	rig.Equal(t, j.edition(), edition)

	// A node that has had the new version rolls the change back.
	other := j.start(wide)
	rig.Must(t, other.WaitReady(j.Ctx))
	rig.Must(t, replaced.stop())
	rig.Must(t, j.start(narrow, first).WaitReady(j.Ctx))
	other.awaitSaying(t, "another version of the job has taken over")
}

func TestARebuildDoesNotDeleteTheRowsOfAnotherProgram(t *testing.T) {
	t.Parallel()
	j := newJob(t, 2)
	without := func(key string) *streams.Topology {
		top := streams.NewTopology()
		streams.Count(streams.ReadStream(top, j.in).Filter(func(k, _ string) bool { return k != key }), "n").To(j.out)
		return top
	}
	live := func() map[string]bool {
		keys := map[string]bool{}
		for _, r := range j.records(j.out.Name) {
			if keys[string(r.Key)] = true; r.Value == nil {
				delete(keys, string(r.Key))
			}
		}
		return keys
	}
	j.send(repeat(2, 2)...)
	j.finish(without(""))
	other := newJobOn(t, j.config.Brokers, 1)
	other.out = j.out
	other.send("theirs=1")
	its, _ := other.counting()
	other.finish(its)

	wantError(t, j.start(without("k0"), untilEnd, rebuilding("n")).wait(), "the old state is whole", `1, such as that of the key "theirs"`, "--sole-writer")
	rig.Equal(t, live(), map[string]bool{"k0": true, "k1": true, "theirs": true})
	sharing := without("k0")
	sharing.Keep(j.out.Name)
	j.finish(sharing, rebuilding("n"))
	rig.Equal(t, live(), map[string]bool{"k1": true, "theirs": true})
	j.finish(without("k0"), rebuilding("n@2"), func(c *actors.Config) { c.RebuildSoleWriter = true })
	rig.Equal(t, live(), map[string]bool{"k1": true})
}

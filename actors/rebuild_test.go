package actors_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"testing"
	"time"

	"github.com/levada-streams/levada/actors"
	"github.com/levada-streams/levada/internal/kafka"
	"github.com/levada-streams/levada/internal/testing/rig"
	"github.com/levada-streams/levada/streams"
)

func TestARebuildCorrectsItsSinkOnceAndLeavesTheRestAlone(t *testing.T) {
	t.Parallel()
	s := newShop(t, 2)
	s.sell(60, 45)
	s.finish(s.topology())
	before, written := s.manifest().Manifest, len(s.records(s.sink("totals").Name))
	was := s.rows("totals")

	s.least = 30
	s.finish(s.topology(), rebuilding("totals"))
	now := s.want()["totals"]
	rig.Equal(t, s.rows("totals"), now)
	for user, total := range was {
		if now[user] != total {
			written++
		}
	}
	rig.Equal(t, len(now) < len(was), true)
	rig.Equal(t, len(s.records(s.sink("totals").Name)), written)
	after := s.manifest()
	for _, kept := range []string{"n", "bands", "windows", "tens"} {
		topic := s.config.ID + "-" + kept + "-changelog"
		rig.Equal(t, after.Manifest.IDs[topic], before.IDs[topic])
	}

	s.sell(25, 45)
	s.check(rebuilding("totals"))
	rig.Equal(t, s.edition(), after.Number)
}

func TestARebuildSharesItsInputWithStateThatIsBehind(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"totals", "tens", "windows"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newShop(t, 3)
			s.sell(125, 20)
			s.finish(s.topology())
			s.sell(112, 20)
			if name == "totals" {
				s.factor = 100
			} else {
				s.tenth = 100
			}
			s.finish(s.topology(), rebuilding(name))
			s.sell(40, 20)
			s.check()
		})
	}
}

func TestARebuildRefusesInputThatIsGoneUnlessToldSinceWhen(t *testing.T) {
	t.Parallel()
	s := newShop(t, 2)
	s.sell(40, 10)
	s.finish(s.topology())
	s.dropInput()
	s.sell(40, 7)
	s.finish(s.topology())
	edition := s.edition()
	wantError(t, s.start(s.topology(), rebuilding("totals")).wait(), "no longer reaches back", "have been deleted", "--since")
	_, err := s.app(s.topology(), rebuilding("totals")).Check(s.Ctx)
	wantError(t, err, "no longer reaches back")
	rig.Equal(t, s.edition(), edition)

	s.modulus = 5 // which needs only the rows of the table above
	s.finish(s.topology(), rebuilding("bands"))
	rig.Equal(t, s.rows("bands"), s.want()["bands"])

	s.finish(s.topology(), rebuilding("totals"), func(c *actors.Config) { c.RebuildSince = time.UnixMilli(61) })
	s.sales = s.sales[60:]
	rig.Equal(t, s.rows("totals"), s.want()["totals"])
}

func TestStateThatIsAddedToAFilledTableHasToBeFilled(t *testing.T) {
	t.Parallel()
	j := newJob(t, 2)
	first, _ := j.counting()
	j.send(repeat(6, 2)...)
	j.finish(first)
	j.dropInput()

	sum := func(sign int64) func(string, int64, int64) (int64, error) {
		return func(_ string, sum, n int64) (int64, error) { return sum + sign*n, nil }
	}
	pair := streams.Inner(func(a, b int64) (int64, error) { return a * b, nil })
	for name, add := range map[string]func(streams.Table[string, int64]) streams.Table[string, int64]{
		"grouped": func(counts streams.Table[string, int64]) streams.Table[string, int64] {
			return streams.AggregateTable(counts, "grouped", func(string, int64) string { return "k0" }, sum(1), sum(-1))
		},
		"joined": func(counts streams.Table[string, int64]) streams.Table[string, int64] {
			return streams.JoinTables(counts, counts, "joined", pair)
		},
		"referring": func(counts streams.Table[string, int64]) streams.Table[string, int64] {
			return streams.JoinForeignKey(counts, counts, "referring", func(string, int64) (string, bool) { return "k1", true }, pair)
		},
	} {
		top, counts := j.counting()
		added := add(counts)
		top.Retire("grouped", "joined", "referring", "referring-subscriptions", "referring-answers")
		wantError(t, j.start(top).wait(), "would lack the rows", "--rebuild "+name)
		n := j.start(top, rebuilding(name))
		await(j, n, added, "k0", map[string]int64{"grouped": 12, "joined": 4, "referring": 4}[name])
		rig.Must(t, n.stop())
		j.finish(top)
	}
	rig.Equal(t, j.output(), counted(6, 2))
}

func TestAFailedRebuildLeavesTheOldStateWhole(t *testing.T) {
	t.Parallel()
	j := newJob(t, 2)
	old, _ := j.counting()
	j.send(repeat(4, 3)...)
	j.finish(old)
	failing := streams.NewTopology()
	streams.Count(streams.ReadStream(failing, j.in).Peek(func(_, value string) error {
		if value == "3" {
			return errors.New("a bug")
		}
		return nil
	}), "n").To(j.out)
	wantError(t, j.start(failing, rebuilding("n")).wait(), "the old state is whole", "a bug")
	j.send(repeat(4, 1)...)
	j.finish(old)
	rig.Equal(t, j.output(), counted(4, 4))
	rig.Equal(t, j.leftovers(), []string(nil))

	_, err := actors.New(old, actors.Config{ID: "a", Dir: "a", Brokers: j.config.Brokers, Rebuild: []string{"m"}})
	wantError(t, err, `no step, store, view or sink named "m"`)
}

func TestNodesThatStartTogetherRebuildOnce(t *testing.T) {
	t.Parallel()
	s := newShop(t, 2)
	s.sell(50, 10)
	s.finish(s.topology())
	s.factor = 3
	rebuilds := &logCounter{phrase: "msg=rebuilt"}
	var nodes []*node
	for range 3 {
		nodes = append(nodes, s.start(s.topology(), inFolder(t.TempDir()), rebuilding("totals"), func(c *actors.Config) {
			c.Logger = slog.New(slog.NewTextHandler(io.MultiWriter(rebuilds, t.Output()), nil))
		}))
	}
	for _, n := range nodes {
		rig.Must(t, n.WaitReady(s.Ctx))
	}
	for _, n := range nodes {
		rig.Must(t, n.stop())
	}
	rig.Equal(t, rebuilds.Load(), 1)
	s.check()
}

// The rebuild reads the failed record again, so feeding its dead letter back would count it twice.
func TestADeadLetterDoesNotComeBackAfterARebuild(t *testing.T) {
	t.Parallel()
	j := newJob(t, 1)
	topology := func(broken bool) *streams.Topology {
		top := streams.NewTopology()
		top.DeadLetter(j.config.ID + "-dead-out")
		streams.Count(streams.ReadStream(top, j.in).Peek(func(_, value string) error {
			if broken && value == "2" {
				return errors.New("a bug")
			}
			return nil
		}), "n").To(j.out)
		return top
	}
	j.send(repeat(1, 3)...)
	j.finish(topology(true))
	j.finish(topology(false), rebuilding("n"))
	done, err := j.app(topology(false)).Redrive(j.Ctx)
	rig.Must(t, err)
	rig.Equal(t, done, actors.Redriven{Left: 1})
	j.finish(topology(false))
	rig.Equal(t, j.output(), counted(1, 3))
}

// A kill is followed in turn by the same request, and by the old version with no request.
func TestARebuildThatIsKilledGoesOnOrIsGivenUp(t *testing.T) {
	t.Parallel()
	s := newShop(t, 1)
	s.sell(30, 10)
	s.finish(s.topology())
	for request, killed := 3, true; killed; request += 23 {
		s.factor++
		s.sell(5, 10)
		asked := rebuilding(fmt.Sprint("totals@", s.factor))
		killed = s.killedAt(request, func(ctx context.Context, fused func(*actors.Config)) error {
			return s.app(s.topology(), untilEnd, fused, asked).Run(ctx)
		})
		if c := s.manifest().Manifest.Change; c != nil && !c.Switched && s.factor%2 == 0 {
			s.factor, asked = s.factor-1, rebuilding()
		}
		s.finish(s.topology(), asked)
		rig.Equal(t, s.rows("totals"), s.want()["totals"])
	}
	s.check()
}

// The rows that a table has now do not say which updates it had on the way.
func TestASinkOfATablesUpdatesIsRebuiltFromAllOfThem(t *testing.T) {
	t.Parallel()
	j := newJob(t, 2)
	reaching := func(limit int64) *streams.Topology {
		top := streams.NewTopology()
		streams.Count(streams.ReadStream(top, j.in), "n").Updates().Filter(func(_ string, n int64) bool { return n <= limit }).To(j.out)
		return top
	}
	j.send(repeat(4, 3)...)
	j.finish(reaching(1))
	j.finish(reaching(2), rebuilding(j.out.Name))
	rig.Equal(t, j.output(), counted(4, 2))
}

func TestAGenerationLeavesAJobOfItsNameAlone(t *testing.T) {
	t.Parallel()
	j := newJob(t, 1)
	top, _ := j.counting()
	j.send(repeat(2, 2)...)
	j.finish(top)
	other := newJobOn(t, j.config.Brokers, 1)
	other.send(repeat(3, 1)...)
	for _, change := range []func(){
		func() { j.finish(top, rebuilding("n")) },
		func() {
			top, _ = j.counting()
			top.Configure("n", streams.StoreOptions{Tasks: 2})
			rig.Must(t, j.app(top).Rescale(j.Ctx, actors.StateOptions{}))
		},
	} {
		other.config.ID = fmt.Sprintf("%s-g%d", j.config.ID, j.edition()+1)
		other.out.Name = other.config.ID + "-out"
		its, _ := other.counting()
		other.finish(its)
		change()
		other.finish(its)
		rig.Equal(t, other.output(), counted(3, 1))
	}
	j.send(repeat(2, 1)...)
	j.finish(top)
	rig.Equal(t, j.output(), counted(2, 3))
}

func TestARebuildJoinsEachRecordToTheRowOfItsTime(t *testing.T) {
	t.Parallel()
	for name, options := range map[string]streams.StoreOptions{"changelog": {}, "source": {Changelog: streams.RestoreFromSource}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			j := newJob(t, 2)
			rates := j.beside(2, "cleanup.policy", "compact")
			times := func(factor int64) *streams.Topology {
				top := streams.NewTopology()
				joined := streams.Join(streams.ReadStream(top, j.in), streams.ReadTable(top, "rates", rates.in), "j", rowNumber)
				joined.Reduce("n", func(a, b int64) (int64, error) { return a + b*factor, nil }).To(j.out)
				top.Configure("rates", options)
				return top
			}
			sell := func(rate ...string) {
				rates.sent = j.sent
				rates.send(rate...)
				j.sent = rates.sent
				j.send("a=x", "b=x")
			}
			sell("a=1", "b=2")
			sell("a=3")
			j.finish(times(1))
			sell("b=4")
			j.finish(times(10), rebuilding("n"))
			sell("a=5")
			j.finish(times(10))
			rig.Equal(t, j.output(), map[string][]int64{"a": {1, 4, 61, 111}, "b": {2, 4, 62, 102}})
		})
	}
}

func TestARebuildReadsATopicThatHasGrown(t *testing.T) {
	t.Parallel()
	for name, seen := range map[string]bool{"before the last run": true, "since": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newShop(t, 2)
			s.sell(45, 20)
			s.finish(s.topology())
			rig.Must(t, s.AddPartitions(s.Ctx, s.in.Name, 3))
			s.input = kafka.PartitionsOf(s.in.Name, 3)
			if s.sell(30, 20); seen {
				s.finish(s.topology())
			}
			s.sell(30, 20)
			s.factor, s.tenth = 7, 3
			s.finish(s.topology(), rebuilding("totals", "tens"))
			s.sell(30, 20)
			s.check()
		})
	}
}

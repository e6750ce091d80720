package partitions_test

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/levada-streams/levada/internal/model/kv"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/model/step"
	"github.com/levada-streams/levada/internal/testing/rig"
	"github.com/levada-streams/levada/state"
	"github.com/levada-streams/levada/streams"
)

const peersOffset = 90_000

var longLog = record.Span{Stable: 100_000, End: 100_000}

// copier is a task that may copy its store, with a peer whose file is at peersOffset.
type copier struct {
	*script
	spec, peers kv.Spec
}

func specIn(dir string) kv.Spec { return kv.Spec{Name: "n", Path: filepath.Join(dir, "n-0.db")} }

func withPeers(s *step.Setup) { s.Copyable = []string{"n"} }

func newCopier(t *testing.T, dir string) *copier {
	top, peer := streams.NewTopology(), t.TempDir()
	streams.Count(streams.ReadStream(top, streams.Topic[string, string]{Name: "in"}), "n")
	closeAt(t, peer, peersOffset)
	return &copier{newScript(t, top, dir, 1<<20, withPeers), specIn(dir), specIn(peer)}
}

func (c *copier) loan() kv.Loan {
	loan, err := state.Lend(c.peers)
	rig.Must(c.t, err)
	c.t.Cleanup(func() { _ = loan.Close() })
	return loan
}

func (c *copier) offer() step.Offered {
	return step.Offered{Store: "n", Node: "a", Offer: c.loan().Offer()}
}

// begin opens a standby, and has it start a copy.
func (c *copier) begin() {
	c.t.Helper()
	c.expect(step.Stand{}, "Locate")
	c.expect(c.located(longLog, 0), "Follow Seek")
	c.expect(c.offer(), "Unfollow Copy")
}

func (c *copier) arrival() step.Copied {
	var stream bytes.Buffer
	_, err := c.loan().WriteTo(&stream)
	rig.Must(c.t, err)
	file, err := state.Receive(c.t.Context(), c.spec, &stream, 1<<20, func(_, _ int64) {})
	rig.Must(c.t, err)
	return step.Copied{File: file}
}

func (c *copier) replaysFrom(offset int64) {
	c.t.Helper()
	rig.Equal(c.t, last[step.Follow](c.script).From, offset)
	if _, err := os.Stat(c.spec.Path + kv.CopySuffix); err == nil {
		c.t.Error("the copy was left behind")
	}
}

func TestATaskReplaysOnlyWhatFollowsAPeersFile(t *testing.T) {
	c := newCopier(t, t.TempDir())
	c.begin()
	c.expect(step.Copying{Rows: 1, Of: 4}, "")
	c.is(step.Standby, longLog.End)
	if s := c.task.Status(); s.Restored != 0.25 || !strings.Contains(s.Waiting, "copied from node a: 1 of 4 rows") {
		t.Errorf("its status is %+v", s)
	}
	c.expect(c.arrival(), "Locate")
	c.expect(c.located(record.Span{Stable: peersOffset + 5, End: peersOffset + 5}, 0), "Follow")
	c.replaysFrom(peersOffset)
}

func TestACopyThatTheLogDoesNotBearOutIsDropped(t *testing.T) {
	for name, change := range map[string]func(*copier, *step.Located){
		"it is ahead of the log": func(_ *copier, l *step.Located) { l.Spans[log] = record.Span{Stable: 80_000, End: 80_000} },
		"it is before the log":   func(_ *copier, l *step.Located) { l.Spans[log] = record.Span{Start: 90_001, Stable: 2e5, End: 2e5} },
		"the topic is another":   func(_ *copier, l *step.Located) { l.Logs[log.Topic] = step.Log{ID: record.TopicID{1}} },
		"it may lack deletions":  func(c *copier, _ *step.Located) { c.now += 31 * time.Minute.Milliseconds() },
	} {
		t.Run(name, func(t *testing.T) {
			c := newCopier(t, t.TempDir())
			c.begin()
			c.expect(c.arrival(), "Locate")
			l := c.located(longLog, 0)
			change(c, &l)
			c.expect(l, "Follow Seek")
			c.replaysFrom(l.Spans[log].Start)
			seek := last[step.Seek](c.script)
			rig.Equal(t, seek.Except, []string{"a"})
			rig.Equal(t, seek.Gain(c.offer().Offer), 0)
		})
	}
}

func TestACopyDoesNotHideThatKafkaHasLostWhatTheTaskHad(t *testing.T) {
	dir := t.TempDir()
	closeAt(t, dir, 50_000)
	c := newCopier(t, dir)
	c.begin()
	c.peers = specIn(t.TempDir())
	closeAt(t, filepath.Dir(c.peers.Path), 30_000)
	c.expect(c.arrival(), "Locate")
	c.expect(c.located(record.Span{Stable: 40_000, End: 40_000}, 0), "Done")
	if err := last[step.Done](c.script).Err; !errors.As(err, new(step.FatalError)) {
		t.Errorf("it ended with %v", err)
	}
}

func TestATableIsNotCopiedFromBeyondItsCommittedInput(t *testing.T) {
	table := func(dir string) *script {
		top := streams.NewTopology()
		streams.ReadTable(top, "n", streams.Topic[string, string]{Name: "in"})
		top.Configure("n", streams.StoreOptions{Changelog: streams.RestoreFromSource})
		return newScript(t, top, dir, 1<<20, withPeers)
	}
	peers := t.TempDir()
	peer := table(peers)
	peer.expect(step.Stand{}, "Locate")
	peer.expect(peer.located(longLog, peersOffset), "Follow Seek")
	peer.step(fetched(last[step.Follow](peer).Feed, peersOffset-1, longLog.End, "a"))
	peer.flushAfter(step.Stop{})
	for committed, adopted := range map[int64]bool{peersOffset: true, peersOffset - 1: false} {
		dir := t.TempDir()
		c := &copier{table(dir), specIn(dir), specIn(peers)}
		c.expect(step.Stand{}, "Locate")
		c.expect(c.located(longLog, peersOffset), "Follow Seek")
		c.expect(c.offer(), "Unfollow Copy")
		c.expect(c.arrival(), "Locate")
		c.step(c.located(longLog, committed))
		rig.Equal(t, c.visible("a"), adopted)
	}
}

func TestAFileOfAnOlderTopicDoesNotKeepATaskFromCopying(t *testing.T) {
	dir := t.TempDir()
	old := counting(t, dir)
	old.expect(step.Stand{}, "Locate")
	l := old.located(record.Span{Stable: 500_000, End: 500_000}, 0)
	l.Logs[log.Topic] = step.Log{ID: record.TopicID{1}}
	old.expect(l, "Follow")
	old.step(passed(last[step.Follow](old).Feed, 500_000, 500_000, 500_000))
	old.flushAfter(step.Stop{})
	rig.Must(t, old.stores.Close(false))

	c := newCopier(t, dir)
	c.expect(step.Stand{}, "Locate")
	c.expect(c.located(longLog, 0), "Wipe")
	c.wipe()
	c.expect(step.Wiped{}, "Follow Seek")
	c.expect(c.offer(), "Unfollow Copy")
}

func TestATaskThatIsNearlyCurrentAsksNobody(t *testing.T) {
	dir := t.TempDir()
	closeAt(t, dir, 95_000)
	c := newCopier(t, dir)
	c.locate()
	c.expect(c.located(longLog, 0), "Follow")
}

func TestAFileIsCopiedOnlyIfThatIsLessWorkThanTheReplay(t *testing.T) {
	dir := t.TempDir()
	closeAt(t, dir, 70_000)
	c := newCopier(t, dir)
	c.expect(step.Stand{}, "Locate")
	c.expect(c.located(longLog, 0), "Follow Seek")
	large := c.offer()
	large.Rows = 50_000
	c.expect(large, "")
	c.wait(time.Second)
	c.expect(step.Tick{}, "Seek")
	c.expect(step.Offered{Store: "n"}, "")
	c.wait(2 * time.Second)
	c.expect(step.Tick{}, "Seek")
	c.expect(c.offer(), "Unfollow Copy")
}

func TestAReplayThatEndsFirstIgnoresTheOffer(t *testing.T) {
	c := newCopier(t, t.TempDir())
	c.locate()
	c.expect(c.located(longLog, 0), "Follow Seek")
	c.expect(passed(last[step.Follow](c.script).Feed, longLog.End, longLog.End, longLog.End), "Unfollow Commit")
	c.expect(c.offer(), "")
}

func TestFailedCopiesEndInAReplay(t *testing.T) {
	c := newCopier(t, t.TempDir())
	c.begin()
	c.expect(step.Copied{Err: errors.New("busy"), Busy: true}, "Locate")
	c.expect(c.located(longLog, 0), "Follow")
	c.wait(time.Second)
	c.expect(step.Tick{}, "Seek")
	for _, node := range []string{"a", "b", "c"} {
		if slices.Contains(last[step.Seek](c.script).Except, node) {
			t.Fatalf("it does not ask %s", node)
		}
		c.expect(step.Offered{Store: "n", Node: node, Offer: c.offer().Offer}, "Unfollow Copy")
		c.expect(step.Copied{Err: syscall.ENOSPC}, "Locate")
		c.step(c.located(longLog, 0))
		c.replaysFrom(0)
	}
	rig.Equal(t, len(c.work), 1)
	rig.Equal(t, c.task.Deadline(), record.EndOfTime)
}

func TestAStandbyThatIsPromotedKeepsItsCopy(t *testing.T) {
	for _, arrives := range []string{"before the fence", "while it locates", "later"} {
		t.Run(arrives, func(t *testing.T) {
			c := newCopier(t, t.TempDir())
			c.begin()
			c.expect(step.Own{}, "Fence")
			if arrives == "before the fence" {
				c.expect(c.arrival(), "")
			}
			c.expect(step.Fenced{}, "Locate")
			early := c.located(longLog, 0)
			if arrives == "while it locates" {
				c.expect(c.arrival(), "")
			}
			if arrives == "later" {
				c.expect(early, "")
				c.is(step.Restoring, longLog.End)
				c.expect(c.arrival(), "Locate")
			} else {
				c.expect(early, "Locate")
			}
			c.expect(c.located(record.Span{Stable: peersOffset, End: peersOffset}, 0), "Commit")
			rig.Equal(t, last[step.Commit](c.script).Replayed[log], peersOffset)
		})
	}
}

func TestACopyWaitsForAFlushAndACloseDoesNotWaitForACopy(t *testing.T) {
	c := newCopier(t, t.TempDir())
	c.expect(step.Stand{}, "Locate")
	c.expect(c.located(longLog, 0), "Follow Seek")
	c.step(passed(last[step.Follow](c.script).Feed, 10, longLog.End, longLog.End))
	c.expect(c.offer(), "Unfollow Copy")
	c.expect(c.arrival(), "Locate")
	l := c.located(longLog, 0)
	c.wait(30 * time.Second)
	c.expect(step.Tick{}, "Flush")
	flush := last[step.Flush](c.script)
	c.expect(l, "")
	c.expect(step.Flushed{Err: flush.Run()}, "Locate")
	c.step(c.located(longLog, 0))
	c.replaysFrom(peersOffset)

	c = newCopier(t, t.TempDir())
	c.begin()
	c.expect(step.Stop{}, "Done")
}

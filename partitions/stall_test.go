package partitions_test

import (
	"errors"
	"testing"
	"time"

	"github.com/levada-streams/levada/internal/model/kv"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/model/step"
	"github.com/levada-streams/levada/streams"
)

// An answer may wait in the mailbox of a frozen node, while compaction removes deletions that its copy has not seen.
func TestACopyThatStallsPastTheDeletionsIsRebuilt(t *testing.T) {
	stall, moved := 2*time.Hour.Milliseconds(), record.Span{Stable: 50, End: 50}
	t.Run("an owner hears of its commit late", func(t *testing.T) {
		dir := t.TempDir()
		s := counting(t, dir)
		s.step(fetched(s.start(), 0, 1, "a"))
		s.expect(step.Stop{}, "Commit")
		s.now += stall
		s.flushAfter(s.committed())
		if err := s.stores.Close(false); err != nil {
			t.Fatal(err)
		}
		s = counting(t, dir)
		s.now += stall
		s.expect(step.Stand{}, "Locate")
		s.expect(s.located(moved, 1), "Wipe")
	})
	t.Run("a standby hears late that it has caught up", func(t *testing.T) {
		s := counting(t, t.TempDir())
		feed := s.stand(record.Span{Stable: 8, End: 8}, 0)
		s.step(passed(feed, 8, 8, 8))
		s.now += stall
		s.flushAfter(step.Tick{})
		s.expect(passed(feed, 8, 8, 8), "Unfollow Locate")
		s.expect(s.located(moved, 0), "Wipe")
	})
	t.Run("a global table hears late that it has caught up", func(t *testing.T) {
		top := streams.NewTopology()
		streams.ReadGlobalTable(top, "g", streams.Topic[string, string]{Name: "in"})
		s := newScript(t, top, t.TempDir(), 1<<20)
		s.expect(step.Stand{}, "Locate")
		s.expect(step.Located{ID: last[step.Locate](s).ID, Logs: map[string]step.Log{"in": {Tombstones: time.Hour}}}, "Follow")
		feed := last[step.Follow](s).Feed
		s.now += stall
		s.expect(fetched(feed, 0, 0), "Unfollow Done")
		if err := last[step.Done](s).Err; !errors.Is(err, kv.ErrClosed) {
			t.Fatalf("the task ended with %v, and not so as to be replaced", err)
		}
	})
	t.Run("an owner is cut off halfway through its restore", func(t *testing.T) {
		s := counting(t, t.TempDir())
		s.locate()
		s.expect(s.located(moved, 0), "Follow")
		feed := last[step.Follow](s).Feed
		s.step(passed(feed, 8, 50, 50))
		s.now += stall
		s.flushAfter(step.Tick{})
		s.expect(passed(feed, 50, 50, 50), "Unfollow Locate")
		s.expect(s.located(moved, 0), "Wipe")
	})
}

func TestATaskChecksWhereItsReplayEndedBeforeItRuns(t *testing.T) {
	s := counting(t, t.TempDir())
	s.locate()
	s.expect(s.located(record.Span{Stable: 8, End: 8}, 0), "Follow")
	s.expect(passed(last[step.Follow](s).Feed, 8, 8, 8), "Unfollow Commit")
	if c := last[step.Commit](s); len(c.Replayed) != 1 || c.Replayed[log] != 8 || len(c.Outputs) != 1 || c.Outputs[0].Partition != log {
		t.Fatalf("the commit checks %v and writes %v", c.Replayed, c.Outputs)
	}
	if phase := s.task.Status().Phase; phase != step.Restoring {
		t.Fatalf("the task is %s, and so answers queries", phase)
	}
	s.expect(s.committed(), "WriteMarks")
}

package partitions_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/model/step"
	"github.com/levada-streams/levada/streams"
)

func withFetchGap(s *step.Setup) { s.FetchGap = 5 * time.Second }

// located answers the last Locate. The log is the store's, and committed is the owner's offset on the input.
func (s *script) located(span record.Span, committed int64) step.Located {
	l := step.Located{
		ID:    last[step.Locate](s).ID,
		Logs:  map[string]step.Log{log.Topic: {Tombstones: time.Hour}, input.Topic: {Tombstones: time.Hour}},
		Spans: map[record.Partition]record.Span{log: span, input: span},
	}
	l.Offsets = map[record.Partition]record.Offset{input: {Next: committed, Metadata: step.Metadata{}.Encode()}}
	return l
}

// stand opens a standby, and returns its feed.
func (s *script) stand(span record.Span, committed int64) int {
	s.t.Helper()
	s.expect(step.Stand{}, "Locate")
	s.expect(s.located(span, committed), "Follow")
	return last[step.Follow](s).Feed
}

// passed is a fetch from the changelog that brings only markers.
func passed(feed int, next, stable, end int64) step.Fetched {
	return step.Fetched{Feed: feed, Fetched: record.Fetched{Partition: log, Next: next, Span: record.Span{Stable: stable, End: end}}}
}

func (s *script) is(phase step.Phase, lag int64) {
	s.t.Helper()
	if got := s.task.Status(); got.Phase != phase || got.Lag != lag {
		s.t.Fatalf("the task is %s with a lag of %d, want %s and %d", got.Phase, got.Lag, phase, lag)
	}
}

func (s *script) settled(want bool) {
	s.t.Helper()
	if got := s.task.Status().Settled; got != want {
		s.t.Fatalf("Settled is %v", got)
	}
}

// flushAfter steps the task, and completes the flush that it may ask for.
func (s *script) flushAfter(e step.Event) {
	if s.step(e); last[step.Flush](s).Run != nil {
		s.step(step.Flushed{Err: last[step.Flush](s).Run()})
	}
}

func TestAStandbysLagIsWhatItCouldRead(t *testing.T) {
	top := streams.NewTopology()
	streams.Count(streams.ReadStream(top, streams.Topic[string, string]{Name: "in"}), "n")
	s := newScript(t, top, t.TempDir(), 1<<20, withFetchGap)
	feed := s.stand(record.Span{Stable: 8, End: 20}, 0)
	s.is(step.Standby, 8)
	s.step(passed(feed, 4, 16, 30))
	if s.is(step.Standby, 12); s.task.Status().Restored != 0.25 {
		t.Errorf("after 4 offsets of 16 the status is %+v", s.task.Status())
	}
	s.step(passed(feed, 16, 16, 40))
	if s.is(step.Standby, 0); s.task.Status().Restored != 1 {
		t.Errorf("when it has caught up the status is %+v", s.task.Status())
	}

	s.wait(5 * time.Second)
	s.step(step.Tick{})
	s.is(step.Standby, -1) // Kafka is silent
	s.wait(25 * time.Second)
	s.flushAfter(passed(feed, 16, 16, 40))
	s.is(step.Standby, 0)
}

func TestAStandbyFlushesWhenItStops(t *testing.T) {
	dir := t.TempDir()
	s := counting(t, dir)
	s.step(passed(s.stand(record.Span{Stable: 8, End: 8}, 0), 8, 8, 8))
	s.settled(false)
	s.expect(step.Stop{}, "Unfollow Flush")
	flush := last[step.Flush](s)
	s.settled(true)
	s.expect(step.Own{}, "") // too late
	s.expect(step.Flushed{Err: flush.Run()}, "Done")
	if err := s.stores.Close(false); err != nil {
		t.Fatal(err)
	}
	s = counting(t, dir)
	if s.stand(record.Span{Stable: 9, End: 9}, 0); last[step.Follow](s).From != 8 {
		t.Errorf("the next one asks for %+v", s.work)
	}
}

func TestAStandbyThatFollowsForDaysIsPromotedWithoutARebuild(t *testing.T) {
	for name, c := range map[string]struct{ pace, behind int64 }{"the owner is idle": {0, 0}, "the owner is always ahead": {10, 5}} {
		t.Run(name, func(t *testing.T) {
			s, next := counting(t, t.TempDir()), int64(8)
			feed := s.stand(record.Span{Stable: next, End: next}, 0)
			for range 2 * 24 * 6 {
				s.now, next = s.now+10*60_000, next+c.pace
				s.step(passed(feed, next, next+c.behind, next+c.behind))
			}
			s.expect(step.Own{}, "Unfollow Fence")
			s.expect(step.Fenced{}, "Locate")
			s.expect(s.located(record.Span{Stable: next + 50, End: next + 60}, 0), "Follow")
			s.is(step.Restoring, 60) // an owner must see the end
		})
	}
}

func TestAStandbyThatFallsTooFarBehindIsRebuilt(t *testing.T) {
	t.Run("it slept past the deletions", func(t *testing.T) {
		s := counting(t, t.TempDir())
		feed := s.stand(record.Span{Stable: 8, End: 8}, 0)
		s.step(passed(feed, 8, 8, 8))
		s.now += 30_000
		s.flushAfter(step.Tick{})
		s.now += time.Hour.Milliseconds()
		s.expect(passed(feed, 50, 50, 50), "Unfollow Locate")
		s.expect(s.located(record.Span{Stable: 50, End: 50}, 0), "Wipe")
	})
	t.Run("it slept on the answer that said that it was up to date", func(t *testing.T) {
		dir := t.TempDir()
		closeAt(t, dir, 8)
		s := counting(t, dir)
		s.expect(step.Stand{}, "Locate")
		s.now += 2 * time.Hour.Milliseconds()
		s.expect(s.located(record.Span{Stable: 9, End: 9}, 0), "Follow")
		s.expect(passed(last[step.Follow](s).Feed, 50, 50, 50), "Unfollow Locate")
		s.expect(s.located(record.Span{Stable: 50, End: 50}, 0), "Wipe")
	})
	t.Run("its copy grew too old while it caught up", func(t *testing.T) {
		dir := t.TempDir()
		closeAt(t, dir, 8)
		s := counting(t, dir)
		s.now += 50 * time.Minute.Milliseconds()
		feed := s.stand(record.Span{Stable: 50, End: 50}, 0)
		s.now += 20 * time.Minute.Milliseconds()
		s.expect(passed(feed, 20, 50, 50), "Unfollow Locate")
		s.expect(s.located(record.Span{Stable: 50, End: 50}, 0), "Wipe")
	})
	t.Run("it slept on a fetch, which dates its copy", func(t *testing.T) {
		s := counting(t, t.TempDir())
		old := passed(s.stand(record.Span{Stable: 8, End: 8}, 0), 8, 8, 8)
		old.Asked, s.now = s.now, s.now+50*time.Minute.Milliseconds()
		s.flushAfter(old)
		s.now += 20 * time.Minute.Milliseconds()
		s.flushAfter(step.Own{})
		s.expect(step.Fenced{}, "Locate")
		s.expect(s.located(record.Span{Stable: 50, End: 50}, 0), "Wipe")
	})
	t.Run("the owner has purged the log", func(t *testing.T) {
		dir := t.TempDir()
		closeAfterOneRecord(t, dir)
		s := counting(t, dir) // a feed that is out of range fails, and its task is replaced
		s.expect(step.Stand{}, "Locate")
		s.expect(s.located(record.Span{Start: 5, Stable: 9, End: 9}, 0), "Wipe")
		s.wipe()
		if s.expect(step.Wiped{}, "Follow"); last[step.Follow](s).From != 5 || s.visible("a") {
			t.Errorf("it asks for %+v", s.work)
		}
	})
}

// closeAt leaves a standby's files in dir, up to date at an offset.
func closeAt(t *testing.T, dir string, next int64) {
	s := counting(t, dir)
	s.step(passed(s.stand(record.Span{Stable: next, End: next}, 0), next, next, next))
	s.flushAfter(step.Stop{})
	if err := s.stores.Close(false); err != nil {
		t.Fatal(err)
	}
}

func (s *script) wipe() {
	if err := s.stores.Wipe("n"); err != nil {
		s.t.Fatal(err)
	}
}

func TestAnswersToAStandbyDoNotGetPastTheFence(t *testing.T) {
	t.Run("Located", func(t *testing.T) {
		s := counting(t, t.TempDir())
		s.expect(step.Stand{}, "Locate")
		late := s.located(record.Span{Stable: 9, End: 9}, 0)
		s.expect(step.Own{}, "Fence")
		s.expect(late, "")
		s.expect(step.Fenced{}, "Locate")
		s.expect(late, "")
	})
	t.Run("Wiped", func(t *testing.T) {
		dir := t.TempDir()
		closeAfterOneRecord(t, dir)
		s := counting(t, dir)
		s.expect(step.Stand{}, "Locate")
		s.expect(s.located(record.Span{Start: 5, Stable: 9, End: 9}, 0), "Wipe")
		s.wipe()
		s.expect(step.Own{}, "Fence")
		s.expect(step.Wiped{}, "")
		s.expect(step.Fenced{}, "Locate")
		s.expect(s.located(record.Span{Start: 5, Stable: 9, End: 9}, 5), "Follow")
	})
	t.Run("Fetched", func(t *testing.T) {
		s := counting(t, t.TempDir())
		feed := s.stand(record.Span{Stable: 9, End: 9}, 0)
		s.expect(step.Own{}, "Unfollow Fence")
		s.expect(passed(feed, 9, 9, 9), "")
		s.is(step.Restoring, -1)
	})
}

func TestATaskIsSettledOnceNothingMoreCanBeWritten(t *testing.T) {
	t.Run("running", func(t *testing.T) {
		s := counting(t, t.TempDir())
		s.step(fetched(s.start(), 0, 1, "a"))
		s.expect(step.Stop{}, "Commit")
		s.settled(false)
		s.expect(s.committed(), "Unfollow WriteMarks Flush")
		s.settled(false)
		s.expect(step.Marked{}, "")
		s.settled(true)
	})
	t.Run("enrolling", func(t *testing.T) {
		s := counting(t, t.TempDir())
		s.expect(s.locate(), "Commit")
		s.expect(step.Stop{}, "")
		s.settled(false)
		s.expect(s.committed(), "Flush")
		s.settled(true)
	})
	t.Run("withdrawing the last closing mark", func(t *testing.T) {
		s := counting(t, t.TempDir())
		s.expect(s.locate(), "Commit")
		s.expect(s.committed(), "WriteMarks")
		s.expect(step.Stop{}, "Flush")
		s.expect(step.Flushed{Err: last[step.Flush](s).Run()}, "")
		if s.expect(step.Marked{}, "WriteMarks"); last[step.WriteMarks](s).Marks[input].Closed == nil {
			t.Errorf("it leaves the mark %+v", s.work)
		}
		s.settled(false)
		s.expect(step.Marked{}, "Done")
	})
}

func sourceTable(t *testing.T, ttl time.Duration) *script {
	top := streams.NewTopology()
	streams.ReadTable(top, "n", streams.Topic[string, string]{Name: "in"})
	top.Configure("n", streams.StoreOptions{Changelog: streams.RestoreFromSource, TTL: ttl})
	return newScript(t, top, t.TempDir(), 1<<20, withFetchGap)
}

func TestAStandbyOfASourceTableFollowsTheOwnersOffset(t *testing.T) {
	s, span := sourceTable(t, 0), record.Span{Stable: 3, End: 3}
	s.expect(fetched(s.stand(span, 1), 0, 3, "a", "b", "c"), "Unfollow")
	if !s.visible("a") || s.visible("b") {
		t.Fatal("it does not hold just what the owner has committed")
	}
	for range 10 {
		s.wait(time.Second)
		s.expect(step.Tick{}, "Locate")
		s.is(step.Standby, 0)
		s.expect(s.located(span, 1), "")
	}
	s.wait(time.Second)
	s.expect(step.Tick{}, "Locate")
	s.expect(s.located(span, 2), "Follow")
	s.is(step.Standby, 1)
	follow := last[step.Follow](s)
	if s.expect(fetched(follow.Feed, follow.From, 3, "b", "c"), "Unfollow"); !s.visible("b") || s.visible("c") {
		t.Fatal("it does not hold just what the owner has committed since")
	}

	s.wait(time.Second)
	s.expect(step.Tick{}, "Locate")
	late := s.located(span, 3)
	s.expect(step.Own{}, "Fence")
	s.expect(late, "")
	s.expect(step.Fenced{}, "Locate")
	s.expect(s.located(span, 2), "Commit")
}

func TestAStandbyOfASourceTableIsRebuiltIfTheTopicHasMovedOn(t *testing.T) {
	s := sourceTable(t, 0)
	s.step(fetched(s.stand(record.Span{Stable: 1, End: 1}, 1), 0, 1, "a"))
	s.wait(time.Second)
	s.expect(step.Tick{}, "Locate")
	purged := record.Span{Start: 5, Stable: 9, End: 9}
	s.expect(s.located(purged, 9), "Locate")
	s.expect(s.located(purged, 9), "Wipe")
}

func TestAStandbyOfASourceTableExpiresRowsByTheOwnersTime(t *testing.T) {
	s, span := sourceTable(t, time.Minute), record.Span{Stable: 2, End: 2}
	s.step(fetched(s.stand(span, 2), 0, 2, "a", "b"))
	s.wait(time.Second)
	s.expect(step.Tick{}, "Locate")
	l := s.located(span, 2)
	l.Offsets[input] = record.Offset{Next: 2, Metadata: step.Metadata{Times: step.Times{Clocks: map[string]int64{"n": 60_000}}}.Encode()}
	if s.step(l); s.visible("a") || !s.visible("b") {
		t.Errorf("a minute after the first row, it is kept: %v, and the second: %v", s.visible("a"), s.visible("b"))
	}
}

func TestResizeChangesWhatATaskReadsAheadAndHolds(t *testing.T) {
	s := counting(t, t.TempDir())
	feed := s.start()
	before := last[step.Follow](s).Credit
	if s.expect(step.Resize{Memory: 64 << 20}, "Credit"); last[step.Credit](s).Bytes != 63*before {
		t.Errorf("with 64 times the memory, %d bytes of credit are followed by %+v", before, s.work)
	}
	keys := make([]string, 10_000)
	for i := range keys {
		keys[i] = fmt.Sprint(i)
	}
	s.expect(fetched(feed, 0, 10_000, keys...), "Credit")

	s.expect(step.Resize{Memory: 256 << 10}, "Commit")
	s.flushAfter(s.committed())
	if u := s.stores.Usage(); u.Uncommitted+u.Unflushed+u.Cached > 256<<10 || !s.visible("0") {
		t.Errorf("the stores hold %+v", u)
	}
	s.expect(fetched(feed, 10_000, 10_001, "a"), "") // the credit is withheld
}

func TestInputIsLostOnlyOnceItsOffsetHasBeenConfirmed(t *testing.T) {
	s := counting(t, t.TempDir())
	s.expect(step.Own{}, "Fence")
	s.expect(step.Fenced{}, "Locate")
	s.expect(s.located(record.Span{Start: 5, Stable: 9, End: 9}, 2), "Commit")
	if c := last[step.Commit](s); len(c.Outputs) > 0 || c.Offsets[input].Next != 2 || c.Resumed[input] != c.Offsets[input] {
		t.Errorf("it commits %+v", c)
	}
	if s.expect(step.Committed{}, "Done"); !strings.Contains(fmt.Sprint(last[step.Done](s).Err), "offsets 2 to 4") {
		t.Errorf("it ends with %v", last[step.Done](s).Err)
	}
}

func TestARestoreNamesTheTransactionThatHoldsItUp(t *testing.T) {
	s := counting(t, t.TempDir())
	s.expect(step.Own{}, "Fence")
	s.expect(step.Fenced{}, "Locate")
	s.expect(s.located(record.Span{Stable: 4, End: 9}, 0), "Follow")
	stuck := passed(last[step.Follow](s).Feed, 4, 4, 9)
	s.expect(stuck, "")
	s.now += 3000
	s.expect(stuck, "Inquire")
	s.step(step.Inquired{Inquire: last[step.Inquire](s), Whose: "producer 8"})
	if got, want := s.task.Status().Waiting, log.String()+" has an open transaction at offset 4, of producer 8"; got != want {
		t.Errorf("it waits for %q, want %q", got, want)
	}
}

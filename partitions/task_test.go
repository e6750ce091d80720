package partitions_test

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/kv"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/model/step"
	"github.com/levada-streams/levada/partitions"
	"github.com/levada-streams/levada/partitions/supervisor"
	"github.com/levada-streams/levada/state"
	"github.com/levada-streams/levada/streams"
)

var (
	input = record.Partition{Topic: "in"}
	log   = record.Partition{Topic: "app-n-changelog"}
)

// script steps one task by hand, and checks each piece of work that it asks for.
type script struct {
	t      *testing.T
	task   *partitions.Task
	stores kv.Set
	now    int64
	work   []step.Work
}

func counting(t *testing.T, dir string) *script {
	top := streams.NewTopology()
	streams.Count(streams.ReadStream(top, streams.Topic[string, string]{Name: "in"}), "n").To(streams.Topic[string, int64]{Name: "out"})
	return newScript(t, top, dir, 1<<20)
}

func newScript(t *testing.T, top *streams.Topology, dir string, memory int64, changes ...func(*step.Setup)) *script {
	g, err := graph.Of(top)
	if err != nil {
		t.Fatal(err)
	}
	facts := graph.Facts{Partitions: map[string]int{"in": 1, "other": 1}}
	manifest, err := g.Reconcile(graph.Manifest{}, facts)
	if err != nil {
		t.Fatal(err)
	}
	plan := g.Plan("app", manifest, facts)
	plan.Partitions["out"] = 1
	s := &script{t: t, now: 1e12}
	if s.stores, err = state.Open(plan.Specs(plan.Stages[0], 0, dir)); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = s.stores.Close(false) })
	setup := step.Setup{
		Plan: plan, Stage: plan.Stages[0], Stores: s.stores, Context: t.Context(), Logger: slog.New(slog.DiscardHandler), Memory: memory,
	}
	for _, change := range changes {
		change(&setup)
	}
	s.task = partitions.New(setup)
	return s
}

func (s *script) step(e step.Event) string {
	s.work = s.task.Step(s.now, e)
	var names []string
	for _, w := range s.work {
		names = append(names, strings.TrimPrefix(fmt.Sprintf("%T", w), "step."))
	}
	return strings.Join(names, " ")
}

func (s *script) expect(e step.Event, want string) {
	s.t.Helper()
	if got := s.step(e); got != want {
		s.t.Fatalf("after %T the work is %q, want %q: %+v", e, got, want, s.work)
	}
}

func last[W step.Work](s *script) (w W) {
	for _, work := range s.work {
		if found, ok := work.(W); ok {
			w = found
		}
	}
	return w
}

// locate fences, and returns an answer to complete.
func (s *script) locate() step.Located {
	s.t.Helper()
	s.expect(step.Own{}, "Fence")
	s.expect(step.Fenced{}, "Locate")
	return step.Located{ID: last[step.Locate](s).ID, Logs: map[string]step.Log{log.Topic: {Tombstones: time.Hour}}}
}

// start opens a new task, and returns its first input's feed.
func (s *script) start() int {
	s.t.Helper()
	s.expect(s.locate(), "Commit")
	s.expect(s.committed(), "WriteMarks")
	s.step(step.Marked{})
	return s.work[0].(step.Follow).Feed
}

func fetched(feed int, from, end int64, keys ...string) step.Fetched {
	f := record.Fetched{Partition: input, Batch: record.NewBatch(0), Next: from + int64(len(keys)), Span: record.Span{Stable: end, End: end}}
	for i, key := range keys {
		f.Batch.Append(&record.Record{Offset: from + int64(i), Time: (from + int64(i)) * 1000, Key: []byte(key), Value: []byte{}})
	}
	return step.Fetched{Feed: feed, Fetched: f}
}

func (s *script) committed() step.Committed {
	return step.Committed{Written: []record.Written{{First: 1, Next: 1}, {First: 1, Next: 1}}}
}

func (s *script) wait(want time.Duration) {
	s.t.Helper()
	if got := time.Duration(s.task.Deadline()-s.now) * time.Millisecond; got != want {
		s.t.Fatalf("the task wants to wake in %v, not %v", got, want)
	}
	s.now = s.task.Deadline()
}

func (s *script) visible(key string) bool {
	value, err := s.stores.Store("n").Committed().Get(kv.Plain, []byte(key))
	if err != nil {
		s.t.Fatal(err)
	}
	return value != nil
}

func TestStateFollowsTheCommitAndAnIdleTaskRecommitsWithinAMinute(t *testing.T) {
	s := counting(t, t.TempDir())
	feed := s.start()
	s.expect(fetched(feed, 0, 1, "a"), "Credit")
	s.wait(31 * time.Millisecond)
	s.expect(step.Tick{}, "Commit")
	s.expect(fetched(feed, 1, 2, "b"), "Credit") // the next interval runs meanwhile
	if s.visible("a") {
		t.Error("a write is visible before its commit")
	}
	s.expect(s.committed(), "")
	if !s.visible("a") || s.visible("b") {
		t.Error("the committed data is not that of the first interval")
	}

	s.wait(31 * time.Millisecond)
	s.expect(step.Tick{}, "Commit")
	s.expect(s.committed(), "")
	s.wait(29969 * time.Millisecond)
	s.expect(step.Tick{}, "Flush")
	s.expect(step.Flushed{Err: last[step.Flush](s).Run()}, "")
	s.wait(40*time.Second - 29969*time.Millisecond)
	s.expect(step.Tick{}, "Commit")
}

func TestATaskThatIsFarBehindCommitsOnceASecond(t *testing.T) {
	s := counting(t, t.TempDir())
	feed := s.start()
	s.step(fetched(feed, 0, 1e6, "a"))
	s.wait(31 * time.Millisecond) // but its first result comes soon
	s.expect(step.Tick{}, "Commit")
	s.step(s.committed())
	s.step(fetched(feed, 1, 1e6, "a"))
	s.wait(time.Second)
}

// closeAfterOneRecord leaves a checkpoint at changelog offset 1 in dir.
func closeAfterOneRecord(t *testing.T, dir string) record.Offset {
	s := counting(t, dir)
	s.step(fetched(s.start(), 0, 1, "a"))
	s.expect(step.Stop{}, "Commit")
	s.expect(s.committed(), "Unfollow WriteMarks Flush")
	closed, flush := *last[step.WriteMarks](s).Marks[input].Closed, last[step.Flush](s)
	s.expect(step.Marked{}, "")
	s.expect(step.Flushed{Err: flush.Run()}, "Done")
	if err := errors.Join(last[step.Done](s).Err, s.stores.Close(false)); err != nil {
		t.Fatal(err)
	}
	return closed
}

func TestWhenALocalCopyIsRebuilt(t *testing.T) {
	for name, c := range map[string]struct {
		age  time.Duration
		span record.Span
		id   record.TopicID
		want string
	}{
		"it lacks the tail":              {time.Minute, record.Span{End: 9}, record.TopicID{}, "Follow"},
		"it is old and lacks nothing":    {2 * time.Hour, record.Span{End: 2}, record.TopicID{}, "Follow"},
		"it may have missed a tombstone": {2 * time.Hour, record.Span{End: 9}, record.TopicID{}, "Wipe"},
		"it is ahead of another topic":   {0, record.Span{}, record.TopicID{7}, "Wipe"},
		"it is behind the log's start":   {0, record.Span{Start: 5, End: 9}, record.TopicID{}, "Wipe"},
		"it is of another topic":         {0, record.Span{End: 9}, record.TopicID{7}, "Wipe"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			offset := closeAfterOneRecord(t, dir)
			offset.Metadata = step.Metadata{}.Encode() // so that only the file says how far the log reaches
			s := counting(t, dir)
			s.now += c.age.Milliseconds()
			l := s.locate()
			l.Offsets, l.Spans = map[record.Partition]record.Offset{input: offset}, map[record.Partition]record.Span{input: {End: 1}, log: c.span}
			l.Logs[log.Topic] = step.Log{ID: c.id, Tombstones: time.Hour}
			s.expect(l, c.want)
		})
	}
}

func TestAChangelogThatHasLostItsEndEndsTheRunUntilTheUserGoesOn(t *testing.T) {
	dir := t.TempDir()
	offset := closeAfterOneRecord(t, dir)
	for _, owner := range []bool{false, true} {
		for _, skip := range []bool{false, true} {
			top := streams.NewTopology()
			streams.Count(streams.ReadStream(top, streams.Topic[string, string]{Name: "in"}), "n")
			s := newScript(t, top, dir, 1<<20, func(s *step.Setup) { s.SkipLost = skip })
			if owner {
				s.locate()
			} else {
				s.expect(step.Stand{}, "Locate")
			}
			l := s.located(record.Span{}, offset.Next)
			if l.Spans[input] = (record.Span{End: 1}); skip {
				s.expect(l, "Wipe")
			} else {
				s.expect(l, "Done")
				fatal, ok := errors.AsType[step.FatalError](last[step.Done](s).Err)
				if !ok || !strings.Contains(fatal.Error(), "lost offsets 0 to 0 of "+log.String()) {
					t.Errorf("the task ended with %v", last[step.Done](s).Err)
				}
			}
			if err := s.stores.Close(false); err != nil {
				t.Fatal(err)
			}
		}
	}
}

func TestExpiredOffsetsNeverMeanFromTheStart(t *testing.T) {
	closed := closeAfterOneRecord(t, t.TempDir())
	metadata, _ := step.ParseMetadata(closed.Metadata)
	metadata.Logs = nil // or the task would look for its changelog
	closed.Metadata = metadata.Encode()
	s := counting(t, t.TempDir())
	l := s.locate()
	l.Marks, l.Spans = map[record.Partition]step.Mark{input: {Closed: &closed}}, map[record.Partition]record.Span{input: {End: 5}}
	s.expect(l, "Commit")
	if got := last[step.Commit](s).Offsets[input]; got != closed {
		t.Errorf("after a clean close the task starts at %v, want %v", got, closed)
	}

	s = counting(t, t.TempDir())
	l = s.locate()
	l.Marks = map[record.Partition]step.Mark{input: {}}
	s.expect(l, "Done")
	if err := last[step.Done](s).Err; !errors.As(err, new(step.FatalError)) || !strings.Contains(err.Error(), "twice") {
		t.Errorf("after a crash the task ends with %v", err)
	}
}

func TestOpenWindowsStayWithinMemoryWhenOneInputRacesAhead(t *testing.T) {
	const memory = 256 << 10
	top := streams.NewTopology()
	both := streams.ReadMerged(top, streams.Topic[string, string]{Name: "in"}, streams.Topic[string, string]{Name: "other"})
	streams.CountWindows(both, "n", streams.Tumbling(time.Minute).Final())
	s := newScript(t, top, t.TempDir(), memory)
	feed := s.start()

	for from := int64(0); from < 20_000; from += 100 {
		keys := make([]string, 100)
		for i := range keys {
			keys[i] = fmt.Sprint(i)
		}
		for events := []step.Event{fetched(feed, from, from+100, keys...)}; len(events) > 0; events = events[1:] {
			s.step(events[0])
			if u := s.stores.Usage(); u.Uncommitted+u.Unflushed+u.Cached > memory*3/4 {
				t.Fatalf("at offset %d the stores hold %+v", from, u)
			}
			for _, work := range s.work {
				switch w := work.(type) {
				case step.Commit:
					events = append(events, s.committed())
				case step.Flush:
					events = append(events, step.Flushed{Err: w.Run()})
				case step.Survey:
					ends := map[record.Partition]int64{input: from + 100}
					events = append(events, step.Surveyed{ID: w.ID, Before: ends, After: ends})
				}
			}
		}
	}
	status := s.task.Status()
	if status.Counters[graph.Processed] != 20_000 || status.Waiting != "event time waits for other/0" {
		t.Errorf("the status is %+v", status)
	}
}

func TestEventTimeDoesNotWaitForAnOnlyInput(t *testing.T) {
	top := streams.NewTopology()
	streams.CountWindows(streams.ReadStream(top, streams.Topic[string, string]{Name: "in"}), "n", streams.Tumbling(time.Minute).Final())
	s := newScript(t, top, t.TempDir(), 1<<20)
	s.step(fetched(s.start(), 0, 2, "a", "b"))
	if status := s.task.Status(); status.Counters[graph.Processed] != 2 || status.Lag != 0 || status.Waiting != "" {
		t.Errorf("the status is %+v", status)
	}
}

func TestAnOwnerFencesALaneThatOnlyItsSecondLookAtTheOffsetsShows(t *testing.T) {
	reads, fenced := 0, []string{}
	request := step.Locate{Owner: true, Inputs: []step.Input{{Partition: input}}}
	layout, setup := &step.Layout{Plan: new(graph.Plan)}, &step.Setup{Stage: new(graph.Stage)}
	found, err := supervisor.Locate(layout, setup, request).Run(func(r step.Request) error {
		switch r := r.(type) {
		case *step.FenceLane:
			fenced = append(fenced, r.Name)
		case *step.ReadOffsets:
			lane := []string{"former", "live"}[min(reads, 1)]
			reads++
			r.Offsets = map[record.Partition]record.Offset{input: {Next: int64(reads), Metadata: step.WithLane(step.Metadata{}.Encode(), lane)}}
		}
		return nil
	})
	if err != nil || !slices.Equal(fenced, []string{"former", "live"}) || found.Offsets[input].Next != 3 {
		t.Errorf("it fenced %v, and resumes from read %d: %v", fenced, found.Offsets[input].Next, err)
	}
}

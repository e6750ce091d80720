package partitions_test

import (
	"strings"
	"testing"
	"time"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/model/step"
	"github.com/levada-streams/levada/streams"
)

// windowing counts by the minute. Its input is idle after 10 s, and time then follows the clock.
func windowing(t *testing.T, memory int64, changes ...func(*step.Setup)) *script {
	top := streams.NewTopology()
	top.ConfigureTime(streams.TimeOptions{IdleAfter: 10 * time.Second, AdvanceWhenIdle: true})
	streams.CountWindows(streams.ReadStream(top, streams.Topic[string, string]{Name: "in"}), "n", streams.Tumbling(time.Minute).Final())
	return newScript(t, top, t.TempDir(), memory, changes...)
}

// hearNothing passes seconds in which each fetch finds the input at its end.
func (s *script) hearNothing(feed int, end int64, seconds int) {
	for range seconds {
		s.now += 1000
		s.step(fetched(feed, end, end))
	}
}

func (s *script) expectIdle(want bool) {
	s.t.Helper()
	if idle := s.task.Idle(); idle != want {
		s.t.Fatalf("the input is idle: %v, want %v", idle, want)
	}
}

// settle answers commits and flushes until the task asks for none, and returns the last committed time of its windows.
func (s *script) settle(e step.Event) (at int64) {
	for events := []step.Event{e}; len(events) > 0; events = events[1:] {
		s.step(events[0])
		for _, work := range s.work {
			switch w := work.(type) {
			case step.Commit:
				metadata, _ := step.ParseMetadata(w.Offsets[input].Metadata)
				at, events = metadata.Clocks["n"], append(events, s.committed())
			case step.Flush:
				events = append(events, step.Flushed{Err: w.Run()})
			}
		}
	}
	return at
}

func TestAnInputWithRecordsInItsQueueIsNotIdle(t *testing.T) {
	s := windowing(t, 1) // so that each record waits for a commit
	feed := s.start()
	s.step(fetched(feed, 0, 4, "a", "b", "c", "d"))
	s.hearNothing(feed, 4, 15)
	s.settle(s.committed())
	s.expectIdle(false)
	s.hearNothing(feed, 4, 1)
	s.expectIdle(true)
}

func TestAnOutageIsNotSilence(t *testing.T) {
	s := windowing(t, 1<<20, func(setup *step.Setup) { setup.FetchGap = 3 * time.Second })
	feed := s.start()
	s.step(fetched(feed, 0, 1, "a"))
	s.now += 60_000
	s.settle(fetched(feed, 1, 1))
	s.expectIdle(false)

	var at int64
	pass := func(seconds int, e func() step.Event) {
		for range seconds {
			s.now += 1000
			at = max(at, s.settle(e()))
		}
	}
	quiet := func() step.Event { return fetched(feed, 1, 1) }
	pass(12, quiet)
	pass(600, func() step.Event { return step.Tick{} })
	if at != 5000 {
		t.Fatalf("after 2 s of idleness and an outage, which shows after 3 s, the time is %d", at)
	}
	pass(13, quiet)
	if at != 7000 {
		t.Fatalf("after 2 s more of idleness the time is %d", at)
	}
}

func TestTheSwitchToForwardingKeepsTheOperatorsTimes(t *testing.T) {
	s := windowing(t, 1<<20, func(setup *step.Setup) {
		g, facts := setup.Plan.Graph, graph.Facts{Partitions: map[string]int{"in": 1}}
		direct, _ := g.Reconcile(graph.Manifest{}, facts)
		facts.Misplaced = map[string]bool{"in": true}
		forwarded, _ := g.Reconcile(direct, facts)
		setup.Plan = g.Plan("app", forwarded, facts)
		_, setup.Stage = setup.Plan.StageOf("n")
	})
	l := s.locate()
	l.Offsets = map[record.Partition]record.Offset{input: {Metadata: step.Metadata{Times: step.Times{Clocks: map[string]int64{"n": 90_000}}}.Encode()}}
	s.expect(l, "Commit")
	// The forwarding task may overwrite the old offset's notes before this one commits again.
	metadata, err := step.ParseMetadata(last[step.Commit](s).Offsets[record.Partition{Topic: "app-in-forward"}].Metadata)
	if err != nil || metadata.Clocks["n"] != 90_000 {
		t.Errorf("the new input starts with %+v, %v", metadata, err)
	}
}

func TestAJobWhoseTimeHasEndedReadsNoMore(t *testing.T) {
	for end, want := range map[int64]string{5: "WriteMarks", 6: "Done"} {
		s := windowing(t, 1<<20, func(setup *step.Setup) {
			setup.Run = &step.Run{Ends: map[record.Partition]int64{input: end}, EndTime: true}
		})
		l := s.locate()
		l.Offsets = map[record.Partition]record.Offset{input: {Next: 5, Metadata: step.Metadata{Time: new(record.EndOfTime)}.Encode()}}
		l.Spans = map[record.Partition]record.Span{input: {Stable: end, End: end}}
		s.expect(l, "Commit")
		s.expect(s.committed(), want)
		if err := last[step.Done](s).Err; want == "Done" && !strings.Contains(err.Error(), "time cannot go back") {
			t.Errorf("with new input the task ends with %v", err)
		}
	}
}

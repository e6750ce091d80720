package partitions_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/model/step"
	"github.com/levada-streams/levada/streams"
)

// finding completes the answer to the last Locate with the input's offset and the changelog's end.
func (s *script) finding(offset record.Offset, end int64) step.Located {
	return step.Located{
		ID: last[step.Locate](s).ID, Logs: map[string]step.Log{log.Topic: {Tombstones: time.Hour}},
		Offsets: map[record.Partition]record.Offset{input: offset}, Spans: map[record.Partition]record.Span{input: {End: 1}, log: {End: end}},
	}
}

func TestTheLostEndOfAChangelogIsFoundByANodeWithNoFile(t *testing.T) {
	offset := closeAfterOneRecord(t, t.TempDir())
	s := counting(t, t.TempDir())
	s.locate()
	for range 30 {
		s.expect(s.finding(offset, 2), "")
		s.wait(time.Second)
		s.expect(step.Tick{}, "Locate")
	}
	s.expect(s.finding(offset, 2), "Done")
	if err := last[step.Done](s).Err; !errors.As(err, new(step.FatalError)) || !strings.Contains(err.Error(), "lost offsets 2 to 2 of "+log.String()) {
		t.Errorf("the task ended with %v", err)
	}
}

func TestAnOldEndFromADeposedLeaderIsNoLoss(t *testing.T) {
	offset := closeAfterOneRecord(t, t.TempDir())
	s := counting(t, t.TempDir())
	s.locate()
	s.expect(s.finding(offset, 2), "")
	s.wait(time.Second)
	s.expect(step.Tick{}, "Locate")
	s.expect(s.finding(offset, 4), "Follow")
}

func TestAFileFromBeforeALossIsDiscardedOnceTheLogHasGrownPastIt(t *testing.T) {
	down := t.TempDir()
	before := closeAfterOneRecord(t, down)
	top := streams.NewTopology()
	streams.Count(streams.ReadStream(top, streams.Topic[string, string]{Name: "in"}), "n")
	s := newScript(t, top, t.TempDir(), 1<<20, func(s *step.Setup) { s.SkipLost = true })
	s.locate()
	s.expect(s.finding(before, 0), "Commit")
	after := last[step.Commit](s).Offsets[input]

	for _, role := range []step.Event{step.Stand{}, step.Own{}} {
		for offset, want := range map[record.Offset]string{before: "Follow", after: "Wipe"} {
			s = counting(t, down)
			if s.step(role) == "Fence" {
				s.step(step.Fenced{})
			}
			s.expect(s.finding(offset, 9), want)
			if err := s.stores.Close(false); err != nil {
				t.Fatal(err)
			}
		}
	}
}

func TestAnOwnerStopsWhenItsChangelogGoesBack(t *testing.T) {
	s := counting(t, t.TempDir())
	s.step(fetched(s.start(), 0, 1, "a"))
	s.wait(31 * time.Millisecond)
	s.expect(step.Tick{}, "Commit")
	s.expect(step.Committed{Written: []record.Written{{First: 0, Next: 1}, {First: 0, Next: 1}}}, "Unfollow Done")
	if got := fmt.Sprint(last[step.Done](s).Err); !strings.Contains(got, "has gone back from offset 1 to 0") {
		t.Errorf("the task ended with %s", got)
	}
}

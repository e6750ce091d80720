package changelog_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/levada-streams/levada/changelog"
	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/model/step"
	"github.com/levada-streams/levada/internal/testing/kafkatest"
	"github.com/levada-streams/levada/internal/testing/rig"
)

// laneScript steps a lane by hand. Its first producer is open, and is called "n.1".
type laneScript struct {
	*changelog.Lane
	t    *testing.T
	now  int64
	work []changelog.LaneWork
}

func newLaneScript(t *testing.T, interval int64) *laneScript {
	s := &laneScript{Lane: changelog.NewLane("n", interval), t: t, now: 1e12}
	s.expect(offer(0, "", true, "a"), "Open Answer")
	s.expect(changelog.Opened{}, "")
	for task := range int32(4) {
		s.expect(offer(task, "", true, "a"), "Answer")
	}
	return s
}

func (s *laneScript) expect(e changelog.LaneEvent, want string) {
	s.t.Helper()
	s.work = s.Step(s.now, e)
	var names []string
	for _, w := range s.work {
		names = append(names, strings.TrimPrefix(fmt.Sprintf("%T", w), "changelog."))
	}
	rig.Equal(s.t, strings.Join(names, " "), want)
}

func taskID(n int32) graph.TaskID { return graph.TaskID{Stage: "s", Partition: n} }

func (s *laneScript) queued(task int32) changelog.Queued {
	return changelog.Queued{Task: taskID(task), AwaitTurn: step.AwaitTurn{From: s.now, Due: s.now}}
}

func offer(task int32, joined string, urgent bool, values ...string) changelog.Offered {
	tx := record.Transaction{
		Outputs: []record.Output{rig.Output(record.Partition{Topic: "out"}, values...)},
		Offsets: map[record.Partition]record.Offset{{Topic: "in", Index: task}: {Next: 1, Metadata: step.Metadata{}.Encode()}},
	}
	return changelog.Offered{Task: taskID(task), Share: &step.Share{Commit: step.Commit{Transaction: tx, Urgent: urgent}, Joined: joined}}
}

var landed = changelog.Sent{Written: []record.Written{{First: 7, Next: 10}}}

// sendTwo leaves a transaction of tasks 0 and 1 in flight.
func (s *laneScript) sendTwo() (a, b changelog.Offered) {
	a, b = offer(0, "n.1", false, "a"), offer(1, "n.1", false, "b", "c")
	s.now += 1000
	s.expect(s.queued(0), "Call")
	s.expect(s.queued(1), "Call")
	s.expect(a, "")
	s.expect(b, "Send")
	return a, b
}

func TestTasksThatHaveJoinedShareATransaction(t *testing.T) {
	s := newLaneScript(t, 0)
	joining := offer(0, "", true, "a")
	s.expect(joining, "Answer")
	rig.Equal(t, []any{joining.Share.Lane, joining.Share.Done}, []any{"n.1", false})

	_, b := s.sendTwo()
	sent := s.work[0].(changelog.Send)
	var values []string
	for r := range sent.Outputs[0].Batch.All() {
		values = append(values, string(r.Value))
	}
	rig.Equal(t, values, []string{"a", "b", "c"})
	rig.Equal(t, []int{len(sent.Outputs), len(sent.Offsets)}, []int{1, 2})
	for _, offset := range sent.Offsets {
		rig.Equal(t, step.LaneIn(offset.Metadata), "n.1")
	}
	s.expect(landed, "Answer Answer")
	rig.Equal(t, []any{b.Share.Done, b.Share.Written}, []any{true, landed.Written})
}

func TestALastCommitNamesNoLane(t *testing.T) {
	s := newLaneScript(t, 0)
	last := offer(0, "n.1", true, "a")
	last.Share.Last = true
	s.expect(last, "Send")
	for _, offset := range s.work[0].(changelog.Send).Offsets {
		rig.Equal(t, offset.Metadata, step.Metadata{}.Encode())
	}
}

func TestTasksTryAloneUnlessTheLaneMayHaveCommitted(t *testing.T) {
	cause := errors.New("no answer")
	for failed, want := range map[step.Request]error{&step.AddOffsets{}: nil, &step.EndTransaction{}: cause} {
		s := newLaneScript(t, 0)
		s.sendTwo()
		s.expect(offer(2, "n.1", true, "d"), "")
		s.expect(changelog.Sent{Failed: failed, Err: cause}, "Close Answer Answer Answer")
		for i, want := range []error{want, want, nil} {
			got := s.work[1+i].(changelog.Answer)
			rig.Equal(t, []any{got.Err, got.Share.Done, got.Share.Lane}, []any{want, false, "n.1"})
		}
		s.expect(offer(3, "n.1", true, "e"), "Open Answer")
		rig.Equal(t, s.work[0].(changelog.Open).Name, "n.2")
	}
}

func TestASlowTaskDelaysARoundLittle(t *testing.T) {
	s := newLaneScript(t, 3600_000)
	s.expect(s.queued(0), "Call")
	s.expect(s.queued(1), "Call")
	s.expect(offer(0, "n.1", false, "a"), "")
	rig.Equal(t, s.Deadline()-s.now, 10)
	s.now += 10
	s.expect(changelog.Tick{}, "Send")
	s.expect(landed, "Answer")
	s.expect(offer(1, "n.1", false, "b"), "")
	s.now += step.LeastInterval
	s.expect(changelog.Tick{}, "Send")
}

func TestATaskIsCalledOnceInARound(t *testing.T) {
	s := newLaneScript(t, 0)
	s.expect(s.queued(0), "Call")
	s.expect(s.queued(1), "Call")
	s.expect(offer(0, "n.1", false, "a"), "")
	s.expect(s.queued(0), "")
	s.expect(offer(1, "n.1", false, "b"), "Send")
}

func TestEachTaskUsesItsOwnIDEveryHour(t *testing.T) {
	s := newLaneScript(t, 0)
	s.now += 3600_000
	s.expect(offer(0, "n.1", true, "a"), "Answer")
	s.expect(offer(1, "n.1", true, "b"), "Send")
	s.expect(landed, "Answer")
	s.now += 100
	s.expect(offer(1, "n.1", true, "b"), "Answer")
	s.expect(offer(0, "n.1", true, "a"), "Send")
}

func TestTheIntervalFollowsTheLoad(t *testing.T) {
	// intervals returns the first and the last of 100, each with a commit of so many records.
	intervals := func(fixed int64, records int, closing bool) []int64 {
		s, all := newLaneScript(t, fixed), []int64{}
		for range 100 {
			q := s.queued(0)
			q.Closing = closing
			s.expect(q, "Call")
			s.expect(offer(0, "n.1", false, rig.Numbers(0, records)...), "Send")
			s.expect(landed, "Answer")
			all, s.now = append(all, s.NextRound()-s.now), s.NextRound()
		}
		return []int64{all[0], all[99]}
	}
	rig.Equal(t, intervals(0, 100, false), []int64{31, 31})
	rig.Equal(t, intervals(0, 1, false), []int64{31, 246})
	rig.Equal(t, intervals(0, 1, true), []int64{31, 31})
	rig.Equal(t, intervals(10, 1, false), []int64{10, 10})
}

func TestOffsetsFromADeposedCoordinatorAreNotCommittedOn(t *testing.T) {
	t.Parallel()
	k := newTask(t, rig.New(t, kafkatest.Brokers(t)), 1)
	rig.Must(t, k.commit(k.fence(), 0, 3))
	stale := k.committed()
	rig.Must(t, k.commit(k.fence(), 3, 5))

	again := k.transaction(3, 6)
	again.Resumed = stale
	if _, err := k.fence().Commit(k.c.Ctx, again); err == nil || !strings.Contains(err.Error(), "was resumed at offset 3") {
		t.Fatalf("got %v", err)
	}
	p, next := k.fence(), k.transaction(5, 6)
	next.Resumed = k.committed()
	_, err := p.Commit(k.c.Ctx, next)
	rig.Must(t, err)
	k.wantCopied(6)
}

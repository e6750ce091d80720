package observe

import (
	"errors"
	"fmt"
	"testing"

	"github.com/levada-streams/levada/internal/kafka/control"
	"github.com/levada-streams/levada/internal/model/events"
	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/membership"
	"github.com/levada-streams/levada/internal/model/step"
	"github.com/levada-streams/levada/internal/testing/rig"
	"github.com/levada-streams/levada/streams"
)

func TestAFailureNamesItsTaskAndStandsUntilThatHasRecovered(t *testing.T) {
	c := rig.New(t, rig.Fake(t, 1).ListenAddrs())
	log, err := control.Open(c.Ctx, c.Client, "job", nil)
	rig.Must(t, err)
	defer log.Close()
	members := log.Membership()
	beat := func() { rig.Must(t, members.Write(c.Ctx, []membership.Record{membership.Beat{Node: "n"}.Record()})) }
	untimed := func(all []events.Event) []events.Event {
		for i := range all {
			all[i].Time = 0
		}
		return all
	}
	var n Node
	n.connection.Store(&connection{"n", c.Client, log})

	broken, bad := errors.New("broken"), &streams.RecordError{Step: "vet", Topic: "in", Partition: 2, Offset: 7, Err: errors.New("no")}
	for range 3 {
		n.TaskFailed(graph.TaskID{Stage: "s", Partition: 1}, broken)
		n.TaskFailed(graph.TaskID{Stage: "s", Partition: 10}, broken)
	}
	n.TaskFailed(graph.TaskID{Stage: "s", Partition: 2}, step.FatalError{Err: bad})
	log.Note(n.failure("n", fmt.Errorf("task s-1 failed 3 times at its start: %w", broken)))
	log.Note(n.failure("n", bad))
	log.Note(n.failure("n", errors.New("of no task")))
	beat()
	rig.Equal(t, untimed(log.Events(events.TaskFailed)), []events.Event{
		{Kind: events.TaskFailed, Node: "n", Task: "s-1", Cause: "broken"}, {Kind: events.TaskFailed, Node: "n", Task: "s-10", Cause: "broken"},
	})
	standing := []events.Event{
		{Kind: events.Failed, Node: "n", Task: "s-1", Cause: "task s-1 failed 3 times at its start: broken"},
		{Kind: events.Failed, Node: "n", Task: "s-2", Step: "vet", Record: &events.Origin{Topic: "in", Partition: 2, Offset: 7}, Cause: "no"},
	}
	rig.Equal(t, untimed(unmended(log, nil)), standing)
	rig.Equal(t, untimed(unmended(log, &graph.Plan{Stages: []*graph.Stage{{Name: "s", Tasks: 2}}})), standing[:1])

	log.Note(events.Event{Kind: events.Recovered, Task: "s-1"})
	beat()
	rig.Equal(t, untimed(unmended(log, nil)), standing[1:])
}

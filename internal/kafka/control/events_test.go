package control_test

import (
	"strconv"
	"testing"

	"github.com/levada-streams/levada/internal/kafka/control"
	"github.com/levada-streams/levada/internal/model/events"
	"github.com/levada-streams/levada/internal/model/membership"
	"github.com/levada-streams/levada/internal/testing/rig"
)

func TestTheLatestEventsOfEachKindOutliveTheirWriter(t *testing.T) {
	t.Parallel()
	c := rig.New(t, rig.Fake(t, 1).ListenAddrs())
	log, err := control.Open(c.Ctx, c.Client, "job", nil)
	rig.Must(t, err)
	rig.Must(t, log.Write(c.Ctx, map[string]any{"event/lost/malformed": 7}))
	members := log.Membership()
	log.Note(events.Event{Kind: events.Lost, Node: "lost"})
	for i := range 100 {
		log.Note(events.Event{Kind: events.TaskFailed, Node: strconv.Itoa(i)})
		if i == 9 || i >= 89 { // the heartbeats in between have been held up
			rig.Must(t, members.Write(c.Ctx, []membership.Record{membership.Beat{Node: "n"}.Record()}))
		}
	}
	log.Close()

	log, err = control.Find(c.Ctx, c.Client, "job")
	rig.Must(t, err)
	defer log.Close()
	var nodes []string
	for _, e := range log.Events() {
		nodes = append(nodes, e.Node)
	}
	rig.Equal(t, nodes, append([]string{"lost"}, rig.Numbers(75, 100)...))
	rig.Equal(t, len(log.Events(events.Lost, events.Joined)), 1)
}

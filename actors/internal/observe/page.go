package observe

import (
	"context"
	"errors"
	"time"

	"github.com/levada-streams/levada/actors/internal/registry"
	"github.com/levada-streams/levada/internal/model/events"
	"github.com/levada-streams/levada/internal/web"
)

// overview is all that the web page shows of a cluster. internal/web/page/types.d.ts describes it to the script.
type overview struct {
	Status
	Stages []web.Stage `json:"stages"`
	// Activity holds that of each node that answered.
	Activity map[string]*activity `json:"activity"`
	// Events are oldest first, and Failures are those that still stand. Both are nil until the node has read them.
	Events   []events.Event `json:"events"`
	Failures []events.Event `json:"failures"`
	// End is set once this node has ended, and says how.
	End *events.Event `json:"end"`
	// Held says that the page may ask again at once, since the node will hold that request until it is due.
	Held bool `json:"held"`
}

// activity is what a node has been doing. The page makes rates from two of one node, so clocks need not agree.
type activity struct {
	At int64 `json:"at"` // in epoch milliseconds
	// Counters are by stage and name, and Stalls are seconds by task.
	Counters map[string]map[string]int64 `json:"counters"`
	Stalls   map[string]float64          `json:"stalls"`
	Memory   int64                       `json:"memory"`
	Errors   []logged                    `json:"errors"`
	History  []sample                    `json:"history"`
	// Latest is by stage, Backlogs by task, and OldestWindows by store and partition.
	Latest        map[string]outcome         `json:"latest"`
	Backlogs      map[string]backlog         `json:"backlogs"`
	OldestWindows map[string]map[int32]int64 `json:"oldest_windows"`
}

func (n *Node) activity() *activity {
	act := &activity{
		At: time.Now().UnixMilli(), Counters: map[string]map[string]int64{}, Stalls: n.Registry.Stalls(n.UntilEnd), Errors: n.recent.list(),
		OldestWindows: n.Registry.OldestWindows(),
	}
	n.history.fill(act)
	for stage, t := range n.Registry.Tallies() {
		act.Counters[stage] = t.ByName()
		act.Memory += t.Memory
	}
	return act
}

// overview answers the page that calls itself viewer, once that is due.
func (n *Node) overview(ctx context.Context, viewer string) (o overview) {
	o.Held = n.viewers.await(ctx, viewer)
	plan, ended := n.Registry.Plan()
	o.Stages = web.StagesOf(plan)
	o.Status, o.Activity = n.survey(ctx)
	if c := n.connection.Load(); c != nil {
		o.Events, o.Failures = c.log.Events(), unmended(c.log, plan)
	}
	// This does not go by the control topic: the node may have ended because it cannot write there.
	if errors.Is(ended, registry.ErrEnded) {
		o.End = &events.Event{Kind: events.Stopped, Node: o.Node}
	} else if ended != nil {
		o.End = new(n.failure(o.Node, ended))
	}
	if ended != nil || ctx.Err() != nil {
		o.Held = false
		n.viewers.forget(viewer)
	}
	return o
}

package observe

import (
	"context"
	"time"

	"github.com/levada-streams/levada/internal/web"
)

// overview is all that the web page shows of a cluster. internal/web/page/types.d.ts describes it to the script.
type overview struct {
	Status
	Stages []web.Stage `json:"stages"`
	// Activity holds that of each node that answered.
	Activity map[string]*activity `json:"activity"`
}

// activity is what a node has been doing. The page makes rates from two of one node, so clocks need not agree.
type activity struct {
	At int64 `json:"at"` // in epoch milliseconds
	// Counters are by stage and name, and Stalls are seconds by task.
	Counters map[string]map[string]int64 `json:"counters"`
	Stalls   map[string]float64          `json:"stalls"`
	Memory   int64                       `json:"memory"`
	Errors   []logged                    `json:"errors"`
}

func (n *Node) activity() *activity {
	act := &activity{
		At: time.Now().UnixMilli(), Counters: map[string]map[string]int64{}, Stalls: n.Registry.Stalls(n.UntilEnd), Errors: n.recent.list(),
	}
	for stage, t := range n.Registry.Tallies() {
		act.Counters[stage] = t.ByName()
		act.Memory += t.Memory
	}
	return act
}

func (n *Node) overview(ctx context.Context) overview {
	status, activities := n.survey(ctx)
	plan, _ := n.Registry.Plan()
	return overview{Status: status, Stages: web.StagesOf(plan), Activity: activities}
}

package sim

import (
	"cmp"
	"slices"

	"github.com/levada-streams/levada/changelog"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/model/step"
	"github.com/levada-streams/levada/internal/testing/sim/broker"
)

// lane carries out what a node's changelog.Lane decides.
type lane struct {
	node *node
	core *changelog.Lane
	// sender stands for the lane's producer on the network.
	sender  *task
	name    string
	offerer *task // the last
	answers map[*step.Share]func(error)
}

func newLane(n *node) *lane {
	return &lane{node: n, core: changelog.NewLane(n.Name, n.world.commitInterval.Milliseconds()), answers: map[*step.Share]func(error){}}
}

func (l *lane) live() {
	if dawn+l.node.world.Now >= l.core.Deadline() {
		l.step(changelog.Tick{})
	}
}

func (l *lane) step(e changelog.LaneEvent) {
	for _, work := range l.core.Step(dawn+l.node.world.Now, e) {
		l.perform(work)
	}
}

func (l *lane) perform(work changelog.LaneWork) {
	world := l.node.world
	switch w := work.(type) {
	case changelog.Call:
		t := l.node.task(w.Task)
		t.soon(func() { t.step(w.Turn) })
	case changelog.Answer:
		l.answers[w.Share](w.Err)
		delete(l.answers, w.Share)
	case changelog.Open:
		sender := &task{world: world, node: l.node}
		ask(sender, "open lane", repeatable, func() (broker.Identity, error) { return world.kafka.Fence(w.Name) }, func(id broker.Identity) {
			sender.producer.Identity = id
			tell(sender, "record lane", repeatable, func() error {
				if !slices.Contains(world.lanes, w.Name) {
					world.lanes = append(world.lanes, w.Name)
				}
				return nil
			}, func() {
				l.sender, l.name = sender, w.Name
				l.step(changelog.Opened{})
			})
		})
	case changelog.Send:
		l.send(w.Transaction)
	case changelog.Close:
		fenceLane(&task{world: world, node: l.node}, w.Name, func() {})
	}
}

func (l *lane) send(tx record.Transaction) {
	w, sender := l.node.world, l.sender
	if w.tracef("%s > %s", l.name, show(step.Commit{Transaction: tx})); len(tx.Offsets) > 2 {
		w.count(l.name, "shared transaction")
	}
	sender.failed = func(err error) {
		sent := changelog.Sent{Failed: sender.asking, Err: err}
		if _, unknown := sent.Failed.(*step.EndTransaction); !unknown || w.Defect == RetryUnknownAlone {
			w.count(l.name, "tasks retry alone")
			sent.Failed = nil
		}
		l.step(sent)
	}
	sender.after(w.failInFlight(l.offerer), func() {
		drive(sender, changelog.Commit("sim", tx), func(written []record.Written) { l.step(changelog.Sent{Written: written}) })
	})
}

// offer answers a task's step.Share.
func (l *lane) offer(t *task, share *step.Share, then func()) {
	if t.world.Defect == JoinWithoutFence && share.Resumed == nil {
		share.Joined = cmp.Or(l.name, share.Joined)
	}
	l.answers[share] = func(err error) {
		t.soon(func() {
			if err != nil {
				t.fail(err)
			} else {
				then()
			}
		})
	}
	t.soon(func() {
		l.offerer = t
		l.step(changelog.Offered{Task: t.Task, Share: share})
	})
}

// fence answers a task's step.FenceLane.
func (l *lane) fence(t *task, name string, then func()) {
	switch spared, busy := l.core.Spares(t.Task, name); {
	case busy && t.world.Defect != NoWaitForOwnLane:
		t.world.count(t, "waits for its own lane")
		t.after(instant, func() { l.fence(t, name, then) })
	case spared || t.world.Defect == NoLaneFence:
		t.soon(then)
	default:
		fenceLane(t, name, then)
	}
}

func fenceLane(t *task, name string, then func()) {
	tell(t, "fence lane", repeatable, func() error { return t.world.fenceLane(name) }, then)
}

func (w *world) fenceLane(name string) error {
	_, err := w.kafka.Fence(name)
	if err == nil {
		w.lanes = slices.DeleteFunc(w.lanes, func(other string) bool { return other == name })
	}
	return err
}

package cluster_test

import (
	"flag"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/membership"
	"github.com/levada-streams/levada/internal/testing/sim/coordinators"
)

var worlds = flag.Int("worlds", 6, "how many seeds each simulation of coordinators tries")

var simulatedStages = []membership.Stage{{Name: "read", Tasks: 4}, {Name: "count", Tasks: 7, Stateful: true}, {Name: "total", Tasks: 1, Stateful: true}}

// world is a simulated cluster under test. Its times are in milliseconds.
type world struct {
	*coordinators.World
	t        *testing.T
	standbys int
	machines int
}

// eachWorld runs a test on clusters of two to five nodes that have come to rest.
func eachWorld(t *testing.T, test func(*world)) {
	t.Parallel()
	for seed := range *worlds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			w := &world{t: t, standbys: seed % 3}
			w.World = coordinators.New(coordinators.Options{Seed: uint64(seed), Stages: simulatedStages, Standbys: w.standbys})
			for range 2 + w.IntN(4) {
				w.add("ours")
				w.run(w.Int64N(2) * w.Int64N(2000))
			}
			w.settle()
			test(w)
		})
	}
}

func (w *world) add(seal string) *coordinators.Node {
	w.machines++
	return w.Start(&coordinators.Machine{Folder: fmt.Sprint("m", w.machines), Zone: fmt.Sprint(w.machines % 2), Seal: seal})
}

func (w *world) any() *coordinators.Node { return w.Nodes[w.IntN(len(w.Nodes))] }

func (w *world) run(millis int64) {
	w.t.Helper()
	if err := w.Run(millis); err != nil {
		w.t.Fatal(err)
	}
}

// within runs until there is nothing to complain of.
func (w *world) within(millis int64, complaint func() string) {
	w.t.Helper()
	for end := w.Now + millis; complaint() != ""; w.run(min(max(millis/100, coordinators.Instant), end-w.Now)) {
		if w.Now >= end {
			w.t.Fatalf("after %d ms, at %d: %s", millis, w.Now, complaint())
		}
	}
}

func (w *world) unheld() string {
	for _, task := range w.Tasks() {
		if w.Holder(task) == nil {
			return fmt.Sprintf("nobody holds %v", task)
		}
	}
	return ""
}

// unrest says how the cluster differs from one in balance with nothing under way.
func (w *world) unrest() string {
	if complaint := w.unheld(); complaint != "" {
		return complaint
	}
	for _, n := range w.Nodes {
		if len(n.View.Peers) != len(w.Nodes) || !n.View.Seated || !samePlaces(n.View.Places, w.Nodes[0].View.Places) {
			return fmt.Sprintf("%s of %d nodes sees %+v", n.Name, len(w.Nodes), n.View)
		}
	}
	f := fleet{Situation: membership.Situation{Stages: simulatedStages}}
	for _, n := range w.Nodes {
		f.Members = append(f.Members, membership.Member{Node: n.Name})
	}
	places := w.Nodes[0].View.Places
	for task, p := range places {
		want := min(w.standbys, len(w.Nodes)-1)
		if task.Stage == "read" {
			want = 0
		}
		if p.Owner != w.Holder(task).Name || p.Heir != "" || len(p.Standbys) != want {
			return fmt.Sprintf("%v is held by %s, and placed at %v", task, w.Holder(task).Name, p)
		}
	}
	if !f.balanced(func(task graph.TaskID) string { return places[task].Owner }) {
		return fmt.Sprint("the layout is out of balance: ", places)
	}
	return ""
}

// settle waits for rest, and then for the reports that may yet move a standby.
func (w *world) settle() {
	w.t.Helper()
	w.within(40_000, w.unrest)
	w.run(5000)
	w.within(20_000, w.unrest)
}

// layout spells out the claims in force, and where the tasks are placed.
func (w *world) layout() string {
	lines := map[string]bool{}
	for _, n := range w.Nodes {
		lines[fmt.Sprint(n.View.Places)] = true
		for task, duty := range n.View.Duties {
			lines[fmt.Sprint(task, n.Name, duty)] = true
		}
	}
	return strings.Join(slices.Sorted(maps.Keys(lines)), "\n")
}

// unmoved checks that a fault, and its end, leave everything where it was.
func (w *world) unmoved(millis int64, fault func(on bool)) {
	w.t.Helper()
	before := w.layout()
	fault(true)
	w.run(millis)
	fault(false)
	w.run(12_000)
	if after := w.layout(); after != before || w.unrest() != "" {
		w.t.Fatalf("the layout was\n%s\nand is\n%s\n%s", before, after, w.unrest())
	}
}

func TestAnOutageOfKafkaMovesNothing(t *testing.T) {
	eachWorld(t, func(w *world) {
		w.unmoved(w.Int64N(30_000), func(on bool) {
			for _, n := range w.Nodes {
				n.Offline = on
				w.run(w.Int64N(150)) // they do not all find the broker at once
			}
		})
	})
}

func TestNodesThatAreFarFromKafkaKeepTheirLeases(t *testing.T) {
	eachWorld(t, func(w *world) {
		for _, n := range w.Nodes {
			n.Delay = 1500
		}
		w.run(60_000)
		const looks = 200
		held := 0
		for range looks {
			if w.run(100); w.unheld() == "" {
				held++
			}
		}
		if held < looks*9/10 {
			w.t.Errorf("all tasks were held at only %d of %d looks", held, looks)
		}
	})
}

func TestANodeWithAFullDiskGivesItsTasksUpUnlessAllAreFull(t *testing.T) {
	eachWorld(t, func(w *world) {
		full := w.any()
		full.Send(membership.DiskFull{Full: true})
		w.within(20_000, func() string {
			if slices.ContainsFunc(w.Tasks(), full.Holds) {
				return "the full node holds a task"
			}
			return w.unheld()
		})
		for _, n := range w.Nodes {
			n.Send(membership.DiskFull{Full: true})
		}
		w.settle()
		for _, n := range w.Nodes {
			n.Send(membership.DiskFull{})
		}
		w.settle()
	})
}

func TestCutGossipMovesNothing(t *testing.T) {
	eachWorld(t, func(w *world) {
		w.unmoved(60_000, func(on bool) {
			for i, n := range w.Nodes {
				n.Cut = on && (i == 1 || w.IntN(2) == 0)
			}
			if complaint := w.unheld(); complaint != "" {
				w.t.Fatal(complaint)
			}
		})
	})
}

func TestANodeThatIsCutOffIsToldFromOneThatHasDied(t *testing.T) {
	eachWorld(t, func(w *world) {
		observer, other := w.Nodes[0], w.Nodes[1]
		unreached := func() bool {
			return slices.ContainsFunc(observer.View.Peers, func(p membership.Peer) bool { return p.Node == other.Name && p.Unreached })
		}
		other.Cut = true
		w.until(unreached)
		other.Cut = false
		w.until(func() bool { return !unreached() })
		w.settle()

		other.Crash()
		w.until(func() bool {
			if unreached() {
				w.t.Fatal("a dead node passes for one that is cut off")
			}
			return len(observer.View.Peers) == len(w.Nodes)
		})
	})
}

func TestANodeWithAnotherSealIsTurnedAway(t *testing.T) {
	eachWorld(t, func(w *world) {
		var stranger *coordinators.Node
		w.unmoved(2000, func(on bool) {
			if on {
				stranger = w.add("theirs")
			}
		})
		if stranger.Err == nil || !strings.Contains(stranger.Err.Error(), "another cluster secret") {
			w.t.Errorf("it ended with %v", stranger.Err)
		}
	})
}

func TestFailoverFollowsAKillWithinItsBound(t *testing.T) {
	eachWorld(t, func(w *world) {
		w.run(w.Int64N(500))
		w.any().Crash()
		w.within(2600, w.unheld)
	})
}

func TestARestartOnTheSameFolderTakesItsTasksBackAtOnce(t *testing.T) {
	eachWorld(t, func(w *world) {
		old := w.any()
		held := slices.DeleteFunc(w.Tasks(), func(task graph.TaskID) bool { return !old.Holds(task) })
		old.Crash()
		w.run(200)
		n := w.Start(old.Machine)
		w.within(1000, w.unheld)
		if w.settle(); slices.ContainsFunc(held, func(task graph.TaskID) bool { return !n.Holds(task) }) {
			w.t.Errorf("it had %v, and has %v", held, n.View.Duties)
		}
	})
}

func TestALeaverHandsEverythingOverBeforeItQuits(t *testing.T) {
	eachWorld(t, func(w *world) {
		n := w.any()
		n.Leave()
		w.within(10_000, func() string {
			if !n.Ended {
				return fmt.Sprint("it is still there, with ", n.View.Duties)
			}
			return ""
		})
		w.within(300, w.unheld)
	})
}

func TestANodeThatLosesKafkaIsReplacedThoughItGossips(t *testing.T) {
	eachWorld(t, func(w *world) {
		n := w.any()
		n.Offline = true
		w.run(2000)
		w.within(9000, w.unheld)
		n.Offline = false
		w.settle()
	})
}

// Chance alone seldom gets a heartbeat in between the verdict on a node and the claim that follows.
func TestANodeThatComesBackJustBeforeAClaimIsWaitedOut(t *testing.T) {
	for name, then := range map[string]func(*world, *coordinators.Node){
		"the claimant stays":    func(*world, *coordinators.Node) {},
		"the claimant restarts": func(w *world, n *coordinators.Node) { n.Crash(); w.Start(n.Machine) },
		"the claimant quits":    func(w *world, n *coordinators.Node) { n.Send(membership.Quit{}); w.add("ours") },
	} {
		t.Run(name, func(t *testing.T) {
			eachWorld(t, func(w *world) {
				task := w.Tasks()[w.IntN(len(w.Tasks()))]
				old, claimant := w.Holder(task), -1
				old.Cut, old.Offline = true, true
				w.until(func() bool {
					claimant = slices.IndexFunc(w.Nodes, func(n *coordinators.Node) bool { return n.View.Duties[task].Role == membership.Await })
					return claimant >= 0
				})
				n := w.Nodes[claimant]
				n.Offline, old.Offline, old.Delay = true, false, 0
				w.until(func() bool { return old.View.Lease > w.Now+800 })
				n.Offline, old.Frozen = false, true
				w.run(200)
				then(w, n)
				w.run(3000)
				w.heal(1)
				w.settle()
			})
		})
	}
}

func (w *world) until(done func() bool) {
	w.t.Helper()
	for end := w.Now + 10_000; !done(); w.run(coordinators.Instant) {
		if w.Now > end {
			w.t.Fatal("the moment never came")
		}
	}
}

func TestCoordinatorsSurviveAnyFaults(t *testing.T) {
	eachWorld(t, func(w *world) {
		var ended []*coordinators.Node
		for range 80 {
			if len(w.Nodes) == 0 {
				w.add("ours")
			}
			switch n := w.any(); w.IntN(14) {
			case 0, 1:
				n.Frozen = true
			case 2:
				n.Offline = true
			case 3, 4:
				n.Cut = true
			case 5:
				n.Delay = w.Int64N(3000)
			case 6:
				for _, n := range w.Nodes {
					n.Offline = true
				}
			case 7:
				n.Crash()
				ended = append(ended, n)
			case 8:
				n.Crash()
				w.run(w.Int64N(2) * w.Int64N(3000))
				w.Start(n.Machine)
			case 9:
				n.Leave()
				ended = append(ended, n)
			case 10:
				w.add("theirs")
			default:
				if i := slices.IndexFunc(ended, func(n *coordinators.Node) bool { return n.Ended }); i >= 0 && w.IntN(2) == 0 {
					machine := ended[i].Machine
					if !slices.ContainsFunc(w.Nodes, func(n *coordinators.Node) bool { return n.Machine == machine }) {
						w.Start(machine)
					}
					ended = slices.Delete(ended, i, i+1)
				} else if len(w.Nodes) < 6 {
					w.add("ours")
				}
			}
			w.run(w.Int64N(1 << (6 + w.IntN(7))))
			w.heal(4)
		}
		w.heal(1)
		if w.run(20_000); len(w.Nodes) == 0 { // the leavers have gone
			w.add("ours")
		}
		w.settle()
		w.checkLiveKeys()
	})
}

// heal ends the faults of one node in so many.
func (w *world) heal(oneIn int) {
	for _, n := range w.Nodes {
		if w.IntN(oneIn) == 0 {
			n.Frozen, n.Offline, n.Cut, n.Delay = false, false, false, 30
		}
	}
}

// checkLiveKeys allows for the rivals of each record in force, which stay until that is replaced.
func (w *world) checkLiveKeys() {
	w.t.Helper()
	var beats, claims, assignments int
	var keys []string
	for _, r := range w.Log.Live() {
		switch keys = append(keys, r.Key); {
		case r.Beat != nil:
			beats++
		case r.Claim != nil:
			claims++
		default:
			assignments++
		}
	}
	if beats != len(w.Nodes) || claims > 2*len(w.Tasks()) || assignments > 6 {
		w.t.Errorf("with %d nodes the log keeps %v", len(w.Nodes), keys)
	}
}

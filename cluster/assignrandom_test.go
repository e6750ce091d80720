package cluster_test

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/membership"
)

// fleet is a situation that changes at random. Previous holds the assignment in force.
type fleet struct {
	membership.Situation
	*rand.Rand
	t             *testing.T
	zones, joined int
}

func eachFleet(t *testing.T, seeds int, test func(*fleet)) {
	t.Parallel()
	for seed := range uint64(seeds) {
		f := &fleet{Rand: rand.New(rand.NewPCG(seed, 0))}
		f.Standbys, f.zones = f.IntN(3), 1+f.IntN(3)
		for i := range 1 + f.IntN(6) {
			f.Stages = append(f.Stages, membership.Stage{Name: fmt.Sprint("s", i), Tasks: 1 + f.IntN(2)*f.IntN(12), Stateful: f.IntN(4) > 0})
		}
		for range 1 + f.IntN(6) {
			f.join()
		}
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			f.t = t
			test(f)
		})
	}
}

func (f *fleet) join() {
	f.joined++
	f.Members = append(f.Members, membership.Member{Node: fmt.Sprint("n", f.joined), Zone: fmt.Sprint(f.IntN(f.zones)), Copies: membership.Copies{}})
}

func (f *fleet) assign() (changed bool) {
	f.t.Helper()
	before := f.Previous
	f.Previous = assign(f.t, f.Situation)
	return !samePlaces(before, f.Previous)
}

// warmUp has each copy that is kept up get warm with some chance, and shelves the others.
func (f *fleet) warmUp(chance float64) {
	for _, m := range f.Members {
		for _, stage := range f.Stages {
			for i := range int32(stage.Tasks) {
				id := graph.TaskID{Stage: stage.Name, Partition: i}
				staleness, has := m.Copies[id]
				switch p := f.Previous[id]; {
				case m.Unheard:
				case p.Owner != m.Node && !slices.Contains(p.Followers(), m.Node):
					if has {
						m.Copies[id] = membership.OnDisk
					}
				case has && staleness == membership.Warm || f.Float64() < chance:
					m.Copies[id] = membership.Warm
				default:
					m.Copies[id] = membership.Staleness(1 + f.IntN(3))
				}
			}
		}
	}
}

// settle warms everything up until nothing changes, and returns how often a task changed owners.
func (f *fleet) settle() (moves int) {
	f.t.Helper()
	for round := range 6 {
		before := f.Previous
		if !f.assign() && round > 0 {
			return moves
		}
		for id, p := range f.Previous {
			if p.Owner != before[id].Owner {
				moves++
			}
		}
		f.warmUp(1)
	}
	f.t.Fatalf("it does not settle: %v", f.Situation)
	return 0
}

func (f *fleet) balanced(owner func(graph.TaskID) string) bool {
	totals := make([]int, len(f.Members))
	for _, stage := range f.Stages {
		counts := make([]int, len(f.Members))
		for i := range int32(stage.Tasks) {
			node := owner(graph.TaskID{Stage: stage.Name, Partition: i})
			m := slices.IndexFunc(f.Members, func(m membership.Member) bool { return m.Node == node })
			counts[m]++
			totals[m]++
		}
		if slices.Max(counts)-slices.Min(counts) > 1 {
			return false
		}
	}
	return slices.Max(totals)-slices.Min(totals) <= 1
}

func (f *fleet) checkAtRest() {
	f.t.Helper()
	if !f.balanced(func(id graph.TaskID) string { return f.Previous[id].Owner }) {
		f.t.Fatalf("the owners are out of balance: %v", f.Situation)
	}
	zoneOf, zones, standbys := map[string]string{}, map[string]bool{}, map[string]int{}
	for _, m := range f.Members {
		zoneOf[m.Node], zones[m.Zone], standbys[m.Node] = m.Zone, true, 0
	}
	for id, p := range f.Previous {
		used := map[string]bool{zoneOf[p.Owner]: true}
		for _, node := range p.Standbys {
			used[zoneOf[node]] = true
			standbys[node]++
		}
		if p.Heir != "" || len(p.Standbys) > f.Standbys || len(used) < min(len(zones), 1+len(p.Standbys)) {
			f.t.Fatalf("%v is at %v: %v", id, p, f.Situation)
		}
	}
	for id, p := range f.Previous {
		for _, node := range p.Standbys {
			for other, n := range standbys {
				if n+1 < standbys[node] && zoneOf[other] == zoneOf[node] && other != p.Owner && !slices.Contains(p.Standbys, other) {
					f.t.Fatalf("%v's standby on %s belongs on %s: %v", id, node, other, f.Situation)
				}
			}
		}
	}
}

func TestAssignConvergesAfterAnyHistory(t *testing.T) {
	eachFleet(t, 100, func(f *fleet) {
		for range 25 {
			i := f.IntN(len(f.Members))
			switch m := &f.Members[i]; f.IntN(10) {
			case 0, 1:
				f.join()
			case 2, 3:
				if len(f.Members) > 1 {
					f.Members = slices.Delete(f.Members, i, i+1)
				}
			case 4:
				m.Leaving = true
			case 5:
				m.Outdated = !m.Outdated
			case 6, 7:
				m.Unheard = !m.Unheard
			case 8:
				f.Standbys = f.IntN(3)
			}
			f.assign()
			f.warmUp(0.4)
		}
		f.join()
		for i := range f.Members {
			f.Members[i].Outdated, f.Members[i].Unheard = false, false
		}
		f.settle()
		before := f.Previous
		if f.Members = slices.DeleteFunc(f.Members, func(m membership.Member) bool { return m.Leaving }); f.assign() {
			f.t.Fatalf("the leavers still had something: %v", before)
		}
		f.checkAtRest()
	})
}

func TestGoingUnheardMovesNothing(t *testing.T) {
	eachFleet(t, 100, func(f *fleet) {
		f.settle()
		if f.IntN(2) == 0 { // with moves under way
			f.join()
			f.assign()
		}
		for range 8 {
			for i := range f.Members {
				f.Members[i].Unheard = f.IntN(2) == 0
			}
			if before := f.Previous; f.assign() {
				f.t.Fatalf("%v became %v", before, f.Situation)
			}
		}
	})
}

func TestAJoinMovesOnlyTheNewNodesShare(t *testing.T) {
	eachFleet(t, 100, func(f *fleet) {
		f.Stages = []membership.Stage{{Name: "s", Tasks: 1 + f.IntN(40), Stateful: true}}
		f.settle()
		f.join()
		if moves, want := f.settle(), f.Stages[0].Tasks/len(f.Members); moves != want {
			f.t.Errorf("%d tasks moved, want %d", moves, want)
		}
		f.checkAtRest()
	})
}

func TestAssignMakesTheFewestMovesThatAnySearchFinds(t *testing.T) {
	eachFleet(t, 150, func(f *fleet) {
		f.Members, f.Stages, f.Previous = f.Members[:min(len(f.Members), 3)], nil, membership.Places{}
		var ids []graph.TaskID
		for len(ids) < 5 {
			stage := membership.Stage{Name: fmt.Sprint("s", len(ids)), Tasks: 1 + f.IntN(3), Stateful: f.IntN(2) == 0}
			f.Stages = append(f.Stages, stage)
			for i := range int32(stage.Tasks) {
				id := graph.TaskID{Stage: stage.Name, Partition: i}
				ids, f.Previous[id] = append(ids, id), membership.Place{Owner: f.Members[f.IntN(1+f.IntN(len(f.Members)))].Node}
			}
		}
		fewest, owners, before := math.MaxInt, map[graph.TaskID]string{}, maps.Clone(f.Previous)
		var search func(rest []graph.TaskID, moves int)
		search = func(rest []graph.TaskID, moves int) {
			if len(rest) == 0 {
				if moves < fewest && f.balanced(func(id graph.TaskID) string { return owners[id] }) {
					fewest = moves
				}
				return
			}
			for _, m := range f.Members {
				if owners[rest[0]] = m.Node; m.Node == before[rest[0]].Owner {
					search(rest[1:], moves)
				} else {
					search(rest[1:], moves+1)
				}
			}
		}
		search(ids, 0)
		if moves := f.settle(); moves != fewest {
			f.t.Errorf("%d moves from %v to %v, where %d would do", moves, before, f.Previous, fewest)
		}
		f.checkAtRest()
	})
}

package membership

import (
	"math/bits"
	"slices"

	"github.com/levada-streams/levada/internal/model/graph"
)

// Situation is all that an assignment depends on.
type Situation struct {
	Stages []Stage
	// Members are the live nodes, oldest first.
	Members []Member
	// Previous may name nodes and tasks that are no more.
	Previous Places
	// Standbys is how many each stateful task should have.
	Standbys int
}

// Stage is a set of like tasks. Global tables are none: every node keeps those.
type Stage struct {
	Name  string
	Tasks int
	// Stateful says that a task has a log to replay, and so has standbys and warms up before it moves.
	Stateful bool
}

// StagesOf returns the stages of a plan that are shared among the nodes.
func StagesOf(p *graph.Plan) []Stage {
	var stages []Stage
	for _, s := range p.Stages {
		if s.Global == nil {
			logged := slices.ContainsFunc(s.Stores, func(s *graph.Store) bool { return s.Logging != graph.LogNothing })
			stages = append(stages, Stage{Name: s.Name, Tasks: s.Tasks, Stateful: logged})
		}
	}
	return stages
}

// Member is a live node.
type Member struct {
	Node, Zone string
	// Leaving gives all its tasks away, and takes none.
	Leaving bool
	// Outdated runs an older layout. It keeps what it owns, and gets nothing more.
	Outdated bool
	// Unheard has a heartbeat, but gossip has no word from it. It may get orphans, but nothing moves
	// to it or from it for balance, and Copies is what it last said.
	Unheard bool
	Copies  Copies
}

// Copies says how stale a node's copy of each task's state is, for those that it has.
type Copies map[graph.TaskID]Staleness

// Staleness ranks a copy, from Warm to OnDisk. It is coarse, so that it seldom changes.
type Staleness uint8

const (
	// Warm is an owner, or a standby that could take over with no stall to speak of.
	Warm Staleness = 0
	// OnDisk is a copy whose lag is not known.
	OnDisk Staleness = 64

	warmLag = 10_000
)

// StalenessOf ranks a standby by its lag in offsets, which is negative if unknown.
func StalenessOf(lag int64) Staleness {
	if lag < 0 {
		return OnDisk
	}
	return Staleness(bits.Len64(uint64(lag / warmLag)))
}

// Places holds the place of each task.
type Places map[graph.TaskID]Place

// Place is where a task should be. No node is named twice.
type Place struct {
	// Owner is empty only if no node can take the task.
	Owner string
	// Heir, if there is one, is warming up, and becomes the owner once it is warm.
	Heir     string
	Standbys []string
}

// Equal reports whether two places are the same.
func (p Place) Equal(other Place) bool {
	return p.Owner == other.Owner && p.Heir == other.Heir && slices.Equal(p.Standbys, other.Standbys)
}

// Followers lists the nodes that keep a copy without owning the task.
func (p Place) Followers() []string {
	if p.Heir == "" {
		return p.Standbys
	}
	return append([]string{p.Heir}, p.Standbys...)
}

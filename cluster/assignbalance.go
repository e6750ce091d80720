package cluster

import (
	"slices"

	"github.com/levada-streams/levada/cluster/internal/flow"
)

// What it costs to send a task to a node. Each kind outweighs any sum of those after it: the fewest tasks move,
// then heirs stay the same, and then tasks go where their state is.
const (
	moveCost    = 1 << 40
	newHeirCost = 1 << 20
	behindCost  = 1
	coldCost    = 2
)

// pool is tasks that are spread evenly over the peers: those of a stage, or of all the stages with only one.
type pool struct {
	lots []*lot
	// Each peer gets share of them, and up to extra more.
	share, extra int
}

// balance gives the tasks that are bound for peers the cheapest destinations that are in balance.
// Any part of a balanced cluster is balanced too, which is why nothing moves when some peers go unheard.
func (d *draft) balance() {
	if len(d.peers) == 0 {
		return
	}
	pools := d.pools()
	if d.atRest(pools) {
		return
	}
	// A unit flows from each task to its pool's place on some peer, and from there to the sink: as part of the peer's share
	// of the pool, or of its share of the extras, or as one of the few left over. The sink has no room to spare,
	// so every share is filled.
	var network flow.Network
	extras := 0
	for _, p := range pools {
		extras += len(p.lots) - p.share*len(d.peers)
	}
	leftOver, peers := network.Vertex(), make([]flow.Vertex, len(d.peers))
	network.Edge(leftOver, flow.Sink, extras%len(peers), 0)
	for i := range peers {
		peers[i] = network.Vertex()
		network.Edge(peers[i], flow.Sink, extras/len(peers), 0)
		network.Edge(peers[i], leftOver, 1, 0)
	}
	routes := make([]routes, len(pools))
	for i, p := range pools {
		routes[i] = p.connect(&network, peers)
	}
	network.Solve()
	for _, r := range routes {
		r.follow(&network, d.peers)
	}
}

func (d *draft) pools() []pool {
	var pools []pool
	var singles []*lot
	for _, stage := range d.stages {
		var lots []*lot
		for i := range stage {
			if stage[i].destination().isPeer() {
				lots = append(lots, &stage[i])
			}
		}
		if len(lots) > 1 {
			pools = append(pools, pool{lots, len(lots) / len(d.peers), 1})
		} else {
			singles = append(singles, lots...)
		}
	}
	return append(pools, pool{singles, 0, len(singles)})
}

// atRest reports whether the peers are in balance with no move under way.
func (d *draft) atRest(pools []pool) bool {
	total, counts := make([]int, len(d.peers)), make([]int, len(d.peers))
	for _, p := range pools {
		clear(counts)
		for _, l := range p.lots {
			if l.heir != nil {
				return false
			}
			counts[l.owner.peer]++
			total[l.owner.peer]++
		}
		if slices.Min(counts) < p.share || slices.Max(counts) > p.share+p.extra {
			return false
		}
	}
	return slices.Max(total)-slices.Min(total) <= 1
}

// routes are the ways that a pool's tasks can take. A task has an edge of its own to each peer that it has
// ties with, and reaches the others through a hub, which keeps the network small.
type routes struct {
	choices []choice
	fromHub []flow.Edge // by peer
}

type choice struct {
	lot  *lot
	to   *host // nil for the hub
	edge flow.Edge
}

func (p pool) connect(network *flow.Network, peers []flow.Vertex) routes {
	var r routes
	hub, places := network.Vertex(), make([]flow.Vertex, len(peers))
	for i, peer := range peers {
		places[i] = network.Vertex()
		network.Edge(places[i], flow.Sink, p.share, 0)
		network.Edge(places[i], peer, p.extra, 0)
		r.fromHub = append(r.fromHub, network.Edge(hub, places[i], len(p.lots), 0))
	}
	for _, l := range p.lots {
		task := network.Vertex()
		network.Edge(flow.Source, task, 1, 0)
		offer := func(h *host) {
			if h.isPeer() {
				r.choices = append(r.choices, choice{l, h, network.Edge(task, places[h.peer], 1, l.cost(h))})
			}
		}
		offer(l.owner)
		for _, c := range l.copies {
			if c.host != l.owner {
				offer(c.host)
			}
		}
		r.choices = append(r.choices, choice{l, nil, network.Edge(task, hub, 1, l.cost(nil))})
	}
	return r
}

// cost is that of making h the task's destination. Nil is any node without a copy.
func (l *lot) cost(h *host) int64 {
	switch age := l.ageOn(h); {
	case l.couldOwn(h):
		return 0
	case h != nil && h == l.formerHeir:
		return moveCost
	case !l.stateful || age == warm:
		return moveCost + newHeirCost
	case age <= following:
		return moveCost + newHeirCost + behindCost
	case age == shelved:
		return moveCost + newHeirCost + coldCost
	}
	return moveCost + newHeirCost + 2*coldCost
}

// couldOwn reports whether h can be the owner without that being a move.
func (l *lot) couldOwn(h *host) bool {
	return h == l.owner || l.adopted && l.ageOn(h) == l.ageOn(l.owner)
}

// follow sends each task where the flow went.
func (r routes) follow(network *flow.Network, peers []*host) {
	var throughHub []*host
	for i, e := range r.fromHub {
		for range network.Carried(e) {
			throughHub = append(throughHub, peers[i])
		}
	}
	for _, c := range r.choices {
		if network.Carried(c.edge) == 0 {
			continue
		}
		if c.to == nil {
			c.to, throughHub = throughHub[0], throughHub[1:]
		}
		if c.lot.heir = c.to; c.lot.couldOwn(c.to) {
			c.lot.owner, c.lot.heir = c.to, nil
		}
	}
}

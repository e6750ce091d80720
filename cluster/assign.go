package cluster

import (
	"cmp"
	"slices"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/membership"
)

// Assign decides where each task should be. It is pure, and given its own result it changes nothing.
//
// Owners stay, and a task with none goes to the freshest copy. Then the fewest tasks move that leave the nodes
// within one task of each other, in each stage and in all. A stateful task moves only once its heir is warm.
//
// It is for Levada's own use, and may change.
func Assign(s membership.Situation) membership.Places {
	d := newDraft(s)
	d.adopt()
	d.balance()
	d.promote()
	d.placeStandbys(s.Standbys)
	return d.places()
}

// draft is an assignment in the making.
type draft struct {
	hosts []*host
	// takers may be given tasks, and peers are those of them among which tasks move for balance.
	takers, peers []*host
	lots          []lot
	stages        [][]lot // of lots
}

// host is a member in a draft.
type host struct {
	*membership.Member
	index, zone int
	// peer is its index among the draft's peers, or -1.
	peer int
	// bound counts the tasks that are bound for it, and boundInStage those of the stage at hand.
	bound, boundInStage int
	standbys            int
}

func (h *host) takes() bool  { return h != nil && !h.Leaving && !h.Outdated }
func (h *host) isPeer() bool { return h != nil && h.peer >= 0 }

// lot is a task in a draft.
type lot struct {
	id          graph.TaskID
	stateful    bool
	owner, heir *host
	standbys    []*host
	// copies are those on takers.
	copies []replica
	// formerHeir is the heir in the previous assignment.
	formerHeir *host
	// adopted says that the owner is new, so any node with as fresh a copy would do as well.
	adopted bool
}

type replica struct {
	host *host
	age  age
}

// age extends membership.Staleness with what the previous assignment says.
type age int

const (
	warm = age(membership.Warm)
	// following is an heir or a standby that has not said how far behind it is.
	following = age(membership.OnDisk)
	shelved   = following + 1
	absent    = following + 2
)

func (l *lot) ageOn(h *host) age {
	for _, c := range l.copies {
		if c.host == h {
			return c.age
		}
	}
	return absent
}

// destination is where the task will be once its move, if any, is over. Balance is judged by that.
func (l *lot) destination() *host { return cmp.Or(l.heir, l.owner) }

func newDraft(s membership.Situation) *draft {
	d := &draft{}
	named, zones := map[string]*host{}, map[string]int{}
	for i := range s.Members {
		h := &host{Member: &s.Members[i], index: i, peer: -1}
		if _, ok := zones[h.Zone]; !ok {
			zones[h.Zone] = len(zones)
		}
		h.zone, named[h.Node], d.hosts = zones[h.Zone], h, append(d.hosts, h)
		if h.takes() {
			if d.takers = append(d.takers, h); !h.Unheard {
				h.peer, d.peers = len(d.peers), append(d.peers, h)
			}
		}
	}
	d.makeLots(s.Stages)
	for i := range d.lots {
		d.lots[i].inherit(s.Previous[d.lots[i].id], named)
	}
	return d
}

// makeLots makes a lot for each task, with the copies that the takers report.
func (d *draft) makeLots(stages []membership.Stage) {
	total := 0
	for _, s := range stages {
		total += s.Tasks
	}
	d.lots = make([]lot, total)
	rest, stateful := d.lots, map[string][]lot{}
	for _, s := range stages {
		lots := rest[:s.Tasks]
		for i := range lots {
			lots[i].id, lots[i].stateful = graph.TaskID{Stage: s.Name, Partition: int32(i)}, s.Stateful
		}
		if d.stages, rest = append(d.stages, lots), rest[s.Tasks:]; s.Stateful {
			stateful[s.Name] = lots
		}
	}
	for _, h := range d.takers {
		for id, staleness := range h.Copies {
			if lots := stateful[id.Stage]; id.Partition >= 0 && int(id.Partition) < len(lots) {
				c := replica{h, age(staleness)}
				if staleness >= membership.OnDisk {
					c.age = shelved
				}
				lots[id.Partition].copies = append(lots[id.Partition].copies, c)
			}
		}
	}
}

// inherit keeps what can be kept of the task's previous place.
func (l *lot) inherit(was membership.Place, named map[string]*host) {
	l.owner = named[was.Owner]
	if !l.stateful {
		return
	}
	kept := l.owner != nil && l.owner.Outdated && !l.owner.Leaving
	if h := named[was.Heir]; h.takes() && h != l.owner && !kept {
		l.heir, l.formerHeir = h, h
		l.follows(h)
	}
	for _, node := range was.Standbys {
		if h := named[node]; h.takes() && !slices.Contains(l.standbys, h) {
			l.standbys = append(l.standbys, h)
			l.follows(h)
		}
	}
}

func (l *lot) follows(h *host) {
	if i := slices.IndexFunc(l.copies, func(c replica) bool { return c.host == h }); i >= 0 {
		l.copies[i].age = min(l.copies[i].age, following)
	} else {
		l.copies = append(l.copies, replica{h, following})
	}
}

// adopt finds a node for each task whose owner is gone or going.
func (d *draft) adopt() {
	if len(d.takers) == 0 {
		return
	}
	for i := range d.lots {
		if h := d.lots[i].destination(); h != nil {
			h.bound++
		}
	}
	for _, lots := range d.stages {
		for _, h := range d.hosts {
			h.boundInStage = 0
		}
		for i := range lots {
			if h := lots[i].destination(); h != nil {
				h.boundInStage++
			}
		}
		for i := range lots {
			if l := &lots[i]; l.owner == nil || l.owner.Leaving {
				l.weigh(-1)
				d.rehome(l)
				l.weigh(1)
			}
		}
	}
}

func (l *lot) weigh(by int) {
	if h := l.destination(); h != nil {
		h.bound, h.boundInStage = h.bound+by, h.boundInStage+by
	}
}

func (d *draft) rehome(l *lot) {
	heardOnly := l.owner != nil && len(d.peers) > 0 // a node that leaves can choose
	switch best := d.freshest(l, heardOnly); {
	case l.owner == nil || !l.stateful || best.age == warm:
		if l.owner, l.adopted = best.host, true; l.heir == l.owner {
			l.heir = nil
		}
	case l.heir == nil:
		l.heir = best.host
	}
}

// freshest returns the best copy of a task, or else the least loaded node.
func (d *draft) freshest(l *lot, heardOnly bool) replica {
	best := replica{age: absent}
	for _, c := range l.copies {
		if heardOnly && c.host.Unheard {
			continue
		}
		if best.host == nil || cmp.Or(cmp.Compare(c.age, best.age), falseFirst(c.host.Unheard, best.host.Unheard),
			falseFirst(c.host != l.heir, best.host != l.heir), byLoad(c.host, best.host)) < 0 {
			best = c
		}
	}
	if best.host == nil && heardOnly {
		best.host = slices.MinFunc(d.peers, byLoad)
	} else if best.host == nil {
		best.host = slices.MinFunc(d.takers, byLoad)
	}
	return best
}

func byLoad(a, b *host) int {
	switch {
	case a.boundInStage != b.boundInStage:
		return a.boundInStage - b.boundInStage
	case a.bound != b.bound:
		return a.bound - b.bound
	}
	return falseFirst(a.Unheard, b.Unheard)
}

func falseFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case b:
		return -1
	}
	return 1
}

// promote ends the moves that need wait no longer. A move for balance waits while either end is unheard.
func (d *draft) promote() {
	for i := range d.lots {
		l := &d.lots[i]
		if l.heir == nil || l.stateful && l.ageOn(l.heir) != warm || !l.owner.Leaving && (l.owner.Unheard || l.heir.Unheard) {
			continue
		}
		if l.stateful && l.owner.takes() && (!l.adopted || l.ageOn(l.owner) != absent) {
			l.standbys = slices.Insert(without(l.standbys, l.owner), 0, l.owner)
		}
		l.owner, l.heir = l.heir, nil
	}
}

func without(hosts []*host, h *host) []*host {
	return slices.DeleteFunc(hosts, func(other *host) bool { return other == h })
}

func (d *draft) places() membership.Places {
	places := make(membership.Places, len(d.lots))
	for i := range d.lots {
		l, place := &d.lots[i], membership.Place{}
		if l.owner != nil {
			place.Owner = l.owner.Node
		}
		if l.heir != nil {
			place.Heir = l.heir.Node
		}
		for _, h := range l.standbys {
			place.Standbys = append(place.Standbys, h.Node)
		}
		places[l.id] = place
	}
	return places
}

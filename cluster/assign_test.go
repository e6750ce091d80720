package cluster_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/levada-streams/levada/cluster"
	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/membership"
)

// situate reads a situation with one stage. A node is a letter, then any of ! (leaving), - (outdated), ? (unheard),
// @zone and :copies, which has a character for each task: w (warm), b (behind), d (on disk) or a dot.
// A place is an owner, >heir and +standbys.
func situate(nodes, places string, stateful bool, standbys int) membership.Situation {
	s := membership.Situation{Standbys: standbys, Previous: membership.Places{}}
	for node := range strings.FieldsSeq(nodes) {
		node, copies, _ := strings.Cut(node, ":")
		node, zone, _ := strings.Cut(node, "@")
		m := membership.Member{
			Node: node[:1], Zone: zone, Copies: membership.Copies{},
			Leaving: strings.Contains(node, "!"), Outdated: strings.Contains(node, "-"), Unheard: strings.Contains(node, "?"),
		}
		for i, c := range copies {
			if staleness, ok := map[rune]membership.Staleness{'w': membership.Warm, 'b': 3, 'd': membership.OnDisk}[c]; ok {
				m.Copies[graph.TaskID{Stage: "s", Partition: int32(i)}] = staleness
			}
		}
		s.Members = append(s.Members, m)
	}
	for i, place := range strings.Fields(places) {
		place, followers, _ := strings.Cut(place, "+")
		owner, heir, _ := strings.Cut(place, ">")
		s.Previous[graph.TaskID{Stage: "s", Partition: int32(i)}] = membership.Place{Owner: owner, Heir: heir, Standbys: strings.Split(followers, "")}
	}
	s.Stages = []membership.Stage{{Name: "s", Tasks: len(s.Previous), Stateful: stateful}}
	return s
}

func spell(places membership.Places) string {
	var words []string
	for i := range len(places) {
		p := places[graph.TaskID{Stage: "s", Partition: int32(i)}]
		word := strings.TrimSuffix(p.Owner+">"+p.Heir, ">") + strings.TrimSuffix("+"+strings.Join(p.Standbys, ""), "+")
		if word == "" {
			word = "_"
		}
		words = append(words, word)
	}
	return strings.Join(words, " ")
}

func TestAssign(t *testing.T) {
	for _, c := range []struct {
		name, nodes, before, want string
		standbys                  int
		stateless                 bool
	}{
		{name: "an orphan goes to the freshest copy", nodes: "a:d b:b c", before: "x", want: "b"},
		{name: "a silent standby beats a folder", nodes: "a:d b c", before: "x+c", want: "c"},
		{name: "an orphan without a copy goes to the least loaded", nodes: "a b", before: "a x", want: "a b"},
		{name: "an unheard node may get an orphan", nodes: "a b?", before: "a x", want: "a b"},
		{name: "an orphan runs on its copy while its heir warms up", nodes: "a:.w b", before: "a x", want: "a>b a"},
		{name: "a stateless task moves at once", nodes: "a b", before: "a a", want: "b a", stateless: true},
		{name: "a restarted node gets its own task back", nodes: "a b c:..d", before: "a a b b", want: "a a b>c b"},
		{name: "an heir that is behind waits", nodes: "a:ww b:b", before: "a>b a", want: "a>b a+b", standbys: 1},
		{name: "a warm heir takes over", nodes: "a:ww b:w", before: "a>b a+b", want: "b+a a+b", standbys: 1},
		{name: "a warm standby takes over at once", nodes: "a:ww b:bw", before: "a+b a+b", want: "a+b b+a", standbys: 1},
		{name: "an heir stays though a better one turns up", nodes: "a b:bw", before: "a>b a", want: "a>b a"},
		{name: "a move that is not needed is called off", nodes: "a b", before: "a>b b a", want: "a b a"},
		{name: "a move waits for an unheard heir", nodes: "a b?:w", before: "a>b a", want: "a>b a"},
		{name: "a move waits for an unheard owner", nodes: "a? b:w", before: "a>b a", want: "a>b a"},
		{name: "nothing moves to an unheard node", nodes: "a b?", before: "a a", want: "a a"},
		{name: "nothing moves from an unheard node", nodes: "a? b", before: "a a", want: "a a"},
		{name: "a leaver prefers its standbys", nodes: "a! b c:w", before: "a+c a+b", want: "c+b a>b", standbys: 1},
		{name: "a leaver prefers a node that is heard", nodes: "a! b?:w c", before: "a+b", want: "a>c"},
		{name: "a leaver makes do with an unheard node", nodes: "a! b?:w", before: "a a", want: "b a>b"},
		{name: "a leaver keeps what nobody can take", nodes: "a! b! c-", before: "a>b x", want: "a _", standbys: 1},
		{name: "an outdated node keeps its own and gets nothing", nodes: "a-:...w b", before: "a a>b a x", want: "a+b a+b a+b b", standbys: 1},
		{name: "a standby goes to another zone", nodes: "a@1 b@1 c@2", before: "a", want: "a+c", standbys: 1},
		{name: "a replaced standby stays while it alone is warm", nodes: "a@1 b@1:w c@2:b", before: "a+b", want: "a+cb", standbys: 1},
		{name: "and then goes", nodes: "a@1 b@1:w c@2:w", before: "a+cb", want: "a+c", standbys: 1},
		{name: "there are no more standbys than other nodes", nodes: "a b", before: "a", want: "a+b", standbys: 3},
		{name: "a stateless task has no standby", nodes: "a b", before: "a+b", want: "a", standbys: 1, stateless: true},
		{name: "with no node nothing is owned", before: "x+y", want: "_", standbys: 1},
	} {
		t.Run(c.name, func(t *testing.T) {
			if got := spell(assign(t, situate(c.nodes, c.before, !c.stateless, c.standbys))); got != c.want {
				t.Errorf("%q on %q became %q, want %q", c.before, c.nodes, got, c.want)
			}
		})
	}
}

// assign calls Assign, and checks all that must be true of any one call.
func assign(t *testing.T, s membership.Situation) membership.Places {
	t.Helper()
	given := fmt.Sprint(s)
	places := cluster.Assign(s)
	if fmt.Sprint(s) != given {
		t.Fatalf("Assign changed its argument %s", given)
	}
	if !samePlaces(places, cluster.Assign(s)) {
		t.Fatalf("two calls differ on %s", given)
	}
	members, tasks := map[string]membership.Member{}, 0
	for _, m := range s.Members {
		members[m.Node] = m
	}
	for _, stage := range s.Stages {
		for i := range int32(stage.Tasks) {
			id := graph.TaskID{Stage: stage.Name, Partition: i}
			if problem := faultOf(id, stage, s, places[id], members); problem != "" {
				t.Fatalf("%v went from %v to %v, but %s; given %s", id, s.Previous[id], places[id], problem, given)
			}
			tasks++
		}
	}
	if len(places) != tasks {
		t.Fatalf("%d places for %d tasks", len(places), tasks)
	}
	if s.Previous = places; !samePlaces(places, cluster.Assign(s)) {
		t.Fatalf("no fixed point:\n%s\n%v\n%v", given, places, cluster.Assign(s))
	}
	return places
}

func samePlaces(a, b membership.Places) bool { return maps.EqualFunc(a, b, membership.Place.Equal) }

func faultOf(id graph.TaskID, stage membership.Stage, s membership.Situation, is membership.Place, members map[string]membership.Member) string {
	was := s.Previous[id]
	takes := func(node string) bool { m, ok := members[node]; return ok && !m.Leaving && !m.Outdated }
	staleness := func(node string) membership.Staleness {
		if staleness, ok := members[node].Copies[id]; ok {
			return staleness
		} else if slices.Contains(was.Followers(), node) {
			return membership.OnDisk
		}
		return membership.OnDisk + 1
	}
	warm := func(node string) bool { return takes(node) && staleness(node) == membership.Warm }
	takers := slices.DeleteFunc(slices.Collect(maps.Keys(members)), func(node string) bool { return !takes(node) })
	named := append([]string{is.Owner}, is.Followers()...)
	old, alive := members[was.Owner]
	moved := is.Owner != was.Owner
	others := len(takers)
	if takes(is.Owner) {
		others--
	}
	switch {
	case len(slices.Compact(slices.Sorted(slices.Values(named)))) != len(named):
		return "a node is named twice"
	case (is.Owner == "") != (!alive && len(takers) == 0):
		return "it must have an owner just if it can"
	case moved && is.Owner != "" && !takes(is.Owner), slices.ContainsFunc(is.Followers(), func(n string) bool { return !takes(n) }):
		return "a node that takes nothing got it"
	case !stage.Stateful && len(named) > 1:
		return "it has no state to follow"
	case alive && moved && stage.Stateful && !warm(is.Owner):
		return "the new owner is not warm"
	case alive && moved && !old.Leaving && (old.Outdated || old.Unheard || members[is.Owner].Unheard):
		return "it must not move for balance"
	case alive && !old.Leaving && is.Heir != was.Heir && members[is.Heir].Unheard:
		return "the new heir is unheard"
	case old.Leaving && len(takers) > 0 && !moved && is.Heir == "":
		return "its owner is leaving"
	case !stage.Stateful:
	case !alive && slices.ContainsFunc(takers, func(n string) bool { return staleness(n) < staleness(is.Owner) }):
		return "there is a fresher copy"
	case len(is.Followers()) < min(s.Standbys, others) || len(is.Standbys) > s.Standbys+1:
		return "that is the wrong number of standbys"
	case s.Standbys > 0 && !moved && slices.ContainsFunc(was.Standbys, warm) &&
		!slices.ContainsFunc(is.Followers(), func(n string) bool { return warm(n) || members[n].Unheard }):
		return "it has lost its only warm standby"
	}
	return ""
}

package compiler

import (
	"fmt"
	"math/big"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/streams"
)

const branches = `
sources: {accounts: {as: table}}
steps:
  - name: branches
    group_by: value.branch
    aggregate: {n: {count: true}, sum: {sum: value.balance}, avg: {avg: value.balance}}
  - to: out
`

func TestAnUpdateTakesItsOldValueOutOfItsGroup(t *testing.T) {
	j := start(t, branches, 1)
	j.send("accounts", `a {"branch":"n","balance":0.1}`, `b {"branch":"n","balance":0.2}`, `a {"branch":"n","balance":0.4}`,
		`b {"branch":"n"}`, `a {"balance":1}`, `b -`)
	j.expect("out", `n {"n":1,"sum":0.1,"avg":0.1}`, `n {"n":2,"sum":0.3,"avg":0.15}`, `n {"n":2,"sum":0.6,"avg":0.3}`,
		`n {"n":2,"sum":0.4,"avg":0.4}`, `n {"n":1,"sum":null,"avg":null}`, `n -`)
}

func TestGroupsEqualAPlainComputation(t *testing.T) {
	type account struct {
		branch  string
		balance *big.Rat
	}
	for seed := range uint64(3) {
		j, r, accounts := start(t, branches, 3), rand.New(rand.NewPCG(seed, 0)), map[int]account{}
		for range 150 {
			id, a := r.IntN(12), account{fmt.Sprint("b", r.IntN(5)), big.NewRat(r.Int64N(2e17)-1e17, 100)}
			if accounts[id] = a; r.IntN(4) == 0 {
				delete(accounts, id)
				j.send("accounts", fmt.Sprint(id, " -"))
			} else {
				j.send("accounts", fmt.Sprintf(`%d {"branch":%q,"balance":%s}`, id, a.branch, a.balance.FloatString(2)))
			}
			if r.IntN(40) == 0 {
				j.driver.Restart()
			}
		}
		counts, sums := map[string]int{}, map[string]*big.Rat{}
		for _, a := range accounts {
			if counts[a.branch]++; sums[a.branch] == nil {
				sums[a.branch] = new(big.Rat)
			}
			sums[a.branch].Add(sums[a.branch], a.balance)
		}
		want, got := map[string]string{}, map[string]string{}
		for branch, sum := range sums {
			want[branch] = fmt.Sprintf(`{"n":%d,"sum":%s`, counts[branch], strings.TrimSuffix(strings.TrimRight(sum.FloatString(2), "0"), "."))
		}
		for row, err := range streams.Query(j.driver, j.Tables["branches"]).All(t.Context()) {
			if err != nil {
				t.Fatal(err)
			}
			got[row.Key.Value], _, _ = strings.Cut(string(row.Value), `,"avg"`)
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("seed %d:\n%s", seed, diff)
		}
	}
}

func TestRowsExpire(t *testing.T) {
	for _, step := range []string{"latest: {ttl: 10ms}", "latest: {}, store: {retention: 10ms, engine: memory}"} {
		j := start(t, "sources: {in: {time: value}}\nsteps:\n- {name: now, "+step+"}\n- to: out", 1)
		j.send("in", "a 1", "b 2", "a 9", "c 12")
		j.expect("out", "a 1", "b 2", "a 9", "c 12", "b -")
	}
}

func TestRepeatsAreDropped(t *testing.T) {
	for perKey, want := range map[string][]string{
		"false": {`a {"id":1,"t":1}`, `a {"t":4}`, `a {"t":4}`, `a {"id":1,"t":99}`},
		"true":  {`a {"id":1,"t":1}`, `b {"id":1,"t":3}`, `a {"t":4}`, `a {"t":4}`, `a {"id":1,"t":99}`},
	} {
		j := start(t, `
sources: {in: {time: value.t}}
steps:
  - {name: once, dedupe: {by: value.id, within: 10ms, per_key: `+perKey+`}}
  - to: out
`, 3)
		j.send("in", `a {"id":1,"t":1}`, `a {"id":1.0,"t":2}`)
		j.driver.Restart()
		j.send("in", `b {"id":1,"t":3}`, `a {"t":4}`, `a {"t":4}`, `a {"id":1,"t":99}`)
		j.expect("out", want...)
	}
}

func TestSeveralTopicsAreOneSource(t *testing.T) {
	j := start(t, `
sources: {sales: {topic: [north, south]}, stock: {topic: [old, new], as: table}}
steps:
  - {from: sales, name: sold, aggregate: {n: {sum: value}}}
  - to: sold
  - {from: stock, to: stock}
`, 3)
	j.send("north", "a 1")
	j.send("south", "a 2")
	j.expect("sold", `a {"n":1}`, `a {"n":3}`)
	j.send("old", "a 1")
	j.send("new", "a -")
	j.expect("stock", "a 1", "a -")
}

func graphOf(t *testing.T, text string) *graph.Graph {
	t.Helper()
	g, err := graph.Of(mustLoad(t, "app: a\n"+text).Topology)
	if err != nil {
		t.Fatal(err)
	}
	return g
}

func TestOptionsReachTheTopology(t *testing.T) {
	g := graphOf(t, `
sources:
  a: {start: latest, forward: true}
  b: {start: {group: old}, skip_lost: yes}
  c: {start: 1970-01-02 01:00, time: value, time_zone: "+01:00"}
  d: {start: 1700000000000}
  e: {start: earliest, as: table, load_first: true, store: {changelog: every_change, tasks: 5, retention: 1.5d}}
`)
	var got []graph.Input
	for _, n := range g.Nodes {
		if n.Input != nil {
			got = append(got, *n.Input)
			got[len(got)-1].Decoder = nil
		}
	}
	want := []graph.Input{
		{Topic: "a", Start: graph.Start{Latest: true}, Forward: true},
		{Topic: "b", Start: graph.Start{Group: "old"}, SkipLost: true},
		{Topic: "c", Start: graph.Start{At: time.Unix(86400, 0)}},
		{Topic: "d", Start: graph.Start{At: time.Unix(1700000000, 0)}},
		{Topic: "e", LoadFirst: true},
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	if s := g.Stores[0]; s.Logging != graph.LogEvery || s.Tasks != 5 || s.TTL != 36*3600_000 {
		t.Errorf("the store is %+v", s)
	}
}

func TestChangesThatStoredStateDoesNotAllowAreRefusedAtTheStart(t *testing.T) {
	const (
		stream = "sources: {in: {}}\nsteps:\n- name: s\n  aggregate: "
		table  = "sources: {in: {as: table}}\nsteps:\n- name: s\n  group_by: value.g\n  aggregate: "
	)
	for _, c := range []struct {
		runs []string
		want string
	}{
		{[]string{stream + "{a: {sum: value.a}, b: {min: value}}", stream + "{c: {max: value}, a: {sum: value.a}}"}, ""},
		{[]string{stream + "{a: {sum: value}}", stream + "{a: {avg: value}}"}, `store "s" cannot change its field a from sum to avg`},
		{[]string{stream + "{a: {sum: value}}", stream + "{b: {sum: value}}", stream + "{a: {min: value}}"}, "field a from sum to min"},
		{[]string{table + "{a: {sum: value.a}, b: {count: true}}", table + "{b: {count: true}, a: {sum: value.a}}"}, ""},
		{[]string{table + "{a: {sum: value.a}}", table + "{a: {sum: value.b}}"}, "the aggregate was `a: {sum: in.a}`"},
		{[]string{stream + "{a: {sum: value}}\n  over: {rows: 2}", stream + "{a: {sum: value}}\n  over: {rows: 3}"}, "from Over, rows [2] to Over, rows [3]"},
		{[]string{stream + "{a: {sum: value}}\n  over: {rows: 2}", stream + "{a: {sum: value}, b: {min: value}}\n  over: {rows: 2}"}, "the aggregate was"},
		{[]string{stream + "{a: {sum: value}}\n  over: {rows: 2}", stream + "{a: {sum: value}}\n  over: {rows: 2, grace: 1m}"}, ""},
		{[]string{stream + "{a: {sum: value}}", "sources: {in: {}}"}, "retire the name"},
		{[]string{stream + "{a: {sum: value}}", "sources: {in: {}}\nretire: [s]"}, ""},
	} {
		var manifest graph.Manifest
		var err error
		for _, text := range c.runs {
			if err == nil {
				manifest, err = graphOf(t, text).Reconcile(manifest, graph.Facts{Partitions: map[string]int{"in": 1}})
			}
		}
		if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%q: got %v, want %q", c.runs, err, c.want)
		}
	}
}

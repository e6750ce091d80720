//go:build unix

package cli

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/levada-streams/levada/actors"
	"github.com/levada-streams/levada/internal/testing/netfault"
	"github.com/levada-streams/levada/internal/web"
)

// TestCluster runs more stories at once than t.Parallel would, because they mostly wait. The longest come first.
func TestCluster(t *testing.T) {
	var stories sync.WaitGroup
	room := make(chan struct{}, 6)
	for _, story := range []struct {
		name string
		tell func(*fleet)
	}{
		{"cut off from Kafka", aNodeCutOffFromKafkaIsReplacedAndComesBack},
		{"gossip cut", noTaskMovesWhileGossipIsCut},
		{"frozen", aFrozenNodeWakesWithoutAnsweringFromThePast},
		{"killed", killedNodesAreReplaced},
		{"rolling restart", aRollingRestartLosesNothing},
		{"strangers", strangersAreTurnedAway},
		{"second node halfway", aSecondNodeJoinsHalfway},
		{"arrivals during restores", eachArrivalInterruptsARestore},
		{"new topology", aNewTopologyTakesOverFromAKilledNode},
		{"until end", aRunToTheEndOutlivesItsAssigner},
		{"close windows", severalNodesCloseEachWindowOnce},
	} {
		room <- struct{}{}
		stories.Go(func() {
			defer func() { <-room }()
			t.Run(story.name, func(t *testing.T) { story.tell(newFleet(t)) })
		})
	}
	stories.Wait()
}

func aSecondNodeJoinsHalfway(f *fleet) {
	f.choose = func(id int) (string, int64) { return fmt.Sprint("user", id%10), 1 }
	f.standbys, f.upTo = 0, 500
	a := f.start()
	f.until("half the clicks", func() bool { return len(f.payments) == 500 }, a)
	f.upTo = 1000
	b := f.start()
	f.until("all the clicks", func() bool { return len(f.payments) == 1000 }, a, b)
	f.awaitShares(a, b)
	f.awaitOutput()
	for user := range 10 {
		var got struct{ Value struct{ Total int } }
		f.until("a user's total", func() bool {
			return b.get(f.t.Context(), fmt.Sprint("/v1/stores/by-account/user", user), time.Minute, &got) == http.StatusOK && got.Value.Total >= 100
		}, a, b)
		equal(f.t, got.Value.Total, 100)
	}
	f.finish(a, b)
}

func eachArrivalInterruptsARestore(f *fleet) {
	const accounts = 1500
	f.choose = func(id int) (string, int64) { return fmt.Sprint("a", id%accounts), int64(id) }
	f.ledger.pay(2 * accounts)
	f.upTo = len(f.payments)
	alone := f.start()
	f.awaitOutput()
	f.leave(alone)
	alone = f.startOn(alone.dir) // what it has committed, it has now also applied
	want := f.rows(alone)
	equal(f.t, len(want), accounts)
	f.leave(alone)

	release := f.hold(f.app + "-by-account-changelog")
	var nodes []*member
	for range 4 {
		nodes = append(nodes, f.start())
		f.until("a restore", func() bool { return len(nodes[0].tasksIn("restoring")) >= fleetPartitions }, nodes...)
	}
	release()
	f.awaitShares(nodes...)
	equal(f.t, f.rows(nodes[3]), want)
	f.ledger.pay(accounts)
	f.finish(nodes...)
}

// rows returns the whole store in key order.
func (f *fleet) rows(m *member) (rows []string) {
	f.t.Helper()
	for cursor := new(""); cursor != nil; {
		var page web.Page
		f.until("a page", func() bool {
			return m.get(f.t.Context(), "/v1/stores/by-account?limit=400&cursor="+url.QueryEscape(*cursor), time.Minute, &page) == http.StatusOK
		}, m)
		for _, r := range page.Records {
			rows = append(rows, string(r.Key)+"="+string(r.Value))
		}
		cursor = page.Cursor
	}
	return rows
}

func killedNodesAreReplaced(f *fleet) {
	a, b, c := f.startThree()
	r := f.startReaders(a, b, c)
	r.advance(a, b, c)
	c.Kill()
	f.settle(a, b)
	d := f.start()
	f.settle(a, b, d)
	f.until("the oldest node to be the assigner", func() bool {
		return slices.ContainsFunc(b.status().Nodes, func(n actors.NodeStatus) bool { return n.Assigner && n.Node == a.name })
	})
	a.Kill()
	f.settle(b, d)
	r.advance(b)
	f.finish(b, d)
}

func aFrozenNodeWakesWithoutAnsweringFromThePast(f *fleet) {
	a, b, c := f.startThree()
	r := f.startReaders(a, b, c)
	r.advance(a, b, c)
	began := time.Now()
	a.signal(syscall.SIGSTOP) // the assigner, so that it also wakes with an old assignment
	f.settle(b, c)
	r.advance(b, c)
	f.keepUp(began, 5*time.Second, 15*time.Second)
	a.signal(syscall.SIGCONT)
	f.settle(a, b, c)
	r.advance(a, b, c)
	f.finish(a, b, c)
}

func aRollingRestartLosesNothing(f *fleet) {
	a, b, c := f.startThree()
	nodes := []*member{a, b, c}
	f.startReaders(a, b, c).advance(a, b, c)
	for i, old := range nodes {
		f.leave(old)
		nodes[i] = f.startOn(old.dir)
		f.settle(nodes...)
	}
	f.finish(nodes...)
}

func noTaskMovesWhileGossipIsCut(f *fleet) {
	var nodes []*member
	var relays []*netfault.Relay
	for range 3 {
		relay, bound := netfault.NewRelay(f.t), netfault.FreeAddr(f.t)
		relay.To(bound)
		nodes, relays = append(nodes, f.start("--gossip", bound, "--advertise", relay.Addr())), append(relays, relay)
	}
	f.settle(nodes...)
	r := f.startReaders(nodes...)
	r.advance(nodes...)
	unreached := func(n int) func() bool {
		return func() bool {
			seen := nodes[0].status().Nodes
			lost := slices.DeleteFunc(slices.Clone(seen), func(s actors.NodeStatus) bool { return !strings.Contains(s.Waiting, "gossip does not reach it") })
			return len(seen) == len(nodes) && len(lost) == n
		}
	}
	f.until("gossip to reach every node", unreached(0), nodes...)
	f.settle(nodes...)

	before, began := f.witness.currentClaims(), time.Now()
	for _, relay := range relays {
		relay.Break()
	}
	f.until("gossip to give the others up", unreached(2), nodes...)
	f.keepUp(time.Now(), 3*time.Second, 0)
	f.keepUp(began, 11*time.Second, time.Minute)
	f.await(f.t, len(f.payments))
	for _, relay := range relays {
		relay.Heal()
	}
	f.until("the split to heal", unreached(0), nodes...)
	r.advance(nodes...)
	f.witness.expectNoMove(before)
	f.finish(nodes...)
}

func aNodeCutOffFromKafkaIsReplacedAndComesBack(f *fleet) {
	link := netfault.NewKafka(f.t, f.addresses)
	a, b, c := f.start("--brokers", strings.Join(link.Addrs(), ",")), f.start(), f.start()
	f.settle(a, b, c)
	r := f.startReaders(a, b, c)
	r.advance(a, b, c)
	began := time.Now()
	link.Cut() // what it has sent arrives after Heal, as a zombie's commits would
	f.settle(b, c)
	r.advance(b, c)
	f.keepUp(began, 0, time.Minute)
	link.Heal()
	f.settle(a, b, c)
	r.advance(a, b, c)
	f.finish(a, b, c)
}

func strangersAreTurnedAway(f *fleet) {
	t := f.t
	secret := []string{"--secret-file", writeFile(t, "secret", "what these two nodes share")}
	a, b := f.start(secret...), f.start(secret...)
	f.settle(a, b)
	before := f.witness.currentClaims()
	turnedAway := func(stranger call, reason string) {
		t.Helper()
		p := stranger.start(t)
		f.until("a stranger to end", p.ended, a, b)
		p.exits(exitFailed).says(reason)
	}
	turnedAway(f.command(t.TempDir(), "--secret-file", writeFile(t, "secret", "what a stranger has instead")), "has another cluster secret")
	turnedAway(f.command(t.TempDir()), "has another cluster secret")
	f.pipeline = strings.Replace(countedTotals, "name: by-account", "name: renamed", 1)
	turnedAway(f.command(t.TempDir(), secret...), `store "by-account" is no longer in the topology`)
	f.pipeline += "retire: [by-account]\n"
	turnedAway(f.command(t.TempDir(), secret...), "stop every node before you make that change")
	f.pipeline = strings.Replace(countedTotals, "sum:", "max:", 1)
	turnedAway(f.command(t.TempDir(), secret...), `store "by-account" cannot change its field total from sum to max`)

	// A node of another app goes on with its own job.
	other := newJobOn(t, f.addresses).run.with(secret...).with("--seeds", a.status().Nodes[0].Address).start(t)
	other.says("it runs another app")
	other.signal(syscall.SIGTERM).exits(0)

	f.settle(a, b)
	f.witness.expectNoMove(before)
	for _, m := range []*member{a, b} {
		if m.hasSaid("laying the job out again") {
			t.Errorf("a stranger made node %s stop its tasks", m.name)
		}
	}
	f.finish(a, b)
}

func aNewTopologyTakesOverFromAKilledNode(f *fleet) {
	old := f.start()
	f.settle(old)
	old.Kill()
	f.pipeline += "  - {from: payments, name: extra, latest: {}}\n"
	next := f.start()
	f.settle(next)
	f.finish(next)
}

func aRunToTheEndOutlivesItsAssigner(f *fleet) {
	f.ledger.pay(1000)
	release := f.hold(f.in)
	f.ledger.pay(3000)
	f.upTo = len(f.payments)
	a, b, c := f.start("--until-end"), f.start("--until-end"), f.start("--until-end")
	f.awaitShares(a, b, c)
	a.Kill()
	release()
	b.exits(0)
	c.exits(0)
	f.check(f.consume.with("--until-end").exits(f.t, 0).records())
}

func severalNodesCloseEachWindowOnce(f *fleet) {
	f.pipeline, f.upTo = strings.Replace(perSecond, "  - name: counts", "  - key_by: value.user\n  - name: counts", 1), 0
	rows, want := "k,user,t\n", []string{}
	for second := range 20 {
		for i := range 100 {
			rows += fmt.Sprintf("k%d,u%d,%d\n", i, i%10, 1000*second+10*i)
		}
		for user := range 10 {
			want = append(want, fmt.Sprintf(`"u%d"=[%d,10]`, user, 1000*second))
		}
	}
	release := f.hold(f.in)
	f.produce.with("--key", "value.k").reading(rows).exits(f.t, 0)
	var nodes []*member
	for range 3 { // all at once, so that they race to lay the job out
		nodes = append(nodes, f.launch(f.t.TempDir(), "--until-end", "--close-windows"))
	}
	for _, m := range nodes {
		f.awaitSeat(m)
	}
	f.awaitShares(nodes...)
	release()
	for _, m := range nodes {
		m.exits(0)
	}
	got := f.consume.with("--until-end").exits(f.t, 0).pairs()
	slices.Sort(got)
	slices.Sort(want)
	equal(f.t, got, want)
}

package streams_test

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/partitions/memrun"
	"github.com/levada-streams/levada/streams"
)

// tablesChaos is a job under seeded delays and crashes, beside the tables that its input adds up to.
type tablesChaos struct {
	*memrun.Job
	t     *testing.T
	input map[string]map[string]string
}

func tablesUnderChaos(t *testing.T, top *streams.Topology, test func(*tablesChaos, *rand.Rand)) {
	g, err := graph.Of(top)
	if err != nil {
		t.Fatal(err)
	}
	for seed, memory := range []int64{0, 16 << 10, 64 << 10} {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(uint64(seed), 4))
			job := memrun.New(g, memrun.Options{
				Partitions: 3, Dir: t.TempDir(), Now: 1e9, Chaos: random, Rescales: true, CrashEvery: 300,
				Memory: memory, CommitInterval: time.Duration(seed) * 10 * time.Millisecond,
			})
			defer job.Stop()
			test(&tablesChaos{job, t, map[string]map[string]string{"left": {}, "right": {}}}, random)
		})
	}
}

// send deletes the key if the value is empty.
func (c *tablesChaos) send(topic, key, value string, ms int) {
	r := record.Record{Key: []byte(key), Time: int64(ms)}
	if delete(c.input[topic], key); value != "" {
		r.Value, c.input[topic][key] = []byte(value), value
	}
	c.Produce(topic, -1, r)
	for range 3 {
		c.Act()
	}
}

func (c *tablesChaos) finish(endTime bool) {
	if err := c.Finish(endTime); err != nil {
		c.t.Fatal(err)
	}
}

// expect compares the table that a topic adds up to.
func (c *tablesChaos) expect(topic string, want map[string]string) {
	c.t.Helper()
	got := map[string]string{}
	for _, e := range c.Read(topic, 0) {
		if delete(got, string(e.Key)); e.Value != nil {
			got[string(e.Key)] = string(e.Value)
		}
	}
	if diff := cmp.Diff(want, got); diff != "" || len(want) == 0 {
		c.t.Errorf("topic %s, of %d rows (-want +got):\n%s", topic, len(want), diff)
	}
}

func TestTableOperatorsEqualABatchComputationUnderChaos(t *testing.T) {
	top := streams.NewTopology()
	to := func(name string) streams.Topic[string, string] { return streams.Topic[string, string]{Name: name} }
	l, r := streams.ReadTable(top, "l", tablesLeft), streams.ReadTable(top, "r", tablesRight)
	calm := l.Suppress("calm", 30*time.Millisecond)
	streams.JoinTables(calm, r.Coalesce(), "outer", tablesOuter).To(to("outer"))
	streams.JoinForeignKey(l, r, "inner", tablesReference, tablesInner).To(to("inner"))
	streams.JoinForeignKey(l.Coalesce(), calm, "self", tablesReference, tablesLeftJoin).To(to("self"))
	sums := tablesBranchSums(streams.MapTable(calm, func(_, v string) (string, error) { return v[:1] + ":" + v[len(v)-1:], nil }))
	streams.MapTable(sums, func(_ string, n int64) (string, error) { return fmt.Sprint(n), nil }).To(to("sums"))

	tablesUnderChaos(t, top, func(c *tablesChaos, random *rand.Rand) {
		key := func() string { return string(rune('a' + random.IntN(20))) }
		for i := range 400 {
			value := []string{"", "none.1", key() + ".2", key() + ".3", key() + ".4", key() + ".5"}[random.IntN(6)]
			c.send([]string{"left", "right"}[random.IntN(2)], key(), value, i+random.IntN(50))
		}
		c.finish(true)

		left, right := c.input["left"], c.input["right"]
		outer, inner, self, sums := map[string]string{}, map[string]string{}, map[string]string{}, map[string]string{}
		find := func(in map[string]string, key string) string {
			return tablesOrDash(streams.Maybe[string]{Value: in[key], OK: in[key] != ""})
		}
		for k, v := range right {
			outer[k] = "-+" + v
		}
		for k, v := range left {
			foreign, _ := tablesReference(k, v)
			outer[k], self[k] = v+"+"+find(right, k), v+"+"+find(left, foreign)
			if right[foreign] != "" {
				inner[k] = v + "+" + right[foreign]
			}
			sum, _ := strconv.Atoi(sums[v[:1]])
			sums[v[:1]] = fmt.Sprint(sum + int(v[len(v)-1]-'0'))
		}
		for topic, want := range map[string]map[string]string{"outer": outer, "inner": inner, "self": self, "sums": sums} {
			c.expect(topic, want)
		}
	})
}

func TestForeignKeyFansOutBeyondMemory(t *testing.T) {
	top, _ := tablesOrders(tablesInner)
	tablesUnderChaos(t, top, func(c *tablesChaos, _ *rand.Rand) {
		const orders = 1500
		want := map[string]string{}
		for i := range orders {
			c.send("left", fmt.Sprint("o", i), "c1", i)
			want[fmt.Sprint("o", i)] = "c1+anna"
		}
		c.finish(false)
		c.send("right", "c1", "ann", orders)
		c.send("right", "c1", "anna", orders)
		c.finish(false)
		c.expect("out", want)
		if n := len(c.Read("out", 0)); n != 2*orders {
			c.t.Errorf("two updates gave %d results for %d orders", n, orders)
		}
	})
}

func TestTTLEqualsABatchComputationUnderChaos(t *testing.T) {
	const ttl, records = 100, 600
	top := streams.NewTopology()
	streams.ReadTable(top, "rows", tablesLeft).To(tablesOut)
	top.Configure("rows", streams.StoreOptions{TTL: ttl * time.Millisecond, Tasks: 1})
	tablesUnderChaos(t, top, func(c *tablesChaos, random *rand.Rand) {
		times := map[string]int{}
		for i := range records {
			key := fmt.Sprint(random.IntN(150))
			times[key] = i + random.IntN(50)
			c.send("left", key, []string{"", "x", "y", "z"}[random.IntN(4)], times[key])
		}
		const end = records + 50
		for partition := range int32(3) {
			c.Produce("left", partition, record.Record{Key: []byte("end"), Time: end})
		}
		c.finish(false)
		for key, at := range times {
			if at+ttl <= end {
				delete(c.input["left"], key)
			}
		}
		c.expect("out", c.input["left"])
	})
}

func TestTTLThatIsAddedLaterFindsTheRowsAlreadyStored(t *testing.T) {
	top := streams.NewTopology()
	streams.ReadTable(top, "rows", tablesLeft).To(tablesOut)
	g, err := graph.Of(top)
	if err != nil {
		t.Fatal(err)
	}
	c := &tablesChaos{
		memrun.New(g, memrun.Options{Partitions: 1, Dir: t.TempDir(), Now: 1e9, Memory: 16 << 10}), t, map[string]map[string]string{"left": {}},
	}
	defer c.Stop()
	for round := range 2 { // the second has rows from before the TTL was taken away, and after
		for _, ttl := range []time.Duration{0, time.Millisecond} {
			c.Stop()
			top.Configure("rows", streams.StoreOptions{TTL: ttl})
			for i := 0; ttl == 0 && i < 300; i++ {
				c.send("left", fmt.Sprint(i), "x", round*1000+i)
			}
			c.finish(false)
		}
		c.expect("out", map[string]string{"299": "x"})
	}
}

func TestCoalesceLogsNothingAndStaysWithinMemory(t *testing.T) {
	run := func(memory int64) (updates, logged int) {
		top := streams.NewTopology()
		rows := streams.ReadTable(top, "rows", tablesLeft)
		streams.MapTable(rows, func(_, v string) (string, error) { return strings.Repeat(v, 10_000), nil }).Coalesce().To(tablesOut)
		g, err := graph.Of(top)
		if err != nil {
			t.Fatal(err)
		}
		job := memrun.New(g, memrun.Options{Partitions: 1, Dir: t.TempDir(), Now: 1e9, Memory: memory, CommitInterval: time.Minute})
		defer job.Stop()
		for i := range 200 {
			job.Produce("left", 0, record.Record{Key: fmt.Append(nil, i%100), Value: []byte("x"), Time: 1})
		}
		if err := job.Finish(false); err != nil {
			t.Fatal(err)
		}
		return len(job.Read("out", 0)), len(job.Read(memrun.App+"-rows-changelog", 0))
	}
	if updates, logged := run(0); updates != 100 || logged != 1+100 { // the task opens with one
		t.Errorf("100 keys gave %d updates and %d changelog records", updates, logged)
	}
	if updates, _ := run(1 << 20); updates != 200 {
		t.Errorf("%d updates, so all 100 keys were held at once, beyond the memory", updates)
	}
}

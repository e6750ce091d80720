package cli

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/levada-streams/levada/internal/kafka"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/testing/kafkatest"
)

// tallies reads its input directly, so each key must be in its task's partition until the job forwards it.
const tallies = `
app: ${APP}
sources:
  ids: {topic: ${APP}-in}
steps:
  - {name: counts, aggregate: {n: {count: true}, sum: {sum: value}}}
  - to: ${APP}-out
  - {from: ids, name: newest, latest: {}}
  - to: ${APP}-newest
`

// numbering writes the ids 1, 2, 3… under random keys, as Java's producer would to that many partitions.
type numbering struct {
	t          *testing.T
	random     *rand.Rand
	client     *kafka.Client
	topic      string
	partitions int
	keys       map[int64]string // by id, as printed
}

func (n *numbering) send(records int) {
	n.t.Helper()
	var outputs []record.Output
	for _, p := range kafka.PartitionsOf(n.topic, n.partitions) {
		outputs = append(outputs, record.Output{Partition: p, Batch: new(record.Batch)})
	}
	for range records {
		id, key := int64(len(n.keys)+1), fmt.Append(nil, "k", n.random.IntN(300))
		n.keys[id] = strconv.Quote(string(key))
		outputs[record.Place(key, n.partitions)].Batch.Append(&record.Record{Key: key, Value: fmt.Append(nil, id), Time: 1_700_000_000_000 + id})
	}
	if _, err := n.client.Append(n.t.Context(), outputs...); err != nil {
		n.t.Fatal(err)
	}
}

// checkCounts requires each update to add one record of its key, which no other update added.
func (n *numbering) checkCounts(updates []printedRecord) {
	n.t.Helper()
	type tally struct{ N, Sum int64 }
	tallies, added := map[string]tally{}, map[int64]bool{}
	for _, u := range updates {
		var now tally
		if err := json.Unmarshal(u.Value, &now); err != nil {
			n.t.Fatal(err)
		}
		was := tallies[string(u.Key)]
		id := now.Sum - was.Sum
		if now.N != was.N+1 || n.keys[id] != string(u.Key) || added[id] {
			n.t.Fatalf("%s went from %+v to %+v", u.Key, was, now)
		}
		tallies[string(u.Key)], added[id] = now, true
	}
	equal(n.t, len(added), len(n.keys))
}

// checkNewest requires each key to move only forwards, and to end at its last id.
func (n *numbering) checkNewest(updates []printedRecord) {
	n.t.Helper()
	got, want := map[string]int64{}, map[string]int64{}
	for _, u := range updates {
		id, err := strconv.ParseInt(string(u.Value), 10, 64)
		if err != nil || id <= got[string(u.Key)] {
			n.t.Fatalf("%s went from %d to %s", u.Key, got[string(u.Key)], u.Value)
		}
		got[string(u.Key)] = id
	}
	for id, key := range n.keys {
		want[key] = max(want[key], id)
	}
	equal(n.t, got, want)
}

func TestAnInputGrowsUnderLoadAndThroughKills(t *testing.T) {
	seed := testSeed(t)
	j := newJob(t).of(t, tallies)
	client, err := connect(j.addresses)
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	n := numbering{t: t, random: rand.New(rand.NewPCG(seed, 1)), client: client, topic: j.in, partitions: 4, keys: map[int64]string{}}
	for _, topic := range []string{j.in, j.out} {
		if _, err := client.CreateTopic(t.Context(), topic, n.partitions, map[string]string{"retention.ms": "-1"}); err != nil {
			t.Fatal(err)
		}
	}
	// The load goes on until the job has committed more of a partition than it had.
	loadUntilRead := func(node *process, partition int) {
		p := kafka.PartitionsOf(j.in, n.partitions)[partition]
		committed := func() int64 {
			offsets, err := client.Committed(t.Context(), j.app, p)
			if err != nil {
				t.Fatal(err)
			}
			return offsets[p].Next
		}
		before := max(committed(), 0)
		node.until(fmt.Sprint("it read partition ", partition), func() bool {
			n.send(50)
			return committed() > before
		})
	}

	run := j.run.with("--commit-interval", "5ms")
	node := run.start(t)
	loadUntilRead(node, 3)
	n.send(2000) // a backlog, so that older records of a key are still unread when it moves
	if err := client.AddPartitions(t.Context(), j.in, 6); err != nil {
		t.Fatal(err)
	}
	kafkatest.Wait(t, "the new partitions", func() bool {
		topics, err := client.Topics(t.Context(), j.in)
		return err == nil && topics[j.in].Partitions == 6
	})
	n.partitions = 6

	// The first kill falls in the switch to forwarding, or soon after it.
	polls := 1 + rand.New(rand.NewPCG(seed, 2)).IntN(10)
	node.until("it began to forward", func() bool {
		if n.send(50); node.hasSaid("forward") {
			polls--
		}
		return polls == 0
	})
	node.Kill()
	node = run.start(t)
	loadUntilRead(node, 5)
	loadUntilRead(node, 0)
	n.send(500)
	node.Kill()

	j.run.with("--until-end").exits(t, 0)
	t.Logf("%d records", len(n.keys))
	n.checkCounts(j.consume.with("--until-end").exits(t, 0).records())
	n.checkNewest(call{args: []string{"consume", j.app + "-newest", "--until-end"}, env: j.consume.env}.exits(t, 0).records())
}

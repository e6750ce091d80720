package cli

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"testing"

	"github.com/levada-streams/levada/internal/kafka"
	"github.com/levada-streams/levada/internal/model/record"
)

// ledger writes random payments to a job's input, and remembers them.
type ledger struct {
	t        *testing.T
	random   *rand.Rand
	client   *kafka.Client
	inputs   []record.Partition
	payments []payment // by id
	// choose, if set, makes the payments in place of chance.
	choose func(id int) (account string, amount int64)
}

type payment struct {
	account   string
	amount    int64
	partition int32
}

func (l *ledger) pay(n int) {
	l.t.Helper()
	var outputs []record.Output
	for _, p := range l.inputs {
		outputs = append(outputs, record.Output{Partition: p, Batch: new(record.Batch)})
	}
	for range n {
		id := len(l.payments)
		key := strconv.AppendInt(nil, int64(id), 10)
		p := payment{fmt.Sprint("a", l.random.IntN(200)), l.random.Int64N(2000) - 500, record.Place(key, len(outputs))}
		if l.choose != nil {
			p.account, p.amount = l.choose(id)
		}
		l.payments = append(l.payments, p)
		value := fmt.Appendf(nil, `{"id":%d,"account":%q,"amount":%d}`, id, p.account, p.amount)
		// With one time for all, an update's last id is that of the payment which caused it.
		outputs[p.partition].Batch.Append(&record.Record{Key: key, Value: value, Time: 1_700_000_000_000})
	}
	outputs = slices.DeleteFunc(outputs, func(o record.Output) bool { return o.Batch.Len() == 0 })
	if _, err := l.client.Append(l.t.Context(), outputs...); err != nil {
		l.t.Fatal(err)
	}
}

// check requires one update for each payment, which adds just that payment to the update
// before it. Payments from one input partition must come in their order.
func (l *ledger) check(updates []printedRecord) {
	l.t.Helper()
	type path struct {
		account   string
		partition int32
	}
	totals, next := map[string]int64{}, map[path]int{}
	for _, u := range updates {
		var got struct {
			Total int64
			ID    int
		}
		if err := json.Unmarshal(u.Value, &got); err != nil {
			l.t.Fatal(err)
		}
		p := l.payments[got.ID]
		from := path{p.account, p.partition}
		if got.ID < next[from] {
			l.t.Fatalf("payment %d came twice or out of order, at offset %d of partition %d", got.ID, u.Offset, u.Partition)
		}
		next[from] = got.ID + 1
		if totals[p.account] += p.amount; got.Total != totals[p.account] || string(u.Key) != strconv.Quote(p.account) {
			l.t.Fatalf("payment %d gave %s=%d, want %q=%d", got.ID, u.Key, got.Total, p.account, totals[p.account])
		}
	}
	if len(updates) != len(l.payments) {
		l.t.Fatalf("%d updates for %d payments", len(updates), len(l.payments))
	}
}

// written counts the offsets that a topic has used, committed or not.
func written(t *testing.T, client *kafka.Client, topic string) (n int64) {
	t.Helper()
	_, spans, err := describe(t.Context(), client, topic)
	if err != nil {
		t.Fatal(err)
	}
	for _, span := range spans {
		n += span.End
	}
	return n
}

// testSeed is random, unless LEVADA_TEST_SEED gives the one that a failure printed.
func testSeed(t *testing.T) uint64 {
	t.Helper()
	seed := rand.Uint64()
	if given, err := strconv.ParseUint(os.Getenv("LEVADA_TEST_SEED"), 10, 64); err == nil {
		seed = given
	}
	t.Logf("LEVADA_TEST_SEED=%d", seed)
	return seed
}

func TestEveryUpdateComesOutOnceThroughKillsAndLostDisks(t *testing.T) {
	seed := testSeed(t)
	moments := rand.New(rand.NewPCG(seed, 1))

	j := newJob(t)
	client, err := connect(j.addresses)
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	const partitions, runs = 4, 16
	for _, topic := range []string{j.in, j.out} {
		if _, err := client.CreateTopic(t.Context(), topic, partitions, map[string]string{"retention.ms": "-1"}); err != nil {
			t.Fatal(err)
		}
	}
	l := ledger{t: t, random: rand.New(rand.NewPCG(seed, 2)), client: client, inputs: kafka.PartitionsOf(j.in, partitions)}

	for run := range runs {
		// Counting polls from the start ends the process while it fences and replays. Counting them from
		// its first output ends it in mid-flow, since the output shows before its transaction commits.
		early, polls := run%4 == 3, 1+moments.IntN(12)
		before := written(t, client, j.out)
		l.pay(500)
		node := j.run.with("--commit-interval", "5ms").start(t)
		fed := 0
		node.until("the moment to kill it", func() bool {
			if fed++; fed < 40 {
				l.pay(50)
			}
			if early || written(t, client, j.out) > before+2*partitions {
				polls--
			}
			return polls == 0
		})
		if run%4 == 1 { // a clean close leaves a checkpoint, from which the next run replays only a tail
			node.signal(os.Interrupt).exits(0)
			continue
		}
		node.Kill()
		if moments.IntN(3) == 0 || run == runs/2 {
			if err := os.RemoveAll(j.dir); err != nil {
				t.Fatal(err)
			}
		}
	}
	j.run.with("--until-end").exits(t, 0)
	l.check(j.consume.with("--until-end").exits(t, 0).records())
}

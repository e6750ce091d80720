//go:build unix

package main

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/levada-streams/levada/internal/model/record"
)

const (
	accounts  = 30
	feedEvery = 100 * time.Millisecond
)

func accountName(i int) string { return fmt.Sprint("account", i) }

// accountOfEachPartition relies on there being many more accounts than partitions.
func accountOfEachPartition() (names [partitions]string) {
	for i := range accounts {
		names[record.Place([]byte(accountName(i)), partitions)] = accountName(i)
	}
	return names
}

// logs holds the records of each partition, in order.
type logs map[record.Partition][]record.Record

func (l logs) add(topic, key string, value []byte, at int64) {
	p := record.Partition{Topic: topic, Index: record.Place([]byte(key), partitions)}
	l[p] = append(l[p], record.Record{Key: []byte(key), Value: value, Time: at})
}

// A generator makes the input.
type generator struct {
	random *rand.Rand
	// transfers is how many come at a time, with a quarter as many changes of orders.
	transfers int
	// orders is how many keys they have before the first is used again.
	orders int

	lastTransfer int
	version      int64
}

func newGenerator(seed uint64, transfers, orders int) *generator {
	return &generator{random: rand.New(rand.NewPCG(seed, 1)), transfers: transfers, orders: orders}
}

func (g *generator) next(at int64) logs {
	l := logs{}
	for range g.transfers {
		g.transfer(l, g.random.IntN(accounts), at)
	}
	// The keys in use drift, so that a row soon rests and no later change hides a lost one.
	const ordersEach = 10 // customer
	for range g.transfers / 4 {
		g.version++
		front := int(g.version / 4)
		customer := func() string {
			return fmt.Sprint("customer", (front/ordersEach+g.random.IntN(4))%(g.orders/ordersEach))
		}
		l.add(ordersTopic, fmt.Sprint("order", (front+g.random.IntN(20))%g.orders), g.orDeletion(toJSON(order{g.version, customer()})), at)
		if g.random.IntN(4) == 0 {
			l.add(customersTopic, customer(), g.orDeletion(binary.BigEndian.AppendUint64(nil, uint64(g.version))), at)
		}
	}
	return l
}

// last has every account pay once more, late enough to close every earlier window.
func (g *generator) last(at int64) logs {
	l := logs{}
	for from := range accounts {
		g.transfer(l, from, at+windowSize.Milliseconds())
	}
	return l
}

func (g *generator) transfer(l logs, from int, at int64) {
	g.lastTransfer++
	to := (from + 1 + g.random.IntN(accounts-1)) % accounts
	l.add(transfersTopic, accountName(from), toJSON(transfer{g.lastTransfer, accountName(to), 1 + g.random.Int64N(100_000)}), at)
}

func (g *generator) orDeletion(value []byte) []byte {
	if g.random.IntN(8) == 0 {
		return nil
	}
	return value
}

func toJSON(v any) []byte {
	text, _ := json.Marshal(v) // Strings and numbers always marshal.
	return text
}

// A feed writes the input at a steady rate, and counts the balances that come of it.
type feed struct {
	legsIn, legsOut atomic.Int64

	sent      logs
	dry, done chan struct{}
}

func (r *rig) startFeed(g *generator) *feed {
	f := &feed{sent: logs{}, dry: make(chan struct{}), done: make(chan struct{})}
	r.workers.Go(func() {
		defer close(f.done)
		// Event time follows the monotonic clock, so no record is late.
		began := time.Now()
		now := func() int64 { return began.UnixMilli() + time.Since(began).Milliseconds() }
		for pace := time.Tick(feedEvery); r.ctx.Err() == nil; {
			select {
			case <-pace:
				r.fail(f.write(r, g.next(now())))
			case <-f.dry:
				r.fail(f.write(r, g.last(now())))
				return
			}
		}
	})
	for _, p := range partitionsOf(balancesTopic) {
		r.workers.Go(func() {
			r.fail(r.client.Read(r.ctx, p, 0, -1, func(*record.Record) error {
				f.legsOut.Add(1)
				return nil
			}))
		})
	}
	return f
}

func (f *feed) write(r *rig, l logs) error {
	var outputs []record.Output
	var legs int64
	for p, records := range l {
		batch := new(record.Batch)
		for i := range records {
			batch.Append(&records[i])
		}
		outputs = append(outputs, record.Output{Partition: p, Batch: batch})
		f.sent[p] = append(f.sent[p], records...)
		if p.Topic == transfersTopic {
			legs += 2 * int64(len(records))
		}
	}
	if _, err := r.client.Append(r.ctx, outputs...); err != nil {
		return fmt.Errorf("writing the input: %w", err)
	}
	f.legsIn.Add(legs)
	return nil
}

// finish ends the input, and returns all of it.
func (f *feed) finish() logs {
	close(f.dry)
	<-f.done
	return f.sent
}

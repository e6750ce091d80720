//go:build unix

package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/levada-streams/levada/internal/testing/netfault"
)

// A harm is a way to hurt a node or a broker. It calls last while the damage is done, and then undoes it.
type harm struct {
	name string
	// longest is well past the time after which the others give the victim up.
	longest time.Duration
	node    func(n *node, last func()) error
	broker  func(ctx context.Context, b *brokers, i int, last func()) error
}

var nodeHarms = []harm{
	{name: "killed", longest: 3 * time.Second, node: func(n *node, last func()) error {
		n.kill()
		last()
		return n.start()
	}},
	{name: "wiped", longest: 3 * time.Second, node: func(n *node, last func()) error {
		err := n.wipe()
		last()
		return errors.Join(err, n.start())
	}},
	{name: "frozen", longest: 4 * time.Second, node: func(n *node, last func()) error { return freeze(n.process.PID(), last) }},
	{name: "cut off", longest: 4 * time.Second, node: func(n *node, last func()) error { return cut(last, n.kafka.Link, n.gossip.Link) }},
	{name: "cut off from Kafka", longest: 12 * time.Second, node: func(n *node, last func()) error { return cut(last, n.kafka.Link) }},
	{name: "hung up on by Kafka", longest: 2 * time.Second, node: func(n *node, last func()) error {
		n.kafka.Break()
		last()
		n.kafka.Heal()
		return nil
	}},
	{name: "far from a Kafka that throttles it", longest: 8 * time.Second, node: func(n *node, last func()) error {
		n.kafka.Slow(300*time.Millisecond, 16<<10)
		last()
		n.kafka.Slow(0, 0)
		return nil
	}},
}

var brokerHarms = []harm{
	{name: "killed", longest: 4 * time.Second, broker: func(ctx context.Context, b *brokers, i int, last func()) error {
		b.Kill(i)
		last()
		return b.Start(ctx, i)
	}},
	{name: "wiped", longest: 4 * time.Second, broker: func(ctx context.Context, b *brokers, i int, last func()) error {
		err := b.Wipe(i)
		last()
		return errors.Join(err, b.Start(ctx, i))
	}},
	{name: "frozen", longest: 14 * time.Second, broker: func(_ context.Context, b *brokers, i int, last func()) error {
		return freeze(b.PID(i), last)
	}},
	{name: "cut off", longest: 14 * time.Second, broker: func(_ context.Context, b *brokers, i int, last func()) error {
		return cut(last, b.links[i].Link)
	}},
}

func freeze(pid int, last func()) error {
	if err := syscall.Kill(pid, syscall.SIGSTOP); err != nil {
		return err
	}
	last()
	return syscall.Kill(pid, syscall.SIGCONT)
}

func cut(last func(), links ...*netfault.Link) error {
	for _, l := range links {
		l.Cut()
		defer l.Heal()
	}
	last()
	return nil
}

// A fault is a harm done to one victim, a while after the fault before it.
type fault struct {
	harm
	victim       int
	after, lasts time.Duration
}

func (f fault) victims() string {
	if f.broker != nil {
		return "broker"
	}
	return "node"
}

// round is how many faults follow each other without a wait for the job to recover. One of them is a broker's.
const round = 8

// schedule deals harms from shuffled decks, so that even a short run has most kinds.
func schedule(seed uint64, n int) []fault {
	random := rand.New(rand.NewPCG(seed, 2))
	dealer := func(harms []harm) func() harm {
		var deck []int
		return func() harm {
			if len(deck) == 0 {
				deck = random.Perm(len(harms))
			}
			h := harms[deck[0]]
			deck = deck[1:]
			return h
		}
	}
	upTo := func(d time.Duration) time.Duration {
		return time.Duration(random.Int64N(d.Milliseconds())) * time.Millisecond
	}
	forNode, forBroker := dealer(nodeHarms), dealer(brokerHarms)
	faults := make([]fault, n)
	for i := range faults {
		deal := forNode
		if i%round == round/2-1 { // so that the round's first faults meet a healthy Kafka, and its last a hurt one
			deal = forBroker
		}
		h := deal()
		faults[i] = fault{h, random.IntN(nodeCount), upTo(time.Second), upTo(h.longest)}
	}
	return faults
}

// hurt runs the job on three brokers through the faults, and checks its history.
func hurt(ctx context.Context, out io.Writer, seed uint64, faults []fault) error {
	return withRig(ctx, out, func(r *rig) error {
		b, err := r.startBrokers(3)
		if err != nil {
			return err
		}
		if err := r.begin(b.Addrs(), newGenerator(seed, 20, math.MaxInt), nodeCount); err != nil {
			return err
		}
		if err := r.keepJournal(); err != nil {
			return err
		}
		began, cleaned := time.Now(), newCompaction(r.client)
		for first := 0; first < len(faults) && r.ctx.Err() == nil; first += round {
			ctx, cancel := context.WithTimeout(r.ctx, patience)
			r.fail(cleaned.look(ctx))
			cancel()
			r.inflict(b, first, faults[first:min(first+round, len(faults))])
		}
		r.await("the log cleaner", cleaned.proven)
		if err := r.finish(r.nodes...); err != nil {
			return err
		}
		r.say("The control topic and all %d changelogs were compacted", len(compactedTopics)-1)
		r.say("%d faults in %v:", len(faults), time.Since(began).Round(time.Second))
		tally := map[string]int{}
		for _, f := range faults {
			tally[f.victims()+" "+f.name]++
		}
		for _, kind := range slices.Sorted(maps.Keys(tally)) {
			fmt.Fprintf(out, "%5d %s\n", tally[kind], kind)
		}
		return nil
	})
}

// inflict causes a round of faults, and waits for the job to recover. The nodes' go on during the broker's.
func (r *rig) inflict(b *brokers, before int, faults []fault) {
	var broker sync.WaitGroup
	for i, f := range faults {
		if r.pause(f.after); r.ctx.Err() != nil {
			break
		}
		r.say("Fault %d: %s %d is %s for %v", before+i+1, f.victims(), f.victim, f.name, f.lasts)
		last := func() { r.pause(f.lasts) }
		if f.node != nil {
			r.fail(f.node(r.nodes[f.victim], last))
			continue
		}
		broker.Go(func() {
			r.fail(f.broker(r.ctx, b, f.victim, last))
			r.fail(b.AwaitReplicas(r.ctx))
			r.say("Every replica is in sync")
		})
	}
	broker.Wait()
	if r.settle(r.nodes...); r.ctx.Err() == nil {
		r.say("The job has caught up, with %d balances", r.feed.legsOut.Load())
	}
}

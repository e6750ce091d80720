package observe

import (
	"context"
	"sync"
	"time"

	"github.com/levada-streams/levada/internal/kafka"
	"github.com/levada-streams/levada/internal/kafka/control"
	"github.com/levada-streams/levada/internal/model/events"
)

// sampleEvery is how often a node looks at its tasks. What it asks Kafka for one look has to come within that time too.
const sampleEvery = 2 * time.Second

// connection is how a node that has joined reaches Kafka.
type connection struct {
	node   string
	client *kafka.Client
	log    *control.Log
}

// Watch keeps the history of a node that has just joined, until stop is called with the error that ends the node, or nil.
// That has to come before the node's last heartbeat, which carries the event.
func (n *Node) Watch(client *kafka.Client, log *control.Log) (stop func(error)) {
	c := &connection{n.Registry.Member().Node(), client, log}
	n.connection.Store(c)
	life, cancel := context.WithCancel(context.Background())
	var watcher sync.WaitGroup
	watcher.Go(func() {
		ticker := time.NewTicker(sampleEvery)
		defer ticker.Stop()
		lags, recovered := lagMeter{quiet: quietAfter}, map[string]bool{}
		for {
			ctx, done := context.WithTimeout(life, sampleEvery)
			tallies, running := n.Registry.Tallies(), n.Registry.Progress()
			at := time.Now()
			lags.measure(running, n.inputEnds(ctx, c, &lags, running))
			n.history.add(at, tallies, lags.report())
			n.noteRecoveries(ctx, c, &lags, recovered)
			done()
			select {
			case <-ticker.C:
			case <-life.Done():
				return
			}
		}
	})
	return func(err error) {
		cancel()
		watcher.Wait()
		if err != nil {
			log.Note(n.failure(c.node, err))
		} else {
			log.Note(events.Event{Kind: events.Stopped, Node: c.node})
		}
	}
}

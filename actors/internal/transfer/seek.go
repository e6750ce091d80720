package transfer

import (
	"context"
	"encoding/json"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/kv"
	"github.com/levada-streams/levada/internal/model/membership"
	"github.com/levada-streams/levada/internal/model/step"
)

const (
	// maxAsks is how many offers a node awaits at once.
	maxAsks = 16
	// betterOffer is how long the other nodes have to answer, once one has offered a file that will do.
	betterOffer = 100 * time.Millisecond
	// maxOffer is in bytes, and holds the offsets of a global table of 30,000 partitions.
	maxOffer = 1 << 20
)

// Seek carries out a task's work. It asks the nodes that run the task or a standby of it, and failing those, all the others.
func (b *Borrower) Seek(ctx context.Context, task graph.TaskID, w step.Seek) step.Offered {
	view := b.cluster.View()
	place := view.Places[task]
	var placed, others []membership.Peer
	for _, p := range view.Peers {
		switch {
		case p.Node == b.cluster.Node() || slices.Contains(w.Except, p.Node) || b.shuns(p.Node):
		case p.Node == view.Holders[task] || p.Node == place.Owner || slices.Contains(place.Followers(), p.Node):
			placed = append(placed, p)
		default:
			others = append(others, p)
		}
	}
	if best := b.bestOf(ctx, placed, task.Partition, w); best.Node != "" {
		return best
	}
	return b.bestOf(ctx, others, task.Partition, w)
}

func (b *Borrower) bestOf(ctx context.Context, peers []membership.Peer, partition int32, w step.Seek) step.Offered {
	var asking sync.WaitGroup
	defer asking.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	offers := make(chan step.Offered, len(peers))
	for _, p := range peers {
		asking.Go(func() { offers <- step.Offered{Store: w.Store, Node: p.Node, Offer: b.ask(ctx, p, w.Store, partition)} })
	}
	best, most := step.Offered{Store: w.Store}, int64(0)
	var enough <-chan time.Time
	for range peers {
		select {
		case o := <-offers:
			if gain := w.Gain(o.Offer); gain > most {
				best, most, enough = o, gain, time.After(betterOffer)
			}
		case <-enough:
			return best
		}
	}
	return best
}

// ask returns an empty offer if the node makes none, for whatever reason.
func (b *Borrower) ask(ctx context.Context, p membership.Peer, store string, partition int32) (made kv.Offer) {
	select {
	case b.asks <- struct{}{}:
		defer func() { <-b.asks }()
	case <-ctx.Done():
		return made
	}
	ctx, cancel := context.WithTimeout(ctx, b.patience)
	defer cancel()
	body, err := get(ctx, b.cluster.Call, p.Gossip, offerRoute, store, partition)
	if err != nil {
		return made
	}
	defer body.Close()
	var o offer
	if text, err := io.ReadAll(io.LimitReader(body, maxOffer)); err == nil && json.Unmarshal(text, &o) == nil {
		made = kv.Offer{Checkpoint: kv.Checkpoint{Next: o.Next, Current: time.UnixMilli(o.Current)}, Rows: o.Rows}
		copy(made.Checkpoint.Topic[:], o.Topic)
	}
	return made
}

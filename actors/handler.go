package actors

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/levada-streams/levada/internal/model/membership"
	"github.com/levada-streams/levada/internal/model/query"
	"github.com/levada-streams/levada/internal/web"
)

// Handler returns the node's HTTP routes: the web page at /, /v1/stores, /v1/status, /metrics, /healthz and /readyz.
// It gives all of the job's state to whoever asks, so the host guards it. To mount it under a prefix, use http.StripPrefix.
func (a *App) Handler() http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(a.metrics)
	return web.Node{
		Listings: a.graph.Listings, Stores: query.SourceOf(a), Live: a.board.whyNotLive, Ready: a.board.whyNotReady,
		Status:   func(ctx context.Context) any { return a.Status(ctx) },
		Overview: func(ctx context.Context) any { return a.overview(ctx) },
		Metrics:  promhttp.HandlerFor(registry, promhttp.HandlerOpts{}),
		Scans:    web.NewQueue(a.config.Memory),
	}
}

// whyNotLive ignores outages, which a restart of the node would not cure.
func (b *board) whyNotLive() error {
	b.mu.RLock()
	defer b.mu.RUnlock()
	return b.ended
}

// whyNotReady ignores tasks that arrive once the node has been ready: when another node dies, all the rest may be restoring.
func (b *board) whyNotReady() error {
	b.mu.RLock()
	defer b.mu.RUnlock()
	switch {
	case b.ended != nil:
		return b.ended
	case b.leaving():
		return errors.New("the node is leaving")
	case !b.wasReady && !b.allDuties(isRunning):
		return errors.New("the node is starting: " + cmp.Or(b.trouble(), b.waiting, "not all of its tasks are running yet"))
	case !b.inTouch():
		return errors.New(cmp.Or(b.trouble(), outOfTouch))
	}
	return nil
}

const outOfTouch = "this node's heartbeats are not coming back from Kafka"

// inTouch reports whether the node may answer for the tasks that it owns. b.mu is held.
func (b *board) inTouch() bool { return b.member != nil && b.member.Now() < b.member.View().Lease }

// leaving reports whether the node is giving its tasks away, or has left. b.mu is held.
func (b *board) leaving() bool {
	if b.member == nil || b.member.View().Version == 0 {
		return false
	}
	return !slices.ContainsFunc(b.member.View().Peers, func(p membership.Peer) bool { return p.Node == b.member.Node() && !p.Leaving && !p.Left })
}

// Package observe shows what a node and its cluster are doing: status, metrics, probes and the web page.
package observe

import (
	"context"
	"log/slog"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/levada-streams/levada/actors/internal/registry"
	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/query"
	"github.com/levada-streams/levada/internal/web"
)

// Node is one node of a job, as seen from outside.
type Node struct {
	ID, Zone string
	// Dir is the job's own folder, and Memory the node's budget.
	Dir      string
	Memory   int64
	UntilEnd bool
	Registry *registry.Registry

	metrics    *metrics
	recent     recentErrors
	history    history
	failures   taskFailures
	rejected   rejectsCache
	viewers    *viewers
	connection atomic.Pointer[connection] // nil until the node has joined
}

// Start makes the node's metrics, and returns a logger that also keeps its warnings and errors for the page.
func (n *Node) Start(logger *slog.Logger) *slog.Logger {
	n.metrics, n.viewers, n.rejected.turn = newMetrics(n), newViewers(), make(chan struct{}, 1)
	return n.recent.tap(logger)
}

// Collector returns the node's metrics.
func (n *Node) Collector() prometheus.Collector { return n.metrics }

// Committed records how long Kafka took over a transaction.
func (n *Node) Committed(stage string, took time.Duration) {
	n.metrics.commits.WithLabelValues(stage).Observe(took.Seconds())
}

// Serve adds the route at which other nodes ask how this one is.
func (n *Node) Serve(mux *http.ServeMux) { mux.HandleFunc("GET "+statusRoute, n.localStatus) }

// Handler returns the routes for users.
func (n *Node) Handler(g *graph.Graph, stores query.Source) http.Handler {
	metrics := prometheus.NewRegistry()
	metrics.MustRegister(n.metrics)
	return web.Node{
		Listings: g.Listings, Stores: stores, Live: n.Registry.WhyNotLive, Ready: n.Registry.WhyNotReady,
		Status:   func(ctx context.Context) any { return n.Status(ctx) },
		Overview: func(ctx context.Context, viewer string) any { return n.overview(ctx, viewer) },
		Rejects:  func(ctx context.Context) any { return n.rejects(ctx) },
		Metrics:  promhttp.HandlerFor(metrics, promhttp.HandlerOpts{}),
		Scans:    web.NewQueue(n.Memory),
	}
}

package actors

import (
	"context"
	"fmt"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/levada-streams/levada/actors/internal/observe"
	"github.com/levada-streams/levada/actors/internal/registry"
	"github.com/levada-streams/levada/internal/model/query"
)

// Status describes a whole cluster, as one node sees it: its App, the Node that was asked, the live Nodes, and their Tasks.
type Status = observe.Status

// NodeStatus describes one node: its Address, Zone and State, whether it is the Assigner, and what it is Waiting for.
type NodeStatus = observe.NodeStatus

// TaskStatus describes one task on one node: its Phase, Lag and event Time, what it is Waiting for, and its counts.
type TaskStatus = registry.TaskStatus

// Status asks every node how it is. One that does not answer within two seconds, or before ctx ends, is shown as silent.
func (a *App) Status(ctx context.Context) Status { return a.observed.Status(ctx) }

// Tasks returns the status of each task that this node has, by stage and partition; after Run, of those that it had.
// There is none until the job has been laid out. [App.Status] covers the whole cluster.
func (a *App) Tasks() []TaskStatus { return a.registry.Tasks() }

// Waiting says what holds up the node as a whole, such as a broker that cannot be reached or a missing topic, or returns "".
func (a *App) Waiting() string { return a.registry.Waiting() }

// Counters returns what this node has counted since it started. Work that a failure undid is counted again.
//   - "processed" and "written": records read and written, once for each stage that they pass.
//   - "skipped": failed records that the error policy dropped.
//   - "dead_letter": dead letters written.
//   - "late" and "parked": late records, and those of them that were written to the topic ID-late.
//   - "duplicate": repeats that a dedupe dropped.
//   - "superseded": updates that were older than their table's row.
//   - "missed": records of a stream that found no row in a table.
//   - "null_key" and "null_value": records dropped for a null.
//   - "forwarded": records moved to their task, because their producer chose another partition.
//   - "restored": changelog records replayed.
//   - "commits": the tasks' commits.
func (a *App) Counters() map[string]int64 { return a.registry.Counters() }

// Collector returns this node's metrics, for the host to register. Each has the label app, so that apps with
// different IDs can share a registry. They are read when they are scraped, and cost nothing for each record.
func (a *App) Collector() prometheus.Collector { return a.observed.Collector() }

// Handler returns the node's HTTP routes: the web page at /, /v1/stores, /v1/status, /metrics, /healthz and /readyz.
// It gives all of the job's state to whoever asks, so the host guards it. To mount it under a prefix, use http.StripPrefix.
func (a *App) Handler() http.Handler { return a.observed.Handler(a.graph, query.SourceOf(a)) }

// WaitReady waits until this node is in the cluster and every task that it is to own is running.
// If Run ends first, it returns why.
func (a *App) WaitReady(ctx context.Context) error {
	for {
		changed, ready, err := a.registry.Ready()
		if ready || err != nil {
			return err
		}
		select {
		case <-changed:
		case <-ctx.Done():
			if why := a.Waiting(); why != "" {
				return fmt.Errorf("%w: %s", ctx.Err(), why)
			}
			return ctx.Err()
		}
	}
}

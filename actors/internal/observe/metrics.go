package observe

import (
	"strconv"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/levada-streams/levada/actors/internal/deploy"
	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/step"
)

// counterMetrics names the metric of each thing that tasks count. Commits are counted by their histogram.
var counterMetrics = map[graph.Counter]struct{ name, help string }{
	graph.Processed:  {"records_processed_total", "Records that the stage has processed."},
	graph.Written:    {"records_written_total", "Records that the stage has written, to sinks and to other stages."},
	graph.Forwarded:  {"records_forwarded_total", "Records sent on to the task that owns their key."},
	graph.Restored:   {"records_restored_total", "Records replayed into stores, also by standbys and global tables. Rows copied from a peer are not counted."},
	graph.Late:       {"records_late_total", "Records that came too late for a window, a join or a table."},
	graph.Parked:     {"records_parked_total", "Records that were late or had no key, and were written to the job's topic APP-late."},
	graph.Duplicate:  {"records_duplicate_total", "Repeats that a dedupe step dropped."},
	graph.Superseded: {"records_superseded_total", "Updates to a table that were older than their key's row."},
	graph.Missed:     {"join_misses_total", "Records of a stream for which a join found no row in its table."},
	graph.Skipped:    {"records_skipped_total", "Records that failed and were skipped."},
	graph.DeadLetter: {"records_dead_lettered_total", "Records that failed and went to the dead-letter topic."},
	graph.NullKey:    {"records_null_key_total", "Records left out for having no key."},
	graph.NullValue:  {"records_null_value_total", "Records left out for having no value."},
}

var phases = []step.Phase{step.Standby, step.Restoring, step.Running, step.Failed, step.Stopped}

// metrics turns what is in the registry into Prometheus' samples.
type metrics struct {
	node    *Node
	commits *prometheus.HistogramVec

	all      []*prometheus.Desc
	counters map[graph.Counter]*prometheus.Desc

	restarts, tasks, memory                          *prometheus.Desc // by stage
	lag, eventTime, stalled, restoreLag, restoreDone *prometheus.Desc // by task
	disk, budget, nodes, ready                       *prometheus.Desc
}

func newMetrics(n *Node) *metrics {
	app := prometheus.Labels{"app": n.ID}
	m := &metrics{node: n, counters: map[graph.Counter]*prometheus.Desc{}}
	describe := func(name, help string, labels ...string) *prometheus.Desc {
		d := prometheus.NewDesc("levada_"+name, help, labels, app)
		m.all = append(m.all, d)
		return d
	}
	for c, metric := range counterMetrics {
		m.counters[c] = describe(metric.name, metric.help, "stage")
	}
	m.restarts = describe("task_restarts_total", "Failures of the stage's tasks on this node.", "stage")
	m.tasks = describe("tasks", "This node's tasks, by phase: standby, restoring, running, failed or stopped.", "stage", "phase")
	m.memory = describe("state_memory_bytes", "Memory that the stage's stores hold, as estimated.", "stage")
	m.lag = describe("task_lag_offsets", "Input that a running task has yet to read.", "stage", "partition")
	m.eventTime = describe("task_event_timestamp_seconds", "A running task's event time, if it has one.", "stage", "partition")
	m.stalled = describe("task_stalled_seconds", "Time since a running task last made progress, or heard that it has nothing to read. It stays under 4 s when all is well.", "stage", "partition")
	m.restoreLag = describe("task_restore_lag_offsets", "Changelog that a standby or a restoring task has yet to replay.", "stage", "partition")
	m.restoreDone = describe("task_restored_ratio", "The part of its state, from 0 to 1, that a standby or a restoring task has replayed or copied from a peer.", "stage", "partition")
	m.disk = describe("store_disk_bytes", "Size of the store's files on this node, which trail the commits by up to 30 s.", "store")
	m.budget = describe("memory_budget_bytes", "This node's budget for input, output and state.")
	m.nodes = describe("nodes", "Live nodes, as this one sees them.")
	m.ready = describe("ready", "1 while this node passes its readiness probe, /readyz, and otherwise 0.")
	m.commits = prometheus.NewHistogramVec(prometheus.HistogramOpts{
		Name: "levada_commit_duration_seconds", Help: "Time that Kafka took over each transaction that it committed.",
		ConstLabels: app, Buckets: prometheus.DefBuckets,
	}, []string{"stage"})
	return m
}

// Describe implements prometheus.Collector.
func (m *metrics) Describe(out chan<- *prometheus.Desc) {
	for _, d := range m.all {
		out <- d
	}
	m.commits.Describe(out)
}

// Collect implements prometheus.Collector. It holds no lock while it sends, so a slow scrape never holds up a task.
func (m *metrics) Collect(out chan<- prometheus.Metric) {
	n := m.node
	gauge := func(d *prometheus.Desc, value float64, labels ...string) {
		out <- prometheus.MustNewConstMetric(d, prometheus.GaugeValue, value, labels...)
	}
	tasks, stalls := n.tasks(), n.Registry.Stalls(n.UntilEnd)
	inPhase := map[[2]string]int{}
	for _, t := range tasks {
		inPhase[[2]string{t.Stage, t.Phase}]++
		partition := strconv.Itoa(int(t.Partition))
		switch phase := step.Phase(t.Phase); {
		case t.Lag < 0:
		case phase == step.Running:
			gauge(m.lag, float64(t.Lag), t.Stage, partition)
			gauge(m.stalled, stalls[idOf(t).String()], t.Stage, partition)
			if !t.Time.IsZero() {
				gauge(m.eventTime, float64(t.Time.UnixMilli())/1000, t.Stage, partition)
			}
		case phase == step.Standby || phase == step.Restoring:
			gauge(m.restoreLag, float64(t.Lag), t.Stage, partition)
			gauge(m.restoreDone, t.Restored, t.Stage, partition)
		}
	}
	for stage, t := range n.Registry.Tallies() {
		for c, d := range m.counters {
			out <- prometheus.MustNewConstMetric(d, prometheus.CounterValue, float64(t.Counters[c]), stage)
		}
		out <- prometheus.MustNewConstMetric(m.restarts, prometheus.CounterValue, float64(t.Restarts), stage)
		gauge(m.memory, float64(t.Memory), stage)
		for _, phase := range phases {
			gauge(m.tasks, float64(inPhase[[2]string{stage, string(phase)}]), stage, string(phase))
		}
	}
	for store, size := range deploy.StoreSizes(n.Dir) {
		gauge(m.disk, float64(size), store)
	}
	ready := 0.0
	if n.Registry.WhyNotReady() == nil {
		ready = 1
	}
	gauge(m.ready, ready)
	gauge(m.nodes, float64(n.Registry.LiveNodes()))
	gauge(m.budget, float64(n.Memory))
	m.commits.Collect(out)
}

package actors_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil/promlint"

	"github.com/levada-streams/levada/actors"
	"github.com/levada-streams/levada/internal/testing/kafkatest"
	"github.com/levada-streams/levada/internal/testing/rig"
	"github.com/levada-streams/levada/streams"
)

// scrape returns the sum of each of a node's metrics, and a histogram's count. Tasks are named by their phase.
func (n *node) scrape(t *testing.T) map[string]float64 {
	t.Helper()
	registry := prometheus.NewPedanticRegistry()
	rig.Must(t, registry.Register(n.Collector()))
	families, err := registry.Gather()
	rig.Must(t, err)
	sums := map[string]float64{}
	for _, family := range families {
		for _, m := range family.GetMetric() {
			name := strings.TrimPrefix(family.GetName(), "levada_")
			if name == "tasks" {
				name = m.GetLabel()[1].GetValue()
			}
			sums[name] += m.GetCounter().GetValue() + m.GetGauge().GetValue() + float64(m.GetHistogram().GetSampleCount())
		}
	}
	return sums
}

func (n *node) get(path string) string {
	w := httptest.NewRecorder()
	n.Handler().ServeHTTP(w, httptest.NewRequest(http.MethodGet, path, nil))
	return w.Body.String()
}

func TestMetricsFollowTheConventionsAndNeverGoBack(t *testing.T) {
	t.Parallel()
	j := newJob(t, 2)
	j.config.Standbys = 1
	top, counts := j.counting()
	j.send(repeat(20, 5)...)
	a := j.start(top)
	for key := range counted(20, 1) {
		await(j, a, counts, key, 5)
	}
	alone := a.scrape(t)
	for name, want := range map[string]float64{
		"records_processed_total": 100, "records_written_total": 100, "records_late_total": 0, "task_restarts_total": 0,
		"running": 2, "nodes": 1, "memory_budget_bytes": 128 << 20,
	} {
		if got, ok := alone[name]; !ok || got != want {
			t.Errorf("%s is %v, want %v", name, got, want)
		}
	}
	for _, name := range []string{"commit_duration_seconds", "state_memory_bytes", "task_event_timestamp_seconds"} {
		if alone[name] <= 0 {
			t.Errorf("%s is %v", name, alone[name])
		}
	}

	b := j.start(top, inFolder(t.TempDir()))
	kafkatest.Wait(t, "a task to move", func() bool {
		now := a.scrape(t)
		rig.Equal(t, now["records_processed_total"], 100)
		_, follows := now["task_restored_ratio"]
		return now["running"] == 1 && now["standby"] == 1 && now["nodes"] == 2 && follows
	})
	if page := b.get("/page/overview"); !strings.Contains(page, `"processed":100`) {
		t.Errorf("one node's page lacks the other's counts: %s", page)
	}
	text := a.get("/metrics")
	problems, err := promlint.New(strings.NewReader(text)).Lint()
	if err != nil || len(problems) > 0 || !strings.Contains(text, `levada_nodes{app="`+j.config.ID+`"}`) {
		t.Errorf("%v, %v in:\n%s", problems, err, text)
	}
	rig.Must(t, a.stop())
	ended := a.scrape(t)
	rig.Equal(t, []float64{ended["records_processed_total"], ended["state_memory_bytes"], ended["ready"]}, []float64{100, 0, 0})
	if ended["store_disk_bytes"] <= 0 {
		t.Error("the store has no size")
	}
}

func TestAppsShareARegistry(t *testing.T) {
	registry := prometheus.NewPedanticRegistry()
	for _, id := range []string{"a", "b"} {
		top, _ := (&job{in: streams.Topic[string, string]{Name: "in"}, out: streams.Topic[string, int64]{Name: "out"}}).counting()
		app, err := actors.New(top, actors.Config{ID: id, Dir: t.TempDir(), Brokers: []string{"127.0.0.1:1"}}) // it is never run
		rig.Must(t, err)
		rig.Must(t, registry.Register(app.Collector()))
	}
	families, err := registry.Gather()
	rig.Must(t, err)
	rig.Equal(t, len(families[0].GetMetric()), 2)
}

func TestATaskThatHangsInUserCodeShowsAsStalled(t *testing.T) {
	t.Parallel()
	j := newJob(t, 1)
	top, hanging, release := streams.NewTopology(), make(chan struct{}), make(chan struct{})
	hangs := sync.OnceFunc(func() { close(hanging) })
	streams.MapValues(streams.ReadStream(top, j.in), func(_, _ string) (int64, error) {
		hangs()
		<-release
		return 1, nil
	}).To(j.out)
	n, free := j.start(top), sync.OnceFunc(func() { close(release) })
	defer free()
	rig.Must(t, n.WaitReady(j.Ctx))
	j.send("k=1")
	<-hanging
	kafkatest.Wait(t, "the stall to show", func() bool { return n.scrape(t)["task_stalled_seconds"] > 1.5 })
	j.send(repeat(50, 1)...) // which it cannot have heard of
	kafkatest.Wait(t, "the lag to show", func() bool { return n.scrape(t)["task_lag_offsets"] >= 50 && n.Status(j.Ctx).Tasks[0].Lag >= 50 })
	free()
	kafkatest.Wait(t, "the stall to end", func() bool { return n.scrape(t)["task_stalled_seconds"] < 1.5 })
}

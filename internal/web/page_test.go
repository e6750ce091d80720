package web_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/levada-streams/levada/actors"
	"github.com/levada-streams/levada/devbroker"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/testing/kafkatest"
	"github.com/levada-streams/levada/internal/testing/rig"
	"github.com/levada-streams/levada/internal/web"
	"github.com/levada-streams/levada/streams"
)

const markup = `<img src=x onerror=document.title='run'>`

type balance struct {
	Note  string
	Cents int64
}

// runLedger runs a job that has skipped one record, and holds 30 plain keys and one of markup.
func runLedger(t *testing.T) *actors.App {
	broker, err := devbroker.Start(devbroker.Options{})
	rig.Must(t, err)
	t.Cleanup(func() { _ = broker.Close() })
	kafka := rig.New(t, broker.Addrs())
	input, batch := kafka.Topic(1)[0], new(record.Batch)
	add := func(key, value string) {
		batch.Append(&record.Record{Time: 1000, Key: []byte(key), Value: []byte(value)})
	}
	add("bad", "")
	add(markup, markup)
	for i := range 30 {
		add(fmt.Sprintf("k/%02d", i), "plain")
	}
	_, err = kafka.Append(kafka.Ctx, record.Output{Partition: input, Batch: batch})
	rig.Must(t, err)

	top := streams.NewTopology()
	top.OnError(func(*streams.RecordError) error { return nil })
	notes := streams.MapValues(streams.ReadStream(top, streams.Topic[string, string]{Name: input.Topic}), func(key, note string) (balance, error) {
		if key == "bad" {
			return balance{}, errors.New("refused " + markup)
		}
		return balance{note, 1<<63 - 1}, nil
	})
	balances := notes.Latest("balances")
	balances.To(streams.Topic[string, balance]{Name: "statements"})
	app, err := actors.New(top, actors.Config{ID: "ledger", Dir: t.TempDir(), Brokers: broker.Addrs(), Logger: slog.New(slog.DiscardHandler)})
	rig.Must(t, err)
	ctx, cancel := context.WithCancel(kafka.Ctx)
	done := make(chan error, 1)
	go func() { done <- app.Run(ctx) }()
	t.Cleanup(func() {
		cancel()
		rig.Must(t, <-done)
	})
	kafkatest.Wait(t, "the last record to be committed", func() bool {
		_, ok, _ := streams.Query(app, balances).Get(ctx, "k/29")
		return ok
	})
	return app
}

// One browser serves all parts, as starting it is most of their cost.
func TestThePage(t *testing.T) {
	t.Parallel()
	b := startBrowser(t)
	showsARunningJob(t, b)
	putsWhatIsStuckFirst(t, b)
	staysCalmWhileTasksMoveAndABacklogDrains(b)
}

func showsARunningJob(t *testing.T, b *browser) {
	app := runLedger(t)
	var storesDown atomic.Bool
	routes := web.Guard("sesame", http.StripPrefix("/job", app.Handler()))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if storesDown.Load() && strings.Contains(r.URL.Path, "/page/stores/") {
			http.Error(w, `{"error":"no copy can answer"}`, http.StatusServiceUnavailable)
		} else {
			routes.ServeHTTP(w, r)
		}
	}))
	defer server.Close()
	page := server.URL + "/job/"
	b.call("Fetch.enable", object{"handleAuthRequests": true})

	b.call("Page.navigate", object{"url": page})
	b.sees("body", "give it as the password")
	b.password, b.requests = "sesame", nil
	b.call("Page.navigate", object{"url": page})
	b.sees("#verdict", "Running", "1 task running on 1 node", "1 skipped")
	b.sees("#topology svg", "balances", "statements")
	b.sees("#nodes", app.Tasks()[0].Node)
	b.sees("#tasks", "1970-01-01 00:00:01")
	b.sees("#errors", "skipped a record", "refused "+markup)
	b.sees("#dead-letters", "no dead-letter topic")
	b.sees("#rows", `"`+markup+`"{"Note":"`+markup+`","Cents":9223372036854775807}`, "k/23")
	rig.Equal(t, b.eval(`document.querySelectorAll("main img").length`), 0.0)

	const keys = `[...document.querySelectorAll("#rows td.key")].map(cell => cell.textContent).join("")`
	b.eval(`document.getElementById("next").click()`)
	b.sees("#rows", "Page 2")
	rig.Equal(t, b.eval(keys), `"k/24""k/25""k/26""k/27""k/28""k/29"`)
	b.eval(`document.getElementById("previous").click()`)
	b.sees("#rows", "Page 1", "k/23")
	b.eval(`document.getElementById("reverse").click()`)
	b.sees("#rows tbody tr", "k/29")
	b.find("balances", "key", "k/2")
	b.sees("#rows", `has no key "k/2"`)
	b.find("balances", "prefix", "k/29")
	b.sees("#rows", "Page 1")
	rig.Equal(t, b.eval(keys), `"k/29"`)
	storesDown.Store(true)
	b.find("balances", "key", markup)
	b.sees("#rows", "no copy can answer")
	storesDown.Store(false)
	b.sees("#rows", markup)
	rig.Equal[any](t, b.eval(keys), strconv.Quote(markup))

	server.Close()
	b.sees("#offline", "This node is not answering")
	for _, url := range b.requests {
		icon := url == server.URL+"/favicon.ico" // the browser's own wish, for the refusal
		if !strings.HasPrefix(url, page) && !icon || strings.Contains(url, "sesame") {
			t.Errorf("the page asked for %s", url)
		}
	}
}

func putsWhatIsStuckFirst(t *testing.T, b *browser) {
	activity := func(at, processed int64) object {
		counters := object{"sum": object{"processed": processed, "written": 0}}
		return object{"at": at, "counters": counters, "stalls": object{"sum-2": 600}, "memory": 0, "errors": []any{}}
	}
	var answers atomic.Int64
	server := httptest.NewServer(web.Node{Rejects: func(context.Context) any { return nil }, Overview: func(context.Context, string) any {
		// Node a processes 500 records a second. Each answer also has a node that is new to the page, with a million behind it.
		n := answers.Add(1)
		activities := object{"a": activity(2000*n, 1000*n), fmt.Sprint("new", n): activity(2000*n, 1_000_000*n)}
		none := []string{}
		return object{
			"app": "sums", "node": "a", "activity": activities,
			"nodes":  []actors.NodeStatus{{Node: "a", State: "ready"}, {Node: "b", State: "silent", Waiting: "it does not answer"}},
			"stages": []web.Stage{{Name: "sum", Tasks: 4, Steps: none, Reads: []string{"loop"}, Writes: []string{"loop"}, After: none, Consults: none}},
			"tasks": []actors.TaskStatus{
				{Stage: "sum", Partition: 0, Node: "a", Phase: "running"},
				{Stage: "sum", Partition: 1, Node: "a", Phase: "restoring", Restored: 0.4},
				{Stage: "sum", Partition: 2, Node: "a", Phase: "running", Lag: 7, Waiting: "the disk is full"},
				{Stage: "sum", Partition: 3, Node: "b", Phase: "unknown", Lag: -1},
			},
		}
	}})
	defer server.Close()

	b.call("Page.navigate", object{"url": strings.Replace(server.URL, "//", "//bo:sesame@", 1)}) // as on a wall display
	b.sees("#verdict", "2 tasks stuck", "node b: it does not answer", "sum-2: no progress for 10 min: the disk is full")
	rig.Equal(t, b.eval(`[...document.querySelectorAll("#tasks tbody tr")].map(r => r.cells[0].innerText + " " + r.cells[1].textContent).join()`),
		"sum-2 stalled 10 min,sum-3 unknown,sum-1 restoring 40%,sum-0 running")
	b.sees("#topology svg", "500/s in")
}

// A real hand-over is mostly too quick for the page to see.
func staysCalmWhileTasksMoveAndABacklogDrains(b *browser) {
	server := httptest.NewServer(web.Node{Rejects: func(context.Context) any { return nil }, Overview: func(context.Context, string) any {
		backlogs := object{"read-0": object{"lag": 90_000, "trend": -500}, "sum-2": object{"lag": 4000, "trend": 100}}
		return object{
			"app": "sums", "node": "a", "stages": []web.Stage{},
			"activity": object{
				"a": object{"counters": object{}, "stalls": object{}, "errors": []any{}, "backlogs": backlogs},
				"b": object{"counters": object{}, "stalls": object{"sum-0": 15}, "errors": []any{}},
			},
			"nodes": []actors.NodeStatus{{Node: "a", State: "ready"}, {Node: "b", State: "leaving", Waiting: "the node is leaving"}},
			"tasks": []actors.TaskStatus{
				{Stage: "read", Partition: 0, Node: "a", Phase: "running", Lag: 90_000},
				{Stage: "sum", Partition: 0, Node: "b", Phase: "running", Waiting: "it is being handed over"},
				{Stage: "sum", Partition: 0, Node: "a", Phase: "stopped", Waiting: "its last owner, node b, has yet to let go"},
				{Stage: "sum", Partition: 1, Phase: "stopped", Waiting: "no live node has it"},
				{Stage: "sum", Partition: 2, Node: "a", Phase: "running", Lag: 4000},
			},
		}
	}})
	defer server.Close()

	b.open(server.URL)
	b.sees("#verdict .busy", "Handing over", "has yet to let go", "a lag of 94,000")
}

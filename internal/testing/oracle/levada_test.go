package oracle

import (
	"testing"
	"time"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/partitions/memrun"
	"github.com/levada-streams/levada/streams"
	"github.com/levada-streams/levada/streams/streamtest"
)

const output = "out"

type maybe = streams.Maybe[string]

func orNull(s string) maybe { return maybe{Value: s, OK: s != ""} }

func (op operator) topology(h history) *streams.Topology {
	t := streams.NewTopology()
	t.ConfigureTime(streams.TimeOptions{IdleAfter: -1, MaxFuture: -1})
	op.build(job{t, h}).To(streams.Topic[string, maybe]{Name: output})
	return t
}

// runLevada returns an operator's output, with its state in memory.
func runLevada(t *testing.T, op operator, h history) (results []result) {
	t.Helper()
	d := streamtest.New(t, op.topology(h), &streamtest.Options{Partitions: 1})
	for i, e := range h.Events {
		streamtest.SendRecord(d, streams.Topic[maybe, maybe]{Name: e.Topic},
			streams.Record[maybe, maybe]{Key: orNull(e.Key), Value: orNull(e.Value), Time: time.UnixMilli(e.Time)})
		for _, r := range streamtest.ReadChanges(d, streams.Topic[maybe, string]{Name: output}) {
			results = append(results, result{r.Key.Value, r.Value.Value, r.Time.UnixMilli(), i})
		}
	}
	if err := d.Err(); err != nil {
		t.Fatalf("the job failed: %v\n%v", err, h)
	}
	return results
}

// A disturbance must make no difference to an output.
type disturbance struct {
	name    string
	options memrun.Options
	// after, if not nil, is called once each event has been processed.
	after func(j *memrun.Job, event int) error
}

// runDisturbed is runLevada on the simulation beneath streamtest, which can also keep a disk and limit memory.
func runDisturbed(t *testing.T, op operator, h history, d disturbance) (results []result) {
	t.Helper()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatalf("with %s, the job failed: %v\n%v", d.name, err, h)
		}
	}
	bytes := func(s string) []byte { return append([]byte(nil), s...) } // nil if s is empty
	g, err := graph.Of(op.topology(h))
	must(err)
	d.options.Partitions, d.options.Dir = 1, t.TempDir()
	j := memrun.New(g, d.options)
	defer j.Stop()
	must(j.Settle())
	read := 0
	for i, e := range h.Events {
		j.Produce(e.Topic, 0, record.Record{Key: bytes(e.Key), Value: bytes(e.Value), Time: e.Time})
		if must(j.Settle()); d.after != nil {
			must(d.after(j, i))
			must(j.Settle())
		}
		for _, r := range j.Read(output, read) {
			results, read = append(results, result{string(r.Key), string(r.Value), r.Time, i}), r.Seq
		}
	}
	return results
}

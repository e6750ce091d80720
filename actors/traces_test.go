package actors_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/levada-streams/levada/actors"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/testing/rig"
	"github.com/levada-streams/levada/streams"
)

func TestARecordsTraceGoesThroughTheJobAndItsCalls(t *testing.T) {
	t.Parallel()
	const traceID, parentID = "0123456789abcdef0123456789abcdef", "00000000000000aa"
	j := newJob(t, 1)
	headers := []record.Header{{Key: "traceparent", Value: []byte("00-" + traceID + "-" + parentID + "-01")}, {Key: "tracestate", Value: []byte("shop=1")}}
	in := record.Output{Partition: j.input[0], Batch: new(record.Batch)}
	in.Batch.Append(&record.Record{Time: 1, Key: []byte("a"), Value: []byte("x"), Headers: headers})
	_, err := j.Append(j.Ctx, in)
	rig.Must(t, err)

	top := streams.NewTopology()
	kept := streams.ReadStream(top, j.in).Filter(func(_, _ string) bool { return true })
	var attempts atomic.Int32
	called := streams.MapAsync(streams.KeyBy(kept, func(_, v string) string { return v }), "look-up", func(ctx context.Context, _, _ string) (string, error) {
		if attempts.Add(1) == 1 {
			return "", errors.New("not yet")
		}
		return trace.SpanContextFromContext(ctx).TraceID().String(), nil
	}, streams.AsyncOptions{Backoff: time.Millisecond})
	called.To(streams.Topic[string, string]{Name: j.out.Name})
	streams.Count(kept, "n")

	recorder := tracetest.NewSpanRecorder()
	traced := func(c *actors.Config) { c.Traces = sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(recorder)) }
	j.finish(top, traced, removeState)
	j.finish(top, traced)

	out, results := record.Partition{Topic: j.out.Name}, 0
	rig.Must(t, j.Read(j.Ctx, out, 0, j.Span(out).End, func(r *record.Record) error {
		results++
		rig.Equal(t, string(r.Value), traceID)
		rig.Equal(t, r.Headers, headers)
		return nil
	}))
	rig.Equal(t, results, 1)
	rig.Equal(t, len(recorder.Started()), len(recorder.Ended()))
	kinds := map[string]bool{}
	for _, span := range recorder.Ended() {
		kind := fmt.Sprintf("%s under %s: %s", span.Name(), span.Parent().SpanID(), span.Status().Description)
		for _, a := range span.Attributes() {
			if a.Key == "levada.restored" && a.Value.AsInt64() > 0 {
				kind += "some records"
			}
		}
		kinds[kind] = true
	}
	rig.Equal(t, slices.Sorted(maps.Keys(kinds)), []string{
		"levada.call under " + parentID + ": ", "levada.call under " + parentID + ": not yet",
		"levada.commit under 0000000000000000: ",
		"levada.restore under 0000000000000000: ", "levada.restore under 0000000000000000: some records",
	})
}

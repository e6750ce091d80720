package actors

import (
	"context"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"
	"go.opentelemetry.io/otel/trace/noop"

	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/model/step"
)

func tracerOf(provider trace.TracerProvider) trace.Tracer {
	if provider == nil {
		provider = noop.NewTracerProvider()
	}
	return provider.Tracer("github.com/levada-streams/levada")
}

// startSpan starts one of the task's. With no provider it still passes on the trace that ctx is part of.
func (t *taskActor) startSpan(ctx context.Context, name string, options ...trace.SpanStartOption) (context.Context, trace.Span) {
	ctx, span := t.run.app.tracer.Start(ctx, name, options...)
	if span.IsRecording() {
		span.SetAttributes(attribute.String("levada.app", t.run.ID), attribute.String("levada.stage", t.Task.Stage), attribute.Int("levada.partition", int(t.Task.Partition)))
	}
	return ctx, span
}

func endSpan(span trace.Span, err error) {
	if err != nil {
		span.SetStatus(codes.Error, err.Error())
	}
	span.End()
}

// traceCommit starts a trace of its own, as traceRestore does: that of Run's context would never end.
func (t *taskActor) traceCommit(c *step.Commit, began time.Time, err error) {
	_, span := t.startSpan(t.ctx, "levada.commit", trace.WithNewRoot(), trace.WithTimestamp(began))
	span.SetAttributes(attribute.Int("levada.processed", c.Taken), attribute.Int("levada.bytes", record.SizeOf(c.Outputs)))
	endSpan(span, err)
}

// traceRestore keeps a span open while the task is restoring. err is why it has ended, if it has failed.
func (t *taskActor) traceRestore(restoring bool, replayed int64, err error) {
	switch {
	case restoring && t.restore == nil:
		_, t.restore = t.startSpan(t.ctx, "levada.restore", trace.WithNewRoot())
	case !restoring && t.restore != nil:
		t.restore.SetAttributes(attribute.Int64("levada.restored", replayed))
		endSpan(t.restore, err)
		t.restore = nil
	}
}

// traceCall starts the span of one attempt, in the trace that its record's headers name, if any.
func (t *taskActor) traceCall(w step.Call) (context.Context, trace.Span) {
	carrier := propagation.MapCarrier{}
	for _, h := range w.Headers {
		if h.Key == "traceparent" || h.Key == "tracestate" {
			carrier[h.Key] = string(h.Value)
		}
	}
	ctx := propagation.TraceContext{}.Extract(trace.ContextWithSpanContext(t.ctx, trace.SpanContext{}), carrier)
	ctx, span := t.startSpan(ctx, "levada.call")
	span.SetAttributes(attribute.String("levada.step", w.Step))
	return ctx, span
}

package actors_test

import (
	"context"
	"errors"
	"log/slog"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/levada-streams/levada/actors"
	"github.com/levada-streams/levada/internal/testing/kafkatest"
	"github.com/levada-streams/levada/internal/testing/rig"
	"github.com/levada-streams/levada/streams"
)

// host is a program's own actor system, with all that it has logged.
type host struct {
	*actor.ActorSystem
	mu  sync.Mutex
	log strings.Builder
}

func newHost(t *testing.T) *host {
	h := new(host)
	h.ActorSystem = actor.NewActorSystem(actor.WithLoggerFactory(func(*actor.ActorSystem) *slog.Logger {
		return slog.New(slog.NewTextHandler(h, nil))
	}))
	t.Cleanup(h.Shutdown)
	h.logged()
	return h
}

func (h *host) Write(p []byte) (int, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.log.Write(p)
}

// logged returns what has been logged since it was last called.
func (h *host) logged() string {
	h.mu.Lock()
	defer h.mu.Unlock()
	defer h.log.Reset()
	return h.log.String()
}

// receipts is each key's delivered counts, without the repeats that a restart may bring.
type receipts struct {
	mu  sync.Mutex
	got map[string][]int64
}

func (r *receipts) add(record streams.Record[string, int64]) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !slices.Contains(r.got[record.Key], record.Value) {
		r.got[record.Key] = append(r.got[record.Key], record.Value)
	}
}

func (r *receipts) await(t *testing.T, keys, n int) {
	t.Helper()
	kafkatest.Wait(t, "the deliveries", func() bool {
		r.mu.Lock()
		defer r.mu.Unlock()
		total := 0
		for _, values := range r.got {
			total += len(values)
		}
		return total >= keys*n
	})
	r.mu.Lock()
	defer r.mu.Unlock()
	rig.Equal(t, r.got, counted(keys, n))
}

func TestTwoAppsDeliverToActorsInTheHostsSystem(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	var nodes []*node
	var all []*receipts
	var receiver *actor.PID
	for range 2 {
		j, got, refused := newJob(t, 2), &receipts{got: map[string][]int64{}}, false
		receiver = h.Root.Spawn(actor.PropsFromFunc(func(c actor.Context) {
			if r, ok := c.Message().(streams.Record[string, int64]); ok && refused {
				got.add(r)
				c.Respond(actors.Ack{})
			} else if ok {
				refused = true
				c.Respond(errors.New("not now"))
			}
		}))
		top, counts := j.counting()
		counts.Updates().Deliver("host", actors.ToActor[string, int64](h.ActorSystem, receiver), streams.DeliverOptions{})
		j.send(repeat(5, 20)...)
		nodes, all = append(nodes, j.start(top, func(c *actors.Config) { c.System = h.ActorSystem })), append(all, got)
	}
	for i, n := range nodes {
		all[i].await(t, 5, 20)
		rig.Must(t, n.stop())
	}
	rig.Must(t, actors.ToActor[string, int64](h.ActorSystem, receiver)(t.Context(), streams.Record[string, int64]{}))
	rig.Equal(t, h.IsStopped(), false)
	rig.Equal(t, h.logged(), "")
}

func TestAnActorThatDoesNotAcknowledgeFailsTheDelivery(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	pid := h.Root.Spawn(actor.PropsFromFunc(func(c actor.Context) {
		if r, ok := c.Message().(streams.Record[string, string]); ok && r.Value != "" {
			c.Respond(r.Value)
		}
	}))
	deliver := actors.ToActor[string, string](h.ActorSystem, pid)
	wantError(t, deliver(t.Context(), streams.Record[string, string]{Value: "ok"}), "responded with string")
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	wantError(t, deliver(ctx, streams.Record[string, string]{}), "has not acknowledged")
	rig.Must(t, h.Root.StopFuture(pid).Wait())
	wantError(t, deliver(t.Context(), streams.Record[string, string]{}), "is not running")
}

func TestAStuckReceiverShowsAsLagAndTheNextNodeResumes(t *testing.T) {
	t.Parallel()
	j, got := newJob(t, 1), &receipts{got: map[string][]int64{}}
	var stuck atomic.Int64
	delivering := func(upTo int64) *streams.Topology {
		top, counts := j.counting()
		counts.Updates().Deliver("host", func(ctx context.Context, r streams.Record[string, int64]) error {
			if r.Value <= upTo {
				got.add(r)
				return nil
			}
			stuck.Add(1)
			defer stuck.Add(-1)
			<-ctx.Done()
			return ctx.Err()
		}, streams.DeliverOptions{Timeout: time.Hour})
		return top
	}
	first := j.start(delivering(3))
	j.send(repeat(4, 10)...)
	got.await(t, 4, 3)
	kafkatest.Wait(t, "the lag and its reason", func() bool {
		return stuck.Load() == 4 && slices.ContainsFunc(first.Tasks(), func(s actors.TaskStatus) bool {
			return s.Lag >= 28 && strings.Contains(s.Waiting, `step "host" waits for its call`)
		})
	})
	rig.Equal(t, j.output(), counted(4, 10))
	rig.Must(t, first.stop())
	rig.Equal(t, stuck.Load(), 0)

	j.finish(delivering(10), func(c *actors.Config) { c.Dir = t.TempDir() })
	got.await(t, 4, 10)
}

func TestAsyncResultsAreExactThroughAHandOver(t *testing.T) {
	t.Parallel()
	j := newJob(t, 2)
	var waiting, calls atomic.Int64
	parsing := func(upTo int64) *streams.Topology {
		top := streams.NewTopology()
		streams.MapAsync(streams.ReadStream(top, j.in), "parse", func(ctx context.Context, _, value string) (int64, error) {
			if calls.Add(1) == 1 {
				runtime.Goexit()
			}
			n, err := strconv.ParseInt(value, 10, 64)
			if n == upTo {
				waiting.Add(1)
				<-ctx.Done()
				return 0, ctx.Err()
			}
			return n, err
		}, streams.AsyncOptions{Retries: 1, Timeout: time.Hour}).To(j.out)
		return top
	}
	j.send(repeat(8, 50)...)
	first := j.start(parsing(20))
	kafkatest.Wait(t, "calls that hang", func() bool { return waiting.Load() == 8 })
	second := j.start(parsing(0), func(c *actors.Config) { c.Dir = t.TempDir() })
	rig.Must(t, second.WaitReady(j.Ctx))
	rig.Must(t, first.stop())
	kafkatest.Wait(t, "the last results", func() bool {
		total := 0
		for _, values := range j.output() {
			total += len(values)
		}
		return total >= 8*50
	})
	rig.Must(t, second.stop())
	rig.Equal(t, j.output(), counted(8, 50))
}

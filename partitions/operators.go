package partitions

import (
	"cmp"
	"context"
	"log/slog"
	"slices"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/kv"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/model/step"
)

// operators is the wired part of a task, and what its code is doing.
type operators struct {
	current  graph.Current
	alarms   []*graph.Alarm
	starters []func() error
	closers  []func()
	shared   map[any]any
	forward  *channel // set in a forwarding stage

	// timeMoved says that the clocks have to catch up before the next record.
	timeMoved bool
	// intact says that the last failure was undone, so that the work before it may be committed.
	intact bool
	// irreversible is one more than the number of the last unit that could not be taken back.
	irreversible int
	// parkedWhole is one more than the number of the last unit whose input record was parked.
	parkedWhole int
	// redriving is the input of the dead letter that was last fed back.
	redriving *input
	// waiters are the operators whose records wait, and waitedIn is the one whose record the current unit is for, if any.
	waiters  map[*graph.Node]graph.Waiter
	waitedIn *graph.Node
	// failure ends the task whatever user code does with it: a global table could not be read, or an operator has aborted.
	failure error
}

// wire builds the stage's operators, children first, so that each is given typed handlers to call.
func (t *Task) wire() error {
	t.makeClocks()
	t.operators.shared, t.operators.waiters = map[any]any{}, map[*graph.Node]graph.Waiter{}
	handlers := map[*graph.Node][]any{}
	if to := t.setup.Stage.Forward; to != nil {
		t.operators.forward = t.channelTo(to, t.clocks[0])
		t.inputs[0].source = t.inputs[0].feed.Node.Input.Decoder()
		return nil
	}
	for _, n := range slices.Backward(t.setup.Stage.Nodes) {
		handlers[n] = t.wiring(n)(services{t}, func(port int) (next []any) {
			for _, child := range n.Children {
				if child.Node.Parents[child.Parent].Port == port && !t.setup.Plan.Refill.Mutes(child) {
					next = append(next, graph.Shield(n, child.Node, handlers[child.Node][child.Parent]))
				}
			}
			return next
		})
	}
	for _, in := range t.merged {
		in.source, _ = handlers[in.feed.Node][0].(graph.Source)
	}
	for _, start := range t.operators.starters {
		if err := guard(start); t.stateFailure() != nil {
			return t.stateFailure()
		} else if err != nil {
			return fatalf("step %q could not start: %w", t.setup.Plan.Graph.Nodes[t.operators.current.Node].Step, err)
		}
		t.setup.Stores.Keep()
		t.outbox.keep()
	}
	return nil
}

func (t *Task) ringAlarms() error {
	for _, a := range t.operators.alarms {
		if a.At <= t.now && !t.full() {
			if err := t.outsideUnits(a.Ring); err != nil {
				return err
			}
		}
	}
	return nil
}

func (t *Task) alarmDeadline() int64 {
	at := min(t.wallClockDeadline(), t.retryDeadline())
	if t.full() || t.stopping {
		return record.EndOfTime // a commit or a flush will wake the task
	}
	for _, a := range t.operators.alarms {
		at = min(at, a.At)
	}
	return at
}

// outsideUnits runs an operator's own bookkeeping, which cannot be skipped.
func (t *Task) outsideUnits(f func() error) error {
	t.operators.current.Input = nil
	err := guard(f)
	t.setup.Stores.Keep()
	t.outbox.keep()
	if failure := t.stateFailure(); failure != nil {
		return failure
	}
	return t.fatal(err)
}

// services is the Task as its operators see it.
type services struct{ t *Task }

func (s services) Store(store *graph.Store) kv.Store { return s.t.setup.Stores.Store(store.Name) }
func (s services) Sink(topic string) graph.Sink      { return s.t.topic(s.t.setup.Plan.Sink(topic)) }
func (s services) Alarm(a *graph.Alarm)              { s.t.operators.alarms = append(s.t.operators.alarms, a) }
func (s services) Skips() bool                       { return s.t.setup.Plan.Graph.Skips }
func (s services) Current() *graph.Current           { return &s.t.operators.current }
func (s services) Count(c graph.Counter)             { s.t.counters[c]++ }
func (s services) Now() int64                        { return s.t.now }
func (s services) Partition() int32                  { return s.t.setup.Partition }
func (s services) Sender() int32                     { return s.t.setup.Stage.Sender(s.t.setup.Partition) }
func (s services) Context() context.Context          { return s.t.setup.Context }
func (s services) Logger() *slog.Logger              { return s.t.setup.Logger }
func (s services) OnClose(f func())                  { s.t.operators.closers = append(s.t.operators.closers, f) }
func (s services) OnStart(f func() error)            { s.t.operators.starters = append(s.t.operators.starters, f) }

func (s services) Recall(n *graph.Node) { s.t.clockOf(n).behind, s.t.operators.timeMoved = true, true }

func (s services) MayHold(key []byte) bool {
	stage := s.t.setup.Stage
	return len(stage.Stores) == 0 || record.Place(key, stage.Tasks) == s.t.setup.Partition
}

func (s services) Clock(n *graph.Node) *graph.Clock {
	if c := s.t.clockOf(n); c != nil {
		return &c.Clock
	}
	return nil
}

func (s services) Shared(key any, create func() any) any {
	if s.t.operators.shared[key] == nil {
		s.t.operators.shared[key] = create()
	}
	return s.t.operators.shared[key]
}

func (s services) Weight() int {
	s.t.measure()
	return s.t.weight()
}

func (s services) Keep() { s.t.setup.Stores.Keep() }

func (s services) Unit() int { return s.t.units }

func (s services) Irreversible() { s.t.operators.irreversible = s.t.units + 1 }

func (s services) Spare() int {
	u := &s.t.flushes.usage
	spare := max(int(s.t.budget.state-u.Uncommitted-u.Unflushed-u.Cached), s.t.budget.held)
	return min(spare, cmp.Or(s.t.commits.room, spare)) // all of it may go into one commit
}

func (s services) Full() bool {
	s.t.measure()
	return s.t.full()
}

func (s services) Shuffle(via *graph.Shuffle) func(*record.Record, graph.Stamp) error {
	c := s.t.channelTo(s.t.setup.Plan.Channels[via], s.t.clockOf(via.Writer))
	return func(r *record.Record, stamp graph.Stamp) error { return c.send(s.t, r, &stamp) }
}

func (s services) Layout(store *graph.Store) graph.Layout { return s.t.setup.Plan.Layouts[store] }

func (s services) Dropped(store *graph.Store) [][]string { return s.t.setup.Plan.Dropped[store] }

func (s services) Abort(err error) error {
	s.t.operators.failure = step.FatalError{Err: err}
	return err
}

func (s services) Redrives() bool { return s.t.setup.Plan.Graph.DeadLetters != "" }

func (s services) Attempt(work func() error) error {
	s.t.keep()
	s.t.operators.current.Input = nil
	if err := guard(work); err != nil {
		return s.t.undo(err, nil)
	}
	s.t.keep()
	return nil
}

func (s services) Global(store *graph.Store) kv.Reader {
	return globalReader{s.t.setup.Global(store.Name), &s.t.operators.failure}
}

// globalReader remembers a failed read, so that it ends the task and is not blamed on the record.
type globalReader struct {
	kv.Reader
	failure *error
}

func (g globalReader) Get(segment int64, key []byte) ([]byte, error) {
	value, err := g.Reader.Get(segment, key)
	if err != nil {
		*g.failure = err
	}
	return value, err
}

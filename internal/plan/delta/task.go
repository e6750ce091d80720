package delta

import (
	"cmp"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/kv"
	"github.com/levada-streams/levada/internal/model/layout"
	"github.com/levada-streams/levada/internal/model/record"
)

// Stride is about how many bytes of rows an operator reads and emits before its task may commit. Only tests change it.
var Stride = 256 << 10

// An operator keeps state in one task.
//
// What would be too much for one record, or is cheaper to do once for many, it leaves as a chore. Chores are stored, and are done
// in the order of their ids before each commit. That costs no latency, since no output can be seen before its commit.
type operator interface {
	// apply takes a change from one of the inputs. It has no failures.
	apply(input int, key []byte, c Change) error
	// resume does a chore, or a stride of it and leaves the rest as another.
	resume(id, note []byte) error
}

// task is what an operator works with.
type task struct {
	Builder
	rt    graph.Runtime
	node  *graph.Node
	clock *graph.Clock
	store kv.Store
	// windows is the store, if that expires.
	windows *windowStore
	chores  *layout.Queue
	next    handler

	// time is what its changes get: the latest that it has seen, unless the operator sets it. cause is that of the change being applied.
	time, cause int64
	// held is a lone removal or addition, which the next of the other kind joins to make an update.
	held   Change
	heldAt int64
	// spent counts towards the Stride.
	spent int
	// inChore says that no unit of work is under way. Each change is then a unit of its own.
	inChore bool
}

// stateful adds an operator with a store of that name and kind. That expires if the inputs carry time.
func (b Builder) stateful(name, kind string, open func(*task) operator, inputs ...graph.Outlet) Flow {
	expires := len(inputs) > 0 && !inputs[0].Node.Input.Shuffle.Timeless
	store := &graph.Store{Name: name, Kind: kind, Formats: formats, Move: moveRule(kind), Segmented: expires}
	b.AddStore(store)
	n := &graph.Node{Op: graph.OnChanges, Name: name, Parents: inputs, Stores: []*graph.Store{store}, Timed: true, AnyOrder: true}
	n.Wire = func(rt graph.Runtime, next func(int) []any) (handlers []any) {
		t := &task{Builder: b, rt: rt, node: n, store: rt.Store(store), next: fanOut(next(0)), time: record.NoTime}
		t.chores = layout.NewQueue(t.store, kv.Metadata, choresPrefix)
		if t.clock = rt.Clock(n); expires {
			t.windows = &windowStore{Store: t.store}
			t.store = t.windows
		}
		op := open(t)
		t.clock.Advance = func() (bool, error) {
			done, err := t.doChores(op)
			if done && err == nil {
				t.expire()
			}
			return done, err
		}
		t.clock.Flush = func() error {
			done, err := t.doChores(op)
			if !done {
				t.hurry()
			}
			return err
		}
		for i := range inputs {
			handlers = append(handlers, keyed(func(key []byte, c Change, time int64) error { return t.take(op, i, key, c, time) }))
		}
		return handlers
	}
	b.Add(n)
	return Flow{graph.Outlet{Node: n}}
}

func (t *task) take(op operator, input int, key []byte, c Change, time int64) error {
	t.rt.Current().Node = t.node.ID
	t.time, t.cause, t.held, t.spent, t.inChore = max(t.time, time), time, Change{}, 0, false
	rows, failures := c.split()
	if err := t.emit(failures); err != nil {
		return err
	}
	if g, ok := op.(*grouper); ok && failures != (Change{}) {
		if err := g.lose(key, failures); err != nil {
			return err
		}
	}
	if rows != (Change{}) {
		if err := t.enterKept(key); err != nil {
			return err
		}
		if err := op.apply(input, key, rows); err != nil {
			return err
		}
	}
	return t.release()
}

func (t *task) doChores(op operator) (done bool, err error) {
	return t.chores.Drain(0, t.rt.Full, func(chore layout.Entry) error {
		t.held, t.spent, t.inChore = Change{}, 0, true
		if err := op.resume(chore.ID, chore.Value); err != nil {
			return err
		}
		return t.release()
	})
}

// leave stores a chore, in place of any with that id.
func (t *task) leave(id, note []byte) error { return t.chores.Put(0, id, note) }

// hurry has the chores done before the next record.
func (t *task) hurry() { t.rt.Recall(t.node) }

// spend counts a row that has been dealt with, and reports whether the stride is over.
func (t *task) spend(r Row) bool {
	const overhead = 64
	t.spent += overhead + len(r)
	return t.spent > Stride
}

func (t *task) emit(c Change) error {
	switch t.spent += len(c.Was) + len(c.Now); {
	case c.Was == c.Now:
		return nil
	case t.held.Was == "" && c.Now == "" || t.held.Now == "" && c.Was == "": // they do not overlap
		t.held, t.heldAt = Change{cmp.Or(t.held.Was, c.Was), cmp.Or(t.held.Now, c.Now)}, t.time
		return nil
	}
	err := t.release()
	t.held, t.heldAt = c, t.time
	return err
}

// release passes on the change that is held.
func (t *task) release() error {
	c, time := t.held, t.heldAt
	if t.held = (Change{}); c.Was == c.Now {
		return nil
	} else if time == record.NoTime {
		time = t.rt.Now()
	}
	if t.inChore {
		return t.rt.Attempt(func() error { return t.next(c, time) })
	}
	return t.next(c, time)
}

package sim

import (
	"errors"
	"fmt"

	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/model/step"
	"github.com/levada-streams/levada/internal/testing/sim/broker"
)

// maxWait is the longest that a task waits for an answer, in milliseconds. It is short so that much happens in a run.
const maxWait = 200

var errUnanswered = errors.New("no answer")

// resend says whether a request that got no answer is sent again.
type resend bool

const (
	repeatable resend = true
	once       resend = false
)

// arrive runs f on the task's node as soon as that is awake, unless the task has ended by then.
func (t *task) arrive(f func()) {
	if !t.gone() {
		t.world.effect(t.node)
	}
	switch {
	case t.gone():
	case t.node.Frozen:
		t.node.held = append(t.node.held, func() { t.arrive(f) })
	default:
		f()
	}
}

func (t *task) soon(f func())                { t.world.Soon(func() { t.arrive(f) }) }
func (t *task) after(millis int64, f func()) { t.world.After(millis, func() { t.arrive(f) }) }

// request is a question to Kafka: serve runs at the broker, once for each copy that gets there, and then at the task.
type request[T any] struct {
	*task
	what   string
	resend resend
	serve  func() (T, error)
	then   func(T)
}

func ask[T any](t *task, what string, again resend, serve func() (T, error), then func(T)) {
	r := &request[T]{t, what, again, serve, then}
	t.world.After(0, func() { t.arrive(r.send) })
}

// tell is ask for a request whose answer holds nothing.
func tell(t *task, what string, again resend, serve func() error, then func()) {
	ask(t, what, again, func() (struct{}, error) { return struct{}{}, serve() }, func(struct{}) { then() })
}

func (r *request[T]) send() {
	w := r.world
	if r.node.offline { // nothing has left the node, so any request can wait
		r.after(100+w.Int64N(maxWait), r.send)
		return
	}
	if !w.stormy() || !w.oneIn(w.lossOneIn) {
		w.Soon(r.land)
		return
	}
	wait, unheard := w.Int64N(maxWait), func() {
		_, err := r.serve()
		w.tracef("%v: %s lands unheard: %v", r.task, r.what, err)
	}
	switch w.IntN(4) {
	case 0:
		w.count(r.task, "request lost")
	case 1:
		w.count(r.task, "reply lost")
		w.After(0, unheard)
	default:
		w.count(r.task, "request late")
		late := wait + w.Int64N(pick[int64](w.Rand, 200, 200, 4000))
		w.faults.until = max(w.faults.until, w.Now+late+instant)
		w.After(late, unheard)
	}
	r.after(wait, func() { r.refused(errUnanswered) })
}

func (r *request[T]) land() {
	answer, err := r.serve()
	if r.node.offline {
		err = errUnanswered
	}
	r.soon(func() {
		if err != nil {
			r.refused(err)
		} else {
			r.then(answer)
		}
	})
}

func (r *request[T]) refused(err error) {
	switch w := r.world; {
	case errors.Is(err, broker.ErrBusy):
		r.after(instant*(1+w.Int64N(3)), r.send)
	case errors.Is(err, errUnanswered) && r.resend == repeatable:
		r.after(instant, r.send)
	default:
		w.count(r.task, r.what+": "+err.Error())
		r.fail(err)
	}
}

// show describes an event or a piece of work, without addresses, so that the traces of one seed are all alike.
func show(x any) string {
	count := func(b *record.Batch) string { return fmt.Sprint(b.Len(), " records") }
	switch x := x.(type) {
	case step.Fetched:
		return fmt.Sprintf("step.Fetched %v: %s, next %d, %+v", x.Partition, count(x.Batch), x.Next, x.Span)
	case step.Commit:
		text := fmt.Sprint("step.Commit ", x.Offsets)
		for _, o := range x.Outputs {
			text += fmt.Sprintf(", %s to %v", count(o.Batch), o.Partition)
		}
		return text
	case step.Surveyed:
		return fmt.Sprintf("step.Surveyed %d %v %v", x.ID, x.Before, x.After)
	case step.Located:
		return fmt.Sprintf("step.Located %v %+v", x.Offsets, x.Spans)
	case step.Flush, step.WriteMarks:
		return fmt.Sprintf("%T", x)
	}
	return fmt.Sprintf("%T %+[1]v", x)
}

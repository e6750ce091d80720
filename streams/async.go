package streams

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/record"
)

// AsyncOptions say how MapAsync makes its calls.
type AsyncOptions struct {
	// InFlight is the most calls that one task has running or waiting for a retry, up to 10,000. Zero means 256.
	InFlight int
	// Timeout ends the context of each attempt. Zero means 30 seconds.
	Timeout time.Duration
	// Retries is how often a failed call is made again before its record goes to the error policy. Zero means 5, and a negative number for ever.
	Retries int
	// NoRetries sends a record to the error policy at its first failure.
	NoRetries bool
	// Backoff is the longest wait before the first retry. It then doubles, up to 10 seconds. Zero means 100 ms.
	// Each wait is shortened at random, by up to half.
	Backoff time.Duration
	// SerialKeys starts a call only when the one before it with the same key has ended. Results keep their order either way.
	SerialKeys bool
}

const maxInFlight, usualRetries = 10_000, 5

// MapAsync is MapValues for a slow call, such as a look-up over the network. Many calls run at once, each on a goroutine of its
// own, and their results come out in the order of the records, with those records' times and headers.
//
// Each result takes effect exactly once, but the call may be made again after a crash or a hand-over. It must be safe for
// concurrent use, and must return when its context ends, because a task that closes cancels its calls and waits for them.
//
// The records go through a repartition called name, so they need a serde, and take one commit longer. The task that reads it
// starts the calls of the records ahead, and processes each record once its call has ended. Therefore:
//   - Neither offsets nor event time pass an unfinished call, so a slow call makes no record late.
//   - One slow call holds up its task's later results, and after 8 times InFlight records their calls too.
//   - Large records may keep fewer calls in flight, since a task reads ahead only within its share of the memory budget.
//     Decoded records and results that are waiting are outside that budget, because their size is not known.
//
// A call that has used up its retries goes to the error policy, with its position in the repartition. A dead letter holds the
// input, and a redrive calls again. For an outcome that no retry will change, such as "not found", return a value and not an
// error.
//
// In package streamtest the calls run one at a time on the test's goroutine, and Driver.Advance lets a back-off pass.
func MapAsync[K, V, V2 any](s Stream[K, V], name string, call func(context.Context, K, V) (V2, error), o AsyncOptions) Stream[K, V2] {
	in := s.erased().need("MapAsync", call == nil)
	return Stream[K, V2]{flow: in.async("MapAsync", name, o, unchosen[V2](), func(ctx context.Context, key, value ref, _ stamp) (ref, error) {
		result, err := call(ctx, *key.(*K), *value.(*V))
		return &result, err
	})}
}

// DeliverOptions say how Deliver hands records over. The fields are those of AsyncOptions, with the same defaults.
type DeliverOptions struct {
	InFlight         int
	Timeout, Backoff time.Duration
}

// Deliver hands the stream's records to the program that runs the job, once they are committed, and at least once. A record is
// delivered when to returns nil for it. After an error, a panic or a timeout it is tried again, for ever: the error policy is
// not asked. A key's records come one at a time and in order, and other keys' at the same time, on other goroutines. to must
// return when its context ends. For an actor, see actors.ToActor.
//
// The records wait in a repartition called name, which the stage NAME:shuffled reads. Each of its tasks has at most InFlight
// records out. A slow receiver shows as that stage's lag, with the last error as its reason for waiting. Other stages go on
// committing, and a run to the end waits.
//
// Each node delivers the records of its own tasks, to its own process. After a crash or a hand-over the next owner resumes from
// the last commit, so a key may go back to a record that it has had. A node that does not yet know that it has lost a task may
// deliver beside the new owner for a while. [DeliveryOf] tells such repeats.
func (s Stream[K, V]) Deliver(name string, to func(context.Context, Record[K, V]) error, o DeliverOptions) {
	s.erased().need("Deliver", to == nil).deliver(name, o, func(ctx context.Context, key, value ref, st stamp) (ref, error) {
		return nil, to(ctx, recordOf[K, V](key, value, st))
	})
}

// Delivery is the position of a record that Deliver hands over, which no other has. A record that comes again has the same Log and Offset,
// on any node and after a rescale too.
type Delivery struct {
	// Log stands for one partition of the repartition. After a reset, a rebuild or a restore the logs are new.
	Log string
	// Offset is the record's place in Log. Records come in no order of offset, not even those of one key,
	// so it is not enough to remember the highest.
	Offset int64
	// Done says that all of Log's records below that offset have been delivered. It may be less than it was in an earlier call.
	Done int64
}

// DeliveryOf returns the position of a record, given the context with which Deliver has passed it. For any other, ok is false.
//
// To have a record take effect once, keep its Log and Offset in the same transaction as the effect, and pass over a
// record that is kept already. In place of the offsets below the greatest Done of a Log, it is enough to keep that number.
func DeliveryOf(ctx context.Context) (at Delivery, ok bool) {
	d, ok := ctx.Value(graph.DeliveryKey{}).(graph.Delivery)
	if !ok {
		return Delivery{}, false
	}
	return Delivery{Log: fmt.Sprintf("%s/%d", d.Log, d.Partition), Offset: d.Offset, Done: d.Done}, true
}

// slowCall is the function given to MapAsync or Deliver. It may run on any goroutine.
type slowCall func(ctx context.Context, key, value ref, s stamp) (ref, error)

func (f *flow) deliver(name string, o DeliverOptions, to slowCall) {
	f.refuseStaleRanks()
	options := AsyncOptions{InFlight: o.InFlight, Timeout: o.Timeout, Backoff: o.Backoff, Retries: -1, SerialKeys: true}
	f.async("Deliver", name, options, unchosen[struct{}](), to)
}

// async puts a step straight after a shuffle, where the task can make its calls ahead without running any other operator.
func (f *flow) async(op, name string, o AsyncOptions, results *codec, call slowCall) *flow {
	t := f.topology()
	t.claim(name)
	keys, values := codecFor(t, f.key), codecFor(t, f.value)
	calls := o.settle(t, name)
	calls.Delivers = op == "Deliver"
	calls.Prepare = func(raw *record.Record) (graph.Call, error) {
		key, err := keys.slot().decode(raw.Key)
		if err != nil {
			return nil, fmt.Errorf("key: %w", err)
		}
		value, err := values.slot().parse(raw.Value)
		if err != nil {
			return nil, fmt.Errorf("value: %w", err)
		}
		s := stamp{Time: raw.Time}.WithHeaders(raw.Headers)
		return func(ctx context.Context) (any, error) { return call(ctx, key, value, s) }, nil
	}
	in := shuffle(f, values, &graph.Shuffle{Name: name, Async: calls})
	out := then(in, &graph.Node{Op: op, Name: name, Retractions: graph.Drops}, func(at scope, next emit) emit {
		return func(key, _ ref, st stamp) error {
			at.enter()
			answer, err := at.Answer()
			if err != nil {
				return err
			}
			return next(key, answer, st)
		}
	})
	out.value = results
	return out
}

// settle checks the options and fills in the defaults.
func (o AsyncOptions) settle(t *Topology, name string) *graph.Async {
	if o.InFlight < 0 || o.InFlight > maxInFlight {
		t.mistake("%q cannot have %d calls in flight; the limit is %d", name, o.InFlight, maxInFlight)
	}
	if o.Timeout < 0 {
		t.mistake("the timeout of %q, %v, is negative", name, o.Timeout)
	}
	if o.Backoff != 0 && o.Backoff < time.Millisecond {
		t.mistake("the back-off of %q, %v, is under 1 ms", name, o.Backoff)
	}
	if o.NoRetries && o.Retries != 0 {
		t.mistake("%q is given both Retries and NoRetries", name)
	} else if !o.NoRetries {
		o.Retries = cmp.Or(o.Retries, usualRetries)
	}
	return &graph.Async{
		InFlight: cmp.Or(o.InFlight, 256), Retries: o.Retries, Serial: o.SerialKeys,
		Timeout: cmp.Or(o.Timeout, 30*time.Second), Backoff: cmp.Or(o.Backoff, 100*time.Millisecond),
	}
}

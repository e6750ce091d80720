package streams

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/levada-streams/levada/internal/model/graph"
)

// Handler takes one record. The record's headers are valid during the call only.
type Handler[K, V any] func(Record[K, V]) error

// Attachment is what a processor uses beside its input and its main output: a [Store], [WindowStore],
// [SessionStore], [VersionedStore], [Timers] or [Output].
type Attachment interface {
	attachTo(p *processor)
}

// processor is a call of Process while the topology is built.
type processor struct {
	t    *Topology
	node *graph.Node
	// openers give the Env of each task its part of the attachments.
	openers []func(*Env)
	outputs int
	timed   [2]bool // which clocks have durable timers
}

// Process runs code of your own on a stream. start is called once in each task, whenever that has restored its
// state, and returns the handler for its records. The handler and the timers may call emit any number of times.
// A record emitted with the zero Time has that of the record or timer being handled. If emit fails, so does that
// record or timer, whatever the handler returns.
//
// A processor with stores or durable timers gets each record in the task that owns its key, and no null keys
// unless K is a Maybe. Its output is repartitioned before the next stateful operator; see ProcessValues.
func Process[K, V, K2, V2 any](
	s Stream[K, V], name string, start func(env *Env, emit Handler[K2, V2]) (Handler[K, V], error), uses ...Attachment,
) Stream[K2, V2] {
	_, out := process(s, "Process", name, start, uses, func(env *Env, next emit[K2, V2], _ bool) Handler[K2, V2] {
		return emitter(env, next)
	})
	out.moved = true
	return Stream[K2, V2]{flow: out}
}

// ProcessValues is Process for a processor that leaves keys in their tasks, so that its output needs no
// repartitioning. It may emit the key being handled, or any other that its task owns; emit refuses the rest.
func ProcessValues[K, V, V2 any](
	s Stream[K, V], name string, start func(env *Env, emit Handler[K, V2]) (Handler[K, V], error), uses ...Attachment,
) Stream[K, V2] {
	keys := codecFor(s.flow.topology(), s.flow.key)
	in, out := process(s, "ProcessValues", name, start, uses, func(env *Env, next emit[K, V2], moved bool) Handler[K, V2] {
		return emitter(env, keepingKeys(env, keys, moved, next))
	})
	out.key, out.moved = in.key, in.moved
	return Stream[K, V2]{flow: out}
}

// process adds a processor, and returns its input as placed and its main output.
func process[K, V, K2, V2 any](
	s Stream[K, V], op, name string, start func(*Env, Handler[K2, V2]) (Handler[K, V], error), uses []Attachment,
	emitTo func(env *Env, next emit[K2, V2], moved bool) Handler[K2, V2],
) (flow[K, V], flow[K2, V2]) {
	t := s.flow.topology()
	t.need(op, start == nil)
	t.claim(name)
	p := &processor{t: t, node: &graph.Node{Op: op, Name: name, Timed: true}}
	for _, a := range uses {
		if a == nil {
			t.mistake("%s was given a nil store, timers or output", op)
			continue
		}
		a.attachTo(p)
	}
	in, stateful := s.flow, len(p.node.Stores) > 0
	if stateful {
		in = s.placed(name)
	}
	dropNull := stateful && !codecFor(t, in.key).nullable()
	p.node.Parents = []graph.Outlet{in.out}
	p.node.Wire = func(rt graph.Runtime, next func(int) []any) []any {
		env := newEnv(scopeOf(rt, p.node), next)
		for _, open := range p.openers {
			open(env)
		}
		r := &running[K, V]{env: env, dropNull: dropNull}
		r.late = lateRecords(env.at, nil, in.key, s.value, "it wrote a window or version that had expired")
		env.handledKey = &r.key
		rt.OnStart(func() error {
			return env.start(func() (err error) {
				if r.handle, err = start(env, emitTo(env, fanOut[K2, V2](next(0)), in.moved)); err == nil && r.handle == nil {
					err = errors.New("its start function returned no handler")
				}
				return err
			})
		})
		return []any{emit[K, V](r.take)}
	}
	return in, flow[K2, V2]{t: t, out: graph.Outlet{Node: t.add(p.node)}}
}

// running is a processor's handler in one task.
type running[K, V any] struct {
	env      *Env
	handle   Handler[K, V]
	dropNull bool
	late     emit[K, V]
	key      K // of the record being handled
}

func (r *running[K, V]) take(key K, value V, s stamp) error {
	if s.NullKey && r.dropNull {
		r.env.at.Count(graph.NullKey)
		return nil
	}
	r.key = key
	r.env.begin(onRecord, s)
	if err := r.env.end(r.handle(recordOf(key, value, s))); err != nil || !r.env.late {
		return err
	}
	return r.late(key, value, s)
}

// errEmitPanicked stands in for a panic downstream that a handler has recovered from.
var errEmitPanicked = errors.New("an operator panicked on what the processor emitted")

// emitter returns the function through which a processor writes to one of its outputs.
func emitter[K, V any](env *Env, next emit[K, V]) Handler[K, V] {
	return func(r Record[K, V]) error {
		s, err := env.stampFor(r.Time, r.Headers)
		if err != nil {
			return env.fail(err)
		}
		env.failure, env.blamed = errEmitPanicked, env.at.node.ID
		if env.failure = next(r.Key, r.Value, s); env.failure != nil {
			env.blamed = env.at.current.Node
			return env.failure
		}
		env.at.enter()
		return nil
	}
}

// keepingKeys keeps a null key null, and refuses a key that belongs in another task unless the stream counts as moved anyway.
func keepingKeys[K, V any](env *Env, keys codec[K], moved bool, next emit[K, V]) emit[K, V] {
	var emitted, handled []byte
	return func(key K, value V, s stamp) error {
		b, err := keys.encode(&emitted, key)
		if err != nil {
			return fmt.Errorf("key: %w", err)
		}
		if current, ok := env.handledKey.(*K); ok && env.doing == onRecord && env.stamp.NullKey {
			standIn, err := keys.encode(&handled, *current)
			s.NullKey = err == nil && bytes.Equal(b, standIn)
		}
		if b != nil && !s.NullKey && !moved && !env.at.MayHold(b) {
			return fmt.Errorf("the key %v belongs to another task; use Process rather than ProcessValues to change keys", key)
		}
		return next(key, value, s)
	}
}

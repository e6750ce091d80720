package streams

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"time"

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
// record or timer, whatever the handler returns. It has the headers that you give it. start itself cannot emit.
//
// What the handler emits and stores is committed with its input, exactly once. Variables in start's closure are not: they
// belong to one task, are lost on a restart, and are not undone when a record is skipped.
//
// A processor with stores or durable timers gets each record in the task that owns its key. One with a null key is parked,
// unless K is a Maybe. Its output is repartitioned before the next stateful operator; see ProcessValues.
func Process[K, V, K2, V2 any](
	s Stream[K, V], name string, start func(env *Env, emit Handler[K2, V2]) (Handler[K, V], error), uses ...Attachment,
) Stream[K2, V2] {
	in := s.erased().need("Process", start == nil)
	return Stream[K2, V2]{flow: process(in, "Process", name, unchosen[K2](), unchosen[V2](), starting(start), uses)}
}

// ProcessValues is Process for a processor that leaves keys in their tasks, so that its output needs no
// repartitioning. It may emit the key being handled, or any other that its task owns; emit refuses the rest.
func ProcessValues[K, V, V2 any](
	s Stream[K, V], name string, start func(env *Env, emit Handler[K, V2]) (Handler[K, V], error), uses ...Attachment,
) Stream[K, V2] {
	in := s.erased().need("ProcessValues", start == nil)
	return Stream[K, V2]{flow: process(in, "ProcessValues", name, nil, unchosen[V2](), starting(start), uses)}
}

// starter is a processor's start function.
type starter func(env *Env, out emitter) (emit, error)

//go:noinline
func starting[K, V, K2, V2 any](start func(*Env, Handler[K2, V2]) (Handler[K, V], error)) starter {
	return func(env *Env, out emitter) (emit, error) {
		handle, err := start(env, emitting[K2, V2](out))
		if handle == nil {
			return nil, err
		}
		return func(key, value ref, s stamp) error { return handle(recordOf[K, V](key, value, s)) }, err
	}
}

// process adds a processor whose main output has the given codecs. With nil for keys, it has to leave the keys in their tasks.
func process(s *flow, op, name string, keys, values *codec, start starter, uses []Attachment) *flow {
	t := s.topology()
	var kept *codec
	if keys == nil {
		kept = codecFor(t, s.key)
	}
	t.claim(name)
	p := &processor{t: t, node: &graph.Node{Op: op, Name: name, Timed: true}}
	for _, a := range uses {
		if a == nil {
			t.mistake("%s was given a nil store, timers or output", op)
			continue
		}
		a.attachTo(p)
	}
	in, stateful := s, len(p.node.Stores) > 0
	if stateful {
		in = s.placedIf(!codecFor(t, s.key).nullable(), name)
	}
	dropNull := stateful && !codecFor(t, in.key).nullable()
	p.node.Parents = []graph.Outlet{in.out}
	p.node.Wire = func(rt graph.Runtime, next func(int) []any) []any {
		env := newEnv(scopeOf(rt, p.node), next)
		for _, open := range p.openers {
			open(env)
		}
		r := &running{env: env, dropNull: dropNull}
		r.late = lateRecords(env.at, nil, in.key, s.value, "it wrote a window or version that had expired")
		out := fanOut[ref](next(0))
		if kept != nil {
			out = keepingKeys(env, kept, in.moved, out)
		}
		rt.OnStart(func() error {
			return env.start(func() (err error) {
				if r.handle, err = start(env, emitter{env, out}); err == nil && r.handle == nil {
					err = errors.New("its start function returned no handler")
				}
				return err
			})
		})
		return []any{emit(r.take)}
	}
	return &flow{t: t, out: graph.Outlet{Node: t.add(p.node)}, key: cmp.Or(keys, in.key), value: values, moved: keys != nil || in.moved}
}

// running is a processor's handler in one task.
type running struct {
	env      *Env
	handle   emit
	dropNull bool
	late     emit
}

func (r *running) take(key, value ref, s stamp) error {
	if s.NullKey() && r.dropNull {
		r.env.at.enter()
		r.env.at.Count(graph.NullKey)
		parkKeyless(&r.env.at, nil, s)
		return nil
	}
	r.env.handledKey = key
	r.env.begin(onRecord, s)
	if err := r.env.end(r.handle(key, value, s)); err != nil || !r.env.late {
		return err
	}
	return r.late(key, value, s)
}

// errEmitPanicked stands in for a panic downstream that a handler has recovered from.
var errEmitPanicked = errors.New("an operator panicked on what the processor emitted")

// emitter is one of a processor's outputs in one task.
type emitter struct {
	env  *Env
	next emit
}

// emitting returns the function through which a processor writes to an output.
//
//go:noinline
func emitting[K, V any](out emitter) Handler[K, V] {
	key, value := new(K), new(V)
	return func(r Record[K, V]) error {
		*key, *value = r.Key, r.Value
		return out.emit(key, value, r.Time, r.Headers)
	}
}

func (e *emitter) emit(key, value ref, at time.Time, headers []Header) error {
	env := e.env
	s, err := env.stampFor(at, headers)
	if err != nil {
		return env.fail(err)
	}
	env.failure, env.blamed = errEmitPanicked, env.at.node.ID
	if env.failure = e.next(key, value, s); env.failure != nil {
		env.blamed = env.at.current.Node
		return env.failure
	}
	env.at.enter()
	return nil
}

// keepingKeys keeps a null key null, and refuses a key that belongs in another task unless the stream counts as moved anyway.
func keepingKeys(env *Env, keys *codec, moved bool, next emit) emit {
	var emitted, handled []byte
	return func(key, value ref, s stamp) error {
		b, err := keys.encode(&emitted, key)
		if err != nil {
			return fmt.Errorf("key: %w", err)
		}
		if env.doing == onRecord && env.stamp.NullKey() {
			standIn, err := keys.encode(&handled, env.handledKey)
			s = s.WithNullKey(err == nil && bytes.Equal(b, standIn))
		}
		if b != nil && !s.NullKey() && !moved && !env.at.MayHold(b) {
			return fmt.Errorf("the key %v belongs to another task; use Process rather than ProcessValues to change keys", keys.valueOf(key))
		}
		return next(key, value, s)
	}
}

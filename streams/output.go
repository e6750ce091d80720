package streams

import "github.com/levada-streams/levada/internal/model/graph"

// Output is a further output of a processor, with types of its own.
type Output[K, V any] struct{ spec *outputSpec }

type outputSpec struct {
	t   *Topology
	out graph.Outlet // zero until a processor has it
}

// NewOutput declares an output, to be given to one processor.
func NewOutput[K, V any](t *Topology) Output[K, V] { return Output[K, V]{&outputSpec{t: t}} }

func (o Output[K, V]) attachTo(p *processor) {
	o.spec.attachTo(p, func(out emitter) any { return emitting[K, V](out) })
}

// attachTo gives the output to a processor. typed returns the Handler that writes to it.
func (o *outputSpec) attachTo(p *processor, typed func(emitter) any) {
	if o == nil || o.t != p.t {
		p.refuseZero()
		return
	}
	if first := o.out.Node; first != nil {
		p.t.mistake("the output already belongs to processor %q; make another and merge their streams", first.Name)
		return
	}
	p.outputs++
	o.out = graph.Outlet{Node: p.node, Port: p.outputs}
	p.openers = append(p.openers, func(env *Env) {
		env.parts[o] = typed(emitter{env, fanOut[ref](env.ports(o.out.Port))})
	})
}

// Emit is the processor's emit function for this output.
func (o Output[K, V]) Emit(env *Env, r Record[K, V]) error {
	emit, err := partOf[Handler[K, V]](env, o.spec)
	if err != nil {
		return err
	}
	return emit(r)
}

// Stream returns what is emitted. Call it after the Process that has the output.
func (o Output[K, V]) Stream() Stream[K, V] {
	if o.spec == nil {
		return Stream[K, V]{}
	}
	if o.spec.out.Node == nil {
		o.spec.t.mistake("the output belongs to no processor yet; give it to Process first")
		return Stream[K, V]{}
	}
	return Stream[K, V]{flow: &flow{t: o.spec.t, out: o.spec.out, key: unchosen[K](), value: unchosen[V](), moved: true}}
}

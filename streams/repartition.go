package streams

import (
	"fmt"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/record"
)

// Repartition moves each record to the task that owns its key, through a topic with that many partitions;
// 0 means as many as the input has. Stateful operators do this by themselves when they have to: call it to
// choose the number, or to share one repartition among several of them.
func (s Stream[K, V]) Repartition(name string, partitions int) Stream[K, V] {
	return Stream[K, V]{flow: s.erased().repartition(name, partitions)}
}

func (f *flow) repartition(name string, partitions int) *flow {
	t := f.topology()
	t.claim(name)
	if partitions < 0 || partitions > maxTasks {
		t.mistake("%q cannot have %d partitions; the limit is %d", name, partitions, maxTasks)
	}
	return shuffle(f, codecFor(t, f.value), &graph.Shuffle{Name: name, Partitions: partitions})
}

// placed returns the stream's records in the tasks that own their keys, repartitioned under name if they may not be.
// It is for an operator that parks the records with a null key.
func (f *flow) placed(name string) *flow { return f.placedIf(true, name) }

// placedIf is placed for an operator that may take null keys.
func (f *flow) placedIf(needsKeys bool, name string) *flow {
	if !f.moved {
		return f
	}
	return shuffle(f, codecFor(f.t, f.value), &graph.Shuffle{Name: name, NeedsKeys: needsKeys})
}

// shuffle sends a flow through a repartition topic. Records with a null key are spread over the tasks, unless it NeedsKeys.
func shuffle(in *flow, values *codec, via *graph.Shuffle) *flow {
	t := in.topology()
	keys := codecFor(t, in.key)
	if via.Formats = formatsOf(keys, values); via.Meaning == nil {
		via.Meaning = meaningOf(keys, values)
	}
	via.Writer = &graph.Node{Op: "Repartition", Name: via.Name, Output: &graph.Output{Shuffle: via}, Retractions: graph.Passes}
	then(in, via.Writer, func(at scope, _ emit) emit {
		write := at.Shuffle(via)
		var out record.Record
		var keyBuf []byte
		return func(key, value ref, s stamp) (err error) {
			at.enter()
			out.Time, out.Headers = s.Time, s.Headers()
			if out.Key, err = keys.encodeKey(&keyBuf, key, s); err != nil {
				return fmt.Errorf("key: %w", err)
			}
			if out.Value, err = values.append(out.Value[:0], value); err != nil {
				return fmt.Errorf("value: %w", err)
			}
			if out.Key == nil && via.NeedsKeys {
				at.Count(graph.NullKey)
				parkKeyless(&at, out.Value, s)
				return nil
			}
			return write(&out, s)
		}
	})
	via.Reader = t.add(&graph.Node{
		Op: "Repartitioned", Name: via.Name, Input: &graph.Input{Shuffle: via}, Retractions: graph.Passes,
		Wire: func(_ graph.Runtime, next func(int) []any) []any {
			return []any{&shuffled{keys: keys.slot(), values: values.slot(), next: fanOut[ref](next(0))}}
		},
	})
	return &flow{t: t, out: graph.Outlet{Node: via.Reader}, key: keys, value: in.value}
}

// shuffled decodes one partition of a repartition topic.
type shuffled struct {
	keys, values slot
	next         emit

	key, value ref
}

func (s *shuffled) Decode(r *record.Record, _ bool) (key []byte, at int64, err error) {
	if s.key, err = s.keys.decode(r.Key); err != nil {
		return nil, 0, fmt.Errorf("key: %w", err)
	}
	if s.value, err = s.values.parse(r.Value); err != nil {
		return nil, 0, fmt.Errorf("value: %w", err)
	}
	return r.Key, r.Time, nil
}

func (s *shuffled) Emit(st stamp) error { return s.next(s.key, s.value, st) }

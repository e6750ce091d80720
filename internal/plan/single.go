package plan

import (
	"cmp"

	"github.com/levada-streams/levada/internal/lang/aggregate"
	"github.com/levada-streams/levada/internal/lang/jsonval"
	"github.com/levada-streams/levada/internal/model/direct"
	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/serde"
	"github.com/levada-streams/levada/streams"
)

// single is one record as an aggregate takes it: the state of a group of one. Only that crosses a repartition.
// In tells the two stored forms apart.
type single[In inTotal | inWindow] struct {
	state aggregate.State
	input jsonval.Value // empty after a repartition
	// forLateTo is the input too, where late_to needs it whatever happens.
	forLateTo Key
}

type (
	inTotal  struct{}
	inWindow struct{}
)

// singlesOf makes each single in the memory of the one before. Nothing keeps one.
func singlesOf[In inTotal | inWindow](l *lowering, in *flow, fields Fields, folded aggregate.Fields, lateTo bool) (singles streams.Stream[Key, single[In]]) {
	graph.BuilderOf(l.Topology).Revalue(&singles, in.stream, func(to, key, value any, s graph.Stamp) error {
		one, scope := to.(*single[In]), in.scopeOf(key, value, &s)
		if one.input = scope.Value; lateTo {
			one.forLateTo = Key{Value: string(scope.Value), OK: true}
		}
		one.state = folded.Clear(one.state)
		return fields.start(folded, one.state, &scope)
	})
	return singles
}

func (s *single[In]) taken() aggregate.State { return s.state }

// Input implements graph.Parkable. A record that nobody could foresee to be late is parked as what it would have added.
func (s single[In]) Input() graph.ParkedValue {
	if input := cmp.Or(s.input, jsonval.Value(s.forLateTo.Value)); input != "" {
		return graph.ParkedValue(input)
	}
	return s.state.JSON()
}

// Replace implements graph.Replaceable.
func (s single[In]) Replace(sum aggregate.State, with *single[In], _ graph.Replacing) (aggregate.State, bool) {
	if with == nil {
		return sum, sum.Replace(s.state, nil)
	}
	return sum, sum.Replace(s.state, with.state)
}

func registerAggregates(t *streams.Topology) {
	states := serde.New(aggregate.Format, aggregate.Encode, aggregate.Decode)
	taggedStates := taggedSerde(states)
	streams.Register(t, states)
	streams.Register(t, taggedStates)
	streams.Register(t, inPlace(states.Format(),
		func(dst []byte, s *single[inTotal]) ([]byte, error) { return aggregate.Encode(dst, s.state) },
		func(s *single[inTotal], data []byte) error {
			*s = single[inTotal]{state: s.state}
			return s.state.Reuse(data, graph.Reusing{})
		}))
	streams.Register(t, inPlace(taggedStates.Format(),
		func(dst []byte, s *single[inWindow]) ([]byte, error) {
			return taggedStates.Encode(dst, tagged[aggregate.State]{s.forLateTo, s.state})
		},
		func(s *single[inWindow], data []byte) (err error) {
			*s = single[inWindow]{state: s.state}
			if s.forLateTo, data, err = cutTag(data); err != nil {
				return err
			}
			return s.state.Reuse(data, graph.Reusing{})
		}))
}

// inPlace returns a serde that an operator runs on the value before, whose memory it may use again.
func inPlace[T any](format string, encode func([]byte, *T) ([]byte, error), decode func(*T, []byte) error) serde.Serde[T] {
	s := serde.New(format,
		func(dst []byte, v T) ([]byte, error) { return encode(dst, &v) },
		func(data []byte) (v T, err error) {
			err = decode(&v, data)
			return v, err
		})
	funcs := direct.Of(s).(*direct.Funcs[T])
	funcs.EncodeFrom, funcs.DecodeInto = encode, decode
	return s
}

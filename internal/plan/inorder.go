package plan

import (
	"maps"
	"strings"
	"time"

	"github.com/levada-streams/levada/internal/lang/aggregate"
	"github.com/levada-streams/levada/internal/lang/expression"
	"github.com/levada-streams/levada/internal/lang/jsontype"
	"github.com/levada-streams/levada/internal/lang/jsonval"
	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/serde"
	"github.com/levada-streams/levada/streams"
)

// InOrder is what the operators that take each key's records in order of event time have in common.
type InOrder struct {
	// Grace is nil unless one is stated.
	Grace  *time.Duration
	LateTo *Sink
}

// withdrawnField is in the results that a record from behind may take back.
const withdrawnField = "withdrawn"

func (o InOrder) frame(f streams.Frame) streams.Frame {
	if o.Grace == nil {
		return f
	}
	return f.Grace(*o.Grace)
}

// inOrder starts the fingerprint of such an operator, which stores whole records, and returns its rows.
func (n *Node) inOrder(what string, made Lineage) Rows {
	in := n.in().Lineage
	n.needTimes(what, in)
	in.describePlaces(n.Store.meaning, "")
	in.describeValues(n.Store.meaning, "value")
	made[0].results = true
	return n.in().stored(IsStream, nil, made)
}

// extendedAs returns the lineage of state that gives l's values with more fields.
func (l Lineage) extendedAs(name string, fields ...string) Lineage {
	made := l.storedAs(name)
	value := &made[0].value
	if value.Source, value.Table, value.Column = "", "", ""; value.Fields != nil {
		value.Fields = maps.Clone(value.Fields)
		for _, field := range append(fields, withdrawnField) {
			value.Fields[field] = term{Text: name + "." + field}
		}
	}
	return made
}

// extendedResult adds the fields of an object to a value. It says that it is withdrawn only if it is, which is rare.
func extendedResult(value, fields jsonval.Value, withdrawn bool) jsonval.Value {
	if value = value.WithAll(fields); withdrawn {
		return value.With(withdrawnField, jsonval.True)
	}
	return value
}

func extendedType(value jsontype.Type, fields []jsontype.Field) jsontype.Type {
	if _, has := value.Field(withdrawnField); !has {
		value = withFields(value, jsontype.Field{Name: withdrawnField, Type: jsontype.Of(jsontype.Bool)})
	}
	return withFields(value, fields...)
}

// extended is a record's value with what an operator's expressions have made of it. They run where the record is read.
type extended[T any] struct {
	value jsonval.Value
	more  T
}

// Input implements graph.Parkable.
func (e extended[T]) Input() graph.ParkedValue { return graph.ParkedValue(e.value) }

func extend[T any](in *flow, lateTo *Sink, more func(*expression.Scope) (T, error)) streams.Stream[Key, extended[T]] {
	all := streams.MapRecords(in.stream, func(r event) (e extended[T], err error) {
		scope := in.scope(r)
		e.value = r.Value
		e.more, err = more(&scope)
		return e, err
	})
	if lateTo == nil {
		return all
	}
	return all.OnLate(func(late streams.Stream[Key, extended[T]]) {
		lateTo.write(in.JSONKey, streams.MapValues(late, func(key Key, e extended[T]) (streams.Maybe[jsonval.Value], error) {
			return nullAsAbsent(key, e.value)
		}))
	})
}

func registerExtended(t *streams.Topology) {
	streams.Register(t, extendedSerde(serde.New(aggregate.Format, aggregate.Encode, aggregate.Decode)))
	streams.Register(t, extendedSerde(serde.String()))
}

func extendedSerde[T any](more serde.Serde[T]) serde.Serde[extended[T]] {
	both := taggedSerde(more)
	return serde.New("value and "+more.Format(),
		func(dst []byte, e extended[T]) ([]byte, error) {
			return both.Encode(dst, tagged[T]{Key{Value: string(e.value), OK: true}, e.more})
		},
		func(data []byte) (extended[T], error) {
			t, err := both.Decode(data)
			return extended[T]{jsonval.Value(t.tag.Value), t.value}, err
		})
}

// object builds a JSON object.
type object []byte

func (o object) with(name string, value jsonval.Value) object {
	if len(o) == 0 {
		o = append(o, '{')
	} else {
		o = append(o, ',')
	}
	return append(append(jsonval.AppendQuote(o, name), ':'), value...)
}

func (o object) withTime(name string, at time.Time) object { return appendBound(o, name, at) }

func (o object) withdrawn(is bool) jsonval.Value {
	if is {
		return jsonval.Value(append(o.with(withdrawnField, jsonval.True), '}'))
	}
	return jsonval.Value(append(o.with(withdrawnField, jsonval.False), '}'))
}

// describeList makes some texts one part of a fingerprint, so that none can come or go.
func describeList[T any](l Lineage, m graph.Meaning, part string, all []T, text func(T, way) string) {
	l.describe(m, part, "", func(w way) string {
		texts := make([]string, len(all))
		for i, one := range all {
			texts[i] = text(one, w)
		}
		return strings.Join(texts, ", ")
	})
}

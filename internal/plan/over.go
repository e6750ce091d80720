package plan

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/levada-streams/levada/internal/lang/aggregate"
	"github.com/levada-streams/levada/internal/lang/expression"
	"github.com/levada-streams/levada/internal/lang/jsontype"
	"github.com/levada-streams/levada/internal/lang/jsonval"
	"github.com/levada-streams/levada/streams"
)

// Over adds to each record some aggregates of it and those before it: so many Rows, those Within a time, or with neither all.
type Over struct {
	InOrder
	Fields Fields
	Rows   int
	Within time.Duration
}

func (o Over) String() string {
	switch {
	case o.Rows > 0:
		return fmt.Sprintf("aggregate %v over %d rows", o.Fields, o.Rows)
	case o.Within > 0:
		return fmt.Sprintf("aggregate %v over the last %v", o.Fields, o.Within)
	}
	return fmt.Sprintf("aggregate %v over all rows", o.Fields)
}

func (o Over) derive(n *Node) Rows {
	n.Store.passing = o.Within > 0
	o.Fields.describeFunctions(n.Store)
	byName := slices.SortedFunc(slices.Values(o.Fields), func(a, b Field) int { return strings.Compare(a.Name, b.Name) })
	describeList(n.in().Lineage, n.Store.meaning, "aggregate", byName, func(f Field, w way) string { return fmt.Sprintf("%s: {%s}", f.Name, f.trace(w)) })
	return n.inOrder("over", n.in().Lineage.extendedAs(n.Name, o.Fields.names()...))
}

func (o Over) types(n *Node) (key, value jsontype.Type) {
	key, value = n.inTypes()
	return key, extendedType(value, o.Fields.resultType(n).Fields())
}

func (o Over) lower(l *lowering, n *Node, in []*flow) flow {
	type one = extended[aggregate.State]
	frame, inputs := streams.AllRows(), aggregate.Growing
	if o.Rows > 0 {
		frame, inputs = streams.Rows(o.Rows), aggregate.InFrame
	} else if o.Within > 0 {
		frame, inputs = streams.Within(o.Within), aggregate.InFrame
	}
	fields := computing(l, n, o.Fields.folding(inputs), func(e *one) aggregate.State { return e.more })
	singles := extend(in[0], o.LateTo, func(s *expression.Scope) (aggregate.State, error) { return o.Fields.single(fields, s) })
	states := streams.Over(singles, n.Name, o.frame(frame),
		func(_ Key, state aggregate.State, e one) (aggregate.State, error) { return fields.Merge(state, e.more) },
		func(_ Key, state aggregate.State, e one) (aggregate.State, error) {
			return fields.Remove(state, e.more)
		})
	return flow{stream: streams.MapValues(states, func(_ Key, f streams.Framed[one, aggregate.State]) (jsonval.Value, error) {
		results, err := fields.Finish(f.Aggregate)
		if err != nil {
			return "", err
		}
		return extendedResult(f.Value.value, results, f.Withdrawn), nil
	})}
}

package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/levada-streams/levada/internal/lang/expression"
	"github.com/levada-streams/levada/internal/lang/jsontype"
	"github.com/levada-streams/levada/internal/lang/jsonval"
	"github.com/levada-streams/levada/streams"
)

// Lag adds to each record some fields from earlier records of its key. They are null where there is none.
type Lag struct {
	InOrder
	Fields []LagField
}

// LagField is an expression on the record that is so many Rows back.
type LagField struct {
	Name string
	Of   Expr
	Rows int
}

func (g Lag) String() string {
	var all []string
	for _, f := range g.Fields {
		all = append(all, fmt.Sprintf("%s = %v, %d back", f.Name, f.Of, f.Rows))
	}
	return "lag {" + strings.Join(all, "; ") + "}"
}

func (g Lag) derive(n *Node) Rows {
	var names []string
	for _, f := range g.Fields {
		names = append(names, f.Name)
	}
	describeList(n.in().Lineage, n.Store.meaning, "lag", g.Fields, func(f LagField, w way) string { return trace(f.Of, w.variables()).Text })
	return n.inOrder("lag", n.in().Lineage.extendedAs(n.Name, names...))
}

func (g Lag) types(n *Node) (key, value jsontype.Type) {
	var added []jsontype.Field
	for _, f := range g.Fields {
		added = append(added, always(f.Name, n.typeOf(f.Of)))
	}
	key, value = n.inTypes()
	return key, extendedType(value, added)
}

func (g Lag) lower(_ *lowering, n *Node, in []*flow) flow {
	var distances []int
	for _, f := range g.Fields {
		distances = append(distances, f.Rows)
	}
	records := extend(in[0], g.LateTo, g.pick)
	lagged := streams.Lag(records, n.Name, g.frame(streams.RowsBack(distances...)))
	return flow{stream: streams.MapValues(lagged, func(_ Key, r streams.Lagged[extended[string]]) (jsonval.Value, error) {
		var added object
		for i, f := range g.Fields {
			value := jsonval.Null
			if picked := slices.Collect(jsonval.Value(cmp.Or(r.Earlier[i].Value.more, "[]")).Elements()); i < len(picked) {
				value = picked[i]
			}
			added = added.with(f.Name, value)
		}
		return extendedResult(r.Value.value, jsonval.Value(append(added, '}')), r.Withdrawn), nil
	})}
}

// pick returns an array with what later records take from this one.
func (g Lag) pick(s *expression.Scope) (string, error) {
	var text []byte
	for _, f := range g.Fields {
		value, err := f.Of.Eval(*s)
		if err != nil {
			return "", fmt.Errorf("field %s: %w", f.Name, err)
		}
		text = append(append(text, ','), value...)
	}
	text[0] = '['
	return string(append(text, ']')), nil
}

package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/levada-streams/levada/internal/lang/expression"
	"github.com/levada-streams/levada/internal/lang/jsonval"
	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/streams"
)

// Join is what all joins have. Their first input is the left side, whose keys stay.
type Join struct {
	// Kind is inner, left or outer.
	Kind string
	// On gives a left row the key of its partner, if that is not its own. Value is nil for an object of both sides.
	On, Value Expr
}

func (j Join) text(what string) string {
	return fmt.Sprintf("%s join %s%s%s", j.Kind, what, clause("on", j.On), clause("as", j.Value))
}

// bothSides is the value of a join that states none.
var bothSides, _ = expression.Compile("{left: left, right: right}", expression.Left, expression.Right)

// trace returns the lineage of the join's results.
func (j Join) trace(lefts, rights Lineage) (results Lineage) {
	value := cmp.Or[Expr](j.Value, bothSides)
	for _, left := range lefts {
		for _, right := range rights {
			if j.On != nil {
				right.value = right.value.StoredAs(fmt.Sprintf("%s[%s]", right.value.Text, j.On.Trace(left.variables()).Text))
			}
			result := left
			result.value = value.Trace(Variables{expression.Left: left.value, expression.Right: right.value})
			results = append(results, result)
		}
	}
	return results.bounded()
}

// Sides returns what the Value of a join sees.
func Sides(lefts, rights Lineage) (sides []Variables) {
	for _, left := range lefts {
		for _, right := range rights {
			sides = append(sides, Variables{expression.Left: left.value, expression.Right: right.value})
		}
	}
	return sides
}

// describeSide is for a join that stores the records of a stream, and returns their lineage from there on.
func describeSide(n *Node, side string, in Lineage) Lineage {
	in.describePlaces(n.Store.meaning, side+" ")
	in.describeValues(n.Store.meaning, side+" value")
	n.Store.passing = true
	return in.storedAs(n.Name + "." + side)
}

// result works out the join's value. A side that is missing is "".
func (j Join) result(left, right jsonval.Value) (jsonval.Value, error) {
	if j.Value == nil {
		return `{"left":` + nullIfMissing(left) + `,"right":` + nullIfMissing(right) + `}`, nil
	}
	return j.Value.Eval(expression.Scope{Left: left, Right: right})
}

func nullIfMissing(v jsonval.Value) jsonval.Value {
	if v == "" {
		return jsonval.Null
	}
	return v
}

// joiner gives f the zero value for a side that is missing.
func joiner[L, R, O any](kind string, f func(L, R) (O, error)) streams.Joiner[L, R, O] {
	switch kind {
	case "left":
		return streams.Left(func(l L, r streams.Maybe[R]) (O, error) { return f(l, r.Value) })
	case "outer":
		return streams.Outer(func(l streams.Maybe[L], r streams.Maybe[R]) (O, error) { return f(l.Value, r.Value) })
	}
	return streams.Inner(f)
}

// taggedJoiner joins a left side that is tagged with the right side's key.
func (j Join) taggedJoiner() streams.Joiner[tagged[jsonval.Value], jsonval.Value, jsonval.Value] {
	return joiner(j.Kind, func(l tagged[jsonval.Value], r jsonval.Value) (jsonval.Value, error) { return j.result(l.value, r) })
}

// LookUp joins a stream with a table, global or not.
type LookUp struct {
	Join
	// Name is that of its repartition, and of its store if it has a Grace.
	Name  string
	Grace time.Duration
}

func (j LookUp) String() string { return j.text("with a table's row") }

func (j LookUp) derive(n *Node) Rows {
	left, right := n.Inputs[0], n.Inputs[1]
	if j.Grace > 0 {
		n.Store.Options.Grace, right.Table.lookBack = j.Grace, max(right.Table.lookBack, j.Grace)
		describeSide(n, "left", left.Lineage)
		left.Lineage.describeResult(n.Store.meaning, "reference", j.On)
	}
	return left.made(j.trace(j.partnered(left.Lineage, right.Lineage), right.Lineage))
}

// partnered returns the lineage of the records that come out of the join. An inner one leaves out those that find no row.
func (j LookUp) partnered(lefts, rights Lineage) Lineage {
	return lefts.with(func(w *way) {
		on := w.key
		if j.On != nil {
			on = j.On.Trace(w.variables())
		}
		for _, right := range rights {
			if j.Kind != "left" {
				w.sift(strings.Join(append([]string{fmt.Sprintf("has a row in %s[%s]", right.from, on.Text)}, right.tests...), " where "))
			}
		}
	})
}

func (j LookUp) lower(_ *lowering, _ *Node, in []*flow) flow {
	switch left, right := in[0], in[1]; {
	case right.Shape == IsGlobal:
		return flow{stream: streams.JoinGlobal(left.tag(j.On), right.global, otherKey[Key, jsonval.Value], j.taggedJoiner())}
	case j.On == nil:
		return flow{stream: streams.Join(left.stream, right.table, j.Name, joiner(j.Kind, j.result))}
	default:
		return flow{stream: j.lookUpOn(left, right.table)}
	}
}

// visitor is a record that travels to a table under one of the table's keys, tagged with its own.
// Its value has an empty tag if it has a row to look for.
type visitor = tagged[tagged[jsonval.Value]]

func (j LookUp) lookUpOn(left *flow, table Table) stream {
	away := streams.Map(left.tag(j.On), func(own Key, t tagged[jsonval.Value]) (Key, visitor, error) {
		v := visitor{own, tagged[jsonval.Value]{Key{OK: t.tag.OK}, t.value}}
		if !t.tag.OK && j.Kind == "left" { // it has a result too, but without a key it would be dropped
			return Key{Value: nowhere + own.Value, OK: true}, v, nil
		}
		return t.tag, v, nil
	})
	joined := streams.Join(away, table, j.Name, joiner(j.Kind, func(v visitor, row jsonval.Value) (tagged[jsonval.Value], error) {
		if !v.value.tag.OK {
			row = ""
		}
		result, err := j.result(v.value.value, row)
		return tagged[jsonval.Value]{v.tag, result}, err
	}))
	return streams.Map(joined, func(_ Key, t tagged[jsonval.Value]) (Key, jsonval.Value, error) { return t.tag, t.value, nil })
}

// JoinStreams pairs the records of two streams that have one key and are near in time.
type JoinStreams struct {
	Join
	Window streams.JoinWindow
	// Condition, if set, must be true of two records for them to be partners. It sees left and right.
	Condition Expr
	// Once is for a left join, and gives each left record only its first partner.
	Once bool
	// Self says that both sides are the same stream.
	Self   bool
	LateTo *Sink
}

func (j JoinStreams) String() string {
	what := fmt.Sprintf("from %v before to %v after", j.Window.Before, j.Window.After)
	if j.Once {
		what = "with the first partner " + what
	}
	return j.text(what) + clause("where", j.Condition)
}

func (j JoinStreams) derive(n *Node) Rows {
	left, right := n.Inputs[0], n.Inputs[1]
	n.needTimes("a join of two streams", slices.Concat(left.Lineage, right.Lineage))
	if j.Condition != nil { // it has decided which of the stored records are alone
		names := Variables{expression.Left: {Text: "left"}, expression.Right: {Text: "right"}}
		n.Store.meaning.Add("condition", "", j.Kind+" on "+trace(j.Condition, names).Text)
	}
	if j.Once {
		n.Store.meaning.Add("partners", "", "only the first")
	}
	return left.made(j.trace(describeSide(n, "left", left.Lineage), describeSide(n, "right", right.Lineage)))
}

func (j JoinStreams) lower(l *lowering, n *Node, in []*flow) flow {
	sides, forms := [2]stream{}, new(keyForms)
	for i, side := range in {
		if sides[i] = side.stream; !j.Self {
			sides[i] = forms.check(i, sides[i])
		}
		if j.LateTo != nil {
			sides[i] = sides[i].OnLate(func(late stream) { j.LateTo.write(side.JSONKey, streams.MapValues(late, nullAsAbsent)) })
		}
	}
	pairs := joiner(j.Kind, j.result)
	if j.Condition != nil {
		graph.BuilderOf(l.Topology).JoinWhere(&pairs, func(left, right any) (bool, error) {
			return j.Condition.Test(expression.Scope{Left: *left.(*jsonval.Value), Right: *right.(*jsonval.Value)})
		})
	}
	if j.Once {
		graph.BuilderOf(l.Topology).JoinOnce(&pairs)
	}
	return flow{stream: streams.JoinStreams(sides[0], sides[1], n.Name, j.Window, pairs)}
}

// JoinTables gives a table that follows two others. Two windowed ones are joined by key and bounds.
type JoinTables struct{ Join }

func (j JoinTables) String() string { return j.text("of tables") }

func (j JoinTables) derive(n *Node) Rows {
	left, right, s := n.Inputs[0], n.Inputs[1], n.Store
	results := j.trace(left.Lineage, right.Lineage)
	s.meaning.Add("kind", "", j.Kind)
	left.Lineage.describePlaces(s.meaning, "left ")
	right.Lineage.describePlaces(s.meaning, "right ")
	left.Lineage.describeResult(s.meaning, "reference", j.On)
	results.describeValues(s.meaning, "value")
	s.final, s.shared, s.passing = left.Table.final && right.Table.final, left.Table.shared && right.Table.shared, left.Shape == IsWindowed
	return left.stored(left.Shape, s, results.storedAs(n.Name))
}

func (j JoinTables) lower(_ *lowering, n *Node, in []*flow) flow {
	left, right := in[0], in[1]
	if left.Shape == IsWindowed {
		return flow{windows: withoutNulls(streams.JoinTables(left.windows, right.windows, n.Name, joiner(j.Kind, j.result)), j.Value)}
	}
	if j.On == nil {
		return flow{table: withoutNulls(streams.JoinTables(left.table, right.table, n.Name, joiner(j.Kind, j.result)), j.Value)}
	}
	rows := streams.MapTable(left.table, func(key Key, value jsonval.Value) (tagged[jsonval.Value], error) {
		scope := left.rowScope(key, value)
		other, err := keyOf(j.On, &scope)
		return tagged[jsonval.Value]{other, value}, err
	})
	joined := streams.JoinForeignKey(rows, right.table, n.Name, otherKey[Key, jsonval.Value], j.taggedJoiner())
	return flow{table: withoutNulls(joined, j.Value)}
}

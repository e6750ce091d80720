package plan

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/levada-streams/levada/internal/lang/aggregate"
	"github.com/levada-streams/levada/internal/lang/jsonval"
	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/streams"
)

// The fields that a window adds to its value.
const WindowStart, WindowEnd = "window_start", "window_end"

// Aggregate makes a table with some fields for each key of a stream, or for each key and window.
type Aggregate struct {
	Fields Fields
	Window *Window
	// Commutes says that no field depends on the order of the records, and that any two states can be merged.
	Commutes bool
}

// Window is how an Aggregate divides time.
type Window struct {
	streams.Windows
	// Text describes them.
	Text                    string
	Session, Sliding, Final bool
	LateTo                  *Sink
	// Overlap, if set, is the size of hopping windows less their advance. None starts before 1970, so a record that is less than
	// that after it would miss some, and fails instead.
	Overlap time.Duration
	// Pane, if set, divides both the size and the advance of hopping windows, and Delay is the grace that they state.
	Pane, Delay time.Duration
}

func (a Aggregate) String() string {
	if a.Window == nil {
		return "aggregate " + a.Fields.String()
	}
	return fmt.Sprintf("aggregate %v in windows, %s", a.Fields, a.Window.Text)
}

func (a Aggregate) derive(n *Node) Rows {
	in := n.in().Lineage
	in.describePlaces(n.Store.meaning, "")
	a.Fields.describe(n.Store, in)
	if a.Window == nil {
		return n.in().stored(IsTable, n.Store, objectOf(n.Name, a.Fields.names()...))
	}
	n.needTimes("a window", in)
	n.Store.final, n.Store.passing, n.Store.shared = a.Window.Final, true, !a.Window.Session && !a.Window.Sliding
	made := objectOf(n.Name, append(a.Fields.names(), WindowStart, WindowEnd)...)
	made[0].results = true
	return n.in().stored(IsWindowed, n.Store, made)
}

func (a Aggregate) lower(l *lowering, n *Node, in []*flow) flow {
	if a.Window != nil {
		return a.lowerWindows(l, n, in[0])
	}
	fields := computing(l, n, a.Fields.folding(aggregate.Growing), (*single[inTotal]).taken)
	states := streams.Aggregate(inputsOf[inTotal](l, n, in[0], fields), n.Name,
		func(_ Key, state aggregate.State, one single[inTotal]) (aggregate.State, error) {
			return fields.Merge(state, one.state)
		})
	return flow{table: finished(states, fields)}
}

// computing gives n the collections that its fields need, if any. state finds the state in one of its values.
func computing[V any](l *lowering, n *Node, fields aggregate.Fields, state func(*V) aggregate.State) aggregate.Fields {
	if c := fields.Collector(func(v any) aggregate.State { return state(v.(*V)) }, func(sum any) *aggregate.State { return sum.(*aggregate.State) }); c != nil {
		graph.Collect(l.Topology, n.Name, c)
	}
	return fields
}

func finished(states streams.Table[Key, aggregate.State], fields aggregate.Fields) Table {
	return streams.MapTable(states, func(_ Key, state aggregate.State) (jsonval.Value, error) { return fields.Finish(state) })
}

func (a Aggregate) lowerWindows(l *lowering, n *Node, in *flow) flow {
	w, fields := a.Window, computing(l, n, a.Fields.folding(aggregate.Growing), (*single[inWindow]).taken)
	singles := inputsOf[inWindow](l, n, w.inAllWindows(in), fields)
	if w.LateTo != nil {
		singles = singles.OnLate(func(late streams.Stream[Key, single[inWindow]]) {
			w.LateTo.write(in.JSONKey, streams.MapValues(late, func(_ Key, one single[inWindow]) (streams.Maybe[jsonval.Value], error) {
				return nullAsAbsent(Key{}, jsonval.Value(one.forLateTo.Value))
			}))
		})
	}

	add := func(_ Key, state aggregate.State, one single[inWindow]) (aggregate.State, error) {
		return fields.Merge(state, one.state)
	}
	var states streams.Table[WindowKey, aggregate.State]
	if w.Session {
		states = streams.AggregateSessions(singles, n.Name, w.Windows, add, fields.Merge)
		a.letAbsorb(l, n, fields)
	} else {
		states = streams.AggregateWindows(singles, n.Name, w.Windows, add)
	}
	return flow{windows: streams.MapTable(states, func(key WindowKey, state aggregate.State) (jsonval.Value, error) {
		object, err := fields.Finish(state)
		if err != nil {
			return "", err
		}
		text := append(make([]byte, 0, 256), object[:len(object)-1]...)
		text = appendBound(appendBound(text, WindowStart, key.Start), WindowEnd, key.End)
		return jsonval.Value(append(text, '}')), nil
	})}
}

// inAllWindows returns the stream, in which a record fails if it is within the Overlap.
func (w *Window) inAllWindows(in *flow) *flow {
	if w.Overlap == 0 {
		return in
	}
	checked, earliest := *in, time.Unix(0, 0).UTC().Add(w.Overlap)
	checked.stream = streams.MapRecords(in.stream, func(r event) (jsonval.Value, error) {
		if r.Time.Before(earliest) {
			return "", fmt.Errorf("a row at %s is in windows that start before 1970, which a column with a WATERMARK cannot have: its times must be from %s on",
				r.Time.UTC().Format(time.RFC3339Nano), earliest.Format(time.RFC3339Nano))
		}
		return r.Value, nil
	})
	return &checked
}

// appendBound adds a further field to an object that has one already.
func appendBound(dst []byte, name string, at time.Time) []byte {
	dst = append(jsonval.AppendQuote(append(dst, ','), name), ':')
	return strconv.AppendInt(dst, at.UnixMilli(), 10)
}

// Group aggregates the rows of a table, windowed or not, by another key. An update takes the row's old value out.
type Group struct {
	By     Expr
	Fields Fields
}

func (g Group) String() string { return fmt.Sprintf("aggregate %v by %v", g.Fields, g.By) }

func (g Group) derive(n *Node) Rows {
	in, m := n.in().Lineage, n.Store.meaning
	g.Fields.describeFunctions(n.Store)
	in.describeResult(m, "group", g.By)
	in.describeTests(m, "filter on the table above")
	in.describe(m, "aggregate", "", func(w way) string { // a new field would lack the rows that do not change
		var all []string
		for _, f := range g.Fields {
			all = append(all, fmt.Sprintf("%s: {%s}", f.Name, f.trace(w)))
		}
		slices.Sort(all)
		return strings.Join(all, ", ")
	})
	return Rows{Shape: IsTable, Table: n.Store, JSONKey: compound(g.By), Lineage: objectOf(n.Name, g.Fields.names()...)}
}

type member = tagged[aggregate.State]

func (g Group) lower(l *lowering, n *Node, in []*flow) flow {
	fields := computing(l, n, g.Fields.folding(aggregate.OfRows), func(m *member) aggregate.State { return m.value })
	if in[0].Shape == IsWindowed {
		return flow{table: finished(groupRows(g, n.Name, in[0], in[0].windows, fields), fields)}
	}
	return flow{table: finished(groupRows(g, n.Name, in[0], in[0].table, fields), fields)}
}

func groupRows[K rowKey](
	g Group, name string, in *flow, rows streams.Table[K, jsonval.Value], fields aggregate.Fields,
) streams.Table[Key, aggregate.State] {
	singles := streams.MapTable(rows, func(key K, value jsonval.Value) (one member, err error) {
		scope := in.rowScope(plainKey(key), value)
		if one.tag, err = keyOf(g.By, &scope); err != nil {
			return one, fmt.Errorf("group_by: %w", err)
		}
		one.value, err = g.Fields.single(fields, &scope)
		return one, err
	})
	return streams.AggregateTable(singles, name, tagOf[K, aggregate.State],
		func(_ Key, state aggregate.State, one member) (aggregate.State, error) {
			return fields.Merge(state, one.value)
		},
		func(_ Key, state aggregate.State, one member) (aggregate.State, error) {
			return fields.Remove(state, one.value)
		})
}

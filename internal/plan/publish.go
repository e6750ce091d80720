package plan

import (
	"fmt"
	"strings"

	"github.com/levada-streams/levada/internal/lang/expression"
	"github.com/levada-streams/levada/internal/lang/jsonval"
	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/streams"
)

// Publish is a Write that makes each record from a row of a stream or a table, windowed or not. A row that is deleted gives a tombstone.
type Publish struct {
	Sink
	// Key is nil for no key on a stream, and for its own on a table. Value is nil for the row.
	Key, Value Expr
	// SameKey says that Key gives what the table has already, unless that starts with NUL, as the key for null does.
	SameKey bool
}

func (p Publish) String() string {
	return Write{p.Sink}.String() + clause("with key", p.Key) + clause("with value", p.Value)
}

func (p Publish) derive(n *Node) Rows {
	if in := n.in(); in.Table != nil && !in.Table.final && p.Key != nil {
		in.Table.meaning.Add("key of the rows in "+p.Topic, "", p.Key.String())
	}
	return Write{p.Sink}.derive(n)
}

func (p Publish) lower(l *lowering, n *Node, inputs []*flow) flow {
	in := inputs[0]
	p.write(compound(p.Key), streams.Map(l.updates(n, in, p.Key), func(own Key, u update) (key Key, value streams.Maybe[jsonval.Value], err error) {
		if p.Key == nil && in.Shape != IsStream || p.SameKey && !strings.HasPrefix(own.Value, "\x00") {
			key = own
		} else if p.Key != nil {
			key, err = keyOf(p.Key, &expression.Scope{Value: u.row})
		}
		if err == nil && in.Shape != IsStream {
			key, err = p.replaceable(key, u.row)
		}
		if value.Value = u.row; p.Value != nil && err == nil {
			value.Value, err = p.Value.Eval(expression.Scope{Value: u.row})
		}
		value.OK = !u.deleted && value.Value != jsonval.Null
		return key, value, err
	}))
	return *in
}

// nullAsText is how a view spells a null key too.
const nullAsText = "\x00"

// replaceable returns the key under which a row that changes is written. No later record could replace one that has none.
func (p Publish) replaceable(key Key, row jsonval.Value) (Key, error) {
	switch {
	case !key.OK && p.Encoding.Key == "string":
		return Key{Value: nullAsText, OK: true}, nil
	case !key.OK:
		return key, fmt.Errorf("the key of the row %s is null, so no later record could replace it: leave out such rows with WHERE, or use KEY ENCODE JSON", row.Brief())
	case p.Key != nil && key.Value == nullAsText:
		return key, fmt.Errorf("the key of the row %s is the character NUL, which stands for null: use KEY ENCODE JSON", row.Brief())
	}
	return key, nil
}

// update is a row that is written, or the last version of one that is deleted.
type update struct {
	row     jsonval.Value
	deleted bool
}

// updates returns those of the input of n. key gives the rows their keys in the sink, and may be nil.
func (l *lowering) updates(n *Node, in *flow, key Expr) streams.Stream[Key, update] {
	switch added := func(_ Key, row jsonval.Value) (update, error) { return update{row: row}, nil }; {
	case in.Shape == IsStream && (key == nil && n.Inputs[0].losesCorrections(false) || l.canWithdraw(n.Inputs[0], in.stream)):
		return l.withdrawals(in.stream, false, func(_ Key, row jsonval.Value) (Key, error) {
			if key == nil {
				return Key{}, nil
			}
			return keyOf(key, &expression.Scope{Value: row})
		})
	case in.Shape == IsStream:
		return streams.MapValues(in.stream, added)
	case in.Shape == IsWindowed:
		return byPlainKey(updatesOf(l.Topology, in.windows))
	case keepsItsRows(n.Inputs[0]): // which spares working out each old row
		return streams.MapValues(in.table.Updates(), added)
	}
	return updatesOf(l.Topology, in.table)
}

// keepsItsRows says that no row is ever deleted from a table.
func keepsItsRows(n *Node) bool {
	switch op := n.Op.(type) {
	case Named:
		return keepsItsRows(n.Inputs[0])
	case Project:
		return compound(op.Value) && keepsItsRows(n.Inputs[0])
	case Aggregate:
		return n.Store.Options.TTL == 0
	}
	return false
}

func updatesOf[K rowKey](t *streams.Topology, table streams.Table[K, jsonval.Value]) (updates streams.Stream[K, update]) {
	b := graph.BuilderOf(t)
	n := &graph.Node{Op: "Updates", Parents: []graph.Outlet{b.Tap(table)}}
	n.Wire = func(_ graph.Runtime, children func(int) []any) []any {
		next, u := children(0)[0].(graph.Replacer), new(update)
		return []any{graph.Replacer(func(key, was, now any, s graph.Stamp) error {
			switch {
			case now != nil:
				*u = update{row: *now.(*jsonval.Value)}
			case was != nil:
				*u = update{row: *was.(*jsonval.Value), deleted: true}
			default:
				return nil
			}
			return next(key, nil, u, s)
		})}
	}
	b.Add(n)
	b.Stream(&updates, graph.Outlet{Node: n})
	return updates
}

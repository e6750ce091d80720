package plan

import (
	"fmt"
	"regexp"
	"unicode/utf8"

	"github.com/levada-streams/levada/internal/lang/expression"
	"github.com/levada-streams/levada/internal/lang/jsontype"
	"github.com/levada-streams/levada/internal/lang/jsonval"
	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/streams"
	"github.com/levada-streams/levada/streams/postgres/pgsink"
)

var notInNames = regexp.MustCompile(`[^A-Za-z0-9._-]`)

// PostgresName returns the name of a sink to a table, if it is given none. On files that is the topic which stands in for the table.
func PostgresName(table string) string {
	return fmt.Sprintf("postgres.%.100s", notInNames.ReplaceAllString(table, "_"))
}

// Changes reports whether the rows of n replace one another as a matter of course. Those of final windows do not.
func (n *Node) Changes() bool {
	return n.Shape == IsTable || n.Shape == IsWindowed && !n.Table.final
}

// WritePostgres is Write for a table in PostgreSQL.
type WritePostgres struct{ To pgsink.Sink }

func (w WritePostgres) String() string {
	if w.To.Upsert {
		return "upsert into " + w.To.Table + " in PostgreSQL"
	}
	return "append to " + w.To.Table + " in PostgreSQL"
}

func (w WritePostgres) derive(n *Node) Rows { return Write{w.asTopic()}.derive(n) }

// asTopic is for the fingerprint of a table that the sink mirrors.
func (w WritePostgres) asTopic() Sink { return Sink{Topic: w.To.Name, Encoding: DefaultEncoding} }

func (WritePostgres) types(n *Node) (key, value jsontype.Type) { return n.inTypes() }

func (w WritePostgres) lower(l *lowering, n *Node, inputs []*flow) flow {
	in, to := inputs[0], w.To
	_, untouched := n.Inputs[0].Op.(Aggregate) // whose values have nothing of their keys
	to.Key, to.Value = n.inTypes()
	to.Keyed, to.Windowed = in.Shape != IsStream && (to.Upsert || untouched), in.Shape == IsWindowed
	var rows any
	switch in.Shape {
	case IsTable:
		rows = in.table
	case IsWindowed:
		rows = in.windows
	default:
		rows = in.stream
	}
	if !to.Upsert {
		l.refuseCorrections(n, in, to.Table, "give the table a primary key and the sink mode: upsert")
	} else if in.Shape == IsStream && l.canWithdraw(n.Inputs[0], in.stream) {
		rows = l.refuseWithdrawals(n, in.stream, to.Table)
	}
	to.Attach(rows, "", func(u graph.Update) (c pgsink.Change, _ error) {
		if key, ok := u.Key.(*string); ok {
			c.Key = keyAsJSON(*key, in.JSONKey)
		}
		if c.Deleted = u.Value == nil; !c.Deleted {
			c.Value = *u.Value.(*jsonval.Value)
		}
		return c, nil
	})
	return *in
}

// refuseCorrections fails a correction of a row that the sink n has appended. The table would have both versions, and a sum would count both.
func (l *lowering) refuseCorrections(n *Node, in *flow, table, cure string) {
	if !n.Inputs[0].resultsOf(corrects) {
		return
	}
	var rows any = in.stream
	if in.Shape == IsWindowed {
		rows = in.windows
	}
	b := graph.BuilderOf(l.Topology)
	guard := &graph.Node{Op: "RefuseCorrections", Parents: []graph.Outlet{b.Tap(rows)}}
	guard.Wire = func(rt graph.Runtime, _ func(int) []any) []any {
		return []any{graph.Replacer(func(_, was, _ any, _ graph.Stamp) error {
			if was == nil {
				return nil
			}
			rt.Current().Node = guard.ID
			return fmt.Errorf("a correction has taken back the row %s, but rows are only appended to %s: %s", was.(*jsonval.Value).Brief(), table, cure)
		})}
	}
	b.Add(guard)
}

// refuseWithdrawals fails a correction that leaves the sink n nothing to upsert in place of a row.
func (l *lowering) refuseWithdrawals(n *Node, in stream, table string) stream {
	ownKey := func(key Key, _ jsonval.Value) (Key, error) { return Key{Value: key.Value, OK: true}, nil }
	return streams.MapValues(l.withdrawals(in, n.resultsOf(correctsRecords), ownKey), func(_ Key, u update) (jsonval.Value, error) {
		if u.deleted {
			return "", fmt.Errorf("a correction has taken back the row %s, but %s gets its rows as a stream, which has no deletions: "+
				"write them before any filter or key_by, and select them in the database", u.row.Brief(), table)
		}
		return u.row, nil
	})
}

// keyAsJSON spells bytes that are no text as PostgreSQL does, since quoting them would make different keys equal.
func keyAsJSON(key string, isJSON bool) jsonval.Value {
	if !utf8.ValidString(key) {
		return jsonval.Quote(fmt.Sprintf(`\x%x`, key))
	}
	if isJSON {
		if v, err := jsonval.ParseText(key); err == nil {
			return v
		}
	}
	return jsonval.Quote(key)
}

// PublishPostgres is Publish for a table in PostgreSQL. The rows have all its columns, and Key only keeps each one's changes in order.
type PublishPostgres struct {
	To  pgsink.Sink
	Key Expr
}

func (p PublishPostgres) String() string {
	return WritePostgres{p.To}.String() + clause("with key", p.Key)
}

func (p PublishPostgres) derive(n *Node) Rows {
	return Publish{Sink: WritePostgres{p.To}.asTopic(), Key: p.Key}.derive(n)
}

func (p PublishPostgres) lower(l *lowering, n *Node, inputs []*flow) flow {
	if !p.To.Upsert {
		l.refuseCorrections(n, inputs[0], p.To.Table, "give the sink a primary_key and FORMAT UPSERT")
	}
	p.To.Attach(l.updates(n, inputs[0], p.Key), "", func(u graph.Update) (c pgsink.Change, err error) {
		changed := u.Value.(*update)
		if c.Value, c.Deleted = changed.row, changed.deleted; p.Key != nil {
			c.Key, err = p.Key.Eval(expression.Scope{Value: changed.row})
		}
		return c, err
	})
	return *inputs[0]
}

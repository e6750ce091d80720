package plan

import (
	"fmt"
	"maps"
	"strconv"

	"github.com/levada-streams/levada/internal/lang/jsonval"
	"github.com/levada-streams/levada/serde"
	"github.com/levada-streams/levada/streams"
)

const rankField = "rank"

// Top keeps the N rows of a table with the greatest By, or the least, in each group that Per gives.
// Windows that all keys share are ranked apart. A row whose By or Per is null has no rank.
type Top struct {
	N       int
	By, Per Expr
	Least   bool
}

func (t Top) String() string {
	return fmt.Sprintf("top %d by %s %v%s", t.N, t.direction(), t.By, clause("per", t.Per))
}

func (t Top) direction() string {
	if t.Least {
		return "least"
	}
	return "greatest"
}

func (t Top) derive(n *Node) Rows {
	in, m := n.in().Lineage, n.Store.meaning
	in.describeResult(m, "order", t.By)
	in.describeResult(m, "group", t.Per)
	in.describeTests(m, "filter on the table above")
	in.describe(m, "value", "", func(w way) string { return w.value.Text })
	n.Store.final, n.Store.passing = n.in().Table.final, n.in().Shape == IsWindowed && n.in().Table.shared
	n.Store.shared = n.Store.passing

	ranked := in.storedAs(n.Name)
	if w := &ranked[0]; w.value.Fields != nil {
		w.value.Fields = maps.Clone(w.value.Fields)
		w.value.Fields[rankField] = term{Text: n.Name + "." + rankField}
	}
	ranked[0].value.Source, ranked[0].results = "", n.in().Shape == IsWindowed
	return n.in().stored(n.in().Shape, n.Store, ranked)
}

func (t Top) lower(_ *lowering, n *Node, in []*flow) flow {
	if in[0].Shape == IsWindowed {
		return flow{windows: topRows(t, n.Name, in[0], in[0].windows)}
	}
	return flow{table: topRows(t, n.Name, in[0], in[0].table)}
}

// contender is a row with its group, and bytes that sort as its By does. Those two are not stored with it.
type contender struct {
	group Key
	order string
	value jsonval.Value
}

func topRows[K rowKey](t Top, name string, in *flow, rows streams.Table[K, jsonval.Value]) streams.Table[K, jsonval.Value] {
	contenders := streams.MapTable(rows, func(key K, value jsonval.Value) (c contender, err error) {
		scope := in.rowScope(plainKey(key), value)
		by, err := t.By.Eval(scope)
		if err != nil || by == jsonval.Null {
			return c, err
		}
		if by.Kind() == jsonval.KindObject {
			return c, fmt.Errorf("by needs a number, text or an array of those, but `%s` gives %s", t.By, by.Brief())
		}
		order, err := by.AppendOrder(nil)
		if c = (contender{Key{OK: true}, string(order), value}); err == nil && t.Per != nil {
			c.group, err = keyOf(t.Per, &scope)
		}
		return c, err
	})
	ranking := streams.Greatest[K, contender, string]
	if t.Least {
		ranking = streams.Least[K, contender, string]
	}
	ranked := streams.Top(contenders, name,
		streams.Per(ranking(t.N, func(_ K, c contender) string { return c.order }), func(_ K, c contender) Key { return c.group }))
	return streams.MapTable(ranked, func(_ K, r streams.Ranked[contender]) (jsonval.Value, error) {
		return r.Value.value.With(rankField, jsonval.Value(strconv.Itoa(r.Rank))), nil
	})
}

func registerRanks(t *streams.Topology) {
	streams.Register(t, serde.New(jsonValues.Format(),
		func(dst []byte, c contender) ([]byte, error) { return jsonValues.Encode(dst, c.value) },
		func(data []byte) (c contender, err error) {
			c.value, err = jsonValues.Decode(data)
			return c, err
		}))
}

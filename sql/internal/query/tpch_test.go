package query

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/levada-streams/levada/internal/testing/postgres"
)

// tpchTables have the columns that the queries read. Those whose key has two columns start with one more.
var tpchTables = []string{
	"table region: r_regionkey int, r_name text",
	"table nation: n_nationkey int, n_name text, n_regionkey int",
	"table supplier: s_suppkey int, s_name text, s_address text, s_nationkey int, s_phone text, s_acctbal numeric(15,2), s_comment text",
	"table customer: c_custkey int, c_name text, c_address text, c_nationkey int, c_phone text, c_acctbal numeric(15,2), c_mktsegment text, c_comment text",
	"table part: p_partkey int, p_name text, p_mfgr text, p_brand text, p_type text, p_size int, p_container text",
	"table partsupp: ps_id int, ps_partkey int, ps_suppkey int, ps_availqty int, ps_supplycost numeric(15,2)",
	"table orders: o_orderkey int, o_custkey int, o_orderstatus text, o_totalprice numeric(15,2), o_orderdate date, o_orderpriority text, o_shippriority int, o_comment text",
	"table lineitem: l_id int, l_orderkey int, l_partkey int, l_suppkey int, l_quantity numeric(15,2), l_extendedprice numeric(15,2), l_discount numeric(15,2), " +
		"l_tax numeric(15,2), l_returnflag text, l_linestatus text, l_shipdate date, l_commitdate date, l_receiptdate date, l_shipinstruct text, l_shipmode text",
}

const suppliers, customers, parts, orders = 12, 30, 24, 120

var tpchSizes = []int{4, 6, suppliers, customers, parts, 3 * parts, orders, 4 * orders}

// tpchRow draws from few values, among them those that the queries ask for, so that each has an answer on little data.
func tpchRow(r *rand.Rand, table string, id int) []any {
	money := func() float64 { return float64(r.IntN(1e6)-1e5) / 100 }
	supplierOf := func(part, choice int) int { return (part + 5*choice) % suppliers }
	day := func(order, later int) string {
		month := [][2]int{{1993, 7}, {1993, 10}, {1994, 2}, {1994, 6}, {1995, 2}, {1995, 8}, {1996, 1}}[order%7]
		return time.Date(month[0], time.Month(month[1]), 1+later, 0, 0, 0, 0, time.UTC).Format(time.DateOnly)
	}
	switch name := fmt.Sprint(table, id); table {
	case "region":
		return []any{id, []string{"EUROPE", "AMERICA", "ASIA", "MIDDLE EAST"}[id]}
	case "nation":
		return []any{id, []string{"FRANCE", "GERMANY", "BRAZIL", "CANADA", "INDIA", "SAUDI ARABIA"}[id], []int{0, 0, 1, 1, 2, 3}[id]}
	case "supplier":
		return []any{id, name, "road", id % 6, "11-1", money(), pick(r, "fine", "good", "Customer made Complaints")}
	case "customer":
		return []any{id, name, "street", id % 6, pick(r, "13-1", "31-2", "20-3"), money(), pick(r, "BUILDING", "MACHINERY"), "none"}
	case "part":
		kind := pick(r, "LARGE BRASS", "ECONOMY ANODIZED STEEL", "PROMO TIN", "MEDIUM POLISHED BRASS")
		packing := pick(r, [2]string{"Brand#12", "SM BOX"}, [2]string{"Brand#23", "MED BOX"}, [2]string{"Brand#34", "LG CASE"}, [2]string{"Brand#45", "MED BOX"})
		return []any{id, pick(r, "forest green", "forest blue", "dark green"), "maker", packing[0], kind, pick(r, 3, 9, 15, 15), packing[1]}
	case "partsupp":
		return []any{id, id / 3, supplierOf(id/3, id%3), r.IntN(100), money()}
	case "orders":
		return []any{id, r.IntN(customers * 2 / 3), pick(r, "F", "F", "O"), money(), day(id, r.IntN(20)), pick(r, "1-URGENT", "2-HIGH", "5-LOW"), 0, pick(r, "", "no special requests")}
	}
	order, part, shipped := r.IntN(1+r.IntN(orders)), r.IntN(parts), 20+r.IntN(40)
	return []any{
		id, order, part, supplierOf(part, r.IntN(3)), 1 + r.IntN(50), money() + 1001, float64(r.IntN(11)) / 100, float64(r.IntN(9)) / 100, pick(r, "R", "A", "N"), pick(r, "O", "F"),
		day(order, shipped), day(order, shipped+r.IntN(30)-5), day(order, shipped+1+r.IntN(20)), pick(r, "DELIVER IN PERSON", "NONE"), pick(r, "AIR", "AIR", "MAIL", "SHIP"),
	}
}

func TestTPCHAsMaintainedViews(t *testing.T) {
	const seed = 19
	conn, queries := postgres.ConnectFrom(t, 18), statements(t, "testdata/tpch.sql", ";")
	f, random := newFixture(t, tpchTables...), rand.New(rand.NewPCG(seed, 0))
	for i, query := range queries {
		f.view(fmt.Sprint("q", i+1), query)
	}
	f.start(2)
	write := func(table *Relation, id int) {
		row := map[string]any{}
		for i, value := range tpchRow(random, table.Name, id) {
			row[table.Columns[i].Name] = value
		}
		text, err := json.Marshal(row)
		f.must(err)
		f.put(table.Name, fmt.Sprint(id), string(text))
	}
	for _, phase := range []string{"inserts", "updates and deletes"} {
		for i, size := range tpchSizes {
			for id := range size {
				if luck := random.IntN(20); phase == "inserts" || luck < 4 {
					write(f.Relations[i], id)
				} else if luck == 4 && size > suppliers {
					f.put(f.Relations[i].Name, fmt.Sprint(id), "")
				}
			}
		}
		f.must(f.run.Finish(false))
		f.copyTo(conn)
		for i, query := range queries {
			if answer := f.compare(conn, fmt.Sprint("q", i+1), query); len(answer) < 2 || answer[1] == "null" {
				t.Errorf("query %d has no rows to compare", i+1)
			}
		}
		if t.Failed() {
			t.Fatalf("after the %s of seed %d", phase, seed)
		}
	}
}

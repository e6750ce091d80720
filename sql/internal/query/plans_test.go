package query

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/levada-streams/levada/internal/plan"
)

func shop(t *testing.T) *fixture {
	t.Helper()
	return newFixture(t, "stream sales: id int, item text, amount int, at timestamptz", "timed bids: id int, item text, amount int, at timestamptz",
		"table items: item text, price numeric(8,2)", "file csv: Name text, UnitPrice int, ab int, Ab int, Xy int, xY int")
}

// steps lists the operators that a query adds, with the names of those that keep state.
func (f *fixture) steps(query string) string {
	f.t.Helper()
	before := len(f.Plan.Nodes)
	_, err := f.compile("v", query)
	f.must(err)
	var steps []string
	for _, n := range f.Plan.Nodes[before:] {
		step := strings.TrimPrefix(fmt.Sprintf("%T", n.Op), "plan.")
		if n.Store != nil {
			step += "(" + n.Store.Name + ")"
		}
		steps = append(steps, step)
	}
	return strings.Join(steps, " ")
}

func TestPlansOfTypicalQueries(t *testing.T) {
	for _, c := range [][2]string{
		{"SELECT twice + 1 FROM (SELECT amount * 2 AS twice FROM sales WHERE id > 0) WHERE twice > 5", "Filter Project"},
		{"SELECT item, count(*), sum(amount), avg(amount) FROM sales WHERE amount > 0 GROUP BY item", "Filter KeyBy Aggregate(v-group) Project"},
		{"SELECT item, id, max(at) FROM sales GROUP BY 1, 2 HAVING count(*) > 1", "KeyBy Aggregate(v-group) Filter Project"},
		{"SELECT item, sum(id) / sum(amount) FROM sales GROUP BY item", "KeyBy Aggregate(v-group) ToChanges"},
		{"SELECT count(*) FROM sales", "GroupChanges(v-group)"},
		{"SELECT DISTINCT item, price FROM items", "ToChanges Project"},
		{"SELECT amount * price FROM sales, items WHERE sales.item = items.item", "Project ToChanges Project JoinChanges(v-join-items)"},
		{"SELECT id FROM sales WHERE EXISTS (SELECT FROM bids WHERE item = sales.item)", "Project Project JoinChanges(v-join-bids)"},
		{"SELECT id FROM (SELECT id, row_number() OVER (PARTITION BY item ORDER BY amount) AS n FROM sales) WHERE n <= 3", "Project TopChanges(v-top) Project"},
		{"SELECT window_start, count(*) FROM HOP(bids, at, '1 s', '5 s') GROUP BY 1", "KeyBy Aggregate(v-group) ToChanges"},
		{"SELECT window_start, count(*) FROM HOP(sales, at, '1 s', '5 s') GROUP BY 1", "Unnest KeyBy Aggregate(v-group) Project"},
		{"SELECT a.id FROM bids a JOIN bids b ON b.at BETWEEN a.at AND a.at + '1 s'", "Project Project KeyBy KeyBy JoinStreams(v-join-bids) Filter Project"},
		{"SELECT a.id FROM sales a JOIN bids b ON b.at BETWEEN a.at AND a.at + '1 s'", "Project Project JoinChanges(v-join-bids)"},
		{"SELECT id, price FROM sales JOIN items FOR SYSTEM_TIME AS OF PROCTIME() USING (item)", "Project LookUp"},
	} {
		if got := shop(t).steps(c[0]); got != c[1] {
			t.Errorf("%s\n got %s\nwant %s", c[0], got, c[1])
		}
	}
}

func TestResultsHaveTheirKeysTimesAndNames(t *testing.T) {
	for _, c := range [][2]string{
		{"SELECT count(*), item FROM sales GROUP BY item", "count item, key [1]"},
		{"SELECT max(id) FROM sales", "max, key []"},
		{"SELECT price, s.item FROM items JOIN (SELECT DISTINCT item FROM sales) s USING (item)", "price item"},
		{"SELECT price, item FROM items LEFT JOIN (SELECT DISTINCT item FROM sales) s USING (item)", "price item, key [1]"},
		{"SELECT id, at AS t FROM bids UNION ALL SELECT 1, at FROM bids WHERE id > 1", "id t, time 1"},
		{"SELECT id FROM sales ORDER BY amount DESC, 1", "id, order [{1 true true} {0 false false}]"},
		{"SELECT name, c.UNITPRICE, ab, \"Ab\" FROM (SELECT * FROM csv) c", "Name UnitPrice ab Ab"},
	} {
		r, err := shop(t).compile("v", c[0])
		if err != nil {
			t.Fatal(err)
		}
		var names []string
		for _, column := range r.Columns {
			names = append(names, column.Name)
		}
		got := strings.Join(names, " ")
		if r.Keyed {
			got += fmt.Sprint(", key ", r.Key)
		}
		if r.Time != nil {
			got += fmt.Sprint(", time ", r.Time.Column)
		}
		if r.Order != nil {
			got += fmt.Sprint(", order ", r.Order)
		}
		if got != c[1] {
			t.Errorf("%s\n got %s\nwant %s", c[0], got, c[1])
		}
	}
}

func TestPlansGrowSlowlyWithNesting(t *testing.T) {
	const depth = 30
	twice, doubled, correlated := "WITH q0 AS (SELECT id FROM sales)", "SELECT id FROM sales", "SELECT max(id) FROM sales s0 WHERE id > s1.id"
	united := twice
	for i := 1; i <= depth; i++ {
		united += fmt.Sprintf(", q%d AS (SELECT id FROM q%d WHERE id > 1 UNION ALL SELECT id FROM q%[2]d)", i, i-1)
		twice += fmt.Sprintf(", q%d AS (SELECT a.id FROM q%d a JOIN q%[2]d b USING (id))", i, i-1)
		doubled = "SELECT id + id AS id FROM (" + doubled + ") WHERE id * id > 0"
		correlated = fmt.Sprintf("SELECT count(*) FROM sales s%d WHERE id > s%d.id AND amount < (%s)", i, i+1, correlated)
	}
	for _, query := range []string{
		fmt.Sprint(twice, " SELECT * FROM q", depth), fmt.Sprint(united, " SELECT count(*) FROM q", depth),
		doubled, fmt.Sprintf("SELECT (%s) FROM sales s%d", correlated, depth+1),
	} {
		f := shop(t)
		f.view("v", query)
		if nodes, text := len(f.Plan.Nodes), len(f.Plan.Explain()); nodes > 15*depth || text > 5000*depth {
			t.Errorf("%.60s… has %d nodes, which take %d bytes to explain", query, nodes, text)
		}
	}
}

func TestAChangedQueryHasAnotherFingerprint(t *testing.T) {
	fingerprint := func(query string) string {
		f := shop(t)
		_, err := f.compile("v", query)
		f.must(err)
		f.Plan.Add(plan.Node{Op: plan.View{}, Inputs: f.Plan.Nodes[len(f.Plan.Nodes)-1:], Name: "v", Store: plan.NewStore("v", "")})
		meanings := map[string]string{}
		for _, s := range f.graph().Stores {
			if strings.HasPrefix(s.Name, "v-") {
				meanings[s.Name] = fmt.Sprint(s.Meaning)
			}
		}
		return fmt.Sprint(slices.Sorted(maps.Values(meanings)))
	}
	for _, from := range []string{"sales", "sales JOIN items USING (item)"} {
		first := fingerprint("SELECT item, sum(amount) FROM " + from + " WHERE id > 1 GROUP BY item")
		if again := fingerprint("select ITEM, SUM((amount))\nfrom " + from + " where (id>1) group by 1"); again != first {
			t.Errorf("reformatting changed\n%s to\n%s", first, again)
		}
		for _, changed := range []string{
			"SELECT item, sum(amount) FROM %s WHERE id > 2 GROUP BY item", "SELECT item, sum(id) FROM %s WHERE id > 1 GROUP BY item",
			"SELECT lower(item), sum(amount) FROM %s WHERE id > 1 GROUP BY 1", "SELECT item, sum(amount), count(*) FROM %s WHERE id > 1 GROUP BY item",
		} {
			if fingerprint(fmt.Sprintf(changed, from)) == first {
				t.Errorf(changed+" has the same fingerprint", from)
			}
		}
	}
}

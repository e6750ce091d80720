package query

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/levada-streams/levada/sql/internal/syntax"
)

// A ^ marks the position, and is absent for a mistake of the whole query.
func TestRefusals(t *testing.T) {
	for _, c := range [][2]string{
		{"SELECT * FROM ^sale", `relation "sale" does not exist: did you mean "sales"?`},
		{"SELECT ^amont FROM sales", `column "amont" does not exist: did you mean "amount"?`},
		{"SELECT ^sales.id FROM sales s", `missing FROM-clause entry for table "sales"`},
		{"SELECT ^id FROM sales, bids", `column reference "id" is ambiguous`},
		{"SELECT ^xy FROM csv", `column reference "xy" is ambiguous`},
		{`SELECT ^"NAME" FROM csv`, `column "NAME" does not exist`},
		{"SELECT 1 FROM sales, ^sales", `table name "sales" specified more than once`},
		{"SELECT 1 FROM sales s, (SELECT ^s.id) x", `missing FROM-clause entry for table "s"`},
		{"SELECT 1 FROM sales s, bids JOIN items ON ^s.id = 1", `missing FROM-clause entry for table "s"`},
		{"SELECT 1 FROM sales s FULL JOIN LATERAL (SELECT ^s.id) x ON true", "must be INNER or LEFT for a LATERAL reference"},
		{"SELECT 1 FROM sales JOIN ^items USING (id)", `column "id" specified in USING clause does not exist in right table`},
		{"SELECT 1 FROM ^items i (a, b, c)", `table "i" has 2 columns available but 3 columns specified`},
		{"SELECT ^s FROM sales s", "a whole row as a value is not supported"},
		{"SELECT count(^s.*) FROM sales s", "a whole row as a value is not supported"},
		{"SELECT ^*", "no tables specified"},
		{"SELECT id + 1, ^id FROM sales GROUP BY id + 1", `column "id" must appear in the GROUP BY clause`},
		{"SELECT ^(SELECT s.id) FROM sales s GROUP BY item", `subquery uses ungrouped column "id"`},
		{"SELECT 1 FROM sales WHERE ^sum(id) > 1", "aggregate functions are not allowed in WHERE"},
		{"SELECT sum(^max(id)) FROM sales", "aggregate functions are not allowed in the arguments of an aggregate"},
		{"SELECT count(*) FROM sales GROUP BY ^1", "not allowed in GROUP BY"},
		{"SELECT id FROM sales ORDER BY ^2", "ORDER BY position 2 is not in select list"},
		{"SELECT id AS x, amount AS x FROM sales ORDER BY ^x", `ORDER BY "x" is ambiguous`},
		{"SELECT ^sum(item) FROM sales", "function sum(text) does not exist"},
		{"SELECT ^percentile_cont(2) WITHIN GROUP (ORDER BY id) FROM sales", "percentile value 2 is not between 0 and 1"},
		{"SELECT string_agg(item, ^item) FROM sales", "not a constant is not supported"},
		{"SELECT (SELECT ^sum(s.id) FROM bids) FROM sales s", "an outer query's columns alone is not supported"},
		{"SELECT DISTINCT id FROM sales ORDER BY ^amount", "ORDER BY expressions must appear in select list"},
		{"SELECT DISTINCT ON (^id) id FROM sales ORDER BY amount", "must match initial ORDER BY expressions"},
		{"SELECT ^(SELECT 1, 2)", "subquery must return only one column"},
		{"SELECT 1 ^IN (SELECT item FROM sales)", "integer = text does not exist"},
		{"SELECT 1 UNION SELECT ^1, 2", "each UNION query must have the same number of columns"},
		{"SELECT id FROM sales UNION SELECT ^item FROM sales", "UNION types integer and text cannot be matched"},
		{"SELECT 1 AS a UNION SELECT 2 ORDER BY ^a + 1", "invalid UNION/INTERSECT/EXCEPT ORDER BY clause"},
		{"VALUES (1), (^1, 2)", "VALUES lists must all be the same length"},
		{"SELECT 1 LIMIT ^-1", "LIMIT must not be negative"},
		{"SELECT 1 LIMIT ^(SELECT max(id) FROM sales)", "not a constant is not supported"},
		{"SELECT id FROM sales ORDER BY id OFFSET ^1 FETCH FIRST 1 ROW WITH TIES", "WITH TIES is not supported"},
		{"SELECT id FROM sales ORDER BY id USING ^<", "USING is not supported"},
		{"SELECT ^rank() FROM sales", "requires an OVER clause"},
		{"SELECT 1 FROM sales WHERE ^rank() OVER () = 1", "window functions are not allowed in WHERE"},
		{"SELECT rank() OVER ^w FROM sales", `window "w" does not exist`},
		{"SELECT ^count(DISTINCT id) OVER () FROM sales", "is not supported"},
		{"SELECT ^median(id) OVER () FROM sales", "OVER for median is not supported"},
		{"SELECT sum(id) OVER ^(ORDER BY id GROUPS 1 PRECEDING) FROM sales", "GROUPS is not supported"},
		{"SELECT sum(id) OVER ^(ORDER BY id ROWS 1 PRECEDING EXCLUDE TIES) FROM sales", "EXCLUDE in a frame is not supported"},
		{"SELECT lag(id, ^amount) OVER () FROM sales", "not a constant is not supported"},
		{"SELECT unnest(ARRAY[1]), ^unnest(ARRAY[2])", "a second set-returning function"},
		{"SELECT CASE WHEN id > 0 THEN ^unnest(ARRAY[1]) END FROM sales", "set-returning functions are not allowed in CASE"},
		{"^WITH RECURSIVE x AS (SELECT 1) SELECT 1", "WITH RECURSIVE is not supported"},
		{"WITH ^x AS (DELETE FROM sales) SELECT 1", "changes data is not supported"},
		{"SELECT 1 INTO ^x", "SELECT INTO is not supported"},
		{"SELECT ^id FROM sales FOR UPDATE", "FOR UPDATE or FOR SHARE is not supported"},
		{"SELECT 1 FROM ^sales TABLESAMPLE SYSTEM (1)", "TABLESAMPLE is not supported"},
		{"SELECT 1 FROM ^public.sales", "a schema before a name is not supported"},
		{"SELECT 1 FROM sales GROUP BY ^ROLLUP (id)", "ROLLUP or CUBE is not supported"},
		{"SELECT 1 FROM ^lower('a')", "this function in FROM is not supported"},
		{"SELECT 1 FROM ^TUMBLE(sales, at)", "write TUMBLE(table, time_column, size [, offset])"},
		{"SELECT 1 FROM TUMBLE(sales, ^id, '1 s')", "windows go by a timestamp"},
		{"SELECT 1 FROM TUMBLE(sales, at, ^'1 month')", "months or years is not supported"},
		{"SELECT 1 FROM HOP(sales, at, ^'1 ms', '1 day')", "more than 100000 windows"},
		{"SELECT id, window_end FROM ^SESSION(bids, at, '1 s')", "SESSION must be grouped by"},
		{"SELECT count(*) FROM TUMBLE(sales, at, '1 s') GROUP BY window_start EMIT ON WINDOW CLOSE", "a column that has a WATERMARK"},
		{"SELECT 1 FROM bids b JOIN ^sales FOR SYSTEM_TIME AS OF b.at USING (id)", "needs a table with a PRIMARY KEY"},
		{"SELECT 1 FROM sales s JOIN items FOR SYSTEM_TIME AS OF ^s.at USING (item)", "the column of the other side's WATERMARK"},
		{"SELECT 1 FROM bids b JOIN ^items FOR SYSTEM_TIME AS OF b.at ON amount = price", "needs an equality in ON"},
		{"SELECT 1 FROM items a JOIN ^items FOR SYSTEM_TIME AS OF PROCTIME() USING (item)", "the rows of the other side can change"},
		{"SELECT 1 FROM bids b FULL JOIN ^items FOR SYSTEM_TIME AS OF b.at USING (item)", "anywhere but on the right of a JOIN or a LEFT JOIN"},
		{"SELECT " + strings.Repeat("*, ", 416) + "^* FROM sales", "at most 1664 entries"},
		{"SELECT " + strings.Repeat("(SELECT 1), ", 999) + "(SELECT ^1)", "more than 1000 subqueries and tables"},
		{"SELECT " + strings.Repeat("(SELECT max(id) FROM sales), ", 100) + "1", "more than 200 joins, groups"},
	} {
		_, err := shop(t).compile("v", strings.Replace(c[0], "^", "", 1))
		got, want := fmt.Sprint(err), strings.Index(c[0], "^")
		if e, ok := errors.AsType[*syntax.Error](err); !ok || int(e.Pos) != want || !strings.Contains(got, c[1]) {
			t.Errorf("%.100s\n got %#v\nwant %q at %d", c[0], err, c[1], want)
		}
	}
}

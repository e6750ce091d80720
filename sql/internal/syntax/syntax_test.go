package syntax

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func parse(t *testing.T, text string) (*File, []Statement, string) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "job.sql")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	f, err := ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	f.Path = "job.sql"
	statements, mistakes := f.Parse()
	if err := f.Report(mistakes...); err != nil {
		return f, statements, err.Error()
	}
	return f, statements, ""
}

func TestStatementsKeepTheirPositions(t *testing.T) {
	f, all, mistakes := parse(t, "\ufeff"+strings.Join([]string{
		`SET app = 'shop'; -- é`,
		`CREATE SOURCE Orders (userId bigint NOT NULL, "At" timestamp with time zone, net numeric(9, 2) AS userId * 2,`,
		`  WATERMARK FOR "At" AS "At" - INTERVAL '5' SECOND) INCLUDE KEY AS k`,
		`  WITH (topic = 'it''s', scan.startup.mode = latest) FORMAT PLAIN ENCODE AVRO (schema.location = 'a.avsc') KEY ENCODE TEXT;`,
		`CREATE MATERIALIZED VIEW v (a) AS SELECT 'é', nope FROM orders o JOIN rates FOR SYSTEM_TIME AS OF o."At" AS r ON true EMIT ON WINDOW CLOSE;`,
		`CREATE SINK s AS WITH q AS (SELECT 1) SELECT * FROM q WITH (topic = 't'); CREATE SINK u FROM v FORMAT UPSERT ENCODE JSON`,
	}, "\r\n"))
	if mistakes != "" {
		t.Fatal(mistakes)
	}
	source, view, sink, from := all[1].(*Source), all[2].(*View), all[3].(*Sink), all[4].(*Sink)
	got := []any{
		all[0].(*Set).Value, source.Name.Text, source.Columns[0].Name.Written, source.Columns[0].NotNull, source.Columns[1].Name.Text,
		source.Columns[1].Type.Names[1].GetString_().Sval, f.Where(source.Columns[2].Generated.GetAExpr().Location), f.Where(source.Watermark.Pos),
		source.Includes[0].As.Text, source.With[0].Value, source.With[1].Name.Text, source.Encode.Text, source.EncodeWith[0].Value, source.KeyEncode.Text,
		f.Where(view.Query.Select.TargetList[1].GetResTarget().Location), view.Query.EmitOnClose, view.Query.Tables[1].Alias.Aliasname,
		f.Where(view.Query.AsOf[view.Query.Tables[1]].GetColumnRef().Location), sink.With[0].Value, f.Where(from.Query.Tables[0].Location), from.Format.Text,
	}
	want := []any{
		"shop", "orders", "userId", true, "At",
		"timestamptz", "job.sql:2:106", "job.sql:3:3",
		"k", "it's", "scan.startup.mode", "avro", "a.avsc", "text",
		"job.sql:5:47", true, "r",
		"job.sql:5:99", "t", "job.sql:6:94", "upsert",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestEveryStatementReportsItsMistake(t *testing.T) {
	_, _, got := parse(t, `SELECT a, FROM t;
SELECT * FROM (SELECT * FROM (SELECT 1 + FROM t) a) b;
SELECT * FROM a ASOF JOIN b ON a.x = b.x;
SELECT * FROM a JOIN (SELECT 1) FOR SYSTEM_TIME AS OF a.t ON true;
CREATE SOURCE s (a int, b);
CREATE SOURCE s (a int)
CREATE TABLE t (a int DEFAULT 1);
CREATE TABLE t (a int DEFAULT 1);
INSERT INTO t VALUES (1);
SELECT (1 + 2;
SELECT * FROM orders_${ENV};
SELECT ${NOT_SET_ANYWHERE};
SELECT a FROM order;
WITH q AS (SELECT 1) DELETE FROM t`)
	want := `job.sql:1:11: syntax error at or near "FROM": remove the comma before it
job.sql:2:42: syntax error at or near "FROM"
job.sql:3:17: ASOF JOIN is not supported: join a table as of a record's time, as in JOIN rates FOR SYSTEM_TIME AS OF orders.at
job.sql:4:32: FOR SYSTEM_TIME AS OF must follow the name of a table
job.sql:5:26: syntax error at or near ")": expected the column's type
job.sql:7:1: syntax error at or near "CREATE": expected the end of the statement: end the statement before it with a semicolon
job.sql:8:23: DEFAULT is not supported: a column may have NOT NULL, PRIMARY KEY, or AS and an expression
job.sql:9:1: INSERT is not supported: a job's rows come from topics, and go to them through CREATE SINK
job.sql:10:14: syntax error: something is missing here: a parenthesis is not closed
job.sql:11:15: a variable stands for a value: write it on its own, or inside plain 'single quotes'
job.sql:12:8: the environment variable NOT_SET_ANYWHERE is not set: set it, or write ${NOT_SET_ANYWHERE:default}
job.sql:13:15: syntax error at or near "order": if it is meant as a name, write "order"
job.sql:14:1: only a query can stand here: a job's rows come from topics, and go to them through CREATE SINK`
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestVariablesStayData(t *testing.T) {
	const odd = "o'clock\\'; -- ${N}\n"
	t.Setenv("ODD", odd)
	t.Setenv("N", "12")
	_, all, mistakes := parse(t, "SELECT ${ODD}, '<${ODD}>', '${UNSET:a b}', '$${N}', $${N}$$, ${N} -- ${UNSET}")
	if mistakes != "" {
		t.Fatal(mistakes)
	}
	var got []any
	for _, target := range all[0].(*Query).Select.TargetList {
		if c := target.GetResTarget().Val.GetAConst(); c.GetSval() != nil {
			got = append(got, c.GetSval().Sval)
		} else {
			got = append(got, c.GetIval().Ival)
		}
	}
	if diff := cmp.Diff([]any{odd, "<" + odd + ">", "a b", "${N}", "{N}", int32(12)}, got); diff != "" {
		t.Error(diff)
	}
}

func TestLimits(t *testing.T) {
	nest := func(before, after string, n int) string {
		return "SELECT " + strings.Repeat(before, n) + "1" + strings.Repeat(after, n)
	}
	for _, c := range []struct {
		before, after string
		fits, over    int
		want          string
	}{
		{"(", ")", 100, 101, "100 levels"},
		{"(SELECT ", ")", 100, 101, "100 levels"},
		{"CASE WHEN true THEN ", " END", 100, 101, "100 levels"},
		{"substring(", ", 1)", 16, 40, "16 levels"},
		{"((SELECT ", ") + 1)", 16, 40, "16 levels"},
		{"1 + ", "", 990, 40_000, "1000 deep"},
		{"NOT ", "", 990, 90_000, "1000 deep"},
		{"1 UNION SELECT ", "", 990, 30_000, "1000 deep"},
		{"1, ", "", 20_000, 50_000, "100000 words"},
	} {
		if _, err := ParseQuery(nest(c.before, c.after, c.fits)); err != nil {
			t.Errorf("%d of %q: %v", c.fits, c.before, err)
		}
		if _, err := ParseQuery(nest(c.before, c.after, c.over)); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%d of %q: got %v, want the limit of %s", c.over, c.before, err, c.want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add("CREATE TABLE t (a int PRIMARY KEY, b AS a + ${N:1}, WATERMARK FOR a AS a) INCLUDE KEY WITH (a.b = 'c') FORMAT PLAIN ENCODE JSON")
	f.Add("EXPLAIN CREATE SINK s AS SELECT (SELECT 1) FROM a JOIN b FOR SYSTEM_TIME AS OF a.t ON true EMIT ON WINDOW CLOSE; SET a TO b, 'c'")
	f.Fuzz(func(t *testing.T, text string) {
		file := NewFile("job.sql", text)
		file.variables = true
		_, mistakes := file.Parse()
		for _, m := range mistakes {
			if int(m.Pos) > len(text) {
				t.Errorf("%v is at %d, past the end", m, m.Pos)
			}
		}
	})
}

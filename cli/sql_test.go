package cli

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/sr/srfake"
)

func TestSQLPrintsTheFinalRowsInOrder(t *testing.T) {
	t.Parallel()
	const sales = "Day,Shop,amount\n2026-03-02,b,2\n2026-03-01,a,1\n2026-03-01,a,1\n2026-03-03,,0.10\n"
	for _, c := range []struct{ query, input, output, want string }{
		{"SELECT 1 + 1, 'a' AS x, 'b' AS x", "", "json", `{"?column?":2,"x":"a","x_3":"b"}` + "\n"},
		{"SELECT shop AS s, day + 1 AS next FROM Sales ORDER BY amount DESC", sales, "json", `{"s":"b","next":"2026-03-03"}
{"s":"a","next":"2026-03-02"}
{"s":"a","next":"2026-03-02"}
{"s":null,"next":"2026-03-04"}
`},
		{"SELECT sum(amount), count(*) AS window_end FROM sales GROUP BY shop ORDER BY shop NULLS FIRST", sales, "csv", "sum,window_end\n0.10,1\n2,2\n2,1\n"},
		{"SELECT count(*), max(shop) FROM sales", "shop,amount\n", "table", "count   max\n    0  null\n"},
		{"CREATE SOURCE sales (amount text); SELECT min(amount || '!') FROM sales", sales, "json", `{"min":"0.10!"}` + "\n"},
	} {
		t.Run(c.query, func(t *testing.T) {
			t.Parallel()
			call := levada("sql", c.query, "--output", c.output, "--partitions", "3")
			if c.input != "" {
				call = call.with("--input", "Sales=-").reading(c.input)
			}
			equal(t, call.exits(t, 0).stdout.String(), c.want)
		})
	}
}

func TestSQLGetsEveryColumnThatItReadsOfALongFile(t *testing.T) {
	t.Parallel()
	long := writeFile(t, "t.csv", "K,n,day,note\n"+strings.Repeat("a,1,2026-03-01,x\n", 1500)+"b,0.5,soon,y\n")
	short := writeFile(t, "u.csv", "note,label\ny,last\n")
	for query, want := range map[string]string{
		"SELECT count(*) FROM t":                                       "count\n1501\n",
		"SELECT k, sum(n) FROM t GROUP BY k ORDER BY k":                "K,sum\na,1500\nb,0.5\n",
		"SELECT max(day) FROM t":                                       "max\nsoon\n",
		"SELECT * FROM t WHERE n < 1":                                  "K,n,day,note\nb,0.5,soon,y\n",
		"SELECT d FROM t x(a, b, c, d) WHERE b < 1":                    "d\ny\n",
		"SELECT n, label FROM t NATURAL JOIN u":                        "n,label\n0.5,last\n",
		"SELECT label FROM u WHERE note IN (SELECT note FROM t)":       "label\nlast\n",
		"CREATE VIEW v AS SELECT * FROM t; SELECT max(note) FROM v":    "max\ny\n",
		"SELECT count(*) FROM (SELECT DISTINCT * FROM t) AS distinct_": "count\n2\n",
	} {
		t.Run(query, func(t *testing.T) {
			t.Parallel()
			equal(t, levada("sql", query, "--output", "csv", "--input", "u="+short, "--input", "T="+long).exits(t, 0).stdout.String(), want)
		})
	}
	levada("sql", "SELECT 1 / (n - 0.5) FROM t", "--input", "t="+long).exits(t, exitFailed).says("t.csv:1502: ")
}

func TestSQLFailsWithNoRows(t *testing.T) {
	t.Parallel()
	input := "t=" + writeFile(t, "t.csv", "k,n\na,1\nb,0\n")
	for _, c := range []struct {
		query string
		code  int
		says  string
	}{
		{"SELECT nn FROM t", exitWrong, "query:1:8: "},
		{"SELECT 1 / n FROM t", exitFailed, "t.csv:3: "},
		{"SELECT 1 / sum(n) FROM t GROUP BY k", exitFailed, "division by zero"},
	} {
		p := levada("sql", c.query, "--input", input).exits(t, c.code)
		p.says(c.says)
		equal(t, p.stdout.String(), "")
	}
}

func TestSQLRunsOnKafkaWithARegistryAndRefusesChanges(t *testing.T) {
	t.Parallel()
	registry := srfake.New()
	defer registry.Close()
	j := newJob(t)
	schema := writeFile(t, "payment.avsc", paymentSchema)
	text := fmt.Sprintf(`SET app = '${APP}';
CREATE SOURCE payments WITH (topic = '${APP}-in') FORMAT PLAIN ENCODE AVRO (schema.location = '%s');
CREATE MATERIALIZED VIEW totals AS SELECT account, sum(amount) AS total FROM payments WHERE id > 0 GROUP BY account;
CREATE SINK out FROM totals WITH (topic = '${APP}-out') FORMAT UPSERT ENCODE PROTOBUF (schema.location = '%s') KEY ENCODE TEXT;
`, schema, writeFile(t, "total.proto", `syntax = "proto3"; message Total { string account = 1; double total = 2; }`))
	run := func(text string) call {
		args := []string{"run", writeFile(t, "job.sql", text), "--state-dir", t.TempDir(), "--until-end", "--registry", registry.URL()}
		return call{args: args, env: j.run.env}
	}
	produce := j.produce.with("--registry", registry.URL(), "--format", "avro", "--schema", schema)
	produce.reading(twoPayments).exits(t, 0)
	run(text).exits(t, 0)

	run(strings.Replace(text, "sum(amount)", "sum(amount * 2)", 1)).exits(t, exitFailed).says("another meaning")
	run(strings.Replace(text, "id > 0", "id > 1", 1)).exits(t, exitFailed).says("another meaning")
	run(text+"CREATE MATERIALIZED VIEW ids AS SELECT id, count(*) FROM payments GROUP BY id").exits(t, exitFailed).says("would lack the rows")

	produce.reading("id,account,amount\n3,a,1\n").exits(t, 0)
	run(strings.Replace(text, "SELECT account, sum(amount) AS total FROM payments", "\nselect p.ACCOUNT,\nSum((p.amount)) total from payments p", 1)).exits(t, 0)
	equal(t, j.consume.with("--registry", registry.URL(), "--until-end").exits(t, 0).pairs(),
		[]string{`"a"={"account":"a","total":0.1}`, `"a"={"account":"a","total":0.3}`, `"a"={"account":"a","total":1.3}`})
}

func TestOnKafkaAMisspeltFieldAndAnErrorThatStandsAreReported(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	run := func(name, text string) call {
		return call{args: []string{"run", writeFile(t, name, text), "--state-dir", t.TempDir(), "--until-end"}, env: j.run.env}
	}
	const text = `SET app = '${APP}';
CREATE SOURCE s (k text, amount int, tip int) WITH (topic = '${APP}-in');
CREATE MATERIALIZED VIEW v AS SELECT k, 1 / sum(amount) AS share, sum(tip) FROM s GROUP BY k;`
	j.produce.reading(`{"K":"a","amount":0}`).exits(t, 0)
	misspelt := strings.ReplaceAll(text, "amount", "amuont")
	run("job.sql", misspelt).exits(t, exitWrong).says(`has the field "amuont", so it would be null: did you mean "amount"?`)
	run("job.yaml", "app: ${APP}\nsources: {s: {topic: '${APP}-in'}}\nsteps: [{filter: value.amuont == 1}, {to: '${APP}-out'}]").
		exits(t, exitWrong).says(`did you mean "amount"?`)

	failed := run("job.sql", text).exits(t, exitFailed)
	failed.says("division by zero")
	failed.says("so it would be null")
	j.produce.reading(`{"k":"a","amount":1,"zip":1}`).exits(t, 0)
	run("job.sql", text).exits(t, 0).says("did you mean") // which does not stop a job that has run
}

func TestCasesCompareViews(t *testing.T) {
	t.Parallel()
	levada("test", "../examples/sql").exits(t, 0).says("2 cases passed")
	cases := writeFile(t, "job.test.yaml", "cases: [{name: a, input: {s: [{value: {n: 1}}, {value: {n: 1}}]}, views: {v: [{n: 1}, {n: 2}]}}]")
	job := strings.Replace(cases, ".test.yaml", ".sql", 1)
	if err := os.WriteFile(job, []byte("CREATE SOURCE s (n int); CREATE MATERIALIZED VIEW v AS SELECT n FROM s"), 0o600); err != nil {
		t.Fatal(err)
	}
	equal(t, levada("test", job).exits(t, exitFailed).stdout.String(), "FAIL  "+cases+`:1: a
      v: rows expected 2, found 2
        not expected {"n":1}
        missing      {"n":2}
`)
	equal(t, levada("run", job, "--input", "s=-").reading("n\n1\n").exits(t, 0).stdout.String(), `{"view":"v","value":{"n":1}}`+"\n")
}

package query

import (
	"cmp"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/levada-streams/levada/internal/lang/expression"
	"github.com/levada-streams/levada/internal/lang/jsonval"
	"github.com/levada-streams/levada/internal/model/graph"
	stored "github.com/levada-streams/levada/internal/model/query"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/plan"
	"github.com/levada-streams/levada/partitions/memrun"
	"github.com/levada-streams/levada/sql/internal/scalar"
	"github.com/levada-streams/levada/sql/internal/syntax"
	"github.com/levada-streams/levada/streams"
)

// fixture is a job of views on some sources.
type fixture struct {
	Catalog
	t     *testing.T
	views map[string]*Result
	// rows has what each source holds, by key.
	rows map[string]map[string]string

	job *plan.Job
	run *memrun.Job
}

// newFixture takes sources such as "stream clicks: id int, at timestamptz". That of a table is keyed by its first column.
// A "timed" source is a stream, and a "versioned" one a table, whose column at has a watermark of ten seconds.
func newFixture(t *testing.T, sources ...string) *fixture {
	t.Helper()
	f := &fixture{Catalog: Catalog{Plan: &plan.Plan{App: memrun.App}}, t: t, views: map[string]*Result{}, rows: map[string]map[string]string{}}
	for _, source := range sources {
		head, columns, _ := strings.Cut(source, ": ")
		kind, name, _ := strings.Cut(head, " ")
		r, scan := &Relation{Name: name}, &plan.Scan{Source: plan.Source{Name: name, Topics: []string{name}, Encoding: plan.DefaultEncoding}, As: plan.IsStream}
		for i, column := range strings.Split(columns, ", ") {
			r.Columns = append(r.Columns, f.column(column, kind == "file"))
			if r.Columns[i].Name == "at" && (kind == "timed" || kind == "versioned") {
				r.Time = &EventTime{Column: i, Delay: 10 * time.Second}
			}
		}
		node := plan.Node{Op: scan}
		if kind == "table" || kind == "versioned" {
			r.Key, r.Keyed, scan.As, scan.Table, node.Store = []int{0}, true, plan.IsTable, true, plan.NewStore(name, "")
		}
		r.Node, f.Relations, f.rows[name] = f.Plan.Add(node), append(f.Relations, r), map[string]string{}
	}
	return f
}

func (f *fixture) column(text string, inferred bool) Column {
	f.t.Helper()
	name, typeName, _ := strings.Cut(text, " ")
	q, err := syntax.ParseQuery("SELECT NULL::" + typeName)
	f.must(err)
	t, err := scalar.TypeOf(q.Select.TargetList[0].GetResTarget().Val.GetTypeCast().TypeName)
	f.must(err)
	return Column{Name: name, Type: t, Inferred: inferred, Place: scalar.Place{Variable: expression.Value, Field: name}}
}

func (f *fixture) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f *fixture) compile(name, text string) (*Result, error) {
	q, err := syntax.ParseQuery(text)
	if err != nil {
		return nil, err
	}
	return f.Compile(Query{Name: name, Select: q.Select, EmitOnClose: q.EmitOnClose, AsOf: q.AsOf})
}

// view adds a query under a name, by which later ones can read it.
func (f *fixture) view(name, text string) {
	f.t.Helper()
	r, err := f.compile(name, text)
	if err != nil {
		f.t.Fatalf("%s\n%v", text, err)
	}
	f.views[name], f.Relations = r, append(f.Relations, &r.Relation)
	keep := func(name string, op plan.Op, in *plan.Node) *plan.Node {
		return f.Plan.Add(plan.Node{Op: op, Inputs: []*plan.Node{in}, Name: name, Store: plan.NewStore(name, "")})
	}
	var view plan.View
	if r.Keyed {
		at, key := scalar.Layout{}, []*scalar.Expr{}
		for _, i := range r.Key {
			at[scalar.ColumnID(i)], key = r.Columns[i].Place, append(key, scalar.Column(scalar.ColumnID(i), r.Columns[i].Name, r.Columns[i].Type))
		}
		view.Key = KeyOf(at, key...)
	}
	keep(name+"-errors", plan.Errors{}, keep(name, view, r.Node))
}

func (f *fixture) graph() *graph.Graph {
	f.t.Helper()
	var err error
	f.job, err = f.Plan.Lower()
	f.must(err)
	g, err := graph.Of(f.job.Topology)
	f.must(err)
	return g
}

func (f *fixture) start(partitions int) {
	f.t.Helper()
	f.run = memrun.New(f.graph(), memrun.Options{Partitions: partitions, Now: time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC).UnixMilli(), Logger: slog.New(slog.DiscardHandler)})
	f.t.Cleanup(f.run.Stop)
}

// put adds a row to a stream, or replaces that of a table's key. An empty row deletes it.
func (f *fixture) put(source, key, row string) {
	r := record.Record{Key: []byte(key), Time: 1000}
	if delete(f.rows[source], key); row != "" {
		r.Value, f.rows[source][key] = []byte(row), row
	}
	if at, err := time.Parse(time.RFC3339, jsonval.Value(cmp.Or(row, "{}")).Field("at").Text()); err == nil {
		r.Time = at.UnixMilli()
	}
	f.run.Produce(source, -1, r)
}

func (f *fixture) values(table string) (values []jsonval.Value) {
	f.t.Helper()
	for r, err := range streams.Query(stored.HostOf(f.run), f.job.Tables[table]).All(f.t.Context()) {
		f.must(err)
		values = append(values, r.Value)
	}
	return values
}

// answer returns a view's types and then its rows, as psql shows them, or else the errors that stand in it.
// The rows are in the order of its ORDER BY, if it has one.
func (f *fixture) answer(name string) (lines []string) {
	f.t.Helper()
	for _, failure := range f.values(name + "-errors") {
		lines = append(lines, "error: "+failure.Field("error").Text())
	}
	if lines != nil {
		return slices.Compact(slices.Sorted(slices.Values(lines)))
	}
	view := f.views[name]
	columns, order := slices.Concat(view.Columns, view.Hidden), map[string]string{}
	at, keys := scalar.Layout{}, []scalar.SortKey{}
	for _, o := range view.Order {
		at[scalar.ColumnID(o.Column)] = columns[o.Column].Place
		keys = append(keys, scalar.SortKey{Expr: scalar.Column(scalar.ColumnID(o.Column), "", columns[o.Column].Type), Descending: o.Descending, NullsFirst: o.NullsFirst})
	}
	for _, row := range f.values(name) {
		var cells []string
		for _, c := range view.Columns {
			v, err := c.Type.Read(row.Field(c.Place.Field))
			if f.must(err); v.IsNull() {
				cells = append(cells, "null")
			} else {
				cells = append(cells, cell(c.Type.Format(v), c.Type.IsFloat()))
			}
		}
		place, err := scalar.CompileOrder(at, keys).Eval(expression.Scope{Value: row})
		f.must(err)
		line := strings.Join(cells, "|")
		lines, order[line] = append(lines, line), string(place)
	}
	slices.SortFunc(lines, func(a, b string) int { return cmp.Or(cmp.Compare(order[a], order[b]), cmp.Compare(a, b)) })
	var header []string
	for _, c := range view.Columns {
		header = append(header, c.Name+" "+c.Type.Base().String())
	}
	return append([]string{strings.Join(header, "|")}, lines...)
}

// cell rounds a float, whose last digits in PostgreSQL depend on the order of the rows.
func cell(text string, isFloat bool) string {
	if x, err := strconv.ParseFloat(text, 64); isFloat && err == nil {
		return strconv.FormatFloat(x, 'g', 11, 64)
	}
	return text
}

// copyTo gives PostgreSQL the sources as they are now.
func (f *fixture) copyTo(conn *pgx.Conn) {
	f.t.Helper()
	for _, r := range f.Relations {
		rows, isSource := f.rows[r.Name]
		if !isSource {
			continue
		}
		var columns []string
		for _, c := range r.Columns {
			columns = append(columns, fmt.Sprintf("%q %v", c.Name, c.Type))
		}
		if r.Keyed {
			columns[0] += " PRIMARY KEY"
		}
		_, err := conn.Exec(f.t.Context(), fmt.Sprintf("DROP TABLE IF EXISTS %s CASCADE; CREATE TABLE %[1]s (%s); "+
			"INSERT INTO %[1]s SELECT * FROM jsonb_populate_recordset(NULL::%[1]s, $1); ANALYZE %[1]s", r.Name, strings.Join(columns, ", ")),
			"["+strings.Join(slices.Collect(maps.Values(rows)), ",")+"]")
		f.must(err)
	}
}

// answerOf is answer for PostgreSQL. Unless the query is ordered, and then with no ties, it sorts the rows.
func (f *fixture) answerOf(conn *pgx.Conn, text string, ordered bool) (lines []string) {
	f.t.Helper()
	reader := conn.PgConn().ExecParams(f.t.Context(), text, nil, nil, nil, nil)
	fields := slices.Clone(reader.FieldDescriptions())
	result := reader.Read()
	if err := result.Err; err != nil {
		return []string{"error: " + strings.TrimPrefix(strings.Split(err.Error(), " (SQLSTATE")[0], "ERROR: ")}
	}
	var header []string
	for _, field := range fields {
		var name string
		f.must(conn.QueryRow(f.t.Context(), "SELECT format_type($1, NULL)", field.DataTypeOID).Scan(&name))
		header = append(header, field.Name+" "+name)
	}
	for _, row := range result.Rows {
		var cells []string
		for i, text := range row {
			if text == nil {
				text = []byte("null")
			}
			cells = append(cells, cell(string(text), strings.HasSuffix(header[i], " double precision") || strings.HasSuffix(header[i], " real")))
		}
		lines = append(lines, strings.Join(cells, "|"))
	}
	if !ordered {
		slices.Sort(lines)
	}
	return append([]string{strings.Join(header, "|")}, lines...)
}

// compare holds a view to PostgreSQL's answer to a query, which it returns.
func (f *fixture) compare(conn *pgx.Conn, view, query string) []string {
	f.t.Helper()
	want := f.answerOf(conn, query, f.views[view].Order != nil)
	if got := f.answer(view); !slices.Equal(got, want) {
		f.t.Errorf("%s: %s\ngot\n%s\nand PostgreSQL gives\n%s", view, query, strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
	return want
}

// statements returns those of a file, without its comments.
func statements(t *testing.T, path, end string) (all []string) {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	for statement := range strings.SplitSeq(regexp.MustCompile(`(?m)^--.*$`).ReplaceAllString(string(text), ""), end) {
		if statement = strings.TrimSpace(statement); statement != "" {
			all = append(all, statement)
		}
	}
	return all
}

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

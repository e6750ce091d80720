package compiler

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/levada-streams/levada/internal/lang/jsonval"
	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/query"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/plan"
	"github.com/levada-streams/levada/internal/plan/delta"
	"github.com/levada-streams/levada/internal/testing/postgres"
	"github.com/levada-streams/levada/internal/testing/sqlgen"
	"github.com/levada-streams/levada/partitions/memrun"
	"github.com/levada-streams/levada/sql/internal/syntax"
	"github.com/levada-streams/levada/streams"
)

var (
	queries   = flag.Int("queries", 400, "how many generated queries to compare with PostgreSQL")
	firstSeed = flag.Uint64("first-seed", 0, "the seed of the first")
)

// queriesPerData is how many seeds in a row share their tables' records, which saves loading PostgreSQL.
const queriesPerData = 10

// oracle compares generated queries with PostgreSQL.
type oracle struct {
	t      *testing.T
	server *pgx.Conn
	dir    string
	data   sqlgen.Data
	loaded uint64
	// plant, if set, spoils each node of a plan that it can.
	plant func(*plan.Node)
}

func newOracle(t *testing.T) *oracle {
	o, stride := &oracle{t: t, server: postgres.ConnectFrom(t, 18), dir: t.TempDir()}, delta.Stride
	t.Cleanup(func() { delta.Stride = stride })
	_, err := o.server.Exec(t.Context(), sqlgen.Schema())
	must(t, err)
	return o
}

func TestGeneratedQueriesAgreeWithPostgreSQL(t *testing.T) {
	const mostFailures = 20
	o, agreed, filled, failed := newOracle(t), 0, 0, 0
	for seed := *firstSeed; agreed+failed < *queries && failed < mostFailures; seed++ {
		switch rows, err := o.compare(seed); {
		case errors.Is(err, errNoAnswer):
		case err != nil:
			failed++
			t.Errorf("-first-seed %d -queries 1\n%v", seed, err)
		default:
			if agreed, filled = agreed+1, filled+min(rows, 1); agreed%5000 == 0 {
				t.Logf("%d have agreed, up to seed %d", agreed, seed)
			}
		}
	}
	t.Logf("%d queries agreed, of which %d had rows", agreed, filled)
}

func TestTheComparisonCatchesPlantedFaults(t *testing.T) {
	o := newOracle(t)
	for name, plant := range map[string]func(*plan.Node){
		"a full join drops the right rows that have no partner": spoil(func(j *plan.JoinChanges) {
			if j.Kind == plan.FullJoin {
				j.Kind = plan.LeftJoin
			}
		}),
		"a join ignores its condition": spoil(func(j *plan.JoinChanges) { j.Condition = nil }),
		"null keys match": spoil(func(j *plan.JoinChanges) {
			for i := range j.Keys {
				j.Keys[i].NullsMatch = true
			}
		}),
		"an aggregate ignores DISTINCT": spoil(func(g *plan.GroupChanges) {
			for i := range g.Fields {
				g.Fields[i].Distinct = nil
			}
		}),
		"a limit cuts through ties": spoil(func(t *plan.TopChanges) { t.Numbering = plan.RowNumber }),
		"a frame ends before the peers": spoil(func(o *plan.OverChanges) {
			for i := range o.Calls {
				o.Calls[i].Frame.To.Peers = false
			}
		}),
	} {
		o.plant = plant
		caught := false
		for seed := uint64(0); seed < 5000 && !caught; seed++ {
			_, err := o.compare(seed)
			caught = errors.Is(err, errOtherRows)
		}
		if !caught {
			t.Errorf("nothing shows that %s", name)
		}
	}
}

func spoil[Op plan.Op](change func(*Op)) func(*plan.Node) {
	return func(n *plan.Node) {
		if op, ok := n.Op.(Op); ok {
			change(&op)
			n.Op = op
		}
	}
}

var (
	errNoAnswer  = errors.New("there is nothing to compare")
	errOtherRows = errors.New("the rows differ")
)

// compare runs one query in both, and returns how many rows they agree on.
func (o *oracle) compare(seed uint64) (rows int, err error) {
	q := sqlgen.NewQuery(seed)
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("panic: %v", p)
		}
		if err != nil {
			err = fmt.Errorf("%s\n%w", q.Job, err)
		}
	}()
	job, asked, err := o.compile(q)
	if err != nil {
		return 0, err
	}
	want, theirs := o.ask(seed, q)
	if errors.Is(theirs, errNoAnswer) || theirs != nil && !q.MayFail {
		return 0, theirs
	} else if theirs == nil && len(want) == 0 && seed%3 > 0 { // many have no rows, which shows less
		return 0, errNoAnswer
	}
	answers, ours := o.run(seed, q, job, asked)
	switch {
	case theirs != nil && ours != nil && strings.Contains(ours.Error(), theirs.Error()):
		return 0, nil
	case theirs != nil && ours == nil && !slices.ContainsFunc(answers, answered.hasRows): // it works out constants even for no rows
		return 0, errNoAnswer
	case theirs != nil || ours != nil:
		return 0, fmt.Errorf("PostgreSQL's error is %q, and Levada's %q", fmt.Sprint(theirs), fmt.Sprint(ours))
	}
	want = normalized(want, q)
	for _, a := range answers {
		if got := normalized(a.rows, q); q.Ordered && !slices.Equal(want, got) {
			return 0, fmt.Errorf("%w: PostgreSQL has %.600s, and Levada %.600s", errOtherRows, fmt.Sprint(want), fmt.Sprint(got))
		} else if !slices.Equal(want, got) {
			return 0, fmt.Errorf("%w: only PostgreSQL has %.600s, and only Levada's %s %.600s", errOtherRows, without(want, got), a.by, without(got, want))
		}
	}
	return len(want), nil
}

// compile gives an Answer only for a query that is Ordered.
func (o *oracle) compile(q sqlgen.Query) (*plan.Job, *Answer, error) {
	c, err := newCompiler(syntax.NewFile("job.sql", q.Job), false, nil)
	must(o.t, err)
	c.plan.App = memrun.App
	if c.compile(); o.plant != nil {
		describe := c.plan.Explain()
		for _, n := range c.plan.Nodes {
			o.plant(n)
		}
		if c.plan.Explain() == describe {
			return nil, nil, errNoAnswer
		}
	}
	job, err := c.finish()
	return job, c.answer, err
}

// ask returns PostgreSQL's answer.
func (o *oracle) ask(seed uint64, q sqlgen.Query) ([]jsonval.Value, error) {
	const mostRows, notSupported = 2000, "0A000"
	if number := seed/queriesPerData + 1; number != o.loaded {
		o.data, o.loaded = sqlgen.NewData(number), number
		_, err := o.server.Exec(o.t.Context(), o.data.Load)
		must(o.t, err)
	}
	rows, _ := o.server.Query(o.t.Context(), q.Postgres) // its error comes with the rows
	answer, err := pgx.CollectRows(rows, func(row pgx.CollectableRow) (jsonval.Value, error) { return jsonval.Value(row.RawValues()[0]), nil })
	refusal, refused := errors.AsType[*pgconn.PgError](err)
	switch {
	case len(answer) > mostRows || refused && refusal.Code == notSupported:
		return nil, errNoAnswer
	case refused:
		return nil, errors.New(refusal.Message)
	}
	must(o.t, err)
	return answer, nil
}

// run returns Levada's. The seed chooses the partitions and the order of the records, and mostly has the job run meanwhile, with crashes.
func (o *oracle) run(seed uint64, q sqlgen.Query, job *plan.Job, asked *Answer) ([]answered, error) {
	g, err := graph.Of(job.Topology)
	must(o.t, err)
	random := rand.New(rand.NewPCG(seed, 3))
	options, pace := memrun.Options{Partitions: 1 + random.IntN(3), Now: 2e12, Dir: o.dir}, 0
	if random.IntN(4) > 0 {
		options.Chaos, options.Rescales, options.CrashEvery, pace = random, true, 200, 10*random.IntN(4)
		options.Memory, options.CommitInterval = int64(random.IntN(4)/3)*(16<<10), time.Duration(random.IntN(2))*20*time.Millisecond
	}
	delta.Stride = []int{0, 500, 1 << 20}[random.IntN(3)]
	running := memrun.New(g, options)
	defer running.Stop()
	for t, r := range o.data.Shuffled(random, q.Reads) {
		running.Produce(t.Name, -1, record.Record{Key: orNull(r.Key), Value: orNull(r.Value), Time: 1e12 + random.Int64N(5)})
		for n := 0; n < pace && !t.GoesFirst(); n++ {
			running.Act()
		}
	}
	if err := running.Finish(true); err != nil {
		return nil, err
	}
	var answers []answered
	if asked != nil {
		answers = append(answers, answered{"query", o.inOrder(running, job, asked)})
	}
	if slices.Contains(job.SQL.Views, "answer") {
		answers = append(answers, answered{"view", o.rowsOf(running, job, "answer")})
	}
	if slices.ContainsFunc(job.Sinks, func(s plan.Sink) bool { return s.Topic == "written" }) {
		answers = append(answers, answered{"sink", compacted(running.Read("written", 0))})
	}
	if answers == nil {
		return nil, errors.New("the job has no result")
	}
	return answers, job.StandingError(o.t.Context(), query.HostOf(running))
}

// answered is the rows that one of a job's results has.
type answered struct {
	by   string
	rows []jsonval.Value
}

func (a answered) hasRows() bool { return len(a.rows) > 0 }

func (o *oracle) rowsOf(running *memrun.Job, job *plan.Job, table string) (rows []jsonval.Value) {
	for row, err := range streams.Query(query.HostOf(running), job.Tables[table]).All(o.t.Context()) {
		must(o.t, err)
		rows = append(rows, row.Value)
	}
	return rows
}

// compacted returns the values that a topic's reader is left with: the last of each key, and all that have none.
func compacted(entries []memrun.Entry) (rows []jsonval.Value) {
	seen := map[string]bool{}
	for _, e := range slices.Backward(entries) {
		if e.Value != nil && (e.Key == nil || !seen[string(e.Key)]) {
			rows = append(rows, jsonval.Value(e.Value))
		}
		seen[string(e.Key)] = true
	}
	return rows
}

// inOrder returns a query's rows as the command sql prints them.
func (o *oracle) inOrder(running *memrun.Job, job *plan.Job, a *Answer) (rows []jsonval.Value) {
	if a.Table != "" {
		rows = o.rowsOf(running, job, a.Table)
	}
	for _, e := range running.Read(a.Topic, 0) {
		rows = append(rows, jsonval.Value(e.Value))
	}
	places := map[jsonval.Value][]byte{}
	for _, row := range rows {
		place, err := a.Place(row)
		must(o.t, err)
		places[row] = place
	}
	slices.SortFunc(rows, func(x, y jsonval.Value) int { return bytes.Compare(places[x], places[y]) })
	for i, row := range rows {
		values, err := a.Values(row)
		must(o.t, err)
		rows[i] = "{}"
		for n, name := range a.Columns {
			rows[i] = rows[i].With(name, values[n])
		}
	}
	return rows
}

func orNull(text string) []byte {
	if text == "" {
		return nil
	}
	return []byte(text)
}

// normalized returns rows in which only what is chance has been made alike, as is their order unless the query states it.
func normalized(rows []jsonval.Value, q sqlgen.Query) (sorted []jsonval.Value) {
	for _, row := range rows {
		var values []string
		for i, kind := range q.Kinds {
			v := row.Field(fmt.Sprint("c", i))
			if kind != sqlgen.Money && kind != sqlgen.Whole {
				v, _ = v.Canonical()
			}
			values = append(values, string(v))
		}
		sorted = append(sorted, jsonval.Value("["+strings.Join(values, ",")+"]"))
	}
	if !q.Ordered {
		slices.Sort(sorted)
	}
	return sorted
}

// without takes one copy of a row out of all for each that some has.
func without(all, some []jsonval.Value) string {
	all = slices.Clone(all)
	for _, row := range some {
		if i := slices.Index(all, row); i >= 0 {
			all = slices.Delete(all, i, i+1)
		}
	}
	return fmt.Sprint(all)
}

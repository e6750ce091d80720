package plan

import (
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/levada-streams/levada/internal/lang/aggregate"
	"github.com/levada-streams/levada/internal/lang/expression"
	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/query"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/plan/delta"
	"github.com/levada-streams/levada/partitions/memrun"
	"github.com/levada-streams/levada/streams"
)

// The tests of operators on changes hold them to plain computation on the rows that are left in the end.

var trials = flag.Int("trials", 6, "how many seeds each comparison with plain computation runs")

// item is an input row. Its numbers are small, so that many rows are equal. K and V may be null.
type item struct {
	K *int `json:"k"`
	V *int `json:"v"`
	W int  `json:"w"`
}

func randomItem(random *rand.Rand) item {
	maybe := func(n int) *int {
		if random.IntN(8) == 0 {
			return nil
		}
		return new(random.IntN(n))
	}
	return item{maybe(4), maybe(9), random.IntN(3)}
}

func jsonOf(v any) string {
	text, _ := json.Marshal(v)
	return string(text)
}

func expr(text string) Expr {
	e, err := expression.Compile(text, expression.Key, expression.Value, expression.Left, expression.Right)
	if err != nil {
		panic(err)
	}
	return e
}

// trial is a job on the tables a and b and the stream s.
type trial struct {
	Plan
	t       *testing.T
	random  *rand.Rand
	a, b, s *Node
	// views has what each should hold, given the rows of each source.
	views map[string]func(rows map[*Node][]item) []any

	job *Job
	run *memrun.Job
}

func newTrial(t *testing.T, seed uint64) *trial {
	tr := &trial{Plan: Plan{App: memrun.App}, t: t, random: rand.New(rand.NewPCG(seed, 19)), views: map[string]func(map[*Node][]item) []any{}}
	scan := func(name string, as Shape) *Node {
		n := Node{Op: &Scan{Source: Source{Name: name, Topics: []string{name}, Table: as == IsTable, Encoding: DefaultEncoding}, As: as}}
		if as == IsTable {
			n.Store = NewStore(name, "")
		}
		return tr.Add(n)
	}
	tr.a, tr.b, tr.s = scan("a", IsTable), scan("b", IsTable), scan("s", IsStream)
	return tr
}

func (tr *trial) then(op Op, inputs ...*Node) *Node { return tr.Add(Node{Op: op, Inputs: inputs}) }

func (tr *trial) named(name string, op Op, inputs ...*Node) *Node {
	return tr.Add(Node{Op: op, Inputs: inputs, Name: name, Label: name, Store: NewStore(name, "")})
}

func (tr *trial) keeping(op Op, inputs ...*Node) *Node {
	return tr.named(fmt.Sprint("step", len(tr.Nodes)), op, inputs...)
}

// expect adds a view of n, and returns it.
func (tr *trial) expect(name string, n *Node, want func(map[*Node][]item) []any) *Node {
	tr.views[name] = want
	return tr.named(name, View{}, n)
}

func (tr *trial) start(options memrun.Options) {
	tr.t.Helper()
	tr.run = memrun.New(tr.graph(), options)
	tr.t.Cleanup(tr.run.Stop)
}

func (tr *trial) graph() *graph.Graph {
	tr.t.Helper()
	var err error
	if tr.job, err = tr.Lower(); err != nil {
		tr.t.Fatal(err)
	}
	g, _ := graph.Of(tr.job.Topology)
	return g
}

func (tr *trial) finish() {
	tr.t.Helper()
	if err := tr.run.Finish(false); err != nil {
		tr.t.Fatal(err)
	}
}

func (tr *trial) put(topic, key, value string) {
	r := record.Record{Key: []byte(key), Time: 1000}
	if value != "" {
		r.Value = []byte(value)
	}
	tr.run.Produce(topic, -1, r)
}

// rows returns those of a table, sorted.
func (tr *trial) rows(name string) (rows []string) {
	tr.t.Helper()
	for r, err := range streams.Query(query.HostOf(tr.run), tr.job.Tables[name]).All(tr.t.Context()) {
		if err != nil {
			tr.t.Fatal(err)
		}
		rows = append(rows, string(r.Value))
	}
	slices.Sort(rows)
	return rows
}

func (tr *trial) check(name string, want ...string) {
	tr.t.Helper()
	slices.Sort(want)
	if diff := cmp.Diff(want, tr.rows(name)); diff != "" {
		tr.t.Errorf("%s (-want +got):\n%s", name, diff)
	}
}

// eachTrial runs the job that build makes, on seeded changes: at once, or live with crashes, little memory and short strides.
// It compares the views half way, and at the end.
func eachTrial(t *testing.T, build func(*trial)) {
	defer func(usual int) { delta.Stride = usual }(delta.Stride)
	for seed := range uint64(*trials) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			tr, live := newTrial(t, seed), seed%3 > 0
			random, options := tr.random, memrun.Options{Partitions: 1 + tr.random.IntN(3), Now: 1e9, Dir: t.TempDir()}
			if build(tr); live {
				options.Chaos, options.CrashEvery, options.Memory = random, 300, int64(seed%3-1)*(32<<10)
				options.CommitInterval = time.Duration(random.IntN(2)) * 50 * time.Millisecond
			}
			delta.Stride = []int{0, 300, 1 << 20}[random.IntN(3)]
			tr.start(options)
			byKey := map[*Node]map[string]item{tr.a: {}, tr.b: {}, tr.s: {}}
			for i := range 160 {
				source := []*Node{tr.a, tr.a, tr.b, tr.s}[random.IntN(4)]
				key, row, topic := fmt.Sprint(random.IntN(24)), randomItem(random), source.Op.(*Scan).Name
				if source == tr.s {
					key = fmt.Sprint(i)
				}
				if byKey[source][key] = row; source != tr.s && random.IntN(4) == 0 {
					delete(byKey[source], key)
					tr.put(topic, key, "")
				} else {
					tr.put(topic, key, jsonOf(row))
				}
				for n := 0; live && n < 12; n++ {
					tr.run.Act()
				}
				if i%80 == 79 {
					tr.compare(byKey)
				}
			}
		})
	}
}

func (tr *trial) compare(byKey map[*Node]map[string]item) {
	tr.t.Helper()
	tr.finish()
	rows := map[*Node][]item{}
	for source, items := range byKey {
		for _, row := range items {
			rows[source] = append(rows[source], row)
		}
	}
	for name, view := range tr.views {
		var want []string
		for _, row := range view(rows) {
			want = append(want, jsonOf(row))
		}
		tr.check(name, want...)
	}
}

func TestStatelessStepsFollowChanges(t *testing.T) {
	eachTrial(t, func(tr *trial) {
		kept := tr.then(Filter{expr("value.w > 0")}, tr.then(ToChanges{}, tr.a))
		spread := tr.then(Unnest{expr("1..value.w")}, kept)
		constant := tr.keeping(Values{[]Expr{expr("1"), expr("1"), expr("nil")}})
		all := tr.then(Union{}, spread, tr.then(Project{expr("value.v")}, tr.then(ToChanges{}, tr.s)), constant)
		tr.expect("all", all, func(rows map[*Node][]item) []any {
			want := []any{1, 1, nil}
			for _, r := range rows[tr.a] {
				want = append(want, []any{1, 2}[:r.W]...)
			}
			for _, r := range rows[tr.s] {
				want = append(want, r.V)
			}
			return want
		})
	})
}

func TestConstantRowsNeedNoTopic(t *testing.T) {
	for seed := range uint64(20) {
		tr := &trial{t: t, Plan: Plan{App: memrun.App}}
		tr.named("v", View{}, tr.keeping(Values{[]Expr{expr("[1]"), expr("[2]")}}))
		tr.start(memrun.Options{Partitions: 3, Dir: t.TempDir(), Chaos: rand.New(rand.NewPCG(seed, 0)), Rescales: true, CrashEvery: 30})
		tr.finish()
		tr.run.Crash(true)
		tr.finish()
		tr.check("v", "[1]", "[2]")
	}
}

func TestAViewByKeyShowsTheRowThatIsLeft(t *testing.T) {
	eachTrial(t, func(tr *trial) {
		// The join moves a row from task to task, so its key's changes come from several.
		keyed := tr.then(ToChanges{expr("{id: key, k: value.k, w: value.w}")}, tr.a)
		moved := tr.keeping(JoinChanges{Kind: MarkJoin, Keys: []JoinKey{{Left: expr("value.k"), Right: expr("value.k")}}, Value: expr("left")}, keyed, tr.b)
		view := tr.named("keyed", View{Key: expr("value.id")}, moved)
		tr.expect("again", tr.then(ToChanges{expr("[value.k, value.w]")}, view), func(rows map[*Node][]item) (want []any) {
			for _, r := range rows[tr.a] {
				want = append(want, []any{r.K, r.W})
			}
			return want
		})
	})
}

func TestWindowsBecomeChanges(t *testing.T) {
	for _, final := range []bool{false, true} {
		tr, windows := newTrial(t, 0), streams.Tumbling(time.Second)
		if final {
			windows = windows.Final()
		}
		count := Fields{{Name: "n", Function: aggregate.Count, Of: expr("true")}}
		table := tr.named("w", Aggregate{Fields: count, Window: &Window{Windows: windows, Final: final}}, tr.s)
		tr.named("table", View{}, tr.then(ToChanges{expr("[key, value.window_start, value.n]")}, table))
		tr.named("results", View{}, tr.then(ToChanges{expr("[key, value.window_start, value.n]")}, tr.then(Results{}, table)))
		tr.start(memrun.Options{Partitions: 1, Now: 1e9, Dir: t.TempDir()})
		for _, at := range []int64{100, 200, 1100, 5000, 300} { // the last corrects a window that has closed
			tr.run.Produce("s", 0, record.Record{Key: []byte("x"), Value: []byte("1"), Time: at})
			tr.finish()
		}
		if err := tr.run.Finish(true); err != nil {
			t.Fatal(err)
		}
		tr.check("table", `["x",0,3]`, `["x",1000,1]`, `["x",5000,1]`)
		tr.check("results", tr.rows("table")...)
	}
}

func TestAnErrorStandsUntilItsRowIsTakenBack(t *testing.T) {
	tr := newTrial(t, 0)
	divided := tr.Add(Node{Op: ToChanges{expr("{n: 6 % value}")}, Inputs: []*Node{tr.a}, Label: "divide"})
	total := tr.keeping(GroupChanges{Fields: Fields{{Name: "n", Function: aggregate.Total, Of: expr("value.n")}}, Value: expr("value.n")}, divided)
	tr.named("errors", Errors{}, tr.named("v", View{}, total))
	tr.start(memrun.Options{Partitions: 3, Now: 1e9, Dir: t.TempDir()})
	tr.finish()
	tr.check("v", "null")

	tr.put("a", "x", "4")
	tr.put("a", "y", "0")
	tr.put("a", "z", "0")
	tr.finish()
	tr.check("v")
	if got := tr.rows("errors"); len(got) != 1 || !strings.Contains(got[0], "zero") || !strings.HasSuffix(got[0], `"step":"divide","rows":2}`) {
		t.Errorf("the errors are %v", got)
	}

	tr.put("a", "y", "5")
	tr.put("a", "z", "")
	tr.finish()
	tr.check("v", "3")
	tr.check("errors")
}

func TestLongRowsAndKeys(t *testing.T) {
	tr := newTrial(t, 0)
	joined := tr.keeping(JoinChanges{Keys: []JoinKey{{Left: expr("value"), Right: expr("value")}}, Value: expr("left")}, tr.a, tr.b)
	grouped := tr.keeping(GroupChanges{By: expr("[value]"), Value: expr("key[0]")}, joined)
	tr.named("plain", View{}, joined)
	tr.named("keyed", View{Key: expr("value")}, grouped)
	tr.named("errors", Errors{}, tr.named("sorted", View{}, tr.keeping(TopChanges{Order: []Sort{{By: expr("value")}}, Limit: 1}, tr.a)))
	tr.start(memrun.Options{Partitions: 2, Now: 1e9, Dir: t.TempDir()})
	first, second := jsonOf(strings.Repeat("x", 600_000)), jsonOf(strings.Repeat("x", 600_001))
	tr.put("a", "1", first)
	tr.put("a", "1", second)
	tr.put("a", "2", second)
	tr.put("b", "1", second)
	tr.finish()
	tr.check("plain", second, second)
	tr.check("keyed", second)
	tr.check("errors", `{"error":"a row's sort key has 600005 bytes, and the limit is 30000","step":"step7","rows":2}`)
}

func TestChangedStepsAreRefusedOnStoredState(t *testing.T) {
	build := func(keep, by string, limit int64) *trial {
		tr := newTrial(t, 0)
		tr.named("v", View{}, tr.named("top", TopChanges{Order: []Sort{{By: expr(by)}}, Limit: limit}, tr.then(Filter{expr(keep)}, tr.s)))
		return tr
	}
	for next, refused := range map[*trial]bool{
		build("value.w>0", "value[ 'v' ]", 2): false,
		build("value.w > 1", "value.v", 2):    true,
		build("value.w > 0", "value.k", 2):    true,
		build("value.w > 0", "value.v", 3):    true,
	} {
		tr := build("value.w > 0", "value.v", 2)
		tr.start(memrun.Options{Partitions: 1, Now: 1e9, Dir: t.TempDir()})
		tr.finish()
		tr.run.Upgrade(next.graph())
		if err := tr.run.Finish(false); (err != nil) != refused {
			t.Errorf("%sgave %v", next.Explain(), err)
		}
	}
}

func TestExplainSaysWhichStateGrows(t *testing.T) {
	tr := newTrial(t, 0)
	top := tr.named("top", TopChanges{Order: []Sort{{By: expr("value.v"), Descending: true}}, Limit: 3}, tr.s)
	joined := tr.named("join", JoinChanges{Kind: LeftJoin, Keys: []JoinKey{{Left: expr("value.k"), Right: expr("value.k")}}, Value: expr("right")}, top, tr.a)
	tr.named("count", GroupChanges{Fields: Fields{{Name: "n", Function: aggregate.Count, Of: expr("true")}}, Value: expr("value")}, joined)
	_, got, _ := strings.Cut(tr.Explain(), "4. ")
	if diff := cmp.Diff(`top: rows with row_number from 1 to 3 ordered by value.v descending, in one task
   from 3, gives a stream of changes, keeps the rows up to the limit
5. join: left join on value.k = value.k as right
   from 4 and 1, gives a stream of changes, keeps state without bound: every row of both sides
6. count: aggregate {n = count: true} of all rows, in one task as value
   from 5, gives a stream of changes, keeps one row
`, got); diff != "" {
		t.Error(diff)
	}
}

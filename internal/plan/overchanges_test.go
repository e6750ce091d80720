package plan

import (
	"fmt"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/levada-streams/levada/internal/lang/aggregate"
	"github.com/levada-streams/levada/internal/lang/expression"
	"github.com/levada-streams/levada/internal/lang/jsonval"
	"github.com/levada-streams/levada/partitions/memrun"
)

// numberOf returns that of the i-th of some rows, which are sorted by descendingV.
func numberOf(numbering Numbering, rows []item, i int) int {
	ties := func(r item) bool { return descendingV(r, rows[i]) == 0 }
	switch numbering {
	case Rank:
		return slices.IndexFunc(rows, ties) + 1
	case DenseRank:
		return len(groupsOf(rows[:i+1], func(r item) any { return r.V }))
	default:
		return i + 1
	}
}

// eachSorted visits the rows in the order of descendingV within each K. Since ties are settled by chance, no result may show a W.
func eachSorted(rows []item, visit func(partition []item, i int)) {
	for _, partition := range groupsOf(rows, byK) {
		slices.SortFunc(partition, descendingV)
		for i := range partition {
			visit(partition, i)
		}
	}
}

func TestTopAgreesWithSorting(t *testing.T) {
	eachTrial(t, func(tr *trial) {
		for _, source := range []*Node{tr.a, tr.s} {
			for _, numbering := range []Numbering{RowNumber, Rank, DenseRank} {
				offset, limit := tr.random.IntN(3), tr.random.IntN(6)-1
				top := TopChanges{Per: expr("[value.k]"), Order: sortDescendingV, Numbering: numbering, Offset: int64(offset), Limit: int64(limit)}
				if top.Value = expr("[left.k, left.v, right]"); limit == NoLimit {
					top.Value = expr("[left.k, left.v]")
				}
				tr.expect(fmt.Sprint(numbering, "-", len(tr.Nodes)), tr.keeping(top, source), func(rows map[*Node][]item) (want []any) {
					eachSorted(rows[source], func(partition []item, i int) {
						if n := numberOf(numbering, partition, i); n > offset && limit == NoLimit {
							want = append(want, []any{partition[i].K, partition[i].V})
						} else if n > offset && n <= offset+limit {
							want = append(want, []any{partition[i].K, partition[i].V, n})
						}
					})
					return want
				})
			}
		}
	})
}

// randomBound returns a bound, and the function that tells whether the j-th row lies before it for the i-th (-1), at it, or after.
func (tr *trial) randomBound(byRows bool) (Bound, func(rows []item, i, j int) int) {
	switch by := tr.random.IntN(7) - 3; {
	case tr.random.IntN(4) == 0:
		return Bound{Unbounded: true}, func([]item, int, int) int { return 0 }
	case byRows:
		return Bound{Rows: int64(by)}, func(_ []item, i, j int) int { return j - i - by }
	case by == 0:
		return Bound{Peers: true}, func(rows []item, i, j int) int { return descendingV(rows[j], rows[i]) }
	default:
		return Bound{Range: expr(fmt.Sprintf("value.v == nil ? nil : value.v - (%d)", by))}, func(rows []item, i, j int) int {
			if rows[i].V == nil {
				return descendingV(rows[j], rows[i])
			}
			return descendingV(rows[j], item{V: new(*rows[i].V - by)})
		}
	}
}

// randomCall returns a call, and the function that gives its result for the i-th of some sorted rows.
func (tr *trial) randomCall(name string) (Call, func(rows []item, i int) any) {
	if numbering := Numbering(1 + tr.random.IntN(12)); numbering <= DenseRank {
		return Call{Field: Field{Name: name}, Numbering: numbering}, func(rows []item, i int) any { return numberOf(numbering, rows, i) }
	}
	function := []aggregate.Function{aggregate.Total, aggregate.Min, aggregate.Collect, aggregate.First, aggregate.Last}[tr.random.IntN(5)]
	byRows := tr.random.IntN(2) == 0
	from, afterFrom := tr.randomBound(byRows)
	to, afterTo := tr.randomBound(byRows)
	return Call{Field: Field{Name: name, Function: function, Of: expr("value.v")}, Frame: Frame{from, to}, Default: expr("[value.v]")}, func(rows []item, i int) any {
		var frame []item
		for j, r := range rows {
			if afterFrom(rows, i, j) >= 0 && afterTo(rows, i, j) <= 0 {
				frame = append(frame, r)
			}
		}
		switch {
		case function == aggregate.Total:
			return folded(valuesOf(frame), plus)
		case function == aggregate.Min:
			return folded(valuesOf(frame), least)
		case function == aggregate.Collect:
			return append([]int{}, valuesOf(frame)...)
		case frame == nil:
			return []any{rows[i].V}
		case function == aggregate.First:
			return frame[0].V
		}
		return frame[len(frame)-1].V
	}
}

func TestWindowFunctionsAgreeWithTheirDefinitions(t *testing.T) {
	eachTrial(t, func(tr *trial) {
		for n := range 16 {
			over := OverChanges{Per: expr("[value.k]"), Order: sortDescendingV, Value: expr("[left.k, left.v, right.a, right.b]")}
			a, resultA := tr.randomCall("a")
			b, resultB := tr.randomCall("b")
			if over.Calls = []Call{a, b}; n%2 == 0 { // one call may hide that another ends a walk too soon
				over.Calls, resultB = over.Calls[:1], func([]item, int) any { return nil }
			}
			name := fmt.Sprint("over", n)
			tr.t.Log(name, over)
			tr.expect(name, tr.keeping(over, tr.a), func(rows map[*Node][]item) (want []any) {
				eachSorted(rows[tr.a], func(partition []item, i int) {
					want = append(want, []any{partition[i].K, partition[i].V, resultA(partition, i), resultB(partition, i)})
				})
				return want
			})
		}
	})
}

// counted counts how often an expression runs.
type counted struct {
	Expr
	runs *atomic.Int64
}

func (c counted) Eval(s expression.Scope) (jsonval.Value, error) {
	c.runs.Add(1)
	return c.Expr.Eval(s)
}

func TestWorkForARowDoesNotGrowWithItsPartition(t *testing.T) {
	tr, runs := newTrial(t, 0), new(atomic.Int64)
	v, row := counted{expr("value"), runs}, counted{expr("[left, right]"), runs}
	total := func(from, to Bound) Op {
		return OverChanges{Order: []Sort{{By: v}}, Value: row, Calls: []Call{{Field: Field{Name: "n", Function: aggregate.Total, Of: v}, Frame: Frame{from, to}}}}
	}
	for _, op := range []Op{
		total(Bound{Unbounded: true}, Bound{Peers: true}),
		total(Bound{Rows: -500}, Bound{}),
		total(Bound{Range: expr("value - 500")}, Bound{Peers: true}),
		TopChanges{Order: []Sort{{By: v, Descending: true}}, Limit: 3, Value: row},
		TopChanges{Order: []Sort{{By: counted{expr("1"), runs}}}, Numbering: Rank, Limit: 1, Value: row},
		GroupChanges{Fields: Fields{{Name: "n", Function: aggregate.Median, Of: v}}, Value: v},
	} {
		tr.keeping(op, tr.a)
	}
	tr.start(memrun.Options{Partitions: 1, Now: 1e9, Dir: t.TempDir()})
	for i := range 2000 {
		tr.put("a", fmt.Sprint(i), fmt.Sprint(i))
	}
	tr.finish()
	runs.Store(0)
	tr.put("a", "last", "2000")
	if tr.finish(); runs.Load() == 0 || runs.Load() > 40 {
		t.Errorf("one row more ran %d expressions", runs.Load())
	}
}

func TestRowsThatCannotMakeATopDoNotReachIt(t *testing.T) {
	tr, runs := newTrial(t, 0), new(atomic.Int64)
	top := TopChanges{Order: []Sort{{By: counted{expr("value"), runs}}}, Offset: 1, Limit: 2}
	tr.named("least", View{}, tr.keeping(top, tr.s))
	tr.start(memrun.Options{Partitions: 1, Now: 1e9, Dir: t.TempDir()})
	const rows = 1000
	for i := range rows {
		tr.put("s", "k", fmt.Sprint(10+i))
	}
	tr.put("s", "k", "10")
	if tr.finish(); runs.Load() > rows+20 { // each is sorted again where it arrives
		t.Errorf("%d rows were sorted %d times", rows, runs.Load())
	}
	if got := tr.rows("least"); !slices.Equal(got, []string{"10", "11"}) {
		t.Errorf("the view has %v", got)
	}
}

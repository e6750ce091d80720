package plan

import (
	"fmt"
	"slices"
	"testing"

	"github.com/levada-streams/levada/internal/lang/aggregate"
	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/partitions/memrun"
)

// joined is a join by nested loops. meets returns nil for null.
func joined(kind JoinKind, lefts, rights []item, meets func(l, r item) *bool) (rows []any) {
	found := make([]bool, len(rights))
	for _, l := range lefts {
		mark := new(false)
		for i, r := range rights {
			if verdict := meets(l, r); verdict == nil && mark != nil && !*mark {
				mark = nil
			} else if verdict != nil && *verdict {
				if mark, found[i] = verdict, true; kind <= FullJoin {
					rows = append(rows, []any{l, r})
				}
			}
		}
		matched := mark != nil && *mark
		if kind == MarkJoin {
			rows = append(rows, []any{l, mark})
		} else if matched && kind == SemiJoin || !matched && slices.Contains([]JoinKind{LeftJoin, FullJoin, AntiJoin}, kind) {
			rows = append(rows, []any{l, nil})
		}
	}
	for i, r := range rights {
		if !found[i] && (kind == RightJoin || kind == FullJoin) {
			rows = append(rows, []any{nil, r})
		}
	}
	return rows
}

func TestJoinsAgreeWithNestedLoops(t *testing.T) {
	eachTrial(t, func(tr *trial) {
		for kind := range MarkJoin + 1 {
			sources := []*Node{tr.a, tr.b, tr.s}
			left, right := sources[tr.random.IntN(3)], sources[tr.random.IntN(3)]
			keyed, nullsMatch, conditional := tr.random.IntN(4) > 0, tr.random.IntN(2) == 0, tr.random.IntN(2) == 0
			j := JoinChanges{Kind: kind, Value: expr("[left, right]")}
			if keyed {
				j.Keys = []JoinKey{{Left: expr("value.k"), Right: expr("value.k"), NullsMatch: nullsMatch}, {Left: expr("value.w"), Right: expr("value.w")}}
			}
			if conditional {
				j.Condition = expr("left.v == nil || right.v == nil ? nil : left.v > right.v + 2")
			}
			tr.expect(kind.String(), tr.keeping(j, left, right), func(rows map[*Node][]item) []any {
				return joined(kind, rows[left], rows[right], func(l, r item) *bool {
					switch {
					case keyed && (jsonOf(l.K) != jsonOf(r.K) || l.W != r.W || l.K == nil && !nullsMatch):
						return new(false)
					case conditional && (l.V == nil || r.V == nil):
						return nil
					}
					return new(!conditional || *l.V > *r.V+2)
				})
			})
		}
	})
}

func TestAnInnerJoinOfStreamsIsAStreamThatSkipsOnlyThePairThatFails(t *testing.T) {
	tr := newTrial(t, 0)
	tr.Skip = true
	pairs := tr.keeping(JoinChanges{Value: expr("left % right")}, tr.s, tr.s)
	if tr.named("v", View{}, pairs); pairs.Shape != IsStream {
		t.Fatalf("it gives a %v", pairs.Shape)
	}
	tr.start(memrun.Options{Partitions: 1, Now: 1e9, Dir: t.TempDir()})
	for _, value := range []string{"0", "5", "3"} {
		tr.put("s", value, value)
	}
	tr.finish()
	tr.check("v", "0", "0", "0", "0", "2", "3")
}

func TestAKeyWithManyPartnersTakesManyCommits(t *testing.T) {
	const partners = 20_000
	tr := newTrial(t, 0)
	pairs := tr.keeping(JoinChanges{Value: expr("[left, right]")}, tr.a, tr.s)
	tr.named("v", View{}, tr.keeping(GroupChanges{Fields: Fields{{Name: "n", Function: aggregate.Count, Of: expr("true")}}, Value: expr("value.n")}, pairs))
	tr.start(memrun.Options{Partitions: 1, Now: 1e9, Dir: t.TempDir(), Memory: 256 << 10})
	for i := range partners {
		tr.put("s", "", fmt.Sprint(min(i, partners/2))) // half of them are copies of one
	}
	tr.finish()
	tr.put("a", "x", "1")
	tr.finish()
	tr.check("v", fmt.Sprint(partners))
	// Each run starts the tasks anew.
	if commits := tr.run.Statuses()[graph.TaskID{Stage: pairs.Name + "-left:shuffled"}].Counters[graph.Commits]; commits < 5 {
		t.Errorf("the pairs came in %d commits", commits)
	}
}

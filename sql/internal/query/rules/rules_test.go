package rules

import (
	"flag"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/levada-streams/levada/internal/plan"
	"github.com/levada-streams/levada/sql/internal/query/algebra"
	"github.com/levada-streams/levada/sql/internal/query/bind"
	"github.com/levada-streams/levada/sql/internal/scalar"
	"github.com/levada-streams/levada/sql/internal/syntax"
)

var update = flag.Bool("update", false, "rewrite the trees in testdata")

// relations are a, b and c. Each has the columns id, k, v and at after its own name, as in ak. Only a has a key and a watermark.
func relations() (all []*algebra.Relation) {
	for _, name := range []string{"a", "b", "c"} {
		all = append(all, &algebra.Relation{Name: name, Node: &plan.Node{Rows: plan.Rows{Shape: plan.IsStream}}, Columns: []algebra.Attribute{
			{Name: name + "id", Type: scalar.Integer}, {Name: name + "k", Type: scalar.Integer},
			{Name: name + "v", Type: scalar.Integer}, {Name: name + "at", Type: scalar.Timestamp},
		}})
	}
	all[0].Key, all[0].Keyed, all[0].Time = []int{0}, true, &algebra.EventTime{Column: 3}
	return all
}

// Each rule has a file in testdata, with queries and the trees that it makes of them, after any rules that it builds on.
func TestEachRule(t *testing.T) {
	pruned := func(_ *algebra.IDs, r *rel) *rel { return prune(r, r.Has) }
	for name, rules := range map[string][]rule{
		"inline":      {func(_ *algebra.IDs, r *rel) *rel { return inlineShared(r) }},
		"prune":       {pruned},
		"fuse":        {fuseProjections},
		"pushfilters": {pushFilters},
		"factors":     {pushFilters},
		"orderjoins":  {pushFilters, orderJoins},
		"decorrelate": {decorrelate},
		"lift":        {decorrelate},
		"domain":      {decorrelate},
		"marks":       {keyMarks},
		"tops":        {pushFilters, findTops},
		"dropgroups":  {dropGroups},
		"windows":     {placeWindows},
	} {
		t.Run(name, func(t *testing.T) {
			path := "testdata/" + name + ".txt"
			want, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			var cases []string
			for text := range strings.SplitSeq(string(want), "\n\n") {
				query, _, _ := strings.Cut(text, "\n")
				cases = append(cases, query+"\n"+rewritten(t, query, rules))
			}
			if got := strings.Join(cases, "\n"); *update {
				if err := os.WriteFile(path, []byte(got), 0o600); err != nil {
					t.Fatal(err)
				}
			} else if diff := cmp.Diff(string(want), got); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}

func rewritten(t *testing.T, query string, rules []rule) string {
	t.Helper()
	text, err := syntax.ParseQuery(query)
	if err != nil {
		t.Fatal(err)
	}
	ids := new(algebra.IDs)
	bound, err := (&bind.Binder{IDs: ids, Relations: relations()}).Bind(text.Select)
	if err != nil {
		t.Fatal(query, err)
	}
	r := bound.Rel
	for _, apply := range rules {
		r = apply(ids, r)
	}
	return r.String()
}

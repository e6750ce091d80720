package bind

import (
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/levada-streams/levada/sql/internal/scalar"
)

func TestTheManualListsEveryFunctionAndNoOther(t *testing.T) {
	page, err := os.ReadFile("../../../../docs/reference/sql.md")
	if err != nil {
		t.Fatal(err)
	}
	subjects := scalar.Functions()
	subjects["Aggregates"] = slices.Sorted(maps.Keys(aggregates))
	subjects["With `OVER`"] = slices.Sorted(maps.Keys(windowFunctions))
	subjects["With `OVER`"] = slices.DeleteFunc(subjects["With `OVER`"], func(name string) bool { return name == "nth_value" }) // known only to be refused
	var want []string
	for _, title := range slices.Sorted(maps.Keys(subjects)) {
		want = append(want, "| "+title+" | `"+strings.ReplaceAll(strings.Join(subjects[title], "` `"), "|", `\|`)+"` |")
	}
	_, table, _ := strings.Cut(string(page), "| Subject | Functions and operators |\n|---|---|\n")
	table, _, _ = strings.Cut(table, "\n\n")
	if diff := cmp.Diff(want, strings.Split(table, "\n")); diff != "" {
		t.Errorf("the table differs from the code:\n%s\nIt should be:\n%s", diff, strings.Join(want, "\n"))
	}
}

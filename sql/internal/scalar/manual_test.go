package scalar

import (
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
)

func TestTheManualListsTheFunctions(t *testing.T) {
	page, err := os.ReadFile("../../../docs/sql-reference.md")
	check(t, err)
	var want string
	lists := Functions()
	for _, title := range slices.Sorted(maps.Keys(lists)) {
		want += "| " + title + " | `" + strings.ReplaceAll(strings.Join(lists[title], "` `"), "|", `\|`) + "` |\n"
	}
	if !strings.Contains(string(page), want) {
		t.Errorf("the page lacks this table:\n%s", want)
	}
}

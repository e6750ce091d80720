package promise

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// generatedMark ends the part of a page that is written by hand.
const generatedMark = "<!-- The rest is generated from the code: go test ./cli -run TestPromised -update -->\n"

// CheckPage fails the test unless that page of docs has just this text after its mark. With -update it writes the text there.
func CheckPage(t testing.TB, page, text string) {
	t.Helper()
	path := filepath.Join(root(t), "docs", page)
	whole, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	switch head, rest, marked := strings.Cut(string(whole), generatedMark); {
	case !marked:
		t.Errorf("docs/%s lacks the line %s", page, generatedMark)
	case rest == text:
	case *update:
		if err := os.WriteFile(path, []byte(head+generatedMark+text), 0o644); err != nil {
			t.Fatal(err)
		}
	default:
		t.Errorf("docs/%s is stale; run this test with -update. The page (-) and the code (+):\n%s", page, cmp.Diff(rest, text))
	}
}

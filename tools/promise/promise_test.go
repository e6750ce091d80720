package promise

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAListOnlyGrowsAndOnlyOnRequest(t *testing.T) {
	for _, test := range []struct {
		code      string
		update    bool
		complaint string
		after     string
	}{
		{code: "c a", complaint: "<nil>", after: "a\nc\n"},
		{code: "a b c", complaint: "with -update: b", after: "a\nc\n"},
		{code: "a b c", update: true, complaint: "<nil>", after: "a\nb\nc\n"},
		{code: "a", complaint: "put it back: c", after: "a\nc\n"},
		{code: "a c2", update: true, complaint: "put it back: c", after: "a\nc\n"},
	} {
		path := filepath.Join(t.TempDir(), "list")
		must(t, os.WriteFile(path, []byte("a\nc\n"), 0o600))
		complaint := fmt.Sprint(compare(path, strings.Fields(test.code), test.update))
		after, err := os.ReadFile(path)
		must(t, err)
		if !strings.HasSuffix(complaint, test.complaint) || string(after) != test.after {
			t.Errorf("%+v: got %s, and the list %q", test, complaint, after)
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

package layout_test

import (
	"testing"

	"github.com/levada-streams/levada/internal/model/layout"
)

func TestARowThatChangesGroupEndsInTheNewOneWhicheverReportsFirst(t *testing.T) {
	store := queueStores(t).Store("q")
	for i, c := range []struct{ group, says, shown string }{
		{"old", "1", "1"}, {"new", "3", "3"}, {"old", "2", "2"}, {"old", "", "3"}, {"old", "", "3"}, {"new", "", ""},
	} {
		claim := layout.Reference{Key: []byte(c.group)}
		if c.says != "" {
			claim.Value = []byte(c.says)
		}
		if got, err := layout.Claim(store, 0, []byte("row"), claim); string(got) != c.shown || err != nil {
			t.Errorf("report %d shows %q, %v; want %q", i, got, err, c.shown)
		}
	}
}

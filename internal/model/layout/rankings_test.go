package layout_test

import (
	"errors"
	"testing"

	"github.com/levada-streams/levada/internal/model/kv"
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

func TestAScoreThatIsTooLongFailsItsOwnRow(t *testing.T) {
	rankings := layout.NewRankings(queueStores(t).Store("q"), 1)
	row := layout.Reference{Key: make([]byte, kv.MaxKey), Value: []byte("v")}.Append(nil)
	if _, err := rankings.Set(kv.Plain, []byte("g"), []byte("long"), row); !errors.Is(err, kv.ErrTooLarge) {
		t.Errorf("got %v, want that it is too large", err)
	}
}

package layout_test

import (
	"fmt"
	"testing"

	"github.com/levada-streams/levada/internal/model/layout"
)

func TestTalliesOweNoMoreThanThereIsMemoryToStore(t *testing.T) {
	const most = 10
	stored := 0
	ts := &layout.Tallies{
		Size: 640, Advance: 10, Affords: func(n int) bool { return n <= most },
		Store: func(*layout.Tally) error { stored++; return nil },
	}
	for commit := range 2 { // the second finds tallies that have been stored
		for i := range 500 {
			if key := fmt.Append(nil, i); ts.Take(key, 1000, 0) == nil {
				if _, err := ts.Begin(key, 1000, 0, 0); err != nil {
					t.Fatal(err)
				}
			}
		}
		stored = 0
		if err := ts.Settle(); err != nil || stored != most {
			t.Fatalf("commit %d stored %d tallies, want %d: %v", commit, stored, most, err)
		}
	}
}

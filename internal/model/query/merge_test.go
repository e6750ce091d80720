package query

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/levada-streams/levada/internal/model/kv"
)

// tables is a Source with a sorted list of rows for each task. Its questions and pages cross the wire.
type tables struct {
	rows  [][]Row
	given atomic.Int64 // the Size of all rows in its pages
}

func (s *tables) Tasks(context.Context, string) (int, error) { return len(s.rows), nil }

func (s *tables) Ask(_ context.Context, _ string, task int32, q Request) (Page, error) {
	asked, err := ParseQuestion((&Question{Request: q}).Append(nil))
	if err != nil {
		return Page{}, err
	}
	page, err := Answerer(func(_ kv.Reader, q Request) ([]Row, error) {
		rows := slices.Clone(s.rows[task])
		if q.Reverse {
			slices.Reverse(rows)
		}
		rows, _ = q.Cut(slices.DeleteFunc(rows, func(r Row) bool {
			return q.After != nil && (r.Compare(q.After) == 0 || r.Compare(q.After) < 0 != q.Reverse)
		}))
		return rows, nil
	}).Page(nil, asked.Request)
	if err != nil {
		return Page{}, err
	}
	s.given.Add(int64(sizeOf(page.Rows)))
	return ParsePage(page.Append(nil))
}

func rowOf(key, size int) Row {
	return Row{Key: fmt.Appendf(nil, "%05d", key), Value: make([]byte, size)}
}

func withScanMemory(t *testing.T, limit int64) {
	scanMemory.limit = limit
	t.Cleanup(func() {
		if scanMemory.limit = scanBytes; scanMemory.held.Load() != 0 || scanMemory.scans.Load() != 0 {
			t.Errorf("%d bytes and %d scans are still counted", scanMemory.held.Load(), scanMemory.scans.Load())
		}
	})
}

func TestAScanGivesEveryRowInOrderHoweverSmallItsPages(t *testing.T) {
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		withScanMemory(t, 1<<random.IntN(18))
		src, q := &tables{rows: make([][]Row, 1+random.IntN(6))}, Everything()
		q.Reverse, q.Limit = random.IntN(2) == 0, 1+random.IntN(40)
		var want, got []string
		for key := range 60 {
			for task := range src.rows {
				if random.IntN(3) == 0 { // so several tasks may hold one key
					row := rowOf(key, 1<<random.IntN(12))
					src.rows[task], want = append(src.rows[task], row), append(want, string(row.Key))
				}
			}
		}
		if q.Reverse {
			slices.Reverse(want)
		}
		for row, err := range Run(t.Context(), src, "s", q, nil) {
			if err != nil || len(row.Value) == 0 {
				t.Fatalf("seed %d: %q has %d bytes: %v", seed, row.Key, len(row.Value), err)
			}
			got = append(got, string(row.Key))
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Fatalf("seed %d (-want +got):\n%s", seed, diff)
		}
	}
}

func TestAScanStaysInOrderWhenRowsChangeBeforeTheirTurn(t *testing.T) {
	withScanMemory(t, 1)
	src := &tables{rows: [][]Row{{rowOf(2, 1), rowOf(6, 1)}, {rowOf(4, 1), rowOf(8, 1)}}}
	var got []string
	for row, err := range Run(t.Context(), src, "s", Everything(), nil) {
		if err != nil {
			t.Fatal(err)
		}
		got = append(got, string(row.Key))
		src.rows[1] = []Row{rowOf(1, 1), rowOf(3, 1), rowOf(8, 1)}
	}
	if want := []string{"00002", "00003", "00006", "00008"}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestOpenScansShareOneBudgetAndNeverWait(t *testing.T) {
	const limit, scans, tasks = 1 << 20, 100, 16
	for _, size := range []int{100, limit / 4} {
		withScanMemory(t, limit)
		src, value := &tables{rows: make([][]Row, tasks)}, make([]byte, size)
		for key := range 100 * tasks {
			src.rows[key%tasks] = append(src.rows[key%tasks], Row{Key: rowOf(key, 0).Key, Value: value})
		}
		for range scans {
			s := Scan{Source: src}
			defer s.Close()
			if err := s.Begin(t.Context(), Everything()); err != nil {
				t.Fatal(err)
			}
			row, _, err := s.Next(t.Context())
			if err != nil || string(row.Key) != "00000" {
				t.Fatalf("got %q, %v", row.Key, err)
			}
			src.given.Add(-int64(row.Size()))
		}
		if held := src.given.Load(); held > 2*limit {
			t.Errorf("scans of rows of %d bytes were sent %d more than they have given", size, held)
		}
	}
}

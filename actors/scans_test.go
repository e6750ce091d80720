package actors_test

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/levada-streams/levada/internal/testing/kafkatest"
	"github.com/levada-streams/levada/streams"
)

func TestManyScansOfLargeRowsCrossNodesAtOnce(t *testing.T) {
	t.Parallel()
	const scans = 40
	j := newJob(t, 6)
	top := streams.NewTopology()
	table := streams.ReadTable(top, "rows", j.in)
	var want []string
	for i := range 30 {
		want = append(want, fmt.Sprintf("%02d=%s", i, strings.Repeat("v", 1+i%3/2*100_000)))
	}
	j.send(want...)
	view := streams.Query(j.startAnswerer(top, 0), table)
	j.startAnswerer(top, 0)
	awaitOwners(j, view, 2)
	kafkatest.Wait(t, "the rows", func() bool { return slices.Equal(rowsOf(view.All(j.Ctx)), want) })

	// Every scan stays open until all have begun, and then runs another inside itself.
	var begun, scanning sync.WaitGroup
	begun.Add(scans)
	for range scans {
		scanning.Go(func() {
			for _, err := range view.All(j.Ctx) {
				begun.Done()
				begun.Wait()
				if got := rowsOf(view.All(j.Ctx)); err != nil || !slices.Equal(got, want) {
					t.Errorf("got %.200q, %v", got, err)
				}
				break
			}
		})
	}
	scanning.Wait()
}

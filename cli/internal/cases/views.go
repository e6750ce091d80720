package cases

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/levada-streams/levada/internal/lang/jsonval"
	"github.com/levada-streams/levada/internal/lang/yamlfile"
	"github.com/levada-streams/levada/internal/suggest"
	"github.com/levada-streams/levada/streams"
)

func (c *Case) readView(n yamlfile.Node) {
	if c.pipeline.Tables[n.Name] == nil {
		n.Mistake("the job has no materialized view or table %q%s", n.Name, suggest.Hint(n.Name, slices.Sorted(maps.Keys(c.pipeline.Tables))))
	}
	c.views[n.Name] = nil
	for _, row := range n.List("a row") {
		c.views[n.Name] = append(c.views[n.Name], canonical(row.JSON()))
	}
}

// compareViews takes the rows in any order, and counts duplicates.
func (c *Case) compareViews(ctx context.Context, job streams.Host) (differences []string, _ error) {
	for _, name := range slices.Sorted(maps.Keys(c.views)) {
		surplus, found := map[jsonval.Value]int{}, 0
		for _, row := range c.views[name] {
			surplus[row]--
		}
		for row, err := range streams.Query(job, c.pipeline.Tables[name]).All(ctx) {
			if err != nil {
				return nil, err
			}
			surplus[canonical(row.Value)]++
			found++
		}
		var lines []string
		for _, row := range slices.Sorted(maps.Keys(surplus)) {
			if n := surplus[row]; n != 0 {
				label := map[bool]string{true: "  not expected ", false: "  missing      "}[n > 0]
				lines = append(lines, slices.Repeat([]string{label + string(row)}, max(n, -n))...)
			}
		}
		if len(lines) > mostShown {
			lines = append(lines[:mostShown], "  and more")
		}
		if len(lines) > 0 {
			differences = append(differences, fmt.Sprintf("%s: rows expected %d, found %d", name, len(c.views[name]), found))
			differences = append(differences, lines...)
		}
	}
	return differences, nil
}

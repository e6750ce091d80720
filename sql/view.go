package sql

import (
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"maps"
	"slices"

	"github.com/levada-streams/levada/internal/lang/jsonval"
	"github.com/levada-streams/levada/internal/plan"
	"github.com/levada-streams/levada/internal/suggest"
	"github.com/levada-streams/levada/streams"
)

// View reads the committed rows of a materialized view or a table. Each is decoded into a Row as by encoding/json,
// from an object that has the columns by name.
type View[Row any] struct {
	name string
	rows streams.View[plan.Key, jsonval.Value]
	err  error
}

// Query returns the view or table of that name, in the running job that h is. If there is none, each call of the View says so.
func Query[Row any](h streams.Host, job *Job, name string) View[Row] {
	table, ok := job.plan.Tables[name]
	if !ok {
		return View[Row]{err: fmt.Errorf("the job has no materialized view or table %q%s", name, suggest.Hint(name, slices.Sorted(maps.Keys(job.plan.Tables))))}
	}
	return View[Row]{name: name, rows: streams.Query(h, table)}
}

// Get returns the row with a key: the text of its one column of GROUP BY or PRIMARY KEY, or a JSON array of several, such as ["ana",7].
func (v View[Row]) Get(ctx context.Context, key string) (row Row, ok bool, err error) {
	if v.err != nil {
		return row, false, v.err
	}
	value, ok, err := v.rows.Get(ctx, plan.Key{Value: key, OK: true})
	if ok {
		row, err = v.decode(value)
	}
	return row, ok && err == nil, err
}

// All yields every row, in the order of their keys' bytes. It is not one snapshot. An error ends it.
func (v View[Row]) All(ctx context.Context) iter.Seq2[Row, error] {
	return func(yield func(Row, error) bool) {
		var row Row
		if v.err != nil {
			yield(row, v.err)
			return
		}
		for r, err := range v.rows.All(ctx) {
			if err == nil {
				row, err = v.decode(r.Value)
			}
			if !yield(row, err) || err != nil {
				return
			}
		}
	}
}

func (v View[Row]) decode(value jsonval.Value) (row Row, err error) {
	if err = json.Unmarshal([]byte(value), &row); err != nil {
		err = fmt.Errorf("the row %s of %s: %w", value.Brief(), v.name, err)
	}
	return row, err
}

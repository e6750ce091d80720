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
//
// While a row of the view fails, the others may be wrong for lack of it. Each call then returns that row's error, unless the job skips what fails.
type View[Row any] struct {
	name string
	rows streams.View[plan.Key, jsonval.Value]
	// check returns the reason why there is no answer now, if there is one.
	check func(context.Context) error
}

// Query returns the view or table of that name, in the running job that h is. If there is none, each call of the View says so.
func Query[Row any](h streams.Host, job *Job, name string) View[Row] {
	table, ok := job.plan.Tables[name]
	if !ok {
		err := fmt.Errorf("the job has no materialized view or table %q%s", name, suggest.Hint(name, slices.Sorted(maps.Keys(job.plan.Tables))))
		return View[Row]{check: func(context.Context) error { return err }}
	}
	return View[Row]{name: name, rows: streams.Query(h, table), check: func(ctx context.Context) error { return job.plan.CheckView(ctx, h, name) }}
}

// Get returns the row with a key: the text of its one column of GROUP BY or PRIMARY KEY, or a JSON array of several, such as ["ana",7].
func (v View[Row]) Get(ctx context.Context, key string) (row Row, ok bool, err error) {
	if err := v.refusal(ctx); err != nil {
		return row, false, err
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
		if err := v.refusal(ctx); err != nil {
			yield(row, err)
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

func (v View[Row]) refusal(ctx context.Context) error {
	if v.check == nil { // the zero value, which its rows refuse
		return nil
	}
	return v.check(ctx)
}

func (v View[Row]) decode(value jsonval.Value) (row Row, err error) {
	if err = json.Unmarshal([]byte(value), &row); err != nil {
		err = fmt.Errorf("the row %s of %s: %w", value.Brief(), v.name, err)
	}
	return row, err
}

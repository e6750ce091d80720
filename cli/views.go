package cli

import (
	"cmp"
	"context"
	"slices"
	"strconv"

	"github.com/levada-streams/levada/actors"
	"github.com/levada-streams/levada/internal/files/sorted"
	"github.com/levada-streams/levada/internal/lang/jsonval"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/plan"
	sqlcompiler "github.com/levada-streams/levada/sql/compiler"
	"github.com/levada-streams/levada/streams"
)

// printAnswer prints the rows of a query in its order, which it finds on disk if they are many.
func (r *fileRun) printAnswer(ctx context.Context, app *actors.App, job *plan.Job, a *sqlcompiler.Answer) error {
	out, order := r.output.plainRows(ctx, distinctNames(a.Columns)...), sorted.Items{Limit: sortMemory}
	defer order.Close()
	show := func(row jsonval.Value) error {
		values, err := a.Values(row)
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
		return out.add(values...)
	}
	take := show
	if a.Ordered() {
		take = func(row jsonval.Value) error {
			place, err := a.Place(row)
			return cmp.Or(err, order.Add(place, []byte(row)))
		}
	}
	var err error
	if a.Table != "" {
		err = readTable(ctx, app, job, a.Table, take)
	} else {
		err = readTopic(ctx, r.client, a.Topic, func(_ record.Partition, r *record.Record) error { return take(jsonval.Value(r.Value)) })
	}
	if err == nil && a.Ordered() {
		err = drainSorted(&order, "printing in order", func(_, row []byte) error { return show(jsonval.Value(row)) })
	}
	if err != nil {
		return err
	}
	return out.close()
}

// distinctNames numbers a name that repeats by its place, since a reader of JSON would keep only one of its values.
func distinctNames(names []string) []string {
	names, taken := slices.Clone(names), map[string]bool{}
	for i := range names {
		for place := "_" + strconv.Itoa(i+1); taken[names[i]]; {
			names[i] += place
		}
		taken[names[i]] = true
	}
	return names
}

// printViews prints the rows of each materialized view, in order of key.
func (r *fileRun) printViews(ctx context.Context, app *actors.App, job *plan.Job) error {
	viewColumn, s := column{name: "view", role: asTopic}, shape{}
	if len(job.SQL.Views) > 1 {
		s.columns = []column{viewColumn}
	}
	out := &printer{rowPrinter: r.output.printer(ctx, s)}
	var err error
	for i := 0; i < len(job.SQL.Views) && err == nil; i++ {
		name := job.SQL.Views[i]
		err = readTable(ctx, app, job, name, func(row jsonval.Value) error {
			out.printed++
			return out.print([]cell{{viewColumn, jsonval.Quote(name)}, {valueColumn, compact([]byte(row))}})
		})
	}
	if err := out.end(err); err != nil {
		return err
	}
	counters := app.Counters()
	say("%s: %s in, %d in its views; %s%s", job.App, count(r.read, "row"), out.printed, leftOut(counters), hint(job, counters, r.runOptions))
	return nil
}

func readTable(ctx context.Context, app *actors.App, job *plan.Job, name string, visit func(row jsonval.Value) error) error {
	for row, err := range streams.Query(app, job.Tables[name]).All(ctx) {
		if err == nil {
			err = visit(row.Value)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

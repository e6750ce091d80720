package plan

import (
	"context"
	"fmt"

	"github.com/levada-streams/levada/internal/lang/jsonval"
	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/query"
	"github.com/levada-streams/levada/streams"
)

// An error that stands in a view may pass, so it ends no job. But any of the view's rows may be wrong for lack of the one that failed.
// So the view answers no query meanwhile, unless the job is set to go on without what fails.

// Fails reports whether the job is not to go on without a record or a row that fails.
func (p *Plan) Fails() bool { return !p.Skip && p.DeadLetters == "" }

// StandingError returns the first error that stands in any of the job's views, if there is one.
func (j *Job) StandingError(ctx context.Context, host streams.Host) error {
	for _, n := range j.Nodes {
		if _, isErrors := n.Op.(Errors); !isErrors {
			continue
		}
		if message, err := firstError(ctx, streams.Query(host, j.Tables[n.Name])); err != nil {
			return err
		} else if message != "" {
			return fmt.Errorf("%s: %s", n.Where, message)
		}
	}
	return nil
}

// Failure returns the StandingError of a job that has reached its end, unless it is to go on without what fails.
func (j *Job) Failure(ctx context.Context, host streams.Host) error {
	if !j.Fails() {
		return nil
	}
	return j.StandingError(ctx, host)
}

func firstError(ctx context.Context, errors streams.View[Key, jsonval.Value]) (message string, _ error) {
	for row, err := range errors.Limit(1).All(ctx) {
		if err != nil {
			return "", err
		}
		return row.Value.Field("error").Text(), nil
	}
	return "", nil
}

// CheckView returns an error while the table of that name answers no query.
func (j *Job) CheckView(ctx context.Context, host streams.Host, name string) error {
	if check := j.checks[name]; check != nil {
		return check(ctx, query.SourceOf(host), query.Everything())
	}
	return nil
}

type check = func(context.Context, query.Source, query.Request) error

// guardViews follows list.
func (l *lowering) guardViews(g *graph.Graph) {
	l.checks = map[string]check{}
	for _, n := range l.Nodes {
		if _, isErrors := n.Op.(Errors); isErrors && l.Fails() {
			view := n.Inputs[0].Name
			listing := g.Listings[view]
			listing.Check = l.checkOf(view, n.Name)
			g.Listings[view], l.checks[view] = listing, listing.Check
		}
	}
}

func (j *Job) checkOf(view, table string) check {
	return func(ctx context.Context, from query.Source, like query.Request) error {
		errors := streams.Query(query.HostOf(from), j.Tables[table])
		if like.Stale {
			errors = errors.Stale(like.MaxLag)
		}
		message, err := firstError(ctx, errors)
		if message != "" {
			return fmt.Errorf("%s has no answer while a row fails: %s; %s lists all such errors, and with on_error = 'skip' those rows are left out", view, message, table)
		}
		return err
	}
}

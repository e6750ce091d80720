package cli

import (
	"context"
	"slices"

	"github.com/levada-streams/levada/internal/lang/jsontype"
	"github.com/levada-streams/levada/internal/model/outage"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/plan"
)

// fileTypes has, by source, what the rows of its files have shown.
type fileTypes map[string]*jsontype.Survey

// watch has l look for the columns that the job reads, and note the type of each row. A column that the source declares as text stays text.
func (t fileTypes) watch(l *loader, job *plan.Job, source plan.Source) {
	l.rows.Wanted = job.Columns[source.Name]
	for _, f := range source.Values.Fields() {
		if f.Type.Kinds() == jsontype.Text {
			l.rows.Declared = append(l.rows.Declared, f.Name)
		}
	}
	if len(l.paths) == 0 || job.Recheck == nil {
		return
	}
	survey, convert := new(jsontype.Survey), l.convert
	t[source.Name] = survey
	l.convert = func(value []byte) (record.Record, error) {
		survey.Add(value)
		return convert(value)
	}
}

// evidence leaves out a source that the job itself writes, which has other rows too.
func (t fileTypes) evidence(job *plan.Job) plan.Evidence {
	e := plan.Evidence{Files: map[string]jsontype.Type{}}
	for _, source := range job.Sources {
		if survey := t[source.Name]; survey != nil && !writes(job, source) {
			e.Files[source.Name] = survey.Type()
		}
	}
	return e
}

func writes(job *plan.Job, source plan.Source) bool {
	return slices.ContainsFunc(job.Sinks, func(s plan.Sink) bool { return slices.Contains(source.Topics, s.Topic) })
}

// checkBeforeRun only tells of the mistakes if the job says what to do with rows that fail, as it may be run to see just that.
func (t fileTypes) checkBeforeRun(job *plan.Job) error {
	_, err := recheck(job, t.evidence(job))
	if err != nil && (job.Skip || job.DeadLetters != "") {
		say("%v", err)
		return nil
	}
	return err
}

// surveyFiles reads the files of some sources as a run would, and loads them nowhere.
func surveyFiles(ctx context.Context, job *plan.Job, inputs []string, o loadOptions) (fileTypes, error) {
	paths, err := matchInputs(job, inputs, false)
	if err != nil {
		return nil, err
	}
	types := fileTypes{}
	for _, source := range job.Sources {
		l := loader{loadOptions: o, paths: paths[source.Name]}
		l.convert = func([]byte) (r record.Record, err error) { return r, nil }
		if types.watch(&l, job, source); len(l.paths) > 1 {
			l.learnKinds(ctx)
		}
		if err := l.readAll(ctx, func(row) error { return nil }); err != nil {
			return nil, err
		}
	}
	return types, nil
}

// recheck returns the job with the types that the evidence adds, and prints the warnings that are new.
func recheck(job *plan.Job, e plan.Evidence) (*plan.Job, error) {
	if job.Recheck == nil {
		return job, nil
	}
	checked, err := job.Recheck(e)
	if outage.Is(err) {
		return nil, err
	} else if err != nil {
		return nil, mistakef("the pipeline file does not fit its data:\n%w", err)
	}
	for _, warning := range checked.Warnings {
		if !slices.Contains(job.Warnings, warning) {
			say("%s", warning)
		}
	}
	return checked, nil
}

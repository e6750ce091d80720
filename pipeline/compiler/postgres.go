package compiler

import (
	"cmp"
	"slices"

	"github.com/levada-streams/levada/internal/lang/yamlfile"
	"github.com/levada-streams/levada/internal/plan"
	"github.com/levada-streams/levada/streams/postgres/pgsink"
)

var postgresFields = []string{"postgres", "table", "mode"}

func namesPostgres(fields yamlfile.Fields) bool {
	return slices.ContainsFunc(postgresFields, func(name string) bool { return fields.Get(name).Exists() })
}

// toPostgres returns the op of a to step for a table. On files that writes a topic in its place, and the URL is not even read.
func (s *step) toPostgres(fields yamlfile.Fields, in *flow) plan.Op {
	for _, name := range topicFields {
		if field := fields.Get(name); field.Exists() {
			field.Mistake("%s is for a topic, and does not go with postgres, table or mode", name)
		}
	}
	url, table := fields.Need("postgres", "the URL of the database"), fields.Need("table", "the table to write")
	to := pgsink.Sink{Upsert: s.upserts(fields.Get("mode"), in)}
	if stale, _ := in.StaleRanks(); stale == nil && in.StreamedRanks() != nil {
		s.body.Mistake("the table would keep the rows that a correction pushes out of the top at %s, since it gets them as a stream, which has no deletions: "+
			"move the steps in between, except filter and map, above its window", in.StreamedRanks().Where)
	}
	var ok bool
	if to.Table, ok = table.Text(); ok {
		note(table, pgsink.CheckTable(to.Table))
	}
	if s.onFiles {
		sink := plan.Sink{Topic: plan.PostgresName(to.Table), Encoding: plan.DefaultEncoding}
		s.plan.AddSink(sink)
		return plan.Write{Sink: sink}
	}
	if to.URL, ok = url.Text(); ok {
		note(url, pgsink.CheckURL(to.URL))
	}
	to.Name = cmp.Or(s.name, plan.PostgresName(to.Table))
	return plan.WritePostgres{To: to}
}

func (s *step) upserts(mode yamlfile.Node, in *flow) bool {
	choice, _ := mode.Choice("upsert", "append")
	if choice == "append" && in.Changes() {
		mode.Mistake("the rows of %s change, and append can only add rows: write mode: upsert, or give a window emit: final", in.describe())
	}
	return choice == "upsert" && (mode.Exists() || in.Shape != plan.IsStream)
}

func note(n yamlfile.Node, err error) {
	if err != nil {
		n.Mistake("%v", err)
	}
}

package compiler

import (
	"github.com/levada-streams/levada/internal/plan"
	"github.com/levada-streams/levada/streams/postgres/pgsink"
)

// readPostgres takes the options of a sink to a table. On files a topic stands in for that, and the URL is not checked.
func (s *sink) readPostgres(with options) {
	s.postgres = &pgsink.Sink{Name: s.Name.Text + "-postgres", Table: s.Name.Text}
	if o := with["table"]; o != nil {
		s.postgres.Table = o.Value
		s.failed(o.Name.Pos, pgsink.CheckTable(o.Value))
	}
	if o := with["url"]; o == nil {
		s.mistake(s.Name.Pos, "%s needs the URL of its database: add url = '${DATABASE_URL}'", s.Name.Text)
	} else if s.postgres.URL = o.Value; !s.onFiles {
		s.failed(o.Name.Pos, pgsink.CheckURL(o.Value))
	}
	if o := with["topic"]; o != nil {
		s.mistake(o.Name.Pos, "a sink to PostgreSQL has a table, and no topic")
	}
	if s.word("ENCODE", s.Encode, "json"); s.KeyEncode.Text != "" || s.EncodeWith != nil {
		s.mistake(s.Name.Pos, "a sink to PostgreSQL writes columns, so it takes no KEY ENCODE and no schema")
	}
	s.KeyEncode.Text = ""
	s.to = plan.Sink{Topic: plan.PostgresName(s.postgres.Table), Encoding: plan.Encoding{Key: "json", Value: "json"}}
}

// writePostgres takes what would be written to a topic.
func (s *sink) writePostgres(w plan.Publish, rows *plan.Node) {
	to := *s.postgres
	to.Value, to.Upsert = s.rowType(), s.Format.Text == "upsert" || s.Format.Text == "" && s.rows.Node.Shape != plan.IsStream
	if to.Upsert && len(s.key) == 0 {
		s.mistake(s.Name.Pos, "no columns tell the rows of %s apart, as the table's primary key must: add WITH (primary_key = 'COLUMNS'), "+
			"and for a single row a constant column", s.Name.Text)
	}
	to.KeyFields = []string{}
	for _, i := range s.key {
		to.KeyFields = append(to.KeyFields, s.rows.Columns[i].Name)
	}
	if s.onFiles {
		s.write(s.Name, w, rows)
	} else {
		s.results = append(s.results, s.node(s.Name, plan.PublishPostgres{To: to, Key: w.Key}, rows))
	}
}

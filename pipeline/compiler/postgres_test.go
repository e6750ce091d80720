package compiler

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestMistakesInASinkToPostgresDoNotShowItsPassword(t *testing.T) {
	const url = "'postgres://u:hunter2@localhost/db'"
	for to, want := range map[string]string{
		url:                                      `"postgres://…`,
		"{" + url + ": 1}":                       `has no field "postgres://…`,
		"{postgres: " + url + "}":                `needs the field "table"`,
		"{table: t}":                             `needs the field "postgres"`,
		"{postgres: t, table: " + url + "}":      "cannot be a URL",
		"{postgres: 'u:hunter2@host', table: t}": "cannot be read: write postgres://USER:PASSWORD@HOST",
		"{postgres: " + url + ", table: s.}":     "cannot be a table's name",

		"{postgres: " + url + ", table: t, format: json}": "format is for a topic",
		"{postgres: " + url + ", table: t, mode: append}": "change, and append can only add rows",
	} {
		_, mistakes := loadText(t, "{app: a, sources: {in: {as: table}}, steps: [to: "+to+"]}")
		if got := strings.Join(mistakes, "\n"); !strings.Contains(got, want) || strings.Contains(got, "hunter2") {
			t.Errorf("to: %s gives %q, want %q", to, got, want)
		}
	}
	job := mustLoad(t, "{app: a, sources: {in: {as: table}}, steps: [to: {postgres: "+url+", table: t}]}")
	if shown := job.Explain() + job.Topology.String(); !strings.Contains(shown, "upsert into t in PostgreSQL") || strings.Contains(shown, "hunter2") {
		t.Errorf("the job is shown as:\n%s", shown)
	}
}

func TestOnFilesATopicStandsInForATable(t *testing.T) {
	path := filepath.Join(t.TempDir(), "job.yaml")
	if err := os.WriteFile(path, []byte("{app: a, sources: {in: {}}, steps: [to: {postgres: '${NOT_SET}', table: in}]}"), 0o600); err != nil {
		t.Fatal(err)
	}
	job, err := LoadForFiles(path)
	if err != nil || len(job.Sinks) != 1 || job.Sinks[0].Topic != "postgres.in" || strings.Contains(job.Topology.String(), "ToPostgres") {
		t.Errorf("got %+v, %v", job, err)
	}
}

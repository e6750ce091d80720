package compiler

import (
	"fmt"
	"strings"
	"testing"
)

func TestOnFilesATopicStandsInForATable(t *testing.T) {
	job, err := compile(t, "CREATE SOURCE s (k text); CREATE SINK o AS SELECT k, count(*) FROM s GROUP BY k WITH (connector = 'postgres', url = '', table = 's')")
	must(t, err)
	equal(t, run(t, job, `s a {"k":"x"}`), `postgres.s {"k":"x"} {"k":"x","count":1}`)
}

func TestMistakesInASinkToPostgresDoNotShowItsPassword(t *testing.T) {
	const url = "'postgres://u:hunter2@localhost/db'"
	for sink, want := range map[string]string{
		"FROM s WITH (connector = 'postgres')":                                        "needs the URL",
		"FROM s WITH (connector = 'postgres', url = 'u:hunter2@host')":                "cannot be read",
		"FROM s WITH (connector = 'postgres', url " + url + ")":                       "job.sql:1:",
		"FROM s WITH (connector = 'postgres', url = postgres://u:5hunter2@host)":      "a URL goes in single quotes",
		"FROM s WITH (connector = 'postgres', url = 'postgres://u:a'hunter2'b@host')": "a URL goes in single quotes",
		"FROM s WITH (connector = " + url + ")":                                       "connector cannot be",
		"FROM s WITH (url = " + url + ")":                                             "url goes with connector = 'postgres'",
		"FROM s WITH (connector = 'postgres', url = " + url + ", topic = 't')":        "no topic",
		"FROM s WITH (connector = 'postgres', url = " + url + ") KEY ENCODE TEXT":     "takes no KEY ENCODE",
		"AS SELECT count(*) FROM s WITH (connector = 'postgres', url = " + url + ")":  "no columns tell the rows of o apart",
	} {
		_, _ = compile(t, "CREATE SOURCE s (k text); CREATE SINK o "+sink) // for the file
		_, err := Load("job.sql")
		if got := fmt.Sprint(err); !strings.Contains(got, want) || strings.Contains(got, "hunter2") {
			t.Errorf("%s gives %q, want %q", sink, got, want)
		}
	}
}

package rows

import (
	"io"
	"strings"
	"testing"
)

func TestWantedColumns(t *testing.T) {
	for _, c := range []struct{ name, text, wanted, want string }{
		{"a.csv", " PAGE ,User,ID\n/,ana,7\n", "page", `{"page":"/","User":"ana","ID":"7"}`},
		{"a.csv", "Page,page\na,b\n", "page Page", `{"Page":"a","page":"b"}`},
		{"a.csv", "Page,PAGE\na,b\n", "page", `a.csv:1: job:3 names "page", which could be the column "Page" or "PAGE": write it as the one meant`},
		{"a.csv", "Page,user\na,b\n", "page Page", `a.csv:1: the file has no column "page", which job:3 names: did you mean "Page"?`},
		{"a.csv", "page,user\na,b\n", "cost", `a.csv:1: the file has no column "cost", which job:3 names: choose from page, user`},
		{"a.csv", "page,user\na,b\n", "tip tip?", `a.csv:1: the file has no column "tip", which job:3 names; it is null in every row {"page":"a","user":"b"}`},
		{"a.csv", "tips\na\n", "tip?", `a.csv:1: the file has no column "tip", which job:3 names: did you mean "tips"? If not, write get(value, "tip")`},
		{"a.csv", "tips\na\n", "tip? tips", `a.csv:1: the file has no column "tip", which job:3 names; it is null in every row {"tips":"a"}`},
		{"a.jsonl", `{"a":1} null {"b":2}`, "a b", `{"a":1} null {"b":2}`},
		{"a.json", `[{"Page":1},{"b":2}]`, "page", `a.json: no record has the field "page", which job:3 names: did you mean "Page"?`},
		{"pipe", `{"Page":1}`, "page", `{"Page":1} pipe: no record has the field "page", which job:3 names: did you mean "Page"?`},
		{"a.csv", "Time Hour\nx\n", "time_hour", `{"time_hour":"x"}`},
		{"a.jsonl", `[{"a":1},{"a":2}]`, "a", `{"a":1} {"a":2}`},
		{"a.json", `[]`, "page", ``},
	} {
		var got []string
		o := Options{Text: []string{"id"}, Note: func(message string) { got = append(got, message) }}
		for name := range strings.FieldsSeq(c.wanted) {
			name, optional := strings.CutSuffix(name, "?")
			o.Wanted = append(o.Wanted, Wanted{Name: name, By: "job:3", Optional: optional})
		}
		var r io.Reader = strings.NewReader(c.text)
		if c.name == "pipe" {
			r = io.MultiReader(r)
		}
		if err := Read(r, c.name, o, func(_ int, row []byte) error { got = append(got, string(row)); return nil }); err != nil {
			got = append(got, err.Error())
		}
		if got := strings.Join(got, " "); got != c.want {
			t.Errorf("%q for %s:\n got %s\nwant %s", c.text, c.wanted, got, c.want)
		}
	}
}

func TestAFieldMayBeInOnlySomeFilesOfASource(t *testing.T) {
	for files, want := range map[string]string{
		`{"a":1} {"tip":2}`:    `f: no record has the field "tip", which job:3 names; it is null in every row {"a":1} {"tip":2}`,
		`{"Tip":1} {"tip":2}`:  `f: no record has the field "tip", which job:3 names: did you mean "Tip"? If not, write get(value, "tip")`,
		`{"a":1} {"amount":2}`: `f: no record has the field "tip", which job:3 names: choose from a`,
	} {
		var got []string
		o := Options{Wanted: []Wanted{{Name: "tip", By: "job:3"}}, Kinds: new(Kinds), Note: func(message string) { got = append(got, message) }}
		for text := range strings.FieldsSeq(files) {
			o.Kinds.Learn(strings.NewReader(text), "f", o)
		}
		for text := range strings.FieldsSeq(files) {
			if err := Read(strings.NewReader(text), "f", o, func(_ int, row []byte) error { got = append(got, string(row)); return nil }); err != nil {
				got = append(got, err.Error())
				break
			}
		}
		if got := strings.Join(got, " "); got != want {
			t.Errorf("%s:\n got %s\nwant %s", files, got, want)
		}
	}
}

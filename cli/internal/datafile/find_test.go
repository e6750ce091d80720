package datafile

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestPathsFoldersAndPatterns(t *testing.T) {
	t.Chdir(t.TempDir())
	for file := range strings.FieldsSeq(`d/b.csv d/a.csv d/a/z.csv d/a/deep/y.tsv d/_SUCCESS d/.a.csv.crc d/_old.csv d/_temporary/t.csv d/.git/g.csv
		d/_day=1/p.csv d/~$a.csv odd[1]/x*.csv odd[1]/xy.csv bare/_SUCCESS .h/in.csv elsewhere/e.csv`) {
		if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
			t.Fatal(err)
		} else if err := os.WriteFile(file, nil, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for link, target := range map[string]string{"d/latest.csv": "b.csv", "d/a/up": "..", "d/more": "../elsewhere", "elsewhere/back": "../d"} {
		if err := os.Symlink(target, link); err != nil {
			t.Fatal(err)
		}
	}
	const note = "(d/_old.csv: left out, because its name starts with _; name it to have it read) "
	for given, want := range map[string]string{
		"d":                   note + "d/_day=1/p.csv d/a.csv d/a/deep/y.tsv d/a/z.csv d/b.csv d/more/e.csv",
		"d/*.csv":             note + "d/a.csv d/b.csv",
		"./d/**/[yz].*":       note + "d/a/deep/y.tsv d/a/z.csv",
		"d/a/**/*.{tsv,json}": "d/a/deep/y.tsv",
		"d/a/de*":             "d/a/deep/y.tsv",
		"d/_*.csv":            "d/_old.csv",
		".h":                  ".h/in.csv",
		"odd[1]/x*.csv":       "odd[1]/x*.csv",
		"odd[1]/*y.csv":       "odd[1]/xy.csv",
		".h/in.csv .h":        ".h/in.csv",
		".h/in.csv .h/in.csv": ".h/in.csv .h/in.csv",
		"bare":                "the folder bare has no file to read; names that start with . or _ are left out",
		"bare/*.csv":          "no file matches bare/*.csv",
		"absent/**":           "no file matches absent/**",
		"absent.csv":          "absent.csv: no such file or directory",
		"d/[a.csv":            "d/[a.csv: there is no such file, and as a pattern it has a bracket or brace that is not closed",
	} {
		var got []string
		list := List{Note: func(message string) { got = append(got, "("+message+")") }}
		for path := range strings.FieldsSeq(given) {
			if err := list.Add(path); err != nil {
				got = append(got, err.Error())
			}
		}
		for _, e := range list.Entries() {
			got = append(got, e.Path)
		}
		if got := strings.Join(got, " "); got != want {
			t.Errorf("%s:\n got %s\nwant %s", given, got, want)
		}
	}
}

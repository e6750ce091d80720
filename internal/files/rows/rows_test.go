package rows_test

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"

	"github.com/levada-streams/levada/internal/files/rows"
)

type result struct {
	Rows, Notes []string
	Lines       []int
	Err         string
}

// read reads the text as a file and as a slow pipe, which must agree.
func read(t *testing.T, name, text string, o rows.Options) result {
	t.Helper()
	from := func(r io.Reader) (got result) {
		o.Note = func(message string) { got.Notes = append(got.Notes, message) }
		err := rows.Read(r, name, o, func(line int, row []byte) error {
			got.Rows, got.Lines = append(got.Rows, string(row)), append(got.Lines, line)
			return nil
		})
		if err != nil {
			got.Err = err.Error()
		}
		return got
	}
	got := from(strings.NewReader(text))
	if diff := cmp.Diff(got, from(iotest.OneByteReader(strings.NewReader(text)))); diff != "" {
		t.Errorf("%q as a file (-) and as a pipe (+):\n%s", text, diff)
	}
	return got
}

func encoded(t *testing.T, e encoding.Encoding, text string) string {
	t.Helper()
	out, err := e.NewEncoder().String(text)
	if err != nil {
		t.Fatal(err)
	}
	return out
}

func zipped(t *testing.T, text string) string {
	t.Helper()
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, err := io.WriteString(w, text)
	if err := errors.Join(err, w.Close()); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestFilesAsPeopleSaveThemReadLikeCleanOnes(t *testing.T) {
	const clean = "shop,code,paid\nCafé,007,1250.50\nMill,12,\nDock,3,-2\n"
	want := []string{
		`{"shop":"Café","code":"007","paid":1250.50}`,
		`{"shop":"Mill","code":"12","paid":null}`,
		`{"shop":"Dock","code":"3","paid":-2}`,
	}
	swap := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(clean) }
	const noData = "left out a row that only repeats or underlines the header"
	const above = "took this line as the header, and left out what is above it"
	for name, c := range map[string]struct{ text, note string }{
		"clean":             {text: clean},
		"byte order mark":   {text: "\uFEFF" + clean},
		"CRLF":              {text: swap("\n", "\r\n")},
		"CR":                {text: swap("\n", "\r")},
		"no last line end":  {text: strings.TrimSpace(clean)},
		"UTF-16":            {text: encoded(t, unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), swap(",", "\t"))},
		"big-endian UTF-16": {text: encoded(t, unicode.UTF16(unicode.BigEndian, unicode.UseBOM), clean)},
		"separate accents":  {text: swap("é", "e\u0301")},
		"gzip":              {text: zipped(t, clean)},
		"semicolons":        {text: swap(",", ";")},
		"decimal commas":    {text: swap(",", ";", "1250.50", "1.250,50")},
		"thousands":         {text: swap("1250.50", `"1,250.50"`)},
		"quotes":            {text: `"` + strings.TrimSuffix(swap(",", `","`, "\n", "\"\n\""), `"`)},
		"spaces":            {text: swap(",", " , ")},
		"empty rows":        {text: swap("Mill", "\n,,\n  \nMill") + ",,\n"},
		"empty last column": {text: swap("\n", ",\n")},
		"NA":                {text: swap("12,\n", "12,NA\n")},
		"JSON Lines":        {text: strings.Join(want, "\r\n\r\n")},
		"JSON array":        {text: "\uFEFF[\n" + strings.ReplaceAll(strings.Join(want, ",\n"), ":", " :\n ") + "]"},
		"title":             {"Sales, by shop\n\n" + clean, "f:3: " + above},
		"padded title":      {"Sales,,\nExported,today,\n,,\n" + clean, "f:4: " + above},
		"Excel's hint":      {"sep=:\n" + swap(",", ":"), "f:2: " + above},
		"joined files":      {swap("Mill", "shop,code,paid\nMill"), "f:3: " + noData},
		"underlined header": {swap("Café", "----,,-\nCafé"), "f:2: " + noData},
		"total":             {clean + "Total,,1248.50\n", "f:5: left out the last row, which totals the others"},
	} {
		got := read(t, "f", c.text, rows.Options{})
		if !cmp.Equal(got.Rows, want) || got.Err != "" || strings.Join(got.Notes, "\n") != c.note {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestAnEncodingIsNeverGuessed(t *testing.T) {
	const table, lines = "city,n\nKonin,1\nŁódź,2\n", "{}\n{}\n{\"city\":\"Łódź\"}\n"
	polish := func(text string) string { return encoded(t, charmap.Windows1250, text) }
	unmarked := encoded(t, unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM), table)
	for _, c := range []struct {
		text, encoding string
		line           int
	}{
		{text: polish(table), line: 3},
		{text: polish(table), encoding: "utf-8", line: 3},
		{text: polish(strings.ReplaceAll(table, "\n", "\r")), line: 3},
		{text: polish("Sales\r\n\r\ncity;n\r\nŁódź;2\r\n"), line: 4},
		{text: polish("\nŁódź,n\n"), line: 2},
		{text: polish("city,n\n" + strings.Repeat("Konin,1\n", 40_000) + "Łódź,2\n"), line: 40_002},
		{text: "\uFEFF" + polish(table), line: 3},
		{text: zipped(t, polish(table)), line: 3},
		{text: polish(lines), line: 3},
		{text: unmarked, line: 1},
		{text: encoded(t, utf32.UTF32(utf32.LittleEndian, utf32.UseBOM), table), line: 1},
	} {
		got := read(t, "f", c.text, rows.Options{Encoding: c.encoding})
		if !strings.HasPrefix(got.Err, fmt.Sprintf("f:%d: the text is not UTF-8", c.line)) || !strings.Contains(got.Err, "--encoding") {
			t.Errorf("%.40q: got %q, want line %d", c.text, got.Err, c.line)
		}
	}
	want := result{Rows: []string{`{"city":"Konin","n":1}`, `{"city":"Łódź","n":2}`}, Lines: []int{2, 3}}
	for text, name := range map[string]string{polish(table): "windows-1250", unmarked: "utf-16le", "\uFEFF" + table: "windows-1250"} {
		if diff := cmp.Diff(want, read(t, "f", text, rows.Options{Encoding: name})); diff != "" {
			t.Errorf("%q as %s:\n%s", text, name, diff)
		}
	}
}

func TestAColumnHasOneKind(t *testing.T) {
	for _, c := range []struct {
		cells, want string
		options     rows.Options
	}{
		{cells: `1 2 +3 .5 1.10 1e-3`, want: `1 2 3 0.5 1.10 1e-3`},
		{cells: `1 "2" 1.10`, want: `"1" "2" "1.10"`},
		{cells: `1.9 1.10`, want: `"1.9" "1.10"`, options: rows.Options{Wanted: []rows.Wanted{{Name: "v", Key: true}}}},
		{cells: `9223372036854775807 0.1234567890123456789012`, want: `9223372036854775807 0.1234567890123456789012`},
		{cells: `−1.5 (2.50) 3.5- 1'000`, want: `-1.5 -2.50 -3.5 1000`},
		{cells: `1 9223372036854775808`, want: `"1" "9223372036854775808"`},
		{cells: `12 13 007`, want: `"12" "13" "007"`},
		{cells: `0E8 1E5`, want: `"0E8" "1E5"`},
		{cells: `+441632960000`, want: `"+441632960000"`},
		{cells: `192.168.100.200`, want: `"192.168.100.200"`},
		{cells: `NA PT`, want: `"NA" "PT"`},
		{cells: `NA NA`, want: `null null`},
		{cells: `"NA" "NA"`, want: `"NA" "NA"`},
		{cells: `1 "NA"`, want: `1 null`},
		{cells: `TRUE false NA`, want: `true false null`},
		{cells: `1.234 2.5`, want: `1.234 2.5`},
		{cells: `1.234 2,5`, want: `1234 2.5`},
		{cells: `1.234`, want: `1234`, options: rows.Options{Decimal: ','}},
		{cells: `1,234`, want: `1.234`, options: rows.Options{Decimal: ','}},
		{cells: `1,234`, want: `1234`, options: rows.Options{Decimal: '.'}},
		{cells: `1.5 2.5 x`, want: `"1.5" "2.5" "x"`, options: rows.Options{Text: []string{"v"}}},
		{cells: `5"nail "a""b;\"`, want: `"5\"nail" "a\"b;\\"`},
		{cells: "\xcc\xee\xf1\xf2", want: `"Мост"`, options: rows.Options{Encoding: "windows-1251"}},
	} {
		text, want := "k;v\n", []string(nil)
		for cell := range strings.SplitSeq(c.cells, " ") {
			text += "x;" + cell + "\n"
		}
		for value := range strings.SplitSeq(c.want, " ") {
			want = append(want, `{"k":"x","v":`+value+`}`)
		}
		if got := read(t, "f", text, c.options); !cmp.Equal(got.Rows, want) || got.Err != "" {
			t.Errorf("%s: got %+v, want %s", c.cells, got, c.want)
		}
	}
}

func TestUnreadColumnsAreLeftOutAfterASample(t *testing.T) {
	text := "a,b\n" + strings.Repeat("1,x\n", 1001)
	for unread, last := range map[string]string{"a": `{"b":"x"}`, "b": `{"a":1}`, "a b": `{}`} {
		got := read(t, "t.csv", text, rows.Options{Unread: func() []string { return strings.Fields(unread) }})
		if diff := cmp.Diff(got.Rows[999:], []string{`{"a":1,"b":"x"}`, last}); diff != "" {
			t.Errorf("without %s:\n%s", unread, diff)
		}
	}
}

func TestRowsKnowTheirLines(t *testing.T) {
	for _, c := range []struct {
		name, text string
		want       result
	}{
		{"f.csv", "a,b\r\n\"x\r\ny\",1\r\n\r\nz,2", result{Rows: []string{`{"a":"x\ny","b":1}`, `{"a":"z","b":2}`}, Lines: []int{2, 5}}},
		{"f.csv", ",a\n1,x\n", result{Rows: []string{`{"column_1":1,"a":"x"}`}, Lines: []int{2}}},
		{"f.csv", "a\nx;y\nz\n", result{Rows: []string{`{"a":"x;y"}`, `{"a":"z"}`}, Lines: []int{2, 3}}},
		{"f.json", "[\n{\n},\n\n 2]", result{Rows: []string{`{}`, `2`}, Lines: []int{2, 5}}},
		{"f.jsonl", "[1]\n\nnull\n", result{Rows: []string{`[1]`, `null`}, Lines: []int{1, 3}}},
		{"f.csv", " \n", result{Notes: []string{"f.csv: the file is empty"}}},
		{"f.csv", "a,b\n", result{Notes: []string{"f.csv: the file has no rows of data"}}},
		{"f.csv", "n\n1\n2\nx\n", result{
			Rows: []string{`{"n":"1"}`, `{"n":"2"}`, `{"n":"x"}`}, Lines: []int{2, 3, 4},
			Notes: []string{`f.csv:4: column "n" stays text, because "x" is not a number`},
		}},
		{"f.csv", "firm,n\nA,1\nB,2\nTotal,7\n", result{
			Rows: []string{`{"firm":"A","n":1}`, `{"firm":"B","n":2}`, `{"firm":"Total","n":7}`}, Lines: []int{2, 3, 4},
			Notes: []string{"f.csv:4: the last row is read as data; remove it if it is a total"},
		}},
	} {
		if diff := cmp.Diff(c.want, read(t, c.name, c.text, rows.Options{})); diff != "" {
			t.Errorf("%q:\n%s", c.text, diff)
		}
	}
}

func TestFaultsNameTheirLineAndCause(t *testing.T) {
	cut := zipped(t, "a,b\n1,2\n")
	for text, want := range map[string]string{
		"a;b\nx;1,234\n":               `f:2: "1,234" in column "b" can be read in more than one way; set --decimal`,
		"a;b\nx;1.234\n":               `f:2: "1.234" in column "b" can be read in more than one way`,
		"a,b\nx,\"1,5\"\n":             `f:2: "1,5" in column "b" can be read in more than one way`,
		"a,b\nx,1.5\ny,#REF!\nz,2\n":   `f:3: "#REF!" is not a number, unlike most of column "b"`,
		"a,b\nx,1\ny,2,3\n":            "f:3: the row has 3 cells and the header 2",
		"a,b\nx,1,5\ny,2,5\n":          "f:2: the row has 3 cells and the header 2",
		"a,b\nx,1\ny\n":                `f:3: the row that starts with "y" has only 1 of the header's 2 cells`,
		"a,b\nx,\"1\ny,2\n":            "f:2: a quote opens in this row and never closes",
		"a,b\nx,\"1\"2\n":              "f:2: text follows a cell's closing quote",
		"a,b,a\n1,2,3\n":               `f:1: columns 1 and 3 are both named "a"`,
		"1,2\n3,4\n":                   "f:1: the first row holds only numbers",
		"PK\x03\x04":                   "f: the file is a spreadsheet",
		cut[:len(cut)-4]:               "f:3: the gzip data ends too soon",
		"{}\n\n{'a':1}\n":              "f:3: the row that starts here is not JSON",
		"[{},\n{},\n]":                 "f:3: the row that starts here is not JSON",
		"{}\n}":                        "f:2: the row that starts here is not JSON",
		"[{},\n{}":                     "f:2: the file ends in the middle of a value",
		"[{}]\n{}":                     "f:2: a value follows the array",
		strings.Repeat("a,", 20_000+1): "f:1: the row has more than the limit of 20000 columns",
	} {
		if got := read(t, "f", text, rows.Options{}); !strings.HasPrefix(got.Err, want) {
			t.Errorf("%.40q: got %q, want %q", text, got.Err, want)
		}
	}
}

type endless struct{}

func (endless) Read(p []byte) (int, error) { return copy(p, bytes.Repeat([]byte("x"), len(p))), nil }

func TestARowWithoutEndIsRefused(t *testing.T) {
	for _, start := range []string{"a,b\n\"", "{}\n\""} {
		err := rows.Read(io.MultiReader(strings.NewReader(start), endless{}), "f", rows.Options{}, func(int, []byte) error { return nil })
		if want := "f:2: the row is longer than the limit of 16 MiB"; fmt.Sprint(err) != want {
			t.Errorf("%q: got %v, want %s", start, err, want)
		}
	}
}

func TestJSONFromAPipeIsPassedOnAsItArrives(t *testing.T) {
	r, w := io.Pipe()
	done := make(chan error)
	enough := errors.New("enough")
	go func() { done <- rows.Read(r, "f", rows.Options{}, func(int, []byte) error { return enough }) }()
	if _, err := io.WriteString(w, "{}\n"); err != nil {
		t.Fatal(err)
	}
	if err := <-done; !errors.Is(err, enough) {
		t.Errorf("got %v, want the visitor's error", err)
	}
}

func FuzzEveryRowIsJSON(f *testing.F) {
	for _, seed := range []string{"a,b\n1,\"x\"\n", "t\n\na;b\n1,5;(2,0)\n-;1.000\n", `[{"a":1}]`, "sep=;\na\n.5e1"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		err := rows.Read(strings.NewReader(text), "f", rows.Options{}, func(_ int, row []byte) error {
			if !json.Valid(row) {
				return fmt.Errorf("%s is not JSON", row)
			}
			return nil
		})
		if err != nil && !errors.As(err, new(*rows.Error)) {
			t.Errorf("%q: %v", text, err)
		}
	})
}

func BenchmarkCSV(b *testing.B) {
	text := "id,at,shop,paid,items,note\n" + strings.Repeat("48213,2026-03-02T09:00:00Z,Mill Lane,1250.50,3,NA\n", 20_000)
	b.SetBytes(int64(len(text)))
	for b.Loop() {
		if err := rows.Read(strings.NewReader(text), "f", rows.Options{}, func(int, []byte) error { return nil }); err != nil {
			b.Fatal(err)
		}
	}
}

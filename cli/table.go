package cli

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/spf13/pflag"
	"github.com/tidwall/gjson"
	"golang.org/x/text/width"
)

// output is how records are printed.
type output string

func (o *output) addFlag(flags *pflag.FlagSet) {
	*o = "json"
	flags.VarP(o, "output", "o", "print records as JSON Lines for programs, or as a table for people")
}

func (o *output) Type() string   { return "json|table" }
func (o *output) String() string { return string(*o) }

func (o *output) Set(text string) error {
	if text != "json" && text != "table" {
		return errors.New("give json or table")
	}
	*o = output(text)
	return nil
}

// writer takes JSON Lines to standard output.
func (o *output) writer(ctx context.Context) io.Writer {
	out := &stoppableWriter{ctx: ctx, w: os.Stdout}
	if *o == "table" {
		return &table{w: out}
	}
	return out
}

const (
	widestText = 60 // in a cell; a number is never cut
	mostFields = 30 // of values, that get a column each
)

// table shows the JSON Lines that it is given in columns. It keeps nothing back but the start of a line, so it suits
// a topic that is followed. Columns are only added or widened, and then the heading is printed again.
type table struct {
	w       io.Writer
	partial []byte
	topic   string
	columns []tableColumn
	heading string // as last printed
}

type tableColumn struct {
	name    string
	field   bool // of the value
	width   int
	hasText bool // else it holds numbers, which line up on the right
}

func (t *table) Write(p []byte) (int, error) {
	t.partial = append(t.partial, p...)
	whole := bytes.LastIndexByte(t.partial, '\n') + 1
	var out strings.Builder
	var rows []map[int]string
	for line := range bytes.Lines(t.partial[:whole]) {
		r := gjson.ParseBytes(line)
		if topic := r.Get("topic").Str; topic != t.topic {
			t.render(&out, rows)
			if t.heading != "" {
				out.WriteString("\n")
			}
			out.WriteString(printable(topic) + "\n")
			rows, t.topic, t.columns, t.heading = nil, topic, nil, ""
		}
		rows = append(rows, t.cells(r))
	}
	t.render(&out, rows)
	t.partial = slices.Delete(t.partial, 0, whole)
	_, err := io.WriteString(t.w, out.String())
	return len(p), err
}

// cells returns a record's text by column.
func (t *table) cells(r gjson.Result) map[int]string {
	row := map[int]string{}
	if at := r.Get("time"); at.Exists() { // first, though a query's JSON has it after the value
		t.put(row, tableColumn{name: "time"}, at)
	}
	r.ForEach(func(name, part gjson.Result) bool {
		switch {
		case name.Str == "topic", name.Str == "partition", name.Str == "offset", name.Str == "time":
		case name.Str == "value" && t.hasRoomFor(part):
			part.ForEach(func(name, field gjson.Result) bool {
				t.put(row, tableColumn{name: name.Str, field: true}, field)
				return true
			})
		case strings.HasPrefix(name.Str, "window_") && r.Get("value."+name.Str).Raw == part.Raw: // a query has it twice
		default:
			t.put(row, tableColumn{name: name.Str}, part)
		}
		return true
	})
	return row
}

func (t *table) find(c tableColumn) int {
	return slices.IndexFunc(t.columns, func(other tableColumn) bool { return other.name == c.name && other.field == c.field })
}

// hasRoomFor says whether value is an object whose fields can each have a column.
func (t *table) hasRoomFor(value gjson.Result) bool {
	if !value.IsObject() {
		return false
	}
	fields, added := value.Map(), 0
	for name := range fields {
		if t.find(tableColumn{name: name, field: true}) < 0 {
			added++
		}
	}
	return len(fields) > 0 && (added == 0 || len(t.columns)+added <= mostFields)
}

func (t *table) put(row map[int]string, c tableColumn, v gjson.Result) {
	i := t.find(c)
	if i < 0 {
		c.width = shownWidth(c.title())
		i, t.columns = len(t.columns), append(t.columns, c)
	}
	text, isText := v.Raw, v.Type != gjson.Number && v.Type != gjson.Null
	switch isTime := c.name == "time" && !c.field || c.name == "window_start" || c.name == "window_end"; {
	case isTime && v.Type == gjson.Number:
		text, isText = time.UnixMilli(v.Int()).UTC().Format(time.RFC3339Nano), true
	case v.Type == gjson.String:
		text = cut(v.Str)
	case isText:
		text = cut(text)
	}
	row[i] = text
	t.columns[i].width, t.columns[i].hasText = max(t.columns[i].width, shownWidth(text)), t.columns[i].hasText || isText
}

// title is in capitals for a part of the record, and as it is written for a field of the value.
func (c tableColumn) title() string {
	if c.field {
		return cut(c.name)
	}
	return cut(strings.ToUpper(c.name))
}

func (t *table) render(out *strings.Builder, rows []map[int]string) {
	if len(rows) == 0 {
		return
	}
	if heading := t.line(func(i int) string { return t.columns[i].title() }); heading != t.heading {
		t.heading = heading
		out.WriteString(heading)
	}
	for _, row := range rows {
		out.WriteString(t.line(func(i int) string { return row[i] }))
	}
}

func (t *table) line(cell func(column int) string) string {
	cells := make([]string, len(t.columns))
	for i, c := range t.columns {
		text := cell(i)
		if padding := strings.Repeat(" ", c.width-shownWidth(text)); c.hasText {
			cells[i] = text + padding
		} else {
			cells[i] = padding + text
		}
	}
	return strings.TrimRight(strings.Join(cells, "  "), " ") + "\n"
}

// cut returns the start of a user's text, in a form that a terminal only shows.
func cut(text string) string {
	n := 0
	for i := range text {
		if n++; n > widestText {
			return printable(text[:i]) + "…"
		}
	}
	return printable(text)
}

// shownWidth counts the cells that text takes on a terminal.
func shownWidth(text string) (cells int) {
	for _, r := range text {
		switch kind := width.LookupRune(r).Kind(); {
		case r > unicode.MaxLatin1 && unicode.In(r, unicode.Mn, unicode.Me, unicode.Cf):
		case kind == width.EastAsianWide || kind == width.EastAsianFullwidth:
			cells += 2
		default:
			cells++
		}
	}
	return cells
}

package cli

import (
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"
	"github.com/tidwall/gjson"

	"github.com/levada-streams/levada/internal/lang/jsonval"
)

// output is the form in which rows are printed.
type output string

func (o *output) addFlag(flags *pflag.FlagSet) {
	*o = "json"
	flags.VarP(o, "output", "o", "print JSON Lines for programs, a table for people, or CSV for spreadsheets")
}

func (o *output) Type() string   { return "json|table|csv" }
func (o *output) String() string { return string(*o) }

func (o *output) Set(text string) error {
	if text != "json" && text != "table" && text != "csv" {
		return errors.New("give json, table or csv")
	}
	*o = output(text)
	return nil
}

// rowPrinter prints rows in one form. It may keep them back until flush, or even until close.
type rowPrinter interface {
	print(row []cell) error
	// flush is called when no more rows are at hand, although some may follow.
	flush() error
	close() error
}

// cell is one value of a row, as compact JSON.
type cell struct {
	column
	value jsonval.Value
}

type column struct {
	name string
	role role
	nth  int // from 1, tells apart the columns of plain rows, whose names may repeat
}

// role is what a column is to a table or a CSV. In JSON all are alike.
type role int

const (
	asField   role = iota // the user's own
	asPart                // of a record, such as its key
	asValue               // of a record; each of its fields gets a column
	asTopic               // a table's title
	asAddress             // a partition or an offset, which only JSON has
)

var (
	topicColumn = column{name: "topic", role: asTopic}
	timeColumn  = column{name: "time", role: asPart}
	keyColumn   = column{name: "key", role: asPart}
	valueColumn = column{name: "value", role: asValue}
)

// shape is what is known of rows before the first.
type shape struct {
	columns []column // that every row has
	plain   bool     // and it has no others
	endless bool     // the rows may never end, so the header cannot wait for the last
}

// recordShape is for the records of one topic or table.
var recordShape = shape{columns: []column{timeColumn, keyColumn}}

// printer returns one for standard output.
func (o *output) printer(ctx context.Context, s shape) rowPrinter {
	w := &results{stoppableWriter: stoppableWriter{ctx: ctx, w: os.Stdout}}
	switch *o {
	case "table":
		return newTable(w, s)
	case "csv":
		return newCSV(ctx, w, s, isTerminal(os.Stdout))
	}
	return &jsonPrinter{lines: lines{w: escaper{w}}}
}

// plainRows prints rows that all have the same columns, such as the answer to a query in SQL.
type plainRows struct {
	rowPrinter
	row []cell
}

func (o *output) plainRows(ctx context.Context, names ...string) *plainRows {
	p, s := &plainRows{}, shape{plain: true}
	for i, name := range names {
		c := column{name: name, nth: i + 1}
		p.row, s.columns = append(p.row, cell{column: c}), append(s.columns, c)
	}
	p.rowPrinter = o.printer(ctx, s)
	return p
}

// add prints a row, which has one value for each column.
func (p *plainRows) add(values ...jsonval.Value) error {
	for i, value := range values {
		p.row[i].value = value
	}
	return p.print(p.row)
}

// results is standard output. Unless that is a file, it may lead to the terminal that has the progress bar.
type results struct {
	stoppableWriter
	begun bool
}

func (r *results) Write(p []byte) (int, error) {
	if !r.begun {
		if info, err := os.Stdout.Stat(); err != nil || !info.Mode().IsRegular() {
			console.yield()
		}
	}
	r.begun = true
	return r.stoppableWriter.Write(p)
}

// lines gathers text, and writes it in whole lines.
type lines struct {
	w    io.Writer
	text []byte
}

func (l *lines) endLine() error {
	if l.text = append(l.text, '\n'); len(l.text) < 64<<10 {
		return nil
	}
	return l.flush()
}

func (l *lines) flush() (err error) {
	if len(l.text) > 0 {
		_, err = l.w.Write(l.text)
	}
	l.text = l.text[:0]
	return err
}

// jsonPrinter prints each row as an object.
type jsonPrinter struct{ lines }

func (j *jsonPrinter) print(row []cell) error {
	j.text = appendObject(j.text, row)
	return j.endLine()
}

func (j *jsonPrinter) close() error { return j.flush() }

func appendObject(dst []byte, cells []cell) []byte {
	dst = append(dst, '{')
	for i, c := range cells {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = append(append(jsonval.AppendQuote(dst, c.name), ':'), c.value...)
	}
	return append(dst, '}')
}

// spread appends the cells that a table or a CSV has for a row: a record's time first, and in place
// of its value the value's fields, if hasRoom agrees.
func spread(dst, row []cell, hasRoom func(fields []cell) bool) []cell {
	if i := slices.IndexFunc(row, func(c cell) bool { return c.column == timeColumn }); i >= 0 {
		dst = append(dst, row[i])
	}
	for _, c := range row {
		switch {
		case c.role == asAddress, c.column == timeColumn:
		case c.role == asValue && c.value.Kind() == jsonval.KindObject:
			start := len(dst)
			gjson.Parse(string(c.value)).ForEach(func(name, field gjson.Result) bool {
				dst = append(dst, cell{column{name: name.Str}, jsonval.Value(field.Raw)})
				return true
			})
			if len(dst) == start || !hasRoom(dst[start:]) {
				dst = append(dst[:start], c)
			}
		case c.role == asPart && strings.HasPrefix(c.name, "window_") && slices.Contains(dst, cell{column{name: c.name}, c.value}): // a query has it twice
		default:
			dst = append(dst, c)
		}
	}
	return dst
}

// date returns a record's time or a window's bound as people read it.
func (c cell) date() (text string, ok bool) {
	if c.column != timeColumn && (c.nth > 0 || c.name != "window_start" && c.name != "window_end") {
		return "", false
	}
	ms, err := strconv.ParseInt(string(c.value), 10, 64)
	return time.UnixMilli(ms).UTC().Format(time.RFC3339Nano), err == nil
}

func number(n int64) jsonval.Value { return jsonval.Value(strconv.FormatInt(n, 10)) }

// compact takes nil for null.
func compact(text []byte) jsonval.Value {
	if text == nil {
		return jsonval.Null
	}
	return jsonval.Value(jsonval.Value(text).Compact())
}

package cli

import (
	"io"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/width"

	"github.com/levada-streams/levada/internal/lang/jsonval"
)

const (
	widestText = 60   // in a cell; a number is never cut
	mostFields = 30   // of values, that get a column each
	mostHeld   = 1000 // rows, from which the widths are taken before any is printed
)

// table shows rows in columns. It keeps few back, so it suits a topic that is followed.
// Columns are only added or widened, and then the heading is printed again.
type table struct {
	w       io.Writer
	topic   jsonval.Value
	columns []tableColumn
	held    []map[int]string // each row's text by column
	title   string           // that is yet to be printed
	heading string           // as last printed
}

type tableColumn struct {
	column
	width   int
	hasText bool // else it holds numbers, which line up on the right
}

func newTable(w io.Writer, s shape) *table {
	t := &table{w: w}
	if s.plain { // which have their heading even if there are none
		for _, c := range s.columns {
			t.place(c)
		}
	}
	return t
}

func (t *table) print(row []cell) error {
	if len(row) > 0 && row[0].role == asTopic {
		if err := t.turnTo(row[0].value); err != nil {
			return err
		}
		row = row[1:]
	}
	texts := map[int]string{}
	for _, c := range spread(nil, row, t.hasRoomFor) {
		t.put(texts, c)
	}
	if t.held = append(t.held, texts); len(t.held) < mostHeld {
		return nil
	}
	return t.flush()
}

// turnTo starts another table if the topic has changed.
func (t *table) turnTo(topic jsonval.Value) error {
	if topic == t.topic {
		return nil
	}
	err := t.flush()
	if t.title = printable(topic.Text()) + "\n"; t.heading != "" {
		t.title = "\n" + t.title
	}
	t.topic, t.columns, t.heading = topic, nil, ""
	return err
}

func (t *table) find(c column) int {
	return slices.IndexFunc(t.columns, func(other tableColumn) bool { return other.column == c })
}

// place returns the index of a column, which it adds if need be.
func (t *table) place(c column) int {
	if i := t.find(c); i >= 0 {
		return i
	}
	t.columns = append(t.columns, tableColumn{column: c, width: shownWidth(c.title())})
	return len(t.columns) - 1
}

func (t *table) hasRoomFor(fields []cell) bool {
	added := 0
	for _, c := range fields {
		if t.find(c.column) < 0 {
			added++
		}
	}
	return added == 0 || len(t.columns)+added <= mostFields
}

func (t *table) put(row map[int]string, c cell) {
	kind := c.value.Kind()
	text, isText := string(c.value), kind != jsonval.KindNumber && kind != jsonval.KindNull
	if date, ok := c.date(); ok {
		text, isText = date, true
	} else if isText {
		text = cut(c.value.Text())
	}
	i := t.place(c.column)
	row[i] = text
	t.columns[i].width, t.columns[i].hasText = max(t.columns[i].width, shownWidth(text)), t.columns[i].hasText || isText
}

// title is in capitals for a part of the record, and as it is written for a field.
func (c column) title() string {
	if c.role == asField {
		return cut(c.name)
	}
	return cut(strings.ToUpper(c.name))
}

func (t *table) flush() error {
	if len(t.columns) == 0 {
		return nil
	}
	var out strings.Builder
	out.WriteString(t.title)
	if heading := t.line(func(i int) string { return t.columns[i].title() }); heading != t.heading {
		t.heading = heading
		out.WriteString(heading)
	}
	for _, row := range t.held {
		out.WriteString(t.line(func(i int) string { return row[i] }))
	}
	t.title, t.held = "", t.held[:0]
	_, err := io.WriteString(t.w, out.String())
	return err
}

func (t *table) close() error { return t.flush() }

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

package cli

import (
	"cmp"
	"context"
	"io"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/levada-streams/levada/internal/files/rows"
	"github.com/levada-streams/levada/internal/files/sorted"
	"github.com/levada-streams/levada/internal/lang/jsonval"
)

// mostColumns is a little under what a spreadsheet opens.
const mostColumns = 16_000

var (
	deletedColumn = column{name: "deleted", role: asPart}
	// otherColumn has, as a JSON object, the fields that came too late or were too many to get a column.
	otherColumn = column{name: "other_fields", role: asPart}
)

// csvPrinter prints rows under one header. Until that can be known they wait, on disk if they are many.
type csvPrinter struct {
	ctx        context.Context
	out        lines
	endless    bool
	onTerminal bool

	columns []column // as they were met
	index   map[column]int
	order   []int        // of the columns in the header, once that is printed
	waiting sorted.Items // with no keys, so that it keeps their order

	cells []cell
	row   packed // the index and the text of each cell
	texts [][]byte
}

func newCSV(ctx context.Context, w io.Writer, s shape, onTerminal bool) *csvPrinter {
	p := &csvPrinter{
		ctx: ctx, out: lines{w: w}, endless: s.endless, onTerminal: onTerminal,
		index: map[column]int{}, waiting: sorted.Items{Limit: sortMemory},
	}
	for _, c := range s.columns {
		p.add(c)
	}
	if s.plain {
		p.appendHeader()
	}
	return p
}

func (p *csvPrinter) add(c column) int {
	p.index[c], p.columns = len(p.columns), append(p.columns, c)
	return p.index[c]
}

func (p *csvPrinter) print(row []cell) error {
	p.cells, p.row = spread(p.cells[:0], row, func([]cell) bool { return true }), p.row[:0]
	var others []cell
	for _, c := range p.cells {
		if c.role == asValue && c.value == jsonval.Null {
			c = cell{deletedColumn, jsonval.True}
		}
		if !p.put(c) && c.role != asTopic {
			others = append(others, c)
		}
	}
	if len(others) > 0 {
		p.put(cell{otherColumn, jsonval.Value(appendObject(nil, others))})
	}
	if p.order == nil {
		return p.waiting.Add(nil, p.row)
	}
	return p.writeRow(p.row)
}

// put adds a cell to the row, if it has a column or can be given one. A topic has one only if the shape says so.
func (p *csvPrinter) put(c cell) bool {
	i, known := p.index[c.column]
	if !known {
		if p.order != nil || c.role == asTopic || c.role == asField && len(p.columns) >= mostColumns {
			return false
		}
		i = p.add(c.column)
	}
	p.row = p.row.withNumber(int64(i)).withBytes([]byte(p.text(c)))
	return true
}

func (p *csvPrinter) text(c cell) string {
	if date, ok := c.date(); ok {
		return date
	}
	switch c.value.Kind() {
	case jsonval.KindNull:
		return ""
	case jsonval.KindText, jsonval.KindObject, jsonval.KindArray:
		return p.quote(c.value.Text())
	default:
		return string(c.value)
	}
}

// quote returns a cell that stays text, both in a spreadsheet and when it is read back.
func (p *csvPrinter) quote(text string) string {
	if startsAsFormula(text) {
		text = "'" + text
	}
	if p.onTerminal {
		text = printable(text)
	}
	if rows.NeedsQuotes(text) {
		return `"` + strings.ReplaceAll(text, `"`, `""`) + `"`
	}
	return text
}

// startsAsFormula allows for the spreadsheets that trim a cell first, drop a zero byte, or take the full-width signs.
func startsAsFormula(text string) bool {
	if text != "" && strings.IndexByte("\t\r\n", text[0]) >= 0 {
		return true
	}
	first, _ := utf8.DecodeRuneInString(strings.TrimLeftFunc(text, func(r rune) bool { return unicode.IsSpace(r) || r == 0 }))
	return strings.ContainsRune("=+-@＝＋－＠", first)
}

// appendHeader settles the columns. What only some records have goes after the fields.
func (p *csvPrinter) appendHeader() {
	rank := func(i int) int {
		return slices.Index([]column{valueColumn, deletedColumn, deadLetterColumn, otherColumn}, p.columns[i])
	}
	p.order = make([]int, len(p.columns))
	for i := range p.order {
		p.order[i] = i
	}
	slices.SortStableFunc(p.order, func(a, b int) int { return cmp.Compare(rank(a), rank(b)) })

	taken := map[string]bool{}
	for _, c := range p.columns {
		if c.role != asField {
			taken[c.name] = true
		}
	}
	p.texts = make([][]byte, len(p.columns))
	for i, c := range p.columns {
		name := c.name
		if c.role == asField {
			name = freeName(c, taken)
		}
		p.texts[i] = []byte(p.quote(name))
	}
	p.appendTexts()
	p.out.text = append(p.out.text, '\n')
}

// freeName takes a name for a field that no other column has, even to a reader that tidies names.
func freeName(c column, taken map[string]bool) string {
	tidy := func(name string) string { return norm.NFC.String(strings.TrimSpace(name)) }
	name := c.name
	if c.nth > 0 && taken[tidy(name)] {
		name += "_" + string(number(int64(c.nth)))
	}
	for taken[tidy(name)] {
		name = "value." + name
	}
	taken[tidy(name)] = true
	return name
}

func (p *csvPrinter) appendTexts() {
	for n, i := range p.order {
		if n > 0 {
			p.out.text = append(p.out.text, ',')
		}
		p.out.text = append(p.out.text, p.texts[i]...)
	}
	if len(p.texts) == 1 && len(p.texts[0]) == 0 { // readers skip an empty line
		p.out.text = append(p.out.text, `""`...)
	}
}

func (p *csvPrinter) writeRow(row packed) error {
	clear(p.texts)
	for len(row) > 0 {
		i := row.number()
		p.texts[i] = row.bytes()
	}
	p.appendTexts()
	return p.out.endLine()
}

// release prints the header, and the rows that waited for it.
func (p *csvPrinter) release() error {
	p.appendHeader()
	return drainSorted(&p.waiting, "printing", func(_, row []byte) error { return cmp.Or(p.ctx.Err(), p.writeRow(row)) })
}

func (p *csvPrinter) flush() error {
	if p.order == nil && p.endless && p.waiting.Len() > 0 {
		for _, c := range []column{deletedColumn, otherColumn} {
			if _, known := p.index[c]; !known {
				p.add(c)
			}
		}
		if err := p.release(); err != nil {
			return err
		}
	}
	return p.out.flush()
}

func (p *csvPrinter) close() (err error) {
	defer p.waiting.Close()
	if p.order == nil {
		err = p.release()
	}
	return cmp.Or(err, p.out.flush())
}

package rows

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"golang.org/x/text/encoding"

	"github.com/levada-streams/levada/internal/lang/jsonval"
)

// table is a CSV or TSV file. A column's kind depends on all of its cells, so it is read twice.
type table struct {
	*file
	layout
	header  [][]byte
	columns []column
	order   []int     // of the columns in a row
	rows    int       // of data
	quotes  []quoting // of the current row
	// someBare says that the file does not put quotes around everything, so that they mean text.
	someBare bool
}

var errChanged = errors.New("the file changed while it was read; try again when it is complete")

func (f *file) readTable(text io.Reader, visit Visit, again func() (io.Reader, error)) error {
	r := bufio.NewReaderSize(text, bufferSize)
	head, err := r.Peek(bufferSize)              // the first pass meets any other read error again, and knows its line
	if errors.Is(err, encoding.ErrInvalidUTF8) { // what comes before it may be too little to show the layout
		return f.fault(1+max(bytes.Count(head, []byte{'\n'}), bytes.Count(head, []byte{'\r'})), err)
	}
	t := &table{file: f, layout: findLayout(head)}
	if err := t.survey(r); err != nil {
		return err
	}
	text, err = again()
	if err != nil {
		return f.fault(0, err)
	}
	return t.emit(bufio.NewReaderSize(text, bufferSize), visit)
}

// each visits the rows of data, and hands the header and the rows like it to heading.
func (t *table) each(r *bufio.Reader, heading, visit func(line int, cells [][]byte) error) error {
	s := scanner{r: r, separator: t.separator}
	for started := false; ; {
		err := s.scan()
		switch t.quotes = s.quotes; {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return t.fault(s.line, err)
		case s.line < t.headerLine:
		case !started:
			started, err = true, heading(s.line, s.cells)
		case t.repeatsHeader(s.cells), isRule(s.cells):
			err = heading(s.line, s.cells)
		default:
			err = visit(s.line, s.cells)
		}
		if err != nil {
			return err
		}
	}
}

// repeatsHeader spots the seam between files that were joined.
func (t *table) repeatsHeader(cells [][]byte) bool {
	return len(cells) > 1 && slices.EqualFunc(cells, t.header, func(a, b []byte) bool {
		return bytes.Equal(bytes.TrimPrefix(a, []byte(byteOrderMark)), b)
	})
}

// isRule spots a row of nothing but dashes, such as one that underlines the header.
func isRule(cells [][]byte) bool {
	return len(cells) > 1 && !slices.ContainsFunc(cells, func(cell []byte) bool { return len(bytes.TrimLeft(cell, "-")) > 0 })
}

// survey is the first pass: it checks every row, and settles the columns.
func (t *table) survey(r *bufio.Reader) error {
	total := 0 // the line of the latest row, if that is labelled as a total
	var beforeTotal []column
	err := t.each(r, t.heading, func(line int, cells [][]byte) error {
		if err := t.checkWidth(cells); err != nil {
			return t.fault(line, err)
		}
		if total = 0; labelledTotal(cells) {
			total, beforeTotal = line, append(beforeTotal[:0], t.columns...)
		}
		for i := range min(len(cells), len(t.columns)) {
			t.columns[i].observe(line, cells[i], t.quotes[i])
		}
		t.noteBare(cells)
		t.rows++
		return nil
	})
	if err != nil {
		return err
	}
	if total > 0 && t.rows > 2 && slices.ContainsFunc(t.columns, endsWithItsSum) {
		t.note(total, "left out the last row, which totals the others")
		t.columns, t.rows = beforeTotal, t.rows-1
	} else if total > 0 {
		t.note(total, "the last row is read as data; remove it if it is a total")
	}
	if t.rows == 0 {
		t.note(0, "the file has no rows of data")
	}
	usual := cmp.Or(t.Decimal, provenMark(t.columns, t.separator))
	for i := range t.columns {
		c := &t.columns[i]
		if quoted := c.quoted || c.quotedMissing && c.missing == c.filled; !quoted || !t.someBare {
			err = t.settle(c, t.separator, usual)
		}
		if err = cmp.Or(err, t.agree(c)); err != nil {
			return err
		}
	}
	return nil
}

func (t *table) noteBare(cells [][]byte) {
	for i := 0; i < len(cells) && !t.someBare; i++ {
		t.someBare = t.quotes[i] == bare && len(cells[i]) > 0 && !isMissing(cells[i])
	}
}

func (t *table) heading(line int, header [][]byte) error {
	if t.header != nil {
		t.note(line, "left out a row that only repeats or underlines the header")
		return nil
	}
	t.noteBare(header)
	names, err := columnNames(header)
	if err != nil {
		return t.fault(line, err)
	}
	if line > 1 {
		t.note(line, "took this line as the header, and left out what is above it")
	}
	if t.order, err = t.fit(line, names); err != nil {
		return err
	}
	for i, name := range names {
		t.header = append(t.header, bytes.Clone(header[i]))
		t.columns = append(t.columns, column{name: name, named: len(header[i]) > 0})
	}
	t.textColumns(names)
	return nil
}

// checkWidth lets a row differ from the header only by empty cells that have no name.
func (t *table) checkWidth(cells [][]byte) error {
	shared := min(len(cells), len(t.columns))
	switch {
	case slices.ContainsFunc(cells[shared:], func(cell []byte) bool { return len(cell) > 0 }):
		return fmt.Errorf("the row has %d cells and the header %d; put quotes around a cell that holds %q",
			len(cells), len(t.columns), t.separator)
	case slices.ContainsFunc(t.columns[shared:], func(c column) bool { return c.named }):
		return fmt.Errorf("the row that starts with %q has only %d of the header's %d cells; complete or remove it",
			excerpt(string(cells[0])), len(cells), len(t.columns))
	}
	return nil
}

func labelledTotal(cells [][]byte) bool {
	first := slices.IndexFunc(cells, func(cell []byte) bool { return len(cell) > 0 })
	label := bytes.TrimSuffix(cells[first], []byte(":"))
	return slices.ContainsFunc([]string{"total", "totals", "grand total", "sum"}, func(word string) bool {
		return len(label) == len(word) && strings.EqualFold(string(label), word)
	})
}

// endsWithItsSum allows for a sum that was rounded to cents.
func endsWithItsSum(c column) bool {
	return c.last != 0 && math.Abs(c.last-c.total) <= 0.005+1e-9*math.Abs(c.total)
}

// wholeRows is the size of the sample after which Options.Unread is asked.
const wholeRows = 1000

// emit is the second pass. It leaves out rows that were added to the file since the first.
func (t *table) emit(r *bufio.Reader, visit Visit) error {
	labels := make([][]byte, len(t.columns))
	for i, c := range t.columns {
		if c.named || c.filled > 0 {
			labels[i] = append(jsonval.AppendQuote([]byte{','}, c.name), ':')
		}
	}
	var row []byte
	left := t.rows
	err := t.each(r, func(int, [][]byte) error { return nil }, func(line int, cells [][]byte) error {
		if left--; left < 0 {
			return nil
		}
		if t.rows-left == wholeRows+1 && t.Unread != nil {
			unread := t.Unread()
			t.order = slices.DeleteFunc(t.order, func(i int) bool { return slices.Contains(unread, t.columns[i].name) })
		}
		row = row[:0]
		for _, i := range t.order {
			var cell []byte
			if labels[i] == nil {
				continue
			} else if i < len(cells) {
				cell = cells[i]
			}
			var ok bool
			if row, ok = t.columns[i].appendCell(append(row, labels[i]...), cell); !ok {
				return t.fault(line, errChanged)
			}
		}
		row = append(row[:0], '{')[:max(len(row), 1)] // in place of the first label's comma, if there is one
		row = append(row, '}')
		return visit(line, row)
	})
	if err == nil && left > 0 {
		return t.fault(0, errChanged)
	}
	return err
}

package rows

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"

	"golang.org/x/text/unicode/norm"

	"github.com/levada-streams/levada/internal/lang/jsonval"
)

type kind int

const (
	asText kind = iota
	asNumber
	asBoolean
)

// column gathers what its cells look like in the first pass, and writes them in the second.
type column struct {
	name  string
	named bool // by the header

	filled, missing, booleans int     // filled counts the other two as well
	point, comma              reading // the cells under each decimal mark
	doubtful                  example // the first cell that is another number under each mark
	last, total               float64 // the latest cell, and the sum of those before it
	quoted                    bool    // a cell has quotes that it does not need
	quotedMissing             bool    // as "NA" has, which counts only where no cell says more
	padded                    bool
	scratch                   [2][]byte

	kind kind
	mark byte
}

// reading counts a column's cells by their shape.
type reading struct {
	shapes [quantity + 1]int
	stray  example // the first word
	marked example // the first number that has the decimal mark in it
}

type example struct {
	line int // zero if there is none
	cell string
}

func (e *example) keepFirst(line int, cell []byte) {
	if e.line == 0 {
		*e = example{line, excerpt(string(cell))}
	}
}

func (r *reading) numbers() int { return r.shapes[whole] + r.shapes[quantity] }
func (r *reading) fits() bool   { return r.shapes[word]+r.shapes[code] == 0 }

func (r *reading) add(line int, cell []byte, mark byte, s shape) {
	r.shapes[s]++
	if s == word {
		r.stray.keepFirst(line, cell)
	} else if s == quantity && bytes.IndexByte(cell, mark) >= 0 {
		r.marked.keepFirst(line, cell)
	}
}

// isMissing knows the usual ways to write "no value". Among words they are kept: NA is Namibia.
func isMissing(cell []byte) bool {
	switch string(cell) {
	case "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "None", `\N`, "-":
		return true
	}
	return false
}

func isTrue(cell []byte) bool  { return cell[0]|' ' == 't' && bytes.EqualFold(cell, []byte("true")) }
func isFalse(cell []byte) bool { return cell[0]|' ' == 'f' && bytes.EqualFold(cell, []byte("false")) }

func (c *column) observe(line int, cell []byte, how quoting) {
	c.total, c.last = c.total+c.last, 0
	if cell = trim(cell); len(cell) == 0 {
		return
	}
	c.filled++
	if n, ok := plainWhole(cell); ok {
		c.point.shapes[whole]++
		c.comma.shapes[whole]++
		c.last, c.quoted = float64(n), c.quoted || how == byChoice
		return
	}
	if isMissing(cell) {
		c.missing++
		c.quotedMissing = c.quotedMissing || how == byChoice
		return
	}
	if c.quoted = c.quoted || how == byChoice; isTrue(cell) || isFalse(cell) {
		c.booleans++
	}
	if !mayBeNumber(cell) {
		c.point.add(line, cell, '.', word)
		c.comma.add(line, cell, ',', word)
		return
	}
	point, pointShape := appendNumber(c.scratch[0][:0], cell, '.')
	comma, commaShape := appendNumber(c.scratch[1][:0], cell, ',')
	c.scratch = [2][]byte{point, comma}
	c.point.add(line, cell, '.', pointShape)
	c.comma.add(line, cell, ',', commaShape)
	if pointShape >= whole && commaShape >= whole && !bytes.Equal(point, comma) {
		c.doubtful.keepFirst(line, cell)
	}
	if pointShape >= whole {
		c.last, _ = strconv.ParseFloat(string(point), 64)
		c.padded = c.padded || padded(point)
	} else if commaShape >= whole {
		c.last, _ = strconv.ParseFloat(string(comma), 64)
	}
}

// provenMark returns the decimal mark that the table's columns leave no doubt about, or zero.
func provenMark(columns []column, separator byte) byte {
	point := slices.ContainsFunc(columns, func(c column) bool {
		return c.point.fits() && !c.comma.fits() && c.point.marked.line > 0
	})
	comma := separator != ',' && slices.ContainsFunc(columns, func(c column) bool {
		return c.comma.fits() && !c.point.fits() && c.comma.marked.line > 0
	})
	switch {
	case point == comma:
		return 0
	case point:
		return '.'
	}
	return ','
}

// settle gives the column its kind. usual is the table's decimal mark, if that is known.
func (f *file) settle(c *column, separator, usual byte) error {
	point := c.point.fits() && f.Decimal != ','
	// Points between thousands, with no comma anywhere, are as likely a version or an address.
	comma := c.comma.fits() && f.Decimal != '.' && (usual == ',' || c.comma.marked.line > 0)
	switch {
	case slices.Contains(f.Text, c.name):
	case c.booleans > 0 && c.booleans+c.missing == c.filled:
		c.kind = asBoolean
	case point && comma && c.doubtful.line > 0 && usual != 0:
		c.kind, c.mark = asNumber, usual
	case point && c.doubtful.line > 0 && usual == 0 && c.comma.fits() && (comma || separator == ';'):
		return f.askMark(c, c.doubtful)
	case point:
		c.kind, c.mark = asNumber, '.'
	case comma && separator == ',' && usual != ',':
		return f.askMark(c, c.comma.marked) // between commas, "1,5" may be a list
	case comma:
		c.kind, c.mark = asNumber, ','
	default:
		return f.checkText(c)
	}
	return nil
}

func (f *file) askMark(c *column, e example) error {
	return f.fault(e.line, fmt.Errorf("%q in column %q can be read in more than one way; "+
		"set --decimal point or --decimal comma, or keep it as it is with --text %q", e.cell, c.name, c.name))
}

// checkText speaks up when a few words would turn a column of numbers into text.
func (f *file) checkText(c *column) error {
	r := &c.point
	if f.Decimal == ',' || f.Decimal == 0 && c.comma.numbers() > r.numbers() && c.comma.marked.line > 0 {
		r = &c.comma
	}
	switch {
	case r.shapes[code] > 0, r.numbers() <= r.shapes[word]:
	case r.marked.line > 0:
		return f.fault(r.stray.line, fmt.Errorf("%q is not a number, unlike most of column %q; "+
			"correct or empty the cell, or keep the column as text with --text %q", r.stray.cell, c.name, c.name))
	default:
		f.note(r.stray.line, "column %q stays text, because %q is not a number", c.name, r.stray.cell)
	}
	return nil
}

// appendCell appends the cell as JSON, and reports whether it is of the column's kind.
func (c *column) appendCell(dst, cell []byte) ([]byte, bool) {
	trimmed := trim(cell)
	switch {
	case len(cell) == 0, c.kind != asText && (len(trimmed) == 0 || isMissing(trimmed)):
		return append(dst, "null"...), true
	case c.kind == asBoolean:
		return strconv.AppendBool(dst, isTrue(trimmed)), isTrue(trimmed) || isFalse(trimmed)
	case c.kind == asNumber:
		if _, ok := plainWhole(trimmed); ok {
			return append(dst, trimmed...), true
		}
		dst, s := appendNumber(dst, trimmed, c.mark)
		return dst, s >= whole
	case isPlainASCII(cell):
		return append(append(append(dst, '"'), cell...), '"'), true
	}
	return jsonval.AppendQuote(dst, string(composed(cell))), true
}

// isPlainASCII reports whether text is the same in JSON and when composed.
func isPlainASCII(text []byte) bool {
	return !slices.ContainsFunc(text, func(c byte) bool { return int8(c) < ' ' || c == '"' || c == '\\' })
}

// composed joins letters and their accents, so that text which looks the same is the same key.
func composed(text []byte) []byte { return norm.NFC.Bytes(text) }

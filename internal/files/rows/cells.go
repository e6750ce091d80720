package rows

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
)

// NeedsQuotes says whether text must stand in quotes to be read back from a table as the same text.
func NeedsQuotes(text string) bool {
	cell := []byte(text)
	if len(cell) == 0 || bytes.ContainsAny(cell, "\",;|\t\r\n") || len(bytes.TrimSpace(cell)) < len(cell) {
		return true
	}
	return isMissing(cell) || isTrue(cell) || isFalse(cell) || isNumber(text)
}

// scanner splits delimited text into rows of cells. encoding/csv would not do: it has no limit
// on a row, does not end lines at a lone CR, and accepts the quote in `5" nail` only in a
// mode where an unclosed quote swallows the following rows in silence.
type scanner struct {
	r         *bufio.Reader
	separator byte
	breaks    int // line ends passed

	line  int      // where the current row starts
	cells [][]byte // of the current row; valid until the next scan
	// quotes says for each cell how it was written.
	quotes []quoting
	text   []byte
	ends   []int
}

type quoting byte

const (
	bare   quoting = iota
	byNeed         // it holds the separator, as 1,200.50 does
	byChoice
)

// scan moves to the next row that has something in it. It returns io.EOF after the last.
func (s *scanner) scan() error {
	if s.separator != '\n' && s.separator != '\r' && s.scanPlain() { // a hint may name any separator
		return nil
	}
	for {
		s.line, s.text, s.ends, s.quotes = s.breaks+1, s.text[:0], s.ends[:0], s.quotes[:0]
		var err error
		for more := true; more; {
			if more, err = s.cell(); err != nil && !errors.Is(err, io.EOF) {
				return err
			}
			if s.ends = append(s.ends, len(s.text)); len(s.ends) > maxColumns {
				return fmt.Errorf("the row has more than the limit of %d columns", maxColumns)
			}
		}
		if len(s.text) > 0 {
			break
		} else if err != nil {
			return err
		}
	}
	s.cells = s.cells[:0]
	start := 0
	for _, end := range s.ends {
		s.cells = append(s.cells, s.text[start:end])
		start = end
	}
	return nil
}

// scanPlain takes the usual row where it lies: one that is buffered whole, and has no quotes and something in it.
// Of any other it consumes nothing.
func (s *scanner) scanPlain() bool {
	buffered, _ := s.r.Peek(s.r.Buffered())
	cells, separator, start, filled := s.cells[:0], s.separator, 0, false
	for i, c := range buffered {
		if c > '"' && c != separator {
			continue
		} else if c == '"' {
			break
		} else if c != separator && c != '\n' && c != '\r' {
			continue
		}
		cell := trim(buffered[start:i])
		if cells, start, filled = append(cells, cell), i+1, filled || len(cell) > 0; c == separator {
			continue
		}
		if !filled || len(cells) > maxColumns || start == len(buffered) { // where a CR may yet get its LF
			break
		}
		if c == '\r' && buffered[start] == '\n' {
			start++
		}
		_, _ = s.r.Discard(start)
		s.breaks++
		s.line, s.cells, s.quotes = s.breaks, cells, append(s.quotes[:0], make([]quoting, len(cells))...)
		return true
	}
	return false
}

// trim is bytes.TrimSpace, but quicker where there is nothing to do.
func trim(cell []byte) []byte {
	if n := len(cell); n > 0 && int8(cell[0]) > ' ' && int8(cell[n-1]) > ' ' {
		return cell
	}
	return bytes.TrimSpace(cell)
}

// cell appends one cell to s.text, and reports whether the row goes on.
// White space around a cell is dropped, but not inside its quotes.
func (s *scanner) cell() (more bool, err error) {
	start, quoted := len(s.text), false
	for {
		c, err := s.next()
		switch {
		case err != nil, c == '\n', c == s.separator:
			how := bare
			if !quoted {
				s.text = append(s.text[:start], bytes.TrimSpace(s.text[start:])...)
			} else if how = byChoice; bytes.IndexByte(s.text[start:], s.separator) >= 0 {
				how = byNeed
			}
			s.quotes = append(s.quotes, how)
			return err == nil && c == s.separator, err
		case (c == ' ' || c == '\t') && (quoted || len(s.text) == start):
		case quoted:
			return false, errors.New(`text follows a cell's closing quote; write a quote inside quotes as ""`)
		case c == '"' && len(s.text) == start:
			quoted = true
			if err := s.quoted(); err != nil {
				return false, err
			}
		default:
			s.text = append(s.text, c)
			s.takeUntil(s.separator)
		}
	}
}

// takeUntil appends in one go what is buffered before the next stop or line end.
func (s *scanner) takeUntil(stop byte) {
	buffered, _ := s.r.Peek(s.r.Buffered())
	n := 0
	for n < len(buffered) && buffered[n] != stop && buffered[n] != '\n' && buffered[n] != '\r' {
		n++
	}
	s.text = append(s.text, buffered[:n]...)
	_, _ = s.r.Discard(n)
}

// quoted appends what lies before the closing quote.
func (s *scanner) quoted() error {
	for {
		c, err := s.next()
		if errors.Is(err, io.EOF) {
			return errors.New("a quote opens in this row and never closes")
		} else if err != nil {
			return err
		}
		if c == '"' && !s.skip('"') {
			return nil
		}
		s.text = append(s.text, c)
		s.takeUntil('"')
	}
}

// next returns the next byte, with every kind of line end as '\n'.
func (s *scanner) next() (byte, error) {
	if len(s.text) > maxRow {
		return 0, errLongRow
	}
	c, err := s.r.ReadByte()
	if c == '\r' {
		s.skip('\n')
		c = '\n'
	}
	if c == '\n' {
		s.breaks++
	}
	return c, err
}

// skip consumes the next byte if it is c. A read error comes again on the next read.
func (s *scanner) skip(c byte) bool {
	if head, err := s.r.Peek(1); err != nil || head[0] != c {
		return false
	}
	_, _ = s.r.Discard(1)
	return true
}

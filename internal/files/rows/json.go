package rows

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
)

// readJSON reads values one after another, however they are spread over lines:
// the elements of arrays if inArrays is set, and otherwise the values at the top.
func (f *file) readJSON(text io.Reader, inArrays bool, visit Visit) error {
	in := &lineCounter{r: text, line: 1}
	d := json.NewDecoder(in)
	fault := func(err error) error { return f.fault(in.lineAt(d.InputOffset()), explainJSON(err)) }
	var raw json.RawMessage
	var row bytes.Buffer
	for {
		if inArrays {
			if open, err := d.Token(); errors.Is(err, io.EOF) {
				return nil
			} else if err != nil {
				return fault(err)
			} else if open != json.Delim('[') {
				return fault(errors.New("a value follows the array; put it inside, or use JSON Lines"))
			}
		}
		for d.More() {
			if err := d.Decode(&raw); err != nil {
				d.More() // steps over white space, to the line of the broken row
				return fault(err)
			}
			line := in.lineAt(d.InputOffset() - int64(len(raw)))
			in.lineAt(d.InputOffset())
			row.Reset()
			if err := json.Compact(&row, raw); err != nil {
				return f.fault(line, err)
			}
			if err := visit(line, row.Bytes()); err != nil {
				return err
			}
		}
		if _, err := d.Token(); !inArrays && errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return fault(err)
		}
	}
}

func explainJSON(err error) error {
	var syntax *json.SyntaxError
	switch {
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return errors.New("the file ends in the middle of a value; was it cut short?")
	case errors.As(err, &syntax):
		return fmt.Errorf("the row that starts here is not JSON: %w "+
			"(JSON has double quotes, and no comments, trailing commas or NaN)", err)
	}
	return err
}

// lineCounter turns offsets into lines for a decoder that reads ahead, and stops
// the decoder from buffering a row without end.
type lineCounter struct {
	r      io.Reader
	ahead  bytes.Buffer // what was read past offset
	offset int64
	line   int // of offset
}

func (c *lineCounter) Read(p []byte) (int, error) {
	if c.ahead.Len() > maxRow {
		return 0, errLongRow
	}
	n, err := c.r.Read(p)
	c.ahead.Write(p[:n])
	return n, err
}

// lineAt returns the line of an offset, which is never less than the one before.
func (c *lineCounter) lineAt(offset int64) int {
	c.line += bytes.Count(c.ahead.Next(int(offset-c.offset)), []byte{'\n'})
	c.offset = offset
	return c.line
}

// Package rows reads a data file as one JSON value a row. It takes CSV, TSV, JSON Lines
// and JSON arrays as people save them, in flat memory, and asks where a file is ambiguous.
package rows

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/text/encoding"
)

// The limits of a file. Kafka's own default limit on a record is 1 MiB.
const (
	maxRow     = 16 << 20
	maxColumns = 20_000
)

var errLongRow = fmt.Errorf("the row is longer than the limit of %d MiB", maxRow>>20)

// Options settle what a file leaves open. The zero value suits most files in UTF-8.
// Messages name each option by its flag: --encoding, --decimal and --text.
type Options struct {
	Encoding string   // a label such as windows-1251 or shift_jis
	Decimal  byte     // '.' or ','
	Text     []string // columns that stay text, whatever they hold
	Declared []string // as Text, but only in a table: a schema calls bytes in base64 text too
	Wanted   []Wanted
	Outside  []string // columns that the rows get from elsewhere, so that the file may lack them
	Kinds    *Kinds   // of the source's other files, if it has several
	// Header, if set, hears the names of a table's columns, even if it has no rows.
	Header func(names []string)
	// Unread, if set, is asked once a table has given a sample of its rows. Later ones lack the columns that it returns.
	Unread func() []string
	// Note hears of each line that is left out and of each guess that could be wrong.
	Note func(message string)
}

// Visit receives a row and the line on which it starts. The row is valid only during the call.
type Visit func(line int, row []byte) error

// Error is a fault in a file, as opposed to one that a Visit returned.
type Error struct {
	Name string
	Line int // zero if the fault is in the file as a whole
	Err  error
}

func (e *Error) Error() string {
	if e.Line == 0 {
		return fmt.Sprintf("%s: %v", e.Name, e.Err)
	}
	return fmt.Sprintf("%s:%d: %v", e.Name, e.Line, e.Err)
}

func (e *Error) Unwrap() error { return e.Err }

// Read calls visit for each row of r, and returns visit's first error as it is. The name
// is for messages; its extension, if it has a known one, tells tables from JSON.
// JSON is passed on as it arrives. A table is checked to its end before the first row.
func Read(r io.Reader, name string, o Options, visit Visit) error {
	return (&file{name: name, Options: o}).read(r, visit)
}

func (f *file) read(r io.Reader, visit Visit) error {
	rewind := rewinder(r)
	text, err := f.decode(r)
	if err != nil {
		return f.fault(0, err)
	}
	if head, _ := text.Peek(2); bytes.IndexByte(head, 0) >= 0 { // UTF-16 with no mark, and UTF-32, can be valid UTF-8
		return f.fault(1, errEncoding)
	}
	first, err := firstByte(text)
	if errors.Is(err, io.EOF) {
		f.note(0, "the file is empty")
		return nil
	} else if err != nil && !errors.Is(err, encoding.ErrInvalidUTF8) { // which the readers meet again, and know the line of
		return f.fault(0, err)
	}

	var again func() (io.Reader, error)
	if rewind != nil {
		again = func() (io.Reader, error) {
			if err := rewind(); err != nil {
				return nil, err
			}
			return f.decode(r)
		}
	}
	switch filepath.Ext(strings.TrimSuffix(strings.ToLower(f.name), ".gz")) {
	case ".jsonl", ".ndjson":
		// A line may be an array, but not if fields are wanted of it: then the file is one array under the wrong name.
		return f.readCheckedJSON(text, first == '[' && len(f.Wanted) > 0, visit, again)
	case ".json":
		return f.readCheckedJSON(text, first == '[', visit, again)
	case ".csv", ".tsv":
	default:
		if first == '[' || first == '{' {
			return f.readCheckedJSON(text, first == '[', visit, again)
		}
	}
	if again == nil {
		return f.readSpooled(text, visit)
	}
	return f.readTable(text, visit, again)
}

// file is one reading of one file.
type file struct {
	Options
	name     string
	learning bool // it is read only for Kinds
}

func (f *file) fault(line int, err error) error {
	if errors.Is(err, io.ErrUnexpectedEOF) {
		err = errors.New("the gzip data ends too soon; was the file cut short?")
	} else if errors.Is(err, encoding.ErrInvalidUTF8) {
		err = errEncoding
	}
	return &Error{Name: f.name, Line: line, Err: err}
}

func (f *file) note(line int, format string, args ...any) {
	if f.Note != nil {
		f.Note(f.fault(line, fmt.Errorf(format, args...)).Error())
	}
}

// readSpooled reads a table from a pipe, keeping a copy on disk for the second pass.
func (f *file) readSpooled(text io.Reader, visit Visit) error {
	spool, err := os.CreateTemp("", "levada-rows-")
	if err != nil {
		return fmt.Errorf("keep a copy of %s (TMPDIR says where): %w", f.name, err)
	}
	defer func() {
		_ = spool.Close()
		_ = os.Remove(spool.Name())
	}()
	return f.readTable(io.TeeReader(text, spool), visit, func() (io.Reader, error) {
		_, err := spool.Seek(0, io.SeekStart)
		return spool, err
	})
}

// rewinder returns a function that takes r back to where it is now, or nil for a pipe.
func rewinder(r io.Reader) func() error {
	s, ok := r.(io.Seeker)
	if !ok {
		return nil
	}
	start, err := s.Seek(0, io.SeekCurrent)
	if err != nil {
		return nil
	}
	return func() error {
		_, err := s.Seek(start, io.SeekStart)
		return err
	}
}

// firstByte peeks at the first byte that is not white space.
func firstByte(r *bufio.Reader) (byte, error) {
	for n := 1; n <= r.Size(); n++ {
		head, err := r.Peek(n)
		if err != nil {
			return 0, err
		}
		if c := head[n-1]; c > ' ' {
			return c, nil
		}
	}
	return ' ', nil
}

// Package datafile finds the data files that a user names, and reads each in its format.
//
// It stands apart from package rows so that only the commands link the Parquet library.
package datafile

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/levada-streams/levada/cli/internal/parquet"
	"github.com/levada-streams/levada/internal/files/rows"
)

// File is an input that can be read more than once, unlike a pipe.
type File interface {
	io.ReadSeeker
	io.ReaderAt
}

// Read is rows.Read for every format. The rows of a Parquet file have their numbers for lines.
func Read(r io.Reader, name string, o rows.Options, visit rows.Visit) error {
	file, isFile := r.(File)
	if !isFile {
		return readPipe(bufio.NewReader(r), name, o, visit)
	}
	rest, err := remainder(file)
	if err != nil {
		return &rows.Error{Name: name, Err: err}
	} else if isParquet(name, peekAt(rest)) {
		return parquet.Read(rest, rest.Size(), name, o, visit)
	}
	return rows.Read(r, name, o, visit)
}

// Learn is rows.Kinds.Learn for every format. A Parquet file states its own kinds.
func Learn(kinds *rows.Kinds, file File, name string, o rows.Options) {
	if !isParquet(name, peekAt(file)) {
		kinds.Learn(file, name, o)
	}
}

// remainder returns what is left to read, which for standard input may not be the whole file.
func remainder(file File) (*io.SectionReader, error) {
	start, startErr := file.Seek(0, io.SeekCurrent)
	end, endErr := file.Seek(0, io.SeekEnd)
	_, err := file.Seek(start, io.SeekStart)
	return io.NewSectionReader(file, start, end-start), errors.Join(startErr, endErr, err)
}

func peekAt(file io.ReaderAt) *bufio.Reader {
	const few = 16
	return bufio.NewReaderSize(io.NewSectionReader(file, 0, few), few)
}

// isParquet peeks no further than the first difference, so it never stalls on a live pipe.
func isParquet(name string, r *bufio.Reader) bool {
	if strings.EqualFold(filepath.Ext(name), ".parquet") {
		return true
	}
	const magic = "PAR1\x15" // the last byte, with which a page or the footer starts, tells it from a table's header
	for i := range len(magic) {
		if head, err := r.Peek(i + 1); err != nil || head[i] != magic[i] {
			return false
		}
	}
	return true
}

// readPipe copies Parquet to disk, because its layout is told at its end.
func readPipe(r *bufio.Reader, name string, o rows.Options, visit rows.Visit) error {
	if !isParquet(name, r) {
		return rows.Read(r, name, o, visit)
	}
	var size int64
	spool, err := os.CreateTemp("", "levada-parquet-")
	if err == nil {
		defer func() {
			_ = spool.Close()
			_ = os.Remove(spool.Name())
		}()
		size, err = io.Copy(spool, r)
	}
	if err != nil {
		return fmt.Errorf("keep a copy of %s (TMPDIR says where): %w", name, err)
	}
	return parquet.Read(spool, size, name, o, visit)
}

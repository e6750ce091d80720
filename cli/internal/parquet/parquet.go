// Package parquet reads a Parquet file as one JSON object a row, with one page of each column in memory.
//
// The library decodes the pages. The rows are put together here, since its own are Go values that
// lose the order of fields and the digits of decimals.
package parquet

import (
	"errors"
	"fmt"
	"io"
	"slices"

	pq "github.com/parquet-go/parquet-go"

	"github.com/levada-streams/levada/internal/files/rows"
)

// Read calls visit for each row, with its number from 1, and returns visit's first error as it is.
func Read(in io.ReaderAt, size int64, name string, o rows.Options, visit rows.Visit) error {
	r := &reader{in: in, size: size, pages: pageChecker{in: in, size: size}}
	defer r.release()
	if err := guarded(r.open); err != nil {
		return &rows.Error{Name: name, Err: err}
	}
	if err := r.fit(name, o); err != nil {
		return err
	}
	var row []byte
	number := 0
	for group := range r.file.RowGroups() {
		if err := guarded(func() error { return r.begin(group) }); err != nil {
			return &rows.Error{Name: name, Line: number + 1, Err: err}
		}
		for left := r.file.RowGroups()[group].NumRows(); left > 0; left-- {
			number++
			err := guarded(func() error {
				row = r.appendRow(row[:0], left == 1)
				return r.err
			})
			if err != nil {
				return &rows.Error{Name: name, Line: number, Err: err}
			}
			if err := visit(number, row); err != nil {
				return err
			}
		}
	}
	if number == 0 && o.Note != nil {
		o.Note(name + ": the file has no rows of data")
	}
	return nil
}

type reader struct {
	in      io.ReaderAt
	size    int64
	file    *pq.File
	columns []*pq.Column // those that have pages
	root    *node
	pages   pageChecker
	err     error // the first that putting a row together has met
}

func (r *reader) fail(err error) {
	if r.err == nil {
		r.err = err
	}
}

func damaged(format string, args ...any) error {
	return fmt.Errorf("the Parquet file is damaged: "+format, args...)
}

// guarded makes an error of the panics with which the library meets some damage.
func guarded(do func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = damaged("its data does not decode (%v)", cause)
		}
	}()
	return do()
}

func (r *reader) open() (err error) {
	if err := checkFooter(r.in, r.size); err != nil {
		return err
	}
	if r.file, err = pq.OpenFile(r.in, r.size, pq.SkipPageIndex(true), pq.SkipBloomFilters(true)); err != nil {
		return damaged("%w", err)
	}
	var total int64
	for _, group := range r.file.RowGroups() {
		total += max(0, group.NumRows())
	}
	if total != r.file.NumRows() {
		return damaged("it should have %d rows, but its row groups have %d", r.file.NumRows(), total)
	}
	r.columns = leavesOf(r.file.Root())
	schema := r.file.Metadata().Schema
	root, _, err := newNode(schema, nil)
	if r.root = root; err == nil && len(root.leaves) == 0 {
		return errors.New("the file has no columns")
	}
	return err
}

func leavesOf(c *pq.Column) (leaves []*pq.Column) {
	if c.Leaf() {
		return []*pq.Column{c}
	}
	for _, child := range c.Columns() {
		leaves = append(leaves, leavesOf(child)...)
	}
	return leaves
}

// fit gives the columns the spelling and the order of the source.
func (r *reader) fit(name string, o rows.Options) error {
	var names []string
	for _, column := range r.root.children {
		if slices.Contains(names, column.name) {
			return &rows.Error{Name: name, Err: fmt.Errorf("two columns are named %q; rename one", column.name)}
		}
		names = append(names, column.name)
	}
	order, err := rows.Fit(name, names, o)
	columns := slices.Clone(r.root.children)
	for place, i := range order {
		r.root.children[place] = columns[i]
		if columns[i].setName(names[i]); o.KeepsText(names[i]) {
			columns[i].readBytesAsText()
		}
	}
	return err
}

// begin moves every column to the start of a row group.
func (r *reader) begin(group int) error {
	r.release()
	all := r.file.Metadata().RowGroups
	for i, chunk := range r.file.RowGroups()[group].ColumnChunks() {
		leaf, about := r.root.leaves[i], &all[group].Columns[i].MetaData
		if all[group].NumRows <= 0 {
			continue
		} else if about.Codec != all[0].Columns[i].MetaData.Codec { // the library would go on with the first
			return fmt.Errorf("column %q changes its compression within the file; write the file again", leaf.path)
		} else if err := r.pages.check(r.columns[i], about); err != nil {
			return fmt.Errorf("%w, in column %q", err, leaf.path)
		}
		leaf.pages = chunk.Pages()
	}
	return nil
}

func (r *reader) release() {
	if r.root != nil {
		for _, leaf := range r.root.leaves {
			leaf.close()
		}
	}
}

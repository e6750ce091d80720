package parquet

import (
	"errors"
	"fmt"
	"io"

	pq "github.com/parquet-go/parquet-go"

	"github.com/levada-streams/levada/internal/lang/jsonval"
)

// leaf is a column of values, and the place that reading has got to.
type leaf struct {
	path    string
	write   writer
	isBytes bool // with no stated meaning

	pages  pq.Pages
	page   pq.Page
	values pq.ValueReader // of the page; nil once it is used up
	ahead  []pq.Value     // which point into the page
	buffer [64]pq.Value
}

// fill reads ahead if need be, and reports whether the row group has another value.
func (l *leaf) fill() (bool, error) {
	for len(l.ahead) == 0 {
		if l.values == nil {
			pq.Release(l.page)
			l.page = nil
			page, err := l.pages.ReadPage()
			if errors.Is(err, io.EOF) {
				return false, nil
			} else if err != nil {
				return false, err
			}
			l.page, l.values = page, page.Values()
		}
		n, err := l.values.ReadValues(l.buffer[:])
		if l.ahead = l.buffer[:n]; errors.Is(err, io.EOF) {
			l.values = nil
		} else if err != nil {
			return false, err
		} else if n == 0 {
			return false, io.ErrNoProgress
		}
	}
	return true, nil
}

func (l *leaf) close() {
	if l.pages != nil {
		pq.Release(l.page)
		_ = l.pages.Close() // it only returns buffers
	}
	l.pages, l.page, l.values, l.ahead = nil, nil, nil, nil
}

// peek returns a column's next value, if it has one.
func (r *reader) peek(l *leaf) (pq.Value, bool) {
	if len(l.ahead) == 0 {
		if more, err := l.fill(); !more {
			if err != nil {
				r.fail(damaged("%w, in column %q", err, l.path))
			}
			return pq.Value{}, false
		}
	}
	return l.ahead[0], true
}

// take consumes a column's next value, which must have the definition level that the other columns lead one to expect.
func (r *reader) take(l *leaf, defined int) pq.Value {
	v, ok := r.peek(l)
	if !ok || v.DefinitionLevel() != defined {
		r.fail(outOfStep(l))
		return v
	}
	l.ahead = l.ahead[1:]
	return v
}

func outOfStep(l *leaf) error {
	return damaged("the values of column %q do not fit its rows", l.path)
}

var errLongRow = fmt.Errorf("the row is longer than the limit of %d MiB", maxRow>>20)

// appendRow appends the next row. If it is the last of its group, no value may be left.
func (r *reader) appendRow(dst []byte, last bool) []byte {
	dst = r.appendPresent(dst, r.root)
	for i := 0; i < len(r.root.leaves) && r.err == nil; i++ {
		if next, more := r.peek(r.root.leaves[i]); more && (last || next.RepetitionLevel() > 0) {
			r.fail(outOfStep(r.root.leaves[i]))
		}
	}
	if len(dst) > maxRow {
		r.fail(errLongRow)
	}
	return dst
}

// appendField appends a node whose parent is present: as null, as one value, or as all its elements.
func (r *reader) appendField(dst []byte, n *node) []byte {
	if r.err != nil || len(n.leaves) == 0 {
		return append(dst, jsonval.Null...)
	}
	first, _ := r.peek(n.leaves[0])
	absent := (n.optional || n.repeated) && first.DefinitionLevel() < n.defined
	if absent {
		for _, l := range n.leaves { // each has one value that says so
			r.take(l, n.defined-1)
		}
	}
	switch {
	case !n.repeated && absent:
		return append(dst, jsonval.Null...)
	case !n.repeated:
		return r.appendPresent(dst, n)
	}
	brackets := "[]"
	if n.form == asEntries {
		brackets = "{}"
	}
	dst = append(dst, brackets[0])
	for more := !absent; more && r.err == nil; {
		if dst = r.appendPresent(dst, n); len(dst) > maxRow {
			r.fail(errLongRow)
		}
		next, ok := r.peek(n.leaves[0])
		if more = ok && next.RepetitionLevel() == n.repeats; more {
			dst = append(dst, ',')
		}
	}
	return append(dst, brackets[1])
}

func (r *reader) appendPresent(dst []byte, n *node) []byte {
	switch n.form {
	case asScalar:
		v := r.take(n.leaves[0], n.defined)
		if r.err != nil {
			return dst
		}
		dst, err := n.leaves[0].write(dst, v)
		if err != nil {
			r.fail(fmt.Errorf("column %q: %w", n.path, err))
		}
		return dst
	case asChild:
		return r.appendField(dst, n.children[0])
	case asEntries:
		start := len(dst)
		if dst = r.appendField(dst, n.children[0]); r.err == nil && dst[start] != '"' {
			dst = jsonval.AppendQuote(dst[:start], string(dst[start:]))
		}
		return r.appendField(append(dst, ':'), n.children[1])
	default:
		dst = append(dst, '{')
		for i, child := range n.children {
			if i > 0 {
				dst = append(dst, ',')
			}
			dst = r.appendField(append(dst, child.label...), child)
		}
		return append(dst, '}')
	}
}

package rows

import (
	"bytes"
	"fmt"
	"io"
	"math/bits"
	"slices"
)

// Kinds gives each column one kind, spelling and place across the files of a source. The zero value has seen no file.
type Kinds struct {
	columns   map[string]evidence
	places    map[string]int
	spellings map[string]string // by folded name; empty where several columns have that
	fields    []string          // the wanted ones that some JSON record has
}

// evidence is what some files say about a column.
type evidence struct {
	kinds  uint8 // a bit for each kind that one of them needs
	padded bool
}

// padded reports whether a number ends with a zero that its value does not need, as the version 1.10 does. 7.0 does not count:
// that is how programs write 7.
func padded(number []byte) bool {
	_, digits, _ := bytes.Cut(number, []byte{'.'})
	return bytes.HasSuffix(digits, []byte{'0'}) && len(bytes.TrimRight(digits, "0")) > 0
}

func (e evidence) and(c *column) evidence {
	if c.filled > c.missing {
		e.kinds |= 1 << c.kind
	}
	e.padded = e.padded || c.padded
	return e
}

// kind returns the one that keeps every value apart.
func (e evidence) kind(isKey bool) kind {
	if bits.OnesCount8(e.kinds) != 1 || isKey && e.padded {
		return asText
	}
	return kind(bits.TrailingZeros8(e.kinds))
}

// Learn notes the kinds of a table's columns. Call it for each file that can be read twice, before Read for any.
// A fault in the file is left for that to report.
func (k *Kinds) Learn(r io.Reader, name string, o Options) {
	o.Kinds, o.Note = k, nil
	_ = (&file{name: name, Options: o, learning: true}).read(r, func(int, []byte) error { return io.EOF })
}

// agree gives a column, which has been settled by itself, the kind that it has in all the files.
func (f *file) agree(c *column) error {
	isKey := slices.ContainsFunc(f.Wanted, func(w Wanted) bool { return w.Key && w.Name == c.name })
	var others evidence
	if f.Kinds != nil {
		others = f.Kinds.columns[c.name]
	}
	all := others.and(c)
	switch {
	case f.learning && f.Kinds.columns == nil:
		f.Kinds.columns = map[string]evidence{c.name: all}
	case f.learning:
		f.Kinds.columns[c.name] = all
	case others.kinds != 0 && others.kind(isKey) != all.kind(isKey):
		return f.fault(0, fmt.Errorf("column %q is not of the kind that it has in the other files; keep it as text in all with --text %[1]q", c.name))
	case all.kinds != 0 && all.kind(isKey) != c.kind:
		if c.kind = all.kind(isKey); c.filled > c.missing && bits.OnesCount8(all.kinds) > 1 {
			f.note(0, "column %q stays text, because it is text in another file", c.name)
		}
	}
	return nil
}

package syntax

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/levada-streams/levada/internal/lang/yamlfile"
)

// File is SQL text, and the name that messages give it.
type File struct {
	Path, Text string

	variables bool    // ${NAME} stands for a variable of the environment
	lines     []int32 // where each starts
}

// ReadFile reads a file as pipeline files are read: with or without a byte order mark, with any line ends, and with ${VARIABLES}.
func ReadFile(path string) (*File, error) {
	text, err := yamlfile.ReadText(path)
	if err != nil {
		return nil, err
	}
	f := NewFile(path, text)
	f.variables = true
	return f, nil
}

// NewFile returns text that is taken as it is.
func NewFile(name, text string) *File {
	f := &File{Path: name, Text: strings.TrimPrefix(text, "\ufeff"), lines: []int32{0}}
	for i := range len(f.Text) {
		if f.Text[i] == '\n' || f.Text[i] == '\r' && !strings.HasPrefix(f.Text[i+1:], "\n") {
			f.lines = append(f.lines, int32(i+1))
		}
	}
	return f
}

// Where returns a position as path:line:column, or just the path for a negative one. Columns count characters, from 1.
func (f *File) Where(pos int32) string {
	if pos < 0 || int(pos) > len(f.Text) {
		return f.Path
	}
	line, _ := slices.BinarySearch(f.lines, pos+1)
	return fmt.Sprintf("%s:%d:%d", f.Path, line, 1+utf8.RuneCountInString(f.Text[f.lines[line-1]:pos]))
}

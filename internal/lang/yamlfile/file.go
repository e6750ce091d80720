// Package yamlfile reads a YAML file for a caller that walks it and notes mistakes as
// it goes, so that all of them are reported together, each with its line.
package yamlfile

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// The limits on a file.
const (
	MaxSize     = 1 << 20 // bytes on disk
	MaxExpanded = 8 << 20 // bytes with every alias written out
	maxDepth    = 100
)

// File is a parsed file and the mistakes found in it so far.
type File struct {
	path       string
	lines      []string
	references []string // the ${...} that were taken out before parsing
	root       *yaml.Node
	mistakes   []mistake
	noted      map[mistake]bool
}

type mistake struct {
	line int
	text string
}

// Read parses the file. Its error is one that leaves nothing to walk.
func Read(path string) (*File, error) {
	text, err := ReadText(path)
	if err != nil {
		return nil, err
	}
	f := &File{path: path, noted: map[mistake]bool{}}
	text = f.hideReferences(text)
	f.lines = strings.Split(text, "\n")
	f.parse(text)
	return f, f.Err()
}

// ReadText returns a file's text with plain line ends. The file is in UTF-8, or in UTF-16 with a byte order mark.
func ReadText(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer func() { _ = file.Close() }()
	data, err := io.ReadAll(io.LimitReader(file, MaxSize+1))
	if err != nil {
		return "", err
	}
	if len(data) > MaxSize {
		return "", fmt.Errorf("%s: the file is larger than %d MiB, the limit for a pipeline or a schema", path, MaxSize>>20)
	}
	data, _, err = transform.Bytes(transform.Chain(unicode.BOMOverride(transform.Nop), encoding.UTF8Validator), data)
	text := strings.NewReplacer("\r\r\n", "\n", "\r\n", "\n", "\r", "\n").Replace(string(data))
	if good, _, hasZero := strings.Cut(text, "\x00"); err != nil || hasZero {
		return "", fmt.Errorf("%s:%d: the file is not text in UTF-8: save it as plain text in that encoding", path, 1+strings.Count(good, "\n"))
	}
	// Some editors end a file with Ctrl-Z.
	return strings.TrimRight(text, "\x1a"), nil
}

func (f *File) parse(text string) {
	decoder := yaml.NewDecoder(strings.NewReader(text))
	for {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF):
			if f.root == nil {
				f.note(1, "the file is empty")
			}
			return
		case err != nil:
			f.syntaxError(err)
			return
		case len(document.Content) == 0 || isNull(document.Content[0]):
		case f.root != nil:
			f.note(document.Line, "a second YAML document starts here: a file holds one pipeline")
			return
		default:
			f.root = document.Content[0]
			budget := MaxExpanded
			f.measure(f.root, 0, &budget)
		}
	}
}

func (f *File) syntaxError(err error) {
	at, ok := errors.AsType[*yaml.LoadError](err)
	if !ok {
		f.note(1, "not valid YAML: "+err.Error())
		return
	}
	line, text := max(1, min(at.Mark.Line, len(f.lines))), "not valid YAML: "+at.Message
	if at.ContextMsg != "" && at.ContextMark.Line != line {
		text += fmt.Sprintf(" (%s that starts on line %d)", at.ContextMsg, at.ContextMark.Line)
	}
	f.note(line, text+"; "+f.cure(line))
}

// cure guesses at the cause of a syntax error, which the parser may notice only on a later line.
func (f *File) cure(line int) string {
	source := strings.TrimLeft(f.lines[line-1], " ")
	noBreak := slices.IndexFunc(f.lines[:line], func(s string) bool { return strings.Contains(s, "\u00a0") })
	switch {
	case strings.HasPrefix(source, "\t"):
		return "indent with spaces, not tabs"
	case strings.HasPrefix(source, "```"):
		return "remove the lines of ``` around the pipeline"
	case noBreak >= 0:
		return fmt.Sprintf("line %d has a no-break space (U+00A0), where YAML needs a plain one", noBreak+1)
	}
	return "check the indentation, and put an expression with any of : # ? ! { [ \" in 'single quotes'"
}

// measure walks the tree as the caller will, through its aliases, and stops where that is too much.
func (f *File) measure(n *yaml.Node, depth int, budget *int) bool {
	const perNode = 8
	*budget -= perNode + len(n.Value)
	switch {
	case *budget < 0:
		f.note(n.Line, fmt.Sprintf("aliases expand the file to more than %d MiB", MaxExpanded>>20))
		return false
	case depth > maxDepth:
		f.note(n.Line, fmt.Sprintf("the YAML nests more than %d levels deep, or an alias contains itself", maxDepth))
		return false
	case n.Kind == yaml.AliasNode:
		return f.measure(n.Alias, depth+1, budget)
	}
	return !slices.ContainsFunc(n.Content, func(child *yaml.Node) bool { return !f.measure(child, depth+1, budget) })
}

// Root returns the top of the file.
func (f *File) Root() Node { return f.node("the file", f.root.Line, f.root) }

func (f *File) note(line int, text string) {
	if m := (mistake{line, text}); !f.noted[m] { // an alias would repeat its target's mistakes
		f.noted[m] = true
		f.mistakes = append(f.mistakes, m)
	}
}

// Err returns the mistakes in the order of their lines, each as "path:line: what", or nil.
func (f *File) Err() error {
	slices.SortStableFunc(f.mistakes, func(a, b mistake) int { return cmp.Compare(a.line, b.line) })
	var all []error
	for _, m := range f.mistakes {
		all = append(all, fmt.Errorf("%s:%d: %s", f.path, m.line, m.text))
	}
	return errors.Join(all...)
}

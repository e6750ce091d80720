// Package manual lets tests run the manual: it reads the pages' code blocks, and lends examples a test.
//
// A Go block must be an excerpt of an example, which this package's tests check.
// The tests of cli run the shell blocks and load the YAML ones.
//
// This package is for Levada's own use, and may change.
package manual

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

// Page is a file of the manual. The first is the README.
type Page struct {
	Path   string // from the repository's root, with slashes
	Prose  string // all but the blocks
	Blocks []Block
}

// Block is a fenced block of a page.
type Block struct {
	Line     int
	Language string
	// File is the name after the language, under which the reader is told to save the block.
	File string
	Text string
	// Output is the block that follows a shell block with no prose between: what its last command prints.
	Output string
}

var fenced = regexp.MustCompile("(?ms)^```(\\S*) ?(\\S*)\n(.*?)^```$")

// Read returns the pages of the repository at root.
func Read(root string) ([]Page, error) {
	paths := []string{"README.md", "CHANGELOG.md", "CONTRIBUTING.md"}
	for _, pattern := range []string{"docs/*.md", "docs/*/*.md", "bench/README.md"} {
		found, _ := fs.Glob(os.DirFS(root), pattern) // The patterns are valid.
		paths = append(paths, found...)
	}
	var pages []Page
	for _, path := range paths {
		text, err := os.ReadFile(filepath.Join(root, path))
		if err != nil {
			return nil, err
		}
		pages = append(pages, parse(path, string(text)))
	}
	return pages, nil
}

func parse(path, text string) Page {
	p := Page{Path: path, Prose: fenced.ReplaceAllString(text, "")}
	end := 0
	for _, at := range fenced.FindAllStringSubmatchIndex(text, -1) {
		b := Block{Line: 1 + strings.Count(text[:at[0]], "\n"), Language: text[at[2]:at[3]], File: text[at[4]:at[5]], Text: text[at[6]:at[7]]}
		last := len(p.Blocks) - 1
		afterShell := last >= 0 && p.Blocks[last].Language == "sh" && strings.TrimSpace(text[end:at[0]]) == ""
		if afterShell && (b.Language == "text" || b.Language == "json") {
			p.Blocks[last].Output = b.Text
		} else {
			p.Blocks = append(p.Blocks, b)
		}
		end = at[1]
	}
	return p
}

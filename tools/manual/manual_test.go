package manual_test

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/levada-streams/levada/tools/manual"
)

const root = "../.."

var repository = os.DirFS(root)

func pages(t *testing.T) []manual.Page {
	t.Helper()
	pages, err := manual.Read(root)
	if err != nil {
		t.Fatal(err)
	}
	return pages
}

// sources returns the text of the files that match any of the patterns, by path.
func sources(t *testing.T, patterns ...string) map[string]string {
	t.Helper()
	texts := map[string]string{}
	for _, pattern := range patterns {
		paths, err := fs.Glob(repository, pattern)
		if err != nil || len(paths) == 0 {
			t.Fatalf("no file is %s: %v", pattern, err)
		}
		for _, path := range paths {
			text, err := fs.ReadFile(repository, path)
			if err != nil {
				t.Fatal(err)
			}
			texts[path] = string(text)
		}
	}
	return texts
}

func squeeze(text string) string { return " " + strings.Join(strings.Fields(text), " ") + " " }

// isExcerpt reports whether the parts of a block, between its gaps, are in a file in that order.
func isExcerpt(block, file string) bool {
	rest := squeeze(file)
	for part := range strings.SplitSeq(block, "// …") {
		_, after, found := strings.Cut(rest, squeeze(part))
		if !found {
			return false
		}
		rest = " " + after
	}
	return true
}

func TestGoBlocksAreExcerptsOfExamples(t *testing.T) {
	examples := sources(t, "examples/*/*.go", "*/example*_test.go", "*/*/example*_test.go")
	checked := 0
	for _, page := range pages(t) {
		for _, b := range page.Blocks {
			if b.Language != "go" {
				continue
			}
			found := false
			for _, example := range examples {
				found = found || isExcerpt(b.Text, example)
			}
			if checked++; !found {
				t.Errorf("%s:%d: no example has this code:\n%s", page.Path, b.Line, b.Text)
			}
		}
	}
	if checked == 0 {
		t.Error("found no Go block")
	}
}

var (
	link        = regexp.MustCompile(`\]\(([^):]+)\)`) // one with a colon leaves the repository
	heading     = regexp.MustCompile(`(?m)^#+ (.*)$`)
	punctuation = regexp.MustCompile(`[^\w -]`)
)

func TestLinksLeadSomewhere(t *testing.T) {
	pages := pages(t)
	var anchors []string
	for _, page := range pages {
		for _, h := range heading.FindAllStringSubmatch(page.Prose, -1) {
			anchors = append(anchors, page.Path+"#"+strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(h[1]), ""), " ", "-"))
		}
	}
	for _, page := range pages {
		for _, l := range link.FindAllStringSubmatch(quoted.ReplaceAllString(page.Prose, ""), -1) {
			file, anchor, _ := strings.Cut(l[1], "#")
			target := page.Path
			if file != "" {
				target = path.Join(path.Dir(page.Path), file)
			}
			if _, err := fs.Stat(repository, target); err != nil || anchor != "" && !slices.Contains(anchors, target+"#"+anchor) {
				t.Errorf("%s: the link to %s leads nowhere", page.Path, l[1])
			}
		}
	}
}

func TestTheREADMEListsEveryPage(t *testing.T) {
	pages := pages(t)
	_, list, _ := strings.Cut(pages[0].Prose, "## Manual")
	for _, page := range pages[1:] {
		if !strings.Contains(list, "("+page.Path+")") {
			t.Errorf("the README's table lacks %s", page.Path)
		}
	}
}

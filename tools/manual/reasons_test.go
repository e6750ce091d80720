package manual_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// reasonGivers are the functions and constants, of packages actors and partitions, that word a reason for waiting.
var reasonGivers = []string{
	"waiting", "slowestInput", "describe", "awaitedCall", "whyWaiting", "WhyNotReady", "findSources", "describePeer", "addUnreported",
	"outOfTouch", "carryingOn", "givenUp",
}

var (
	variablePart = regexp.MustCompile(`%[a-z]|…`)
	quoted       = regexp.MustCompile("`([^`]+)`")
)

// phrases returns the fixed parts of a reason that have several words.
func phrases(reason string) (fixed []string) {
	for _, part := range variablePart.Split(reason, -1) {
		if part = strings.Trim(part, " ,:;"); strings.Contains(part, " ") {
			fixed = append(fixed, part)
		}
	}
	return fixed
}

func TestTheReasonsForWaitingAreThoseOfTheCode(t *testing.T) {
	_, section, _ := strings.Cut(sources(t, "docs/guides/trouble.md")["docs/guides/trouble.md"], "## Why a job waits")
	section, _, _ = strings.Cut(section, "\n## ")
	var listed []string
	for line := range strings.Lines(section) {
		if cells := strings.Split(line, "|"); len(cells) > 1 {
			for _, reason := range quoted.FindAllStringSubmatch(cells[1], -1) {
				listed = append(listed, phrases(reason[1])...)
			}
		}
	}

	var code strings.Builder
	given := map[string][]string{}
	for path, text := range sources(t, "actors/internal/*/*.go", "internal/kafka/control/changes.go", "partitions/*.go", "partitions/supervisor/*.go") {
		if !strings.HasSuffix(path, "_test.go") {
			code.WriteString(text)
			collectPhrases(t, path, text, given)
		}
	}
	for _, phrase := range listed {
		if !strings.Contains(code.String(), phrase) {
			t.Errorf("the manual has a reason that the code does not give: %q", phrase)
		}
	}
	for _, name := range reasonGivers {
		if len(given[name]) == 0 {
			t.Errorf("%s gives no reason; if it has been renamed, say so in reasonGivers", name)
		}
		for _, phrase := range given[name] {
			if !slices.Contains(listed, phrase) {
				t.Errorf("the manual lacks a reason of %s: %q", name, phrase)
			}
		}
	}
}

// collectPhrases adds those of a file's strings, by the function or constant that has them.
func collectPhrases(t *testing.T, path, text string, into map[string][]string) {
	file, err := parser.ParseFile(token.NewFileSet(), path, text, 0)
	if err != nil {
		t.Fatal(err)
	}
	name := ""
	for node := range ast.Preorder(file) {
		switch n := node.(type) {
		case *ast.GenDecl:
			if slices.Contains(file.Decls, ast.Decl(n)) {
				name = ""
			}
		case *ast.FuncDecl:
			name = n.Name.Name
		case *ast.ValueSpec:
			if len(n.Values) > 0 {
				name = n.Names[0].Name
			}
		case *ast.BasicLit:
			if reason, err := strconv.Unquote(n.Value); err == nil {
				into[name] = append(into[name], phrases(reason)...)
			}
		}
	}
}

// Package layers_test holds the tree to the table on the architecture page.
package layers_test

import (
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/levada-streams/levada/"

var root = os.DirFS("../..")

// folderOf returns the top folder of a path, or the one below internal.
func folderOf(file string) string {
	parts := strings.Split(file, "/")
	if parts[0] == "internal" {
		return path.Join(parts[:2]...)
	}
	return parts[0]
}

// rows returns the row of the table that each folder is in, from the top.
func rows(t *testing.T) map[string]int {
	page, err := fs.ReadFile(root, "docs/architecture.md")
	if err != nil {
		t.Fatal(err)
	}
	_, table, _ := strings.Cut(string(page), "## The tree")
	table, _, _ = strings.Cut(table, "\n## ")
	found := map[string]int{}
	for i, row := range regexp.MustCompile(`(?m)^\| [^|]+`).FindAllString(table, -1) {
		for _, name := range regexp.MustCompile("`(.+?)`").FindAllStringSubmatch(row, -1) {
			found[name[1]] = i
		}
	}
	return found
}

// imports returns, for each source file that is no test, the folders of this module that it imports from.
func imports(t *testing.T) map[string][]string {
	found := map[string][]string{}
	err := fs.WalkDir(root, ".", func(file string, _ fs.DirEntry, err error) error {
		if err != nil || path.Ext(file) != ".go" || strings.HasSuffix(file, "_test.go") || strings.Contains(file, "/testdata/") {
			return err
		}
		parsed, err := parser.ParseFile(token.NewFileSet(), "../../"+file, nil, parser.ImportsOnly)
		if found[file] = nil; err != nil {
			return err
		}
		for _, spec := range parsed.Imports {
			if imported, ours := strings.CutPrefix(strings.Trim(spec.Path.Value, `"`), module); ours {
				found[file] = append(found[file], folderOf(imported))
			}
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return found
}

func TestImportsPointDown(t *testing.T) {
	row := rows(t)
	for file, folders := range imports(t) {
		for _, folder := range folders {
			if row[folder] < row[folderOf(file)] {
				t.Errorf("%s imports from %s, which is above it", file, folder)
			}
		}
	}
}

func TestThePageListsEveryFolderAndNoOther(t *testing.T) {
	row, present := rows(t), map[string]bool{}
	for file := range imports(t) {
		present[folderOf(file)] = true
		if _, listed := row[folderOf(file)]; !listed {
			t.Errorf("the page has no row for %s", file)
		}
	}
	for folder := range row {
		if !present[folder] {
			t.Errorf("the page lists %s, which has no code", folder)
		}
	}
}

func TestInternalHoldsFewFoldersAndOnlySharedOnes(t *testing.T) {
	users := map[string][]string{}
	for file, folders := range imports(t) {
		for _, folder := range folders {
			if user := folderOf(file); strings.HasPrefix(folder, "internal/") && user != folder && !slices.Contains(users[folder], user) {
				users[folder] = append(users[folder], user)
			}
		}
	}
	folders, err := fs.Glob(root, "internal/*")
	if err != nil || len(folders) > 10 {
		t.Errorf("internal has %d folders, and may have 10: %v", len(folders), err)
	}
	for _, folder := range folders {
		if len(users[folder]) < 2 {
			t.Errorf("%s is used by %v alone, and belongs there", folder, users[folder])
		}
	}
}

// Package promise holds the code to the lists in the folder api, which are what a release promises for good.
// Each list is made from the code by a test, whose name begins with TestPromised. So are the manual's pages of commands and metrics.
//
// This package is for Levada's own use, and may change.
package promise

import (
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "add what is new to the lists in api, where nothing is ever taken out, and write the generated pages")

// Check fails the test unless the list of that name has just these lines. With -update it first adds those that are new.
func Check(t testing.TB, list string, lines []string) {
	t.Helper()
	if err := compare(filepath.Join(root(t), "api", list), lines, *update); err != nil {
		t.Errorf("api/%s does not match the code:\n%v", list, err)
	}
}

func compare(path string, lines []string, add bool) error {
	text, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	listed := strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' || r == '\r' })
	all := slices.Compact(slices.Sorted(slices.Values(slices.Concat(listed, lines))))
	var errs []error
	for _, line := range all {
		if !slices.Contains(lines, line) {
			errs = append(errs, fmt.Errorf("promised, but gone or changed; put it back: %s", line))
		} else if !add && !slices.Contains(listed, line) {
			errs = append(errs, fmt.Errorf("new; to promise it for good, run this test with -update: %s", line))
		}
	}
	if add && len(errs) == 0 {
		return os.WriteFile(path, []byte(strings.Join(all, "\n")+"\n"), 0o644)
	}
	return errors.Join(errs...)
}

// root returns the folder of go.mod.
func root(t testing.TB) string {
	t.Helper()
	dir, err := os.Getwd()
	for ; err == nil && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir
		}
	}
	t.Fatalf("found no go.mod above the test: %v", err)
	return ""
}

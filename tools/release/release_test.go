package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestAWrongCallBuildsNothing(t *testing.T) {
	for args, want := range map[string]string{
		"":                 "give a version",
		"1.2.3":            "give a version",
		"v1.2.3 plan9/386": `no platform "plan9/386"`,
		"v1.2.3-rc.1":      "at the top of the repository",
	} {
		if err := run(t.Context(), strings.Fields(args)); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%q: got %v, want %q", args, err, want)
		}
	}
}

func TestTheSameFilesGiveTheSameArchive(t *testing.T) {
	dir := t.TempDir()
	file, archives := filepath.Join(dir, "file"), map[string]bool{}
	must(t, os.WriteFile(file, []byte("text"), 0o600))
	for i := range 5 {
		must(t, os.Chtimes(file, time.Time{}, time.Unix(int64(i), 0)))
		must(t, pack(dir, "name", map[string]string{"a": file, "b": file, "levada": file}))
		archive, err := os.ReadFile(filepath.Join(dir, "name.tar.gz"))
		must(t, err)
		archives[string(archive)] = true
	}
	if len(archives) != 1 {
		t.Errorf("got %d different archives", len(archives))
	}
}

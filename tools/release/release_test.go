package main

import (
	"crypto/sha256"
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

// madeUp returns a release for some platforms, in which each binary is the name of its platform.
func madeUp(t *testing.T, changed time.Time, platforms ...string) release {
	r, file := release{version: "v1.2.3", dist: t.TempDir()}, filepath.Join(t.TempDir(), "file")
	for _, platform := range platforms {
		must(t, os.WriteFile(file, []byte(platform), 0o600))
		must(t, os.Chtimes(file, changed, changed))
		must(t, r.writeArchive(platform, map[string]string{"a": file, "docs/b": file, "levada": file}))
	}
	must(t, r.writeImage())
	must(t, r.writeChecksums())
	return r
}

func (r release) read(t *testing.T, name string) []byte {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(r.dist, r.name(name)))
	must(t, err)
	return data
}

func TestTheSameFilesGiveTheSameRelease(t *testing.T) {
	r := madeUp(t, time.Now(), "linux/amd64", "linux/arm64", "darwin/arm64")
	want := ""
	for _, name := range []string{"darwin_arm64.tar.gz", "linux_amd64.tar.gz", "linux_arm64.tar.gz", "oci.tar"} {
		want += fmt.Sprintf("%x  levada_v1.2.3_%s\n", sha256.Sum256(r.read(t, name)), name)
	}
	for i := range 5 {
		again := madeUp(t, time.Unix(int64(i), 0), "darwin/arm64", "linux/arm64", "linux/amd64")
		if got := string(again.read(t, "checksums.txt")); got != want {
			t.Errorf("the checksums are\n%swant\n%s", got, want)
		}
	}
}

func TestAReleaseWithoutLinuxHasNoImage(t *testing.T) {
	if sums := string(madeUp(t, time.Now(), "darwin/arm64").read(t, "checksums.txt")); strings.Contains(sums, "oci") {
		t.Errorf("the checksums are\n%s", sums)
	}
}

package examples_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	_ "github.com/levada-streams/levada/cli" // so that go test does not give its cached result after a change in the library
)

const module = "github.com/levada-streams/levada"

func TestTheExamplesBuildInAUsersModule(t *testing.T) {
	dir := usersModule(t)
	run := func(name string, args ...string) string {
		t.Helper()
		cmd := exec.CommandContext(t.Context(), name, args...)
		cmd.Dir, cmd.Stderr = dir, t.Output()
		cmd.Env = append(cmd.Environ(), "GOPROXY=off", "GOWORK=off")
		out, err := cmd.Output()
		if err != nil {
			t.Fatalf("%s: %v", cmd, err)
		}
		return string(out)
	}
	// The library comes from the build cache. The copies never do, as their folder is new,
	// so they are compiled cheaply, and only those that run here are linked.
	const cheaply = "-gcflags=example.com/copy/...=-N -l -dwarf=false"
	run("go", "list", "-export", "-buildvcs=false", cheaply, "./...")
	run("go", "build", "-buildvcs=false", cheaply, "-ldflags=-s -w", "-o", "bin/", "./functions", "./pageviews")

	got := run("bin/functions", "run", "functions/referrers.yaml", "--input", "visits=functions/visits.csv", "--output", "table")
	if want := `referrers
TIME                  KEY          visits
2026-03-02T09:00:00Z  example.org       1
2026-03-02T09:00:04Z  direct            1
2026-03-02T09:00:11Z  example.org       2
`; got != want {
		t.Errorf("functions printed:\n%swant:\n%s", got, want)
	}
	if got := run("bin/pageviews", "check", "--graph", "text"); !strings.Contains(got, "<app>-views-repartition") {
		t.Errorf("pageviews printed:\n%s", got)
	}
	if got := run("bin/pageviews", "version"); !strings.HasPrefix(got, "pageviews ") || !strings.HasSuffix(got, ", with Levada v0.0.0\n") {
		t.Errorf("the version is %q", got)
	}
}

// usersModule returns the folder of a module that has a copy of the examples, and takes Levada from this tree.
func usersModule(t *testing.T) string {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	dir := t.TempDir()
	must(os.CopyFS(dir, os.DirFS(".")))
	root, err := filepath.Abs("..")
	must(err)
	sums, err := os.ReadFile("../go.sum")
	must(err)
	must(os.WriteFile(filepath.Join(dir, "go.sum"), sums, 0o600))
	// It keeps Levada's own requirements, which go mod tidy would need the network to find.
	own, err := os.ReadFile("../go.mod")
	must(err)
	text := strings.Replace(string(own), module, "example.com/copy", 1) +
		"\nrequire " + module + " v0.0.0\nreplace " + module + " => " + strconv.Quote(root) + "\n"
	must(os.WriteFile(filepath.Join(dir, "go.mod"), []byte(text), 0o600))
	return dir
}

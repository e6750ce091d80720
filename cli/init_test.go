package cli

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"strconv"
	"strings"
	"testing"

	"github.com/levada-streams/levada/internal/plan"
)

// printedCommands returns those that init says to run next.
func printedCommands(p *process) []string {
	_, commands, _ := strings.Cut(p.stdout.String(), "sample orders:\n  ")
	return strings.Split(strings.TrimSpace(commands), "\n  ")
}

func readText(t *testing.T, path ...string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(path...))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestInitWritesAJobThatItsCommandsTestAndRun(t *testing.T) {
	t.Parallel()
	for lang, want := range map[string]struct{ file, totals string }{
		"sql":      {"job.sql", "totals TIME KEY customer orders cents …Z ana ana 2 770 …Z bo bo 2 1800 …Z cy cy 1 275"},
		"pipeline": {"job.yaml", "totals TIME KEY orders cents …Z ana 2 770 …Z bo 2 1800 …Z cy 1 275"},
	} {
		t.Run(lang, func(t *testing.T) {
			t.Parallel()
			sh := &shell{t: t, dir: t.TempDir()}
			// The name would be a number if it lacked its quotes.
			commands := printedCommands(sh.levada("init", "jobs/007/", "--language", lang).exits(t, 0))
			equal(t, len(commands), 2)
			sh.command(commands[0], "ok jobs/007/job.test.yaml:2: paid orders add up by customer")
			sh.command(commands[1], want.totals)
			sh.levada("check", "jobs/007/"+want.file).exits(t, 0).says("no mistakes; app 007 reads 1 source and writes 1 topic")
		})
	}
}

func TestInitWritesAGoModuleThatItsCommandsTestAndRun(t *testing.T) {
	t.Parallel()
	sh := &shell{t: t, dir: t.TempDir(), addresses: map[string]string{}}
	commands := printedCommands(sh.levada("init", "--language", "go").exits(t, 0))
	equal(t, commands[:3], []string{"go mod tidy", "go test", "go build"})

	// In place of go mod tidy, which needs the network, the module gets Levada from this tree, and Levada's own requirements.
	root, err := filepath.Abs("..")
	if err != nil {
		t.Fatal(err)
	}
	head, requirements, _ := strings.Cut(readText(t, root, "go.mod"), "\nrequire")
	written := readText(t, sh.dir, "go.mod")
	equal(t, written, strings.Replace(head, levadaModule, "example.com/job", 1))
	for name, text := range map[string]string{
		"go.mod": written + "require" + requirements + "require " + levadaModule + " v0.0.0\nreplace " + levadaModule + " => " + strconv.Quote(root),
		"go.sum": readText(t, root, "go.sum"),
	} {
		if err := os.WriteFile(filepath.Join(sh.dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	// The library comes from the build cache, and the new package is compiled cheaply.
	for _, args := range [][]string{{"test", "-vet=off"}, {"build"}} {
		cmd := exec.CommandContext(t.Context(), "go", append(args, "-buildvcs=false", "-gcflags=example.com/job=-N -l -dwarf=false", "-ldflags=-s -w")...)
		cmd.Dir = sh.dir
		cmd.Env = append(cmd.Environ(), "GOPROXY=off", "GOWORK=off")
		if out, err := cmd.CombinedOutput(); err != nil || strings.Contains(string(out), "no test") {
			t.Fatalf("%s: %v\n%s", cmd, err, out)
		}
	}
	sh.script(strings.Join(commands[3:], "\n"), "totals TIME KEY orders cents …Z ana 2 770 …Z bo 2 1800 …Z cy 1 275")
}

func TestInitWritesNothingIfAFileExists(t *testing.T) {
	t.Parallel()
	for _, lang := range []string{"sql", "pipeline", "go"} {
		mine := writeFile(t, "orders.csv", "mine") // the last that it would write
		levada("init", filepath.Dir(mine), "--language", lang).exits(t, exitWrong).says(mine + " exists already")
		files, _ := filepath.Glob(filepath.Join(filepath.Dir(mine), "*"))
		equal(t, files, []string{mine})
		equal(t, readText(t, mine), "mine")
	}
	levada("init", writeFile(t, "file", "")).exits(t, exitWrong).says("not a directory; nothing was written")
	levada("init", t.TempDir(), "--language", "java").exits(t, exitWrong).says("give sql, pipeline or go")
}

func TestFilesAreTakenBackIfALaterOneCannotBeWritten(t *testing.T) {
	dir := t.TempDir()
	if createAll(dir, []newFile{{path: filepath.Join(dir, "a")}, {path: filepath.Join(dir, "missing", "b")}}) == nil {
		t.Error("no error")
	}
	if left, err := os.ReadDir(dir); err != nil || len(left) > 0 {
		t.Errorf("left behind: %v, %v", left, err)
	}
}

func TestAnyFolderGivesAValidName(t *testing.T) {
	for folder, want := range map[string]string{
		"Shop_v2.1": "Shop_v2.1", "Ana's new shop!": "Ana-s-new-shop", "relatórios": "relatorios", ".hidden": "hidden", "日本": "job", "/": "job",
		strings.Repeat("a", 200): strings.Repeat("a", 120),
	} {
		equal(t, jobName(folder), want)
		equal(t, plan.CheckName(want), nil)
	}
}

func TestPrintedPathsCanBePasted(t *testing.T) {
	for dir, want := range map[string]string{".": "job.sql", "-x": "./-x/job.sql", "Ana's $hop": `'Ana'\''s $hop/job.sql'`} {
		equal(t, shellPath(dir, "job.sql"), want)
	}
}

func TestAGoModuleRequiresOnlyARelease(t *testing.T) {
	for version, want := range map[string]string{
		"v1.2.3": "v1.2.3", "v1.3.0-rc.1": "v1.3.0-rc.1", "(devel)": "", "v1.2.3+dirty": "",
		"v0.0.0-20260302090000-0123456789ab": "", "v1.2.4-0.20260302090000-0123456789ab": "",
	} {
		ours, users := debug.Module{Path: levadaModule, Version: version}, debug.Module{Path: "example.com/mine", Version: "v9.0.0"}
		equal(t, releaseIn(&debug.BuildInfo{Main: ours}), want)
		equal(t, releaseIn(&debug.BuildInfo{Main: users, Deps: []*debug.Module{&ours}}), want)
		ours.Replace = &debug.Module{Path: "../levada"}
		equal(t, releaseIn(&debug.BuildInfo{Main: users, Deps: []*debug.Module{&ours}}), "")
	}
	files, err := starter{Name: "shop", Release: "v1.2.3"}.files(".", "go")
	if err != nil || !strings.HasSuffix(string(files[0].text), "\n\nrequire "+levadaModule+" v1.2.3\n") {
		t.Errorf("got %q, %v", files, err)
	}
}

//go:build linux || darwin

package main

import (
	"debug/elf"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/levada-streams/levada/tools/manual"
)

const (
	module  = "github.com/levada-streams/levada"
	version = "v0.0.1-test"
)

// shell runs commands in one folder, with more variables.
type shell struct {
	t        *testing.T
	dir      string
	env      []string
	confined *syscall.SysProcAttr
}

func (s shell) run(name string, args ...string) string {
	s.t.Helper()
	var complaints strings.Builder
	cmd := exec.CommandContext(s.t.Context(), name, args...)
	cmd.Dir, cmd.Stderr, cmd.SysProcAttr = s.dir, &complaints, s.confined
	cmd.Env = append(cmd.Environ(), s.env...)
	out, err := cmd.Output()
	if err != nil {
		s.t.Fatalf("%s: %v\n%s", cmd, err, &complaints)
	}
	return strings.TrimSpace(string(out))
}

// outside returns the repository's folder and a shell in an empty one, if the tests that compile it all were asked for.
func outside(t *testing.T) (source string, s shell) {
	if os.Getenv("LEVADA_TEST_INSTALL") == "" {
		t.Skip("it builds the binary; set LEVADA_TEST_INSTALL=1")
	}
	source, err := filepath.Abs("../..")
	must(t, err)
	return source, shell{t: t, dir: t.TempDir()}
}

// firstBlock returns the first shell block of a page that starts in a certain way and shows its output.
func firstBlock(t *testing.T, source, path, start string) manual.Block {
	pages, err := manual.Read(source)
	must(t, err)
	for _, page := range pages {
		for _, b := range page.Blocks {
			if page.Path == path && strings.HasPrefix(b.Text, start) && b.Output != "" {
				return b
			}
		}
	}
	t.Fatalf("%s shows no output of a command that starts with %q", path, start)
	return manual.Block{}
}

// shows checks that output has what a page says, in which … stands for anything. White space does not count.
func shows(t *testing.T, output, page string) {
	t.Helper()
	squeeze := func(s string) string { return strings.Join(strings.Fields(s), "") }
	if !regexp.MustCompile(strings.ReplaceAll(regexp.QuoteMeta(squeeze(page)), "…", ".*")).MatchString(squeeze(output)) {
		t.Errorf("it printed:\n%s\nand the page says:\n%s", output, page)
	}
}

// try has an installed binary say its version and run the README's job, whose files must be in the shell's folder.
func (s shell) try(binary, source string) {
	s.t.Helper()
	if got := s.run(binary, "version"); !strings.HasPrefix(got, "levada "+version+" go") {
		s.t.Errorf("the version is %q", got)
	}
	const inAClone = "go run ./cmd/levada "
	job := firstBlock(s.t, source, "README.md", inAClone)
	var args []string
	for _, word := range regexp.MustCompile(`"[^"]*"|[^\s\\]+`).FindAllString(strings.TrimPrefix(job.Text, inAClone), -1) {
		args = append(args, strings.Trim(word, `"`))
	}
	shows(s.t, s.run(binary, args...), job.Output)
}

func TestInstallFromAnArchive(t *testing.T) {
	source, s := outside(t)
	// With the caller's flags in place of a release's, what has been compiled for other tests serves here too.
	r, host := release{version: version, source: source, dist: s.dir, goFlags: os.Getenv("GOFLAGS")}, runtime.GOOS+"/"+runtime.GOARCH
	must(t, r.build(t.Context(), host))
	must(t, r.writeImage())
	must(t, r.writeChecksums())

	steps := firstBlock(t, source, "docs/install.md", "sha256sum")
	here := []string{"v1.2.3", version, "linux_amd64", runtime.GOOS + "_" + runtime.GOARCH}
	if runtime.GOOS == "darwin" {
		here = append(here, "sha256sum", "shasum -a 256")
	}
	shows(t, s.run("sh", "-ec", strings.NewReplacer(here...).Replace(steps.Text)), steps.Output)

	s.dir = filepath.Join(s.dir, r.name(host))
	s.run("ls", "README.md", "docs/install.md", "deploy/kubernetes/kustomization.yaml", "licenses/go/LICENSE", "licenses/go.etcd.io/bbolt/LICENSE")
	binary := filepath.Join(s.dir, "levada")
	s.try(binary, source)
	if runtime.GOOS == "linux" {
		file, err := elf.Open(binary)
		must(t, err)
		defer file.Close()
		if slices.ContainsFunc(file.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP || p.Type == elf.PT_DYNAMIC }) {
			t.Error("the binary is not static")
		}
		t.Run("image", func(t *testing.T) { tryImage(t, r) })
	}
}

// daily needs a time zone: the day in Auckland starts at 11:00 UTC in March.
const daily = `SELECT date_trunc('day', "at", 'Pacific/Auckland') AS day, count(*) FROM clicks GROUP BY 1`

// tryImage unpacks the image's layer and runs its entry point. Only root can do so as a container would:
// as the image's user, and with no other files in sight.
func tryImage(t *testing.T, r release) {
	image, dir := readImage(t, r)[runtime.GOARCH], t.TempDir()
	must(t, os.Chmod(dir, 0o755))
	s := shell{t: t, dir: dir}
	must(t, os.WriteFile(filepath.Join(dir, "layer.tar.gz"), image.layer, 0o600))
	s.run("tar", "--numeric-owner", "-xpzf", "layer.tar.gz")
	s.run("ls", imageHome+"/licenses/go/LICENSE", imageHome+"/licenses/go.etcd.io/bbolt/LICENSE")

	user := image.user(t)
	binary := image.Config.Entrypoint[0]
	if os.Getuid() == 0 {
		s.dir, s.env = image.Config.WorkingDir, append(image.Config.Env, "TMPDIR=", "ZONEINFO=")
		s.confined = &syscall.SysProcAttr{Chroot: dir, Credential: &syscall.Credential{Uid: user, Gid: user}}
	} else {
		s.dir, binary = filepath.Join(dir, image.Config.WorkingDir), filepath.Join(dir, binary)
	}
	s.try(binary, r.source)
	shows(t, s.run(binary, "sql", daily, "--input", "clicks=examples/clicks/clicks.csv"), "2026-03-01T11:00:00")
}

func TestInstallWithGo(t *testing.T) {
	source, s := outside(t)
	s.env = publish(t, source)
	s.run("go", "install", module+"/cmd/levada@latest")
	must(t, os.CopyFS(filepath.Join(s.dir, "examples"), os.DirFS(filepath.Join(source, "examples"))))
	s.try(filepath.Join(s.run("go", "env", "GOBIN"), "levada"), source)

	s.dir = t.TempDir()
	must(t, os.CopyFS(s.dir, os.DirFS("testdata/job")))
	s.run("go", "mod", "init", "example.com/job")
	s.run("go", "get", module+"@latest")
	s.run("go", "get", ".")
	if got, want := s.run("go", "run", "."), "tea 1\ntea 2"; got != want {
		t.Errorf("the program printed %q, want %q", got, want)
	}
}

// publish puts the files as they are now in a local git repository, under a tag. It returns the variables with which Go
// finds the module there, and its dependencies among those already downloaded, so that nothing needs the network.
func publish(t *testing.T, source string) []string {
	temp := t.TempDir()
	repository, here := filepath.Join(temp, "levada.git"), shell{t: t, dir: source}
	here.run("go", "mod", "download")
	downloads := filepath.Join(here.run("go", "env", "GOMODCACHE"), "cache/download")

	here.env = []string{"GIT_CONFIG_GLOBAL=" + os.DevNull, "GIT_CONFIG_NOSYSTEM=1"}
	here.run("git", "init", "--bare", repository)
	git := []string{"--git-dir", repository, "--work-tree", source, "-c", "user.name=test", "-c", "user.email=test@example.com"}
	for _, args := range [][]string{{"add", "--all"}, {"commit", "--message", version}, {"tag", version}} {
		here.run("git", slices.Concat(git, args)...)
	}
	// The made-up version must not get into the real module cache. In a new one every module is compiled anew, so that is done cheaply.
	flags := os.Getenv("GOFLAGS") + " -modcacherw"
	for _, modules := range []string{"github.com/...", "golang.org/...", "google.golang.org/...", "go.opentelemetry.io/...", "go.yaml.in/..."} {
		flags += " '-gcflags=" + modules + "=-N -l -dwarf=false'"
	}
	return append(here.env,
		"GIT_ALLOW_PROTOCOL=file", "GIT_CONFIG_COUNT=1",
		"GIT_CONFIG_KEY_0=url.file://"+repository+".insteadOf", "GIT_CONFIG_VALUE_0=https://"+module,
		"GOPRIVATE="+module, "GONOPROXY="+module, "GOPROXY=file://"+downloads, "GOSUMDB=off", "GOTOOLCHAIN=local", "GOWORK=off",
		"GOMODCACHE="+filepath.Join(temp, "modules"), "GOBIN="+filepath.Join(temp, "bin"), "GOFLAGS="+flags)
}

//go:build linux || darwin

package main

import (
	"crypto/sha256"
	"debug/elf"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
)

const (
	module  = "github.com/levada-streams/levada"
	version = "v0.0.1-test"
)

// shell runs commands in one folder, with more variables.
type shell struct {
	t   *testing.T
	dir string
	env []string
}

func (s shell) run(name string, args ...string) string {
	s.t.Helper()
	var complaints strings.Builder
	cmd := exec.CommandContext(s.t.Context(), name, args...)
	cmd.Dir, cmd.Stderr = s.dir, &complaints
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

// try has an installed binary say its version and run the README's job.
func (s shell) try(binary, source string) {
	s.t.Helper()
	if got := s.run(binary, "version"); !strings.HasPrefix(got, "levada "+version+" go") {
		s.t.Errorf("the version is %q", got)
	}
	must(s.t, os.CopyFS(filepath.Join(s.dir, "job"), os.DirFS(filepath.Join(source, "examples/clicks"))))
	if got := s.run(binary, "run", "job/clicks.yaml", "--input", "clicks=job/clicks.csv"); !strings.Contains(got, `"key":"/home","value":{"clicks":2,`) {
		s.t.Errorf("the job printed:\n%s", got)
	}
}

func TestInstallFromAnArchive(t *testing.T) {
	source, s := outside(t)
	// With the caller's flags in place of a release's, what has been compiled for other tests serves here too.
	r, host := release{version: version, source: source, dist: s.dir, goFlags: os.Getenv("GOFLAGS")}, runtime.GOOS+"/"+runtime.GOARCH
	must(t, r.build(t.Context(), host))
	must(t, r.writeChecksums())

	name := fmt.Sprintf("levada_%s_%s_%s", version, runtime.GOOS, runtime.GOARCH)
	archive, err := os.ReadFile(filepath.Join(s.dir, name+".tar.gz"))
	must(t, err)
	if got, want := s.run("cat", "levada_"+version+"_checksums.txt"), fmt.Sprintf("%x  %s.tar.gz", sha256.Sum256(archive), name); got != want {
		t.Errorf("the checksums are %q, want %q", got, want)
	}
	s.run("tar", "-xzf", name+".tar.gz")
	s.run("ls", name+"/README.md", name+"/licenses/go/LICENSE", name+"/licenses/go.etcd.io/bbolt/LICENSE")
	binary := filepath.Join(s.dir, name, "levada")
	s.try(binary, source)
	if runtime.GOOS == "linux" {
		file, err := elf.Open(binary)
		must(t, err)
		defer file.Close()
		if slices.ContainsFunc(file.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP || p.Type == elf.PT_DYNAMIC }) {
			t.Error("the binary is not static")
		}
	}
}

func TestInstallWithGo(t *testing.T) {
	source, s := outside(t)
	s.env = publish(t, source)
	s.run("go", "install", module+"/cmd/levada@latest")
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

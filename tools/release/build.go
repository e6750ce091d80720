package main

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// release is one version, on its way from the repository at source to the folder dist.
type release struct{ version, source, dist, goFlags string }

func (r release) name(platform string) string {
	return "levada_" + r.version + "_" + strings.ReplaceAll(platform, "/", "_")
}

// goFor runs the go command for a platform, and returns its output.
func (r release) goFor(ctx context.Context, platform string, args ...string) (string, error) {
	system, arch, _ := strings.Cut(platform, "/")
	cmd := exec.CommandContext(ctx, "go", args...)
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+system, "GOARCH="+arch, "GOAMD64=v1", "GOARM64=v8.0", "GOWORK=off", "GOFLAGS="+r.goFlags)
	cmd.Dir, cmd.Stderr = r.source, os.Stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("go %s: %w", args[0], err)
	}
	return string(out), nil
}

func (r release) build(ctx context.Context, platform string) error {
	if platform == windows { // these import the other public packages
		_, err := r.goFor(ctx, platform, "build", "./cmd/levada", "./pipeline", "./serde/...", "./state/...", "./streams/...")
		return err
	}
	temp, err := os.MkdirTemp("", "levada-release-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(temp)
	binary := filepath.Join(temp, "levada")
	if _, err := r.goFor(ctx, platform, "build", "-o", binary, "-ldflags=-s -w -X github.com/levada-streams/levada/cli.released="+r.version, "./cmd/levada"); err != nil {
		return err
	}
	files, err := r.licences(ctx, platform)
	if err != nil {
		return err
	}
	companions, err := r.companions(ctx)
	if err != nil {
		return err
	}
	for _, name := range companions {
		files[name] = filepath.Join(r.source, name)
	}
	files["levada"] = binary
	return r.writeArchive(platform, files)
}

// companions lists what goes with the binary: the manual, the examples that its commands run, and the files for deploying.
// It asks git, so that a secret or a state folder that someone has left among them is not published.
func (r release) companions(ctx context.Context) ([]string, error) {
	cmd := exec.CommandContext(ctx, "git", "ls-files", "-z", "README.md", "CHANGELOG.md", "api", "docs", "examples",
		"deploy/kubernetes", "deploy/prometheus", "deploy/grafana")
	cmd.Dir, cmd.Stderr = r.source, os.Stderr
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("git ls-files: %w", err)
	}
	return strings.FieldsFunc(string(out), func(c rune) bool { return c == 0 }), nil
}

// writeArchive writes NAME.tar.gz, which unpacks to the folder NAME. files has the path of each, by its name in there.
func (r release) writeArchive(platform string, files map[string]string) error {
	content := tree{}
	for name, path := range files {
		data, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		e := plain(data)
		if name == "levada" {
			e.mode = 0o755
		}
		content[r.name(platform)+"/"+name] = e
	}
	archive, err := content.pack()
	if err == nil {
		archive, err = zip(archive)
	}
	if err != nil {
		return err
	}
	return r.write(r.name(platform)+".tar.gz", archive)
}

func (r release) write(name string, data []byte) error {
	if err := os.MkdirAll(r.dist, 0o755); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(r.dist, name), data, 0o644)
}

var licence = regexp.MustCompile(`(?i)^(licen[cs]e|copying|notice|patents)([.-].*)?$`)

// licences finds those of Go and of each module in the binary, most of which ask to be passed on with it.
// It returns their paths, by their names in the archive.
func (r release) licences(ctx context.Context, platform string) (map[string]string, error) {
	const form = `{{if .Standard}}licenses/go/={{context.GOROOT}}{{else}}{{with .Module}}{{if not .Main}}licenses/{{.Path}}/{{end}}={{.Dir}}{{end}}{{end}}`
	out, err := r.goFor(ctx, platform, "list", "-deps", "-f", form, "./cmd/levada")
	if err != nil {
		return nil, err
	}
	files := map[string]string{}
	for _, line := range slices.Compact(slices.Sorted(strings.Lines(out))) {
		folder, dir, _ := strings.Cut(strings.TrimSpace(line), "=")
		entries, err := os.ReadDir(dir)
		if err != nil {
			return nil, err
		}
		before := len(files)
		for _, e := range entries {
			if !e.IsDir() && licence.MatchString(e.Name()) {
				files[folder+e.Name()] = filepath.Join(dir, e.Name())
			}
		}
		if len(files) == before {
			fmt.Fprintln(os.Stderr, "warning: there is no licence in", dir)
		}
	}
	return files, nil
}

// writeChecksums lists the version's archives and its image in the form that sha256sum checks, those of earlier calls too.
func (r release) writeChecksums() error {
	paths, err := filepath.Glob(filepath.Join(r.dist, r.name("*.tar*")))
	if len(paths) == 0 {
		return err
	}
	var sums []byte
	for _, path := range paths {
		archive, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		sums = fmt.Appendf(sums, "%x  %s\n", sha256.Sum256(archive), filepath.Base(path))
	}
	return r.write(r.name("checksums.txt"), sums)
}

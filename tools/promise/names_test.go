package promise

import (
	"go/ast"
	"go/doc"
	"go/importer"
	"go/parser"
	"go/token"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const (
	module = "github.com/levada-streams/levada/"
	// ownUse in the comment of a package, type or function says that it is exported for another package of ours alone.
	ownUse = "for Levada's own use, and may change."
)

func TestPromisedGoNames(t *testing.T) {
	dir, files := root(t), token.NewFileSet()
	public := publicPackages(t, dir, files)
	args := []string{"list", "-export", "-f", "{{.ImportPath}}={{.Export}}"}
	for _, p := range public {
		args = append(args, p.ImportPath)
	}
	list := exec.CommandContext(t.Context(), "go", args...)
	list.Stderr = os.Stderr
	out, err := list.Output()
	must(t, err)
	compiled := map[string]string{}
	for line := range strings.Lines(string(out)) {
		path, file, _ := strings.Cut(strings.TrimSpace(line), "=")
		compiled[path] = file
	}
	from := importer.ForCompiler(files, "gc", func(path string) (io.ReadCloser, error) { return os.Open(compiled[path]) })

	var lines []string
	for _, p := range public {
		typed, err := from.Import(p.ImportPath)
		must(t, err)
		left := leftOut(p)
		for _, name := range typed.Scope().Names() {
			if token.IsExported(name) && !left[name] {
				lines = append(lines, describe(typed.Scope().Lookup(name))...)
			}
		}
	}
	for _, line := range lines {
		if strings.Contains(line, "internal/") {
			t.Errorf("no program could name a type in this; unexport it, or say in its comment that it is %s\n%s", ownUse, line)
		}
	}
	Check(t, "go.txt", lines)
}

// publicPackages reads the packages that another module can import. It lists the internal folders too,
// so that go test does not give its cached result after a change in one of them.
func publicPackages(t *testing.T, root string, files *token.FileSet) (public []*doc.Package) {
	sources := map[string][]*ast.File{}
	must(t, fs.WalkDir(os.DirFS(root), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if name := entry.Name(); entry.IsDir() && path != "." && (name[0] == '.' || name == "testdata") {
			return fs.SkipDir
		}
		if !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") || slices.Contains(strings.Split(path, "/"), "internal") {
			return nil
		}
		file, err := parser.ParseFile(files, filepath.Join(root, path), nil, parser.ParseComments)
		if err == nil && file.Name.Name != "main" {
			dir := module + filepath.ToSlash(filepath.Dir(path))
			sources[dir] = append(sources[dir], file)
		}
		return err
	}))
	for path, source := range sources {
		p, err := doc.NewFromFiles(files, source, path)
		must(t, err)
		if !isOwn(p.Doc) {
			public = append(public, p)
		}
	}
	return public
}

func isOwn(comment string) bool {
	return strings.Contains(strings.Join(strings.Fields(comment), " "), ownUse)
}

func leftOut(p *doc.Package) map[string]bool {
	own, funcs := map[string]bool{}, p.Funcs
	for _, t := range p.Types {
		own[t.Name], funcs = isOwn(t.Doc), append(funcs, t.Funcs...)
	}
	for _, f := range funcs {
		own[f.Name] = isOwn(f.Doc)
	}
	return own
}

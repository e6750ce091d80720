package promise

import (
	"go/ast"
	"go/parser"
	"go/token"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// Texts returns the string literals of the package in dir that match a pattern, each once.
func Texts(t testing.TB, dir, pattern string) []string {
	t.Helper()
	var texts []string
	wanted := regexp.MustCompile(pattern)
	for _, literal := range nodes[*ast.BasicLit](t, dir) {
		if text, err := strconv.Unquote(literal.Value); err == nil && wanted.MatchString(text) {
			texts = append(texts, text)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(texts)))
}

// Constants returns, by name, the values of the constants in dir whose type is called family or whose name begins with it.
func Constants(t testing.TB, dir, family string) map[string]string {
	t.Helper()
	values := map[string]string{}
	for _, decl := range nodes[*ast.GenDecl](t, dir) {
		if decl.Tok != token.CONST {
			continue
		}
		for _, spec := range decl.Specs {
			spec := spec.(*ast.ValueSpec)
			typ, typed := spec.Type.(*ast.Ident)
			for i, name := range spec.Names {
				if (!typed || typ.Name != family) && !strings.HasPrefix(name.Name, family) {
					continue
				}
				if i < len(spec.Values) {
					if literal, ok := spec.Values[i].(*ast.BasicLit); ok {
						values[name.Name] = strings.Trim(literal.Value, `"`)
						continue
					}
				}
				t.Errorf("%s is promised, so give it a literal value", name.Name)
			}
		}
	}
	return values
}

// nodes returns the nodes of one type in the package in dir, without its tests.
func nodes[N ast.Node](t testing.TB, dir string) (found []N) {
	t.Helper()
	paths, _ := filepath.Glob(filepath.Join(dir, "*.go"))
	for _, path := range paths {
		if strings.HasSuffix(path, "_test.go") {
			continue
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
		if err != nil {
			t.Fatal(err)
		}
		for n := range ast.Preorder(file) {
			if n, ok := n.(N); ok {
				found = append(found, n)
			}
		}
	}
	return found
}

// Fields returns a line for each field in the JSON of a struct, and of the structs within it.
func Fields(prefix string, t reflect.Type) (lines []string) {
	for f := range t.Fields() {
		name, _, _ := strings.Cut(f.Tag.Get("json"), ",")
		switch kind := f.Type.Kind(); {
		case f.Anonymous:
			lines = append(lines, Fields(prefix, f.Type)...)
		case kind == reflect.Slice && f.Type.Elem().Kind() == reflect.Struct:
			lines = append(lines, Fields(prefix+name+"[].", f.Type.Elem())...)
		case kind == reflect.Pointer && f.Type.Elem().Kind() == reflect.Struct:
			lines = append(lines, Fields(prefix+name+".", f.Type.Elem())...)
		default:
			lines = append(lines, prefix+name)
		}
	}
	return lines
}

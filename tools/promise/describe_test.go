package promise

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// describe gives a line for all that a caller can rely on in an exported name. What may be added
// without harm, such as a field or a struct's method, has a line of its own.
func describe(o types.Object) []string {
	d := describer{o.Pkg()}
	var lines []string
	switch o := o.(type) {
	case *types.Const:
		lines = []string{fmt.Sprintf("const %s %s = %s", o.Name(), d.typ(o.Type()), o.Val().ExactString())}
	case *types.Var:
		lines = []string{fmt.Sprintf("var %s %s", o.Name(), d.typ(o.Type()))}
	case *types.Func:
		lines = []string{"func " + o.Name() + d.parameters(o.Signature().TypeParams()) + d.signature(o.Signature())}
	case *types.TypeName:
		lines = d.declaration(o)
	}
	for i := range lines {
		lines[i] = d.qualify(o.Pkg(), true) + ": " + lines[i]
	}
	return lines
}

type describer struct{ own *types.Package }

func (d describer) qualify(p *types.Package, always bool) string {
	if p == d.own && !always {
		return ""
	}
	return strings.TrimPrefix(p.Path(), module)
}

func (d describer) declaration(o *types.TypeName) []string {
	t, head := o.Type(), "type "+o.Name()
	if named, ok := t.(*types.Named); ok {
		head += d.parameters(named.TypeParams())
	}
	var lines []string
	switch under := t.Underlying().(type) {
	case *types.Interface: // one line, since a new method breaks those who implement it
		return []string{head + " " + d.contract(under)}
	case *types.Struct:
		lines = append(d.fields(o.Name(), under), head+" struct")
	default:
		lines = []string{head + " " + d.typ(under)}
	}
	byValue := types.NewMethodSet(t)
	for m := range types.NewMethodSet(types.NewPointer(t)).Methods() {
		receiver := o.Name()
		if byValue.Lookup(m.Obj().Pkg(), m.Obj().Name()) == nil {
			receiver = "*" + receiver
		}
		if m.Obj().Exported() {
			lines = append(lines, fmt.Sprintf("method (%s) %s%s", receiver, m.Obj().Name(), d.typ(m.Type())[len("func"):]))
		}
	}
	return lines
}

func (d describer) fields(owner string, s *types.Struct) (lines []string) {
	for i := range s.NumFields() {
		f := s.Field(i)
		if f.Exported() {
			lines = append(lines, strings.TrimSpace(fmt.Sprintf("field %s.%s %s %s", owner, f.Name(), d.typ(f.Type()), s.Tag(i))))
		}
		if inner, ok := f.Type().Underlying().(*types.Struct); ok && f.Embedded() {
			lines = append(lines, d.fields(owner, inner)...)
		}
	}
	return lines
}

func (d describer) contract(i *types.Interface) string {
	var methods []string
	for m := range i.Methods() {
		if m.Exported() {
			methods = append(methods, m.Name()+d.signature(m.Signature()))
		} else if !slices.Contains(methods, "sealed") {
			methods = append(methods, "sealed")
		}
	}
	return "interface { " + strings.Join(methods, "; ") + " }"
}

func (d describer) parameters(list *types.TypeParamList) string {
	var all []string
	for p := range list.TypeParams() {
		all = append(all, p.Obj().Name()+" "+d.typ(p.Constraint()))
	}
	if all == nil {
		return ""
	}
	return "[" + strings.Join(all, ", ") + "]"
}

// signature leaves out the parameters' names, on which no caller can depend.
func (d describer) signature(s *types.Signature) string {
	list := func(t *types.Tuple) (all []string) {
		for v := range t.Variables() {
			all = append(all, d.typ(v.Type()))
		}
		return all
	}
	in, out := list(s.Params()), strings.Join(list(s.Results()), ", ")
	if last := len(in) - 1; s.Variadic() {
		in[last] = "..." + in[last][len("[]"):]
	}
	if s.Results().Len() > 1 {
		out = "(" + out + ")"
	}
	return strings.TrimSpace("(" + strings.Join(in, ", ") + ") " + out)
}

func (d describer) typ(t types.Type) string {
	if s, ok := t.(*types.Signature); ok {
		return "func" + d.signature(s)
	}
	text := types.TypeString(t, func(p *types.Package) string { return d.qualify(p, false) })
	for _, name := range d.own.Scope().Names() { // callers know an internal type by its public alias
		if alias, ok := d.own.Scope().Lookup(name).Type().(*types.Alias); ok && alias.Obj().Exported() {
			if target := strings.TrimPrefix(alias.Rhs().String(), module); strings.Contains(target, "internal/") {
				text = strings.ReplaceAll(text, target, name)
			}
		}
	}
	return text
}

func TestADescriptionHasAllThatCallersSeeAndNoMore(t *testing.T) {
	files := token.NewFileSet()
	file, err := parser.ParseFile(files, "", `package p
		const C Kind = 2
		type Kind int
		type I interface { M(n int); m() }
		type inner[T any] struct{ Deep T }
		func (*inner[T]) Promoted(f func(key T) error, more ...int) (n T, err error) { return }
		type S[K comparable] struct { inner[K]; F string "tag"; hidden int }
		func (S[K]) hide() {}
		func New[K comparable](key K) S[K] { return S[K]{} }`, 0)
	must(t, err)
	p, err := new(types.Config).Check("p", files, []*ast.File{file}, nil)
	must(t, err)
	var got []string
	for _, name := range []string{"C", "Kind", "I", "S", "New"} {
		got = append(got, describe(p.Scope().Lookup(name))...)
	}
	if diff := cmp.Diff([]string{
		"p: const C Kind = 2",
		"p: type Kind int",
		"p: type I interface { M(int); sealed }",
		"p: field S.Deep K",
		"p: field S.F string tag",
		"p: type S[K comparable] struct",
		"p: method (*S) Promoted(func(K) error, ...int) (K, error)",
		"p: func New[K comparable](K) S[K]",
	}, got); diff != "" {
		t.Error(diff)
	}
}

package scalar

import (
	"slices"
	"strings"

	"github.com/sqlc-dev/oliphant/ast"

	"github.com/levada-streams/levada/internal/suggest"
	"github.com/levada-streams/levada/sql/internal/syntax"
)

// TypeOf returns the type that a name stands for.
func TypeOf(name *ast.TypeName) (Type, error) {
	fail := func(format string, args ...any) (Type, error) {
		return 0, syntax.Errorf(name.Location, format, args...)
	}
	written := nameOf(name.Names)
	t, ok := typeCalled(written)
	switch {
	case written == "json":
		return fail("the type json, which keeps spaces and repeated fields, is not supported: write jsonb")
	case !ok || name.Setof || name.PctType:
		known := slices.Concat(typeNames[Boolean:anyType], shortNames[Boolean:anyType])
		return fail("the type %s is unknown or not supported%s", written, suggest.Hint(written, known))
	case len(name.ArrayBounds) > 1:
		return fail("%v", errDimensions)
	}
	if len(name.Typmods) > 0 {
		mods := append(each(name.Typmods, func(n *ast.Node) int { return int(n.GetAConst().GetIval().GetIval()) }), 0)
		size, scale, count := mods[0], mods[1], len(name.Typmods)
		switch {
		case !all(name.Typmods, func(n *ast.Node) bool { return n.GetAConst().GetIval() != nil }):
			return fail("the modifiers of a type must be whole numbers")
		case t == Numeric && count <= 2 && 1 <= size && max(size, scale, -scale) <= 1000:
		case (t == Varchar || t == Char) && count == 1 && 1 <= size && size <= 10<<20:
		case Timestamp <= t && t <= Time && count == 1 && size >= 0:
			size = min(size, 6)
		default:
			return fail("these modifiers of %s are out of range or not supported", t)
		}
		t = t.sized(size, scale)
	}
	if len(name.ArrayBounds) > 0 {
		return t.ArrayOf(), nil
	}
	return t, nil
}

func typeCalled(name string) (Type, bool) {
	i := slices.Index(shortNames[:anyType], name)
	return Type(i), i > 0
}

// nameOf joins the parts of a name, but for the schema that the parser gives to some of its own.
func nameOf(parts []*ast.Node) string {
	return strings.TrimPrefix(join(parts, ".", func(n *ast.Node) string { return n.GetString_().GetSval() }), "pg_catalog.")
}

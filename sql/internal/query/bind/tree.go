package bind

import (
	"fmt"

	"github.com/sqlc-dev/oliphant/ast"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protopath"
	"google.golang.org/protobuf/reflect/protorange"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/levada-streams/levada/sql/internal/query/algebra"
	"github.com/levada-streams/levada/sql/internal/syntax"
)

// node is any part of the parser's tree.
type node = proto.Message

// position returns where a part of the tree starts, or -1. It reads all of it, so it is for errors only.
func position(n node) int32 {
	first := int32(-1)
	_ = protorange.Range(n.ProtoReflect(), func(path protopath.Values) error { // which gives no error
		if m, ok := path.Index(-1).Value.Interface().(protoreflect.Message); ok {
			if placed, ok := m.Interface().(interface{ GetLocation() int32 }); ok && placed.GetLocation() >= 0 {
				if first < 0 || placed.GetLocation() < first {
					first = placed.GetLocation()
				}
			}
		}
		return nil
	})
	return first
}

// placed gives an error the position of n, unless it has one or is nil.
func placed(n node, err error) error {
	if err == nil {
		return nil
	}
	return syntax.Place(position(n), err)
}

func unsupported(pos int32, format string, args ...any) *syntax.Error {
	return syntax.Errorf(pos, "%s is not supported", fmt.Sprintf(format, args...))
}

// words returns the texts of a list of names.
func words(names []*ast.Node) []string {
	return algebra.Map(names, func(n *ast.Node) string { return n.GetString_().GetSval() })
}

// builtIn returns the name of a function or an operator, or "" if it is of another schema than PostgreSQL's own.
func builtIn(name []*ast.Node) string {
	parts := words(name)
	if len(parts) == 1 || len(parts) == 2 && parts[0] == "pg_catalog" {
		return parts[len(parts)-1]
	}
	return ""
}

// plainName returns the name if n is a column's with no table before it.
func plainName(n *ast.Node) (name string, ok bool) {
	fields := n.GetColumnRef().GetFields()
	if len(fields) != 1 || fields[0].GetString_() == nil {
		return "", false
	}
	return fields[0].GetString_().Sval, true
}

// mapOrFail returns what f gives for each element, or its first error.
func mapOrFail[T, U any](all []T, f func(T) (U, error)) ([]U, error) {
	results := make([]U, len(all))
	for i, one := range all {
		var err error
		if results[i], err = f(one); err != nil {
			return nil, err
		}
	}
	return results, nil
}

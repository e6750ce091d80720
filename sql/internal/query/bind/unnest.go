package bind

import (
	"github.com/sqlc-dev/oliphant/ast"

	"github.com/levada-streams/levada/sql/internal/query/algebra"
	"github.com/levada-streams/levada/sql/internal/scalar"
	"github.com/levada-streams/levada/sql/internal/syntax"
)

// returnsRows has the functions that give a row for each element of their argument.
var returnsRows = map[string]bool{"unnest": true, "jsonb_array_elements": true, "jsonb_array_elements_text": true}

// unnest returns the operator for such a call, and the call's result.
func (k *block) unnest(call *ast.FuncCall, in clause) (u algebra.Unnest, result *expr, err error) {
	name := builtIn(call.Funcname)
	if len(call.Args) != 1 || hasModifiers(call) {
		return u, nil, unsupported(call.Location, "%s with anything but one argument", name)
	}
	if u.List, err = k.bindLoosely(call.Args[0], in); err != nil {
		return u, nil, err
	}
	if name == "unnest" && u.List.Type.IsArray() {
		u.Element = k.IDs.Column(name, u.List.Type.Elem())
		return u, u.Element, nil
	}
	if name == "unnest" || u.List.Type != scalar.JSONB && u.List.Type != scalar.Unknown {
		return u, nil, syntax.Errorf(call.Location, "function %s(%v) does not exist", name, u.List.Type)
	}
	if u.List, err = scalar.Coerce(u.List, scalar.JSONB); err != nil {
		return u, nil, placed(call, err)
	}
	isOther := algebra.Call("<>", algebra.Call("jsonb_typeof", u.List), algebra.Text("array"))
	u.List = scalar.Case(isOther, scalar.Fail(scalar.JSONB, "cannot extract elements from a scalar or an object"), u.List)
	if u.Element = k.IDs.Column("value", scalar.JSONB); name == "jsonb_array_elements_text" {
		return u, algebra.Call("#>>", u.Element, algebra.Literal(scalar.Text.ArrayOf(), "{}")), nil
	}
	return u, u.Element, nil
}

// rowsCall binds such a call in the select list.
func (k *block) rowsCall(call *ast.FuncCall, in clause) (*expr, error) {
	if !in.rows {
		return nil, syntax.Errorf(call.Location, "set-returning functions are not allowed in %s", in.name)
	}
	u, result, err := k.unnest(call, in)
	if err != nil {
		return nil, err
	}
	if k.unnests {
		return nil, unsupported(call.Location, "a second set-returning function in one SELECT").WithHint("move them to FROM")
	}
	k.subqueries[u.Element.Column], k.unnests = &subquery{op: u, pos: call.Location}, true
	return result, nil
}

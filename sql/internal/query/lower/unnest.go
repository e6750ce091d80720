package lower

import (
	"strconv"

	"github.com/levada-streams/levada/internal/lang/expression"
	"github.com/levada-streams/levada/internal/lang/jsonval"
	"github.com/levada-streams/levada/internal/plan"
	"github.com/levada-streams/levada/sql/internal/query/algebra"
	"github.com/levada-streams/levada/sql/internal/scalar"
)

func (l *Lowering) unnest(u algebra.Unnest, in rows, needed algebra.Set) rows {
	if in.isTable() {
		in = l.asChanges(in)
	}
	in = l.emitted(l.readyFor(in, u.List))
	kept, ordinal := needed.Pick(in.columns), u.Ordinal
	columns := append(kept[:len(kept):len(kept)], u.Element)
	if ordinal != nil {
		columns = append(columns, ordinal)
	}
	at := fieldsOf(columns, expression.Value)
	e := expansion{Expr: in.value(u.List), row: in.object(scalar.Stored, algebra.Pass(kept...)), element: at[u.Element.Column].Field, ofJSON: u.List.Type == scalar.JSONB}
	if ordinal != nil {
		e.ordinal = at[ordinal.Column].Field
	}
	return objectsOf(l.add(plan.Unnest{List: e}, in.node), columns)
}

// expansion gives an array with a copy of the row for each element of a list.
type expansion struct {
	plan.Expr
	row plan.Expr
	// element and ordinal are the fields that it adds. ordinal may be empty.
	element, ordinal string
	ofJSON           bool
}

// storedJSONNull is jsonb's null when it is a value of its own, and no longer an element.
var storedJSONNull = func() jsonval.Value {
	return jsonval.Value(scalar.Stored.Append(nil, scalar.JSONB, algebra.Literal(scalar.JSONB, "null").Value))
}()

func (e expansion) Eval(s expression.Scope) (jsonval.Value, error) {
	list, err := e.Expr.Eval(s)
	if err != nil || list == jsonval.Null || list == "[]" {
		return jsonval.Null, err
	}
	row, err := e.row.Eval(s)
	if err != nil {
		return "", err
	}
	var text []byte
	n := 0
	for element := range list.Elements() {
		if n++; e.ofJSON && element == jsonval.Null {
			element = storedJSONNull
		}
		copied := row.With(e.element, element)
		if e.ordinal != "" {
			copied = copied.With(e.ordinal, jsonval.Value(strconv.Itoa(n)))
		}
		text = append(append(text, ','), copied...)
	}
	if n == 0 {
		return jsonval.Null, nil
	}
	text[0] = '['
	return jsonval.Value(append(text, ']')), nil
}

func (e expansion) Reads(v expression.Variable) bool { return e.Expr.Reads(v) || e.row.Reads(v) }

func (e expansion) String() string {
	return e.Expr.String() + " as " + e.element + " beside " + e.row.String()
}

func (e expansion) Trace(in plan.Variables) expression.Term {
	return expression.Term{Text: short(e.Expr.Trace(in).Text + " as " + e.element + " " + e.ordinal + " beside " + e.row.Trace(in).Text)}
}

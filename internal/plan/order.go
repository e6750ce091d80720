package plan

import (
	"strings"

	"github.com/levada-streams/levada/internal/lang/expression"
	"github.com/levada-streams/levada/internal/lang/jsonval"
)

// Sort is one part of an order. By gives null, or a value that jsonval.AppendOrder sorts as is wanted.
type Sort struct {
	By                     Expr
	Descending, NullsFirst bool
}

// order is a list of them, the most important first.
type order []Sort

func (o order) text(show func(Expr) string) string {
	var parts []string
	for _, s := range o {
		text := show(s.By)
		if s.Descending {
			text += " descending"
		}
		if s.NullsFirst {
			text += " nulls first"
		}
		parts = append(parts, text)
	}
	if parts == nil {
		return ""
	}
	return " ordered by " + strings.Join(parts, ", ")
}

// appendKey appends bytes that sort as the rows do, and that no other row's start with.
func (o order) appendKey(dst []byte, scope *expression.Scope) ([]byte, error) {
	const first, between, last = 1, 2, 3
	for _, s := range o {
		v, err := s.By.Eval(*scope)
		switch start := len(dst) + 1; {
		case err != nil:
		case v == jsonval.Null && s.NullsFirst:
			dst = append(dst, first)
		case v == jsonval.Null:
			dst = append(dst, last)
		default:
			dst, err = v.AppendOrder(append(dst, between))
			for i := start; s.Descending && i < len(dst); i++ {
				dst[i] = ^dst[i]
			}
		}
		if err != nil {
			return nil, err
		}
	}
	return dst, nil
}

func (o order) ofRow(dst []byte, r jsonval.Value) ([]byte, error) {
	return o.appendKey(dst, &expression.Scope{Value: r})
}

package lower

import (
	"crypto/sha256"
	"fmt"
	"strings"

	"github.com/levada-streams/levada/internal/lang/expression"
	"github.com/levada-streams/levada/internal/lang/jsontype"
	"github.com/levada-streams/levada/internal/plan"
	"github.com/levada-streams/levada/sql/internal/query/algebra"
	"github.com/levada-streams/levada/sql/internal/scalar"
)

// program is one of scalar's as a plan.Expr.
type program struct {
	*scalar.Program
	at    scalar.Layout
	parts []*expr
	// names are the fields of an object, and suffixes the directions of an order.
	names, suffixes []string
	hasPlainKey     bool
}

// Expr returns p as an expression of the plan, given what it was compiled from.
func Expr(p *scalar.Program, at scalar.Layout, parts ...*expr) plan.Expr {
	return &program{Program: p, at: at, parts: parts}
}

// Object returns an expression that gives an object of the parts, under those names.
func Object(at scalar.Layout, form scalar.Form, names []string, parts []*expr) plan.Expr {
	return &program{Program: scalar.CompileObject(at, form, names, parts), at: at, parts: parts, names: append([]string{}, names...)}
}

func (p *program) String() string { return p.join(algebra.Map(p.parts, (*expr).String)) }

// Type tells the plan nothing, since the query's own types have been checked.
func (p *program) Type(expression.Types) jsontype.Type { return jsontype.Type{} }

// join puts the texts of the parts together.
func (p *program) join(texts []string) string {
	for i := range texts {
		if p.names != nil && texts[i] != p.names[i] {
			texts[i] = p.names[i] + ": " + texts[i]
		} else if p.suffixes != nil {
			texts[i] += p.suffixes[i]
		}
	}
	switch text := strings.Join(texts, ", "); {
	case p.names != nil:
		return "{" + text + "}"
	case p.Compound():
		return "[" + text + "]"
	default:
		return text
	}
}

// Trace writes each part with, for each column, how that is made.
func (p *program) Trace(in plan.Variables) expression.Term {
	texts := algebra.Map(p.parts, func(e *expr) string {
		var made []string
		shape := e.Replace(func(part *expr) *expr {
			if part.Kind != scalar.IsColumn {
				return nil
			}
			from := in[p.at[part.Column].Variable]
			if field := p.at[part.Column].Field; field != "" {
				from = from.Field(field)
			}
			made = append(made, fmt.Sprintf("%s as %v", from.Text, part.Type))
			return scalar.Column(part.Column, "x", part.Type)
		})
		if e.Kind == scalar.IsColumn {
			return short(made[0])
		} else if made == nil {
			return short(shape.String())
		}
		return short(fmt.Sprintf("(%v with x = %s)", shape, strings.Join(made, ", ")))
	})
	var term expression.Term
	if len(p.names) > 0 {
		term.Fields = map[string]expression.Term{}
	}
	for i, name := range p.names {
		term.Fields[name] = expression.Term{Text: texts[i]}
	}
	term.Text = short(p.join(texts))
	return term
}

// short replaces a long text by its hash, since each projection may double it.
func short(text string) string {
	const longest = 1000
	if len(text) <= longest {
		return text
	}
	return fmt.Sprintf("%.100s… (%x)", text, sha256.Sum256([]byte(text)))
}

package syntax

import (
	"slices"

	"github.com/sqlc-dev/oliphant/ast"
)

func (r *reader) source(s *Source) *Source {
	s.Name = r.newName()
	if s.Star = !startsWith(r.rest, "("); !s.Star {
		r.list(func() { r.element(s) })
	}
	if startsWith(r.rest, "as") {
		r.fail(Errorf(r.at().Pos, "a source or a table reads a topic").WithHint("keep the result of a query with CREATE MATERIALIZED VIEW"))
	}
	s.AppendOnly = r.take("append", "only")
	for r.take("include") {
		include := Include{What: r.name("KEY, TIMESTAMP or HEADER")}
		if include.What.Text == "header" && len(r.rest) > 0 && r.rest[0].kind == ast.Token_SCONST {
			include.Header = r.value()
		}
		if include.As = (Name{At: include.What.At, Text: "_rw_kafka_" + include.What.Text}); r.take("as") {
			include.As = r.name("the name of a column")
		}
		s.Includes = append(s.Includes, include)
	}
	s.Connector = r.connector()
	return s
}

// element reads one item of a source's list.
func (r *reader) element(s *Source) {
	switch at := r.at(); {
	case r.take("*"):
		s.Star = true
	case r.take("primary", "key"):
		r.setKey(s, at, r.names("the name of a column"))
		r.take("not", "enforced")
	case r.take("watermark", "for"):
		if s.Watermark != nil {
			r.fail(Errorf(at.Pos, "a source has one WATERMARK"))
		}
		s.Watermark = &Watermark{At: at, Column: r.name("the name of a column")}
		r.need("as")
		s.Watermark.Expr = r.expr()
	case slices.ContainsFunc(constraints, func(word string) bool { return startsWith(r.rest, word) }), startsWith(r.rest, "foreign", "key"):
		r.refuseConstraint()
	default:
		s.Columns = append(s.Columns, r.column(s))
	}
}

var constraints = []string{"constraint", "check", "unique", "references", "default", "collate"}

func (r *reader) refuseConstraint() {
	r.fail(Errorf(r.at().Pos, "%s is not supported", r.rest[0].text).WithHint("a column may have NOT NULL, PRIMARY KEY, or AS and an expression"))
}

func (r *reader) setKey(s *Source, at At, key []Name) {
	if s.PrimaryKey != nil {
		r.fail(Errorf(at.Pos, "a table has one PRIMARY KEY").WithHint("for a key of several columns, write PRIMARY KEY (a, b)"))
	}
	s.PrimaryKey = key
}

func (r *reader) column(s *Source) Column {
	c := Column{Name: r.name("the name of a column")}
	if !startsWith(r.rest, "as") {
		tokens := r.until(func(rest []token) bool {
			return endsElement(rest) || slices.ContainsFunc(append([]string{"as", "not", "null"}, constraints...), rest[0].is)
		}, "the column's type")
		if r.err == nil {
			var err *Error
			c.Type, err = parseType(tokens)
			r.fail(err)
		}
	}
	for {
		switch at := r.at(); {
		case r.take("as"):
			c.Generated = r.expr()
		case r.take("not", "null"):
			c.NotNull = true
		case r.take("null"):
		case r.take("primary", "key"):
			r.setKey(s, at, []Name{c.Name})
			r.take("not", "enforced")
		case len(r.rest) > 0 && slices.ContainsFunc(constraints, r.rest[0].is):
			r.refuseConstraint()
		default:
			return c
		}
	}
}

func endsElement(rest []token) bool {
	return rest[0].is(",") || rest[0].is(")") || startsWith(rest, "primary", "key")
}

// expr reads an expression in a source's list.
func (r *reader) expr() *ast.Node {
	tokens := r.until(endsElement, "an expression")
	if r.err != nil {
		return nil
	}
	e, err := parseExpr(tokens)
	r.fail(err)
	return e
}

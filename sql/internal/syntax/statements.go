package syntax

import (
	"slices"
	"strings"

	"github.com/sqlc-dev/oliphant/ast"
)

// Parse returns the file's statements, and the first mistake of each that has one. Such a statement is a *Broken.
func (f *File) Parse() (statements []Statement, mistakes []*Error) {
	all, err := f.scan()
	if err != nil {
		return nil, []*Error{err}
	}
	for len(all) > 0 {
		n := slices.IndexFunc(all, func(t token) bool { return t.kind == ';' })
		if n < 0 {
			n = len(all)
		}
		if n > 0 {
			statement, err := f.parseStatement(all[:n])
			if statements = append(statements, statement); err != nil {
				mistakes = append(mistakes, err)
			}
		}
		all = all[min(n+1, len(all)):]
	}
	return statements, mistakes
}

// ParseQuery parses text that is one query. Its error is an *Error.
func ParseQuery(text string) (*Query, error) {
	statements, mistakes := NewFile("query", text).Parse()
	if len(mistakes) > 0 {
		return nil, mistakes[0]
	}
	if len(statements) == 1 {
		if q, ok := statements[0].(*Query); ok {
			return q, nil
		}
	}
	return nil, Errorf(0, "expected one query")
}

func (f *File) parseStatement(tokens []token) (Statement, *Error) {
	r := &reader{rest: tokens, end: tokens[len(tokens)-1].end}
	if f.variables {
		for i := range tokens {
			r.fail(tokens[i].fillIn())
		}
	}
	r.fail(checkLimits(tokens))
	statement := r.statement()
	if len(r.rest) > 0 {
		r.expected("the end of the statement")
	}
	if r.err != nil {
		return &Broken{At{tokens[0].pos}, nameCreated(tokens)}, r.err
	}
	return statement, nil
}

// nameCreated returns the name that a statement with a mistake was to define, if it has one.
func nameCreated(tokens []token) Name {
	r := &reader{rest: tokens}
	if r.take("create", "materialized", "view") || r.take("create", "view") || r.take("create", "source") || r.take("create", "table") {
		return r.newName()
	}
	return Name{}
}

func (r *reader) statement() Statement {
	at := r.at()
	switch {
	case r.take("create", "source"):
		return r.source(&Source{At: at})
	case r.take("create", "table"):
		return r.source(&Source{At: at, Table: true})
	case r.take("create", "materialized", "view"):
		return r.view(&View{At: at, Materialized: true})
	case r.take("create", "view"):
		return r.view(&View{At: at})
	case r.take("create", "sink"):
		return r.sink(&Sink{At: at})
	case r.take("create"):
		r.expected("SOURCE, TABLE, MATERIALIZED VIEW, VIEW or SINK")
	case r.take("set"):
		return r.set(&Set{At: at})
	case !startsWith(r.rest, "explain", "explain") && r.take("explain"):
		return &Explain{At: at, Of: r.statement()}
	case len(r.rest) > 0 && (r.rest[0].startsQuery() || r.rest[0].is("(")):
		return r.query()
	case len(r.rest) > 0 && slices.ContainsFunc([]string{"insert", "update", "delete", "copy"}, r.rest[0].is):
		r.fail(Errorf(at.Pos, "%s is not supported", strings.ToUpper(r.rest[0].text)).WithHint("a job's rows come from topics, and go to them through CREATE SINK"))
	default:
		r.expected("SELECT, CREATE, SET or EXPLAIN")
	}
	return nil
}

func (r *reader) newName() Name {
	r.take("if", "not", "exists")
	if len(r.rest) > 0 && r.rest[0].keyword == ast.KeywordKind_RESERVED_KEYWORD {
		r.expected(`a name, which needs "double quotes" if it is a reserved word`)
	}
	name := r.name("a name")
	if startsWith(r.rest, ".") || startsWith(r.rest, "-") {
		r.fail(Errorf(name.Pos, `a name with a dot or a dash needs "double quotes"`))
	}
	return name
}

func (r *reader) view(v *View) *View {
	if v.Name = r.newName(); startsWith(r.rest, "(") {
		v.Columns = r.names("the name of a column")
	}
	r.need("as")
	v.Query = r.query()
	return v
}

func (r *reader) sink(s *Sink) *Sink {
	s.Name = r.newName()
	switch at := r.at(); {
	case r.take("as"):
		s.Query = r.query()
	case r.take("from"):
		name := r.rest[:min(1, len(r.rest))]
		if s.From = r.name("the name of a view"); r.err == nil {
			s.Query = &Query{At: at}
			r.fail(s.Query.parse([]token{{pos: at.Pos, text: "SELECT * FROM"}, name[0]}))
		}
	default:
		r.expected("FROM and a view, or AS and a query")
	}
	s.Connector = r.connector()
	return s
}

func (r *reader) set(s *Set) *Set {
	if s.Name = r.optionName(); !r.take("to") {
		r.need("=")
	}
	for s.Value = r.value(); r.take(","); {
		s.Value += "," + r.value()
	}
	return s
}

func startsFormat(tokens []token) bool {
	return len(tokens) > 2 && tokens[0].is("format") && tokens[2].is("encode") || startsWith(tokens, "key", "encode")
}

func (r *reader) connector() (c Connector) {
	encoding := func() (name Name, options []Option) {
		if name = r.name("an encoding, such as JSON"); startsWith(r.rest, "(") {
			options = r.options()
		}
		return name, options
	}
	if r.take("with") {
		c.With = r.options()
	}
	if r.take("format") {
		c.Format = r.name("PLAIN, UPSERT or DEBEZIUM")
		r.need("encode")
		c.Encode, c.EncodeWith = encoding()
	}
	if r.take("key", "encode") {
		c.KeyEncode, c.KeyEncodeWith = encoding()
	}
	return c
}

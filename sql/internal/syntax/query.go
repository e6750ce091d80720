package syntax

import (
	"slices"

	"github.com/sqlc-dev/oliphant/ast"
)

var (
	emitOnClose = []string{"emit", "on", "window", "close"}
	asOf        = []string{"for", "system_time", "as", "of"}
)

// query reads a query, up to the options of a sink.
func (r *reader) query() *Query {
	q := &Query{At: r.at()}
	tokens := r.until(func(rest []token) bool {
		return startsWith(rest, emitOnClose...) || startsWith(rest, "with", "(") || startsFormat(rest)
	}, "a query")
	if r.err != nil {
		return q
	}
	r.fail(q.parse(tokens))
	q.EmitOnClose = r.take(emitOnClose...)
	return q
}

// parse lifts from the tokens what PostgreSQL's grammar does not know, and parses the rest.
func (q *Query) parse(tokens []token) *Error {
	var plain []token
	times := map[int]*ast.Node{} // by the number of plain tokens before it
	for i := 0; i < len(tokens); i++ {
		switch rest := tokens[i:]; {
		case len(plain) > 0 && startsWith(rest, asOf...):
			time := timeOfJoin(rest[len(asOf):])
			if len(time) == 0 {
				return Errorf(rest[0].pos, "FOR SYSTEM_TIME AS OF needs a time").WithHint("name the time column of the join's other side")
			}
			var err *Error
			if times[len(plain)], err = parseExpr(time); err != nil {
				return err
			}
			i += len(asOf) + len(time) - 1
		case len(plain) > 0 && !plain[len(plain)-1].is("as") && startsForeignJoin(rest):
			return Errorf(rest[0].pos, "%s JOIN is not supported", rest[0].text).WithHint("%s", foreignJoins[Fold(rest[0].text)])
		default:
			plain = append(plain, rest[0])
		}
	}
	p, err := parseTokens("", plain, "")
	if err != nil {
		return err
	}
	q.Select, q.Tables, q.AsOf = p.tree, p.tables, map[*ast.RangeVar]*ast.Node{}
	for before, time := range times {
		table := tableBefore(plain[:before], q.Tables)
		if table == nil {
			return Errorf(plain[before-1].end, "FOR SYSTEM_TIME AS OF must follow the name of a table")
		}
		q.AsOf[table] = time
	}
	return nil
}

// foreignJoins are the words that PostgreSQL would take for a table's alias, and what to write instead.
var foreignJoins = map[string]string{
	"asof":       "join a table as of a record's time, as in JOIN rates FOR SYSTEM_TIME AS OF orders.at",
	"semi":       "write WHERE EXISTS (…)",
	"anti":       "write WHERE NOT EXISTS (…)",
	"positional": "join on a key",
}

func startsForeignJoin(tokens []token) bool {
	if len(tokens) < 2 || tokens[0].kind != ast.Token_IDENT || foreignJoins[Fold(tokens[0].text)] == "" {
		return false
	}
	return slices.ContainsFunc([]string{"join", "left", "right", "full", "inner"}, tokens[1].is)
}

// timeOfJoin returns the column, call or parenthesis that the tokens start with.
func timeOfJoin(tokens []token) []token {
	n := 0
	for n < len(tokens) && tokens[n].isName() && (n > 0 || tokens[n].keyword != ast.KeywordKind_RESERVED_KEYWORD) {
		if n++; !startsWith(tokens[n:], ".") {
			break
		}
		n++
	}
	if startsWith(tokens[n:], "(") {
		n += closing(tokens[n:]) + 1
	}
	return tokens[:n]
}

// tableBefore returns the table whose name, with or without an alias, the tokens end with.
func tableBefore(tokens []token, tables []*ast.RangeVar) *ast.RangeVar {
	for back := 1; back <= min(3, len(tokens)); back++ {
		t := tokens[len(tokens)-back]
		if i, found := slices.BinarySearchFunc(tables, t.pos, func(v *ast.RangeVar, pos int32) int { return int(v.Location - pos) }); found {
			if back == 1 || tables[i].Alias != nil && (back == 2 || tokens[len(tokens)-2].is("as")) {
				return tables[i]
			}
		}
		if !t.isName() {
			break
		}
	}
	return nil
}

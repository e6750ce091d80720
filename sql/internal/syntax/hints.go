package syntax

import (
	"slices"
	"strings"

	"github.com/sqlc-dev/oliphant/ast"
)

// guessCause returns a hint for a syntax error at the token i, which may be just past the last. It may return none.
func guessCause(tokens []token, i int) string {
	near, depth := tokens[max(i-2, 0):min(i+1, len(tokens))], 0
	has := func(chars string) bool {
		return slices.ContainsFunc(near, func(t token) bool { return t.kind != ast.Token_SCONST && strings.ContainsAny(t.text, chars) })
	}
	for _, t := range tokens {
		depth += t.nesting()
	}
	switch rest := tokens[i:]; {
	case has("`"):
		return `put a name in "double quotes", not in backticks`
	case has("\u00a0"):
		return "there is a no-break space (U+00A0) here, where SQL needs a plain one"
	case has("‘’“”"):
		return "use straight quotes, not curly ones"
	case startsWith(rest, "create"), startsWith(rest, "set"):
		return "end the statement before it with a semicolon"
	case slices.ContainsFunc(near, func(t token) bool { return t.is("qualify") }):
		return "QUALIFY is not supported: put the query in a subquery, and filter it with WHERE"
	case i > 0 && len(rest) > 0 && rest[0].kind == ast.Token_SCONST && (tokens[i-1].is("from") || tokens[i-1].is("join")):
		return "give the file a name with --input NAME=PATH, and write that name here"
	case startsWith(rest, "table", "("):
		return "write a window as in FROM TUMBLE(source, time_column, INTERVAL '1 minute')"
	case i > 0 && tokens[i-1].is(",") && (len(rest) == 0 || rest[0].is("from") || rest[0].is(")")):
		return "remove the comma before it"
	case depth > 0:
		return "a parenthesis is not closed"
	case len(rest) > 0 && rest[0].keyword >= ast.KeywordKind_TYPE_FUNC_NAME_KEYWORD && !rest[0].startsQuery() && !rest[0].is("from"):
		return `if it is meant as a name, write "` + strings.ToLower(rest[0].text) + `"`
	}
	return ""
}

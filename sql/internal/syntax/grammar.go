package syntax

import (
	"reflect"
	"slices"
	"strings"

	"github.com/sqlc-dev/oliphant"
	"github.com/sqlc-dev/oliphant/ast"
)

// parsed is what PostgreSQL's grammar makes of some tokens.
type parsed struct {
	tree   *ast.SelectStmt
	tables []*ast.RangeVar

	tokens []token
	starts []int32 // of each token, in the text that was parsed
}

// parseTokens parses a SELECT that is made of a prefix, at least one token, and a suffix.
func parseTokens(prefix string, tokens []token, suffix string) (*parsed, *Error) {
	p, text := &parsed{tokens: tokens}, []byte(prefix)
	for _, t := range tokens {
		p.starts = append(p.starts, int32(len(text)))
		text = append(append(text, t.text...), ' ')
	}
	p.starts = append(p.starts, int32(len(text)))
	whole := string(text) + suffix
	result, err := oliphant.Parse(whole)
	if err != nil {
		return nil, p.mistake(parserError(whole, err))
	}
	if p.tree = result.Stmts[0].Stmt.GetSelectStmt(); p.tree == nil {
		return nil, Errorf(tokens[0].pos, "only a query can stand here").WithHint("a job's rows come from topics, and go to them through CREATE SINK")
	}
	if !p.visit(reflect.ValueOf(p.tree), 0) {
		return nil, Errorf(tokens[0].pos, "this has a chain of operators, joins or set operations more than %d deep, which is the limit", MaxDepth).
			WithHint(nameTheParts)
	}
	slices.SortFunc(p.tables, func(a, b *ast.RangeVar) int { return int(a.Location - b.Location) })
	return p, nil
}

// index returns which token is at a position of the parsed text, or the number of tokens for what follows them.
func (p *parsed) index(pos int32) int {
	after, _ := slices.BinarySearch(p.starts, pos+1)
	return max(after-1, 0)
}

// inFile returns the position in the file of a token, or of the end of the last.
func (p *parsed) inFile(i int) int32 {
	if i == len(p.tokens) {
		return p.tokens[i-1].end
	}
	return p.tokens[i].pos
}

func (p *parsed) mistake(e *Error) *Error {
	i := p.index(e.Pos)
	// oliphant reports any mistake in a subquery at its first word.
	if i > 0 && i < len(p.tokens) && p.tokens[i].startsQuery() && p.tokens[i-1].is("(") {
		if inner := p.tokens[i : i-1+closing(p.tokens[i-1:])]; len(inner) > 0 {
			if _, err := parseTokens("", inner, ""); err != nil {
				return err
			}
		}
	}
	if e.Pos = p.inFile(i); strings.HasPrefix(e.Message, "syntax error") {
		if e.Hint = guessCause(p.tokens, i); i == len(p.tokens) {
			e.Message = "syntax error: something is missing here"
		}
	}
	return e
}

// visit turns each location below v into a position in the file, notes the tables, and reports whether the depth is within the limit.
func (p *parsed) visit(v reflect.Value, depth int) bool {
	switch v.Kind() {
	case reflect.Pointer, reflect.Interface:
		if v.IsNil() {
			return true
		}
		switch node := v.Interface().(type) {
		case *ast.Node, *ast.SelectStmt:
			depth++
		case *ast.RangeVar:
			p.tables = append(p.tables, node)
		case *ast.FuncCall:
			defer p.noteWindowed(node) // once its locations are positions
		}
		return depth <= MaxDepth && p.visit(v.Elem(), depth)
	case reflect.Slice:
		for i := range v.Len() {
			if !p.visit(v.Index(i), depth) {
				return false
			}
		}
	case reflect.Struct:
		for field, value := range v.Fields() {
			if field.Name == "Location" && value.Int() >= 0 {
				value.SetInt(int64(p.inFile(p.index(int32(value.Int())))))
			} else if field.IsExported() && !p.visit(value, depth) {
				return false
			}
		}
	}
	return true
}

// noteWindowed notes the table of a call of TUMBLE, HOP or SESSION, which the grammar takes for a column.
func (p *parsed) noteWindowed(call *ast.FuncCall) {
	name := call.Funcname[len(call.Funcname)-1].GetString_().GetSval()
	if len(call.Args) < 3 || name != "tumble" && name != "hop" && name != "session" {
		return
	}
	if ref := call.Args[0].GetColumnRef(); ref != nil && len(ref.Fields) == 1 {
		p.tables = append(p.tables, &ast.RangeVar{Relname: ref.Fields[0].GetString_().GetSval(), Location: ref.Location})
	}
}

// parseExpr parses at least one token as an expression.
func parseExpr(tokens []token) (*ast.Node, *Error) {
	p, err := parseTokens("SELECT CASE WHEN ", tokens, "THEN 1 END")
	if err != nil {
		return nil, err
	}
	whens := p.tree.TargetList[0].GetResTarget().GetVal().GetCaseExpr().GetArgs()
	if len(whens) != 1 || len(p.tree.TargetList) != 1 {
		return nil, Errorf(tokens[0].pos, "syntax error: this is not one expression")
	}
	return whens[0].GetCaseWhen().GetExpr(), nil
}

// parseType parses at least one token as the name of a type.
func parseType(tokens []token) (*ast.TypeName, *Error) {
	if tokens[0].is("struct") || tokens[0].is("map") || tokens[0].is("row") {
		return nil, Errorf(tokens[0].pos, "the type %s is not supported", tokens[0].text).WithHint("declare the column as jsonb, and read its fields with -> and ->>")
	}
	p, err := parseTokens("SELECT CAST(NULL AS ", tokens, ")")
	if err != nil {
		return nil, err
	}
	return p.tree.TargetList[0].GetResTarget().GetVal().GetTypeCast().GetTypeName(), nil
}

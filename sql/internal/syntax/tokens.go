package syntax

import (
	"errors"
	"strings"
	"unicode/utf8"

	"github.com/sqlc-dev/oliphant"
	"github.com/sqlc-dev/oliphant/ast"
	"github.com/sqlc-dev/oliphant/parser"
)

// token is a word, a constant or a sign. Its text has any variable filled in.
type token struct {
	pos, end int32
	text     string
	kind     ast.Token
	keyword  ast.KeywordKind
}

// is reports whether t is a sign, or a word without quotes in any case.
func (t token) is(word string) bool { return strings.EqualFold(t.text, word) }

func (t token) isName() bool {
	return t.kind == ast.Token_IDENT || t.keyword != ast.KeywordKind_NO_KEYWORD
}

func (t token) startsQuery() bool {
	return t.is("select") || t.is("with") || t.is("values") || t.is("table")
}

// nesting is 1 for a token that opens a level, and -1 for one that closes it.
func (t token) nesting() int {
	switch t.kind {
	case '(', '[':
		return 1
	case ')', ']':
		return -1
	}
	return 0
}

// scan returns the file's tokens, without its comments.
func (f *File) scan() ([]token, *Error) {
	switch {
	case len(f.Text) > MaxSize:
		return nil, Errorf(-1, "the text is larger than %d MiB, the limit for SQL", MaxSize>>20)
	case !utf8.ValidString(f.Text) || strings.Contains(f.Text, "\x00"):
		return nil, Errorf(-1, "this is not text in UTF-8")
	}
	text := f.Text
	if f.variables {
		text = hideVariables(text)
	}
	scanned, err := oliphant.Scan(text)
	if err != nil {
		return nil, parserError(text, err)
	}
	var tokens []token
	for _, t := range scanned.Tokens {
		if t.Token != ast.Token_SQL_COMMENT && t.Token != ast.Token_C_COMMENT {
			tokens = append(tokens, token{t.Start, t.End, f.Text[t.Start:t.End], t.Token, t.KeywordKind})
		}
	}
	return tokens, nil
}

// parserError gives oliphant's error a position in bytes of text.
func parserError(text string, err error) *Error {
	message := err.Error()
	if first, _, more := strings.Cut(message, "\n"); more || len(first) > 160 { // an unclosed string runs to the end of the file
		message = strings.ToValidUTF8(first[:min(len(first), 160)], "") + `…"`
	}
	e := &Error{Pos: -1, Message: message}
	if at, ok := errors.AsType[*parser.Error](err); ok && at.Cursorpos > 0 {
		rest := text
		for range at.Cursorpos - 1 {
			_, size := utf8.DecodeRuneInString(rest)
			rest = rest[size:]
		}
		e.Pos = int32(len(text) - len(rest))
	}
	return e
}

// closing returns the index of the token that closes the first, or else of the last.
func closing(tokens []token) int {
	depth := 0
	for i, t := range tokens {
		if depth += t.nesting(); depth == 0 {
			return i
		}
	}
	return len(tokens) - 1
}

// startsWith reports whether the first tokens are these words.
func startsWith(tokens []token, words ...string) bool {
	for i, word := range words {
		if i >= len(tokens) || !tokens[i].is(word) {
			return false
		}
	}
	return true
}

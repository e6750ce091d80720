package syntax

import (
	"strings"

	"github.com/sqlc-dev/oliphant/ast"
)

// reader reads the tokens of one statement. After its first mistake it has none left, so its callers need not check.
type reader struct {
	rest []token
	end  int32
	err  *Error
}

func (r *reader) at() At {
	if len(r.rest) == 0 {
		return At{r.end}
	}
	return At{r.rest[0].pos}
}

// fail does nothing for nil.
func (r *reader) fail(err *Error) {
	if err != nil && r.err == nil {
		r.err, r.rest = err, nil
	}
}

func (r *reader) expected(what string) {
	if len(r.rest) == 0 {
		r.fail(Errorf(r.end, "syntax error: expected %s, but the statement ends here", what))
		return
	}
	err := Errorf(r.rest[0].pos, "syntax error at or near %.60q: expected %s", r.rest[0].text, what)
	if r.rest[0].is("create") || r.rest[0].is("set") || strings.ContainsAny(r.rest[0].text, "`\u00a0") {
		err.Hint = guessCause(r.rest, 0)
	}
	r.fail(err)
}

// take skips the words if they come next.
func (r *reader) take(words ...string) bool {
	found := startsWith(r.rest, words...)
	if found {
		r.rest = r.rest[len(words):]
	}
	return found
}

func (r *reader) need(word string) {
	if !r.take(word) {
		r.expected(strings.ToUpper(word))
	}
}

// until returns the tokens, of which there must be one, before the first place outside parentheses at which stop is true.
func (r *reader) until(stop func(rest []token) bool, what string) []token {
	n, depth := 0, 0
	for ; n < len(r.rest) && (depth > 0 || !stop(r.rest[n:])); n++ {
		depth += r.rest[n].nesting()
	}
	if n == 0 {
		r.expected(what)
		return nil
	}
	tokens := r.rest[:n]
	r.rest = r.rest[n:]
	return tokens
}

// list reads items between parentheses.
func (r *reader) list(item func()) {
	r.need("(")
	for r.err == nil {
		if item(); !r.take(",") {
			break
		}
	}
	if !r.take(")") {
		r.expected("a comma or )")
	}
}

func (r *reader) name(what string) Name {
	if len(r.rest) == 0 || !r.rest[0].isName() {
		r.expected(what)
		return Name{}
	}
	n := Name{At: r.at(), Text: Fold(r.rest[0].text), Written: r.rest[0].text}
	if n.Written[0] == '"' {
		n.Written = strings.ReplaceAll(n.Written[1:len(n.Written)-1], `""`, `"`)
		n.Text = n.Written
	}
	if r.rest = r.rest[1:]; len(n.Text) > MaxName {
		r.fail(Errorf(n.Pos, "the name is longer than %d bytes, which is the limit", MaxName))
	}
	return n
}

func (r *reader) names(what string) (names []Name) {
	r.list(func() { names = append(names, r.name(what)) })
	return names
}

// Fold lowers the case of ASCII letters only, as PostgreSQL does.
func Fold(name string) string {
	return strings.Map(func(c rune) rune {
		if 'A' <= c && c <= 'Z' {
			return c - 'A' + 'a'
		}
		return c
	}, name)
}

// value reads a string, a number or a word.
func (r *reader) value() string {
	if len(r.rest) > 0 && r.rest[0].isName() {
		return r.name("").Text
	}
	if len(r.rest) == 0 || r.rest[0].kind != ast.Token_SCONST && r.rest[0].kind != ast.Token_ICONST && r.rest[0].kind != ast.Token_FCONST {
		r.expected("a value, such as 'text'")
		return ""
	}
	t := r.rest[:1]
	if r.rest = r.rest[1:]; t[0].kind != ast.Token_SCONST {
		return t[0].text
	}
	constant, err := parseExpr(t)
	r.fail(err)
	return constant.GetAConst().GetSval().GetSval()
}

// optionName reads a name that may have dots.
func (r *reader) optionName() Name {
	name := r.name("the name of an option")
	for r.take(".") {
		name.Text += "." + r.name("the rest of the option's name").Text
	}
	return name
}

func (r *reader) options() (options []Option) {
	r.list(func() {
		name := r.optionName()
		r.need("=")
		options = append(options, Option{name, r.value()})
	})
	return options
}

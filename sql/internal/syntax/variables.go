package syntax

import (
	"regexp"
	"strings"

	"github.com/sqlc-dev/oliphant/ast"

	"github.com/levada-streams/levada/internal/lang/yamlfile"
)

// A variable is filled in after the text has been cut into tokens, and becomes one constant or a part of one.
// So whatever it holds, it cannot change a statement's structure.
var (
	wellMade  = regexp.MustCompile(`\$\$\{|\$\{\w+(:[^}'"\n]*)?\}`)
	reference = regexp.MustCompile(`\$\$\{|\$\{[^}'\n]*\}?`)
	number    = regexp.MustCompile(`^-?\d+(\.\d+)?$`)
)

// hideVariables makes each variable look like a name of the same length.
func hideVariables(text string) string {
	return wellMade.ReplaceAllStringFunc(text, func(found string) string {
		if found == "$${" {
			return found
		}
		return strings.Repeat("_", len(found))
	})
}

// fillIn replaces the variables in a token. A string in dollar quotes is left as it is.
func (t *token) fillIn() (mistake *Error) {
	resolve := func(reference string) string {
		value, err := yamlfile.Resolve(reference)
		if err != nil {
			mistake = Place(t.pos, err)
		}
		return value
	}
	switch {
	case !strings.Contains(t.text, "${"), t.kind == ast.Token_SCONST && t.text[0] == '$':
	case t.text[0] == '\'':
		t.text = reference.ReplaceAllStringFunc(t.text, func(found string) string { return strings.ReplaceAll(resolve(found), "'", "''") })
	case wellMade.FindString(t.text) != t.text:
		return Errorf(t.pos, "a variable stands for a value").WithHint("write it on its own, or inside plain 'single quotes'")
	default:
		if t.text, t.kind = resolve(t.text), ast.Token_FCONST; !number.MatchString(t.text) {
			t.text, t.kind = "'"+strings.ReplaceAll(t.text, "'", "''")+"'", ast.Token_SCONST
		}
	}
	return mistake
}

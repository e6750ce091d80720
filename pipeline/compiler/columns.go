package compiler

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/levada-streams/levada/internal/files/rows"
	"github.com/levada-streams/levada/internal/lang/expression"
	"github.com/levada-streams/levada/internal/lang/yamlfile"
	"github.com/levada-streams/levada/internal/plan"
	"github.com/levada-streams/levada/internal/suggest"
)

type (
	term      = expression.Term
	variables = plan.Variables
)

// follow goes down a path as far as its objects are known, and returns the fields that are left.
func follow(in variables, p expression.Path) (term, []expression.PathField) {
	at, rest := in[p.Root], p.Fields
	for len(rest) > 0 {
		field, known := at.Fields[rest[0].Name]
		if !known {
			break
		}
		at, rest = field, rest[1:]
	}
	return at, rest
}

// addColumns adds to a map by source the columns that e is certain to read. where is how messages call e.
func addColumns(to map[string][]rows.Wanted, in []variables, e *expression.Expression, where string, isKey bool) {
	for _, path := range e.Paths() {
		found, certain := map[string]expression.PathField{}, true
		for _, way := range in {
			at, rest := follow(way, path)
			if len(rest) == 0 && at.Column != "" && isKey && e.Copies() { // a step above has copied it
				to[at.Table] = append(to[at.Table], rows.Wanted{Name: at.Column, By: where, Key: true, Again: true})
			}
			if certain = certain && at.Source != "" && len(rest) > 0; certain {
				found[at.Source] = rest[0]
			}
		}
		for source, field := range found {
			if certain { // after a merge, the column may be another source's
				to[source] = append(to[source], rows.Wanted{Name: field.Name, By: where, Optional: field.Tested || len(found) > 1, Key: isKey && e.Copies()})
			}
		}
	}
}

// checkFields refuses a field that an earlier step has left out, and that would so be null in every record.
func checkFields(n yamlfile.Node, in []variables, e *expression.Expression) (ok bool) {
	for _, path := range e.Paths() {
		var name string
		has, lacking := map[string]term{}, 0
		for _, way := range in {
			if at, rest := follow(way, path); len(rest) > 0 && at.Fields != nil && (!at.Stored || !rest[0].Tested) {
				name, lacking = rest[0].Name, lacking+1
				maps.Copy(has, at.Fields)
			}
		}
		if lacking > 0 && lacking == len(in) {
			names, cure := slices.Sorted(maps.Keys(has)), "add it there, or name one of those"
			if meant, slip := suggest.Nearest(name, names); slip {
				cure = fmt.Sprintf("did you mean %q?", meant)
			}
			n.Mistake("%s: `%s` names the field %q, but the steps above give only {%s}: %s", n.Name, e, name, strings.Join(names, ", "), cure)
			return false
		}
	}
	return true
}

// keyFields are those whose expression gives a key.
var keyFields = []string{"key", "key_by", "group_by", "on", "per"}

// expression compiles n, if it exists, and checks the fields that it names. in has its variables for each way.
func (c *compiler) expression(n yamlfile.Node, names []expression.Variable, in []variables) plan.Expr {
	return c.checked(n, names, in, slices.Contains(keyFields, n.Name))
}

func (c *compiler) checked(n yamlfile.Node, names []expression.Variable, in []variables, isKey bool) plan.Expr {
	e := c.compileExpression(n, names)
	if e == nil {
		return nil
	}
	if !checkFields(n, in, e) {
		c.refused = append(c.refused, n)
	}
	addColumns(c.columns, in, e, n.Where(), isKey)
	c.plan.Expressions = append(c.plan.Expressions, e.Trace(nil).Text)
	return e
}

// Columns returns those that a source from plan.NewSource names. keyFrom and timeFrom are how messages call its expressions.
func Columns(s plan.Source, keyFrom, timeFrom string) []rows.Wanted {
	columns := map[string][]rows.Wanted{}
	key, _ := s.Key.(*expression.Expression)
	time, _ := s.Time.(*expression.Expression)
	addColumns(columns, s.Variables(), key, keyFrom, true)
	addColumns(columns, s.Variables(), time, timeFrom, false)
	return columns[s.Name]
}

package compiler

import (
	"fmt"
	"slices"

	"github.com/levada-streams/levada/internal/lang/expression"
	"github.com/levada-streams/levada/internal/lang/jsontype"
	"github.com/levada-streams/levada/internal/lang/yamlfile"
	"github.com/levada-streams/levada/internal/plan"
	"github.com/levada-streams/levada/internal/suggest"
)

// typeCheck is what the checks of types gather in one file.
type typeCheck struct {
	// mixed is set once an expression has called type(). What follows may be there for other values than the known ones.
	mixed bool
	// named has the names of all fields that expressions name, with whether one of them allows for its absence.
	named map[string]bool
	// unlisted are judged at the end, when named is whole.
	unlisted []unlistedField
	// refused has the expressions in which checkFields has found a mistake.
	refused []yamlfile.Node
	doubts  []string
}

// unlistedField is one that the type of its object does not list.
type unlistedField struct {
	expression.FieldUse
	at     yamlfile.Node
	stored bool
}

// needOf returns what a field of the file asks of its expression.
func needOf(field string) expression.Need {
	const number, text = jsontype.Number, jsontype.Text
	switch field {
	case "filter", "count", "where":
		return expression.Condition
	case "sum", "avg", "median", "percentile", "stddev":
		return expression.Need{Kinds: number, Rule: field + " needs a number"}
	case "min", "max":
		return expression.Need{Kinds: number | text, Rule: field + " needs a number or text"}
	case "by":
		return expression.Need{Kinds: jsontype.All &^ jsontype.Object, Rule: "by needs a number, text or an array of those"}
	case "time":
		return expression.Need{Kinds: number | text, Rule: "an event time must be a number or text"}
	case "flat_map":
		return expression.Need{Kinds: jsontype.Array, Rule: "flat_map needs an array"}
	}
	return expression.Need{}
}

// checkTypes holds the expression that n gave, which may be nil, to the types of the rows that it works on.
func (c *typeCheck) checkTypes(n yamlfile.Node, compiled plan.Expr, need expression.Need, variables expression.Types, stored bool) {
	e, ok := compiled.(*expression.Expression)
	if !ok {
		return
	}
	found := e.Check(variables, need)
	if c.mixed = c.mixed || e.AsksType(); !c.mixed {
		for _, mistake := range found.Mistakes {
			n.Mistake("%s: %s", n.Name, mistake)
		}
		for _, doubt := range found.Doubts {
			c.doubt(n, doubt)
		}
	}
	for _, f := range found.Fields {
		c.named[f.Name] = c.named[f.Name] || f.Tested
		if _, listed := f.In.Field(f.Name); !listed && !slices.Contains(c.refused, n) {
			c.unlisted = append(c.unlisted, unlistedField{f, n, stored})
		}
	}
}

func (c *typeCheck) doubt(n yamlfile.Node, what string) {
	if doubt := fmt.Sprintf("%s: %s: %s", n.Where(), n.Name, what); !slices.Contains(c.doubts, doubt) {
		c.doubts = append(c.doubts, doubt)
	}
}

// judgeFields refuses each field that is always null, unless the file allows for that, as it may for a field that is yet to come.
// Even then, one that is a slip away from a field that nothing names is taken for a misspelling of it.
func (c *typeCheck) judgeFields() {
	for _, f := range c.unlisted {
		spare := slices.DeleteFunc(f.In.Names(), func(name string) bool { _, named := c.named[name]; return named })
		meant, slip := suggest.Nearest(f.Name, spare)
		nearest, near := suggest.Nearest(f.Name, f.In.Names())
		lacks := fmt.Sprintf("%s has no field %q", f.Of, f.Name)
		switch rest, tested := f.In.Rest(), c.named[f.Name]; { // one test is enough: a filter on it may protect the steps that follow
		case rest == jsontype.Closed && !tested:
			f.at.Mistake("%s: %s%s", f.at.Name, lacks, suggest.Hint(f.Name, f.In.Names()))
		case slip && rest != jsontype.Open && (!f.stored || !tested):
			f.at.Mistake("%s: %s: did you mean %q? If not, write get(%s, %q)", f.at.Name, lacks, meant, f.Of, f.Name)
		case slip, near && !tested:
			c.doubt(f.at, fmt.Sprintf("%s is not known to have the field %q: did you mean %q?", f.Of, f.Name, nearest))
		case rest == jsontype.Closed && !f.stored:
			c.doubt(f.at, lacks+", so that is null in every record")
		}
	}
}

// checkSink refuses to write what the sink's schema cannot take.
func (c *typeCheck) checkSink(n yamlfile.Node, sink plan.Sink, rows plan.Types) {
	for _, misfit := range sink.Misfits(rows.Value) {
		if !c.mixed {
			n.Mistake("%s: %s", n.Name, misfit)
		}
	}
}

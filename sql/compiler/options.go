package compiler

import (
	"slices"
	"strings"

	"github.com/levada-streams/levada/internal/plan"
	"github.com/levada-streams/levada/internal/suggest"
	"github.com/levada-streams/levada/sql/internal/scalar"
	"github.com/levada-streams/levada/sql/internal/syntax"
)

// options are those of one list, by name.
type options map[string]*syntax.Option

// givenElsewhere has the starts of RisingWave's options for what Levada takes from the command, so that one file suits any cluster.
var givenElsewhere = map[string]string{
	"properties.":     "the brokers and the login are flags of the command, such as --brokers",
	"schema.registry": "the registry is a flag of the command, --registry",
}

func (c *compiler) options(list []syntax.Option, known ...string) options {
	all := options{}
	for _, o := range list {
		switch name := o.Name.Text; {
		case all[name] != nil:
			c.mistake(o.Name.Pos, "%s is given twice", name)
		case slices.Contains(known, name):
			all[name] = &o
		default:
			hint := suggest.Hint(name, known)
			for start, where := range givenElsewhere {
				if strings.HasPrefix(name, start) {
					hint = ": " + where
				}
			}
			c.mistake(o.Name.Pos, "unknown option %q%s", name, hint)
		}
	}
	return all
}

// choice returns the first of the choices if o is nil, or has a mistake.
func (c *compiler) choice(o *syntax.Option, choices ...string) string {
	if o == nil {
		return choices[0]
	}
	value := strings.ToLower(o.Value)
	if !slices.Contains(choices, value) {
		c.mistake(o.Name.Pos, "%s cannot be %q%s", o.Name.Text, o.Value, suggest.Hint(value, choices))
		return choices[0]
	}
	return value
}

// word is choice for the word that follows a clause, such as FORMAT.
func (c *compiler) word(clause string, word syntax.Name, choices ...string) string {
	if word.Text == "" {
		return choices[0]
	}
	return c.choice(&syntax.Option{Name: syntax.Name{At: word.At, Text: clause}, Value: word.Text}, choices...)
}

// flag is false if o is nil.
func (c *compiler) flag(o *syntax.Option) bool {
	if o == nil {
		return false
	}
	v, err := scalar.Boolean.Parse(o.Value)
	return !c.failed(o.Name.Pos, err) && v.Bool()
}

// items returns the parts of a list with commas.
func items(o *syntax.Option) []string {
	parts := strings.Split(o.Value, ",")
	for i := range parts {
		parts[i] = strings.TrimSpace(parts[i])
	}
	return parts
}

// topics returns those that the options name, or else the one that is called as the statement is.
func (c *compiler) topics(name syntax.Name, with options) []string {
	c.choice(with["connector"], "kafka")
	o := with["topic"]
	if o == nil {
		return []string{name.Text}
	}
	topics := items(o)
	for i, topic := range topics {
		if !c.failed(o.Name.Pos, plan.CheckTopic(topic)) && slices.Contains(topics[:i], topic) {
			c.mistake(o.Name.Pos, "topic names %q twice", topic)
		}
	}
	return topics
}

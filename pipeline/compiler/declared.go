package compiler

import (
	"github.com/levada-streams/levada/internal/lang/jsontype"
	"github.com/levada-streams/levada/internal/lang/yamlfile"
	"github.com/levada-streams/levada/internal/plan"
)

// readValueType gives a source the type that its fields declare, or else that of its files.
func (c *compiler) readValueType(s *plan.Source, fields yamlfile.Fields) {
	declared := fields.Get("fields")
	found, hasFiles := c.evidence.Files[s.Name]
	if s.Envelope != nil {
		found, s.Envelope.Uncast = plan.ColumnsOfChanges(found), true
	}
	switch {
	case !declared.Exists():
		s.Values = found
	case fields.Get("schema").Exists() && s.Envelope == nil:
		declared.Mistake("fields does not go with schema, which gives the types already")
	case s.Encoding.Value == "string":
		declared.Mistake("fields does not go with the format string, whose values are text")
	case !declared.IsMapping() || len(declared.Entries()) == 0:
		declared.Mistake("fields needs a type for each name, as in fields: {amount: number, customer: text}")
	default:
		if s.Values = readType(declared, jsontype.Closed); hasFiles { // which may have more fields, or fewer
			for _, misfit := range found.Misfits(readType(declared, jsontype.Open), "value", "the declaration") {
				declared.Mistake("fields: in the files, %s", misfit)
			}
		}
	}
}

// readType reads a word, [TYPE] or {NAME: TYPE, …}.
func readType(n yamlfile.Node, rest jsontype.Rest) jsontype.Type {
	switch {
	case n.IsList():
		elements := n.List(n.Name)
		if len(elements) == 1 {
			return jsontype.ArrayOf(readType(elements[0], rest))
		}
		n.Mistake("%s needs one type in its brackets, that of the elements, as in [text]", n.Name)
	case n.IsMapping():
		var fields []jsontype.Field
		for _, entry := range n.Entries() {
			fields = append(fields, jsontype.Field{Name: entry.Name, Type: readType(entry, rest), Always: rest == jsontype.Closed})
		}
		if fields == nil {
			return jsontype.Of(jsontype.Object)
		}
		return jsontype.ObjectOf(rest, fields...)
	default:
		word, ok := n.Text()
		t, err := jsontype.Named(word)
		if ok && err != nil {
			n.Mistake("%s: %v", n.Name, err)
		}
		return t
	}
	return jsontype.Type{}
}

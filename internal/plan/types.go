package plan

import (
	"cmp"
	"slices"

	"github.com/levada-streams/levada/internal/lang/aggregate"
	"github.com/levada-streams/levada/internal/lang/expression"
	"github.com/levada-streams/levada/internal/lang/jsontype"
	"github.com/levada-streams/levada/internal/schemaregistry"
)

// Types says what the keys and values of some rows can be, as expressions see them. The zero value allows anything.
// It is kept apart from their Lineage, so that to know more of them never changes the fingerprint of any state.
type Types struct {
	Key, Value jsontype.Type
	// Stored says that they come through state, where an earlier version of the job may have left other fields.
	Stored bool
}

// Variables returns what an expression on such rows sees.
func (t Types) Variables() expression.Types {
	return expression.Types{expression.Key: t.Key, expression.Value: t.Value}
}

// Evidence is what a job can be checked against, beside its own text.
type Evidence struct {
	// Files has, by source, the type of the rows that stand in for its topic.
	Files map[string]jsontype.Type
	// Registry, if set, is asked for each schema that the job has no file of.
	Registry *schemaregistry.Client
}

// typed is an Op that knows the types of its rows.
type typed interface {
	types(n *Node) (key, value jsontype.Type)
}

var aNumber, aText = jsontype.Of(jsontype.Number), jsontype.Of(jsontype.Text)

func (n *Node) deriveTypes() (t Types) {
	if n.Shape == Unknown {
		return t
	}
	if op, ok := n.Op.(typed); ok {
		t.Key, t.Value = op.types(n)
	}
	if !n.JSONKey {
		t.Key = aText
	}
	t.Stored = n.Store != nil || slices.ContainsFunc(n.Inputs, func(in *Node) bool { return in.Types.Stored })
	return t
}

// inTypes returns those of n's first input.
func (n *Node) inTypes() (key, value jsontype.Type) {
	return n.Inputs[0].Types.Key, n.Inputs[0].Types.Value
}

// typeOf returns that of an expression on n's first input.
func (n *Node) typeOf(e Expr) jsontype.Type {
	if e == nil {
		return jsontype.Type{}
	}
	return e.Type(n.Inputs[0].Types.Variables())
}

// allTypes returns those of a row that may come from any of n's inputs.
func (n *Node) allTypes() (key, value jsontype.Type) {
	key, value = n.inTypes()
	for _, in := range n.Inputs[1:] {
		key, value = jsontype.Union(key, in.Types.Key), jsontype.Union(value, in.Types.Value)
	}
	return key, value
}

func always(name string, t jsontype.Type) jsontype.Field {
	return jsontype.Field{Name: name, Type: t, Always: true}
}

// withFields returns the type of an object to which a step adds some.
func withFields(object jsontype.Type, fields ...jsontype.Field) jsontype.Type {
	if object.Kinds() != jsontype.Object {
		return jsontype.Type{}
	}
	return jsontype.ObjectOf(object.Rest(), slices.Concat(object.Fields(), fields)...)
}

// RawTypes returns what the source's key expression sees.
func (s *Source) RawTypes() Types {
	gives := func(r *Registered) jsontype.Type {
		if !r.hasFile() && (!r.known() || len(s.Topics) > 1) { // the registry is asked about the first topic only
			return jsontype.Type{}
		}
		return r.typed.Gives()
	}
	t := Types{Key: gives(s.Encoding.KeySchema), Value: gives(s.Encoding.ValueSchema)}
	if s.Envelope != nil {
		return Types{Value: cmp.Or(s.Values, s.Encoding.ValueSchema.rowsIn(t.Value))}
	}
	switch s.Encoding.Key {
	case "string":
		t.Key = aText
	case "long":
		t.Key = aNumber
	}
	if s.Encoding.Value == "string" {
		t.Value = aText
	} else if !s.Encoding.ValueSchema.hasFile() && s.Values != (jsontype.Type{}) {
		t.Value = s.Values
	}
	return t
}

// ColumnsOfChanges returns the type of the rows in some change events. It has only names, since their values are converted.
func ColumnsOfChanges(events jsontype.Type) jsontype.Type {
	after, listed := events.Field("after")
	if payload, wrapped := events.Field("payload"); wrapped && !listed {
		after, listed = payload.Type.Field("after")
	} else if wrapped { // only some are
		return jsontype.Type{}
	}
	if !listed || after.Type.Kinds() != jsontype.Object {
		return jsontype.Type{}
	}
	var columns []jsontype.Field
	for _, name := range after.Type.Names() {
		columns = append(columns, jsontype.Field{Name: name})
	}
	return jsontype.ObjectOf(after.Type.Rest(), columns...)
}

// KeyedTypes returns what the source's time expression sees.
func (s *Source) KeyedTypes() Types {
	t := s.RawTypes()
	if compound(s.Key) {
		t.Key = s.Key.Type(t.Variables())
	} else if s.Key != nil || s.Envelope != nil {
		t.Key = aText
	}
	return t
}

func (s *Scan) types(*Node) (key, value jsontype.Type) {
	t := s.KeyedTypes()
	return t.Key, t.Value
}

func (Filter) types(n *Node) (key, value jsontype.Type)  { return n.inTypes() }
func (Dedupe) types(n *Node) (key, value jsontype.Type)  { return n.inTypes() }
func (Latest) types(n *Node) (key, value jsontype.Type)  { return n.inTypes() }
func (Results) types(n *Node) (key, value jsontype.Type) { return n.inTypes() }
func (Write) types(n *Node) (key, value jsontype.Type)   { return n.inTypes() }
func (Union) types(n *Node) (key, value jsontype.Type)   { return n.allTypes() }

func (p Project) types(n *Node) (key, value jsontype.Type) {
	return n.Inputs[0].Types.Key, n.typeOf(p.Value)
}

func (u Unnest) types(n *Node) (key, value jsontype.Type) {
	return n.Inputs[0].Types.Key, n.typeOf(u.List).Element()
}

func (k KeyBy) types(n *Node) (key, value jsontype.Type) {
	return n.typeOf(k.Key), n.Inputs[0].Types.Value
}

func (a Aggregate) types(n *Node) (key, value jsontype.Type) {
	if value = a.Fields.resultType(n); a.Window != nil {
		value = withFields(value, always(WindowStart, aNumber), always(WindowEnd, aNumber))
	}
	return n.Inputs[0].Types.Key, value
}

func (g Group) types(n *Node) (key, value jsontype.Type) {
	return n.typeOf(g.By), g.Fields.resultType(n)
}

func (fields Fields) resultType(n *Node) jsontype.Type {
	if len(fields) == 0 { // after a mistake
		return jsontype.Type{}
	}
	var results []jsontype.Field
	for _, f := range fields {
		result := aNumber
		switch f.Function {
		case aggregate.Min, aggregate.Max:
			result = jsontype.Of(n.typeOf(f.Of).Kinds() & (jsontype.Number | jsontype.Text))
		case aggregate.First, aggregate.Last, aggregate.MinBy, aggregate.MaxBy:
			result = n.typeOf(f.Of)
		case aggregate.Collect:
			result = jsontype.ArrayOf(n.typeOf(f.Of))
		default:
		}
		results = append(results, always(f.Name, result))
	}
	return jsontype.ObjectOf(jsontype.Closed, results...)
}

func (Top) types(n *Node) (key, value jsontype.Type) {
	key, value = n.inTypes()
	return key, withFields(value, always(rankField, aNumber))
}

func (j Join) types(n *Node) (key, value jsontype.Type) {
	if key, _ = n.inTypes(); j.Kind == "outer" {
		key, _ = n.allTypes()
	}
	return key, cmp.Or[Expr](j.Value, bothSides).Type(SideTypes(n.Inputs[0], n.Inputs[1]))
}

// SideTypes returns what the Value of a join sees.
func SideTypes(left, right *Node) expression.Types {
	return expression.Types{expression.Left: left.Types.Value, expression.Right: right.Types.Value}
}

// known says whether the schema is known before the start. r may be nil.
func (r *Registered) known() bool { return r != nil && r.typed != nil }

// Learn takes the registry's schema for the checks, unless there is a file. The job still asks for its own when it runs.
func (r *Registered) Learn(client *schemaregistry.Client) error {
	if r.known() {
		return nil
	}
	r.subject.Client = client
	schema, err := r.subject.Current()
	r.typed, _ = schema.(schemaregistry.Typed)
	return err
}

// Misfits lists why values of a type cannot be written to the sink.
func (s Sink) Misfits(value jsontype.Type) []string {
	if !s.Encoding.ValueSchema.known() {
		return nil
	}
	return value.Misfits(s.Encoding.ValueSchema.typed.Takes(), "value", "the schema of "+s.Topic)
}

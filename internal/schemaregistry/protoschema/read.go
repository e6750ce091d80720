package protoschema

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/levada-streams/levada/internal/schemaregistry"
	"github.com/levada-streams/levada/internal/schemaregistry/protofile"
)

// timeLayout has a fixed width, so that times sort and compare as their text does.
const timeLayout = `"2006-01-02T15:04:05.000000000Z"`

// The members of an Any: the URL of its type, and what it holds if that is not spelled as an object of fields.
const typeMember, valueMember = "@type", "value"

// doubleBranch marks a google.protobuf.Value whose NaN or infinity would otherwise be written back as text.
const doubleBranch = "double"

// reader turns one record into JSON. That differs from protojson's in what an expression needs: 64-bit integers and
// decimals are numbers, fields keep the schema's names, and every field is there, as null if it is unset and can tell.
type reader struct {
	key    bool       // see confluent.Source
	types  []messages // for what an Any holds
	values int
	marks  schemaregistry.Marks // of the message in hand
}

func (r *reader) message(dst []byte, m protoreflect.Message, at schemaregistry.Pointer, depth int) ([]byte, error) {
	kind := m.Descriptor()
	if depth > 2*schemaregistry.MaxDepth { // each Any is unmarshaled apart, so only this sees how deep they nest
		return nil, schemaregistry.ErrDepth
	}
	if !r.key {
		switch kind.FullName() {
		case timestampName:
			t := timestamppb.Timestamp{Seconds: m.Get(field(m, "seconds")).Int(), Nanos: int32(m.Get(field(m, "nanos")).Int())}
			return t.AsTime().AppendFormat(dst, timeLayout), t.CheckValid()
		case decimalName:
			return schemaregistry.AppendDecimal(dst, m.Get(field(m, "value")).Bytes(), int(m.Get(field(m, "scale")).Int()))
		case anyName:
			return r.packed(dst, m, at, depth)
		case structName, listName:
			return r.field(dst, m, kind.Fields().Get(0), at, depth)
		case valueName:
			return r.dynamic(dst, m, at, depth)
		}
	}
	switch {
	case isWrapper(kind):
		return r.field(dst, m, kind.Fields().Get(0), at, depth)
	case wellKnown(kind) && kind.FullName() != anyName:
		text, err := protojson.Marshal(m.Interface())
		if err != nil {
			return nil, err
		}
		out := bytes.NewBuffer(dst)
		err = json.Compact(out, text) // protojson varies its spaces on purpose
		return out.Bytes(), err
	}
	return r.fields(append(dst, '{'), m, at[len(at):], depth)
}

// fields fills and ends an object.
func (r *reader) fields(dst []byte, m protoreflect.Message, at schemaregistry.Pointer, depth int) (_ []byte, err error) {
	outer, fields := r.marks, m.Descriptor().Fields()
	r.marks = nil
	for i := range fields.Len() {
		f := fields.Get(i)
		if dst, err = r.field(schemaregistry.AppendName(dst, string(f.Name())), m, f, at.Name(string(f.Name())), depth); err != nil {
			return nil, err
		}
	}
	dst, r.marks = r.marks.AppendTo(dst), outer
	return append(dst, '}'), nil
}

func (r *reader) field(dst []byte, m protoreflect.Message, f protoreflect.FieldDescriptor, at schemaregistry.Pointer, depth int) ([]byte, error) {
	switch {
	case f.IsList():
		return r.list(dst, f, m.Get(f).List(), at, depth)
	case f.IsMap():
		return r.entries(dst, f.MapValue(), m.Get(f).Map(), at, depth)
	case f.HasPresence() && !m.Has(f) && !f.HasDefault():
		return append(dst, "null"...), nil
	}
	return r.value(dst, f, m.Get(f), at, depth)
}

func (r *reader) list(dst []byte, f protoreflect.FieldDescriptor, list protoreflect.List, at schemaregistry.Pointer, depth int) (_ []byte, err error) {
	dst = append(dst, '[')
	for i := range list.Len() {
		if dst, err = r.value(schemaregistry.AppendComma(dst), f, list.Get(i), at.Index(i), depth); err != nil {
			return nil, err
		}
	}
	return append(dst, ']'), nil
}

func (r *reader) entries(dst []byte, f protoreflect.FieldDescriptor, entries protoreflect.Map, at schemaregistry.Pointer, depth int) (_ []byte, err error) {
	var keys []protoreflect.MapKey
	for key := range entries.Range {
		keys = append(keys, key)
	}
	slices.SortFunc(keys, func(a, b protoreflect.MapKey) int { return strings.Compare(a.String(), b.String()) })
	dst = append(dst, '{')
	for _, key := range keys {
		if dst, err = schemaregistry.AppendText(schemaregistry.AppendComma(dst), key.String()); err == nil {
			dst, err = r.value(append(dst, ':'), f, entries.Get(key), at.Name(key.String()), depth)
		}
		if err != nil {
			return nil, err
		}
	}
	return append(dst, '}'), nil
}

func (r *reader) value(dst []byte, f protoreflect.FieldDescriptor, v protoreflect.Value, at schemaregistry.Pointer, depth int) (_ []byte, err error) {
	switch x := v.Interface().(type) {
	case protoreflect.Message:
		dst, err = r.message(dst, x, at, depth+1)
	case protoreflect.EnumNumber:
		if symbol := f.Enum().Values().ByNumber(x); symbol != nil {
			dst, err = schemaregistry.AppendText(dst, string(symbol.Name()))
		} else {
			dst = strconv.AppendInt(dst, int64(x), 10)
		}
	case string:
		dst, err = schemaregistry.AppendText(dst, x)
	case []byte:
		dst = schemaregistry.AppendBytes(dst, x)
	case float32:
		dst = schemaregistry.AppendFloat(dst, float64(x), 32)
	case float64:
		dst = schemaregistry.AppendFloat(dst, x, 64)
	default:
		dst = append(dst, v.String()...) // a boolean or an integer
	}
	if len(dst)+len(r.marks) > schemaregistry.MaxJSON {
		return nil, schemaregistry.ErrJSON
	}
	return dst, err
}

// dynamic reads a google.protobuf.Value.
func (r *reader) dynamic(dst []byte, m protoreflect.Message, at schemaregistry.Pointer, depth int) ([]byte, error) {
	for f, v := range m.Range { // it has at most one
		if f.Kind() == protoreflect.EnumKind {
			break
		}
		if f.Kind() == protoreflect.DoubleKind && (math.IsNaN(v.Float()) || math.IsInf(v.Float(), 0)) {
			r.marks.Add(at, doubleBranch)
		}
		return r.value(dst, f, v, at, depth)
	}
	return append(dst, "null"...), nil
}

// packed reads an Any as Protobuf's own JSON has it. One of a type that no schema in hand has keeps its two fields.
func (r *reader) packed(dst []byte, m protoreflect.Message, at schemaregistry.Pointer, depth int) ([]byte, error) {
	url := m.Get(field(m, "type_url")).String()
	dst, err := schemaregistry.AppendText(schemaregistry.AppendName(append(dst, '{'), typeMember), url)
	if err != nil {
		return nil, err
	}
	kind := packedType(url, r.types...)
	if kind == nil {
		return r.fields(dst, m, at[len(at):], depth)
	}
	data, inner := m.Get(field(m, "value")).Bytes(), dynamicpb.NewMessage(kind)
	m.Clear(field(m, "value")) // or each level of nesting would hold a copy of all that lies below it
	if err := protofile.Unmarshal(data, inner, true, &r.values); err != nil {
		return nil, fmt.Errorf("the %s in an Any: %w", kind.FullName(), err)
	}
	if !underValue(kind) {
		return r.fields(dst, inner, at[len(at):], depth+1)
	}
	dst, err = r.message(schemaregistry.AppendName(dst, valueMember), inner, at.Name(valueMember), depth+1)
	return append(dst, '}'), err
}

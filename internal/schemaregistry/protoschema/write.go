package protoschema

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/tidwall/gjson"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/levada-streams/levada/internal/schemaregistry"
)

// writer fills a message from JSON. It walks the fields that hold messages, and leaves all others to protojson.
// Like that, it refuses a name that an object repeats.
type writer struct {
	types messages
	marks map[string]gjson.Result // of the message in hand
}

// message fills m, which is in the field f, unless that is nil.
func (w *writer) message(m protoreflect.Message, f protoreflect.FieldDescriptor, v gjson.Result, at schemaregistry.Pointer, depth int) error {
	if depth > 2*schemaregistry.MaxDepth {
		return schemaregistry.ErrDepth
	}
	kind := m.Descriptor()
	switch name := kind.FullName(); {
	case name == timestampName:
		return setTimestamp(m, v)
	case name == decimalName && !v.IsObject():
		return setDecimal(m, f, v)
	case name == anyName:
		return w.packed(m, v, at, depth)
	case name == structName || name == listName:
		return w.field(m, kind.Fields().Get(0), v, at, depth)
	case name == valueName:
		return w.dynamic(m, v, at, depth)
	case wellKnown(kind) && (underValue(kind) || !v.IsObject()):
		return unmarshal([]byte(v.Raw), m)
	}
	return w.fields(m, v, false, at[len(at):], depth)
}

// fields fills m from the members of an object.
func (w *writer) fields(m protoreflect.Message, object gjson.Result, inAny bool, at schemaregistry.Pointer, depth int) error {
	if !object.IsObject() {
		return fmt.Errorf("%.60s is not an object, as a %s must be", object.Raw, m.Descriptor().Name())
	}
	type member struct {
		field protoreflect.FieldDescriptor
		value gjson.Result
	}
	var nested []member
	defer func(outer map[string]gjson.Result) { w.marks = outer }(w.marks)
	w.marks = nil
	fields := m.Descriptor().Fields()
	plain, given := append(make([]byte, 0, 256), '{'), make([]bool, fields.Len())
	for name, v := range object.ForEach {
		f := cmp.Or(fields.ByJSONName(name.Str), fields.ByTextName(name.Str), fields.ByName(protoreflect.Name(name.Str)))
		switch {
		case f == nil && name.Str == schemaregistry.TypesMark:
			w.marks = v.Map()
			continue
		case f == nil && (name.Str == schemaregistry.TypeMark || name.Str == typeMember && inAny):
			continue
		case f == nil:
			return fmt.Errorf("unknown field %.60s", name.Raw)
		case given[f.Index()]:
			return fmt.Errorf("it has the field %s twice", f.Name())
		case v.Type == gjson.Null && !takesNull(f):
		case holdsMessages(f):
			nested = append(nested, member{f, v})
		default:
			plain = append(append(append(schemaregistry.AppendComma(plain), name.Raw...), ':'), v.Raw...)
		}
		given[f.Index()] = true
	}
	if err := unmarshal(append(plain, '}'), m); err != nil {
		return err
	}
	for _, n := range nested {
		name := string(n.field.Name())
		if oneof := n.field.ContainingOneof(); oneof != nil && m.WhichOneof(oneof) != nil {
			return fmt.Errorf("it has both %s and %s, of which %s takes one", m.WhichOneof(oneof).Name(), name, oneof.Name())
		} else if err := w.field(m, n.field, n.value, at.Name(name), depth); err != nil {
			return schemaregistry.InField(name, err)
		}
	}
	return nil
}

func holdsMessages(f protoreflect.FieldDescriptor) bool {
	if f.IsMap() {
		f = f.MapValue()
	}
	return f.Message() != nil
}

// takesNull reports whether null is a value of a field, and not its absence. In a oneof all but one field are read as null.
func takesNull(f protoreflect.FieldDescriptor) bool {
	oneof := f.ContainingOneof()
	return f.Message() != nil && f.Message().FullName() == valueName && !f.IsList() && (oneof == nil || oneof.IsSynthetic())
}

// unmarshal fills a message that is still empty, with what holds no other message.
func unmarshal(text []byte, m protoreflect.Message) error {
	if err := (protojson.UnmarshalOptions{AllowPartial: true}).Unmarshal(text, m.Interface()); err != nil {
		return err
	}
	for f, v := range m.Range {
		switch {
		case f.IsMap() && f.MapValue().Kind() == protoreflect.DoubleKind:
			for key, entry := range v.Map().Range {
				v.Map().Set(key, usualNaN(entry))
			}
		case f.Kind() != protoreflect.DoubleKind:
		case f.IsList():
			for i := range v.List().Len() {
				v.List().Set(i, usualNaN(v.List().Get(i)))
			}
		default:
			m.Set(f, usualNaN(v))
		}
	}
	return nil
}

func usualNaN(double protoreflect.Value) protoreflect.Value {
	if math.IsNaN(double.Float()) {
		return protoreflect.ValueOfFloat64(schemaregistry.NaN)
	}
	return double
}

// field fills a field that holds messages.
func (w *writer) field(m protoreflect.Message, f protoreflect.FieldDescriptor, v gjson.Result, at schemaregistry.Pointer, depth int) error {
	switch {
	case f.IsList() && !v.IsArray():
		return fmt.Errorf("%.60s is not an array", v.Raw)
	case f.IsMap() && !v.IsObject():
		return fmt.Errorf("%.60s is not an object", v.Raw)
	case f.IsList():
		list := m.Mutable(f).List()
		for _, item := range v.ForEach {
			at := at.Index(list.Len())
			if err := w.message(list.AppendMutable().Message(), f, item, at, depth+1); err != nil {
				return err
			}
		}
	case f.IsMap():
		entries := m.Mutable(f).Map()
		for name, item := range v.ForEach {
			key, err := mapKey(f.MapKey().Kind(), name.Str)
			if err != nil {
				return fmt.Errorf("the key %.60s is not of the type %v", name.Raw, f.MapKey().Kind())
			} else if entries.Has(key) {
				return fmt.Errorf("it has the key %.60s twice", name.Raw)
			} else if err := w.message(entries.Mutable(key).Message(), f, item, at.Name(name.Str), depth+1); err != nil {
				return err
			}
		}
	default:
		return w.message(m.Mutable(f).Message(), f, v, at, depth+1)
	}
	return nil
}

func mapKey(kind protoreflect.Kind, text string) (protoreflect.MapKey, error) {
	switch kind {
	case protoreflect.StringKind:
		return protoreflect.ValueOfString(text).MapKey(), nil
	case protoreflect.BoolKind:
		b, err := strconv.ParseBool(text)
		return protoreflect.ValueOfBool(b).MapKey(), err
	case protoreflect.Int32Kind, protoreflect.Sint32Kind, protoreflect.Sfixed32Kind:
		n, err := strconv.ParseInt(text, 10, 32)
		return protoreflect.ValueOfInt32(int32(n)).MapKey(), err
	case protoreflect.Uint32Kind, protoreflect.Fixed32Kind:
		n, err := strconv.ParseUint(text, 10, 32)
		return protoreflect.ValueOfUint32(uint32(n)).MapKey(), err
	case protoreflect.Uint64Kind, protoreflect.Fixed64Kind:
		n, err := strconv.ParseUint(text, 10, 64)
		return protoreflect.ValueOfUint64(n).MapKey(), err
	}
	n, err := strconv.ParseInt(text, 10, 64)
	return protoreflect.ValueOfInt64(n).MapKey(), err
}

// setTimestamp takes a time as text or, as everywhere in a pipeline, in milliseconds since 1970.
func setTimestamp(m protoreflect.Message, v gjson.Result) error {
	t, ok := schemaregistry.ParseTime(v.Str)
	if v.Type == gjson.Number {
		ms, whole := schemaregistry.Scaled(v.Raw, 0)
		if ok = whole && ms.IsInt64(); ok {
			t = time.UnixMilli(ms.Int64())
		}
	}
	stamp := timestamppb.New(t)
	if !ok || !stamp.IsValid() {
		return fmt.Errorf("%.60s is not a time in the years 1 to 9999: give text such as 2025-04-03T14:00:00Z, or whole milliseconds since 1970", v.Raw)
	}
	m.Set(field(m, "seconds"), protoreflect.ValueOfInt64(stamp.GetSeconds()))
	m.Set(field(m, "nanos"), protoreflect.ValueOfInt32(stamp.GetNanos()))
	return nil
}

// dynamic fills a google.protobuf.Value.
func (w *writer) dynamic(m protoreflect.Message, v gjson.Result, at schemaregistry.Pointer, depth int) error {
	switch {
	case v.IsObject():
		return w.field(m, field(m, "struct_value"), v, at, depth)
	case v.IsArray():
		return w.field(m, field(m, "list_value"), v, at, depth)
	case (v.Str == "NaN" || v.Str == "Infinity" || v.Str == "-Infinity") && w.marks[string(at)].Str == doubleBranch:
		f, err := strconv.ParseFloat(v.Str, 64)
		m.Set(field(m, "number_value"), usualNaN(protoreflect.ValueOfFloat64(f)))
		return err
	}
	return unmarshal([]byte(v.Raw), m)
}

// packed fills an Any, from either form that the reader gives.
func (w *writer) packed(m protoreflect.Message, v gjson.Result, at schemaregistry.Pointer, depth int) error {
	members, repeats := map[string]gjson.Result{}, false
	for name, member := range v.ForEach {
		repeats = repeats || members[name.Str].Exists()
		members[name.Str] = member
	}
	url := members[typeMember]
	switch {
	case !v.IsObject() || repeats:
		return fmt.Errorf("%.60s is not an object that has each name once, as an Any must be", v.Raw)
	case len(members) == 0 || members["type_url"].Exists() && (!url.Exists() || members["type_url"].Str == url.Str):
		return setPacked(m, members)
	case url.Type != gjson.String:
		return errors.New(`an Any needs the URL of its type as "@type"`)
	}
	kind := packedType(url.Str, w.types)
	if kind == nil {
		return fmt.Errorf("an Any holds a %.100s, which the schema does not have: declare or import it there", url.Str)
	}
	var err error
	inner := dynamicpb.NewMessage(kind)
	if !underValue(kind) {
		err = w.fields(inner, v, true, at[len(at):], depth+1)
	} else if len(members) == 2 && members[valueMember].Exists() {
		err = w.message(inner, nil, members[valueMember], at.Name(valueMember), depth+1)
	} else {
		err = fmt.Errorf("an Any that holds a %s must have just %q and %q", kind.FullName(), typeMember, valueMember)
	}
	if err != nil {
		return err
	}
	data, err := proto.MarshalOptions{Deterministic: true}.Marshal(inner)
	m.Set(field(m, "type_url"), protoreflect.ValueOfString(url.Str))
	m.Set(field(m, "value"), protoreflect.ValueOfBytes(data))
	return err
}

// setPacked fills an Any from its own two fields.
func setPacked(m protoreflect.Message, members map[string]gjson.Result) error {
	for name, member := range members {
		if member.Type != gjson.String || name != typeMember && name != "type_url" && name != valueMember {
			return errors.New("an Any with a type_url must have that as text, its value in base64, and nothing else")
		}
	}
	data, err := base64.StdEncoding.DecodeString(members[valueMember].Str)
	if err != nil {
		return fmt.Errorf("the value of an Any with a type_url is not base64: %w", err)
	}
	m.Set(field(m, "type_url"), protoreflect.ValueOfString(members["type_url"].Str))
	m.Set(field(m, "value"), protoreflect.ValueOfBytes(data))
	return nil
}

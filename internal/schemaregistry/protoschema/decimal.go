package protoschema

import (
	"fmt"
	"math/big"
	"strconv"

	"github.com/tidwall/gjson"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/levada-streams/levada/internal/schemaregistry"
)

// setDecimal writes a number with the places that it has. Where its field f states a scale or a precision,
// as Kafka Connect's do and as its readers insist, it has those.
func setDecimal(m protoreflect.Message, f protoreflect.FieldDescriptor, v gjson.Result) error {
	d, ok := schemaregistry.ParseNumber(v.Raw)
	if !ok {
		return fmt.Errorf("%.60s is not a number of at most %d digits, as a decimal must be", v.Raw, schemaregistry.MaxDigits)
	}
	scale, stated := param(f, "scale")
	if !stated {
		scale = max(0, -int(d.Exponent))
	}
	n, ok := schemaregistry.Scaled(v.Raw, scale)
	if !ok {
		return fmt.Errorf("%.60s does not fit a decimal with %d digits after the point: round it first", v.Raw, scale)
	}
	digits := len(new(big.Int).Abs(n).String())
	precision, stated := param(f, "precision")
	if !stated || precision <= 0 {
		precision = digits
	} else if digits > precision {
		return fmt.Errorf("%.60s does not fit a decimal of %d digits with %d after the point", v.Raw, precision, scale)
	}
	m.Set(field(m, "value"), protoreflect.ValueOfBytes(schemaregistry.TwosComplement(n, 0)))
	m.Set(field(m, "precision"), protoreflect.ValueOfUint32(uint32(precision)))
	m.Set(field(m, "scale"), protoreflect.ValueOfInt32(int32(scale)))
	return nil
}

// param finds a number among the params of a field's option confluent.field_meta. f may be nil.
func param(f protoreflect.FieldDescriptor, name string) (n int, ok bool) {
	if f == nil {
		return 0, false
	}
	for option, meta := range f.Options().ProtoReflect().Range {
		if option.FullName() != "confluent.field_meta" || option.Message() == nil || option.IsList() {
			continue
		}
		params := field(meta.Message(), "params")
		if params != nil && params.IsMap() && params.MapKey().Kind() == protoreflect.StringKind {
			text := meta.Message().Get(params).Map().Get(protoreflect.ValueOfString(name).MapKey())
			n, err := strconv.Atoi(text.String())
			return n, err == nil
		}
	}
	return 0, false
}

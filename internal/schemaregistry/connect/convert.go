package connect

import (
	"encoding/base64"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/levada-streams/levada/internal/lang/jsontype"
	"github.com/levada-streams/levada/internal/lang/jsonval"
	"github.com/levada-streams/levada/internal/schemaregistry"
)

// Zoneless says how a timestamp that has no zone is spelled.
type Zoneless bool

// It is taken to be in UTC and says so, or it stays without a zone.
const AsUTC, AsLocal Zoneless = false, true

// A conversion passes on a value that is converted already, as one with a logical type of Avro's is.
type conversion func(dst []byte, v gjson.Result, scale int, z Zoneless) ([]byte, error)

// The names under which Protobuf's converter writes a date, and a decimal of any scale.
const (
	ProtobufDate  = "google.type.Date"
	VariableScale = "io.debezium.data.VariableScaleDecimal"
)

const millis, micros, nanos = "2006-01-02T15:04:05.000", "2006-01-02T15:04:05.000000", "2006-01-02T15:04:05.000000000"

// logical is a type that needs converting.
type logical struct {
	convert conversion
	gives   jsontype.Kinds
}

var logicals = map[string]*logical{
	"org.apache.kafka.connect.data.Decimal":   {decimal, jsontype.Number},
	"org.apache.kafka.connect.data.Date":      {date, jsontype.Text},
	"org.apache.kafka.connect.data.Timestamp": {timestamp(millis, time.UnixMilli), jsontype.Text},
	"io.debezium.time.Date":                   {date, jsontype.Text},
	"io.debezium.time.Timestamp":              {timestamp(millis, time.UnixMilli), jsontype.Text},
	"io.debezium.time.MicroTimestamp":         {timestamp(micros, time.UnixMicro), jsontype.Text},
	"io.debezium.time.NanoTimestamp":          {timestamp(nanos, func(n int64) time.Time { return time.Unix(0, n) }), jsontype.Text},
	VariableScale:                             {decimal, jsontype.Number},
	ProtobufDate:                              {date, jsontype.Text},
}

// Convert returns a value of type t with its logical types spelled out.
func (t *Type) Convert(v jsonval.Value, z Zoneless) (jsonval.Value, error) {
	if t == nil || t == Unstated || v == jsonval.Null {
		return v, nil
	}
	out, err := t.append(make([]byte, 0, len(v)+64), gjson.Parse(string(v)), z)
	return jsonval.Value(out), err
}

func (t *Type) append(dst []byte, v gjson.Result, z Zoneless) (_ []byte, err error) {
	switch {
	case t == nil:
	case t.logical != nil:
		return t.logical.convert(dst, v, t.scale, z)
	case t.items != nil && v.IsArray():
		dst = append(dst, '[')
		v.ForEach(func(_, item gjson.Result) bool {
			dst, err = t.items.append(schemaregistry.AppendComma(dst), item, z)
			return err == nil
		})
		return append(dst, ']'), err
	case v.IsObject():
		dst = append(dst, '{')
		v.ForEach(func(name, field gjson.Result) bool {
			dst = append(append(schemaregistry.AppendComma(dst), name.Raw...), ':')
			if dst, err = t.fields[name.Str].append(dst, field, z); err != nil {
				err = schemaregistry.InField(name.Str, err)
			}
			return err == nil
		})
		return append(dst, '}'), err
	}
	return append(dst, v.Raw...), nil
}

func decimal(dst []byte, v gjson.Result, scale int, _ Zoneless) ([]byte, error) {
	if v.IsObject() {
		v, scale = v.Get("value"), int(v.Get("scale").Int())
	} else if v.Type != gjson.String {
		return append(dst, v.Raw...), nil
	}
	unscaled, err := base64.StdEncoding.DecodeString(v.Str)
	if err != nil || len(unscaled) == 0 {
		return dst, fmt.Errorf("%.60s is not a decimal's bytes in base64", v.Raw)
	}
	return schemaregistry.AppendDecimal(dst, unscaled, scale)
}

func date(dst []byte, v gjson.Result, _ int, _ Zoneless) ([]byte, error) {
	if v.IsObject() {
		return fmt.Appendf(dst, `"%04d-%02d-%02d"`, v.Get("year").Int(), v.Get("month").Int(), v.Get("day").Int()), nil
	} else if v.Type != gjson.Number {
		return append(dst, v.Raw...), nil
	}
	days, err := strconv.ParseInt(v.Raw, 10, 64)
	if err != nil || days > math.MaxInt32 || days < math.MinInt32 {
		return dst, fmt.Errorf("%.60s is not a number of days", v.Raw)
	}
	return schemaregistry.AppendTime(dst, time.Unix(days*24*3600, 0), time.DateOnly), nil
}

func timestamp(local string, timeOf func(int64) time.Time) conversion {
	inUTC := local + "Z"
	return func(dst []byte, v gjson.Result, _ int, z Zoneless) ([]byte, error) {
		if text, zoned := strings.CutSuffix(v.Raw, `Z"`); zoned && z == AsLocal {
			return append(append(dst, text...), '"'), nil
		} else if v.Type != gjson.Number {
			return append(dst, v.Raw...), nil
		}
		n, err := strconv.ParseInt(v.Raw, 10, 64)
		if err != nil {
			return dst, fmt.Errorf("%.60s is not a whole number of 64 bits, as a timestamp must be", v.Raw)
		}
		if z == AsLocal {
			return schemaregistry.AppendTime(dst, timeOf(n), local), nil
		}
		return schemaregistry.AppendTime(dst, timeOf(n), inUTC), nil
	}
}

package parquet

import (
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	pq "github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/format"

	"github.com/levada-streams/levada/internal/lang/jsonval"
)

// writer appends a value that is not null as JSON.
type writer func(dst []byte, v pq.Value) ([]byte, error)

// maxScale is the most digits that an expression's numbers have.
const maxScale = 400

// writerOf returns nil if a column's meaning does not fit how it is stored.
func writerOf(e *format.SchemaElement) (_ writer, isBytes bool) {
	stored := e.Type.V
	only := func(w writer, types ...format.Type) (writer, bool) {
		if !slices.Contains(types, stored) {
			return nil, false
		}
		return w, false
	}
	sized := func(w writer, length int32) (writer, bool) {
		if e.TypeLength.V != length {
			return nil, false
		}
		return only(w, format.FixedLenByteArray)
	}
	switch t := meaningOf(e).(type) {
	case *format.NullType:
		return func(dst []byte, _ pq.Value) ([]byte, error) { return append(dst, jsonval.Null...), nil }, false
	case *format.StringType, *format.EnumType:
		return only(appendText, format.ByteArray)
	case *format.JsonType:
		return only(appendJSON, format.ByteArray)
	case *format.UUIDType:
		return sized(appendUUID, 16)
	case *format.Float16Type:
		return sized(appendHalf, 2)
	case *format.DecimalType:
		if t.Scale < 0 || t.Scale > maxScale {
			return nil, false
		}
		return only(decimalWriter(int(t.Scale)), format.Int32, format.Int64, format.ByteArray, format.FixedLenByteArray)
	case *format.DateType:
		return only(appendDate, format.Int32)
	case *format.TimeType:
		return only(timeWriter("15:04:05", t.Unit, false), format.Int32, format.Int64)
	case *format.TimestampType:
		return only(timeWriter(dateAndClock, t.Unit, t.IsAdjustedToUTC), format.Int64)
	case *format.IntType:
		if !t.IsSigned {
			return only(appendUnsigned, format.Int32, format.Int64)
		}
	}
	switch {
	case e.ConvertedType.Valid && e.ConvertedType.V == deprecated.Interval:
		return sized(appendInterval, 12)
	case stored == format.ByteArray, stored == format.FixedLenByteArray:
		return appendBase64, true
	}
	return only(appendPlain, format.Boolean, format.Int32, format.Int64, format.Int96, format.Float, format.Double)
}

// meaningOf returns a column's logical type, which older writers state in another way.
func meaningOf(e *format.SchemaElement) any {
	old, hasOld := e.ConvertedType.Get()
	if e.LogicalType.Value != nil || !hasOld {
		return e.LogicalType.Value
	}
	millis, micros := pq.Millisecond.TimeUnit(), pq.Microsecond.TimeUnit()
	switch old {
	case deprecated.UTF8, deprecated.Enum:
		return &format.StringType{}
	case deprecated.Json:
		return &format.JsonType{}
	case deprecated.Decimal:
		return &format.DecimalType{Scale: e.Scale.V}
	case deprecated.Date:
		return &format.DateType{}
	case deprecated.TimeMillis:
		return &format.TimeType{Unit: millis}
	case deprecated.TimeMicros:
		return &format.TimeType{Unit: micros}
	case deprecated.TimestampMillis:
		return &format.TimestampType{IsAdjustedToUTC: true, Unit: millis}
	case deprecated.TimestampMicros:
		return &format.TimestampType{IsAdjustedToUTC: true, Unit: micros}
	case deprecated.Uint8, deprecated.Uint16, deprecated.Uint32, deprecated.Uint64:
		return &format.IntType{}
	default:
		return nil
	}
}

func integer(v pq.Value) int64 {
	if v.Kind() == pq.Int32 {
		return int64(v.Int32())
	}
	return v.Int64()
}

func appendPlain(dst []byte, v pq.Value) ([]byte, error) {
	switch v.Kind() {
	case pq.Boolean:
		return strconv.AppendBool(dst, v.Boolean()), nil
	case pq.Float:
		return appendSingle(dst, v.Float())
	case pq.Double:
		return appendFloat(dst, v.Double())
	case pq.Int96: // the nanoseconds of a day, and its Julian number
		const julian1970 = 2440588
		parts := v.Int96()
		at := time.Unix((int64(int32(parts[2]))-julian1970)*secondsInDay, int64(parts[1])<<32|int64(parts[0]))
		return appendTime(dst, at, dateAndClock+".000000000Z"), nil
	default:
		return strconv.AppendInt(dst, integer(v), 10), nil
	}
}

func appendUnsigned(dst []byte, v pq.Value) ([]byte, error) {
	if v.Kind() == pq.Int32 {
		return strconv.AppendUint(dst, uint64(v.Uint32()), 10), nil
	}
	return strconv.AppendUint(dst, v.Uint64(), 10), nil
}

// appendFloat writes NaN and the infinities as text, as Avro's reader does.
func appendFloat(dst []byte, f float64) ([]byte, error) {
	switch {
	case math.IsNaN(f):
		return append(dst, `"NaN"`...), nil
	case math.IsInf(f, 1):
		return append(dst, `"Infinity"`...), nil
	case math.IsInf(f, -1):
		return append(dst, `"-Infinity"`...), nil
	}
	return jsonval.AppendFloat(dst, f)
}

// appendSingle goes by way of the shortest digits, so that 0.1 does not become 0.10000000149011612.
func appendSingle(dst []byte, f float32) ([]byte, error) {
	meant, _ := strconv.ParseFloat(strconv.FormatFloat(float64(f), 'g', -1, 32), 64)
	return appendFloat(dst, meant)
}

func appendHalf(dst []byte, v pq.Value) ([]byte, error) {
	bits := binary.LittleEndian.Uint16(v.ByteArray())
	exponent, fraction := int(bits>>10&31), float64(bits&1023)
	f := math.Ldexp(1024+fraction, exponent-25)
	switch {
	case exponent == 0:
		f = math.Ldexp(fraction, -24)
	case exponent == 31 && fraction == 0:
		f = math.Inf(1)
	case exponent == 31:
		f = math.NaN()
	}
	if bits>>15 == 1 {
		f = -f
	}
	return appendFloat(dst, f)
}

func decimalWriter(scale int) writer {
	var units, span big.Int
	var digits []byte
	return func(dst []byte, v pq.Value) ([]byte, error) {
		if v.Kind() == pq.Int32 || v.Kind() == pq.Int64 {
			units.SetInt64(integer(v))
		} else if b := v.ByteArray(); units.SetBytes(b).Bit(max(0, 8*len(b)-1)) == 1 { // two's complement
			units.Sub(&units, span.Lsh(span.SetInt64(1), uint(8*len(b))))
		}
		if units.Sign() < 0 {
			dst = append(dst, '-')
		}
		digits = units.Abs(&units).Append(digits[:0], 10)
		whole := len(digits) - scale
		switch {
		case scale == 0:
			return append(dst, digits...), nil
		case whole > 0:
			return append(append(append(dst, digits[:whole]...), '.'), digits[whole:]...), nil
		}
		return append(append(append(dst, "0."...), strings.Repeat("0", -whole)...), digits...), nil
	}
}

const (
	dateAndClock = "2006-01-02T15:04:05"
	secondsInDay = 24 * 60 * 60
)

func appendTime(dst []byte, at time.Time, layout string) []byte {
	return append(at.UTC().AppendFormat(append(dst, '"'), layout), '"')
}

func appendDate(dst []byte, v pq.Value) ([]byte, error) {
	return appendTime(dst, time.Unix(integer(v)*secondsInDay, 0), time.DateOnly), nil
}

// timeWriter writes all of a unit's digits, so that the times of a column sort as their text does.
func timeWriter(layout string, unit format.TimeUnit, inUTC bool) writer {
	var since1970 func(int64) time.Time
	switch unit.Value.(type) {
	case *format.MilliSeconds:
		layout, since1970 = layout+".000", time.UnixMilli
	case *format.MicroSeconds:
		layout, since1970 = layout+".000000", time.UnixMicro
	case *format.NanoSeconds:
		layout, since1970 = layout+".000000000", func(n int64) time.Time { return time.Unix(0, n) }
	default:
		return nil
	}
	if inUTC {
		layout += "Z"
	}
	return func(dst []byte, v pq.Value) ([]byte, error) {
		return appendTime(dst, since1970(integer(v)), layout), nil
	}
}

func appendInterval(dst []byte, v pq.Value) ([]byte, error) {
	part := func(i int) uint32 { return binary.LittleEndian.Uint32(v.ByteArray()[4*i:]) }
	return fmt.Appendf(dst, `{"months":%d,"days":%d,"milliseconds":%d}`, part(0), part(1), part(2)), nil
}

func appendText(dst []byte, v pq.Value) ([]byte, error) {
	if !utf8.Valid(v.ByteArray()) {
		return dst, fmt.Errorf("%.40q is not UTF-8, as text must be", v.ByteArray())
	}
	return jsonval.AppendQuote(dst, string(v.ByteArray())), nil
}

func appendJSON(dst []byte, v pq.Value) ([]byte, error) {
	value, err := jsonval.Parse(v.ByteArray())
	return append(dst, value.Compact()...), err
}

func appendUUID(dst []byte, v pq.Value) ([]byte, error) {
	b := v.ByteArray()
	return fmt.Appendf(dst, `"%x-%x-%x-%x-%x"`, b[:4], b[4:6], b[6:8], b[8:10], b[10:]), nil
}

func appendBase64(dst []byte, v pq.Value) ([]byte, error) {
	return append(base64.StdEncoding.AppendEncode(append(dst, '"'), v.ByteArray()), '"'), nil
}

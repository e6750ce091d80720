package scalar

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"reflect"
	"time"

	"github.com/levada-streams/levada/internal/lang/jsonval"
	"github.com/levada-streams/levada/internal/lang/userfunc"
)

var (
	// goTypes has the Go types that their kind does not describe.
	goTypes = map[reflect.Type]Type{reflect.TypeFor[time.Time](): Timestamptz, reflect.TypeFor[time.Duration](): Interval, reflect.TypeFor[[]byte](): Bytea}
	goKinds = map[reflect.Kind]Type{
		reflect.Bool: Boolean, reflect.String: Text, reflect.Float32: Real, reflect.Float64: Double,
		reflect.Int: Bigint, reflect.Int8: Integer, reflect.Int16: Integer, reflect.Int32: Integer, reflect.Int64: Bigint,
		reflect.Uint: Numeric, reflect.Uint8: Integer, reflect.Uint16: Integer, reflect.Uint32: Bigint, reflect.Uint64: Numeric,
	}
)

// typeFor returns the type that stands for one of Go's. That is jsonb if no other does.
func typeFor(t reflect.Type) Type {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	switch {
	case goTypes[t] != Unknown:
		return goTypes[t]
	case t == reflect.TypeFor[json.Number]():
		return Numeric
	case userfunc.HasOwnForm(t):
	case goKinds[t.Kind()] != Unknown:
		return goKinds[t.Kind()]
	case t.Kind() == reflect.Slice && goKinds[t.Elem().Kind()] != Unknown && t.Elem().Kind() != reflect.Uint8 && typeFor(t.Elem()) != Interval:
		return typeFor(t.Elem()).ArrayOf()
	}
	return JSONB
}

// callUser returns a call of a user's function. A parameter that stands for jsonb takes any type, as to_jsonb would give it,
// and reads a bare literal as JSON.
func callUser(f *userfunc.Func, args []*Expr) (*Expr, error) {
	if err := f.CheckCount(len(args)); err != nil {
		return nil, err
	}
	for i, arg := range args {
		if t := typeFor(f.Parameter(i)); t != JSONB || arg.Type == Unknown {
			var err error
			if args[i], err = Coerce(arg, t); err != nil {
				return nil, fmt.Errorf("argument %d of %s: %w", i+1, f.Name, err)
			}
		}
	}
	result := typeFor(f.Result())
	b := withNulls(func(values []Value) (_ Value, err error) {
		in := make([]jsonval.Value, len(values))
		for i, v := range values {
			if in[i], err = toGo(args[i].Type, v); err != nil {
				return Value{}, fmt.Errorf("argument %d of %s: %w", i+1, f.Name, err)
			}
		}
		out, err := f.Call(in)
		if err != nil {
			return Value{}, err
		}
		return fromGo(result, out)
	})
	b.foreign = true
	return apply(f.Name, result, b, args...), nil
}

// toGo spells a value as package userfunc reads it.
func toGo(t Type, v Value) (jsonval.Value, error) {
	switch months, days, micros := v.Interval(); {
	case v.IsNull():
	case t == Bytea:
		return jsonval.Quote(base64.StdEncoding.EncodeToString([]byte(v.s))), nil
	case t == Interval && months != 0:
		return "", fmt.Errorf("%s has months, which have no fixed length", t.Format(v))
	case t == Interval:
		days, micros = days+micros/day, micros%day
		if whole, exact := multiply(days, day); exact {
			return jsonval.Quote(fmt.Sprint(whole+micros, "us")), nil
		}
		return "", errInterval
	}
	return jsonval.Value(Output.Append(nil, t, v)), nil
}

func fromGo(t Type, result any) (Value, error) {
	var json jsonval.Value
	switch x := result.(type) {
	case jsonval.Value:
		json = x
	case time.Time:
		json = jsonval.Quote(x.UTC().Format(time.RFC3339Nano))
	case time.Duration:
		json = jsonval.Quote(Interval.Format(Int(x.Round(time.Microsecond).Microseconds())))
	}
	return t.Read(json)
}

package userfunc

import (
	"bytes"
	"encoding/json"
	"errors"
	"reflect"
	"strings"
	"time"

	"github.com/levada-streams/levada/internal/lang/decimal"
	"github.com/levada-streams/levada/internal/lang/jsonval"
)

func canBeNil(t reflect.Type) bool {
	kind := t.Kind()
	return kind == reflect.Pointer || kind == reflect.Interface || kind == reflect.Slice || kind == reflect.Map
}

// toGo returns an argument as a t. Null gives the zero value.
func toGo(v jsonval.Value, t reflect.Type) (reflect.Value, error) {
	if v == jsonval.Null {
		return reflect.Zero(t), nil
	}
	if t.Kind() == reflect.Pointer {
		inner, err := toGo(v, t.Elem())
		pointer := reflect.New(t.Elem())
		pointer.Elem().Set(inner)
		return pointer, err
	}
	target := reflect.New(t)
	var err error
	switch to := target.Interface().(type) {
	case *string:
		if *to = strings.Clone(v.Text()); v.Kind() != jsonval.KindText {
			err = errors.New("string() makes text of it")
		}
	case *time.Time:
		*to, err = toTime(v)
	case *time.Duration:
		if *to, err = time.ParseDuration(v.Text()); err != nil {
			err = errors.New(`give a length of time with its unit, such as "90s"`)
		}
	default:
		if err = unmarshal(v, target); err == nil {
			err = checkFilled(v, t)
		}
	}
	return target.Elem(), err
}

// toTime never gives the machine's own zone, in which each node could get another answer.
func toTime(v jsonval.Value) (time.Time, error) {
	if n, err := decimal.Parse(string(v)); err == nil {
		if ms, whole := n.Int64(); whole {
			return time.UnixMilli(ms).UTC(), nil
		}
	} else if t, err := time.ParseInLocation(time.RFC3339, v.Text(), time.UTC); err == nil {
		return t, nil
	}
	return time.Time{}, errors.New(`give whole milliseconds since 1970, text such as "2026-03-02T09:00:00Z", or the result of date()`)
}

// unmarshal refuses a number that an integer cannot hold exactly, and gives an interface a json.Number.
func unmarshal(v jsonval.Value, target reflect.Value) error {
	decode := func(v jsonval.Value) error {
		d := json.NewDecoder(strings.NewReader(string(v)))
		d.UseNumber()
		return d.Decode(target.Interface())
	}
	err := decode(v)
	if errors.As(err, new(*json.UnmarshalTypeError)) {
		// encoding/json takes 5.0 and 5e0 for fractions. Their canonical form is 5.
		if plain, failed := v.Canonical(); failed == nil {
			target.Elem().SetZero()
			err = decode(plain)
		}
	}
	return err
}

// fromGo returns a result in one of the forms that Call lists.
func fromGo(result reflect.Value) (any, error) {
	for result.Kind() == reflect.Pointer || result.Kind() == reflect.Interface {
		if result = result.Elem(); !result.IsValid() {
			return nil, nil
		}
	}
	switch x := result.Interface().(type) {
	case time.Time, time.Duration:
		return x, nil
	}
	// Go code makes no difference between a nil slice or map and an empty one, so an expression must not either.
	if t := result.Type(); canBeNil(t) && result.IsNil() && !HasOwnForm(t) {
		if t.Kind() == reflect.Map {
			result = reflect.MakeMap(t)
		} else {
			result = reflect.MakeSlice(t, 0, 0)
		}
	}
	addressed := reflect.New(result.Type()) // its MarshalJSON may take a pointer
	addressed.Elem().Set(result)
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(addressed.Interface()); err != nil {
		return nil, err
	} else if text.Len() > jsonval.MaxSize {
		return nil, jsonval.ErrTooLarge
	}
	v, err := jsonval.Parse(text.Bytes())
	if err != nil || v == jsonval.Null {
		return nil, err
	}
	return v, nil
}

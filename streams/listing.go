package streams

import (
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"reflect"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/query"
	"github.com/levada-streams/levada/serde"
)

func init() {
	graph.ListOnly = func(topology any, tables map[string]any) {
		t, _ := topology.(*Topology)
		t.graph.Listings = nil
		for name, typed := range tables {
			listed := typed.(interface{ erased() *table }).erased()
			listed.rows.list(t, name, codecFor(t, listed.flow.value))
		}
	}
}

// list makes the rows known by name, which is how HTTP finds them.
func (r rows) list(t *Topology, name string, values *codec) {
	if t.graph.Listings == nil {
		t.graph.Listings = map[string]graph.Listing{}
	}
	shown := formOf(values)
	t.graph.Listings[name] = graph.Listing{
		Store: r.store, Windowed: r.windows != nil, Key: r.text.parse, ShowKey: r.text.show,
		Show: func(row query.Row) (key, value json.RawMessage, ok bool, err error) {
			read, err := r.reader()(row)
			if read.Value == nil || err != nil {
				return nil, nil, false, err
			}
			if key, err = r.text.show(row.Key); err == nil {
				value, err = shown.show(read.Value)
			}
			return key, value, err == nil, err
		},
	}
}

// keyText reads a key's bytes from text, and shows them as JSON.
type keyText struct {
	parse func(string) ([]byte, error)
	show  func([]byte) (json.RawMessage, error)
}

func keyTextOf(keys *codec) keyText {
	f := formOf(keys)
	return keyText{parse: f.parse, show: func(b []byte) (json.RawMessage, error) {
		key, err := keys.slot().decode(notNull(b))
		if err != nil {
			return nil, err
		}
		return f.show(key)
	}}
}

// form is how a type looks to someone without Go.
type form struct {
	*codec
	// opaque says that JSON would lose part of a value, so the bytes of its serde stand for it.
	opaque bool
}

func formOf(c *codec) form {
	_, lossy := c.standard()
	return form{codec: c, opaque: lossy != nil && strings.TrimSuffix(c.format, "?") != "json"}
}

// shown returns v, or a pointer to the value in it if it is a Maybe.
func (f form) shown(v ref) reflect.Value {
	if f.nullable() {
		v, _ = f.optional(v)
	}
	return reflect.ValueOf(v)
}

var anyJSON = serde.JSON[any]()

func (f form) show(v ref) (json.RawMessage, error) {
	if f.nullable() && f.absent(v) {
		return json.RawMessage("null"), nil
	}
	if !f.opaque {
		if shown, err := showJSON(f.shown(v)); err == nil && utf8.Valid(shown) {
			return shown, nil
		}
	}
	b, err := f.encode(new([]byte), v)
	if err != nil {
		return nil, err
	}
	return json.Marshal(rawBytes{b})
}

// rawBytes stands for what a JSON string cannot hold.
type rawBytes struct {
	Base64 []byte `json:"base64"`
}

// showJSON encodes the value that p points to.
func showJSON(p reflect.Value) ([]byte, error) {
	if m, ok := p.Interface().(json.Marshaler); ok {
		return m.MarshalJSON()
	}
	_, ownText := p.Interface().(encoding.TextMarshaler)
	switch v := p.Elem(); {
	case ownText:
	case v.Kind() == reflect.String && !utf8.ValidString(v.String()):
		return json.Marshal(rawBytes{[]byte(v.String())})
	case isBytes(v):
		return json.Marshal(rawBytes{notNull(v.Bytes())})
	case v.CanFloat() && (math.IsNaN(v.Float()) || math.IsInf(v.Float(), 0)):
		return json.Marshal(fmt.Sprint(v.Float()))
	}
	return anyJSON.Encode(nil, p.Interface())
}

func isBytes(v reflect.Value) bool {
	return v.Kind() == reflect.Slice && v.Type().Elem().Kind() == reflect.Uint8
}

// parse returns the bytes of the key that a text stands for.
func (f form) parse(text string) ([]byte, error) {
	if f.opaque {
		return notNull([]byte(text)), nil
	}
	key := f.new()
	if f.nullable() {
		_, ok := f.optional(key)
		*ok = true
	}
	p := f.shown(key)
	if err := setFromText(p, text); err != nil {
		if number, ok := errors.AsType[*strconv.NumError](err); ok {
			err = number.Err
		}
		return nil, fmt.Errorf("%.100q is not a key of type %v: %w", text, p.Type().Elem(), err)
	}
	return f.encode(new([]byte), key)
}

func setFromText(p reflect.Value, text string) error {
	if u, ok := p.Interface().(encoding.TextUnmarshaler); ok {
		return u.UnmarshalText([]byte(text))
	}
	switch v := p.Elem(); {
	case v.Kind() == reflect.String:
		v.SetString(text)
	case isBytes(v):
		v.SetBytes([]byte(text))
	case v.CanInt():
		n, err := strconv.ParseInt(text, 10, v.Type().Bits())
		v.SetInt(n)
		return err
	case v.CanUint():
		n, err := strconv.ParseUint(text, 10, v.Type().Bits())
		v.SetUint(n)
		return err
	case v.CanFloat():
		n, err := strconv.ParseFloat(text, v.Type().Bits())
		v.SetFloat(n)
		return err
	case !json.Valid([]byte(text)) || !utf8.ValidString(text):
		return errors.New("write it as JSON")
	default:
		d := json.NewDecoder(strings.NewReader(text))
		d.UseNumber()
		d.DisallowUnknownFields() // a misspelled field would ask for another key
		return d.Decode(p.Interface())
	}
	return nil
}

package serde

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"reflect"
	"strings"

	fastjson "github.com/goccy/go-json"
)

// jsonDecoder tries the fast library on the types for which it agrees with encoding/json.
// That has the last word on whatever the library refuses, and so words every error.
func jsonDecoder[T any]() func(data []byte) (T, error) {
	plan := planDecoding(reflect.TypeFor[T](), func() any { return new(T) })
	return func(data []byte) (zero T, _ error) {
		data, fast := plan.prepare(data)
		if fast && plan.onHeap == nil {
			// This saves allocating the T. The library reuses the memory, so no method may see it and keep its address.
			if v := zero; fastjson.UnmarshalOf(data, &v) == nil {
				return v, nil
			}
		}
		v, err := plan.decode(data, fast)
		if err != nil {
			return zero, err
		}
		return *v.(*T), nil
	}
}

// decodingPlan says how one type is decoded.
type decodingPlan struct {
	newValue    func() any
	fast, blobs bool
	// onHeap is how the fast library decodes the type, unless it may do so in its own memory.
	onHeap   func(data []byte, into any) bool
	standard func(data []byte, into any) error
}

func planDecoding(t reflect.Type, newValue func() any) *decodingPlan {
	found := survey(t)
	// The library would take "NaN" and "+1" for numbers, and round a float32 twice.
	p := &decodingPlan{newValue: newValue, fast: !found.quoted && !found.narrow, blobs: found.blobs, standard: json.Unmarshal}
	if found.dynamic {
		p.onHeap, p.standard = decodeKeepingDigits, unmarshalKeepingDigits
	} else if found.methods {
		p.onHeap = decodeOnHeap
	}
	return p
}

// prepare returns the JSON in data, and whether to try the fast library on it.
func (p *decodingPlan) prepare(data []byte) (text []byte, fast bool) {
	text = unframed(data)
	// Where a name is repeated, the library does not let a null clear a []byte.
	return text, p.fast && (!p.blobs || !bytes.Contains(text, []byte("null")))
}

// decode returns a pointer to a new value.
func (p *decodingPlan) decode(text []byte, fast bool) (any, error) {
	if fast && p.onHeap != nil {
		if v := p.newValue(); p.onHeap(text, v) {
			return v, nil
		}
	}
	v := p.newValue()
	if err := p.standard(text, v); err != nil {
		return nil, fmt.Errorf("serde: decoding JSON as %v: %w", reflect.TypeOf(v).Elem(), err)
	}
	return v, nil
}

// unframed is confluent.Unframed, whose package a program without a registry should not link: it leaves out
// the zero byte and the id that go before a record with a JSON Schema, unless a number follows, which could be Avro.
func unframed(data []byte) []byte {
	if len(data) > 5 && data[0] == 0 && int32(binary.BigEndian.Uint32(data[1:])) > 0 && strings.IndexByte(`{["tfn`, data[5]) >= 0 {
		return data[5:]
	}
	return data
}

func decodeOnHeap(data []byte, into any) bool { return fastjson.Unmarshal(data, into) == nil }

// decodeKeepingDigits does not round a number in an interface to a float64. Only the slower, streaming decoder can do that.
func decodeKeepingDigits(data []byte, into any) bool {
	d := fastjson.NewDecoder(bytes.NewReader(data))
	d.UseNumber()
	return d.Decode(into) == nil && len(bytes.Trim(data[d.InputOffset():], " \t\r\n")) == 0
}

func unmarshalKeepingDigits(data []byte, into any) error {
	if !json.Valid(data) {
		return json.Unmarshal(data, into) // for its error: a Decoder would not look past the value
	}
	d := json.NewDecoder(bytes.NewReader(data))
	d.UseNumber()
	return d.Decode(into)
}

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
	fast, standard := decodeInScratch[T], json.Unmarshal
	found := survey(reflect.TypeFor[T]())
	switch {
	case found.quoted || found.narrow:
		fast = nil // The library would take "NaN" and "+1" for numbers, and round a float32 twice.
	case found.dynamic:
		fast = decodeKeepingDigits[T]
	case found.methods:
		fast = decodeOnHeap[T]
	}
	if found.dynamic {
		standard = unmarshalKeepingDigits
	}
	return func(data []byte) (T, error) {
		data = unframed(data)
		// Where a name is repeated, the library does not let a null clear a []byte.
		if fast != nil && (!found.blobs || !bytes.Contains(data, []byte("null"))) {
			if v, ok := fast(data); ok {
				return v, nil
			}
		}
		var v, zero T
		if err := standard(data, &v); err != nil {
			return zero, fmt.Errorf("serde: decoding JSON as %v: %w", reflect.TypeFor[T](), err)
		}
		return v, nil
	}
}

// unframed is confluent.Unframed, whose package a program without a registry should not link: it leaves out
// the zero byte and the id that go before a record with a JSON Schema, unless a number follows, which could be Avro.
func unframed(data []byte) []byte {
	if len(data) > 5 && data[0] == 0 && int32(binary.BigEndian.Uint32(data[1:])) > 0 && strings.IndexByte(`{["tfn`, data[5]) >= 0 {
		return data[5:]
	}
	return data
}

// decodeInScratch saves allocating the T. The library reuses the memory, so no method may see it and keep its address.
func decodeInScratch[T any](data []byte) (v T, ok bool) {
	ok = fastjson.UnmarshalOf(data, &v) == nil
	return v, ok
}

func decodeOnHeap[T any](data []byte) (v T, ok bool) {
	ok = fastjson.Unmarshal(data, &v) == nil
	return v, ok
}

// decodeKeepingDigits does not round a number in an interface to a float64. Only the slower, streaming decoder can do that.
func decodeKeepingDigits[T any](data []byte) (v T, ok bool) {
	d := fastjson.NewDecoder(bytes.NewReader(data))
	d.UseNumber()
	ok = d.Decode(&v) == nil && len(bytes.Trim(data[d.InputOffset():], " \t\r\n")) == 0
	return v, ok
}

func unmarshalKeepingDigits(data []byte, into any) error {
	if !json.Valid(data) {
		return json.Unmarshal(data, into) // for its error: a Decoder would not look past the value
	}
	d := json.NewDecoder(bytes.NewReader(data))
	d.UseNumber()
	return d.Decode(into)
}

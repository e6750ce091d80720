package serde

import (
	"fmt"
	"reflect"
	"unsafe"
)

// Default chooses a Serde by T's underlying type.
//
// Strings, byte slices, booleans and numbers get Java's bytes, with int as a
// long. An unsigned number is as wide as its signed twin, and its format has a
// "u" in front. Every other type gets [JSON], unless JSON would lose part of
// it, such as an unexported field: then the error names that part. A field
// tagged `json:"-"` is left out on purpose, and is no loss.
func Default[T any]() (Serde[T], error) {
	t := reflect.TypeFor[T]()
	if s := forUnderlying(t); s != nil {
		// T and its underlying type have one layout and are passed alike, so their Serdes are too.
		return *(*Serde[T])(s), nil
	}
	if err := checkLossless(t); err != nil {
		return Serde[T]{}, err
	}
	return JSON[T](), nil
}

func checkLossless(t reflect.Type) error {
	if loss := survey(t).loss; loss != "" {
		return fmt.Errorf("serde: JSON would lose part of %v: %s; change the type, or give it a Serde of its own", t, loss)
	}
	return nil
}

// forUnderlying points to a Serde for t's underlying type, or is nil if that gets JSON.
// It is not generic, or a program would compile every case again for each of its types.
func forUnderlying(t reflect.Type) unsafe.Pointer {
	switch t.Kind() {
	case reflect.String:
		return unsafe.Pointer(new(String()))
	case reflect.Bool:
		return unsafe.Pointer(new(Bool()))
	case reflect.Int8:
		return unsafe.Pointer(new(oneByte[int8]("byte")))
	case reflect.Int16:
		return unsafe.Pointer(new(Int16()))
	case reflect.Int32:
		return unsafe.Pointer(new(Int32()))
	case reflect.Int64:
		return unsafe.Pointer(new(Int64()))
	case reflect.Int:
		return unsafe.Pointer(new(eightBytes[int]("long")))
	case reflect.Uint8:
		return unsafe.Pointer(new(oneByte[uint8]("ubyte")))
	case reflect.Uint16:
		return unsafe.Pointer(new(twoBytes[uint16]("ushort")))
	case reflect.Uint32:
		return unsafe.Pointer(new(fourBytes[uint32]("uint")))
	case reflect.Uint64:
		return unsafe.Pointer(new(eightBytes[uint64]("ulong")))
	case reflect.Uint:
		return unsafe.Pointer(new(eightBytes[uint]("ulong")))
	case reflect.Float32:
		return unsafe.Pointer(new(Float32()))
	case reflect.Float64:
		return unsafe.Pointer(new(Float64()))
	case reflect.Slice:
		if t.Elem().Kind() == reflect.Uint8 {
			return unsafe.Pointer(new(Bytes()))
		}
	}
	return nil
}

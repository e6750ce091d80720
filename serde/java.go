package serde

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"unsafe"
)

// String encodes a string as its own bytes. Its format is "string".
func String() Serde[string] {
	s := New("string",
		func(dst []byte, v string) ([]byte, error) { return append(dst, v...), nil },
		func(data []byte) (string, error) { return string(data), nil })
	s.funcs.View = func(v *string) []byte {
		if *v == "" {
			return []byte{}
		}
		return unsafe.Slice(unsafe.StringData(*v), len(*v))
	}
	return s
}

// Bytes copies bytes unchanged. Its format is "bytes".
func Bytes() Serde[[]byte] {
	return New("bytes",
		func(dst, v []byte) ([]byte, error) { return append(dst, v...), nil },
		func(data []byte) ([]byte, error) { return bytes.Clone(data), nil })
}

// Int16 encodes two bytes, big-endian. Its format is "short".
func Int16() Serde[int16] { return twoBytes[int16]("short") }

// Int32 encodes four bytes, big-endian. Its format is "int".
func Int32() Serde[int32] { return fourBytes[int32]("int") }

// Int64 encodes eight bytes, big-endian. Its format is "long".
func Int64() Serde[int64] { return eightBytes[int64]("long") }

// Float32 encodes four bytes of IEEE 754, big-endian. Its format is "float".
func Float32() Serde[float32] {
	return New("float",
		func(dst []byte, v float32) ([]byte, error) {
			return binary.BigEndian.AppendUint32(dst, math.Float32bits(v)), nil
		},
		func(data []byte) (float32, error) {
			if len(data) != 4 {
				return 0, wrongSize("float", 4, data)
			}
			return math.Float32frombits(binary.BigEndian.Uint32(data)), nil
		})
}

// javaNaN is the one NaN that Java writes for a double. Go's has other bits.
const javaNaN = 0x7ff8000000000000

// Float64 encodes eight bytes of IEEE 754, big-endian. Its format is "double".
func Float64() Serde[float64] {
	return New("double",
		func(dst []byte, v float64) ([]byte, error) {
			if math.IsNaN(v) {
				return binary.BigEndian.AppendUint64(dst, javaNaN), nil
			}
			return binary.BigEndian.AppendUint64(dst, math.Float64bits(v)), nil
		},
		func(data []byte) (float64, error) {
			if len(data) != 8 {
				return 0, wrongSize("double", 8, data)
			}
			return math.Float64frombits(binary.BigEndian.Uint64(data)), nil
		})
}

// Bool encodes one byte, 1 or 0. Its format is "boolean".
func Bool() Serde[bool] {
	return New("boolean",
		func(dst []byte, v bool) ([]byte, error) {
			if v {
				return append(dst, 1), nil
			}
			return append(dst, 0), nil
		},
		func(data []byte) (bool, error) {
			if len(data) != 1 {
				return false, wrongSize("boolean", 1, data)
			}
			if data[0] > 1 {
				return false, fmt.Errorf("serde: a boolean is the byte 0 or 1, not %d: was it written in another format?", data[0])
			}
			return data[0] == 1, nil
		})
}

func oneByte[T int8 | uint8](format string) Serde[T] {
	return New(format,
		func(dst []byte, v T) ([]byte, error) { return append(dst, byte(v)), nil },
		func(data []byte) (T, error) {
			if len(data) != 1 {
				return 0, wrongSize(format, 1, data)
			}
			return T(data[0]), nil
		})
}

func twoBytes[T int16 | uint16](format string) Serde[T] {
	return New(format,
		func(dst []byte, v T) ([]byte, error) { return binary.BigEndian.AppendUint16(dst, uint16(v)), nil },
		func(data []byte) (T, error) {
			if len(data) != 2 {
				return 0, wrongSize(format, 2, data)
			}
			return T(binary.BigEndian.Uint16(data)), nil
		})
}

func fourBytes[T int32 | uint32](format string) Serde[T] {
	return New(format,
		func(dst []byte, v T) ([]byte, error) { return binary.BigEndian.AppendUint32(dst, uint32(v)), nil },
		func(data []byte) (T, error) {
			if len(data) != 4 {
				return 0, wrongSize(format, 4, data)
			}
			return T(binary.BigEndian.Uint32(data)), nil
		})
}

func eightBytes[T int64 | uint64 | int | uint](format string) Serde[T] {
	return New(format,
		func(dst []byte, v T) ([]byte, error) { return binary.BigEndian.AppendUint64(dst, uint64(v)), nil },
		func(data []byte) (T, error) {
			if len(data) != 8 {
				return 0, wrongSize(format, 8, data)
			}
			bits := binary.BigEndian.Uint64(data)
			if uint64(T(bits)) != bits {
				return 0, fmt.Errorf("serde: the %s %#x overflows %T on this machine: use a 64-bit type", format, bits, T(0))
			}
			return T(bits), nil
		})
}

func wrongSize(format string, size int, data []byte) error {
	return fmt.Errorf("serde: %q takes %d bytes, not %d: was it written in another format?", format, size, len(data))
}

// Package direct gives operators the functions inside a Serde. Going through its methods would copy each value twice more.
package direct

// Funcs are the functions of one Serde. Any may be nil.
type Funcs[T any] struct {
	Encode func(dst []byte, v T) ([]byte, error)
	Decode func(data []byte) (T, error)
	// These do the same to a value where it lies. DecodeInto overwrites all of it, even if it fails.
	EncodeFrom func(dst []byte, v *T) ([]byte, error)
	DecodeInto func(v *T, data []byte) error
	// Lend is DecodeInto, but the value may point into data.
	Lend func(v *T, data []byte) error
	// View returns the bytes that Encode would append, without a copy, or nil for a value that is absent. They must not be changed.
	View func(v *T) []byte
}

// Of returns the *Funcs[T] of a Serde[T], which is nil for the zero one. Package serde sets it.
var Of func(serde any) any

// Unnamed is the format of a Serde that was given none.
const Unnamed = "custom"

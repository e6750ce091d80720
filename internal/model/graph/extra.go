package graph

import (
	"encoding/binary"
	"errors"
)

// Extra is what a few records carry for the steps after them, through repartitions too. It is never changed once made.
type Extra struct {
	// Input is the record's value as it reached a step that has no use for all of it, in case that step has to park it.
	Input []byte

	// Result identifies the result, of a window or an outer join, that the record was made from. It is nil for any other record.
	Result []byte
	// Start and End bound the times that any version of that result has.
	Start, End int64
	// Turn is the same for a version and for the retraction of the one before it, and differs from turn to turn.
	Turn uint64
	// Replaces says that an earlier version was emitted.
	Replaces bool
	// Retracts says that the record is an earlier version, to be taken back.
	Retracts bool

	// Last marks a window's result that nothing can correct, and that so needs none of the above. It stays in its task.
	Last bool
}

// Parkable is a value that wraps or stands for a step's input, and gives that if it is to be parked.
type Parkable interface{ Input() ParkedValue }

// ParkedValue is the value of a parked record.
type ParkedValue []byte

// Replaceable is a value that can take itself out of an aggregate, and put its successor, if there is one, in.
// If it reports false, the aggregate is worked out again from all that it has taken in. It may change sum either way.
type Replaceable[V, A any] interface {
	Replace(sum A, with *V, _ Replacing) (A, bool)
}

// Replacing keeps a user's type from being Replaceable by chance.
type Replacing struct{}

// Reusable is an aggregate that can read its stored form into the memory that it has. Nothing that gets an update of it keeps a part.
type Reusable interface {
	Reuse(stored []byte, _ Reusing) error
}

// Reusing keeps a user's type from being Reusable by chance.
type Reusing struct{}

// Touchable is an aggregate that points to memory which an update will need. Touch reads that, and returns a sum of what it read.
type Touchable interface{ Touch(Touching) int64 }

// Touching keeps a user's type from being Touchable by chance.
type Touching struct{}

// Retraction reports whether a record only takes an earlier one back. e may be nil.
func (e *Extra) Retraction() bool { return e != nil && e.Retracts }

// Part returns the Extra of the i-th of several records that are made from one. e may be nil.
func (e *Extra) Part(i int) *Extra {
	if e == nil || e.Result == nil {
		return e
	}
	part := *e
	part.Result = binary.AppendUvarint(e.Result[:len(e.Result):len(e.Result)], uint64(i))
	return &part
}

const (
	hasInput = 1 << iota
	hasResult
	replaces
	retracts
)

// Append appends the stored form of e.
func (e *Extra) Append(dst []byte) []byte {
	var flags byte
	for i, set := range [...]bool{e.Input != nil, e.Result != nil, e.Replaces, e.Retracts} {
		if set {
			flags |= 1 << i
		}
	}
	if dst = append(dst, flags); e.Result != nil {
		for _, n := range [...]uint64{uint64(e.Start), uint64(e.End - e.Start), e.Turn, uint64(len(e.Result))} {
			dst = binary.AppendUvarint(dst, n)
		}
		dst = append(dst, e.Result...)
	}
	return append(dst, e.Input...)
}

var errExtra = errors.New("what the record carries beside its value is cut short")

// ParseExtra reads what Append wrote, and gives nil for no bytes. The result points into data.
func ParseExtra(data []byte) (*Extra, error) {
	if len(data) == 0 {
		return nil, nil
	}
	flags, data := data[0], data[1:]
	e := &Extra{Replaces: flags&replaces != 0, Retracts: flags&retracts != 0}
	if flags&hasResult != 0 {
		var numbers [4]uint64
		for i := range numbers {
			var size int
			if numbers[i], size = binary.Uvarint(data); size <= 0 {
				return nil, errExtra
			}
			data = data[size:]
		}
		if numbers[3] > uint64(len(data)) {
			return nil, errExtra
		}
		e.Start, e.End, e.Turn = int64(numbers[0]), int64(numbers[0]+numbers[1]), numbers[2]
		e.Result, data = data[:numbers[3]], data[numbers[3]:]
	}
	if flags&hasInput != 0 {
		e.Input = data
	}
	return e, nil
}

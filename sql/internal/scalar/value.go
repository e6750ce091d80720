package scalar

import "math"

// Value is a value of a type that its holder knows. The zero Value is null. It fits four registers, and only text
// that is built, an array, or a numeric of more than 18 digits is allocated.
type Value struct {
	// n is an integer, a float's bits, a numeric's digits, or microseconds: since 1970 for a date or a timestamp.
	n int64
	// s is text, bytes, a uuid's text, JSON, an array in stored form, or the digits of a numeric that n cannot hold.
	s string
	// small is a numeric's scale or an interval's days.
	small int32
	// mark is 0 for null, and otherwise notNull plus an interval's months.
	mark int32
}

const notNull = math.MinInt32

// Int returns a value of any integer type, or a timestamp in microseconds since 1970.
func Int(n int64) Value { return Value{n: n, mark: notNull} }

// Float returns a double precision.
func Float(f float64) Value { return Int(int64(math.Float64bits(f))) }

// String returns a text.
func String(s string) Value { return Value{s: s, mark: notNull} }

// Bool returns a boolean.
func Bool(b bool) Value {
	if b {
		return Int(1)
	}
	return Int(0)
}

// IsNull says whether v is null.
func (v Value) IsNull() bool { return v.mark == 0 }

// Int returns an integer, or a date, time or timestamp in microseconds.
func (v Value) Int() int64 { return v.n }

// Float returns a real or a double precision.
func (v Value) Float() float64 { return math.Float64frombits(uint64(v.n)) }

// Text returns a text.
func (v Value) Text() string { return v.s }

// Bool says whether a boolean is true, which null is not.
func (v Value) Bool() bool { return v.n != 0 }

// Interval returns the parts of an interval.
func (v Value) Interval() (months, days, micros int64) {
	return int64(v.mark ^ notNull), int64(v.small), v.n
}

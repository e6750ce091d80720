// Package scalar is PostgreSQL's scalar types, values and expressions. Text sorts as in the C collation, and the
// session's zone is UTC.
//
// A Binder turns the parser's tree into an Expr, choosing operators, functions and casts as PostgreSQL does. Rewrites
// take an Expr apart and put it together, and a Program runs it on rows of JSON. The functions are listed by subject,
// each subject in one file.
package scalar

import "fmt"

// Type is an SQL type: one of the constants, perhaps with modifiers as in numeric(10,2), or an array of such.
type Type uint64

// The types. Each number can be cast to those after it without being asked for.
const (
	// Unknown is the type of a quoted literal or a null, until its use decides.
	Unknown Type = iota
	Boolean
	Smallint
	Integer
	Bigint
	Numeric
	Real
	Double
	Text
	Varchar
	Char
	Date
	Timestamp
	Timestamptz
	Time
	Interval
	JSONB
	UUID
	Bytea

	// These stand in the signatures of functions only.
	anyType    // each argument of its own type
	anyScalar  // likewise, but no array
	anyElement // all arguments of one type, or of arrays of it
)

// A Type's bits are, from the lowest: 8 for the constant, 8 for flags, 16 for the scale, and 32 for the size.
const (
	arrayFlag Type = 1 << 8
	sizedFlag Type = 1 << 9

	anyArray = anyElement | arrayFlag
)

var typeNames = [...]string{
	"unknown", "boolean", "smallint", "integer", "bigint", "numeric", "real", "double precision", "text", "character varying",
	"character", "date", "timestamp without time zone", "timestamp with time zone", "time without time zone", "interval",
	"jsonb", "uuid", "bytea", "any", "anynonarray", "anyelement",
}

// shortNames are those in PostgreSQL's catalog, after which the column of a cast is named.
var shortNames = [...]string{
	"unknown", "bool", "int2", "int4", "int8", "numeric", "float4", "float8", "text", "varchar",
	"bpchar", "date", "timestamp", "timestamptz", "time", "interval", "jsonb", "uuid", "bytea", "any", "anynonarray", "anyelement",
}

// Base returns t without its modifiers.
func (t Type) Base() Type { return t & (0xff | arrayFlag) }

// ArrayOf returns the type of an array of t.
func (t Type) ArrayOf() Type { return t | arrayFlag }

// IsArray says whether t is an array.
func (t Type) IsArray() bool { return t&arrayFlag != 0 }

// Elem returns the type of an array's elements.
func (t Type) Elem() Type { return t &^ arrayFlag }

// IsInteger says whether t is smallint, integer or bigint.
func (t Type) IsInteger() bool { return Smallint <= t && t <= Bigint }

// IsFloat says whether t is real or double precision.
func (t Type) IsFloat() bool { return t == Real || t == Double }

// IsNumber says whether t is an integer, a float or a numeric.
func (t Type) IsNumber() bool { return Smallint <= t.Base() && t.Base() <= Double }

// IsText says whether t is text, varchar or char.
func (t Type) IsText() bool { return Text <= t.Base() && t.Base() <= Char }

// Modifiers returns a text's length, a time's digits after the point, or a numeric's precision and scale, if t states them.
func (t Type) Modifiers() (size, scale int, ok bool) {
	return int(t >> 32), int(int16(t >> 16)), t&sizedFlag != 0
}

func (t Type) sized(size, scale int) Type {
	return t.Base() | sizedFlag | Type(uint16(scale))<<16 | Type(size)<<32
}

// String returns t as it can be written in SQL. Without modifiers that is the name that pg_typeof gives.
func (t Type) String() string {
	switch size, scale, ok := t.Modifiers(); {
	case t.IsArray():
		return t.Elem().String() + "[]"
	case !ok:
		return typeNames[t]
	case t.Base() == Numeric:
		return fmt.Sprintf("numeric(%d,%d)", size, scale)
	case t.IsText():
		return fmt.Sprintf("%s(%d)", typeNames[t.Base()], size)
	default:
		return fmt.Sprintf("%s(%d)", shortNames[t.Base()], size)
	}
}

package avroschema

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/iskorotkov/avro/v2"

	"github.com/levada-streams/levada/internal/schemaregistry"
)

// value appends as JSON a value that was written as from, resolved by Avro's rules to the schema to.
func (r *reader) value(from, to avro.Schema, at schemaregistry.Pointer, depth int) error {
	if err := r.enter(depth); err != nil {
		return err
	}
	from, to = resolved(from), resolved(to)
	if union, ok := from.(*avro.UnionSchema); ok {
		i, err := r.index(len(union.Types()))
		if err != nil {
			return err
		}
		from = resolved(union.Types()[i])
	}
	union, inUnion := to.(*avro.UnionSchema)
	if inUnion {
		to = branchFor(from, union)
	}
	if to == nil || !readable(from, to) {
		return fmt.Errorf("it was written as %s, which the reader's schema does not take here", nameOf(from))
	}
	switch {
	case !inUnion || to.Type() == avro.Null:
		return r.plain(from, to, at, depth)
	case r.tagged:
		r.out = schemaregistry.AppendName(append(r.out, '{'), tag+nameOf(to))
		err := r.plain(from, to, at, depth)
		r.out = append(r.out, '}')
		return err
	}
	start := len(r.out)
	err := r.plain(from, to, at, depth)
	if err == nil && r.marked {
		r.mark(union, to, start, at)
	}
	return err
}

var promotions = map[avro.Type][]avro.Type{
	avro.Int: {avro.Long, avro.Float, avro.Double}, avro.Long: {avro.Float, avro.Double}, avro.Float: {avro.Double},
	avro.String: {avro.Bytes}, avro.Bytes: {avro.String},
}

func readable(from, to avro.Schema) bool {
	if from.Type() != to.Type() {
		return slices.Contains(promotions[from.Type()], to.Type())
	}
	was, named := from.(avro.NamedSchema)
	if !named {
		return true
	}
	if fixed, ok := from.(*avro.FixedSchema); ok && fixed.Size() != to.(*avro.FixedSchema).Size() {
		return false
	}
	is := to.(avro.NamedSchema)
	return was.Name() == is.Name() || slices.Contains(is.Aliases(), was.FullName())
}

// branchFor prefers the very type that was written to one that it can become.
func branchFor(from avro.Schema, union *avro.UnionSchema) (first avro.Schema) {
	for _, branch := range union.Types() {
		if branch = resolved(branch); nameOf(branch) == nameOf(from) {
			return branch
		} else if first == nil && readable(from, branch) {
			first = branch
		}
	}
	return first
}

func (r *reader) plain(from, to avro.Schema, at schemaregistry.Pointer, depth int) (err error) {
	switch from := from.(type) {
	case *avro.RecordSchema:
		return r.record(from, to.(*avro.RecordSchema), at[len(at):], depth)
	case *avro.ArraySchema:
		r.out = append(r.out, '[')
		i := -1
		err = r.blocks(func() error {
			r.out, i = schemaregistry.AppendComma(r.out), i+1
			return r.value(from.Items(), to.(*avro.ArraySchema).Items(), at.Index(i), depth+1)
		})
		r.out = append(r.out, ']')
	case *avro.MapSchema:
		r.out = append(r.out, '{')
		err = r.blocks(func() error {
			key, err := r.bytes()
			if err == nil {
				r.out, err = schemaregistry.AppendText(schemaregistry.AppendComma(r.out), string(key))
			}
			if r.out = append(r.out, ':'); err != nil {
				return err
			}
			return r.value(from.Values(), to.(*avro.MapSchema).Values(), at.Name(string(key)), depth+1)
		})
		r.out = append(r.out, '}')
	default:
		n, b, err := r.scalar(from)
		if err != nil {
			return err
		}
		r.out, err = appendScalar(r.out, from, to, n, b)
		return err
	}
	return err
}

func (r *reader) record(from, to *avro.RecordSchema, at schemaregistry.Pointer, depth int) error {
	outer := r.marks
	r.out, r.marks = append(r.out, '{'), nil
	fields := to.Fields()
	filled := make([]bool, len(fields))
	for i, f := range from.Fields() {
		if from != to {
			i = fieldFor(f.Name(), from, to)
		}
		var err error
		if i < 0 {
			err = r.skip(f.Type(), depth+1)
		} else {
			filled[i], r.out = true, schemaregistry.AppendName(r.out, fields[i].Name())
			err = r.value(f.Type(), fields[i].Type(), at.Name(fields[i].Name()), depth+1)
		}
		if err != nil {
			return schemaregistry.InField(f.Name(), err)
		}
	}
	for i, f := range fields {
		if filled[i] {
			continue
		}
		if err := r.byDefault(f, at.Name(f.Name()), depth+1); err != nil {
			return schemaregistry.InField(f.Name(), err)
		}
	}
	r.out, r.marks = append(r.marks.AppendTo(r.out), '}'), outer
	return nil
}

// fieldFor finds the reader's field for one of the writer's. An alias counts only if the writer lacks the new name.
func fieldFor(name string, from, to *avro.RecordSchema) int {
	if i := fieldIndex(to, name); i >= 0 {
		return i
	}
	return slices.IndexFunc(to.Fields(), func(f *avro.Field) bool {
		return slices.Contains(f.Aliases(), name) && fieldIndex(from, f.Name()) < 0
	})
}

func fieldIndex(record *avro.RecordSchema, name string) int {
	return slices.IndexFunc(record.Fields(), func(f *avro.Field) bool { return f.Name() == name })
}

func (r *reader) byDefault(f *avro.Field, at schemaregistry.Pointer, depth int) error {
	if !f.HasDefault() {
		return errors.New("the writer's schema lacks it, and the reader's has no default")
	}
	rest := r.in
	r.in, r.out = appendDefault(nil, f.Type(), f.Default()), schemaregistry.AppendName(r.out, f.Name())
	err := r.value(f.Type(), f.Type(), at, depth)
	r.in = rest
	return err
}

// appendScalar goes by the writer's logical type, if there is one: it alone knows the unit or the scale.
func appendScalar(dst []byte, from, to avro.Schema, n int64, b []byte) ([]byte, error) {
	meaning := logical(to)
	if meaning != nil {
		meaning = cmp.Or(logical(from), meaning)
	}
	switch from.Type() {
	case avro.Null:
		return append(dst, "null"...), nil
	case avro.Boolean:
		return strconv.AppendBool(dst, b[0] == 1), nil
	case avro.Int, avro.Long:
		if c, ok := clockOf(meaning); ok {
			return c.append(dst, n), nil
		}
		return strconv.AppendInt(dst, n, 10), nil
	case avro.Float:
		f := float64(math.Float32frombits(binary.LittleEndian.Uint32(b)))
		if to.Type() == avro.Double {
			return schemaregistry.AppendFloat(dst, f, 64), nil
		}
		return schemaregistry.AppendFloat(dst, f, 32), nil
	case avro.Double:
		return schemaregistry.AppendFloat(dst, math.Float64frombits(binary.LittleEndian.Uint64(b)), 64), nil
	case avro.Enum:
		enum := to.(*avro.EnumSchema)
		i, err := symbol(enum, from.(*avro.EnumSchema).Symbols()[n], true)
		if err != nil {
			return dst, err
		}
		return schemaregistry.AppendText(dst, enum.Symbols()[i])
	}
	if decimal, ok := meaning.(*avro.DecimalLogicalSchema); ok {
		return schemaregistry.AppendDecimal(dst, b, decimal.Scale())
	}
	if to.Type() == avro.String {
		return schemaregistry.AppendText(dst, string(b))
	}
	return schemaregistry.AppendBytes(dst, b), nil
}

package avroschema

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"

	"github.com/iskorotkov/avro/v2"

	"github.com/levada-streams/levada/internal/schemaregistry"
)

var errShort = errors.New("it ends too soon")

// reader walks one payload.
type reader struct {
	in, out []byte
	values  int
	tagged  bool // as in Save
	marked  bool // as in Read, of a value
	marks   schemaregistry.Marks
}

func (r *reader) end(err error) error {
	if err == nil && len(r.in) > 0 {
		return fmt.Errorf("%d bytes follow its end", len(r.in))
	}
	return err
}

// enter counts a value. Some take no bytes, so the payload's size is no limit.
func (r *reader) enter(depth int) error {
	switch r.values++; {
	case depth > schemaregistry.MaxDepth:
		return schemaregistry.ErrDepth
	case r.values > schemaregistry.MaxValues:
		return schemaregistry.ErrValues
	case len(r.out)+len(r.marks) > schemaregistry.MaxJSON:
		return schemaregistry.ErrJSON
	}
	return nil
}

func (r *reader) long() (int64, error) {
	n, size := binary.Varint(r.in)
	if size == 0 {
		return 0, errShort
	} else if size < 0 {
		return 0, errors.New("a number has more than 64 bits")
	}
	r.in = r.in[size:]
	return n, nil
}

// index reads which of n branches or symbols follows.
func (r *reader) index(n int) (int, error) {
	i, err := r.long()
	if err == nil && (i < 0 || i >= int64(n)) {
		return 0, fmt.Errorf("it picks choice %d of %d", i, n)
	}
	return int(i), err
}

func (r *reader) take(n int64) ([]byte, error) {
	if n < 0 || n > int64(len(r.in)) {
		return nil, errShort
	}
	taken := r.in[:n]
	r.in = r.in[n:]
	return taken, nil
}

func (r *reader) bytes() ([]byte, error) {
	n, err := r.long()
	if err != nil {
		return nil, err
	}
	return r.take(n)
}

// scalar reads a value that holds no others: an integer or an index as n, and all else as b.
func (r *reader) scalar(s avro.Schema) (n int64, b []byte, err error) {
	switch s.Type() {
	case avro.Boolean:
		if b, err = r.take(1); err == nil && b[0] > 1 {
			err = fmt.Errorf("a boolean is %d", b[0])
		}
	case avro.Int:
		if n, err = r.long(); n < math.MinInt32 || n > math.MaxInt32 {
			err = errors.New("an int has more than 32 bits")
		}
	case avro.Long:
		n, err = r.long()
	case avro.Float:
		b, err = r.take(4)
	case avro.Double:
		b, err = r.take(8)
	case avro.String, avro.Bytes:
		b, err = r.bytes()
	case avro.Fixed:
		b, err = r.take(int64(s.(*avro.FixedSchema).Size()))
	case avro.Enum:
		var i int
		i, err = r.index(len(s.(*avro.EnumSchema).Symbols()))
		n = int64(i)
	}
	return n, b, err
}

// blocks calls item for each item of an array or a map.
func (r *reader) blocks(item func() error) error {
	for {
		n, err := r.long()
		if err == nil && n < 0 {
			n = -n
			_, err = r.long() // the block's size
		}
		if n == 0 || err != nil {
			return err
		}
		if n < 0 || n > schemaregistry.MaxValues {
			return schemaregistry.ErrValues
		}
		for range n {
			if err := item(); err != nil {
				return err
			}
		}
	}
}

func (r *reader) skip(s avro.Schema, depth int) error {
	if err := r.enter(depth); err != nil {
		return err
	}
	switch s := resolved(s).(type) {
	case *avro.RecordSchema:
		for _, f := range s.Fields() {
			if err := r.skip(f.Type(), depth+1); err != nil {
				return schemaregistry.InField(f.Name(), err)
			}
		}
		return nil
	case *avro.UnionSchema:
		i, err := r.index(len(s.Types()))
		if err != nil {
			return err
		}
		return r.skip(s.Types()[i], depth)
	case *avro.ArraySchema:
		return r.blocks(func() error { return r.skip(s.Items(), depth+1) })
	case *avro.MapSchema:
		return r.blocks(func() error {
			if _, err := r.bytes(); err != nil {
				return err
			}
			return r.skip(s.Values(), depth+1)
		})
	default:
		_, _, err := r.scalar(s)
		return err
	}
}

package streams

import (
	"bytes"
	"reflect"
	"time"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/kv"
	"github.com/levada-streams/levada/internal/model/layout"
)

// row is a stored value, decoded. A store keeps it beside the bytes, so that a hot key is not decoded again.
type row[V any] struct {
	value V
	time  int64
	from  int64
	// before is the value as it was stored, if that may have fields which V lacks.
	before []byte

	values *codec[V]
	cause  graph.Current // of the last update, if its encoding was put off
}

func (r *row[V]) Encode(dst []byte) ([]byte, error) {
	dst = layout.AppendRowHead(dst, r.time, r.from)
	start := len(dst)
	dst, err := r.values.append(dst, r.value)
	if err == nil && r.values.survival.due() {
		back, unreadable := r.values.parse(dst[start:])
		err = r.values.survival.check(r.value, back, unreadable)
	}
	if err != nil || r.before == nil {
		return dst, err
	}
	return keepDropped(dst, start, r.before, r.values.dropped), nil
}

func (r *row[V]) Touch() int64 { return r.time }

func (r *row[V]) Blame(err error) error { return &graph.BlamedError{At: r.cause, Err: err} }

// parseRow decodes a stored row, and gives nil for none.
func parseRow[V any](values *codec[V], stored []byte) (*row[V], error) {
	if stored == nil {
		return nil, nil
	}
	head, err := layout.ParseRow(stored)
	if err != nil {
		return nil, err
	}
	r := &row[V]{time: head.Time, from: head.From, values: values}
	if r.value, err = values.parse(head.Value); values.dropped != nil {
		r.before = bytes.Clone(head.Value)
	}
	return r, err
}

// rowStore reads and writes typed rows in one task's store.
type rowStore[V any] struct {
	kv.Store
	at     scope
	values codec[V]
	// plain says that copying a V copies all of it, so that nobody else can change one that is kept.
	plain bool
	// number says that encoding a V is next to free.
	number bool
	// deferred puts off encoding until the commit. Only a job that never skips a record can afford that:
	// there is no undoing a change made in place, nor skipping a record long after it.
	deferred bool
	buf      []byte
}

func openRows[V any](at scope, s *graph.Store, values codec[V]) *rowStore[V] {
	typ := reflect.TypeFor[V]()
	number := typ.Kind() <= reflect.Float64
	return &rowStore[V]{Store: at.Store(s), at: at, values: values, plain: isPlain(typ), number: number}
}

// openSums is openRows for the operator that builds each row on the one before.
func openSums[V any](at scope, s *graph.Store, values codec[V]) *rowStore[V] {
	if !at.topology().graph.TrustedSerdes {
		values.dropped, values.survival = at.Dropped(s), &survival{at: at, store: s.Name}
	}
	return openRows(at, s, values)
}

// take returns the cell of a key and its row, or a nil row. The caller may change the row, and gives it back through put.
func (s *rowStore[V]) take(segment int64, key []byte) (kv.Cell, *row[V], error) {
	cell, err := s.Cell(segment, key)
	if err != nil {
		return nil, nil, err
	}
	if r, ok := cell.Take().(*row[V]); ok {
		return cell, r, nil
	}
	stored, err := cell.Value()
	if err != nil {
		return nil, nil, err
	}
	r, err := parseRow(&s.values, stored)
	return cell, r, err
}

// put stores r, which it keeps, in a cell.
func (s *rowStore[V]) put(cell kv.Cell, r *row[V]) error {
	if !s.deferred {
		return s.putEncoded(cell, r)
	}
	r.values, r.cause = &s.values, *s.at.current
	return cell.Defer(r)
}

func (s *rowStore[V]) putEncoded(cell kv.Cell, r *row[V]) (err error) {
	r.values = &s.values
	if s.buf, err = r.Encode(s.buf[:0]); err != nil {
		return err
	}
	if s.plain {
		return cell.Set(s.buf, r)
	}
	return cell.Set(s.buf, nil)
}

// get returns a copy of a key's row, or nil.
func (s *rowStore[V]) get(segment int64, key []byte) (*row[V], error) {
	stored, err := s.Get(segment, key)
	if err != nil {
		return nil, err
	}
	return parseRow(&s.values, stored)
}

// maybe returns the value of a row that may be nil.
func (r *row[V]) maybe() Maybe[V] {
	if r == nil {
		return Maybe[V]{}
	}
	return some(r.value)
}

func (r *row[V]) timeOr(otherwise int64) int64 {
	if r == nil {
		return otherwise
	}
	return r.time
}

// isPlain reports whether values of a type share nothing that can be changed.
func isPlain(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.Array:
		return isPlain(t.Elem())
	case reflect.Struct:
		for field := range t.Fields() {
			if !isPlain(field.Type) {
				return t == reflect.TypeFor[time.Time]()
			}
		}
		return true
	default:
		return t.Kind() == reflect.String || t.Kind() <= reflect.Complex128
	}
}

// isSmall reports whether values of a type are plain, and need not be encoded to know that they take little memory.
func isSmall(t reflect.Type) bool {
	const most = 128
	switch {
	case t.Size() > most:
		return false
	case t.Kind() == reflect.Array:
		return isSmall(t.Elem())
	case t.Kind() == reflect.Struct:
		for field := range t.Fields() {
			if !isSmall(field.Type) {
				return t == reflect.TypeFor[time.Time]()
			}
		}
		return true
	}
	return t.Kind() <= reflect.Complex128
}

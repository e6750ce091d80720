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
type row struct {
	value ref
	time  int64
	from  int64
	// before is the value as it was stored, if that may have fields which its type lacks.
	before []byte

	values *codec
	cause  graph.Current // of the last update, if its encoding was put off
}

func (r *row) Encode(dst []byte) ([]byte, error) {
	dst = layout.AppendRowHead(dst, r.time, r.from)
	start := len(dst)
	dst, err := r.values.append(dst, r.value)
	if err == nil && r.values.survival.due() {
		err = r.values.survival.check(r.values, r.value, dst[start:])
	}
	if err != nil || r.before == nil {
		return dst, err
	}
	return keepDropped(dst, start, r.before, r.values.dropped), nil
}

func (r *row) Touch() int64 {
	if v, ok := r.value.(graph.Touchable); ok {
		return v.Touch(graph.Touching{})
	}
	return r.time
}

func (r *row) Blame(err error) error { return &graph.BlamedError{At: r.cause, Err: err} }

// parseRow decodes a stored row, and gives nil for none.
func parseRow(values *codec, stored []byte) (*row, error) {
	if stored == nil {
		return nil, nil
	}
	r := values.newRow()
	return r, r.parse(values, stored)
}

func (r *row) parse(values *codec, stored []byte) error {
	head, err := layout.ParseRow(stored)
	if err != nil {
		return err
	}
	r.time, r.from, r.values = head.Time, head.From, values
	value, err := slot{values, r.value}.parse(head.Value)
	if err == nil && value != r.value { // an absent one, which must replace what the row had
		values.copy(r.value, value)
	}
	if values.dropped != nil {
		r.before = bytes.Clone(head.Value)
	}
	return err
}

// rowStore reads and writes decoded rows in one task's store.
type rowStore struct {
	kv.Store
	at     scope
	values *codec
	// plain says that copying a value copies all of it, so that nobody else can change one that is kept.
	plain bool
	// number says that encoding one is next to free.
	number bool
	// deferred puts off encoding until the commit. Only a job that never skips a record can afford that:
	// there is no undoing a change made in place, nor skipping a record long after it.
	deferred bool
	buf      []byte
	lent     *row // what lend last returned
}

// openSums is for the operator that builds each row on the one before.
func openSums(at scope, s *graph.Store, values *codec) *rowStore {
	own := *values
	if !at.topology().graph.TrustedSerdes {
		own.dropped, own.survival = at.Dropped(s), &survival{at: at, store: s.Name}
	}
	return &rowStore{Store: at.Store(s), at: at, values: &own, plain: isPlain(own.rtype), number: own.rtype.Kind() <= reflect.Float64}
}

// blank returns a new row with the zero value.
func (s *rowStore) blank(time int64) *row {
	r := s.values.newRow()
	r.time = time
	return r
}

// take returns the cell of a key and its row, or a nil row. The caller may change the row, and gives it back through put.
func (s *rowStore) take(segment int64, key []byte) (kv.Cell, *row, error) {
	cell, err := s.Cell(segment, key)
	if err != nil {
		return nil, nil, err
	}
	if r, ok := cell.Take().(*row); ok {
		return cell, r, nil
	}
	stored, err := cell.Value()
	if err != nil {
		return nil, nil, err
	}
	r, err := parseRow(s.values, stored)
	return cell, r, err
}

// put stores r, which it keeps, in a cell.
func (s *rowStore) put(cell kv.Cell, r *row) error {
	if !s.deferred {
		return s.putEncoded(cell, r)
	}
	r.values, r.cause = s.values, *s.at.current
	return cell.Defer(r)
}

func (s *rowStore) putEncoded(cell kv.Cell, r *row) (err error) {
	r.values = s.values
	if s.buf, err = r.Encode(s.buf[:0]); err != nil {
		return err
	}
	if s.plain {
		return cell.Set(s.buf, r)
	}
	return cell.Set(s.buf, nil)
}

// get returns a copy of a key's row, or nil.
func (s *rowStore) get(segment int64, key []byte) (*row, error) {
	stored, err := s.Get(segment, key)
	if err != nil {
		return nil, err
	}
	return parseRow(s.values, stored)
}

// lend is get for a row that is needed only until the next call. One that is kept decoded need not be encoded for that.
func (s *rowStore) lend(segment int64, key []byte) (*row, error) {
	if !s.plain {
		return s.get(segment, key)
	}
	cell, err := s.Cell(segment, key)
	if err != nil {
		return nil, err
	}
	if s.lent == nil {
		s.lent = s.values.newRow()
	}
	if r, ok := cell.Peek().(*row); ok && s.values.survival.spares() {
		s.values.copy(s.lent.value, r.value)
		s.lent.time, s.lent.from = r.time, r.from
		return s.lent, nil
	}
	stored, err := cell.Value()
	if stored == nil || err != nil {
		return nil, err
	}
	return s.lent, s.lent.parse(s.values, stored)
}

// maybe returns the value of a row that may be nil.
func (r *row) maybe() ref {
	if r == nil {
		return nil
	}
	return r.value
}

func (r *row) timeOr(otherwise int64) int64 {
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

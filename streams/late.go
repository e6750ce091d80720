package streams

import (
	"cmp"
	"fmt"
	"sync"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/serde"
)

// OnLate asks the very next windowed operator, join or dedupe for the records of this stream that are late for it, and that it would
// otherwise park. When that operator is built, it calls handle with the stream of them. They are counted as late all the same.
func (s Stream[K, V]) OnLate(handle func(late Stream[K, V])) Stream[K, V] {
	t := s.flow.topology()
	if t.need("OnLate", handle == nil); handle == nil {
		return s
	}
	route, where := &lateRoute{of: s.flow.out, handle: handle}, t.caller()
	t.checks = append(t.checks, func() error {
		if route.taken {
			return nil
		}
		return fmt.Errorf("%s: OnLate is not followed by an operator that has late records; pass its result straight to a window, a join or a dedupe", where)
	})
	s.flow.late = route
	return s
}

// lateRoute is a call of OnLate.
type lateRoute struct {
	of     graph.Outlet // it does not apply to what is made from this outlet
	handle any          // a func(Stream[K, V])
	taken  bool
}

// wantsLate reports whether s is the result of OnLate.
func (s Stream[K, V]) wantsLate() bool { return s.flow.late != nil && s.flow.late.of == s.flow.out }

// routeLate tells the handler of OnLate, if there is one, that a port of n has the late records of s.
// s is the stream as the user passed it, and n is already in the topology.
func (s Stream[K, V]) routeLate(n *graph.Node, port int) {
	if !s.wantsLate() {
		n.Parks = true
		return
	}
	s.flow.late.taken = true
	handle, _ := s.flow.late.handle.(func(Stream[K, V]))
	// The operator may have placed the records by other bytes than their key serde gives.
	s.flow = flow[K, V]{t: s.flow.t, out: graph.Outlet{Node: n, Port: port}, key: s.flow.key, moved: true}
	handle(s)
}

// cannotCorrect is why an operator parks a record that cannotReplace lets through.
const cannotCorrect = "it corrects a result that the step has taken in and cannot replace"

// lateRecords returns what an operator calls with a late record, which is counted. handlers are those of the port given
// to routeLate. With none, the record is parked, and cause says what it missed.
func lateRecords[K, V any](at scope, handlers []any, keys serde.Serde[K], values serde.Serde[V], cause string) emit[K, V] {
	take := takeLate(at, handlers, keys, values, cause)
	return func(key K, value V, s stamp) error {
		if s.Extra.Retraction() {
			return nil
		}
		at.Count(graph.Late)
		return take(key, value, s)
	}
}

func takeLate[K, V any](at scope, handlers []any, keys serde.Serde[K], values serde.Serde[V], cause string) emit[K, V] {
	next, keyBytes, valueBytes := fanOut[K, V](handlers), parkedForm(at, keys), parkedForm(at, values)
	return func(key K, value V, s stamp) error {
		if len(handlers) > 0 {
			s.Extra = nil
			return next(key, value, s)
		}
		at.enter()
		r := record.Record{Time: s.Time, Headers: s.Headers}
		if !s.NullKey {
			r.Key = keyBytes(key)
		}
		if s.Extra != nil && s.Extra.Input != nil {
			r.Value = s.Extra.Input
		} else {
			r.Value = valueBytes(value)
		}
		if corrects(&s) && at.node.Retractions != graph.Applies {
			at.Park(&r, cannotCorrect)
		} else {
			at.Park(&r, cause)
		}
		return nil
	}
}

// parkedForm returns the function that gives the bytes of a parked key or value. A job must not fail because a record is
// late, so a value that has no serde, or that its serde refuses, is printed as Go does.
func parkedForm[T any](at scope, given serde.Serde[T]) func(T) []byte {
	c := sync.OnceValue(func() codec[T] { return optionalCodec(at, given) })
	return func(v T) []byte {
		if p, ok := any(v).(graph.Parkable); ok {
			return p.Input()
		}
		if c := c(); c.serde.Format() != "" {
			if b, err := c.encode(new([]byte), v); err == nil {
				return b
			}
		}
		return fmt.Appendf(nil, "%+v", v)
	}
}

// carrying returns the function that adds a value to the stamp of a record which may turn out late after a repartition
// that leaves the value behind. Few are: only those that are further behind than slack says, or have no partition.
func carrying[V any](at scope, values serde.Serde[V], slack int64) func(V, *stamp) {
	form := parkedForm(at, values)
	return func(value V, s *stamp) {
		if s.PartitionTime > graph.Redriven && s.Time+slack >= s.PartitionTime && !at.current.Overslept {
			return
		}
		if s.Extra != nil && s.Extra.Result != nil && !s.Extra.Replaces { // its maker holds time back for it
			return
		}
		e := *cmp.Or(s.Extra, new(graph.Extra))
		e.Input, s.Extra = form(value), &e
	}
}

// placedWithInput is placed for an operator that may park records. slack is called in each task, and gives how far behind
// a record may be, or a negative number if none can be late.
func (s Stream[K, V]) placedWithInput(name string, slack func() int64) flow[K, V] {
	if _, standsIn := any(new(V)).(graph.Parkable); standsIn && s.flow.moved {
		s.flow = thenKeyed(s.flow, &graph.Node{Op: "Carry", Retractions: graph.Passes}, func(at scope, next emit[K, V]) emit[K, V] {
			if slack() < 0 {
				return next
			}
			carry := carrying(at, s.value, slack())
			return func(key K, value V, st stamp) error {
				carry(value, &st)
				return next(key, value, st)
			}
		})
	}
	return s.placed(name)
}

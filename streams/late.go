package streams

import (
	"cmp"
	"fmt"
	"sync"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/record"
)

// OnLate takes the records of this stream that the very next operator would park as late. Call it directly before a windowed
// aggregate, [PartOf], a join, a dedupe or an operator with a [Frame]. When that operator is built, it calls handle with the
// stream of those records. They are counted as late all the same.
//
// Hopping and sliding windows overlap, so a late record still goes into those of its windows that it is not late for.
func (s Stream[K, V]) OnLate(handle func(late Stream[K, V])) Stream[K, V] {
	in := s.erased().need("OnLate", handle == nil)
	if handle == nil {
		return s
	}
	return Stream[K, V]{flow: in.onLate(func(late *flow) { handle(Stream[K, V]{flow: late}) })}
}

func (f *flow) onLate(handle func(*flow)) *flow {
	t := f.topology()
	route, where := &lateRoute{handle: handle}, t.caller()
	t.checks = append(t.checks, func() error {
		if route.taken {
			return nil
		}
		return fmt.Errorf("%s: OnLate is not followed by an operator that has late records; pass its result straight to a window, a join or a dedupe", where)
	})
	out := *f
	out.late = route
	return &out
}

// lateRoute is a call of OnLate.
type lateRoute struct {
	handle func(*flow)
	taken  bool
}

// wantsLate reports whether f is the result of OnLate.
func (f *flow) wantsLate() bool { return f.late != nil }

// routeLate tells the handler of OnLate, if there is one, that a port of n has the late records of f.
// f is the stream as the user passed it, and n is already in the topology.
func (f *flow) routeLate(n *graph.Node, port int) {
	if !f.wantsLate() {
		n.Parks = true
		return
	}
	late := f.at(n, port)
	late.moved = true // the operator may have placed the records by other bytes than their key serde gives
	f.late.taken = true
	f.late.handle(late)
}

// cannotCorrect is why an operator parks a record that cannotReplace lets through.
const cannotCorrect = "it corrects a result that the step has taken in and cannot replace"

// lateRecords returns what an operator calls with a late record, which is counted. handlers are those of the port given
// to routeLate. With none, the record is parked, and cause says what it missed.
func lateRecords(at scope, handlers []any, keys, values *codec, cause string) emit {
	take := takeLate(at, handlers, keys, values, cause)
	return func(key, value ref, s stamp) error {
		if s.Extra().Retraction() {
			return nil
		}
		at.Count(graph.Late)
		return take(key, value, s)
	}
}

func takeLate(at scope, handlers []any, keys, values *codec, cause string) emit {
	next, keyBytes, valueBytes := fanOut[ref](handlers), parkedForm(at, keys), parkedForm(at, values)
	return func(key, value ref, s stamp) error {
		if len(handlers) > 0 {
			s = s.WithoutExtra()
			return next(key, value, s)
		}
		at.enter()
		r := record.Record{Time: s.Time, Headers: s.Headers()}
		if !s.NullKey() {
			r.Key = keyBytes(key)
		}
		if s.Extra() != nil && s.Extra().Input != nil {
			r.Value = s.Extra().Input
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
func parkedForm(at scope, given *codec) func(ref) []byte {
	c := sync.OnceValue(func() *codec { return optionalCodec(at, given) })
	return func(v ref) []byte {
		value := given.valueOf(v)
		if p, ok := value.(graph.Parkable); ok {
			return p.Input()
		}
		if c := c(); c.chosen() {
			if b, err := c.encode(new([]byte), v); err == nil {
				return b
			}
		}
		return fmt.Appendf(nil, "%+v", value)
	}
}

// carrying returns the function that adds a value to the stamp of a record which may turn out late after a repartition
// that leaves the value behind. Few are: only those that are further behind than slack says, or have no partition.
func carrying(at scope, values *codec, slack int64) func(ref, *stamp) {
	form := parkedForm(at, values)
	return func(value ref, s *stamp) {
		if s.PartitionTime > graph.Redriven && s.Time+slack >= s.PartitionTime && !at.current.Overslept {
			return
		}
		if s.Extra() != nil && s.Extra().Result != nil && !s.Extra().Replaces { // its maker holds time back for it
			return
		}
		e := *cmp.Or(s.Extra(), new(graph.Extra))
		e.Input = form(value)
		*s = s.WithExtra(&e)
	}
}

// placedWithInput is placed for an operator that may park records. slack is called in each task, and gives how far behind
// a record may be, or a negative number if none can be late.
func (f *flow) placedWithInput(name string, slack func() int64) *flow {
	if _, standsIn := f.value.zero.(graph.Parkable); !standsIn || !f.moved {
		return f.placed(name)
	}
	return then(f, &graph.Node{Op: "Carry", Retractions: graph.Passes}, func(at scope, next emit) emit {
		if slack() < 0 {
			return next
		}
		carry := carrying(at, f.value, slack())
		return func(key, value ref, st stamp) error {
			carry(value, &st)
			return next(key, value, st)
		}
	}).placed(name)
}

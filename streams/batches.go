package streams

import (
	"cmp"
	"time"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/serde"
)

func init() {
	graph.SendBatches = func(streamOrTable any, to graph.Batched) {
		if typed, ok := streamOrTable.(interface{ erased() *table }); ok {
			in := typed.erased()
			if s := in.rows.store; s != nil && in.rows.windows == nil { // the rows that the sink has are not written again
				s.Meaning.Add("step above the rows in "+to.Name, "", in.derivation())
			}
			sendBatches(in.flow, to, func(c change) ref { return c.now })
		} else {
			sendBatches(streamOrTable.(interface{ erased() *flow }).erased(), to, func(value ref) ref { return value })
		}
	}
}

// sendBatches is Deliver for receivers that take many records at a time, and know which they have had.
func sendBatches[V any](in *flow, to graph.Batched, valueOf func(V) ref) {
	t := in.topology()
	defer t.Label(t.step, t.where)
	t.Label(cmp.Or(t.step, to.Name), cmp.Or(t.where, to.Where))
	in.refuseStaleRanks()
	if t.claim(to.Name); to.Mistake != nil {
		t.mistake("%v", to.Mistake)
	}
	encoded := then(in, &graph.Node{Op: "Encode"}, func(at scope, next emit) handler[V] {
		r := new(record.Record)
		return func(key ref, value V, s stamp) error {
			at.enter()
			if err := to.Encode(r, in.key.update(key, valueOf(value), s)); err != nil {
				return err
			}
			s = s.WithNullKey(len(r.Key) == 0)
			return next(&r.Key, &r.Value, s)
		}
	})
	encoded.key = codecOf(serde.Bytes())
	// A task has one batch out for the repartition, and one for its dead letters.
	calls := &graph.Async{Open: to.Open, InFlight: 2, Retries: -1, Timeout: 30 * time.Second, Backoff: 100 * time.Millisecond}
	waiting := shuffle(encoded, encoded.key, &graph.Shuffle{Name: to.Name, Async: calls})
	// With AnyOrder the records are taken in the order of their offsets, so that one number says how far a receiver is.
	then(waiting, &graph.Node{Op: to.Op, Name: to.Name, AnyOrder: true}, func(at scope, _ emit) emit {
		return func(ref, ref, stamp) error {
			at.enter()
			_, refused := at.Answer()
			return refused
		}
	})
}

// update takes a key of type t out of any Windowed and Maybe.
func (t *goType) update(key, value ref, s stamp) (u graph.Update) {
	if t.windowed != nil {
		inner, start, end := t.windowed(key)
		t, key, u = t.inner, inner, graph.Update{Windowed: true, Start: start.UnixMilli(), End: end.UnixMilli()}
	}
	if s.NullKey() {
		key = nil
	} else if t.optional != nil {
		key = t.present(key)
	}
	u.Key, u.Value = key, value
	return u
}

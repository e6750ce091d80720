package streams

import (
	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/record"
)

// A record with a null key belongs to no task, so an operator that keeps state by key cannot take it. It is counted, and parked
// by the stage that finds it, before any repartition: that stage still has the whole record, of which the operator may get a part.
//
// A join that gives nothing for a record without a match only counts it, since a null key matches nothing.

// parkKeyless parks a record that has no key. value stands for it if time, and no input record, has set the work off.
func parkKeyless(at *scope, value []byte, s stamp) {
	if !s.Extra().Retraction() {
		at.ParkKeyless(&record.Record{Time: s.Time, Value: value, Headers: s.Headers()})
	}
}

// need is bytes for an operator that parks a record with a null key.
func (k *keyer) need(key ref, s stamp) ([]byte, error) { return k.needIf(true, key, s) }

// needIf is need if parks is set, and else bytes.
func (k *keyer) needIf(parks bool, key ref, s stamp) ([]byte, error) {
	k.at.enter()
	b, err := k.encodeKey(&k.buf, key, s)
	if b == nil && err == nil {
		if k.at.Count(graph.NullKey); parks {
			parkKeyless(&k.at, nil, s)
		}
	}
	return b, err
}

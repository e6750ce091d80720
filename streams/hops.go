package streams

import (
	"encoding/binary"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/layout"
)

// manyHops is how many windows a record must fall into for its work to be worth dividing.
const manyHops = 32

// divideWork lets a record's windows be updated over several units, if its value can be stored meanwhile.
func (o *windowing) divideWork(store *graph.Store, inputs *codec) {
	if o.advance == 0 || o.size/o.advance < manyHops || !inputs.chosen() {
		return
	}
	o.inputs = inputs.slot()
	o.unfinished = openUnfinished(o.keys.at, store, func(r rest) error {
		key, value, _, err := revive(o.keys.slot, o.inputs, 0, r.Waiting)
		if err != nil {
			return err
		}
		start, _ := binary.Varint(r.progress)
		return o.addFrom(&arrival{key: key, bytes: r.Key, value: value, stamp: r.stamp}, start)
	})
}

// times returns those of the records whose windows an arrival changes.
func (r *arrival) times() (first, last int64) {
	if e := r.stamp.Extra(); e.Retraction() { // the version that it takes back had another time
		return e.Start, e.End
	}
	return r.stamp.Time, r.stamp.Time
}

// addToHops is the adder of tumbling and hopping windows.
func (o *windowing) addToHops(r *arrival) (late bool, err error) {
	first, last := r.times()
	start := layout.FirstHop(first, o.size, o.advance)
	for ; start <= last && start+o.size <= r.closed; start += o.advance {
		late = true
	}
	if o.unfinished != nil && o.unfinished.busy() {
		return late, o.leave(r, start)
	}
	return late, o.addFrom(r, start)
}

// addFrom adds a record to its windows from the one with the given start on.
func (o *windowing) addFrom(r *arrival, start int64) (err error) {
	for _, last := r.times(); start <= last && err == nil; start += o.advance {
		switch w := (layout.Window{Start: start, End: start + o.size}); {
		case o.unfinished != nil && o.unfinished.heavy():
			return o.leave(r, start)
		case o.unfinished != nil && o.unfinished.resumed():
			err = o.keys.at.Attempt(func() error { return o.addToHop(r, w) })
		default:
			err = o.addToHop(r, w)
		}
	}
	return err
}

func (o *windowing) addToHop(r *arrival, w layout.Window) error {
	if o.members != nil {
		segment, stored := o.locate(o.layout, r.bytes, w)
		if asUsual, err := o.members.take(group{segment, segment, stored, r.key, r.bytes, w}, r.value, r.stamp); !asUsual || err != nil {
			return err
		}
	}
	return o.addTo(r, w)
}

func (o *windowing) leave(r *arrival, start int64) error {
	o.keys.at.enter()
	value, err := o.inputs.append(nil, r.value)
	if err != nil {
		return err
	}
	return o.unfinished.leave(r.bytes, value, r.stamp, binary.AppendVarint(nil, start))
}

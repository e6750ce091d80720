package streams

import (
	"errors"
	"fmt"
	"time"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/kv"
	"github.com/levada-streams/levada/internal/model/layout"
	"github.com/levada-streams/levada/internal/model/record"
)

// Timers holds at most one timer for each key. They are state: set, cancelled and fired exactly once,
// with the work of the processor that they are given to, and kept across restarts.
//
// For several timers a key, use a struct as K. A timer's work is committed even if no input arrives. If it fails, see
// [Topology.OnError].
//
// A timer on event time fires once the processor's time has reached it, and before a record that takes that time past it.
// The processor's time is the least of its inputs', so while one of those lags, a later record from another still finds the
// timer set; [Timers.Get] gives its time. A timer that is firing can set only later ones. Ending time fires all timers on event time.
type Timers[K any] struct {
	_    [0]*K
	spec *timersSpec
}

type timersSpec struct {
	*shared
	keys  *codec
	clock Clock
}

// NewTimers declares durable timers on a clock, for one processor. That can have one Timers on each clock.
func NewTimers[K any](t *Topology, name string, c Clock) Timers[K] {
	return Timers[K]{spec: newTimers(t, name, c, unchosen[K]())}
}

func newTimers(t *Topology, name string, c Clock, keys *codec) *timersSpec {
	if !c.known() {
		t.mistake("the timers %q need EventTime or WallClock", name)
		c = EventTime
	}
	keys = codecFor(t, keys)
	store := t.addStore(&graph.Store{
		Name: name, Kind: "timers", Window: [...]string{"event time", "wall clock"}[c], Formats: graph.Formats{Key: keys.format},
		Meaning: meaningOf(keys, unchosen[struct{}]()),
	})
	return &timersSpec{share(t, store), keys, c}
}

func (ts Timers[K]) attachTo(p *processor) { ts.spec.attachTo(p) }

func (spec *timersSpec) attachTo(p *processor) {
	if spec == nil {
		p.refuseZero()
		return
	}
	if len(spec.users) > 0 || p.timed[spec.clock] {
		p.t.mistake("the timers %q cannot be given here: timers serve one processor, which can have one Timers on each clock", spec.store.Name)
	}
	if p.timed[spec.clock] = true; spec.clock == EventTime {
		p.node.Timers, p.node.Parks = true, true
	}
	spec.attach(p, func(env *Env) {
		store := env.at.Store(spec.store)
		q := &timerQueue{
			env: env, spec: spec.store, clock: spec.clock, store: store, queue: layout.NewQueue(store, kv.Plain, []byte{timersByTime}),
			keys: spec.keys.slot(), firing: record.NoTime,
		}
		env.parts[spec], env.schedule.timers[spec.clock] = q, q
		if spec.clock == WallClock {
			env.schedule.alarm.At = env.at.Now() // to find those that were restored
		}
	})
}

// OnFire sets the function that gets each timer once the clock has reached it, earliest first. The timer is
// gone by then, and f may set it again for later. Call OnFire from the start function.
func (ts Timers[K]) OnFire(env *Env, f func(key K, at time.Time) error) {
	q, err := partOf[*timerQueue](env, ts.spec)
	if err != nil || f == nil {
		return // the first has failed the start, and the second will fail Set
	}
	q.handle = func(id []byte, at int64) error {
		key, err := q.keys.decode(id)
		if err != nil {
			return fmt.Errorf("key: %w", err)
		}
		return f(*key.(*K), timeOf(at))
	}
}

// Set sets a key's timer, in place of any that it has. One whose time has passed fires once the current record is done.
// After event time has ended, only a record can set a timer on it, since one that sets itself again would fire for ever. Any
// other is counted as late, and parked with its key and time.
func (ts Timers[K]) Set(env *Env, key K, at time.Time) error {
	q, id, err := ts.find(env, key)
	if err != nil {
		return err
	}
	ms, err := eventTime(at)
	if err != nil {
		return err
	}
	return env.fail(q.set(id, ms)) // half a timer must not be committed
}

// Cancel removes a key's timer, if it has one.
func (ts Timers[K]) Cancel(env *Env, key K) error {
	q, id, err := ts.find(env, key)
	if err != nil {
		return err
	}
	return env.fail(q.cancel(id))
}

// Get returns the time of a key's timer, and whether it has one.
func (ts Timers[K]) Get(env *Env, key K) (at time.Time, ok bool, err error) {
	q, id, err := ts.find(env, key)
	if err != nil {
		return at, false, err
	}
	ms, ok, err := q.get(id)
	if ok {
		at = timeOf(ms)
	}
	return at, ok, err
}

func (ts Timers[K]) find(env *Env, key K) (*timerQueue, []byte, error) {
	q, err := partOf[*timerQueue](env, ts.spec)
	if err != nil {
		return nil, nil, err
	}
	id, err := storedKey(ts.spec.keys, &q.keyBuf, lend(q.keys, key))
	return q, id, err
}

// A store of timers has each twice, under these prefixes.
const (
	timersByKey  = 'k'
	timersByTime = 't'
)

// timerQueue is one task's durable timers.
type timerQueue struct {
	env    *Env
	spec   *graph.Store
	keys   slot
	clock  Clock
	store  kv.Store
	queue  *layout.Queue
	handle func(id []byte, at int64) error
	firing int64 // the time of the timer being fired, or record.NoTime

	keyBuf, indexBuf []byte
}

func (q *timerQueue) index(id []byte) []byte {
	q.indexBuf = append(append(q.indexBuf[:0], timersByKey), id...)
	return q.indexBuf
}

func (q *timerQueue) get(id []byte) (at int64, ok bool, err error) {
	stored, err := q.store.Get(kv.Plain, q.index(id))
	if stored == nil {
		return 0, false, err
	}
	at, _, err = layout.CutTime(stored)
	return at, err == nil, err
}

func (q *timerQueue) cancel(id []byte) error {
	at, ok, err := q.get(id)
	if !ok {
		return err
	}
	return errors.Join(q.queue.Remove(at, id), q.store.Put(kv.Plain, q.index(id), nil))
}

func (q *timerQueue) set(id []byte, at int64) error {
	env := q.env
	switch {
	case q.handle == nil:
		return q.unhandled()
	case at <= q.firing:
		return fmt.Errorf("a timer that fires at %v cannot set one for %v, or time might never move on; choose a later time",
			timeOf(q.firing), timeOf(at))
	case q.clock == EventTime && env.clock.Time == record.EndOfTime && env.doing != onRecord:
		env.at.Count(graph.Late)
		env.at.Park(&record.Record{Key: id, Time: at}, "the timer was set after time had ended")
		return nil
	}
	if err := q.cancel(id); err != nil {
		return err
	}
	if err := q.queue.Put(at, id, nil); err != nil {
		return err
	}
	if q.clock == WallClock {
		env.schedule.alarm.At = min(env.schedule.alarm.At, at)
	} else if at <= env.clock.Time {
		env.at.Recall(env.at.node)
	}
	return q.store.Put(kv.Plain, q.index(id), layout.AppendTime(nil, at))
}

func (q *timerQueue) unhandled() error {
	return fmt.Errorf("the timers %q have no function to fire; call OnFire in the start function", q.spec.Name)
}

func (q *timerQueue) fireUntil(now int64) (done bool, err error) {
	if q.queue.Earliest() > now {
		return true, nil
	}
	return q.queue.Drain(now, q.env.at.Full, func(e layout.Entry) error {
		if q.handle == nil {
			return q.unhandled()
		}
		if err := q.store.Put(kv.Plain, q.index(e.ID), nil); err != nil {
			return err
		}
		q.firing = e.Time
		defer func() { q.firing = record.NoTime }()
		return q.env.fire(q.clock, e.Time, e.Time, func() error { return q.handle(e.ID, e.Time) })
	})
}

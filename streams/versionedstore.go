package streams

import (
	"fmt"
	"iter"
	"time"

	"github.com/levada-streams/levada/internal/model/kv"
	"github.com/levada-streams/levada/internal/model/layout"
	"github.com/levada-streams/levada/internal/model/query"
	"github.com/levada-streams/levada/internal/model/record"
)

// VersionedStore is a processor's store of each key's value as of any recent time.
type VersionedStore[K, V any] struct {
	_       [0]*Record[K, V]
	spec    *storeSpec
	reverse bool
}

// NewVersionedStore declares a store that keeps each key's latest version for good, and an earlier one
// until event time is history past its end.
func NewVersionedStore[K, V any](t *Topology, name string, history time.Duration) VersionedStore[K, V] {
	return VersionedStore[K, V]{spec: newVersionedStore(t, name, history, unchosen[K](), unchosen[V]())}
}

func newVersionedStore(t *Topology, name string, history time.Duration, keys, values *codec) *storeSpec {
	if history < 0 {
		t.mistake("%q cannot have a history of %v", name, history)
	}
	spec := newStore(t, name, keys, values)
	keepVersions(spec.store)
	spec.keep = t.millis(name, "history", history)
	spec.store.Window = "of a processor" // its keys need not be in the tasks that own them
	t.checks = append(t.checks, func() error {
		if o := t.configured[name]; o.History > 0 {
			return fmt.Errorf("%s: %q gets its history from NewVersionedStore, not from Configure", o.where, name)
		}
		return nil
	})
	return spec
}

func (s VersionedStore[K, V]) attachTo(p *processor) { s.spec.attachVersionsTo(p) }

func (spec *storeSpec) attachVersionsTo(p *processor) {
	if spec == nil {
		p.refuseZero()
		return
	}
	p.node.Parks = true
	spec.attach(p, func(env *Env) {
		part := common(env, spec.shared, func() *storePart {
			part := spec.open(env)
			part.versions, part.retention = layout.OpenVersions(part.Store), retention{spec.keep, spec.timeIn(env.at)}
			part.expiry.keepHistory(part.versions)
			return part
		})
		env.parts[spec] = part
		spec.expireIn(env, part.expiry)
		env.schedule.expiries = append(env.schedule.expiries, func() (bool, error) {
			return part.versions.Expire(part.settled(), env.at.Full)
		})
	})
	spec.allowTTL(p)
}

func (s VersionedStore[K, V]) readRows() rowsOf[K, V] { return s.latest().readRows() }

// latest is for scans: the latest versions lie just as the rows of a Store do.
func (s VersionedStore[K, V]) latest() Store[K, V] { return Store[K, V](s) }

// Put adds the version of a key that starts at a time, in place of any that does.
// One that starts more than the history behind the store's time is not stored, and the record being handled is parked.
func (s VersionedStore[K, V]) Put(env *Env, key K, at time.Time, value V) error {
	part, b, err := findKey(env, s.spec, key)
	if err != nil {
		return err
	}
	return part.putVersion(env, b, lend(part.value, value), at)
}

// Delete is Put for a version in which the key has no value.
func (s VersionedStore[K, V]) Delete(env *Env, key K, at time.Time) error {
	part, b, err := findKey(env, s.spec, key)
	if err != nil {
		return err
	}
	return part.putVersion(env, b, nil, at)
}

func (p *storePart) putVersion(env *Env, key []byte, value ref, at time.Time) (err error) {
	var version layout.Row
	if version.Time, err = eventTime(at); err != nil {
		return err
	}
	if version.Time < p.horizon(env) {
		env.wroteLate()
		return nil
	}
	if value != nil {
		if p.buf, err = valueOver(env, p.spec.store, p.spec.values, p.buf[:0], value, kv.Plain, key); err != nil {
			return err
		}
		version.Value = notNull(p.buf)
		if err := p.expiry.writing(key, version.Time); err != nil {
			return err
		}
	}
	_, err = p.versions.Put(key, version)
	return env.fail(err) // it takes several writes, and half of them must not be committed
}

// Get returns a key's latest version, with the time at which that started, and whether it has a value.
func (s VersionedStore[K, V]) Get(env *Env, key K) (Record[K, V], bool, error) {
	return s.get(env, key, record.EndOfTime)
}

// AsOf is Get for the version that was in force at a time. One that has expired is not found.
func (s VersionedStore[K, V]) AsOf(env *Env, key K, at time.Time) (Record[K, V], bool, error) {
	return s.get(env, key, at.UnixMilli())
}

func (s VersionedStore[K, V]) get(env *Env, key K, at int64) (Record[K, V], bool, error) {
	part, b, err := findKey(env, s.spec, key)
	if err != nil {
		return Record[K, V]{}, false, err
	}
	found, err := part.version(env, b, at)
	return entryAs[K, V](found), found.Value != nil, err
}

func (p *storePart) version(env *Env, key []byte, at int64) (entry, error) {
	latest, ttl := at == record.EndOfTime, p.spec.store.TTL
	if latest {
		ttl = 0
	}
	version, err := layout.VersionAsOf(p.Store, key, at, ttl)
	if version.Value == nil || latest && !p.spec.lasts(env, version) || err != nil {
		return entry{}, err
	}
	return p.read(query.Row{Key: key, Value: version.Value, Time: version.Time})
}

// Reverse returns the same store, with scans that run from the last key to the first.
func (s VersionedStore[K, V]) Reverse() VersionedStore[K, V] {
	s.reverse = !s.reverse
	return s
}

// All is [Store.All] for each key's latest version.
func (s VersionedStore[K, V]) All(env *Env) iter.Seq2[Record[K, V], error] {
	return s.latest().All(env)
}

// Range is All for the keys from one to another, both included.
func (s VersionedStore[K, V]) Range(env *Env, from, to K) iter.Seq2[Record[K, V], error] {
	return s.latest().Range(env, from, to)
}

// Prefix is All for the keys whose bytes start with those of prefix. It refuses keys that are stored as JSON.
func (s VersionedStore[K, V]) Prefix(env *Env, prefix K) iter.Seq2[Record[K, V], error] {
	return s.latest().Prefix(env, prefix)
}

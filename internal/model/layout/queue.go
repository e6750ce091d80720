package layout

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"slices"

	"github.com/levada-streams/levada/internal/model/kv"
)

// queueHead is how many of its first keys a Queue reads at once. It remembers twice as many at most.
const queueHead = 128

// QueueKeyRoom is how many bytes an entry's key has beside the prefix and the id.
const QueueKeyRoom = 8

// Queue is a durable set of entries in order of (time, id), kept under a prefix of one segment of a store.
// A task makes one Queue for each prefix, and nothing else writes there.
//
// Its variables are hints, which stay true when a Put or Remove is undone: every entry is either in
// head or at or after rest. So it reads on from where it stopped, and not again over what it has deleted.
type Queue struct {
	store   kv.Store
	segment int64
	prefix  []byte
	head    []string // sorted; some may be gone from the store
	rest    []byte   // nil if head has every entry
	buf     []byte
}

// Entry is one element of a Queue. The receiver owns its bytes.
type Entry struct {
	Time      int64
	ID, Value []byte
}

// NewQueue returns the queue under prefix, which may be empty. It reads nothing yet.
func NewQueue(store kv.Store, segment int64, prefix []byte) *Queue {
	q := &Queue{store: store, segment: segment, prefix: bytes.Clone(prefix)}
	q.rest = bytes.Clone(q.key(math.MinInt64, nil))
	return q
}

// key is valid until the next call.
func (q *Queue) key(time int64, id []byte) []byte {
	q.buf = append(AppendTime(append(q.buf[:0], q.prefix...), time), id...)
	return q.buf
}

func (q *Queue) timeOf(key []byte) int64 {
	return int64(binary.BigEndian.Uint64(key[len(q.prefix):]) ^ 1<<63)
}

// Put adds an entry, or replaces its value. It copies id and value, which may be nil.
func (q *Queue) Put(time int64, id, value []byte) error {
	if value == nil {
		value = []byte{}
	}
	key := q.key(time, id)
	if err := q.store.Put(q.segment, key, value); err != nil {
		return err
	}
	if q.rest != nil && bytes.Compare(key, q.rest) >= 0 {
		return nil
	}
	remembered := string(key)
	if i, found := slices.BinarySearch(q.head, remembered); !found {
		q.head = slices.Insert(q.head, i, remembered)
	}
	if len(q.head) > 2*queueHead {
		q.rest = []byte(q.head[queueHead])
		q.head = slices.Delete(q.head, queueHead, len(q.head))
	}
	return nil
}

// Get returns an entry's value, as kv.Store does, or nil if there is no such entry.
func (q *Queue) Get(time int64, id []byte) ([]byte, error) {
	return q.store.Get(q.segment, q.key(time, id))
}

// Remove deletes an entry, if it is there.
func (q *Queue) Remove(time int64, id []byte) error {
	return q.store.Put(q.segment, q.key(time, id), nil)
}

// Earliest returns a time that no entry is before: math.MaxInt64 if there is none. It reads nothing,
// and so may be too early; after a Drain that is done it is later than that Drain's time.
func (q *Queue) Earliest() int64 {
	switch {
	case len(q.head) > 0:
		return q.timeOf([]byte(q.head[0][:len(q.prefix)+8]))
	case q.rest != nil:
		return q.timeOf(q.rest)
	}
	return math.MaxInt64
}

// Drain removes each entry whose time is until or earlier, in order, and then visits it. visit may Put and
// Remove; what it puts is visited too if it is due. Once full reports true, Drain returns false, having
// visited at least one entry, and the next call goes on.
//
// Call it outside any unit of work, and start the unit in visit: an entry whose unit fails stays removed.
func (q *Queue) Drain(until int64, full func() bool, visit func(Entry) error) (done bool, err error) {
	for visited := false; q.Earliest() <= until && (len(q.head) > 0 || q.rest != nil); {
		if len(q.head) == 0 {
			if err := q.readOn(); err != nil {
				return false, err
			}
			continue
		}
		if visited && full() {
			return false, nil
		}
		e, err := q.takeFirst()
		if err == nil && e.Value != nil {
			visited, err = true, visit(e)
		}
		if err != nil {
			return false, err
		}
	}
	return true, nil
}

// takeFirst removes the first key of head. The entry has no value if it was gone already.
func (q *Queue) takeFirst() (Entry, error) {
	key := []byte(q.head[0])
	q.head = q.head[1:]
	value, err := q.store.Get(q.segment, key)
	if value == nil {
		return Entry{}, err
	}
	e := Entry{Time: q.timeOf(key), ID: key[len(q.prefix)+8:], Value: bytes.Clone(value)}
	return e, q.store.Put(q.segment, key, nil)
}

// readOn fills an empty head from the store.
func (q *Queue) readOn() error {
	var rest []byte
	var bad error
	err := q.store.Scan(kv.Range{Segment: q.segment, From: q.rest, To: PrefixEnd(q.prefix)}, func(key, _ []byte) bool {
		switch {
		case len(key) < len(q.prefix)+8:
			bad = fmt.Errorf("an entry of a queue has no time: %w", kv.ErrDamaged)
		case len(q.head) == queueHead:
			rest = bytes.Clone(key)
		default:
			q.head = append(q.head, string(key))
		}
		return bad == nil && rest == nil
	})
	if err != nil {
		return err
	}
	q.rest = rest
	return bad
}

package record

import (
	"cmp"
	"errors"
	"fmt"
	"hash/maphash"
	"maps"
	"math"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
)

// A broker refuses a record only when its transaction is being written, which is too late for the job's error policy.
// So the task fails, its successor is told what was refused, and meets the same record again as an ordinary record error.

// RefusedError lists records that a broker would not take.
type RefusedError struct {
	Records []Refused
}

// Refused is one such record.
type Refused struct {
	Topic string
	Hash  uint64
	Why   error
}

func (e *RefusedError) Error() string { return e.Records[0].Why.Error() }

var seed = maphash.MakeSeed()

// Hash tells a record of a topic from others within one process. It leaves out the headers, and where the record goes.
func (r *Record) Hash() uint64 {
	return maphash.Comparable(seed, [3]uint64{maphash.Bytes(seed, r.Key), maphash.Bytes(seed, r.Value), uint64(r.Time)})
}

// Limits is what a topic's settings allow.
type Limits struct {
	// Size is the most that a record's own Size may be.
	Size  int
	Keyed bool
	// Past and Future are how far a timestamp may be from the broker's clock, in milliseconds.
	Past, Future int64
}

// LimitsOf reads a topic's settings. With compressed set, a record may be larger than the topic's limit on a batch.
func LimitsOf(settings map[string]string, compressed bool) Limits {
	least := func(names ...string) int64 {
		limit := int64(math.MaxInt64)
		for _, name := range names {
			if n, err := strconv.ParseInt(settings[name], 10, 64); err == nil {
				limit = min(limit, n)
			}
		}
		return limit
	}
	const framing = 61 + 21 // of a batch, and of a record at most
	l := Limits{Size: math.MaxInt32, Keyed: strings.Contains(settings["cleanup.policy"], "compact"), Past: math.MaxInt64, Future: math.MaxInt64}
	if !compressed {
		l.Size = int(min(least("max.message.bytes"), math.MaxInt32)) - framing
	}
	if settings["message.timestamp.type"] != "LogAppendTime" {
		const either = "message.timestamp.difference.max.ms"
		l.Past, l.Future = least("message.timestamp.before.max.ms", either), least("message.timestamp.after.max.ms", either)
	}
	return l
}

// Check returns why the topic would refuse a record at a time of the wall clock.
func (l Limits) Check(r *Record, now int64) error {
	switch {
	case r.Size() > l.Size:
		return fmt.Errorf("its %d bytes are too many for the topic's max.message.bytes, which leaves room for %d", r.Size(), l.Size)
	case l.Keyed && r.Key == nil:
		return errors.New("it has no key, and the topic is compacted")
	case now-r.Time > l.Past:
		return fmt.Errorf("its time is more than the topic's message.timestamp.before.max.ms, %d, behind the clock", l.Past)
	case r.Time-now > l.Future:
		return fmt.Errorf("its time is more than the topic's message.timestamp.after.max.ms, %d, ahead of the clock", l.Future)
	}
	return nil
}

// Refusals is what a node has learnt from its brokers' refusals. It is safe for concurrent use, and nil has learnt nothing.
type Refusals struct {
	any     atomic.Bool
	mu      sync.Mutex
	limits  map[string]Limits
	records map[uint64]*refusal
}

type refusal struct {
	Refused
	metBy any // the task that has made the record again, if one has
}

// Add notes records that were refused.
func (s *Refusals) Add(refused []Refused) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.any.Store(true); s.records == nil {
		s.records, s.limits = map[uint64]*refusal{}, map[string]Limits{}
	}
	for _, r := range refused {
		s.records[r.Hash] = &refusal{Refused: r}
	}
}

// Limit notes the settings of a topic that has refused a record, so that others like it cost no failure.
func (s *Refusals) Limit(topic string, l Limits) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.limits[topic] = l
}

// Limits returns those that have been noted, by topic.
func (s *Refusals) Limits() map[string]Limits {
	if s == nil || !s.any.Load() {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return maps.Clone(s.limits)
}

// Check returns why a topic would refuse a task's record, as far as that is known.
func (s *Refusals) Check(task any, topic string, r *Record, now int64) error {
	if s == nil || !s.any.Load() {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	var err error
	if known := s.records[r.Hash()]; known != nil && known.Topic == topic {
		known.metBy, err = task, known.Why
	}
	if l, ok := s.limits[topic]; ok {
		err = cmp.Or(l.Check(r, now), err)
	}
	if err != nil {
		return fmt.Errorf("topic %q refuses the record: %w", topic, err)
	}
	return nil
}

// Committed forgets the records that a task has dealt with, so that one which is fed back is tried again.
func (s *Refusals) Committed(task any) {
	if s != nil && s.any.Load() {
		s.mu.Lock()
		defer s.mu.Unlock()
		maps.DeleteFunc(s.records, func(_ uint64, r *refusal) bool { return r.metBy == task })
	}
}

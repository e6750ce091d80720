package record

import (
	"cmp"
	"errors"
	"fmt"
	"hash/maphash"
	"maps"
	"math"
	"math/bits"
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
	Why   error
	hash  uint64
	// size is that of a record which was too large, or else 0.
	size int
}

// Refuse describes a record that a topic has refused, for its size or for another reason.
func Refuse(topic string, r *Record, tooLarge bool, why error) Refused {
	if tooLarge {
		return Refused{topic, why, r.hash(NoTime), r.Size()}
	}
	return Refused{topic, why, r.hash(r.Time), 0}
}

func (e *RefusedError) Error() string { return e.Records[0].Why.Error() }

var seed = maphash.MakeSeed()

// hash tells a record of a topic from others within one process. It leaves out the headers, and where the record goes.
// One that was too large is known without its time, which differs on each try if it is the wall clock's.
func (r *Record) hash(time int64) uint64 {
	return maphash.Comparable(seed, [3]uint64{maphash.Bytes(seed, r.Key), maphash.Bytes(seed, r.Value), uint64(time)})
}

// A batch has a header, and a record without headers has at most recordFraming bytes beside its key and value.
const batchFraming, recordFraming = 61, 13

// sizeAlone returns the bytes of an uncompressed batch that holds only r, as a broker counts them.
func (r *Record) sizeAlone() int {
	varint := func(n int) int { return (bits.Len(uint(n)<<1|1) + 6) / 7 }
	n := 3 + r.Size() + varint(len(r.Key)) + varint(len(r.Value)) + varint(len(r.Headers)) // after attributes, time and offset
	for _, h := range r.Headers {
		n += varint(len(h.Key)) + varint(len(h.Value))
	}
	return batchFraming + varint(n) + n
}

// Limits is what a topic's settings allow.
type Limits struct {
	// Batch is the most bytes that a batch may have. If that is Compressed, nothing tells beforehand whether a record fits.
	Batch             int
	Compressed, Keyed bool
	// Past and Future are how far a timestamp may be from the broker's clock, in milliseconds.
	Past, Future int64
}

// LimitsOf reads a topic's settings.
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
	l := Limits{
		Batch: int(min(least("max.message.bytes"), math.MaxInt32)), Compressed: compressed,
		Keyed: strings.Contains(settings["cleanup.policy"], "compact"), Past: math.MaxInt64, Future: math.MaxInt64,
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
	case !l.Compressed && r.sizeAlone() > l.Batch:
		return fmt.Errorf("its %d bytes, with Kafka's framing, are too many for the topic's max.message.bytes of %d", r.sizeAlone(), l.Batch)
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
	// smallest has, by topic, the size of the smallest record that was too large under its present settings.
	smallest map[string]int
}

type refusal struct {
	Refused
	metBy any // the task that has made the record again, if one has
}

// Add remembers records that were refused.
func (s *Refusals) Add(refused []Refused) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.any.Store(true); s.records == nil {
		s.records, s.limits, s.smallest = map[uint64]*refusal{}, map[string]Limits{}, map[string]int{}
	}
	for _, r := range refused {
		if s.records[r.hash] = (&refusal{Refused: r}); r.size > 0 {
			s.smallest[r.Topic] = min(r.size, cmp.Or(s.smallest[r.Topic], r.size))
		}
	}
}

// Limit remembers the settings of a topic that has refused a record, so that others like it cost no failure.
func (s *Refusals) Limit(topic string, l Limits) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if was, known := s.limits[topic]; known && was != l {
		delete(s.smallest, topic)
	}
	s.limits[topic] = l
}

// MaxRow returns the most bytes that a changelog is known to take for a row's key and value. A row has to be refused as it is
// written, which is before its record is made.
func (s *Refusals) MaxRow(changelog string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	if l, known := s.limits[changelog]; known && !l.Compressed {
		return l.Batch - batchFraming - recordFraming
	}
	return cmp.Or(s.smallest[changelog], math.MaxInt32) - 1
}

// Limits returns those that are known, by topic.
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
	for _, time := range []int64{r.Time, NoTime} {
		if known := s.records[r.hash(time)]; known != nil && known.Topic == topic {
			known.metBy, err = task, known.Why
		}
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

// Package broker is a model of Kafka's logs and transactions, for simulation. Each method is one request, served whole
// at one moment. As in Kafka, a transaction's markers follow the answer to its end, one at a time.
package broker

import (
	"errors"
	"slices"

	"github.com/levada-streams/levada/internal/model/record"
)

// The ways in which a request is refused.
var (
	// ErrBusy asks for the request to be sent again.
	ErrBusy       = errors.New("a transaction is being settled")
	ErrFenced     = errors.New("fenced by a newer producer, or the transaction timed out")
	ErrState      = errors.New("no open transaction covers the request")
	ErrOutOfRange = errors.New("the offset is out of range")
)

// Schedule is the time in which a broker lives.
type Schedule interface {
	// After runs f in so many milliseconds, and Soon after a delay of the schedule's choosing.
	After(millis int64, f func())
	Soon(f func())
}

// Broker is a whole Kafka cluster, with one consumer group.
type Broker struct {
	schedule  Schedule
	timeout   int64
	topics    map[string][]*Log
	producers map[string]*producer
	// offsets are those in force, and former those that they replaced. written counts all that have been sent.
	offsets, former map[record.Partition]offset
	written         int
}

// offset has its place in the group's log. Of two that are committed the later counts, whichever marker comes first.
type offset struct {
	record.Offset
	place int
}

// Identity is a producer's right to write, until the next fence of its id.
type Identity struct {
	producer *producer
	epoch    int
}

// producer is what Kafka knows of one transactional id.
type producer struct {
	epoch int
	open  *transaction // or nil
	// markers counts those of the last transaction that are still to be written.
	markers   int
	committed bool // whether the last transaction was
	pending   map[record.Partition]offset
	// batches holds the last one that each log took in this epoch.
	batches map[*Log]sequenced
}

type transaction struct {
	logs  []*Log
	group bool
}

type sequenced struct {
	sequence int
	written  record.Written
}

// New returns a broker that aborts a transaction after timeout milliseconds.
func New(s Schedule, timeout int64) *Broker {
	return &Broker{
		schedule: s, timeout: timeout, topics: map[string][]*Log{}, producers: map[string]*producer{},
		offsets: map[record.Partition]offset{}, former: map[record.Partition]offset{},
	}
}

// Grow creates a topic, or adds partitions until it has that many.
func (b *Broker) Grow(topic string, partitions int) {
	for len(b.topics[topic]) < partitions {
		b.topics[topic] = append(b.topics[topic], &Log{})
	}
}

// Topic returns a topic's partitions.
func (b *Broker) Topic(name string) []*Log { return b.topics[name] }

// Log returns one partition.
func (b *Broker) Log(p record.Partition) *Log { return b.topics[p.Topic][p.Index] }

// Fence is InitProducerId. It aborts the open transaction, and succeeds only once that is settled.
func (b *Broker) Fence(id string) (Identity, error) {
	p := b.producers[id]
	if p == nil {
		p = &producer{pending: map[record.Partition]offset{}}
		b.producers[id] = p
	}
	if p.open != nil {
		b.abort(p)
	}
	if p.markers > 0 {
		return Identity{}, ErrBusy
	}
	p.epoch, p.committed, p.batches = p.epoch+1, false, map[*Log]sequenced{}
	return Identity{p, p.epoch}, nil
}

func (id Identity) check() error {
	switch p := id.producer; {
	case p.epoch != id.epoch:
		return ErrFenced
	case p.markers > 0:
		return ErrBusy
	}
	return nil
}

// begin returns the open transaction, which any request that adds to one may have begun.
func (b *Broker) begin(p *producer) *transaction {
	if p.open == nil {
		t := &transaction{}
		p.open = t
		b.schedule.After(b.timeout, func() {
			if p.open == t {
				b.abort(p)
			}
		})
	}
	return p.open
}

// AddPartitions is AddPartitionsToTxn.
func (b *Broker) AddPartitions(id Identity, logs []*Log) error {
	if err := id.check(); err != nil {
		return err
	}
	t := b.begin(id.producer)
	for _, l := range logs {
		if !slices.Contains(t.logs, l) {
			t.logs = append(t.logs, l)
		}
	}
	return nil
}

// AddGroup is AddOffsetsToTxn.
func (b *Broker) AddGroup(id Identity) error {
	if err := id.check(); err != nil {
		return err
	}
	b.begin(id.producer).group = true
	return nil
}

// Produce writes a batch, unless it has done so under that sequence number already.
// As Kafka does since 3.6, it refuses one that the open transaction does not cover.
func (b *Broker) Produce(id Identity, l *Log, sequence int, batch *record.Batch) (record.Written, error) {
	p := id.producer
	switch last := p.batches[l]; {
	case p.epoch != id.epoch:
		return record.Written{}, ErrFenced
	case sequence == last.sequence:
		return last.written, nil
	case sequence < last.sequence || p.open == nil || !slices.Contains(p.open.logs, l):
		return record.Written{}, ErrState
	}
	p.batches[l] = sequenced{sequence, l.write(p, batch)}
	return p.batches[l].written, nil
}

// CommitOffsets is TxnOffsetCommit. The offsets are pending until the group gets its marker.
func (b *Broker) CommitOffsets(id Identity, offsets map[record.Partition]record.Offset) error {
	if err := id.check(); err != nil {
		return err
	}
	if t := id.producer.open; t == nil || !t.group {
		return ErrState
	}
	b.written++
	for p, o := range offsets {
		id.producer.pending[p] = offset{o, b.written}
	}
	return nil
}

// End is EndTxn, to commit. Nothing in the request says which of an epoch's transactions it means.
func (b *Broker) End(id Identity) error {
	if err := id.check(); err != nil {
		return err
	}
	if p := id.producer; p.open != nil {
		b.settle(p, true)
	} else if !p.committed {
		return ErrState
	}
	return nil
}

func (b *Broker) abort(p *producer) {
	p.epoch++
	b.settle(p, false)
}

func (b *Broker) settle(p *producer, commit bool) {
	t := p.open
	p.open, p.committed, p.markers = nil, commit, len(t.logs)+1
	for _, l := range t.logs {
		b.schedule.Soon(func() {
			l.mark(p, commit)
			p.markers--
		})
	}
	b.schedule.Soon(func() {
		for partition, o := range p.pending {
			if commit && o.place > b.offsets[partition].place {
				b.former[partition], b.offsets[partition] = b.offsets[partition], o
			}
		}
		clear(p.pending)
		p.markers--
	})
}

// Committed is OffsetFetch, for stable offsets only.
func (b *Broker) Committed(partitions []record.Partition) (map[record.Partition]record.Offset, error) {
	for _, partition := range partitions {
		for _, p := range b.producers {
			if _, pending := p.pending[partition]; pending {
				return nil, ErrBusy
			}
		}
	}
	return b.LastCommitted(partitions), nil
}

// LastCommitted is Committed without regard to open transactions.
func (b *Broker) LastCommitted(partitions []record.Partition) map[record.Partition]record.Offset {
	offsets := map[record.Partition]record.Offset{}
	for _, partition := range partitions {
		if offset, ok := b.offsets[partition]; ok {
			offsets[partition] = offset.Offset
		}
	}
	return offsets
}

// Former returns the offset that a partition had before its last commit, if it had one.
func (b *Broker) Former(p record.Partition) (record.Offset, bool) {
	return b.former[p].Offset, b.former[p].place > 0
}

// Settled reports whether every transaction has ended and has all its markers.
func (b *Broker) Settled() bool {
	for _, p := range b.producers {
		if p.open != nil || p.markers > 0 {
			return false
		}
	}
	return true
}

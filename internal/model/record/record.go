// Package record holds the untyped Kafka vocabulary that every layer shares:
// records, packed batches of them, and what a fetch or a commit carries.
package record

import (
	"cmp"
	"math"
	"strconv"
)

// Times are milliseconds since 1970. These two lie outside every real one, and far
// enough from the ends of int64 that adding a duration to them cannot overflow.
const (
	NoTime    int64 = math.MinInt64 / 4
	EndOfTime int64 = math.MaxInt64 / 4
)

// Partition names one partition of a topic.
type Partition struct {
	Topic string
	Index int32
}

func (p Partition) String() string { return p.Topic + "/" + strconv.Itoa(int(p.Index)) }

// Compare orders by topic and index.
func (p Partition) Compare(q Partition) int {
	return cmp.Or(cmp.Compare(p.Topic, q.Topic), cmp.Compare(p.Index, q.Index))
}

// TopicID tells a topic from an earlier one of the same name.
type TopicID [16]byte

// Header is one Kafka record header.
type Header struct {
	Key   string
	Value []byte
}

// Record is one Kafka record. A nil Key or Value is Kafka's null, which differs from empty.
type Record struct {
	Offset  int64
	Time    int64
	Key     []byte
	Value   []byte
	Headers []Header
}

// Size is the number of bytes in the record's key, value and headers.
func (r *Record) Size() int {
	n := len(r.Key) + len(r.Value)
	for _, h := range r.Headers {
		n += len(h.Key) + len(h.Value)
	}
	return n
}

// Span is the range of offsets that a partition holds.
type Span struct {
	Start  int64 // the log start offset
	Stable int64 // the last stable offset: a read-committed reader stops here
	End    int64 // the high watermark
}

// Fetched is the result of one successful read-committed fetch from one partition.
type Fetched struct {
	Partition Partition
	// Batch holds committed data records only, and is nil if there are none. The receiver owns it.
	Batch *Batch
	// Next is the fetch position: past the batch, and past any markers, aborted records
	// and batches emptied by compaction that the broker sent with it.
	Next int64
	Span Span
	// Asked is when the fetch was sent, in Unix milliseconds, or 0 if it took no time. A process that
	// wakes from a freeze finds old answers, and must not take Span for how things stand now.
	Asked int64
	// Authors says who wrote the records, if the reader has asked for that.
	Authors []Authored
}

// Authored says that one producer wrote the records From one offset up To another. Producer is -1 if it had no id.
type Authored struct{ Producer, From, To int64 }

// Offset is a committed position in an input, with the task's metadata about it.
type Offset struct {
	Next     int64
	Metadata string
}

// Output is what one transaction writes to one partition.
type Output struct {
	Partition Partition
	Batch     *Batch
}

// Transaction is everything that one commit makes durable, all of it or none.
type Transaction struct {
	Outputs []Output // no batch is empty, and no partition appears twice
	Offsets map[Partition]Offset
	// Replayed holds, for each changelog that the task writes for the first time, where its replay ended.
	// The transaction must not commit unless that is where its records land.
	Replayed map[Partition]int64
	// Resumed, unless it is nil, holds the committed offsets that the task has read. The transaction must not replace others.
	Resumed map[Partition]Offset
}

// SizeOf returns the bytes that some outputs hold.
func SizeOf(outputs []Output) (size int) {
	for _, o := range outputs {
		size += o.Batch.Size()
	}
	return size
}

// Written is where an Output landed. Other writers' records may lie in between.
type Written struct {
	First int64 // the offset of the first record
	Next  int64 // the offset after the last record; the commit marker is not counted
}

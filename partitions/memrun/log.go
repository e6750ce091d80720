package memrun

import (
	"bytes"
	"cmp"
	"slices"
	"sort"

	"github.com/levada-streams/levada/internal/model/deadletter"
	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/model/step"
)

// Entry is a record in a topic.
type Entry struct {
	record.Record
	Partition int32
	// Seq orders all the records that were ever written.
	Seq int
}

// partition is one log. As in Kafka, markers and aborted records take up offsets.
type partition struct {
	entries    []Entry
	start, end int64
}

func (p *partition) span() record.Span { return record.Span{Start: p.start, Stable: p.end, End: p.end} }

// from returns the entries at and after an offset.
func (p *partition) from(offset int64) []Entry {
	return p.entries[sort.Search(len(p.entries), func(i int) bool { return p.entries[i].Offset >= offset }):]
}

func (p *partition) purge(before int64) {
	p.start = max(p.start, before)
	p.entries = p.from(p.start)
}

// topic returns a topic's partitions, and creates it if it is missing.
func (j *Job) topic(name string, partitions int) []*partition {
	if j.topics[name] == nil {
		j.Grow(name, partitions)
	}
	return j.topics[name]
}

func (j *Job) log(p record.Partition) *partition { return j.topics[p.Topic][p.Index] }

// Grow creates a topic, or adds partitions to it until it has that many.
func (j *Job) Grow(topic string, partitions int) {
	for len(j.topics[topic]) < partitions {
		j.topics[topic] = append(j.topics[topic], &partition{})
	}
	if j.plan != nil && j.plan.Partitions[topic] != 0 {
		j.replan = true
	}
}

// Partitions returns how many partitions a topic has, and creates it if it is missing.
func (j *Job) Partitions(topic string) int { return len(j.topic(topic, j.options.Partitions)) }

// Produce appends a copy of r to a partition, or given -1 to the one where Java's producer would put it.
func (j *Job) Produce(topic string, index int32, r record.Record) {
	n := j.Partitions(topic)
	if index < 0 {
		if index = 0; r.Key != nil {
			index = record.Place(r.Key, n)
		}
	}
	j.append(record.Partition{Topic: topic, Index: index}, &r)
}

// Redrive feeds a dead letter back.
func (j *Job) Redrive(l deadletter.Failure, r record.Record) {
	partitions := j.Partitions(l.Redrive)
	j.append(l.Route(min(partitions, cmp.Or(j.layout.Manifest.RedriveTasks(App)[l.Redrive], partitions))), &r)
}

func (j *Job) append(to record.Partition, r *record.Record) {
	p := j.log(to)
	j.written, j.changes = j.written+1, j.changes+1
	kept := record.Record{Offset: p.end, Time: r.Time, Key: bytes.Clone(r.Key), Value: bytes.Clone(r.Value), Headers: r.Headers}
	p.entries, p.end = append(p.entries, Entry{kept, to.Index, j.written}), p.end+1
}

// Read returns the records of a topic that were written after the one numbered seq, in the order of writing.
func (j *Job) Read(topic string, seq int) []Entry {
	var entries []Entry
	for _, p := range j.topics[topic] {
		entries = append(entries, p.entries[sort.Search(len(p.entries), func(i int) bool { return p.entries[i].Seq > seq }):]...)
	}
	sort.Slice(entries, func(a, b int) bool { return entries[a].Seq < entries[b].Seq })
	return entries
}

// Changelog returns the topic that a store is logged to now, which a rescale changes.
func (j *Job) Changelog(store string) string {
	return j.plan.Changelog(j.graph.Stores[slices.IndexFunc(j.graph.Stores, func(s *graph.Store) bool { return s.Name == store })])
}

// commit applies a transaction.
func (j *Job) commit(t record.Transaction) []record.Written {
	written := make([]record.Written, len(t.Outputs))
	for i, out := range t.Outputs {
		p := j.topic(out.Partition.Topic, 1)[out.Partition.Index] // that for late records is made on first need
		written[i].First = p.end
		for r := range out.Batch.All() {
			j.append(out.Partition, r)
		}
		written[i].Next = p.end
		p.end++ // the marker
	}
	for p, offset := range t.Offsets {
		if spoil := j.options.Faults.Metadata; spoil != nil {
			metadata, _ := step.ParseMetadata(offset.Metadata)
			spoil(&metadata)
			offset.Metadata = metadata.Encode()
		}
		j.offsets[p] = offset
	}
	j.changes++
	return written
}

// abort leaves the gaps of a transaction that was written and then aborted.
func (j *Job) abort(t record.Transaction) {
	for _, out := range t.Outputs {
		j.topic(out.Partition.Topic, 1)[out.Partition.Index].end += int64(out.Batch.Len()) + 1
	}
	j.changes++
}

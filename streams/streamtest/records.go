package streamtest

import (
	"time"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/streams"
)

// Send writes a record to a topic, with the wall clock's time. To send null keys or undecodable
// bytes, use a Topic of the same name whose types are Maybe or []byte.
func Send[K, V any](d *Driver, to streams.Topic[K, V], key K, value V) {
	d.tb.Helper()
	SendRecord(d, to, streams.Record[K, V]{Key: key, Value: value})
}

// SendRecord is Send for a record with its own time or headers.
func SendRecord[K, V any](d *Driver, to streams.Topic[K, V], r streams.Record[K, V]) {
	d.tb.Helper()
	send(d, to, r, true)
}

// Delete writes a tombstone to a topic.
func Delete[K, V any](d *Driver, to streams.Topic[K, V], key K) {
	d.tb.Helper()
	DeleteAt(d, to, key, time.Time{})
}

// DeleteAt is Delete for a tombstone with its own time.
func DeleteAt[K, V any](d *Driver, to streams.Topic[K, V], key K, at time.Time) {
	d.tb.Helper()
	send(d, to, streams.Record[K, V]{Key: key, Time: at}, false)
}

func send[K, V any](d *Driver, to streams.Topic[K, V], r streams.Record[K, V], present bool) {
	d.tb.Helper()
	out := record.Record{Time: d.job.Now(), Headers: r.Headers}
	if !r.Time.IsZero() {
		out.Time = r.Time.UnixMilli()
	}
	var value any
	if present {
		value = r.Value
	}
	var err error
	if out.Key, out.Value, err = graph.CodecOf(d.topology, to).Encode(r.Key, value); err != nil {
		d.tb.Fatalf("sending to topic %q: %v", to.Name, err)
	}
	partition, n := -1, d.job.Partitions(to.Name)
	if to.Partition != nil {
		if partition = to.Partition(r.Key, streams.Maybe[V]{Value: r.Value, OK: present}, n); partition < 0 || partition >= n {
			d.tb.Fatalf("the partitioner chose partition %d, but topic %q has %d", partition, to.Name, n)
		}
	}
	d.job.Produce(to.Name, int32(partition), out)
	d.settle()
}

// Read returns the records that a topic has received since it was last read, in the order of
// their commits. It leaves out tombstones.
func Read[K, V any](d *Driver, from streams.Topic[K, V]) []streams.Record[K, V] {
	d.tb.Helper()
	var records []streams.Record[K, V]
	for _, r := range ReadChanges(d, from) {
		if r.Value.OK {
			records = append(records, streams.Record[K, V]{Key: r.Key, Value: r.Value.Value, Time: r.Time, Headers: r.Headers})
		}
	}
	return records
}

// ReadChanges is Read with the tombstones, whose values are absent.
func ReadChanges[K, V any](d *Driver, from streams.Topic[K, V]) []streams.Record[K, streams.Maybe[V]] {
	d.tb.Helper()
	codec := graph.CodecOf(d.topology, from)
	var records []streams.Record[K, streams.Maybe[V]]
	for _, e := range d.job.Read(from.Name, d.read[from.Name]) {
		key, value, err := codec.Decode(e.Key, e.Value)
		if err != nil {
			d.tb.Fatalf("reading topic %q, partition %d, offset %d: %v", from.Name, e.Partition, e.Offset, err)
		}
		r := streams.Record[K, streams.Maybe[V]]{Time: time.UnixMilli(e.Time).UTC(), Headers: e.Headers}
		r.Key, _ = key.(K)
		r.Value.Value, r.Value.OK = value.(V)
		records, d.read[from.Name] = append(records, r), e.Seq
	}
	return records
}

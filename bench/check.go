package main

import (
	"context"
	"fmt"
	"hash/maphash"

	"github.com/levada-streams/levada/internal/model/record"
)

// A history sums up one key's records: their number, and a hash of their
// partitions, values and times that depends on their order.
type history struct {
	records int
	hash    uint64
}

// histories holds a whole topic in memory that grows only with its keys.
type histories map[string]history

var hashSeed = maphash.MakeSeed()

func (hs histories) add(partition int32, r *record.Record) {
	type link struct {
		previous, value uint64
		time            int64
		partition       int32
		tombstone       bool
	}
	h := hs[string(r.Key)]
	next := link{h.hash, maphash.Bytes(hashSeed, r.Value), r.Time, partition, r.Value == nil}
	hs[string(r.Key)] = history{h.records + 1, maphash.Comparable(hashSeed, next)}
}

// replace makes a record the whole history of its key.
func (hs histories) replace(partition int32, r *record.Record) {
	delete(hs, string(r.Key))
	hs.add(partition, r)
}

func (hs histories) records() (n int) {
	for _, h := range hs {
		n += h.records
	}
	return n
}

// check compares every committed output record with what is expected of the first n input records.
func (r *rig) check(ctx context.Context, j job, n int) error {
	return r.checkBy(ctx, j, n, histories.add)
}

// checkLatest compares only each key's last record, for a table whose earlier updates depend on when commits happen.
func checkLatest(ctx context.Context, r *rig, j job, n int) error {
	return r.checkBy(ctx, j, n, histories.replace)
}

func (r *rig) checkBy(ctx context.Context, j job, n int, take func(histories, int32, *record.Record)) error {
	want, got := histories{}, histories{}
	checked := func(rec *record.Record) *record.Record {
		if j.untimed {
			return &record.Record{Key: rec.Key, Value: rec.Value}
		}
		return rec
	}
	for rec := range j.expect(j.generate(n)) {
		want.add(record.Place(rec.Key, j.partitions), checked(rec))
	}
	if err := r.readOutput(ctx, j, func(p int32, rec *record.Record) { take(got, p, checked(rec)) }); err != nil {
		return err
	}
	if err := compare(got, want); err != nil {
		return fmt.Errorf("%w; the output has %d records and should have %d", err, got.records(), want.records())
	}
	return nil
}

// readOutput visits every committed output record. Its bytes are valid only during the visit.
func (r *rig) readOutput(ctx context.Context, j job, visit func(partition int32, r *record.Record)) error {
	spans, err := r.client.Spans(ctx, j.partitionsOf(output)...)
	if err != nil {
		return err
	}
	for p, span := range spans {
		err := r.client.Read(ctx, p, span.Start, span.End, func(rec *record.Record) error {
			visit(p.Index, rec)
			return nil
		})
		if err != nil {
			return fmt.Errorf("reading the output: %w", err)
		}
	}
	return nil
}

func compare(got, want histories) error {
	for _, keys := range []histories{want, got} {
		for key := range keys {
			switch g, w := got[key], want[key]; {
			case g.records != w.records:
				return fmt.Errorf("wrong output: key %q has %d records, not %d", key, g.records, w.records)
			case g.hash != w.hash:
				return fmt.Errorf("wrong output: the records of key %q differ in value, time, partition or order", key)
			}
		}
	}
	return nil
}

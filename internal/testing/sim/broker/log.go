package broker

import (
	"bytes"
	"slices"
	"sort"

	"github.com/levada-streams/levada/internal/model/record"
)

// Log is one partition.
type Log struct {
	entries    []entry
	start, end int64
	// open holds the parts that await their markers, oldest first.
	open []*part
}

// entry is a record or a marker.
type entry struct {
	record.Record
	marker bool
	part   *part // nil outside a transaction
	// cleanedAt is when the cleaner first passed a tombstone, or 0.
	cleanedAt int64
}

// part is what one transaction has written to one log.
type part struct {
	by      *producer
	first   int64
	aborted bool
}

func (e *entry) visible() bool { return !e.marker && (e.part == nil || !e.part.aborted) }

// Span returns the log's start, last stable offset and high watermark.
func (l *Log) Span() record.Span {
	span := record.Span{Start: l.start, Stable: l.end, End: l.end}
	if len(l.open) > 0 {
		span.Stable = l.open[0].first
	}
	return span
}

// Append writes a copy of r outside any transaction.
func (l *Log) Append(r *record.Record) { l.append(r, nil) }

func (l *Log) append(r *record.Record, in *part) {
	kept := record.Record{Offset: l.end, Time: r.Time, Key: bytes.Clone(r.Key), Value: bytes.Clone(r.Value), Headers: r.Headers}
	l.entries, l.end = append(l.entries, entry{Record: kept, part: in}), l.end+1
}

func (l *Log) partOf(p *producer) int {
	return slices.IndexFunc(l.open, func(open *part) bool { return open.by == p })
}

func (l *Log) write(p *producer, batch *record.Batch) record.Written {
	if l.partOf(p) < 0 {
		l.open = append(l.open, &part{by: p, first: l.end})
	}
	in, first := l.open[l.partOf(p)], l.end
	for r := range batch.All() {
		l.append(r, in)
	}
	return record.Written{First: first, Next: l.end}
}

func (l *Log) mark(p *producer, commit bool) {
	if i := l.partOf(p); i >= 0 {
		l.open[i].aborted = !commit
		l.open = slices.Delete(l.open, i, i+1)
	}
	l.entries, l.end = append(l.entries, entry{Record: record.Record{Offset: l.end}, marker: true}), l.end+1
}

func (l *Log) index(offset int64) int {
	return sort.Search(len(l.entries), func(i int) bool { return l.entries[i].Offset >= offset })
}

// Fetch reads committed records from among the next limit entries.
func (l *Log) Fetch(from int64, limit int) (record.Fetched, error) {
	if from < l.start || from > l.end {
		return record.Fetched{}, ErrOutOfRange
	}
	f := record.Fetched{Span: l.Span()}
	f.Next = max(from, f.Span.Stable)
	entries := l.entries[l.index(from):l.index(f.Next)]
	if len(entries) > limit {
		entries, f.Next = entries[:limit], entries[limit-1].Offset+1
	}
	for i := range entries {
		if !entries[i].visible() {
			continue
		}
		if f.Batch == nil {
			f.Batch = record.NewBatch(1)
		}
		f.Batch.Append(&entries[i].Record)
	}
	return f, nil
}

// UpTo returns the log as a replica has it that ends at an offset. It is for reading.
func (l *Log) UpTo(end int64) *Log {
	end = max(min(end, l.end), l.start)
	open := slices.DeleteFunc(slices.Clone(l.open), func(p *part) bool { return p.first >= end })
	return &Log{entries: l.entries[:l.index(end)], start: l.start, end: end, open: open}
}

// HoldsRecords reports whether anything but markers lies between two offsets, committed or not.
func (l *Log) HoldsRecords(from, to int64) bool {
	return from < to && slices.ContainsFunc(l.entries[l.index(from):l.index(to)], func(e entry) bool { return !e.marker })
}

// Purge deletes the records before an offset.
func (l *Log) Purge(before int64) {
	l.start = max(l.start, before)
	l.entries = l.entries[l.index(l.start):]
}

// Compact leaves each key only its last committed record among the stable ones before an offset. A tombstone before
// deletable goes too, once retention has passed since the cleaner first met it there.
func (l *Log) Compact(before, deletable, now, retention int64) {
	before = min(before, l.Span().Stable)
	last := map[string]int64{}
	for i := range l.index(before) {
		if e := &l.entries[i]; e.visible() {
			last[string(e.Key)] = e.Offset
			if e.Value == nil && e.cleanedAt == 0 && e.Offset < deletable {
				e.cleanedAt = now
			}
		}
	}
	l.entries = slices.DeleteFunc(l.entries, func(e entry) bool {
		expired := e.cleanedAt != 0 && now >= e.cleanedAt+retention && e.Offset < deletable
		return e.Offset < before && (!e.visible() || last[string(e.Key)] != e.Offset || expired)
	})
}

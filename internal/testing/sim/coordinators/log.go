package coordinators

import (
	"slices"

	"github.com/levada-streams/levada/internal/model/membership"
)

// Log is a compacted topic with one partition.
type Log struct {
	records []membership.Record
	end     int64
}

func (l *Log) append(records []membership.Record) {
	for _, r := range records {
		r.Offset = l.end
		l.records, l.end = append(l.records, r), l.end+1
	}
}

func (l *Log) between(from, to int64) []membership.Record {
	index := func(offset int64) int {
		i, _ := slices.BinarySearchFunc(l.records, offset, func(r membership.Record, offset int64) int { return int(r.Offset - offset) })
		return i
	}
	return l.records[index(from):index(to)]
}

func isTombstone(r membership.Record) bool {
	return r.Beat == nil && r.Claim == nil && r.Assignment == nil
}

// lastBefore returns the offset of each key's last record before an offset.
func (l *Log) lastBefore(offset int64) map[string]int64 {
	last := map[string]int64{}
	for _, r := range l.between(0, offset) {
		last[r.Key] = r.Offset
	}
	return last
}

// compact leaves each key only its last record before an offset, and drops that too if it is a tombstone before expired.
func (l *Log) compact(before, expired int64) {
	before = max(before, 0)
	last := l.lastBefore(before)
	l.records = slices.DeleteFunc(l.records, func(r membership.Record) bool {
		return r.Offset < before && (last[r.Key] != r.Offset || isTombstone(r) && r.Offset < expired)
	})
}

// Live returns the records that compaction would never remove.
func (l *Log) Live() []membership.Record {
	last := l.lastBefore(l.end)
	return slices.DeleteFunc(slices.Clone(l.records), func(r membership.Record) bool { return last[r.Key] != r.Offset || isTombstone(r) })
}

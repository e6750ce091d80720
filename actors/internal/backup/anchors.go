package backup

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/levada-streams/levada/internal/kafka"
	"github.com/levada-streams/levada/internal/model/layout"
	"github.com/levada-streams/levada/internal/model/record"
)

// anchorSize is how many records an Anchor has.
const anchorSize = 32

// errEnough ends a read early.
var errEnough = errors.New("enough")

// Source is one partition of a user's topic.
type Source struct {
	Client    *kafka.Client
	Partition record.Partition
	Span      record.Span
}

func printOf(r *record.Record) Print {
	return Print{r.Time, xxhash.Sum64(layout.Waiting{Key: r.Key, Value: r.Value}.Append(nil))}
}

func (p Print) after(sum uint64) uint64 {
	all, _ := binary.Append(nil, binary.BigEndian, []uint64{sum, uint64(p.Time), p.Sum}) // their size is fixed
	return xxhash.Sum64(all)
}

func (s Source) read(ctx context.Context, from, to int64, visit func(offset int64, p Print) (more bool)) error {
	err := s.Client.Read(ctx, s.Partition, max(from, s.Span.Start), to, func(r *record.Record) error {
		if !visit(r.Offset, printOf(r)) {
			return errEnough
		}
		return nil
	})
	if errors.Is(err, errEnough) {
		return nil
	}
	return err
}

// run visits the records from the first whose timestamp is the given one or later.
func (s Source) run(ctx context.Context, time, to int64, visit func(offset int64, p Print) (more bool)) error {
	offsets, err := s.Client.OffsetsAt(ctx, time, s.Partition)
	if err != nil {
		return err
	}
	return s.read(ctx, offsets[s.Partition], to, visit)
}

// AnchorAt describes the place before an offset.
func (s Source) AnchorAt(ctx context.Context, next int64) (a Anchor, err error) {
	a.Whole = s.Span.Start == 0
	for from, back := next, int64(2*anchorSize); len(a.Before) < anchorSize && from > s.Span.Start && err == nil; back *= 8 {
		from, a.Before = next-back, nil
		err = s.read(ctx, from, next, func(_ int64, p Print) bool {
			a.Before = append(a.Before[max(len(a.Before)+1-anchorSize, 0):], p)
			return true
		})
	}
	switch {
	case err != nil:
	case len(a.Before) > 0:
		err = s.run(ctx, a.Before[len(a.Before)-1].Time, next, func(_ int64, p Print) bool {
			a.Run, a.RunSum = a.Run+1, p.after(a.RunSum)
			return true
		})
	case !a.Whole:
		err = s.read(ctx, next, s.Span.Stable, func(_ int64, p Print) bool {
			a.After = append(a.After, p)
			return len(a.After) < anchorSize
		})
	}
	return a, err
}

// Find returns the offset that an anchor stands for in a mirror. taken is when the anchor was made.
func (s Source) Find(ctx context.Context, a *Anchor, taken time.Time) (int64, error) {
	switch {
	case len(a.Before) > 0:
		if next, err := s.findRun(ctx, a); next >= 0 || err != nil {
			return next, err
		}
		_, last, err := s.search(ctx, a.Before)
		return last + 1, err
	case len(a.After) > 0:
		first, _, err := s.search(ctx, a.After)
		return first, err
	case a.Whole: // the job had read nothing
		return s.Span.Start, nil
	}
	old := false
	err := s.read(ctx, 0, s.Span.Stable, func(_ int64, p Print) bool {
		old = p.Time < taken.UnixMilli()
		return false
	})
	if old {
		err = fmt.Errorf("%v has records from before the backup, and the original had none left, so nothing says which the job has read", s.Partition)
	}
	return s.Span.Start, err
}

// findRun is the quick way, for a mirror that keeps timestamps. It tells equal records apart by counting them, and returns -1 if it fails.
func (s Source) findRun(ctx context.Context, a *Anchor) (next int64, err error) {
	var count int64
	var sum uint64
	err = s.run(ctx, a.Before[len(a.Before)-1].Time, s.Span.Stable, func(offset int64, p Print) bool {
		next, count, sum = offset+1, count+1, p.after(sum)
		return count < a.Run
	})
	if count == 0 || count != a.Run || sum != a.RunSum {
		next = -1
	}
	return next, err
}

// search reads the whole partition for the one place that has some records in a row. Timestamps count only to choose among several.
func (s Source) search(ctx context.Context, wanted []Print) (first, last int64, err error) {
	type place struct {
		first, last int64
		count       int
	}
	var alike, same place
	var seen []Print
	var offsets []int64
	err = s.read(ctx, 0, s.Span.Stable, func(offset int64, p Print) bool {
		gone := max(len(seen)+1-len(wanted), 0)
		seen, offsets = append(seen[gone:], p), append(offsets[gone:], offset)
		if slices.EqualFunc(seen, wanted, func(a, b Print) bool { return a.Sum == b.Sum }) {
			if alike = (place{offsets[0], offset, alike.count + 1}); slices.Equal(seen, wanted) {
				same = place{offsets[0], offset, same.count + 1}
			}
		}
		return true
	})
	switch {
	case err != nil:
		return 0, 0, err
	case same.count == 1:
		return same.first, same.last, nil
	case alike.count == 0:
		return 0, 0, fmt.Errorf("%v does not have the records at which the backup was cut: it is no mirror of the job's input, "+
			"or it has not got that far, or it has deleted them", s.Partition)
	case alike.count > 1:
		return 0, 0, fmt.Errorf("%v has the records at which the backup was cut in %d places, and their timestamps do not say which is meant",
			s.Partition, alike.count)
	}
	return alike.first, alike.last, nil
}

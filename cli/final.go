package cli

import (
	"bytes"
	"cmp"
	"context"
	"fmt"

	"github.com/tidwall/gjson"

	"github.com/levada-streams/levada/internal/files/sorted"
	"github.com/levada-streams/levada/internal/kafka"
	"github.com/levada-streams/levada/internal/lang/jsonval"
	"github.com/levada-streams/levada/internal/model/record"
)

const finalUsage = "print only the last value of each key, or of each of its windows, in order of key"

// window says which window of its key a record belongs to, if any. It goes by the
// header that a pipeline adds where the value may not say, and else by the value.
func (f *finalRows) window(r *record.Record, value jsonval.Value) (start, end int64, ok bool) {
	if start, end, ok = record.WindowOf(r.Headers, f.topic); ok || f.isTable {
		return start, end, !f.isTable
	}
	from, to := gjson.Get(string(value), "window_start"), gjson.Get(string(value), "window_end")
	return from.Int(), to.Int(), from.Type == gjson.Number && to.Type == gjson.Number
}

// printFinal prints the records that have no key, and then the last of each row that has not been deleted.
// Sorting brings a row's records together, so that memory does not grow with the keys.
func (p *printer) printFinal(ctx context.Context, client *kafka.Client, topic string, show showFunc, isTable bool) error {
	f := finalRows{topic: topic, isTable: isTable, withdrawn: withdrawals{at: map[keyAndTime]corrected{}}, order: sorted.Items{Limit: sortMemory}}
	defer f.order.Close()
	hasKeyless, withdrawn := false, map[string]int{}
	err := readTopic(ctx, client, topic, func(at record.Partition, r *record.Record) error {
		if r.Key == nil {
			if value, ok := record.Withdrawn(r); ok {
				withdrawn[jsonval.Value(value).Compact()]++
			}
			hasKeyless = true
			return nil
		}
		shown, err := show.record(at, r)
		if err != nil || f.withdrawn.note(r, shown) {
			return err
		}
		return f.add(r, shown)
	})
	if err == nil && hasKeyless {
		err = p.printKeyless(ctx, client, topic, show, withdrawn)
	}
	if err != nil {
		return err
	}
	return f.each(ctx, p.printShown)
}

// printKeyless leaves out as many records with each value as have been withdrawn.
func (p *printer) printKeyless(ctx context.Context, client *kafka.Client, topic string, show showFunc, withdrawn map[string]int) error {
	return readTopic(ctx, client, topic, func(at record.Partition, r *record.Record) error {
		if _, withdraws := record.Withdrawn(r); withdraws || r.Key != nil {
			return nil
		}
		shown, err := show.record(at, r)
		if err != nil {
			return err
		} else if withdrawn[string(shown.value)] > 0 {
			withdrawn[string(shown.value)]--
			return nil
		}
		return p.printShown(shown)
	})
}

// finalRows reduces a topic's records, which it is given partition after partition, to the last of each row.
type finalRows struct {
	topic   string
	isTable bool // it is known to have one row for each key
	// withdrawn has the records that do not count.
	withdrawn withdrawals
	order     sorted.Items
	id        []byte
	data      packed
}

func (f *finalRows) add(r *record.Record, s shownRecord) error {
	// The key is escaped and ended, so that it sorts before a longer one whatever follows it.
	f.id = f.id[:0]
	for _, b := range r.Key {
		if f.id = append(f.id, b); b == 0 {
			f.id = append(f.id, 0xff)
		}
	}
	f.id = append(f.id, 0, 0)
	if start, end, ok := f.window(r, s.value); ok {
		f.id = appendOrdered(appendOrdered(f.id, start), end)
	}
	if r.Value == nil {
		s.value = ""
	}
	f.data = f.data[:0].withNumber(int64(s.at.Index)).withNumber(s.offset).withNumber(s.time).
		withBytes([]byte(s.key)).withBytes([]byte(s.value)).withBytes([]byte(s.deadLetter))
	return f.order.Add(f.id, f.data)
}

// unpack leaves the value of a tombstone empty.
func (f *finalRows) unpack(p packed) shownRecord {
	return shownRecord{
		at: record.Partition{Topic: f.topic, Index: int32(p.number())}, offset: p.number(), time: p.number(),
		key: jsonval.Value(p.bytes()), value: jsonval.Value(p.bytes()), deadLetter: jsonval.Value(p.bytes()),
	}
}

// each visits the rows in order of key and window.
func (f *finalRows) each(ctx context.Context, visit func(shownRecord) error) error {
	var id []byte
	var lasts []shownRecord  // of that row, in each partition that has it
	var deleted *shownRecord // a tombstone of its key that names no window
	finish := func() error {
		if len(lasts) == 0 {
			return nil
		}
		last := lasts[0]
		for _, other := range lasts[1:] { // offsets do not compare across partitions
			if other.time >= last.time {
				last = other
			}
		}
		if lasts = lasts[:0]; last.value == "" {
			return nil
		}
		return visit(last)
	}
	err := drainSorted(&f.order, "printing the last of each key", func(next, data []byte) error {
		r := f.unpack(data)
		if f.withdrawn.has(r) {
			return nil
		}
		if !bytes.Equal(next, id) {
			if err := cmp.Or(ctx.Err(), finish()); err != nil {
				return err
			}
			if deleted != nil && bytes.HasPrefix(next, id) {
				return fmt.Errorf("topic %q, partition %d, offset %d: --final cannot tell which window of the key %s this tombstone deletes, "+
					"since it has no header %s", f.topic, deleted.at.Index, deleted.offset, deleted.key.Brief(), record.WindowHeader)
			}
			id, deleted = append(id[:0], next...), nil
		}
		if len(lasts) == 0 && r.value == "" {
			deleted = new(r)
		} else if r.value != "" {
			deleted = nil // the key has had a row with no window, which is what its tombstones are for
		}
		if n := len(lasts); n > 0 && lasts[n-1].at == r.at {
			lasts = lasts[:n-1]
		}
		lasts = append(lasts, r)
		return nil
	})
	if err != nil {
		return err
	}
	return finish()
}

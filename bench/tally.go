package main

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/levada-streams/levada/internal/model/record"
)

// A tally is the last count of each key. It checks counts that follow a
// repartition, where the order of the input, and so an update's time, is chance.
type tally map[string]int64

// readTally reads a job's output, in which each key must count up from 1 without a gap or a repeat.
func (r *rig) readTally(ctx context.Context, j job) (tally, error) {
	t := tally{}
	var wrong error
	err := r.readOutput(ctx, j, func(_ int32, rec *record.Record) {
		t[string(rec.Key)]++
		if n := t[string(rec.Key)]; wrong == nil && (len(rec.Value) != 8 || binary.BigEndian.Uint64(rec.Value) != uint64(n)) {
			wrong = fmt.Errorf("wrong output: update %d of key %q is %#x", n, rec.Key, rec.Value)
		}
	})
	return t, errors.Join(err, wrong)
}

func (t tally) total() (sum int64) {
	for _, n := range t {
		sum += n
	}
	return sum
}

// wrong counts the keys that are missing, stray or have another count.
func (t tally) wrong(want tally) (keys int64) {
	for key, n := range want {
		if t[key] != n {
			keys++
		}
	}
	for key := range t {
		if want[key] == 0 {
			keys++
		}
	}
	return keys
}

func (t tally) compare(want tally) error {
	if keys := t.wrong(want); keys > 0 {
		return fmt.Errorf("wrong output: %d of %d windows differ; %d records were counted, of %d", keys, len(want), t.total(), want.total())
	}
	return nil
}

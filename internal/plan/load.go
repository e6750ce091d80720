package plan

import (
	"errors"

	"github.com/levada-streams/levada/internal/lang/jsonval"
	"github.com/levada-streams/levada/internal/model/record"
)

// Loader returns a function that is Record for the rows of one load, in order. It doubts no time once it has seen one that
// shows the unit: a test's times may well count from 0.
func (s Source) Loader() func(row []byte) (record.Record, error) {
	sure := false
	return func(row []byte) (record.Record, error) {
		r, err := s.Record(row)
		if sure = sure || err == nil && r.Time != record.NoTime && r.Time < leastDoubted; sure && errors.As(err, new(DoubtedTimeError)) {
			err = nil
		}
		return r, err
	}
}

const leastDoubted = 1e8

// Sortable says whether the rows of a file may be put in order of time. The changes of a table's row must keep theirs.
func (s Source) Sortable() bool { return s.Timed && (s.Envelope == nil || !s.Table) }

// Converter returns a function that gives each row of a file its key and time. A stream without a time gets now,
// and a table the start of time, so that the whole table comes before any stream. The record may point into the row.
// It fails only for what is wrong with the whole file.
func (s Source) Converter(now int64) func(row []byte) (record.Record, error) {
	last, load, first := now, s.Loader(), true
	if s.Table || s.Timed {
		last = 0
	}
	return func(row []byte) (record.Record, error) {
		r, err := load(row)
		if first && errors.As(err, new(DoubtedTimeError)) {
			return r, err
		}
		if first = first && err != nil; err != nil {
			// The job meets the same fault in this row, and there on_error decides.
			if r.Time = record.NoTime; r.Value == nil {
				r.Value = row
			}
		}
		if r.Time == record.NoTime {
			r.Time = last
		}
		last = r.Time
		return r, nil
	}
}

// EncodeKey returns the bytes that the source reads as key.
func (s Source) EncodeKey(key jsonval.Value) ([]byte, error) {
	return s.Encoding.keys().Encode([]byte{}, key)
}

package layout

import (
	"bytes"

	"github.com/levada-streams/levada/internal/model/record"
)

const (
	// tallySlots is a prime, so that the keys of one task spread over all of them.
	tallySlots    = 251
	maxTalliedKey = 128
)

// Tally counts the records that follow one which is stored already, and that all go where it went:
// to the same hopping windows, or to its session.
type Tally struct {
	Key []byte
	// First is the time of the stored record, and Last the latest of all.
	First, Last int64
	// End is no later than the end of any window that the count is owed to.
	End   int64
	Count int64
	// Sum is for an operator that adds up more than their number.
	Sum any

	until int64 // the latest time that it takes
}

// Tallies lets a count of windows write once for many records of a key. They are in memory only: the operator
// must Settle before each commit, and before it closes a window that is Owed.
type Tallies struct {
	// Size and Advance are those of hopping windows. Sessions have their gap as Size, and no Advance.
	Size, Advance int64
	// Calendar, if not nil, gives the windows' bounds instead.
	Calendar *Calendar
	// Store adds a tally to its windows.
	Store func(*Tally) error

	slots    [tallySlots]Tally
	owing    bool
	earliest int64 // of the Ends that are owed
}

func (ts *Tallies) slot(key []byte) *Tally { return &ts.slots[record.Place(key, tallySlots)] }

// Take counts a record if its key has a tally that it fits, and returns that, or else nil. Windows that end at closed or before take no records.
func (ts *Tallies) Take(key []byte, time, closed int64) *Tally {
	t := ts.slot(key)
	if t.Key == nil || time < t.First || time > t.until || t.End <= closed || !bytes.Equal(t.Key, key) {
		return nil
	}
	if t.Count, t.Last = t.Count+1, max(t.Last, time); ts.Advance == 0 {
		t.until = t.Last + ts.Size
	}
	if !ts.owing || t.End < ts.earliest {
		ts.owing, ts.earliest = true, t.End
	}
	return t
}

// Begin starts a tally after a record that has been stored in all its windows.
func (ts *Tallies) Begin(key []byte, time int64) error {
	if len(key) > maxTalliedKey {
		return nil
	}
	t := ts.slot(key)
	if err := ts.settle(t); err != nil {
		return err
	}
	*t = Tally{Key: append(t.Key[:0], key...), First: time, Last: time, End: time, Sum: t.Sum, until: time + ts.Size}
	if ts.Calendar != nil {
		t.End = ts.Calendar.Window(time).End
		t.until = t.End - 1
	} else if ts.Advance > 0 {
		t.End = FirstHop(time, ts.Size, ts.Advance) + ts.Size
		t.until = min(t.End, (time/ts.Advance+1)*ts.Advance) - 1
	}
	return nil
}

// Owed reports whether a window that ends at lastEnd or before may lack some of its count.
func (ts *Tallies) Owed(lastEnd int64) bool { return ts.owing && ts.earliest <= lastEnd }

// Settle stores every count.
func (ts *Tallies) Settle() error {
	for i := 0; ts.owing && i < len(ts.slots); i++ {
		if err := ts.settle(&ts.slots[i]); err != nil {
			return err
		}
	}
	ts.owing = false
	return nil
}

func (ts *Tallies) settle(t *Tally) error {
	if t.Count == 0 {
		return nil
	}
	err := ts.Store(t)
	t.Count = 0
	return err
}

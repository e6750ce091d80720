package layout

import (
	"bytes"

	"github.com/levada-streams/levada/internal/model/record"
)

const (
	// tallySlots is a prime, so that the keys of one task spread over all of them.
	tallySlots    = 1021
	maxTalliedKey = 128
)

// Tally counts records of one key that all go to the same hopping windows, or to one session.
type Tally struct {
	Key []byte
	// First is the time of the record that began it, and Last the latest of all.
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
	if t.Key == nil || time < t.First || time > t.until || !ts.lasts(t.End, closed) || !bytes.Equal(t.Key, key) {
		return nil
	}
	ts.count(t, time)
	return t
}

// lasts reports whether a count may be owed to a window. Sessions end at any time, so one that is about to close takes none:
// or some session would be Owed at every moment.
func (ts *Tallies) lasts(end, closed int64) bool {
	if ts.Sessions() {
		return end-ts.Size/2 > closed
	}
	return end > closed
}

// Sessions reports whether the windows are those.
func (ts *Tallies) Sessions() bool { return ts.Advance == 0 && ts.Calendar == nil }

func (ts *Tallies) count(t *Tally, time int64) {
	if t.Count, t.Last = t.Count+1, max(t.Last, time); ts.Sessions() {
		t.until = t.Last + ts.Size
	}
	if !ts.owing || t.End < ts.earliest {
		ts.owing, ts.earliest = true, t.End
	}
}

// Begin is Take in a new tally. For sessions, end is the earliest end among the record's own and those that it links.
func (ts *Tallies) Begin(key []byte, time, end, closed int64) (*Tally, error) {
	var until int64
	if ts.Calendar != nil {
		end = ts.Calendar.Window(time).End
		until = end - 1
	} else if ts.Advance > 0 {
		end = FirstHop(time, ts.Size, ts.Advance) + ts.Size
		until = min(end, (time/ts.Advance+1)*ts.Advance) - 1
	}
	if len(key) > maxTalliedKey || !ts.lasts(end, closed) {
		return nil, nil
	}
	t := ts.slot(key)
	if err := ts.settle(t); err != nil {
		return nil, err
	}
	*t = Tally{Key: append(t.Key[:0], key...), First: time, Last: time, End: end, Sum: t.Sum, until: until}
	ts.count(t, time)
	return t, nil
}

// SettleKey stores the count of one key.
func (ts *Tallies) SettleKey(key []byte) error {
	if t := ts.slot(key); bytes.Equal(t.Key, key) {
		return ts.settle(t)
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
	if t.Count = 0; ts.Sessions() {
		t.End = t.Last
	}
	return err
}

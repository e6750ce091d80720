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
	whole bool  // it is all of its session, and so ends with its latest record
}

// Tallies lets a count of windows write once for many records of a key. They are in memory only: the operator
// must Settle before each commit, and SettleUpTo a window before it closes that.
type Tallies struct {
	// Size and Advance are those of hopping windows. Sessions have their gap as Size, and no Advance.
	Size, Advance int64
	// Calendar, if not nil, gives the windows' bounds instead.
	Calendar *Calendar
	// Store adds a tally to its windows.
	Store func(*Tally) error
	// Affords reports whether there is memory to store so many at once. A record for which there is not takes no tally.
	Affords func(tallies int) bool

	slots    [tallySlots]Tally
	unstored int // how many of those have a count
	owing    bool
	earliest int64 // of the Ends that are owed
}

func (ts *Tallies) slot(key []byte) *Tally { return &ts.slots[record.Place(key, tallySlots)] }

// Take counts a record if its key has a tally that it fits, and returns that, or else nil. Windows that end at closed or before take no records.
func (ts *Tallies) Take(key []byte, time, closed int64) *Tally {
	t := ts.slot(key)
	if t.Key == nil || time < t.First || time > t.until || t.End <= ts.soon(closed) || !bytes.Equal(t.Key, key) || !ts.hasRoom(t) {
		return nil
	}
	ts.count(t, time)
	return t
}

// hasRoom reports whether a slot may take a record.
func (ts *Tallies) hasRoom(t *Tally) bool { return t.Count > 0 || ts.Affords(ts.unstored+1) }

// soon returns the latest end of a window that is about to close. Sessions end at any time, so some are settled
// a little early, and take no tally then: or one would be due at every moment.
func (ts *Tallies) soon(closed int64) int64 {
	if ts.sessions() {
		return closed + ts.Size/8
	}
	return closed
}

func (ts *Tallies) sessions() bool { return ts.Advance == 0 && ts.Calendar == nil }

func (ts *Tallies) count(t *Tally, time int64) {
	if t.Count == 0 {
		ts.unstored++
	}
	if t.Count, t.Last = t.Count+1, max(t.Last, time); ts.sessions() {
		t.until = t.Last + ts.Size
	}
	if t.whole {
		t.End = t.Last
	}
	ts.owe(t)
}

func (ts *Tallies) owe(t *Tally) {
	if !ts.owing || t.End < ts.earliest {
		ts.owing, ts.earliest = true, t.End
	}
}

// Begin is Take in a new tally. For sessions, stored is the earliest end among those of the key that
// the record or a later one could link, or record.EndOfTime if there are none.
func (ts *Tallies) Begin(key []byte, time, stored, closed int64) (*Tally, error) {
	end, until := min(time, stored), time
	if ts.Calendar != nil {
		end = ts.Calendar.Window(time).End
		until = end - 1
	} else if ts.Advance > 0 {
		end = FirstHop(time, ts.Size, ts.Advance) + ts.Size
		until = min(end, (time/ts.Advance+1)*ts.Advance) - 1
	}
	t := ts.slot(key)
	if len(key) > maxTalliedKey || end <= ts.soon(closed) || !ts.hasRoom(t) {
		return nil, nil
	}
	if err := ts.settle(t); err != nil {
		return nil, err
	}
	*t = Tally{Key: append(t.Key[:0], key...), First: time, Last: time, End: end, until: until, whole: stored == record.EndOfTime}
	ts.count(t, time)
	return t, nil
}

// End stores a key's tally, which then takes no more records. Call it before the key's sessions change in any other way:
// stored again, the tally's span could link a session that none of its new records does.
func (ts *Tallies) End(key []byte) error {
	if t := ts.slot(key); bytes.Equal(t.Key, key) {
		t.until = record.NoTime
		return ts.settle(t)
	}
	return nil
}

// Settle stores every count.
func (ts *Tallies) Settle() error { return ts.SettleUpTo(record.EndOfTime) }

// SettleUpTo stores at least the counts that are owed to a window which ends at lastEnd or before.
func (ts *Tallies) SettleUpTo(lastEnd int64) error {
	if !ts.owing || ts.earliest > lastEnd {
		return nil
	}
	ts.owing, lastEnd = false, ts.soon(lastEnd)
	for i := range ts.slots {
		if t := &ts.slots[i]; t.Count > 0 && t.End > lastEnd {
			ts.owe(t)
		} else if err := ts.settle(t); err != nil {
			return err
		}
	}
	return nil
}

func (ts *Tallies) settle(t *Tally) error {
	if t.Count == 0 {
		return nil
	}
	ts.unstored--
	err := ts.Store(t)
	if t.Count, t.whole = 0, false; ts.sessions() {
		t.End = t.Last
	}
	return err
}

package streams

import (
	"cmp"
	"fmt"
	"strconv"
	"time"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/layout"
)

// Windows says how records are grouped by event time, when a group closes, and what is emitted. Times are whole milliseconds,
// and no window starts before 1970, except the calendar window that holds its first moment.
//
// A window closes when the watermark reaches its end plus the grace. A sliding window includes its end, so the watermark must
// be past that, and for a session past the gap too. Unless the windows are Final, every update is emitted.
//
// The kind, size, advance, unit and zone are part of the stored state: to change one, give the aggregate a new name or reset
// the job. The grace, the retention and Final may change between runs, but a window that has been dropped does not come back.
type Windows struct {
	shape                             shape
	size, advance                     time.Duration // a session's size is its gap
	grace, retain                     time.Duration
	graceIsSet, retainIsSet, onlyLast bool
	// calendar is set for tumbling windows whose size varies. size is then the least that is usual.
	calendar *calendar
}

type shape string

const (
	hopping  shape = "hopping"
	sliding  shape = "sliding"
	sessions shape = "sessions"
)

// maxHops is the most hopping windows that a record may fall into: it updates them all in one step.
const maxHops = 100_000

// Tumbling windows follow one another with no gap and no overlap.
func Tumbling(size time.Duration) Windows { return Hopping(size, size) }

// Hopping windows start every advance, and so overlap. A record costs one update for each of its windows, and may fall into at
// most 100,000.
func Hopping(size, advance time.Duration) Windows {
	return Windows{shape: hopping, size: size, advance: advance}
}

// Sliding windows hold records that are at most size apart. One ends at each record, and one starts 1 ms after it unless it
// would be empty. A record costs one update for each of its windows, which are about twice as many as its key's records within
// size.
func Sliding(size time.Duration) Windows { return Windows{shape: sliding, size: size} }

// Sessions are runs of a key's records, each at most gap from the next.
//
// When a record extends or links sessions, the old ones are deleted and then the new one is emitted, even if its bounds are the
// same. Final sessions show that only when one is corrected.
func Sessions(gap time.Duration) Windows { return Windows{shape: sessions, size: gap} }

// Grace keeps each window open for that much longer, and is a cut-off: a record that is further behind its partition is late.
// With none stated, not even zero, a window closes on time, and a record behind corrects it for as long as it is kept.
func (w Windows) Grace(d time.Duration) Windows {
	w.grace, w.graceIsSet = d, true
	return w
}

// Retain keeps a window for corrections, queries and joins until time is at least d past its start, or past a session's end.
// The least is the size or gap plus the grace, which is also the default if a grace is stated. If none is, a window is
// kept after it closes for 100 times its advance, size or gap, but for at least 10 minutes and at most 7 days.
//
// Windows are dropped in segments of half the retention, a minute at least, and no deletion is emitted. Tumbling and hopping
// windows have narrower segments where their size allows, down to a 32nd of the retention. When a run ends time, the last
// windows stay.
func (w Windows) Retain(d time.Duration) Windows {
	w.retain, w.retainIsSet = d, true
	return w
}

// Final emits each window when it closes, in the order of the windows' ends. One that is corrected after that is emitted
// again, whole, with the header [RevisionHeader]. Joins see a window only once it is emitted. Queries see open ones too.
// A final result has none of its records' headers.
func (w Windows) Final() Windows {
	w.onlyLast = true
	return w
}

// RevisionHeader marks a result that corrects an earlier one: a final window's, or an outer join's for a record that
// seemed to have no partner. Its value counts the corrections, in decimal digits from 1.
const RevisionHeader = "levada.revision"

func revision(n int64) []Header {
	if n == 0 {
		return nil
	}
	return []Header{{Key: RevisionHeader, Value: strconv.AppendInt(nil, n, 10)}}
}

// problem says why the windows make no sense, or returns "".
func (w Windows) problem() string {
	for _, d := range []time.Duration{w.size, w.advance, w.grace, w.retain} {
		if d%time.Millisecond != 0 {
			return fmt.Sprintf("%v is not a whole number of milliseconds", d)
		}
	}
	switch {
	case w.calendar != nil && w.calendar.problem != "":
		return w.calendar.problem
	case w.shape == "":
		return "they are the zero value; use Tumbling, Calendar, Hopping, Sliding or Sessions"
	case w.size <= 0:
		return fmt.Sprintf("the size or gap is %v; it must be positive", w.size)
	case w.grace < 0:
		return fmt.Sprintf("the grace is %v; it cannot be negative", w.grace)
	case w.retainIsSet && w.retain.Milliseconds() < w.size.Milliseconds()+w.grace.Milliseconds():
		return fmt.Sprintf("the retention, %v, is shorter than %v plus a grace of %v", w.retain, w.size, w.grace)
	case w.shape != hopping:
		return ""
	case w.advance <= 0 || w.advance > w.size:
		return fmt.Sprintf("the advance is %v; it must be positive and at most the size, %v", w.advance, w.size)
	case (w.size-1)/w.advance >= maxHops:
		return fmt.Sprintf("a record would fall into more than %d of them; use a longer advance than %v", maxHops, w.advance)
	}
	return ""
}

// timing is a Windows in milliseconds.
type timing struct {
	size, advance, grace int64
	// With no grace, a window would close once time is onTime past its end. It takes records for slack after that,
	// and is there for kept.
	onTime, slack, kept int64
	// keepAfter is how long after its end it may be dropped.
	keepAfter int64
	layout    layout.Windows
	calendar  *layout.Calendar // nil for other windows
}

// timing returns a value for one task.
func (w Windows) timing() timing {
	t := timing{size: w.size.Milliseconds(), advance: w.advance.Milliseconds(), grace: w.grace.Milliseconds()}
	switch {
	case w.retainIsSet:
		t.kept = w.retain.Milliseconds() - t.size
	case w.graceIsSet:
		t.kept = t.grace
	default:
		t.kept = usualSlack(cmp.Or(t.advance, t.size))
	}
	if t.slack = t.kept; w.graceIsSet {
		t.slack = t.grace
	}
	retain := t.size + t.kept
	t.layout = layout.Windows{Segments: layout.SegmentsFor(retain), Size: t.size}
	switch w.shape {
	case hopping:
		t.layout.Segments, t.keepAfter = layout.NarrowSegmentsFor(retain, t.size), t.kept
	case sliding:
		// The oldest record that is still taken builds on windows that ended a size before it.
		t.onTime, t.keepAfter = 1, t.kept+2*t.size
	case sessions:
		t.onTime, t.keepAfter, t.layout.Size = t.size+1, retain, 0
	}
	if w.calendar != nil {
		t.calendar, t.layout.Spread = new(w.calendar.bounds), calendarSpread
	}
	return t
}

// leap returns the windows' graph.Node.Leap.
func (w Windows) leap() int64 {
	if !w.graceIsSet {
		return graph.UsualLeap
	}
	return graph.LeapOver((w.size + w.grace).Milliseconds())
}

// earliest returns the earliest time that a result can have, of the windows that are open at a time if they have no grace.
func (t *timing) earliest(now int64) int64 {
	if t.calendar != nil {
		return max(t.calendar.Window(max(now, 0)).Start, 0)
	}
	if t.advance > 0 {
		return layout.FirstHop(now, t.size, t.advance)
	}
	return now - t.size
}

// stored is what the meaning of a job's stored windows depends on.
func (w Windows) stored() string {
	if w.calendar != nil {
		return fmt.Sprintf("calendar %s in %v", w.calendar.unit, w.calendar.bounds.Zone)
	}
	if w.shape == hopping {
		return fmt.Sprintf("%s %v every %v", w.shape, w.size, w.advance)
	}
	return fmt.Sprintf("%s %v", w.shape, w.size)
}

// closes returns the watermarks at which a final result may be due.
func (w Windows) closes() graph.Grid {
	switch {
	case !w.onlyLast:
		return graph.Grid{}
	case w.calendar != nil: // midnight is on a quarter of an hour in any zone
		return graph.Grid{From: w.grace.Milliseconds(), Every: (15 * time.Minute).Milliseconds()}
	case w.shape == hopping:
		return graph.Grid{From: (w.size + w.grace).Milliseconds(), Every: w.advance.Milliseconds()}
	}
	return graph.Grid{Every: 1}
}

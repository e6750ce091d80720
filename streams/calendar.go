package streams

import (
	"fmt"
	"time"

	"github.com/levada-streams/levada/internal/lang/eventtime/zone"
	"github.com/levada-streams/levada/internal/model/layout"
)

// CalendarUnit is the length of [Calendar] windows.
type CalendarUnit string

// A week starts on Monday, and a quarter in January, April, July or October.
const (
	Day     CalendarUnit = "day"
	Week    CalendarUnit = "week"
	Month   CalendarUnit = "month"
	Quarter CalendarUnit = "quarter"
	Year    CalendarUnit = "year"
)

// Calendar windows follow one another from midnight to midnight in a time zone, so a day may have 23 or 25 hours. The zone is
// an IANA name such as "America/Chicago", an offset such as "+05:30", or "" for UTC. "Local" is refused, since all nodes must
// agree.
//
// They work as tumbling windows do, and their bounds are given in UTC. One starts when the zone's clocks first show its first
// day, and ends where the next starts. So every record is in exactly one, even where clocks skip midnight or go back across it.
//
// With no grace stated, a window takes corrections for 7 days after its end, and is then dropped. [Windows.Retain] takes their
// size to be 1, 7, 28, 90 or 365 times 24 hours: months with Retain(88 * 24 * time.Hour) are kept for 60 days after they end.
//
// The result of an earlier window counts whole. So earlier tumbling or calendar windows that these would cut through are
// refused, such as UTC's hours before India's days, or weeks before months.
//
// Zones come from the machine's database, or from Go's if it has none. Give all nodes a country's new rules before the first
// window that they change begins, or that window gets two rows.
func Calendar(unit CalendarUnit, timeZone string) Windows {
	c, u := &calendar{unit: unit}, calendarUnits[unit]
	found, err := zone.Find(timeZone)
	switch c.bounds = (layout.Calendar{Zone: found, Days: u.days, Months: u.months}); {
	case u.leastDays == 0:
		c.problem = fmt.Sprintf("%q is no unit of the calendar; use Day, Week, Month, Quarter or Year", unit)
	case err != nil:
		c.problem = err.Error()
	}
	w := Tumbling(time.Duration(u.leastDays) * 24 * time.Hour)
	w.calendar = c
	return w
}

// calendar is a call of Calendar.
type calendar struct {
	unit    CalendarUnit
	bounds  layout.Calendar
	problem string
}

var calendarUnits = map[CalendarUnit]struct{ days, months, leastDays int }{
	Day:     {days: 1, leastDays: 1},
	Week:    {days: 7, leastDays: 7},
	Month:   {months: 1, leastDays: 28},
	Quarter: {months: 3, leastDays: 90},
	Year:    {months: 12, leastDays: 365},
}

// calendarSpread allows for a month of 31 days in which a zone also crosses the date line.
const calendarSpread = 5 * 24 * 3600_000

// refuseCutting notes a mistake if the calendar's windows, called name, begin in the middle of those whose results they take in.
func (c *calendar) refuseCutting(in *flow, name string) {
	t := in.topology()
	for _, n := range in.results() {
		if m := t.makers[n]; m != nil && m.of != nil && c.problem == "" {
			if at, cuts := c.cuts(m.of); cuts {
				t.mistake("a %s of %q starts at %s, inside a window of %q, whose result would count on the wrong side; "+
					"give that one windows which end there too, such as 15 minutes or days of the same zone",
					c.unit, name, time.UnixMilli(at).UTC().Format(time.RFC3339), m.windows.Name)
			}
		}
	}
}

// cuts looks at two fixed years, in summer and winter, so that the answer does not depend on when it is asked.
func (c *calendar) cuts(earlier *Windows) (at int64, cuts bool) {
	size := earlier.timing().size
	if earlier.shape != hopping || earlier.advance != earlier.size || earlier.problem() != "" {
		return 0, false
	}
	for month := range 24 {
		at = c.bounds.Window(time.Date(2025, time.Month(1+month), 15, 0, 0, 0, 0, time.UTC).UnixMilli()).Start
		if earlier.calendar == nil && at%size != 0 || earlier.calendar != nil && earlier.calendar.bounds.Window(at).Start != at {
			return at, true
		}
	}
	return 0, false
}

// addToCalendar is the adder of calendar windows.
func (o *windowing) addToCalendar(r *arrival) (late bool, err error) {
	first, last := r.times()
	for at := max(first, 0); at <= last && err == nil; {
		w := o.calendar.Window(at)
		if at = w.End; w.End <= r.closed {
			late = true
		} else {
			err = o.addToHop(r, w)
		}
	}
	return late, err
}

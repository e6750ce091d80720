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

// Calendar windows follow one another from midnight to midnight in a time zone, so a day may have 23 or 25 hours.
// The zone is an IANA name such as "America/Chicago", an offset such as "+05:30", or "" for UTC.
//
// Where a setting speaks of their size, that is 1, 7, 28, 90 or 365 times 24 hours: each is kept
// after its end for as long as one of that size would be.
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

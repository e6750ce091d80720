package layout

import "time"

const secondsADay = 24 * 3600

// Calendar divides time into the days, weeks or months of a zone. It remembers its last answers, so each task needs its own.
//
// A window starts at the first moment when the zone's clocks show its first day or a later one, and ends where the next
// starts. So the windows cover all time, once, even where clocks skip a midnight or a day, or go back across midnight.
type Calendar struct {
	Zone *time.Location
	// One of these is the length of a window. Weeks count from a Monday, and months from January.
	Days, Months int

	// An operator asks about its record, its watermark and its cut-off in turn, and records straggle.
	recent [4]Window
	oldest int
}

// Window returns the one that holds a time.
func (c *Calendar) Window(at int64) Window {
	for _, w := range &c.recent {
		if w.Start <= at && at < w.End {
			return w
		}
	}
	w := c.find(at)
	c.recent[c.oldest], c.oldest = w, (c.oldest+1)%len(c.recent)
	return w
}

func (c *Calendar) find(at int64) Window {
	year, month, day := time.UnixMilli(at).In(c.Zone).Date()
	date := time.Date(year, month, day, 0, 0, 0, 0, time.UTC)
	if c.Months > 0 {
		date = date.AddDate(0, -(int(month-1) % c.Months), 1-day)
	} else {
		date = date.AddDate(0, 0, -(int(date.Weekday()+6) % c.Days))
	}
	w := Window{End: c.startOf(date)}
	for w.End <= at { // more than once if clocks have gone back into the window before
		date = date.AddDate(0, c.Months, c.Days)
		w = Window{Start: w.End, End: c.startOf(date)}
	}
	return w
}

// startOf returns the first time at which the zone's date is the given one, or later. time.Date would not
// do: where a midnight is skipped or repeated, it may give a time on either side.
func (c *Calendar) startOf(date time.Time) int64 {
	midnight := date.Unix()
	for from := midnight - 2*secondsADay; ; { // which is earlier, whatever the offset
		local := time.Unix(from, 0).In(c.Zone)
		_, offset := local.Zone()
		_, change := local.ZoneBounds()
		start, until := max(midnight-int64(offset), from), change.Unix()
		if until <= from { // package time ends a leap year's last offset a day early
			until = from + 3600
		}
		if start < until || change.IsZero() {
			return start * 1000
		}
		from = until
	}
}

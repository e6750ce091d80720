package eventtime

import (
	"errors"
	"regexp"
	"strings"
	"time"
)

const (
	dayFirst   = "day_first"
	monthFirst = "month_first"
)

var (
	// The spellings that programs write, tried before the slower search.
	common  = []string{time.RFC3339, "2006-01-02 15:04:05", "2006/01/02 15:04", "2006-01-02T15:04:05", "2006-01-02"}
	compact = []string{"20060102T150405Z0700", "20060102T150405"}

	// parts splits a spelling into its date, clock and zone, and drops the day of the week and a zone's name after its offset.
	parts = regexp.MustCompile(`^(?:(?:MON|TUE|WED|THU|FRI|SAT|SUN)[A-Z]*,? )?(.+?)` +
		`(?:(?:T|,? )(\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[AP]M)?) ?(?:(Z|UTC|GMT)|([+-]\d\d(?::?\d\d)?)(?: [A-Z]{3,5}|\[[\w/+-]+\])?)?)?$`)
	// ordinal and abbreviations find what layouts have no word for.
	ordinal       = regexp.MustCompile(`(\d)(?:ST|ND|RD|TH)\b`)
	abbreviations = strings.NewReplacer("A.M.", "AM", "P.M.", "PM", "SEPTEMBER", "SEP", "SEPT", "SEP")
	separators    = strings.NewReplacer("/", " ", "-", " ", ". ", " ", ".", " ", ", ", " ")

	clearDates = []string{"2006 1 2", "2 Jan 2006", "2 January 2006", "Jan 2 2006", "January 2 2006", "2 Jan 06"}
	clocks     = []string{"", "15:04", "15:04:05", "3:04PM", "3:04:05PM"}
	zones      = []string{"", "Z07:00", "Z0700", "Z07"}

	errAmbiguous = errors.New("could have the day or the month first: set time_format to day_first or month_first")
	errShortYear = errors.New("has a year of two digits: set time_format to day_first or month_first, or to a pattern such as \"%y/%m/%d\"")
	errUnknown   = errors.New(`is not a date in a known spelling: set time_format to a pattern such as "%d/%m/%y %H:%M"`)
)

// Spelled reads a date in any spelling that leaves no doubt. One that names no zone is in UTC.
func Spelled(text string) (time.Time, error) {
	return (&Reader{zone: time.UTC}).spelled(strings.TrimSpace(text))
}

// spelled reads a date, with or without a clock and a zone.
func (r *Reader) spelled(text string) (time.Time, error) {
	for _, layout := range common {
		if len(text) >= len("2006-01-02") && text[4] == layout[4] {
			if t, err := time.ParseInLocation(layout, text, r.zone); err == nil {
				return t, nil
			}
		}
	}
	for _, layout := range compact {
		if t, err := time.ParseInLocation(layout, text, r.zone); err == nil {
			return t, nil
		}
	}
	text = abbreviations.Replace(strings.ToUpper(strings.Join(strings.Fields(text), " ")))
	m := parts.FindStringSubmatch(ordinal.ReplaceAllString(text, "$1"))
	if m == nil {
		return time.Time{}, errUnknown
	}
	date, err := r.date(m[1])
	if err != nil {
		return time.Time{}, err
	}
	clock, ok := parseAny(strings.ReplaceAll(m[2], " ", ""), clocks...)
	if !ok {
		return time.Time{}, errUnknown
	}
	zone := r.zone
	if m[3] != "" {
		zone = time.UTC
	} else if m[4] != "" {
		t, ok := parseAny(m[4], zones...)
		if !ok {
			return time.Time{}, errUnknown
		}
		zone = t.Location()
	}
	return time.Date(date.Year(), date.Month(), date.Day(), clock.Hour(), clock.Minute(), clock.Second(), clock.Nanosecond(), zone), nil
}

func (r *Reader) date(text string) (time.Time, error) {
	plain := separators.Replace(text)
	if t, ok := parseAny(plain, clearDates...); ok {
		return t, nil
	}
	if _, short := parseAny(plain, "2 1 06", "1 2 06"); short && r.format == "" {
		return time.Time{}, errShortYear // which could also come first
	}
	byDay, dayFits := parseAny(plain, "2 1 2006", "2 1 06")
	byMonth, monthFits := parseAny(plain, "1 2 2006", "1 2 06")
	// Those who write 03.04.2025 put the day first.
	dayFits = dayFits && r.format != monthFirst
	monthFits = monthFits && r.format != dayFirst && (r.format == monthFirst || !strings.Contains(text, "."))
	switch {
	case dayFits && monthFits && !byDay.Equal(byMonth):
		return time.Time{}, errAmbiguous
	case dayFits:
		return byDay, nil
	case monthFits:
		return byMonth, nil
	}
	return time.Time{}, errUnknown
}

func parseAny(text string, layouts ...string) (time.Time, bool) {
	for _, layout := range layouts {
		if t, err := time.ParseInLocation(layout, text, time.UTC); err == nil {
			return t, true
		}
	}
	return time.Time{}, false
}

package eventtime

import (
	"strings"
	"testing"
	"time"

	"github.com/levada-streams/levada/internal/lang/jsonval"
)

func read(value jsonval.Value, format, zoneName string) (string, error) {
	zone, err := Zone(zoneName)
	if err != nil {
		return "", err
	}
	r, err := NewReader(format, zone)
	if err != nil {
		return "", err
	}
	ms, err := r.Read(value)
	return time.UnixMilli(ms).UTC().Format("2006-01-02 15:04:05.999"), err
}

func TestSpellings(t *testing.T) {
	for _, c := range []struct {
		value              jsonval.Value
		format, zone, want string
	}{
		{`0`, "", "", "1970-01-01 00:00:00"},
		{`1743689106007`, "", "Asia/Tokyo", "2025-04-03 14:05:06.007"},
		{`"1743689106007"`, "", "", "2025-04-03 14:05:06.007"},
		{`1743689106.007`, "unix", "", "2025-04-03 14:05:06.007"},
		{`1743689106007999`, "unix_us", "", "2025-04-03 14:05:06.007"},
		{`1743689106007999999`, "unix_ns", "", "2025-04-03 14:05:06.007"},
		{`"2025-04-03T16:05:06.007+02:00"`, "", "Asia/Tokyo", "2025-04-03 14:05:06.007"},
		{`"2025-04-03 16:05:06 +0200"`, "", "", "2025-04-03 14:05:06"},
		{`"2025-04-03 16:05:06.5+02"`, "", "", "2025-04-03 14:05:06.5"},
		{`"2025-04-03T14:05"`, "", "", "2025-04-03 14:05:00"},
		{`"2025-04-03 14:05:06 UTC"`, "", "Asia/Tokyo", "2025-04-03 14:05:06"},
		{`"2025/04/03 15:05"`, "", "Europe/Lisbon", "2025-04-03 14:05:00"},
		{`"2025/4/3 9:05"`, "", "-05:00", "2025-04-03 14:05:00"},
		{`" 2025-04-03 "`, "", "", "2025-04-03 00:00:00"},
		{`"Thu, 03 Apr 2025 14:05:06 GMT"`, "", "", "2025-04-03 14:05:06"},
		{`"April 3, 2025 2:05 pm"`, "", "", "2025-04-03 14:05:00"},
		{`"3-Oct-2025"`, "", "", "2025-10-03 00:00:00"},
		{`"03-Apr-25"`, "", "", "2025-04-03 00:00:00"},
		{`"Sept 3rd, 2025 12:05 a.m."`, "", "", "2025-09-03 00:05:00"},
		{`"1st August 2025"`, "", "", "2025-08-01 00:00:00"},
		{`"2025-04-03 16:05:06 +0200 CEST"`, "", "", "2025-04-03 14:05:06"},
		{`"2025-04-03T16:05:06+02:00[Europe/Paris]"`, "", "", "2025-04-03 14:05:06"},
		{`"20250403T140506Z"`, "", "Asia/Tokyo", "2025-04-03 14:05:06"},
		{`"4/3/25 14:05"`, "month_first", "", "2025-04-03 14:05:00"},
		{`"03.04.2025 14:05"`, "", "", "2025-04-03 14:05:00"},
		{`"25/04/2025"`, "", "", "2025-04-25 00:00:00"},
		{`"03/04/2025"`, "day_first", "", "2025-04-03 00:00:00"},
		{`"03/04/2025"`, "month_first", "", "2025-03-04 00:00:00"},
		{`"03/04/25 15h05"`, "%d/%m/%y %Hh%M", "Europe/Lisbon", "2025-04-03 14:05:00"},
		{`20250403`, "%Y%m%d", "", "2025-04-03 00:00:00"},
		{`"03|04|2025"`, "02|01|2006", "", "2025-04-03 00:00:00"},
	} {
		if got, err := read(c.value, c.format, c.zone); got != c.want || err != nil {
			t.Errorf("%s as %q in %q: got %s, %v; want %s", c.value, c.format, c.zone, got, err, c.want)
		}
	}
}

func TestRefusals(t *testing.T) {
	for _, c := range []struct {
		value              jsonval.Value
		format, zone, want string
	}{
		{`null`, "", "", "missing"},
		{`true`, "", "", "true is neither"},
		{`""`, "", "", "not a date"},
		{`-1`, "", "", "-1 is before 1970"},
		{`"1969-12-31"`, "", "", "before 1970"},
		{`1743689106007999`, "", "", "unix_us"},
		{`1e300`, "", "", "after the year 9999"},
		{`"03/04/2025"`, "", "", "day_first or month_first"},
		{`"25/04/03"`, "", "", "year of two digits"},
		{`"04/25/2025"`, "day_first", "", "not a date"},
		{`"2025-02-30"`, "", "", "not a date"},
		{`"2025-04-03 14:05 CST"`, "", "", "not a date"},
		{`"2025-04-03"`, "%d/%m/%Y", "", "does not fit"},
		{`"30/02/2025"`, "%d/%m/%Y", "", "does not fit"},
		{`0`, "dd/MM/yyyy", "", "unknown time format"},
		{`0`, "%Y %Q", "", "not a strftime pattern"},
		{`0`, "%Y %Z", "", "abbreviation"},
		{`0`, "", "Local", "unknown time zone"},
		{`0`, "", "Mars/Olympus", "unknown time zone"},
	} {
		if got, err := read(c.value, c.format, c.zone); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s as %q in %q: got %s, %v; want %q", c.value, c.format, c.zone, got, err, c.want)
		}
	}
}

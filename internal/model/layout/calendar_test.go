package layout_test

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/levada-streams/levada/internal/model/layout"
)

func zoneNamed(t *testing.T, name string) *time.Location {
	t.Helper()
	zone, err := time.LoadLocation(name)
	if err != nil {
		t.Fatal(err)
	}
	return zone
}

func TestDaysOnWhichClocksChange(t *testing.T) {
	for _, c := range []struct{ why, zone, at, want string }{
		{"an hour is skipped", "America/Chicago", "2024-03-10T12:00:00Z", "2024-03-10T06:00:00Z for 23h0m0s"},
		{"an hour comes twice", "America/Chicago", "2024-11-04T05:59:59Z", "2024-11-03T05:00:00Z for 25h0m0s"},
		{"there is no midnight", "America/Sao_Paulo", "2018-11-04T03:00:00Z", "2018-11-04T03:00:00Z for 23h0m0s"},
		{"midnight is put off", "America/Sao_Paulo", "2018-02-18T02:30:00Z", "2018-02-17T02:00:00Z for 25h0m0s"},
		{"midnight comes twice", "America/Havana", "2023-11-05T05:30:00Z", "2023-11-05T04:00:00Z for 25h0m0s"},
		{"the day before comes back", "America/St_Johns", "2010-11-07T03:00:00Z", "2010-11-07T02:30:00Z for 25h0m0s"},
		{"the next day is skipped", "Pacific/Apia", "2011-12-30T09:59:59Z", "2011-12-29T10:00:00Z for 24h0m0s"},
		{"the day before was skipped", "Pacific/Apia", "2011-12-30T10:00:00Z", "2011-12-30T10:00:00Z for 24h0m0s"},
		{"half an hour is skipped", "Australia/Lord_Howe", "2024-10-06T00:00:00Z", "2024-10-05T13:30:00Z for 23h30m0s"},
		{"it starts before 1970", "Asia/Tokyo", "1970-01-01T00:00:00Z", "1969-12-31T15:00:00Z for 24h0m0s"},
		{"a leap year ends, by rule", "America/Chicago", "2440-12-31T12:00:00Z", "2440-12-31T06:00:00Z for 24h0m0s"},
	} {
		at, err := time.Parse(time.RFC3339, c.at)
		if err != nil {
			t.Fatal(err)
		}
		w := (&layout.Calendar{Zone: zoneNamed(t, c.zone), Days: 1}).Window(at.UnixMilli())
		if got := fmt.Sprint(time.UnixMilli(w.Start).UTC().Format(time.RFC3339), " for ", time.Duration(w.End-w.Start)*time.Millisecond); got != c.want {
			t.Errorf("%s: got %s, want %s", c.why, got, c.want)
		}
	}
}

// A walk in steps of a quarter of an hour sees a window start whenever the clocks show a later one than ever before.
func TestCalendarWindowsEqualAWalkThroughTheYear(t *testing.T) {
	const step = 15 * 60_000
	units := map[[2]int]func(time.Time) int{
		{1, 0}:  func(t time.Time) int { return t.Year()*400 + t.YearDay() },
		{7, 0}:  func(t time.Time) int { year, week := t.ISOWeek(); return year*60 + week },
		{0, 1}:  func(t time.Time) int { return t.Year()*12 + int(t.Month()) },
		{0, 3}:  func(t time.Time) int { return t.Year()*4 + int(t.Month()-1)/3 },
		{0, 12}: time.Time.Year,
	}
	for name, year := range map[string]int{
		"UTC": 1970, "America/Chicago": 2040, "America/Sao_Paulo": 2018, "America/Havana": 2020, "America/St_Johns": 2009, "Pacific/Apia": 2011,
		"Australia/Lord_Howe": 2024, "Asia/Kathmandu": 1986, "Pacific/Kiritimati": 1994, "Africa/Casablanca": 2019, "Antarctica/Casey": 2010,
	} {
		zone, random := zoneNamed(t, name), rand.New(rand.NewPCG(uint64(year), 0))
		from := time.Date(year-1, 12, 25, 0, 0, 0, 0, time.UTC).UnixMilli()
		for unit, number := range units {
			var starts []int64
			for at, latest := from, number(time.UnixMilli(from).In(zone)); at < from+380*96*step; at += step {
				if n := number(time.UnixMilli(at).In(zone)); n > latest {
					starts, latest = append(starts, at), n
				}
			}
			if len(starts) < 2 {
				t.Fatalf("%s has no whole window of %v", name, unit)
			}
			for i, end := range starts[1:] {
				want := layout.Window{Start: starts[i], End: end}
				for _, at := range []int64{want.Start, want.Start + 2*step, end - 1, want.Start + random.Int64N(end-want.Start)} {
					if got := (&layout.Calendar{Zone: zone, Days: unit[0], Months: unit[1]}).Window(at); got != want {
						t.Fatalf("%s, days and months %v, at %d: got %v, want %v", name, unit, at, got, want)
					}
				}
			}
		}
	}
}

func TestACalendarRemembersItsLastWindows(t *testing.T) {
	const day = 24 * 3600_000
	c := &layout.Calendar{Zone: time.UTC, Days: 1}
	for range 2 {
		for _, start := range []int64{9 * day, 8 * day, 2 * day} {
			if got, want := c.Window(start+5), (layout.Window{Start: start, End: start + day}); got != want {
				t.Errorf("got %v, want %v", got, want)
			}
		}
		c.Zone = nil // which any arithmetic would panic on
	}
}

package scalar

import (
	"errors"
	"math"
	"path"
	"strings"
	"sync"
	"time"

	"github.com/levada-streams/levada/internal/lang/eventtime/zone"
)

// Lengths of time in microseconds.
const (
	second = 1_000_000
	minute = 60 * second
	hour   = 60 * minute
	day    = 24 * hour
)

// The starts of some years.
const (
	year1     = -62_135_596_800 * second
	year2000  = 946_684_800 * second
	year10000 = 253_402_300_800 * second
)

var (
	errYear  = unsupported("a time outside the years 1 to 9999")
	errField = errors.New("date/time field value out of range")
)

func timeFunctions() subject {
	const stamps = " for timestamp timestamptz"
	addDays := func(date, n Value) (Value, error) { return timestamp(date.n + max(-1e7, min(n.n, 1e7))*day) }
	addToTime := func(t, by Value) (Value, error) { return Int(floorMod(t.n+by.n, day)), nil }
	addTime := func(date, t Value) (Value, error) { return timestamp(date.n + t.n) }
	backwards := func(f func(t, by Value) (Value, error)) body {
		return tryBinary(func(t, by Value) (Value, error) {
			by, err := negateInterval(by)
			if err != nil {
				return Value{}, err
			}
			return f(t, by)
		})
	}
	inZone := func(f func(micros int64, in *time.Location) int64) body {
		return prepared(findZone, func(in *time.Location, v []Value) (Value, error) { return timestamp(f(v[1].n, in)) }, 0)
	}
	return subject{
		"+(date, int4) date":                  tryBinary(addDays),
		"+(int4, date) date":                  tryBinary(swapped(addDays)),
		"-(date, int4) date":                  tryBinary(func(date, n Value) (Value, error) { return addDays(date, Int(-n.n)) }),
		"-(date, date) int4":                  binary(func(a, b Value) Value { return Int((a.n - b.n) / day) }),
		"+(date, time) timestamp":             tryBinary(addTime),
		"+(time, date) timestamp":             tryBinary(addTime),
		"+(date, interval) timestamp":         tryBinary(addInterval),
		"+(interval, date) timestamp":         tryBinary(swapped(addInterval)),
		"-(date, interval) timestamp":         backwards(addInterval),
		"+(T, interval) T" + stamps:           tryBinary(addInterval),
		"+(interval, T) T" + stamps:           tryBinary(swapped(addInterval)),
		"-(T, interval) T" + stamps:           backwards(addInterval),
		"-(T, T) interval" + stamps:           tryBinary(func(a, b Value) (Value, error) { return interval(0, (a.n-b.n)/day, (a.n-b.n)%day) }).neverFailing(),
		"+(time, interval) time":              tryBinary(addToTime),
		"+(interval, time) time":              tryBinary(addToTime),
		"-(time, interval) time":              backwards(addToTime),
		"-(time, time) interval":              binary(func(a, b Value) Value { return Int(a.n - b.n) }),
		"age(T, T) interval" + stamps:         tryBinary(age),
		"date_bin(interval, T, T) T" + stamps: try(func(v []Value) (Value, error) { return bin(v[0], v[1].n, v[2].n) }),

		"timezone(text, timestamp) timestamptz": inZone(fromLocal),
		"timezone(text, timestamptz) timestamp": inZone(func(micros int64, in *time.Location) int64 { return micros + offsetAt(micros, in) }),

		"to_timestamp(float8) timestamptz": tryUnary(func(v Value) (Value, error) {
			if !(math.Abs(v.Float()) < 1e12) {
				return Value{}, errYear
			}
			return timestamp(int64(math.RoundToEven((v.Float()-year2000/second)*second)) + year2000)
		}),
		"make_date(int4, int4, int4) date":   try(func(v []Value) (Value, error) { return makeDate(v[0].n, v[1].n, v[2].n) }),
		"make_time(int4, int4, float8) time": try(makeTimeOf),

		"make_timestamp(int4, int4, int4, int4, int4, float8) timestamp": try(makeTimestamp),
		"make_timestamptz(int4, int4, int4, int4, int4, float8, text?) timestamptz": prepared(
			func(names ...string) (*time.Location, error) { return findZone(names[0]) },
			func(in *time.Location, v []Value) (Value, error) {
				local, err := makeTimestamp(v)
				if err != nil {
					return Value{}, err
				}
				return timestamp(fromLocal(local.n, in))
			}, 6),
	}
}

func timestamp(micros int64) (Value, error) {
	if micros < year1 || micros >= year10000 {
		return Value{}, errYear
	}
	return Int(micros), nil
}

func civil(micros int64) time.Time { return time.UnixMicro(micros).UTC() }

// midnight carries a month or a day that is out of range into the next.
func midnight(year int, month time.Month, dayOfMonth int) int64 {
	return time.Date(year, month, dayOfMonth, 0, 0, 0, 0, time.UTC).UnixMicro()
}

func daysIn(year int, month time.Month) int { return civil(midnight(year, month+1, 0)).Day() }

func makeDate(year, month, dayOfMonth int64) (Value, error) {
	switch {
	case year < 0 || year > 9999:
		return Value{}, errYear
	case year == 0 || month < 1 || month > 12 || dayOfMonth < 1 || dayOfMonth > 28 && int(dayOfMonth) > daysIn(int(year), time.Month(month)):
		return Value{}, errField
	}
	return Int(midnight(int(year), time.Month(month), int(dayOfMonth))), nil
}

// makeTime allows 24:00:00 and a leap second, as PostgreSQL does.
func makeTime(hours, minutes, micros int64) (Value, error) {
	total := hours*hour + minutes*minute + micros
	if uint64(hours) > 24 || uint64(minutes) > 59 || uint64(micros) > minute || total > day {
		return Value{}, errField
	}
	return Int(total), nil
}

func makeTimeOf(v []Value) (Value, error) {
	if !(math.Abs(v[2].Float()) < 61) {
		return Value{}, errField
	}
	return makeTime(v[0].n, v[1].n, int64(math.RoundToEven(v[2].Float()*second)))
}

func makeTimestamp(v []Value) (Value, error) {
	date, err := makeDate(v[0].n, v[1].n, v[2].n)
	if err != nil {
		return Value{}, err
	}
	clock, err := makeTimeOf(v[3:])
	if err != nil {
		return Value{}, err
	}
	return timestamp(date.n + clock.n)
}

// addInterval adds the months first, and stays within the month that they lead to.
func addInterval(t, by Value) (Value, error) {
	months, days, micros := by.Interval()
	if magnitude(months) > 12e4 || magnitude(days) > 4e6 || magnitude(micros) > 4e6*day {
		return Value{}, errYear
	}
	if months != 0 {
		year, month, dayOfMonth := civil(t.n).Date()
		month += time.Month(months)
		t.n = midnight(year, month, min(dayOfMonth, daysIn(year, month))) + floorMod(t.n, day)
	}
	return timestamp(t.n + days*day + micros)
}

// age subtracts field by field, and borrows the length of the earlier time's month.
func age(a, b Value) (Value, error) {
	direction := int64(1)
	if a.n < b.n {
		a, b, direction = b, a, -1
	}
	late, early := civil(a.n), civil(b.n)
	months := 12*(late.Year()-early.Year()) + int(late.Month()-early.Month())
	days, micros := late.Day()-early.Day(), floorMod(a.n, day)-floorMod(b.n, day)
	if micros < 0 {
		days, micros = days-1, micros+day
	}
	if days < 0 {
		months, days = months-1, days+daysIn(early.Year(), early.Month())
	}
	return interval(direction*int64(months), direction*int64(days), direction*micros)
}

func bin(stride Value, t, origin int64) (Value, error) {
	months, days, micros := stride.Interval()
	whole, exact := multiply(days, day)
	size, also := add(whole, micros)
	if months != 0 || !exact || !also || size <= 0 {
		return Value{}, errors.New("the stride must be greater than zero, and have no months or years")
	}
	return timestamp(t - floorMod(t-origin, size))
}

// findZone refuses offsets, whose sign PostgreSQL reads the other way round, and abbreviations, which it keeps off summer time.
func findZone(names ...string) (*time.Location, error) {
	switch name := names[0]; {
	case name == "" || strings.EqualFold(name, "UTC") || strings.EqualFold(name, "GMT"):
		return time.UTC, nil
	case !strings.Contains(name, "/"):
		return nil, unsupported("the time zone %.60q, which is not a name such as Europe/Lisbon or UTC,", name)
	default:
		return cachedZone(name)
	}
}

// zones saves reading a zone's rules for each row, if its name is in a column.
var zones sync.Map

func cachedZone(name string) (*time.Location, error) {
	if known, ok := zones.Load(name); ok {
		return known.(*time.Location), nil
	}
	name = strings.Clone(name)
	found, err := zone.Find(name)
	if err == nil && name == path.Clean(name) { // the other spellings are without number
		zones.Store(name, found)
	}
	return found, err
}

func offsetAt(micros int64, in *time.Location) int64 {
	_, seconds := time.UnixMicro(micros).In(in).Zone()
	return int64(seconds) * second
}

// fromLocal reads a time that occurs twice with the offset after the change, and one that is skipped with the offset before it.
func fromLocal(local int64, in *time.Location) int64 {
	if after := offsetAt(local+day, in); offsetAt(local-after, in) == after {
		return local - after
	}
	return local - offsetAt(local-day, in)
}

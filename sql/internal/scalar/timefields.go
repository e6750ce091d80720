package scalar

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/levada-streams/levada/internal/suggest"
)

func fieldFunctions() subject {
	const kinds = " for date time timestamp timestamptz interval"
	extracting := typed(func(call *Expr) body {
		from := call.Args[1].Type.Base()
		if from == Date && call.Type == Double {
			from = Timestamp
		}
		return prepared(func(names ...string) (field, error) { return findField(names[0], from, call.Type) },
			func(f field, v []Value) (Value, error) { return f(v[1]), nil }, 0)
	})
	truncating := prepared(newTruncation, func(t truncation, v []Value) (Value, error) { return timestamp(t.of(v[1].n)) }, 0, 2)
	return subject{
		"extract(text, T) numeric" + kinds:  extracting,
		"date_part(text, T) float8" + kinds: extracting,

		"date_trunc(text, timestamp) timestamp":            truncating,
		"date_trunc(text, timestamptz, text?) timestamptz": truncating,
		"date_trunc(text, interval) interval":              prepared(findUnit, truncateInterval, 0),
	}
}

// field takes one part out of a time or an interval.
type field func(Value) Value

var calendarFields = map[string]func(time.Time) int{
	"day":        time.Time.Day,
	"month":      func(t time.Time) int { return int(t.Month()) },
	"quarter":    func(t time.Time) int { return int(t.Month()+2) / 3 },
	"year":       time.Time.Year,
	"decade":     func(t time.Time) int { return t.Year() / 10 },
	"century":    func(t time.Time) int { return (t.Year() + 99) / 100 },
	"millennium": func(t time.Time) int { return (t.Year() + 999) / 1000 },
	"doy":        time.Time.YearDay,
	"dow":        func(t time.Time) int { return int(t.Weekday()) },
	"isodow":     func(t time.Time) int { return int(t.Weekday()+6)%7 + 1 },
	"week":       func(t time.Time) int { _, week := t.ISOWeek(); return week },
	"isoyear":    func(t time.Time) int { year, _ := t.ISOWeek(); return year },
}

// findField returns a field of a type that gives a numeric or a double precision.
func findField(name string, from, result Type) (field, error) {
	u := units[lower(name)]
	name = cmp.Or(u.name, lower(name))
	whole := func(f func(Value) int64) (field, error) {
		if result == Double {
			return func(v Value) Value { return Float(float64(f(v))) }, nil
		}
		return func(v Value) Value { return Int(f(v)) }, nil
	}
	clock := func(v Value) int64 { return v.n }
	if from == Timestamp || from == Timestamptz {
		clock = func(v Value) int64 { return floorMod(v.n, day) }
	}
	switch calendar := calendarFields[name]; {
	case name == "epoch":
		return func(v Value) Value { return epoch(v, from, result) }, nil
	case calendar != nil && from != Time && from != Interval:
		return whole(func(v Value) int64 { return int64(calendar(civil(v.n))) })
	case from == Date:
	case u.micros == hour:
		return whole(func(v Value) int64 { return clock(v) / hour })
	case u.micros == minute:
		return whole(func(v Value) int64 { return clock(v) / minute % 60 })
	case u.micros != 0 && result == Numeric:
		scale := slices.Index(powersOfTen[:], u.micros)
		return func(v Value) Value { return numeric(clock(v)%minute, scale) }, nil
	case u.micros != 0:
		return func(v Value) Value {
			fraction := clock(v) % second
			return Float(float64((clock(v)%minute-fraction)/u.micros) + float64(fraction)/float64(u.micros))
		}, nil
	case from == Interval && (u.months == 1 || u.months >= 12 || u.days == 1):
		return whole(func(v Value) int64 {
			switch months, days, _ := v.Interval(); u.months {
			case 0:
				return days
			case 1:
				return months % 12
			default:
				return months / u.months
			}
		})
	}
	known := append(slices.Sorted(maps.Keys(calendarFields)), "hour", "minute", "second", "milliseconds", "microseconds", "epoch")
	if slices.Contains(known, name) {
		known = nil
	}
	return nil, fmt.Errorf("the field %.60q of type %s is %w%s", name, from, ErrUnsupported, suggest.Hint(name, known))
}

// epoch counts seconds, with 365¼ days to an interval's year.
func epoch(v Value, from, result Type) Value {
	const secondsInDay = day / second
	months, days, micros := v.Interval() // of which a time has only the last
	switch {
	case from == Date:
		return Int(micros / second)
	case result == Double:
		years := float64(365.25 * secondsInDay * float64(months/12))
		return Float(float64(micros)/second + years + float64(30*secondsInDay*(months%12)) + float64(secondsInDay*days))
	}
	v, _ = addNumerics(numeric(micros, 6), Int((1461*(months/12)+120*(months%12)+4*days)*(secondsInDay/4)))
	return v
}

func findUnit(names ...string) (unit, error) {
	u, ok := units[lower(names[0])]
	if !ok {
		return u, fmt.Errorf("unknown unit %.60q%s", names[0], suggest.Hint(names[0], slices.Sorted(maps.Keys(units))))
	}
	return u, nil
}

// truncation finds the start of a unit in a zone.
type truncation struct {
	unit
	in *time.Location
}

func newTruncation(names ...string) (t truncation, err error) {
	if t.unit, err = findUnit(names[0]); err == nil {
		t.in, err = findZone(names[1])
	}
	return t, err
}

func (t truncation) of(micros int64) int64 {
	local := micros + offsetAt(micros, t.in)
	switch {
	case t.micros != 0:
		return micros - floorMod(local, t.micros)
	case t.days != 0:
		return fromLocal(local-floorMod(local-year1, t.days*day), t.in) // the year 1 starts on a Monday
	}
	year, month, _ := civil(local).Date()
	months, first := int64(12*year)+int64(month-1), int64(0)
	if t.months > 120 { // centuries start with their year 1
		first = 12
	}
	return fromLocal(midnight(0, time.Month(months-floorMod(months-first, t.months)+1), 1), t.in)
}

func truncateInterval(u unit, args []Value) (Value, error) {
	switch months, days, micros := args[1].Interval(); {
	case u.micros != 0:
		return interval(months, days, micros-micros%u.micros)
	case u.months != 0:
		return interval(months-months%u.months, 0, 0)
	case u.days == 1:
		return interval(months, days, 0)
	}
	return Value{}, errors.New("an interval cannot be truncated to weeks")
}

package scalar

import (
	"errors"
	"math"
)

var errInterval = errors.New("interval out of range")

func intervalFunctions() subject {
	times := func(v, factor Value) (Value, error) {
		return scaleInterval(v, func(x float64) float64 { return float64(x * factor.Float()) })
	}
	return subject{
		"+(interval, interval) interval": tryBinary(func(a, b Value) (Value, error) { return combineIntervals(a, b, add) }),
		"-(interval, interval) interval": tryBinary(func(a, b Value) (Value, error) { return combineIntervals(a, b, subtract) }),
		"-(interval) interval":           tryUnary(negateInterval),
		"*(interval, float8) interval":   tryBinary(times),
		"*(float8, interval) interval":   tryBinary(swapped(times)),
		"/(interval, float8) interval": tryBinary(func(v, divisor Value) (Value, error) {
			if divisor.Float() == 0 {
				return Value{}, errDivision
			}
			return scaleInterval(v, func(x float64) float64 { return x / divisor.Float() })
		}),
		"make_interval(int4?, int4?, int4?, int4?, int4?, int4?, float8?) interval": try(func(v []Value) (Value, error) {
			part := func(i int) int64 { return optional(v, i, Value{}).n }
			micros, ok := wholeMicros(optional(v, 6, Value{}).Float() * second)
			micros, exact := add(micros, part(4)*hour+part(5)*minute)
			if !ok || !exact || magnitude(part(0)*12) > math.MaxInt32 || magnitude(part(2)*7) > math.MaxInt32 {
				return Value{}, errInterval
			}
			return interval(part(0)*12+part(1), part(2)*7+part(3), micros)
		}),
	}
}

func interval(months, days, micros int64) (Value, error) {
	switch {
	case months != int64(int32(months)) || days != int64(int32(days)):
		return Value{}, errInterval
	case months == notNull: // which would read as null
		return Value{}, unsupported("an interval of %d months", months)
	}
	return Value{n: micros, small: int32(days), mark: int32(months) ^ notNull}, nil
}

// span returns the length by which intervals are compared, with 30 days to the month.
func span(v Value) (days, micros int64) {
	months, days, micros := v.Interval()
	if days, micros = 30*months+days+micros/day, micros%day; micros < 0 {
		return days - 1, micros + day
	}
	return days, micros
}

func combineIntervals(a, b Value, op func(a, b int64) (int64, bool)) (Value, error) {
	monthsA, daysA, microsA := a.Interval()
	monthsB, daysB, microsB := b.Interval()
	months, _ := op(monthsA, monthsB)
	days, _ := op(daysA, daysB)
	if micros, exact := op(microsA, microsB); exact {
		return interval(months, days, micros)
	}
	return Value{}, errInterval
}

func negateInterval(v Value) (Value, error) { return combineIntervals(Int(0), v, subtract) }

func wholeMicros(f float64) (int64, bool) {
	return int64(math.RoundToEven(f)), -1<<63 <= f && f < 1<<63
}

// scaleInterval passes the fractions of months on to the days, and those of days on to the time.
func scaleInterval(v Value, scale func(float64) float64) (Value, error) {
	const secondsInDay = day / second
	toMicro := func(f float64) float64 { return math.RoundToEven(f*1e6) / 1e6 }
	m, d, micros := v.Interval()
	months, days := scale(float64(m)), scale(float64(d))
	if isInf(scale(1)) {
		return Value{}, unsupported("an infinite interval")
	}
	if !(min(months, days) >= -1<<31 && max(months, days) < 1<<31) {
		return Value{}, errInterval
	}
	spareDays := toMicro((months - math.Trunc(months)) * 30)
	spareSeconds := toMicro((days - math.Trunc(days) + spareDays - math.Trunc(spareDays)) * secondsInDay)
	carried := math.Trunc(spareSeconds / secondsInDay)
	micros, ok := wholeMicros(scale(float64(micros)) + float64((spareSeconds-carried*secondsInDay)*second))
	if !ok {
		return Value{}, errInterval
	}
	return interval(int64(months), int64(days)+int64(carried)+int64(spareDays), micros)
}

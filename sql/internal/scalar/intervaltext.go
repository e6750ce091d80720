package scalar

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
)

// unit is a length of time, of which one part is set.
type unit struct {
	name                 string
	months, days, micros int64
}

// units has each unit by all of its spellings.
var units = func() map[string]unit {
	all := map[string]unit{}
	for spellings, u := range map[string]unit{
		"microseconds microsecond us usec usecs useconds": {micros: 1},
		"milliseconds millisecond ms msec msecs mseconds": {micros: 1000},
		"second seconds s sec secs":                       {micros: second},
		"minute minutes m min mins":                       {micros: minute},
		"hour hours h hr hrs":                             {micros: hour},
		"day days d":                                      {days: 1},
		"week weeks w":                                    {days: 7},
		"month months mon mons":                           {months: 1},
		"quarter qtr":                                     {months: 3},
		"year years y yr yrs":                             {months: 12},
		"decade decades dec decs":                         {months: 120},
		"century centuries c cent":                        {months: 1200},
		"millennium millennia mil mils":                   {months: 12000},
	} {
		u.name, _, _ = strings.Cut(spellings, " ")
		for _, spelling := range strings.Fields(spellings) {
			all[spelling] = u
		}
	}
	return all
}()

func formatInterval(months, days, micros int64) string {
	var text []byte
	afterNegative := false // then a positive part shows its sign
	start := func(n int64) {
		if len(text) > 0 {
			text = append(text, ' ')
		}
		if n < 0 {
			text = append(text, '-')
		} else if afterNegative {
			text = append(text, '+')
		}
		afterNegative = n < 0
	}
	for i, n := range [...]int64{months / 12, months % 12, days} {
		if n != 0 {
			start(n)
			if text = fmt.Append(text, magnitude(n), [...]string{" year", " mon", " day"}[i]); n != 1 {
				text = append(text, 's')
			}
		}
	}
	if micros != 0 || len(text) == 0 {
		start(micros)
		text = appendClock(text, magnitude(micros))
	}
	return string(text)
}

var (
	// intervalPart is a clock, or an amount with its unit.
	intervalPart = regexp.MustCompile(`^(?:([+-]?)(\d+):([0-5]?\d)(?::([0-5]?\d(?:\.\d+)?))?(?:\s+|$)|([+-]?(?:\d+(?:\.\d+)?|\.\d+))\s*(?:([a-z]+)\s*|$))`)
	isoInterval  = regexp.MustCompile(strings.ReplaceAll(`^P(?:#Y)?(?:#M)?(?:#W)?(?:#D)?(?:T(?:#H)?(?:#M)?(?:#S)?)?$`, "#", `(-?\d+(?:\.\d+)?)`))
)

// parseInterval reads '1 day 2 hours', '1 day 02:00:00' and 'P1DT2H', perhaps with 'ago'.
func parseInterval(text string) (Value, error) {
	unknown := func() error { return unsupported("%.60q as an interval, which is written like '1 day 2 hours',", text) }
	var amounts [][2]string // with their units
	rest, ago := strings.CutSuffix(strings.TrimLeft(lower(text), "@ "), " ago")
	if m := isoInterval.FindStringSubmatch(text); m != nil {
		for i, name := range []string{"y", "mon", "w", "d", "h", "m", "s"} {
			if rest = ""; m[i+1] != "" {
				amounts = append(amounts, [2]string{m[i+1], name})
			}
		}
	}
	for rest != "" {
		m := intervalPart.FindStringSubmatch(rest)
		if m == nil {
			return Value{}, unknown()
		}
		if rest = rest[len(m[0]):]; m[2] != "" {
			amounts = append(amounts, [2]string{m[1] + m[2], "h"}, [2]string{m[1] + m[3], "m"}, [2]string{m[1] + "0" + m[4], "s"})
		} else {
			amounts = append(amounts, [2]string{m[5], cmp.Or(m[6], "s")})
		}
	}
	total, seen := Int(0), map[string]bool{"": true, "quarter": true}
	for _, amount := range amounts {
		u := units[amount[1]]
		if seen[u.name] {
			return Value{}, unknown()
		}
		seen[u.name] = true
		part, err := u.times(amount[0])
		if err == nil {
			total, err = combineIntervals(total, part, add)
		}
		if err != nil {
			return Value{}, err
		}
	}
	switch {
	case len(amounts) == 0:
		return Value{}, unknown()
	case ago:
		return negateInterval(total)
	}
	return total, nil
}

// times passes a fraction of years on to whole months, and any other on to the days and the time.
func (u unit) times(amount string) (Value, error) {
	digits, after, _ := strings.Cut(amount, ".")
	if !strings.ContainsAny(digits, "0123456789") {
		digits += "0"
	}
	whole, err := strconv.ParseInt(digits, 10, 64)
	fraction, _ := strconv.ParseFloat("0."+after, 64)
	if amount[0] == '-' {
		fraction = -fraction
	}
	micros, exact := multiply(whole, u.micros)
	if err != nil || !exact || u.micros == 0 && magnitude(whole) > 1<<31 {
		return Value{}, errInterval
	}
	if u.months > 1 {
		return interval(whole*u.months+int64(math.RoundToEven(fraction*float64(u.months))), 0, 0)
	}
	days, rest := math.Modf(fraction * float64(30*u.months+u.days))
	more, less := math.Modf(rest*day + fraction*float64(u.micros))
	if micros, exact = add(micros, int64(more+math.RoundToEven(less))); !exact {
		return Value{}, errInterval
	}
	return interval(whole*u.months, whole*u.days+int64(days), micros)
}

package pgsink

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/levada-streams/levada/internal/lang/eventtime"
	"github.com/levada-streams/levada/internal/lang/jsonval"
)

// yearNotFirst matches a date such as 03.04.2025, which PostgreSQL would read in the order that its DateStyle gives.
var yearNotFirst = regexp.MustCompile(`^\D*\d\d?[/.-]\d\d?[/.-]\d`)

// timeText takes a number for milliseconds since 1970, and so a text that is too long for a date such as 20250403: keys are text.
func timeText(v jsonval.Value) (string, error) {
	text := v.Text()
	if v.Kind() == jsonval.KindNumber || len(text) > len("20250403") && jsonval.Value(text).IsInteger(18) {
		if ms, err := whole(jsonval.Value(text)); err == nil && unlikelyAsMillis(ms) {
			return "", fmt.Errorf(`as milliseconds since 1970 it would be %s; write milliseconds, or a text such as "2025-04-03T14:05:06Z"`,
				time.UnixMilli(ms).UTC().Format("2 January 2006"))
		}
		return millisText(jsonval.Value(text))
	}
	if !yearNotFirst.MatchString(text) {
		return text, nil
	}
	at, err := eventtime.Spelled(text)
	if err != nil {
		return "", errors.New("its day, month and year are in doubt; write them as in 2025-04-03")
	}
	return at.Format(time.RFC3339Nano), nil
}

func millisText(number jsonval.Value) (string, error) {
	ms, err := whole(number)
	return time.UnixMilli(ms).UTC().Format(time.RFC3339Nano), err
}

// unlikelyAsMillis reports whether a number is far more likely seconds, a finer unit, or a date with no separators.
func unlikelyAsMillis(n int64) bool {
	const leastSeconds, mostSeconds = 1e8, 1e10 // 1973 and 2286
	const day, year2500 = 86_400_000, 16_725_225_600_000
	switch {
	case n >= year2500:
		return time.UnixMilli(n).UTC().Year() != 9999 // which often stands for never
	case n >= leastSeconds:
		return n < mostSeconds && n%day != 0
	}
	date, err := time.Parse("20060102", strconv.FormatInt(n, 10))
	return err == nil && date.Year() >= 1900 && date.Year() <= 2100
}

func (c *column) isBound() bool {
	return strings.EqualFold(c.name, windowStart) || strings.EqualFold(c.name, windowEnd)
}

// checkDay refuses a time of day for a date that names a window or a row. Cut off, it would name the day before, or another row.
func (m *mapping) checkDay(c *column, text string) error {
	if c.base != "date" || !m.namesRow(c) && !c.isBound() {
		return nil
	}
	if at, err := eventtime.Spelled(text); err == nil && at.Format("15:04:05.999999999") != "00:00:00" {
		return fmt.Errorf("the column %q of type date cannot take %s, which is not the start of a day; make it a timestamptz", c.name, text)
	}
	return nil
}

// Package eventtime reads a record's event time from a number, or from a date as people spell it.
package eventtime

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/itchyny/timefmt-go"

	"github.com/levada-streams/levada/internal/lang/decimal"
	"github.com/levada-streams/levada/internal/lang/eventtime/zone"
	"github.com/levada-streams/levada/internal/lang/jsonval"
)

const endOf9999 = 253402300799999

// perMilli is how many of each unit make a millisecond.
var perMilli = map[string]float64{"unix": 1e-3, "unix_ms": 1, "unix_us": 1e3, "unix_ns": 1e6}

// Reader reads times of one format. It is safe for concurrent use.
type Reader struct {
	zone   *time.Location
	format string
	toMs   decimal.Number // what to multiply a number by
	// pattern parses a format that the user spelled out. If it is nil, the usual spellings are tried.
	pattern func(text string) (time.Time, error)
}

// Zone finds the zone that time_zone names: UTC if empty, an IANA name, or an offset.
func Zone(name string) (*time.Location, error) { return zone.Find(name) }

// NewReader returns a Reader for a time_format, which may be empty. Times that name no zone are in zone.
func NewReader(format string, zone *time.Location) (*Reader, error) {
	r := &Reader{zone: zone, format: format, toMs: decimal.Int(1)}
	var err error
	switch {
	case format == "" || format == dayFirst || format == monthFirst:
	case perMilli[format] != 0:
		r.toMs, err = decimal.Float(1 / perMilli[format])
	case strings.Contains(format, "%Z") || strings.Contains(format, "MST"):
		err = errors.New("a zone's abbreviation can mean several zones: spell it out in time_format as it stands, and set time_zone")
	case strings.Contains(format, "%"):
		r.pattern = func(text string) (time.Time, error) { return strptime(text, format, zone) }
		if _, err = r.pattern(timefmt.Format(time.Unix(1e9, 0).In(zone), format)); err != nil {
			err = fmt.Errorf("%q is not a strftime pattern: %w", format, err)
		}
	case strings.Contains(format, "2006"):
		r.pattern = func(text string) (time.Time, error) { return time.ParseInLocation(format, text, zone) }
	default:
		err = fmt.Errorf("unknown time format %q: give day_first, month_first, unix, unix_ms, unix_us, unix_ns, or a pattern such as \"%%d/%%m/%%Y %%H:%%M\"", format)
	}
	return r, err
}

// strptime refuses a day such as 30 February, which timefmt carries into the next month.
// It writes such an early day back, and compares the digits that no padding can change.
func strptime(text, format string, zone *time.Location) (time.Time, error) {
	t, err := timefmt.ParseInLocation(text, format, zone)
	if err == nil && t.Day() <= 3 && nonzeroDigits(text) != nonzeroDigits(timefmt.Format(t, format)) {
		err = errors.New("there is no such day")
	}
	return t, err
}

func nonzeroDigits(text string) string {
	return strings.Join(strings.FieldsFunc(text, func(c rune) bool { return c < '1' || c > '9' }), "")
}

// String says how r reads, unless that is the default.
func (r *Reader) String() (text string) {
	if r.format != "" && r.format != "unix_ms" {
		text = " as " + r.format
	}
	if r.zone.String() != "UTC" {
		text += " in " + r.zone.String()
	}
	return text
}

// Doubt returns an error for a time that was read from a number as milliseconds, when it is far more likely seconds,
// or a date with no separators. A format that is stated leaves no doubt.
func (r *Reader) Doubt(v jsonval.Value, ms int64) error {
	const leastSeconds, mostSeconds = 1e8, 1e10 // 1973 and 2286
	if r.format != "" || ms >= mostSeconds || strings.Trim(v.Text(), " 0123456789.") != "" {
		return nil
	}
	format := "unix for seconds"
	if ms < leastSeconds {
		day, err := time.Parse("20060102", strconv.FormatInt(ms, 10))
		if format = "%Y%m%d for such a date"; err != nil || day.Year() < 1970 || day.Year() > 2100 {
			return nil
		}
	}
	return fmt.Errorf("the event time %s would be %s as milliseconds: set time_format (--time-format) to %s, or to unix_ms if that is meant",
		v.Brief(), time.UnixMilli(ms).UTC().Format("2 January 2006"), format)
}

// Read returns the time that v stands for, in milliseconds since 1970.
func (r *Reader) Read(v jsonval.Value) (int64, error) {
	switch v.Kind() {
	case jsonval.KindNull:
		return 0, errors.New("the event time is missing (null)")
	case jsonval.KindNumber, jsonval.KindText:
	default:
		return 0, fmt.Errorf("the event time %s is neither a number nor text", v.Brief())
	}
	text, number := string(v), v.Kind() == jsonval.KindNumber
	if !number {
		text = strings.TrimSpace(v.Text())
	}
	ms, err := r.millis(text, number)
	switch {
	case err != nil:
		return 0, fmt.Errorf("the event time %s %w", v.Brief(), err)
	case ms < 0:
		return 0, fmt.Errorf("the event time %s is before 1970, which Kafka cannot store", v.Brief())
	case ms > endOf9999:
		return 0, fmt.Errorf("the event time %s is after the year 9999: if it is not in milliseconds, set time_format to unix_us or unix_ns", v.Brief())
	}
	return ms, nil
}

func (r *Reader) millis(text string, number bool) (int64, error) {
	if r.pattern != nil {
		t, err := r.pattern(text)
		if err != nil {
			return 0, fmt.Errorf("does not fit time_format %q: %w", r.format, err)
		}
		return t.UnixMilli(), nil
	}
	if number || text != "" && strings.Trim(text, "0123456789") == "" || perMilli[r.format] != 0 {
		return r.sinceEpoch(text)
	}
	t, err := r.spelled(text)
	return t.UnixMilli(), err
}

func (r *Reader) sinceEpoch(text string) (int64, error) {
	n, err := decimal.Parse(text)
	if err == nil {
		n, err = n.Mul(r.toMs)
	}
	if err != nil {
		return 0, fmt.Errorf("cannot be read: %w", err)
	}
	if ms, whole := n.Int64(); whole {
		return ms, nil
	}
	ms := int64(math.Floor(max(-1, min(n.Float64(), endOf9999+1))))
	if decimal.Int(ms).Cmp(n) > 0 { // the float rounded up into the next millisecond
		ms--
	}
	return ms, nil
}

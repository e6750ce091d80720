package scalar

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/levada-streams/levada/internal/lang/eventtime"
	"github.com/levada-streams/levada/internal/lang/jsonval"
)

// appendTime adds a date, a time or a timestamp as psql shows it, or as JSON has it.
func appendTime(dst []byte, t Type, micros int64, json bool) []byte {
	if t == Time {
		return appendClock(dst, uint64(micros))
	}
	year, month, dayOfMonth := civil(micros).Date()
	dst = appendPair(appendPair(dst, year/100), year%100)
	dst = appendPair(append(appendPair(append(dst, '-'), int(month)), '-'), dayOfMonth)
	if t == Date {
		return dst
	}
	separator, offset := byte(' '), "+00"
	if json {
		separator, offset = 'T', "+00:00"
	}
	if dst = appendClock(append(dst, separator), uint64(floorMod(micros, day))); t == Timestamptz {
		return append(dst, offset...)
	}
	return dst
}

func appendPair(dst []byte, n int) []byte { return append(dst, byte('0'+n/10), byte('0'+n%10)) }

func appendClock(dst []byte, micros uint64) []byte {
	if micros >= 100*hour {
		dst = strconv.AppendUint(dst, micros/hour/100, 10)
	}
	dst = appendPair(dst, int(micros/hour%100))
	dst = appendPair(append(dst, ':'), int(micros/minute%60))
	dst = appendPair(append(dst, ':'), int(micros/second%60))
	if micros %= second; micros != 0 {
		dst = append(dst, '.')
	}
	for ; micros != 0; micros = micros * 10 % second {
		dst = append(dst, byte('0'+micros*10/second))
	}
	return dst
}

// cursor reads text from the left. Once something is missing it is bad.
type cursor struct {
	rest string
	bad  bool
}

// skip takes the next byte if it is one of those given.
func (c *cursor) skip(oneOf string) bool {
	for i := 0; i < len(oneOf) && c.rest != ""; i++ {
		if c.rest[0] == oneOf[i] {
			c.rest = c.rest[1:]
			return true
		}
	}
	return false
}

func (c *cursor) expect(oneOf string) { c.bad = !c.skip(oneOf) || c.bad }

func (c *cursor) number(leastDigits, mostDigits int) (n int64) {
	i := 0
	for ; i < min(mostDigits, len(c.rest)) && isDigit(c.rest[i]); i++ {
		n = n*10 + int64(c.rest[i]-'0')
	}
	c.rest, c.bad = c.rest[i:], c.bad || i < leastDigits
	return n
}

// fraction reads the point and digits that may follow the seconds, in microseconds.
func (c *cursor) fraction() int64 {
	if !c.skip(".") {
		return 0
	}
	before := len(c.rest)
	n := c.number(1, 15)
	return int64(math.RoundToEven(float64(n) / float64(powersOfTen[before-len(c.rest)]) * second))
}

func (c *cursor) clock() (Value, error) {
	hours := c.number(1, 2)
	c.expect(":")
	minutes, micros := c.number(1, 2), int64(0)
	if c.skip(":") {
		micros = c.number(1, 2) * second
		micros += c.fraction()
	}
	return makeTime(hours, minutes, micros)
}

// zone reads what is left, and returns the moment at which the clocks there show local.
func (c *cursor) zone(local int64) (int64, error) {
	c.skip(" ")
	west := strings.HasPrefix(c.rest, "-")
	switch {
	case c.rest == "" || c.rest == "Z" || c.rest == "z":
		return local, nil
	case !c.skip("+-"):
		in, err := findZone(c.rest)
		if c.bad = c.bad || err != nil; c.bad {
			return 0, nil
		}
		return fromLocal(local, in), nil
	}
	hours, minutes := c.number(1, 2), int64(0)
	if c.skip(":") || c.rest != "" {
		minutes = c.number(2, 2)
	}
	if c.bad = c.bad || c.rest != ""; hours > 15 || minutes > 59 {
		return 0, errField
	}
	if west {
		return local + hours*hour + minutes*minute, nil
	}
	return local - hours*hour - minutes*minute, nil
}

// parseTime reads the spellings of ISO 8601, and a date with slashes. Only a timestamptz heeds a zone.
func (t Type) parseTime(text string) (Value, error) {
	c := cursor{rest: text}
	var date, clock Value
	var badDate, badClock error
	if t != Time {
		year := c.number(4, 4)
		separator := "-"
		if strings.HasPrefix(c.rest, "/") {
			separator = "/"
		}
		c.expect(separator)
		month := c.number(1, 2)
		c.expect(separator)
		date, badDate = makeDate(year, month, c.number(1, 2))
	}
	if t == Time || c.skip("Tt ") {
		clock, badClock = c.clock()
	} else if c.rest != "" {
		c.bad = true
	}
	moment, badZone := c.zone(date.n + clock.n)
	switch {
	case c.bad && t != Time && strings.EqualFold(text, "epoch"):
		return Int(0), nil
	case c.bad:
		example := t.Format(Int(9 * hour))
		return Value{}, unsupported("%.60q as a %s, which is written like '%s',", text, shortNames[t], example)
	case badDate != nil || badClock != nil || badZone != nil:
		return Value{}, fmt.Errorf("%w: %.60q", errField, text)
	case t == Date:
		return date, nil
	case t == Timestamptz:
		return timestamp(moment)
	}
	return timestamp(date.n + clock.n)
}

// readTime also takes milliseconds since 1970 for a timestamp, and whatever spelling an event time may have.
func (t Type) readTime(json jsonval.Value) (Value, error) {
	if ms, ok := parseSmall(string(json)); ok && ms.small == 0 && t != Date && 0 <= ms.n && ms.n < 1e14 { // the usual case, in a hurry
		return Int(ms.n * 1000), nil
	}
	text := json.Text()
	if json.Kind() == jsonval.KindText && len(text) > 4 && text[4] == '-' {
		if v, err := t.parseTime(text); !errors.Is(err, ErrUnsupported) {
			return v, err
		}
	}
	if ms, err := parseNumeric(text); err == nil {
		if t == Date {
			return Value{}, fmt.Errorf("the number %s could be a date in several ways: declare a number, and work the date out from it", json.Brief())
		}
		micros, ok := round(ms, 3, halfAway).unitsAt(3)
		if v, err := timestamp(micros); ok && err == nil {
			return v, nil
		}
		return Value{}, fmt.Errorf("%s is not within the years 1 to 9999 as milliseconds since 1970: %s", json.Brief(), otherUnits)
	}
	at, err := eventtime.Spelled(text)
	if err != nil {
		return Value{}, fmt.Errorf("%s is not a %s in a clear spelling: declare text, and read it with to_timestamp and a pattern", json.Brief(), shortNames[t])
	}
	local := at.UnixMicro() + offsetAt(at.UnixMicro(), at.Location())
	switch t {
	case Date:
		return timestamp(local - floorMod(local, day))
	case Timestamp:
		return timestamp(local)
	}
	return timestamp(at.UnixMicro())
}

// doubt refuses a number that would be between 1973 and 2286 as seconds, like that of an event time.
func doubt(json jsonval.Value, v Value) error {
	if ms := v.n / 1000; ms < 1e8 || ms >= 1e10 || strings.Trim(json.Text(), "0123456789.") != "" {
		return nil
	}
	return fmt.Errorf("%s would be %s as milliseconds since 1970: %s", json.Brief(), Date.Format(v), otherUnits)
}

const otherUnits = "for another unit declare a number, and give to_timestamp the seconds"

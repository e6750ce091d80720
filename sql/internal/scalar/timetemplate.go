package scalar

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

func templateFunctions() subject {
	formatting := prepared(parseTemplate, func(t template, v []Value) (Value, error) { return t.format(civil(v[0].n)), nil }, 1)
	return subject{
		"to_char(timestamp, text) text":   formatting,
		"to_char(timestamptz, text) text": formatting,

		"to_timestamp(text, text) timestamptz": prepared(parseReadingTemplate, template.read, 1),
		"to_date(text, text) date": prepared(parseReadingTemplate, func(t template, args []Value) (Value, error) {
			v, err := t.read(args)
			return Int(v.n - floorMod(v.n, day)), err
		}, 1),
	}
}

// template is a pattern such as 'YYYY-MM-DD'.
type template []templatePart

// templatePart is a number, a word, or text that stands for itself.
type templatePart struct {
	name   string
	width  int // which the prefix FM leaves unfilled
	tight  bool
	number func(time.Time) int
	word   func(time.Time) string
}

// templateParts has each name before those that it starts with. One with neither number nor word is not supported.
var templateParts = func() (parts []templatePart) {
	number := func(name string, width int, f func(time.Time) int) {
		parts = append(parts, templatePart{name: name, width: width, number: f}, templatePart{name: lower(name), width: width, number: f})
	}
	word := func(name string, width int, layout string) {
		for _, spell := range []func(string) string{upper, lower, initcap} {
			if spell(name) != "Am" && spell(name) != "Pm" {
				parts = append(parts, templatePart{name: spell(name), width: width, word: func(t time.Time) string { return spell(t.Format(layout)) }})
			}
		}
	}
	twelve := func(t time.Time) int { return (t.Hour()+11)%12 + 1 }
	word("MONTH", 9, "January")
	word("MON", 0, "Jan")
	word("DAY", 9, "Monday")
	word("DY", 0, "Mon")
	word("AM", 0, "PM")
	word("PM", 0, "PM")
	number("YYYY", 4, time.Time.Year)
	number("YYY", 0, nil)
	number("YY", 2, func(t time.Time) int { return t.Year() % 100 })
	number("IYYY", 4, calendarFields["isoyear"])
	number("IW", 2, calendarFields["week"])
	number("IDDD", 0, nil)
	number("ID", 1, calendarFields["isodow"])
	number("Q", 1, calendarFields["quarter"])
	number("MM", 2, calendarFields["month"])
	number("WW", 2, func(t time.Time) int { return (t.YearDay() + 6) / 7 })
	number("DDD", 3, time.Time.YearDay)
	number("DD", 2, time.Time.Day)
	number("D", 1, func(t time.Time) int { return int(t.Weekday()) + 1 })
	number("HH24", 2, time.Time.Hour)
	number("HH12", 2, twelve)
	number("HH", 2, twelve)
	number("MI", 2, time.Time.Minute)
	number("SSSS", 0, nil)
	number("SS", 2, time.Time.Second)
	number("MS", 3, func(t time.Time) int { return t.Nanosecond() / 1e6 })
	number("US", 6, func(t time.Time) int { return t.Nanosecond() / 1e3 })
	return parts
}()

func parseTemplate(texts ...string) (t template, _ error) {
	for rest := texts[0]; rest != ""; {
		if quoted, after, closed := strings.Cut(rest[1:], `"`); rest[0] == '"' && closed && !strings.Contains(quoted, `\`) {
			t, rest = append(t, templatePart{name: quoted}), after
			continue
		}
		if !isLetter(rest[0]) && rest[0] != '"' && rest[0] != '\\' {
			t, rest = append(t, templatePart{name: rest[:1]}), rest[1:]
			continue
		}
		name, tight := strings.CutPrefix(rest, "FM")
		i := slices.IndexFunc(templateParts, func(p templatePart) bool { return strings.HasPrefix(name, p.name) })
		if i < 0 || templateParts[i].isText() {
			return nil, unsupported("the pattern at %.20q (plain letters go in double quotes)", rest)
		}
		part := templateParts[i]
		part.tight = tight && !part.isFraction()
		t, rest = append(t, part), name[len(part.name):]
	}
	return t, nil
}

func (p templatePart) isText() bool { return p.number == nil && p.word == nil }

func (p templatePart) isFraction() bool { return upper(p.name) == "MS" || upper(p.name) == "US" }

func (t template) format(at time.Time) Value {
	if len(t) == 0 {
		return Value{}
	}
	text := make([]byte, 0, 64)
	for _, p := range t {
		if p.tight {
			p.width = 0
		}
		switch {
		case p.number != nil:
			n := int64(p.number(at))
			text = strconv.AppendInt(append(text, "000000"[:max(0, p.width-wholeDigits(Int(n)))]...), n, 10)
		case p.word != nil:
			word := p.word(at)
			text = append(append(text, word...), strings.Repeat(" ", max(0, p.width-len(word)))...)
		default:
			text = append(text, p.name...)
		}
	}
	return String(string(text))
}

// readable are the parts that to_timestamp and to_date take.
var readable = []string{"YYYY", "MM", "DD", "HH24", "MI", "SS", "MS", "US"}

func parseReadingTemplate(texts ...string) (template, error) {
	t, err := parseTemplate(texts...)
	left := slices.Clone(readable)
	for _, p := range t {
		if i := slices.Index(left, upper(p.name)); !p.isText() && i >= 0 {
			left[i] = ""
		} else if !p.isText() {
			return nil, unsupported("reading %s, other than once each of %s,", p.name, strings.Join(readable, ", "))
		}
	}
	if err == nil && left[0] != "" {
		err = unsupported("reading a date without YYYY")
	}
	return t, err
}

// read takes only text that fits the template closely. PostgreSQL guesses at the rest.
func (t template) read(args []Value) (Value, error) {
	c := cursor{rest: args[0].s}
	parts := [...]int64{1, 1, 1, 7: 0} // in the order of readable
	for i, p := range t {
		if p.isText() {
			rest, found := strings.CutPrefix(c.rest, p.name)
			c.rest, c.bad = rest, c.bad || !found
			continue
		}
		least, before := 1, len(c.rest)
		if p.width == 4 || i+1 < len(t) && !t[i+1].isText() {
			least = p.width
		}
		n := c.number(least, p.width)
		if p.isFraction() {
			n *= powersOfTen[6-before+len(c.rest)]
		}
		parts[slices.Index(readable, upper(p.name))] = n
	}
	if c.bad || c.rest != "" || slices.Contains(parts[:3], 0) {
		return Value{}, unsupported("reading %.60q with the pattern %.60q, which it does not fit,", args[0].s, args[1].s)
	}
	date, err := makeDate(parts[0], parts[1], parts[2])
	if err != nil || parts[3] > 23 || parts[4] > 59 || parts[5] > 59 || parts[6]+parts[7] >= second {
		return Value{}, fmt.Errorf("%w: %.60q", errField, args[0].s)
	}
	return Int(date.n + parts[3]*hour + parts[4]*minute + parts[5]*second + parts[6] + parts[7]), nil
}

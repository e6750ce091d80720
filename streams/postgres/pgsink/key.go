package pgsink

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"math"
	"net/netip"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/cockroachdb/apd/v3"

	"github.com/levada-streams/levada/internal/lang/eventtime"
	"github.com/levada-streams/levada/internal/lang/jsonval"
)

var (
	plainUUID = regexp.MustCompile(`^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`)
	// plainTime matches milliseconds, and a time in UTC as SQL or Go writes it.
	plainTime  = regexp.MustCompile(`^(-?[1-9]\d{8,}|-?infinity|\d{4}-\d\d-\d\d(T` + clock + `(Z|\+00:00)?)?)$`)
	plainClock = regexp.MustCompile(`^` + clock + `$`)
	plainHex   = regexp.MustCompile(`^\\x[0-9a-f]*$`)
)

// clock leaves out 24:00:00 and a second 60, which PostgreSQL takes for the moment that follows.
const clock = `([01]\d|2[0-3]):[0-5]\d:[0-5]\d(\.\d{0,8}[1-9])?`

// namesRow reports whether a column holds a part of the key by which the job tells changing rows apart.
func (m *mapping) namesRow(c *column) bool {
	return c.inKey > 0 && m.Upsert && (m.Keyed || m.KeyFields != nil)
}

// checkKey refuses a key that its column would change. The job keeps "7" and "07" apart, and in one row each total would overwrite the other.
func (c *column) checkKey(v jsonval.Value, cell string) error {
	var err error
	switch c.base {
	case "smallint", "integer", "bigint", "numeric", "money", "real", "double precision":
		err = c.checkNumberKey(cell, v.Kind() == jsonval.KindText)
	case "timestamp with time zone", "timestamp without time zone", "date":
		err = c.checkTimeKey(v, cell)
	case "uuid":
		err = unless(plainUUID.MatchString(cell), "write it in lower case, with its four hyphens")
	case "citext":
		err = unless(cell == strings.ToLower(cell), "write it in lower case")
	case "bpchar":
		err = unless(!strings.HasSuffix(cell, " "), "write it with no space at its end")
	case "boolean":
		err = unless(cell == "true" || cell == "false", "write true or false")
	case "time without time zone":
		_, fraction, _ := strings.Cut(cell, ".")
		err = cmp.Or(unless(plainClock.MatchString(cell), "write it as in 14:05:06"), c.checkDigits(len(fraction)))
	case "character varying": // which cuts off the spaces that it has no room for
		err = unless(c.modifier < 0 || !strings.HasSuffix(cell, " ") || utf8.RuneCountInString(cell) <= c.modifier-4, "write it with no space at its end")
	case "bytea":
		data, _ := base64.StdEncoding.DecodeString(v.Text())
		err = unless(plainHex.MatchString(v.Text()) || base64.StdEncoding.EncodeToString(data) == v.Text(), "write it in plain base64, or in lower case after \\x")
	case "inet":
		address, _ := netip.ParseAddr(cell)
		err = unless(address.String() == cell, "write it as an address in its shortest form")
	case "text", "name", `"char"`, "jsonb":
	default:
		err = unless(c.category == "E", "this type has several spellings for one value, so choose another")
	}
	if err != nil {
		return fmt.Errorf("in the column %q of type %s, the key %s could share a row with another key: %w, or make the column a text", c.name, c.base, v.Brief(), err)
	}
	return nil
}

var errRounded = errors.New("the column would round it, so round it in the job")

func (c *column) checkTimeKey(v jsonval.Value, cell string) error {
	if v.Kind() == jsonval.KindText && !plainTime.MatchString(v.Text()) {
		return errors.New("write it in UTC, as in 2025-04-03 or 2025-04-03T14:05:06Z")
	}
	if at, err := eventtime.Spelled(cell); err == nil && at.Nanosecond()%int(math.Pow10(9-c.scale())) != 0 {
		return errRounded
	}
	return nil
}

var floatBits = map[string]int{"real": 32, "double precision": 64}

func (c *column) checkNumberKey(cell string, isText bool) error {
	d, _, err := apd.NewFromString(cell)
	if err != nil {
		return errors.New("write it as a plain number")
	}
	d.Reduce(d)
	if isText && d.Text('f') != cell {
		return fmt.Errorf("write it as %.40s", d.Text('f'))
	}
	if bits := floatBits[c.base]; bits > 0 && d.Form == apd.Finite {
		f, _ := strconv.ParseFloat(cell, bits) // the database refuses one that is out of range
		if strconv.FormatFloat(f, 'f', -1, bits) != d.Text('f') {
			return errRounded
		}
	}
	return nil
}

// checkDigits takes how many a key has after its point.
func (c *column) checkDigits(n int) error {
	if n > c.scale() {
		return errRounded
	}
	return nil
}

// hasScale reports whether the column, or each of its elements, is a decimal with a fixed number of digits after the point.
func (c *column) hasScale() bool {
	base := cmp.Or(c.element, c.base)
	return (base == "numeric" || base == "money") && c.modifier >= 0
}

// scale returns how many digits the column keeps after the point.
func (c *column) scale() int {
	switch {
	case c.hasScale():
		return ((c.modifier-4)&0x7ff ^ 0x400) - 0x400 // 11 bits with a sign, after a header of 4
	case c.category == "D" && c.modifier >= 0:
		return c.modifier
	case c.category == "D":
		return 6
	}
	return math.MaxInt
}

func unless(ok bool, advice string) error {
	if ok {
		return nil
	}
	return errors.New(advice)
}

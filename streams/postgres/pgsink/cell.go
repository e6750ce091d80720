package pgsink

import (
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/cockroachdb/apd/v3"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/levada-streams/levada/internal/lang/jsonval"
)

// cellOf returns the text that the database is to read as a value of the column. So no number ever passes through a float.
func (c *column) cellOf(v jsonval.Value) (cell pgtype.Text, err error) {
	if v == jsonval.Null {
		return cell, nil
	}
	if c.element != "" && v.Kind() == jsonval.KindArray {
		cell.String, err = c.arrayText(v)
	} else if c.element != "" && c.hasScale() {
		err = errors.New("write it as an array")
	} else if c.isBound() && c.category == "D" && v.IsInteger(18) {
		cell.String, err = millisText(v)
	} else {
		cell.String, err = c.textFor(c.base, v)
	}
	if cell.Valid = true; err != nil {
		return cell, fmt.Errorf("the column %q of type %s cannot take %s: %w", c.name, c.base, v.Brief(), err)
	}
	return cell, nil
}

// same reports whether a field and a part of a key stand for one value of the column.
func (c *column) same(a, b jsonval.Value) bool {
	if a == b {
		return true
	}
	x, errX := a.Key()
	y, errY := b.Key()
	p, errP := c.cellOf(a)
	q, errQ := c.cellOf(b)
	return errors.Join(errX, errY) == nil && x == y || errors.Join(errP, errQ) == nil && p == q
}

var timeOfDay = regexp.MustCompile(`^(?i)[\d:. ]+([ap]m)?$`)

// textFor takes the column's type, or that of its elements.
func (c *column) textFor(base string, v jsonval.Value) (string, error) {
	isNumber := v.Kind() == jsonval.KindNumber
	switch base {
	case "json", "jsonb":
		return string(v), nil
	case "smallint", "integer", "bigint":
		if isNumber && !v.IsInteger(18) {
			n, err := whole(v)
			return strconv.FormatInt(n, 10), err
		}
	case "numeric", "money":
		if c.hasScale() {
			return v.Text(), c.checkScale(v.Text())
		}
	case "timestamp with time zone", "timestamp without time zone", "date":
		return timeText(v)
	case "interval":
		if _, err := strconv.ParseFloat(v.Text(), 64); isNumber || err == nil && strings.ContainsAny(v.Text(), "123456789") {
			return "", errors.New(`a number has no unit; write a text such as "90 seconds"`)
		}
	case "time without time zone":
		return v.Text(), unless(timeOfDay.MatchString(v.Text()), "write a time of day with no date or zone, such as 14:05:06")
	case "name":
		return v.Text(), unless(len(v.Text()) <= maxName, "it is too long")
	case `"char"`:
		return v.Text(), unless(len(v.Text()) <= 1, "it is too long")
	case "bytea":
		return bytesText(v)
	}
	return v.Text(), nil
}

// checkScale refuses a number that PostgreSQL would round in silence. Outside a key, the error of a float may be rounded away.
func (c *column) checkScale(text string) error {
	d, _, err := apd.NewFromString(strings.TrimSpace(text))
	if err != nil {
		return errors.New("write it as a plain number")
	}
	if d.Reduce(d); d.Form == apd.Finite && !d.IsZero() && -int(d.Exponent) > c.scale() && (c.inKey > 0 || !nearlyFits(d, c.scale())) {
		return fmt.Errorf("its scale of %d would round it; round it in the job, or give the column a larger scale", c.scale())
	}
	return nil
}

// nearlyFits reports whether d is off a scale only as a sum of floats would be: 0.1 + 0.2 is 0.30000000000000004.
// The error must be under a thousandth of the last digit kept, and under a billionth or else a trillionth of d.
func nearlyFits(d *apd.Decimal, scale int) bool {
	var units, rest apd.Decimal
	units.Abs(d).Exponent += int32(scale)
	units.Modf(nil, &rest)
	size, _ := d.Float64() // one that is out of range becomes infinite, or zero
	off, _ := rest.Float64()
	off = min(off, 1-off)
	return off < 1e-3 && off*math.Pow10(-scale) < max(1e-9, 1e-12*math.Abs(size))
}

// whole takes 62.00 and 1e3 too.
func whole(number jsonval.Value) (int64, error) {
	d, _, err := apd.NewFromString(string(number))
	if err == nil {
		var n int64
		if n, err = d.Int64(); err == nil {
			return n, nil
		}
	}
	return 0, errors.New("it is not a whole number of 64 bits")
}

func bytesText(v jsonval.Value) (string, error) {
	text := v.Text()
	if strings.HasPrefix(text, `\x`) {
		return text, nil
	}
	data, err := base64.StdEncoding.DecodeString(text)
	if err != nil || v.Kind() != jsonval.KindText {
		return "", errors.New(`it is neither base64 nor \x and hexadecimal digits`)
	}
	return `\x` + hex.EncodeToString(data), nil
}

var inQuotes = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

func (c *column) arrayText(array jsonval.Value) (string, error) {
	var items []string
	for v := range array.Elements() {
		item, err := "NULL", error(nil)
		if v.Kind() == jsonval.KindArray && c.element != "json" && c.element != "jsonb" {
			item, err = c.arrayText(v)
		} else if v != jsonval.Null {
			item, err = c.textFor(c.element, v)
			item = `"` + inQuotes.Replace(item) + `"`
		}
		if err != nil {
			return "", err
		}
		items = append(items, item)
	}
	return "{" + strings.Join(items, ",") + "}", nil
}

package scalar

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/levada-streams/levada/internal/lang/jsonval"
)

// conversion casts a value that is not null. It is nil between types whose values are held alike.
type conversion func(Value) (Value, error)

// Cast returns CAST(e AS to).
func Cast(e *Expr, to Type) (*Expr, error) {
	if e.Type == to {
		return e, nil
	}
	convert, ok := converter(e.Type.Base(), to)
	switch {
	case !ok:
		return nil, fmt.Errorf("cannot cast type %s to %s", e.Type.Base(), to.Base())
	case e.Type == Unknown && e.Kind == IsConstant && !e.isNull(): // a bad literal is a mistake in the query
		v, err := convert.run(e.Value)
		return Constant(to, v), err
	case convert == nil:
		return apply("cast", to, body{build: func(_ *Expr, args []code) code { return args[0] }}, e), nil
	}
	b := tryUnary(convert)
	b.canFail = !to.IsText() && (to != to.Base() || !implicit(e.Type, to) || e.Type.Base().Elem() == Numeric || e.Type == Unknown)
	return apply("cast", to, b, e), nil
}

func (c conversion) run(v Value) (Value, error) {
	if c == nil || v.IsNull() {
		return v, nil
	}
	return c(v)
}

func (c conversion) then(next conversion) conversion {
	return func(v Value) (Value, error) {
		v, err := c.run(v)
		if err != nil {
			return Value{}, err
		}
		return next.run(v)
	}
}

func always(f func(Value) Value) conversion { return func(v Value) (Value, error) { return f(v), nil } }

func converter(from, to Type) (conversion, bool) {
	switch {
	case from == to:
		return nil, true
	case from.IsArray() && to.IsArray():
		c, ok := converter(from.Elem(), to.Elem())
		return func(v Value) (Value, error) { return mapArray(v, from.Elem(), to.Elem(), c) }, ok
	case to != to.Base():
		c, ok := converter(from, to.Base())
		if to.IsArray() {
			cut, _ := converter(to.Base(), to)
			return c.then(cut), ok
		}
		return c.then(to.cut), ok
	case to.IsText() && (from == Text || from == Varchar || from == Unknown):
		return nil, true
	case to.IsText():
		return always(func(v Value) Value { return String(asText(from, v)) }), true
	case from.IsText() || from == Unknown:
		return func(v Value) (Value, error) { return to.Parse(v.s) }, true
	case from.IsNumber() && to.IsNumber():
		return numberConverter(from, to), true
	case from == Boolean && to == Integer:
		return nil, true
	case from == Integer && to == Boolean:
		return always(func(v Value) Value { return Bool(v.n != 0) }), true
	case from == JSONB && (to == Boolean || to.IsNumber()):
		return jsonbConverter(to), true
	}
	return timeConverter(from, to)
}

// asText differs from Format for a boolean, and for the spaces that pad a char.
func asText(t Type, v Value) string {
	switch t.Base() {
	case Boolean:
		return strconv.FormatBool(v.Bool())
	case Char:
		return unpadded(v.s)
	}
	return t.Format(v)
}

func unpadded(s string) string { return strings.TrimRight(s, " ") }

func numberConverter(from, to Type) conversion {
	switch {
	case from.IsInteger() && to.IsInteger() && from > to:
		return func(v Value) (Value, error) { return to.integer(v.n, true) }
	case from.IsInteger() && to <= Numeric, from == Real && to == Double, from == to:
		return nil
	case from.IsInteger() && to == Real:
		return always(func(v Value) Value { return Float(float64(float32(v.n))) })
	case from.IsInteger():
		return always(func(v Value) Value { return Float(float64(v.n)) })
	case from == Numeric && to.IsInteger():
		return func(v Value) (Value, error) {
			v = round(v, 0, halfAway)
			return to.integer(v.n, v.s == "")
		}
	case from == Numeric:
		return func(v Value) (Value, error) { return numericToFloat(v, to) }
	case to.IsInteger():
		return func(v Value) (Value, error) {
			f := math.RoundToEven(v.Float())
			return to.integer(int64(f), -1<<63 <= f && f < 1<<63)
		}
	case to == Numeric:
		return func(v Value) (Value, error) { return floatToNumeric(v.Float(), from) }
	}
	return func(v Value) (Value, error) { return Real.float(v.Float(), isInf(v.Float()), v.Float() == 0) }
}

func jsonbConverter(to Type) conversion {
	kind, read := jsonval.KindBool, conversion(func(v Value) (Value, error) { return Boolean.Parse(v.s) })
	if to != Boolean {
		kind, read = jsonval.KindNumber, conversion(func(v Value) (Value, error) { return parseNumeric(v.s) }).then(numberConverter(Numeric, to))
	}
	return func(v Value) (Value, error) {
		switch v.json().Kind() {
		case kind:
			return read(v)
		case jsonval.KindNull:
			return Value{}, nil
		}
		return Value{}, fmt.Errorf("cannot cast the jsonb %s to type %s", v.json().Brief(), to)
	}
}

func timeConverter(from, to Type) (conversion, bool) {
	stamp := from == Timestamp || from == Timestamptz
	switch {
	case (stamp || from == Date) && (to == Timestamp || to == Timestamptz), from == Time && to == Interval:
		return nil, true
	case stamp && to == Date:
		return always(func(v Value) Value { return Int(v.n - floorMod(v.n, day)) }), true
	case (stamp || from == Interval) && to == Time:
		return always(func(v Value) Value { return Int(floorMod(v.n, day)) }), true
	}
	return nil, false
}

// cut applies t's modifiers to a value, as a cast does.
func (t Type) cut(v Value) (Value, error) {
	size, scale, _ := t.Modifiers()
	switch t.Base() {
	case Numeric:
		if v = round(v, scale, halfAway); sign(v) != 0 && wholeDigits(v) > size-scale {
			return Value{}, fmt.Errorf("numeric field overflow: %.40s does not fit %s", Numeric.Format(v), t)
		}
		return v, nil
	case Varchar:
		return String(firstChars(v.s, int64(size))), nil
	case Char:
		s := firstChars(v.s, int64(size))
		return String(s + strings.Repeat(" ", size-utf8.RuneCountInString(s))), nil
	}
	// PostgreSQL rounds a half away from its own epoch.
	unit, origin := powersOfTen[6-size], int64(year2000)
	if t.Base() == Time {
		origin = 0
	}
	return timestamp(origin + round(numeric(v.n-origin, 6-size), 0, halfAway).n*unit)
}

// fit applies t's modifiers as an INSERT does, which cuts nothing but spaces off a text.
func (t Type) fit(v Value) (Value, error) {
	if size, _, _ := t.Modifiers(); t.IsText() && len(v.s) > size && utf8.RuneCountInString(unpadded(v.s)) > size {
		return Value{}, fmt.Errorf("value too long for type %s", t)
	}
	return t.cut(v)
}

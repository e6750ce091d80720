package aggregate

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/levada-streams/levada/internal/lang/decimal"
	"github.com/levada-streams/levada/internal/lang/expression"
	"github.com/levada-streams/levada/internal/lang/jsonval"
)

// Function says how a field's inputs are combined.
type Function uint8

// The functions. Their numbers are stored, so a new one goes at the end.
const (
	Count Function = iota
	Sum
	Avg
	Min
	Max
	First
	Last
)

// Names holds each function's name in a pipeline file.
var Names = []string{Count: "count", Sum: "sum", Avg: "avg", Min: "min", Max: "max", First: "first", Last: "last"}

// Named returns the function for one of Names.
func Named(name string) Function { return Function(slices.Index(Names, name)) }

func (f Function) String() string { return Names[f] }

// Removable says whether an input can be taken out again. The other functions keep one input and forget the rest.
func (f Function) Removable() bool { return f == Count || f == Sum || f == Avg }

// start gives an empty cell one record.
func (c *cell) start(e *expression.Expression, s *expression.Scope) error {
	if c.function == Count {
		holds, err := e.Test(s)
		if holds {
			c.count = 1
		}
		return err
	}
	v, err := e.Eval(s)
	if err != nil || v == jsonval.Null {
		return err
	}
	c.count = 1
	switch kind := v.Kind(); {
	case c.function == First || c.function == Last:
		c.chosen, c.time = own(v), s.Time
	case c.function == Sum || c.function == Avg:
		if kind != jsonval.KindNumber {
			return fmt.Errorf("%s needs a number, but `%s` gives %s", c.function, e, v.Brief())
		}
		c.total, err = decimal.Parse(string(v))
	case kind == jsonval.KindNumber:
		c.chosen = own(v)
		_, err = decimal.Parse(string(v)) // or every later record of this key would fail in its place
	case kind == jsonval.KindText:
		c.chosen = own(v)
	default:
		return fmt.Errorf("%s needs a number or text, but `%s` gives %s", c.function, e, v.Brief())
	}
	return err
}

// own copies v, which would otherwise keep its whole record in memory.
func own(v jsonval.Value) jsonval.Value { return jsonval.Value(strings.Clone(string(v))) }

func (c *cell) merge(more *cell) (err error) {
	if more.count == 0 {
		return nil
	}
	empty := c.count == 0
	c.count += more.count
	switch c.function {
	case Count:
	case Sum, Avg:
		total, err := c.total.Add(more.total)
		if err == nil && c.function == Sum && !total.Within64() {
			err = fmt.Errorf("overflow: %.40s + %.40s does not fit 64 bits", c.total, more.total)
		}
		c.total = total
		return err
	case Min, Max:
		order := 0
		if !empty {
			order, err = compare(more.chosen, c.chosen)
		}
		if empty || c.function == Min && order < 0 || c.function == Max && order > 0 {
			c.chosen = more.chosen
		}
	case First, Last:
		// By event time, which a repartition cannot change as it can the order of arrival.
		if empty || c.function == First && more.time < c.time || c.function == Last && more.time >= c.time {
			c.chosen, c.time = more.chosen, more.time
		}
	}
	return err
}

// remove does not check for overflow: the total stays exact, and an update's new value is still to be added.
func (c *cell) remove(less *cell) (err error) {
	if less.count > c.count {
		return errors.New("the row's old value was never added, so it cannot be taken out")
	}
	if c.count -= less.count; c.count == 0 {
		c.total = decimal.Number{}
	} else if c.function != Count {
		c.total, err = c.total.Sub(less.total)
	}
	return err
}

func (c *cell) replace(old, now *cell) bool {
	if old.count == 0 {
		return c.merge(now) == nil
	}
	if c.function.Removable() {
		return c.remove(old) == nil && c.merge(now) == nil
	}
	if c.count--; c.count == 0 {
		c.chosen, c.time = "", 0
	} else if c.chosen == old.chosen && c.time == old.time {
		// It may be the chosen one, and then only a successor that outdoes it leaves no doubt.
		winner := *old
		if now.count == 0 || winner.merge(now) != nil || winner.chosen != now.chosen || winner.time != now.time {
			return false
		}
	}
	return c.merge(now) == nil
}

func compare(a, b jsonval.Value) (int, error) {
	if a.Kind() != b.Kind() {
		return 0, fmt.Errorf("%s is %s and cannot be compared with the earlier %s", a.Brief(), a.Kind(), b.Brief())
	}
	if a.Kind() == jsonval.KindText {
		return strings.Compare(a.Text(), b.Text()), nil
	}
	x, err := decimal.Parse(string(a))
	if err != nil {
		return 0, err
	}
	y, err := decimal.Parse(string(b))
	return x.Cmp(y), err
}

func (c *cell) appendResult(dst []byte) ([]byte, error) {
	switch {
	case c.function == Count:
		return strconv.AppendInt(dst, c.count, 10), nil
	case c.count == 0:
		return append(dst, jsonval.Null...), nil
	case c.function == Sum:
		return c.total.Append(dst), nil
	case c.function == Avg:
		return jsonval.AppendFloat(dst, c.total.Quo(decimal.Int(c.count)))
	}
	return append(dst, c.chosen...), nil
}

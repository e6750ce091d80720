package aggregate

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/levada-streams/levada/internal/lang/decimal"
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
	CountDistinct
	ApproxDistinct
	Median
	Percentile
	StdDev
	MinBy
	MaxBy
	Collect

	// The rest are for SQL, and have no name in a pipeline file.

	// Total is Sum with no bound of 64 bits, and Squares is that of the inputs' squares.
	Total
	Squares
	// PercentileDisc is the first input, in the order of their places, that has at least a fraction of them up to itself.
	PercentileDisc
	// CollectBy is Collect in the order of the inputs' places. It keeps nulls, and gives null for no inputs.
	CollectBy
)

// Names holds each function's name in a pipeline file.
var Names = []string{
	Count: "count", Sum: "sum", Avg: "avg", Min: "min", Max: "max", First: "first", Last: "last",
	CountDistinct: "count_distinct", ApproxDistinct: "approx_distinct", Median: "median", Percentile: "percentile",
	StdDev: "stddev", MinBy: "min_by", MaxBy: "max_by", Collect: "collect",
}

// Named returns the function for one of Names.
func Named(name string) Function { return Function(slices.Index(Names, name)) }

var allNames = slices.Concat(Names, []string{"total", "squares", "percentile_disc", "collect_by"})

func (f Function) String() string { return allNames[f] }

// GoesByTime says whether the function needs its inputs' times.
func (f Function) GoesByTime() bool { return f == First || f == Last }

// totals says whether the function keeps the sum of its inputs.
func (f Function) totals() bool {
	return f == Sum || f == Avg || f == StdDev || f == Total || f == Squares
}

// goesByPlace says whether the function needs its inputs' places.
func (f Function) goesByPlace() bool { return f == PercentileDisc || f == CollectBy }

// chooses says whether the result is one of the inputs.
func (f Function) chooses() bool {
	return f == Min || f == Max || f == MinBy || f == MaxBy || f.GoesByTime()
}

// collected says whether the field needs a collection. One that chooses must find the next when its choice leaves.
func (f *Field) collected() bool {
	if f.Inputs == InFrame && f.Function == Last { // which is the last to leave
		return false
	}
	return CountDistinct <= f.Function && f.Function <= Percentile || f.Function.goesByPlace() || f.Inputs != Growing && f.Function.chooses()
}

// IsFraction says whether p can be that of a percentile.
func IsFraction(p decimal.Number) bool {
	return p.Cmp(decimal.Int(0)) >= 0 && p.Cmp(decimal.Int(1)) <= 0
}

// start gives an empty cell one record. It points into that until it is merged into another.
func (c *cell) start(f *Field, in Input) (err error) {
	v := cmp.Or(in.Value, jsonval.Null)
	if c.function == MinBy || c.function == MaxBy {
		return c.startBy(v, cmp.Or(in.By, jsonval.Null))
	} else if v == jsonval.Null && (c.function != CollectBy && !in.KeepsNull || in.Value == "") {
		return nil
	}
	c.count = 1
	switch kind := v.Kind(); {
	case c.function == Count:
	case c.function.goesByPlace():
		c.chosen, c.more = v, in.Place+string(brief([]byte(v)))
	case c.function.GoesByTime():
		c.chosen, c.time = v, in.Time
	case c.function == Collect:
		c.more, c.time = itemOf(v, in.Time), in.Time
	case c.function == CountDistinct || c.function == ApproxDistinct:
		c.chosen, err = v.Canonical()
	case kind == jsonval.KindText && c.function.chooses():
		c.chosen = v
	case kind == jsonval.KindText && c.function == Total && specials[v] != 0:
		c.time = specials[v]
	case kind == jsonval.KindNumber:
		return c.startNumber(v)
	case c.function.chooses():
		return fmt.Errorf("%s needs a number or text, but %s gives %s", c.function, f.Of, v.Brief())
	default:
		return fmt.Errorf("%s needs a number, but %s gives %s", c.function, f.Of, v.Brief())
	}
	return err
}

// startNumber reads even a number that is only kept, or every later record of its key would fail in its place.
func (c *cell) startNumber(v jsonval.Value) error {
	n, err := decimal.Parse(string(v))
	if !c.function.totals() {
		c.chosen = v
	} else if c.total = n; c.function == StdDev && err == nil {
		n, err = n.Mul(n)
		c.more = n.String()
	} else if c.function == Squares && err == nil {
		c.total, err = n.Mul(n)
	} else if c.function == Total {
		c.time = formOf(v)
	}
	return err
}

// startBy gives the input a place in an order: that of by, and among equals that of the values themselves.
func (c *cell) startBy(v, by jsonval.Value) error {
	if by == jsonval.Null {
		return nil
	} else if by.Kind() == jsonval.KindObject {
		return fmt.Errorf("%s goes by a number, text or an array of those, and not by %s", c.function, by.Brief())
	}
	place, err := by.AppendOrder(nil)
	if err != nil {
		return err
	}
	tie, err := v.AppendOrder(nil)
	c.count, c.chosen, c.more = 1, v, string(append(place, brief(tie)...))
	return err
}

// own copies v, which would otherwise keep its whole record in memory.
func own(v jsonval.Value) jsonval.Value { return jsonval.Value(strings.Clone(string(v))) }

func (c *cell) merge(more *cell, f *Field) (err error) {
	if more.count == 0 {
		return nil
	}
	empty := c.count == 0
	if c.function == Total {
		c.mixForms(more, f, 1)
	}
	switch c.count += more.count; {
	case c.function == Count:
	case c.function.totals():
		return c.addTotals(more, decimal.Number.Add)
	case c.function == Collect:
		return c.addItems(more, f)
	case empty:
		c.chosen, c.time, c.more = own(more.chosen), more.time, more.more
	case !f.collected():
		var outdone bool
		if outdone, err = c.outdoneBy(more); outdone {
			c.chosen, c.time, c.more = own(more.chosen), more.time, more.more
		}
	}
	return err
}

// outdoneBy says whether a function that chooses would rather have another cell's choice.
func (c *cell) outdoneBy(other *cell) (bool, error) {
	switch c.function {
	case First: // by event time, which a repartition cannot change as it can the order of arrival
		return other.time < c.time, nil
	case Last:
		return other.time >= c.time, nil
	case MinBy, MaxBy:
		return other.more != c.more && (other.more < c.more) == (c.function == MinBy), sameKind(other.more, c.more)
	default:
		order, err := compare(other.chosen, c.chosen)
		return order != 0 && (order < 0) == (c.function == Min), err
	}
}

// sameKind takes two results of AppendOrder.
func sameKind(now, earlier string) error {
	if now == "" || earlier == "" {
		return errDamaged
	} else if now[0] == earlier[0] {
		return nil
	}
	return fmt.Errorf("%s cannot be compared with an earlier value, which is %s", jsonval.KindInOrder(now[0]), jsonval.KindInOrder(earlier[0]))
}

func (c *cell) addTotals(other *cell, op func(a, b decimal.Number) (decimal.Number, error)) error {
	total, err := op(c.total, other.total)
	if err == nil && c.function == Sum && !total.Within64() {
		err = fmt.Errorf("overflow: %.40s + %.40s does not fit 64 bits", c.total, other.total)
	}
	if c.total = total; c.function != StdDev || err != nil {
		return err
	}
	squares, err := op(c.squares(), other.squares())
	c.more = squares.String()
	return err
}

// squares cannot fail, since the text has been written or checked here.
func (c *cell) squares() decimal.Number {
	n, _ := decimal.Parse(cmp.Or(c.more, "0"))
	return n
}

func (c *cell) remove(less *cell, f *Field) (err error) {
	switch {
	case less.count > c.count:
		return errors.New("the row's old value was never added, so it cannot be taken out")
	case less.count == 0:
	case less.count == c.count:
		*c = cell{name: c.name, function: c.function}
		return nil
	case c.function == Sum: // with no check for overflow: the total stays exact, and an update's new value is still to be added
		c.total, err = c.total.Sub(less.total)
	case c.function.totals():
		if c.function == Total {
			c.mixForms(less, f, -1)
		}
		err = c.addTotals(less, decimal.Number.Sub)
	case c.function == Collect:
		c.removeItem(less)
	}
	c.count -= less.count
	return err
}

func (c *cell) replace(old, now *cell, f *Field) bool {
	if old.count == 0 {
		return c.merge(now, f) == nil
	}
	if !c.function.chooses() {
		return c.remove(old, f) == nil && c.merge(now, f) == nil
	}
	if c.count--; c.count == 0 {
		c.chosen, c.time, c.more = "", 0, ""
	} else if c.chosen == old.chosen && c.time == old.time && c.more == old.more {
		// It may be the chosen one, and then only a successor that outdoes it leaves no doubt.
		winner := *old
		if now.count == 0 || winner.merge(now, f) != nil || winner.chosen != now.chosen || winner.time != now.time || winner.more != now.more {
			return false
		}
	}
	return c.merge(now, f) == nil
}

func compare(a, b jsonval.Value) (int, error) {
	if a.IsInteger(18) && b.IsInteger(18) && a[0] != '-' && b[0] != '-' {
		return cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(a, b)), nil
	}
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
	case c.function == Count || c.count == 0 && (c.function == CountDistinct || c.function == ApproxDistinct):
		return strconv.AppendInt(dst, c.count, 10), nil
	case c.function == Collect:
		return c.appendItems(dst), nil
	case c.count == 0 || c.count == 1 && c.function == StdDev:
		return append(dst, jsonval.Null...), nil
	case c.function == Total:
		return c.appendTotal(dst), nil
	case c.function == Sum || c.function == Squares:
		return c.total.Append(dst), nil
	case c.function == Avg:
		return jsonval.AppendFloat(dst, c.total.Quo(decimal.Int(c.count)))
	case c.function == StdDev:
		return c.appendDeviation(dst)
	}
	return append(dst, c.chosen...), nil
}

// appendDeviation gives that of a sample. The sums are exact, so nothing is lost where the spread is tiny beside the mean.
func (c *cell) appendDeviation(dst []byte) ([]byte, error) {
	n := decimal.Int(c.count)
	scaled, errScaled := c.squares().Mul(n)
	squared, errSquared := c.total.Mul(c.total)
	spread, errSpread := scaled.Sub(squared)
	pairs, err := n.Mul(decimal.Int(c.count - 1))
	if err := cmp.Or(errScaled, errSquared, errSpread, err); err != nil {
		return nil, err
	}
	return jsonval.AppendFloat(dst, math.Sqrt(spread.Quo(pairs)))
}

package aggregate

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/levada-streams/levada/internal/lang/decimal"
	"github.com/levada-streams/levada/internal/lang/jsonval"
	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/layout"
)

// collector keeps the collections of the fields that need one.
type collector struct {
	fields Fields
	input  func(value any) State
	state  func(sum any) *State
}

// Collector returns what the fields' operator must be given, or nil if they need no collection.
// The two functions find the state in a pointer to one of its values, and to one of its aggregates.
func (fields Fields) Collector(input func(value any) State, state func(sum any) *State) graph.Collector {
	if !fields.Collected() {
		return nil
	}
	return &collector{fields, input, state}
}

// Collected says whether any field keeps all of a group's values.
func (fields Fields) Collected() bool {
	return slices.ContainsFunc(fields, func(f Field) bool { return f.collected() })
}

// each visits the fields that need a collection.
func (c *collector) each(visit func(i int, f *Field) error) error {
	for i := range c.fields {
		if f := &c.fields[i]; f.collected() {
			if err := visit(i, f); err != nil {
				return fmt.Errorf("field %s: %w", f.Name, err)
			}
		}
	}
	return nil
}

func (c *collector) Change(in graph.Collection, old, now any, shrinks bool) error {
	if old != nil {
		if err := c.change(in, old, -1, shrinks, nil); err != nil {
			return err
		}
	}
	if now == nil {
		return nil
	}
	return c.change(in, now, 1, shrinks, nil)
}

// ChangeAt implements graph.FrameCollector. One of old and now is nil.
func (c *collector) ChangeAt(in graph.Collection, old, now any, at []byte) error {
	if old != nil {
		return c.change(in, old, -1, true, at)
	}
	return c.change(in, now, 1, true, at)
}

func (c *collector) change(in graph.Collection, value any, count int64, shrinks bool, at []byte) error {
	one, err := c.fields.align(c.input(value))
	if err != nil {
		return err
	}
	return c.each(func(i int, f *Field) error {
		if one[i].count == 0 {
			return nil
		} else if f.Function == ApproxDistinct {
			return changeSketch(in, f.Name, func(s *sketch) error { return s.add(markOf(one[i].chosen, count), shrinks) })
		}
		m, err := openMultiset(in, f.Name)
		if err != nil {
			return err
		}
		place, value, err := one[i].placeIn(f, m, count, at)
		if err == nil && f.Function == CountDistinct && !shrinks { // then a value that has been seen costs no write
			var seen entry
			if seen, err = m.get(place); seen.count > 0 {
				return nil
			}
		}
		if err == nil {
			err = m.add(place, entry{count, value})
		}
		return cmp.Or(err, m.save())
	})
}

// placeIn returns where the one input of a cell is, or is to be, and what is stored with it. inFrame is its record's place, or nil.
func (c *cell) placeIn(f *Field, m *multiset, count int64, inFrame []byte) (place []byte, value jsonval.Value, err error) {
	switch c.function {
	case CountDistinct:
		return brief([]byte(c.chosen)), "", nil
	case First, Last:
		if place = bytes.Clone(inFrame); place == nil {
			place, err = c.placeInTime(m, count)
		}
		return place, c.chosen, err
	case PercentileDisc, CollectBy:
		return []byte(c.more), c.chosen, nil
	case MinBy, MaxBy:
		place = []byte(c.more)
	default:
		place, err = c.chosen.AppendOrder(nil)
	}
	if err == nil && m.size > 0 && len(m.cursor) > 0 {
		err = sameKind(string(place[:1]), string(m.cursor[:1]))
	}
	switch value = c.chosen; {
	case value.Kind() != jsonval.KindNumber || err != nil:
	case f.Verbatim:
		place = append(place, value...)
	default: // 1.0 and 1 share an entry
		value, err = value.Canonical()
	}
	return place, value, err
}

func (c *cell) placeInTime(m *multiset, count int64) (place []byte, err error) {
	time := layout.AppendTime(nil, c.time)
	if count > 0 {
		m.serial++
		return layout.AppendTime(time, m.serial), nil
	}
	err = m.scan(time, false, func(at []byte, e entry) bool {
		if e.value == c.chosen {
			place = bytes.Clone(at)
		}
		return place == nil
	})
	return place, err
}

func (c *collector) Merge(into, from graph.Collection) error {
	return c.each(func(_ int, f *Field) error {
		if f.Function == ApproxDistinct {
			return changeSketch(into, f.Name, func(s *sketch) error { return s.absorb(from) })
		}
		m, err := openMultiset(into, f.Name)
		if err != nil {
			return err
		}
		var bad error
		other := multiset{stored: from, prefix: m.prefix}
		err = other.scan(nil, false, func(place []byte, e entry) bool {
			bad = m.add(place, e)
			return bad == nil
		})
		return cmp.Or(err, bad, m.save())
	})
}

func (c *collector) Summarize(in graph.Collection, sum any) (err error) {
	state := c.state(sum)
	if *state, err = c.fields.align(*state); err != nil {
		return err
	}
	return c.each(func(i int, f *Field) (err error) {
		if cell := &(*state)[i]; cell.count > 0 {
			cell.chosen, err = f.summary(in)
			cell.time, cell.more = 0, ""
		}
		return err
	})
}

var half, _ = decimal.Parse("0.5")

func (f *Field) summary(in graph.Collection) (jsonval.Value, error) {
	if f.Function == ApproxDistinct {
		s, err := openSketch(in, f.Name)
		return jsonval.Value(strconv.FormatInt(s.estimate(), 10)), err
	}
	m, err := openMultiset(in, f.Name)
	if err != nil {
		return "", err
	}
	var found entry
	switch f.Function {
	case CountDistinct:
		return jsonval.Value(strconv.FormatInt(m.distinct, 10)), nil
	case Median:
		return m.percentile(half)
	case Percentile:
		return m.percentile(f.Fraction)
	case PercentileDisc:
		return m.firstAtLeast(f.Fraction)
	case CollectBy:
		return m.all()
	case Min, MinBy, First:
		found, err = m.seek(0)
	default:
		found, err = m.seek(m.size - 1)
	}
	return found.value, err
}

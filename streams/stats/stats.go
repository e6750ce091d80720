// Package stats has ready-made aggregates, which are exact and follow updates: distinct counts, medians, percentiles and more.
//
// Make each with a name, give them to [ByKey], [ByWindow], [ByGroup] or [Over], and read them from the resulting [Summary]:
//
//	median := stats.Median("median", func(o Order) int64 { return o.Cents })
//	buyers := stats.CountDistinct("buyers", func(o Order) string { return o.Customer })
//	table := stats.ByKey(orders, "per-shop", median, buyers)
//
// Values are taken as their JSON, so a nil pointer is null and is skipped, and NaN is a record error.
// State is stored by name, as a pipeline file's fields are.
package stats

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"

	"github.com/levada-streams/levada/internal/lang/aggregate"
	"github.com/levada-streams/levada/internal/lang/decimal"
	"github.com/levada-streams/levada/serde"
)

// Number is what can be added up. Sums are exact: a float counts as the shortest decimal that stands for it.
type Number interface {
	~int | ~int8 | ~int16 | ~int32 | ~int64 | ~uint | ~uint8 | ~uint16 | ~uint32 | ~uint64 | ~float32 | ~float64
}

// A Stat is one aggregate of values of type V, whose result is an R.
type Stat[V, R any] struct{ stat stat }

// Of is any Stat of V.
type Of[V any] interface{ of(V) stat }

func (s Stat[V, R]) of(V) stat { return s.stat }

// stat is a Stat without its types. Its functions take a *V.
type stat struct {
	aggregate.Field
	value, by reading
	where     []func(any) bool
	mistake   string
}

// reading gives the JSON of something that is picked from a value.
type reading func(any) ([]byte, error)

func read[V, T any](pick func(V) T) reading {
	if pick == nil {
		return nil
	}
	format := serde.JSON[T]()
	return func(v any) ([]byte, error) { return format.Encode(nil, pick(*v.(*V))) }
}

func newStat[R, V, T any](name string, f aggregate.Function, pick func(V) T) Stat[V, R] {
	return Stat[V, R]{stat{Field: aggregate.Field{Name: name, Function: f, Of: reflect.TypeFor[T]().String()}, value: read(pick)}}
}

// Where counts only the values for which test is true.
func (s Stat[V, R]) Where(test func(V) bool) Stat[V, R] {
	if test == nil {
		s.stat.value = nil
	}
	s.stat.where = append(slices.Clip(s.stat.where), func(v any) bool { return test(*v.(*V)) })
	return s
}

// In returns the result that a summary has. It is the zero R where the JSON has null: when no value has counted.
// It fails if the summary lacks this Stat, or if the result does not fit an R.
func (s Stat[V, R]) In(summary Summary) (result R, err error) {
	err = summary.read(s.stat.Name, &result)
	return result, err
}

// Count counts the values.
func Count[V any](name string) Stat[V, int64] {
	return newStat[int64](name, aggregate.Count, func(V) bool { return true })
}

// Sum adds up.
func Sum[V any, N Number](name string, pick func(V) N) Stat[V, N] {
	return newStat[N](name, aggregate.Sum, pick)
}

// Avg is the mean.
func Avg[V any, N Number](name string, pick func(V) N) Stat[V, float64] {
	return newStat[float64](name, aggregate.Avg, pick)
}

// StdDev is the standard deviation of a sample, and needs two values.
func StdDev[V any, N Number](name string, pick func(V) N) Stat[V, float64] {
	return newStat[float64](name, aggregate.StdDev, pick)
}

// Median is the middle value, or the mean of the middle two.
func Median[V any, N Number](name string, pick func(V) N) Stat[V, float64] {
	return newStat[float64](name, aggregate.Median, pick)
}

// Percentile lies a fraction p of the way from the least value to the greatest, and is interpolated between the two around that.
func Percentile[V any, N Number](name string, p float64, pick func(V) N) Stat[V, float64] {
	s := newStat[float64](name, aggregate.Percentile, pick)
	s.stat.setFraction(p)
	return s
}

func (s *stat) setFraction(p float64) {
	var err error
	if s.Fraction, err = decimal.Float(p); err != nil || !aggregate.IsFraction(s.Fraction) {
		s.mistake = fmt.Sprintf("cannot be the percentile %v; give a fraction from 0 to 1, such as 0.95", p)
	}
}

// Min is the least.
func Min[V any, T cmp.Ordered](name string, pick func(V) T) Stat[V, T] {
	return newStat[T](name, aggregate.Min, pick)
}

// Max is the greatest.
func Max[V any, T cmp.Ordered](name string, pick func(V) T) Stat[V, T] {
	return newStat[T](name, aggregate.Max, pick)
}

// MinBy is what pick gives for the value whose by is least. Of several such it is the least.
func MinBy[V, T any, B cmp.Ordered](name string, pick func(V) T, by func(V) B) Stat[V, T] {
	s := newStat[T](name, aggregate.MinBy, pick)
	s.stat.by = read(by)
	return s
}

// MaxBy is MinBy for the greatest.
func MaxBy[V, T any, B cmp.Ordered](name string, pick func(V) T, by func(V) B) Stat[V, T] {
	s := MinBy(name, pick, by)
	s.stat.Function = aggregate.MaxBy
	return s
}

// First has the earliest event time. It does not go with ByGroup.
func First[V, T any](name string, pick func(V) T) Stat[V, T] {
	return newStat[T](name, aggregate.First, pick)
}

// Last has the latest event time. It does not go with ByGroup.
func Last[V, T any](name string, pick func(V) T) Stat[V, T] {
	return newStat[T](name, aggregate.Last, pick)
}

// CountDistinct is how many differ.
func CountDistinct[V, T any](name string, pick func(V) T) Stat[V, int64] {
	return newStat[int64](name, aggregate.CountDistinct, pick)
}

// ApproxDistinct is CountDistinct with a standard error of 0.8%, in state that does not grow with the count.
func ApproxDistinct[V, T any](name string, pick func(V) T) Stat[V, int64] {
	return newStat[int64](name, aggregate.ApproxDistinct, pick)
}

// Collect has them all: a stream's in order of time, and a table's in their own order. Their JSON may take 900,000 bytes.
func Collect[V, T any](name string, pick func(V) T) Stat[V, []T] {
	return newStat[[]T](name, aggregate.Collect, pick)
}

package main

import (
	"context"
	"fmt"
	"iter"
	"math/rand/v2"
	"slices"
	"strconv"

	"github.com/tidwall/btree"

	"github.com/levada-streams/levada/internal/model/record"
)

// groups gives one task a single group, at two sizes, to show what the size does to the cost of a record.
var groups = benchmark{
	size: size{Records: 500_000, WarmUp: 1_000_000, Repeats: 1},

	workloads: func(s size) (ws []workload) {
		for _, job := range []func(int) workload{distinctOf, medianOf, topOf} {
			ws = append(ws, job(s.WarmUp), job(s.WarmUp/10)) // The warm-up fills the larger group.
		}
		return ws
	},

	run: func(ctx context.Context, s session, ws []workload) error {
		columns, err := s.race(ctx, s.onLevada(ws))
		if err != nil {
			return err
		}
		s.raceHeading("Aggregates and top on one group, with ten times the values and with the usual number")
		for pair := range slices.Chunk(columns, 2) {
			if err := report(s.out, []row{eachRow, diskRow, unmappedRow, brokerRow, writtenRow}, pair); err != nil {
				return err
			}
		}
		return nil
	},
}

// oneGroup has records whose values are drawn from so many numbers: each once, in a shuffled order, and then at random.
// As a table it has that many rows instead. open returns the plain computation, which emits no value for a deletion.
func oneGroup(name string, values int, as, steps string, open func(emit func(key []byte, value string)) func(key []byte, n int)) workload {
	return workload{
		name: fmt.Sprintf("%s of %d", name, values), partitions: 1, inputs: []string{"numbers"},
		pipeline: "app: ${JOB}\nsources:\n  numbers:\n    topic: ${JOB}-numbers\n    as: " + as + "\nsteps:\n  - name: result\n    " + steps + "\n  - to: ${JOB}-out\n",

		generate: func(n int) iter.Seq2[string, *record.Record] {
			return func(yield func(string, *record.Record) bool) {
				random := rand.New(rand.NewPCG(1, 2))
				first, r := random.Perm(values), record.Record{Key: []byte("hot")}
				for i := range n {
					row, value := random.IntN(values), random.IntN(values)
					if i < values {
						row, value = i, first[i]
					}
					if as == "table" {
						r.Key = fmt.Appendf(r.Key[:0], "%08d", row)
					}
					if r.Time, r.Value = firstTime+int64(i), strconv.AppendInt(r.Value[:0], int64(value), 10); !yield("numbers", &r) {
						return
					}
				}
			}
		},

		expect: func(input iter.Seq2[string, *record.Record]) iter.Seq[*record.Record] {
			return func(yield func(*record.Record) bool) {
				var out record.Record
				more := true
				take := open(func(key []byte, value string) {
					if out.Key, out.Value = key, []byte(value); value == "" {
						out.Value = nil
					}
					more = more && yield(&out)
				})
				for _, in := range input {
					n, _ := strconv.Atoi(string(in.Value)) // Every value is a number.
					out.Time = in.Time
					if take(in.Key, n); !more {
						return
					}
				}
			}
		},
	}
}

func distinctOf(values int) workload {
	return oneGroup("distinct", values, "stream", "aggregate: {n: {count_distinct: value}}", func(emit func([]byte, string)) func([]byte, int) {
		seen := map[int]bool{}
		return func(key []byte, n int) {
			seen[n] = true
			emit(key, fmt.Sprintf(`{"n":%d}`, len(seen)))
		}
	})
}

func medianOf(values int) workload {
	return oneGroup("median", values, "stream", "aggregate: {n: {median: value}}", func(emit func([]byte, string)) func([]byte, int) {
		var sorted btree.Set[int64] // of the value, and below it the record's number
		return func(key []byte, n int) {
			sorted.Insert(int64(n)<<32 | int64(sorted.Len()))
			low, _ := sorted.GetAt((sorted.Len() - 1) / 2)
			high, _ := sorted.GetAt(sorted.Len() / 2)
			emit(key, `{"n":`+strconv.FormatFloat(float64(low>>32+high>>32)/2, 'f', -1, 64)+"}")
		}
	})
}

func topOf(values int) workload {
	const n = 10
	return oneGroup("top", values, "table", fmt.Sprintf("top: {n: %d, by: value}", n), func(emit func([]byte, string)) func([]byte, int) {
		var sorted btree.Set[int64] // of the value negated, and below it the row
		var best []int64
		places, keyOf := map[int]int64{}, func(place int64) []byte { return fmt.Appendf(nil, "%08d", uint32(place)) }
		return func(key []byte, value int) {
			row, _ := strconv.Atoi(string(key)) // Every key is a number.
			if old, ok := places[row]; ok {
				sorted.Delete(old)
			}
			places[row] = int64(-value)<<32 | int64(row)
			sorted.Insert(places[row])
			was := best
			best = nil
			sorted.Scan(func(place int64) bool {
				best = append(best, place)
				return len(best) < n
			})
			for _, old := range was {
				if !slices.ContainsFunc(best, func(place int64) bool { return uint32(place) == uint32(old) }) {
					emit(keyOf(old), "")
				}
			}
			for i, place := range best {
				if i >= len(was) || was[i] != place {
					emit(keyOf(place), fmt.Sprintf(`{"value":%d,"rank":%d}`, -(place>>32), i+1))
				}
			}
		}
	})
}

package memrun_test

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/streams"
)

// generatedJob is a few steps, each with the plain arithmetic that it stands for.
type generatedJob struct {
	name string
	// needsOrder says that its answer is defined only for input in order of time, and expires that its rows end up deleted.
	needsOrder, expires, dedupes bool
	// grace is a cut-off that some sales may miss, or -1.
	grace int64

	build   func(*streams.Topology)
	compute func(in input, partitions int) (answer map[string]int64, parked []int)
}

type (
	saleStream = streams.Stream[string, sale]
	windowed   = streams.Windowed[string]
	// span is a key's window, and counted a sale with the time of its partition before it.
	span struct {
		key        string
		start, end int64
	}
	counted struct {
		sale
		key           string
		partition     int32
		partitionTime int64
	}
)

func (s span) String() string { return window(s.key, s.start, s.end) }

func spanOf(w windowed) span { return span{w.Key, w.Start.UnixMilli(), w.End.UnixMilli()} }

func plus(a, b int64) (int64, error)                      { return a + b, nil }
func addCents(_ string, sum int64, s sale) (int64, error) { return sum + s.Cents, nil }

func generateJob(r *rand.Rand) generatedJob {
	j := generatedJob{grace: -1}
	var build func(*streams.Topology, saleStream)
	var compute func([]counted) (map[string]int64, []int)
	switch r.IntN(12) {
	case 0:
		build, compute = j.latest()
	case 1:
		build, compute = j.sequence()
	case 2:
		build, compute = j.expiring(r)
	case 3:
		build, compute = j.unmatched()
	default:
		build, compute = j.windows(r)
	}

	j.dedupes = j.grace < 0 && r.IntN(3) == 0
	priced, slow, byProduct := r.IntN(3) == 0, r.IntN(6) == 0, r.IntN(3) > 0
	j.name += fmt.Sprintf(" (dedupe %v, priced %v, slow call %v, by product %v)", j.dedupes, priced, slow, byProduct)
	j.build = func(top *streams.Topology) {
		in := streams.ReadStream(top, sales)
		if j.dedupes {
			in = streams.Dedupe(in, "once", func(_ string, s sale) int { return s.ID }, time.Minute)
		}
		if priced {
			in = streams.Join(streams.KeyBy(in, productOf), streams.ReadTable(top, "prices", prices), "priced",
				streams.Left(func(s sale, p streams.Maybe[int64]) (sale, error) { s.Cents += 100 * p.Value; return s, nil }))
		}
		if byProduct {
			in = streams.KeyBy(in, productOf)
		} else if priced {
			in = streams.KeyBy(in, func(_ string, s sale) string { return s.Shop })
		}
		if slow {
			in = streams.MapAsync(in, "slow", func(_ context.Context, _ string, s sale) (sale, error) { return s, nil }, streams.AsyncOptions{InFlight: 2})
		}
		build(top, in)
	}
	j.compute = func(in input, partitions int) (map[string]int64, []int) {
		var all []counted
		seen, times := map[int]bool{}, map[int32]int64{}
		for _, s := range in.sales {
			c := counted{sale: s, key: s.Shop, partition: record.Place([]byte(s.Shop), partitions)}
			if c.partitionTime, times[c.partition] = times[c.partition], max(times[c.partition], s.Time); byProduct {
				c.key = s.Product
			}
			if priced {
				c.Cents += 100 * priceAt(in.prices, s)
			}
			if !seen[s.ID] {
				all, seen[s.ID] = append(all, c), true
			}
		}
		return compute(all)
	}
	return j
}

func productOf(_ string, s sale) string { return s.Product }

// priceAt returns the price of a sale's own time, or else its product's first.
func priceAt(all []price, s sale) (cents int64) {
	first := true
	for _, p := range all {
		if p.Product == s.Product && (first || p.Time <= s.Time) {
			cents, first = p.Cents, false
		}
	}
	return cents
}

func (j *generatedJob) latest() (func(*streams.Topology, saleStream), func([]counted) (map[string]int64, []int)) {
	j.name = "latest"
	build := func(_ *streams.Topology, in saleStream) {
		streams.MapTable(in.Latest("latest"), func(_ string, s sale) (int64, error) { return s.Time*1000 + int64(s.ID), nil }).To(results)
	}
	return build, func(all []counted) (map[string]int64, []int) {
		slices.SortStableFunc(all, func(a, b counted) int {
			return cmp.Or(cmp.Compare(a.Time, b.Time), cmp.Compare(a.partition, b.partition))
		})
		last := map[string]int64{}
		for _, s := range all {
			last[s.key] = s.Time*1000 + int64(s.ID)
		}
		return last, nil
	}
}

// sequence folds each key's sales in a way that depends on their order.
func (j *generatedJob) sequence() (func(*streams.Topology, saleStream), func([]counted) (map[string]int64, []int)) {
	j.name, j.needsOrder = "sequence", true
	fold := func(_ string, hash int64, s sale) (int64, error) { return hash*31 + s.Cents, nil }
	return func(_ *streams.Topology, in saleStream) { streams.Aggregate(in, "sequence", fold).To(results) },
		func(all []counted) (map[string]int64, []int) {
			hashes := map[string]int64{}
			for _, s := range all {
				hashes[s.key], _ = fold("", hashes[s.key], s.sale)
			}
			return hashes, nil
		}
}

// expiring adds up each key's sales since its last long gap.
func (j *generatedJob) expiring(r *rand.Rand) (func(*streams.Topology, saleStream), func([]counted) (map[string]int64, []int)) {
	j.name, j.needsOrder, j.expires = "sum with a TTL", true, true
	ttl, coalesce := (1+r.Int64N(4))*minute, r.IntN(2) == 0
	build := func(top *streams.Topology, in saleStream) {
		top.Configure("sums", streams.StoreOptions{TTL: ms(ttl)})
		if sums := streams.Aggregate(in, "sums", addCents); coalesce {
			sums.Coalesce().To(results)
		} else {
			sums.To(results)
		}
	}
	return build, func(all []counted) (map[string]int64, []int) {
		sums, last := map[string]int64{}, map[string]int64{}
		for _, s := range all {
			if s.Time >= last[s.key]+ttl {
				sums[s.key] = 0
			}
			sums[s.key], last[s.key] = sums[s.key]+s.Cents, s.Time
		}
		return sums, nil
	}
}

// unmatched adds up an outer join of the odd sales with the even ones, in which a sale without a partner counts for more.
func (j *generatedJob) unmatched() (func(*streams.Topology, saleStream), func([]counted) (map[string]int64, []int)) {
	j.name = "outer join"
	const before, after = 10 * second, 30 * second
	worth := func(odd, even streams.Maybe[sale]) (int64, error) {
		if odd.OK && even.OK {
			return odd.Value.Cents * even.Value.Cents, nil
		}
		return 1_000_000 * (odd.Value.Cents + even.Value.Cents), nil
	}
	build := func(_ *streams.Topology, in saleStream) {
		odd, even := in.Split(func(_ string, s sale) bool { return s.ID%2 != 0 })
		streams.JoinStreams(odd, even, "pairs", streams.JoinWindow{Before: ms(before), After: ms(after)}, streams.Outer(worth)).
			Reduce("worth", plus).To(results)
	}
	return build, func(all []counted) (map[string]int64, []int) {
		sums, matched := map[string]int64{}, map[int]bool{}
		for _, l := range all {
			for _, r := range all {
				if l.ID%2 != 0 && r.ID%2 == 0 && l.key == r.key && r.Time >= l.Time-before && r.Time <= l.Time+after {
					sums[l.key], matched[l.ID], matched[r.ID] = sums[l.key]+l.Cents*r.Cents, true, true
				}
			}
		}
		for _, s := range all {
			if !matched[s.ID] {
				sums[s.key] += 1_000_000 * s.Cents
			}
		}
		return sums, nil
	}
}

// windows sums or counts by window, and does something with the results.
func (j *generatedJob) windows(r *rand.Rand) (func(*streams.Topology, saleStream), func([]counted) (map[string]int64, []int)) {
	size, kind := (1+r.Int64N(3))*minute, []string{"tumbling", "hopping", "sliding", "sessions"}[r.IntN(4)]
	advance, final, count := size, r.IntN(2) == 0, r.IntN(3) == 0
	w := streams.Tumbling(ms(size))
	switch kind {
	case "hopping":
		advance = size / 3
		w = streams.Hopping(ms(size), ms(advance))
	case "sliding":
		w = streams.Sliding(ms(size))
	case "sessions":
		size /= 4
		w = streams.Sessions(ms(size))
	}
	if r.IntN(3) == 0 {
		if w = w.Grace(9 * time.Minute); kind == "tumbling" { // long enough for no sale to be a leap
			w, j.grace = w.Grace(6*time.Minute), 6*minute
		}
	}
	if final {
		w = w.Final()
	}
	name, then, after := afterWindows(r)
	j.name = fmt.Sprintf("%s windows %+v, count %v, then %s", kind, w, count, name)

	build := func(_ *streams.Topology, in saleStream) {
		switch {
		case count:
			then(streams.CountWindows(in, "w", w))
		case kind == "sessions":
			then(streams.AggregateSessions(in, "w", w, addCents, plus))
		default:
			then(streams.AggregateWindows(in, "w", w, addCents))
		}
	}
	return build, func(all []counted) (_ map[string]int64, parked []int) {
		all = slices.DeleteFunc(all, func(s counted) bool {
			late := j.grace >= 0 && s.Time/size*size+size+j.grace <= s.partitionTime
			if late {
				parked = append(parked, s.ID)
			}
			return late
		})
		sums, latest := map[span]int64{}, map[span]int64{}
		for _, w := range spans(all, kind, size, advance) {
			for _, s := range all {
				if s.key == w.key && w.start <= s.Time && (s.Time < w.end || s.Time == w.end && (kind == "sliding" || kind == "sessions")) {
					if latest[w] = max(latest[w], s.Time); count {
						sums[w]++
					} else {
						sums[w] += s.Cents
					}
				}
			}
		}
		return after(sums, latest), parked
	}
}

// spans returns every window that may have a sale in it.
func spans(all []counted, kind string, size, advance int64) []span {
	found := map[span]bool{}
	all = slices.SortedFunc(slices.Values(all), func(a, b counted) int { return cmp.Or(cmp.Compare(a.key, b.key), cmp.Compare(a.Time, b.Time)) })
	var session span
	for _, s := range all {
		switch kind {
		case "sliding":
			found[span{s.key, s.Time - size, s.Time}], found[span{s.key, s.Time + 1, s.Time + 1 + size}] = true, true
		case "sessions":
			if s.key == session.key && s.Time-session.end <= size {
				delete(found, session)
				session.end = s.Time
			} else {
				session = span{s.key, s.Time, s.Time}
			}
			found[session] = true
		default:
			for start := s.Time / advance * advance; start > s.Time-size; start -= advance {
				found[span{s.key, start, start + size}] = true
			}
		}
	}
	return slices.Collect(maps.Keys(found))
}

// afterWindows chooses what becomes of a window's results. The arithmetic gets each window's value and its latest time.
func afterWindows(r *rand.Rand) (string, func(streams.Table[windowed, int64]), func(sums, latest map[span]int64) map[string]int64) {
	type table = streams.Table[windowed, int64]
	all := func(t table) streams.Stream[string, int64] {
		return streams.KeyBy(t.Updates(), func(windowed, int64) string { return "all" })
	}
	write := func(t table) {
		streams.KeyBy(streams.Changes(t), func(w windowed, _ streams.Maybe[int64]) string { return spanOf(w).String() }).
			To(streams.Topic[string, streams.Maybe[int64]]{Name: results.Name})
	}
	each := func(add func(answer map[string]int64, w span, sum, latest int64)) func(sums, latest map[span]int64) map[string]int64 {
		return func(sums, latest map[span]int64) map[string]int64 {
			answer := map[string]int64{}
			for w, sum := range sums {
				add(answer, w, sum, latest[w])
			}
			return answer
		}
	}
	switch r.IntN(7) {
	case 0:
		return "a total", func(t table) { all(t.Coalesce()).Reduce("total", plus).To(results) },
			each(func(answer map[string]int64, _ span, sum, _ int64) { answer["all"] += sum })
	case 1:
		return "a count by remainder, of the odd ones", func(t table) {
				odd := t.Updates().Filter(func(_ windowed, sum int64) bool { return sum%2 == 1 })
				streams.Count(streams.KeyBy(odd, func(_ windowed, sum int64) string { return fmt.Sprint(sum % 3) }), "odd").To(results)
			}, each(func(answer map[string]int64, _ span, sum, _ int64) {
				if sum%2 == 1 {
					answer[fmt.Sprint(sum%3)]++
				}
			})
	case 2:
		return "the least", func(t table) {
				all(t).Reduce("least", func(a, b int64) (int64, error) { return min(a, b), nil }).To(results)
			}, each(func(answer map[string]int64, _ span, sum, _ int64) {
				answer["all"] = min(cmp.Or(answer["all"], sum), sum)
			})
	case 3, 4:
		w := []streams.Windows{streams.Tumbling(5 * time.Minute), streams.Tumbling(5 * time.Minute).Grace(0).Final()}[r.IntN(2)]
		return "longer windows", func(t table) { write(streams.ReduceWindows(all(t), "long", w, plus)) },
			each(func(answer map[string]int64, _ span, sum, latest int64) {
				start := latest / (5 * minute) * 5 * minute
				answer[window("all", start, start+5*minute)] += sum
			})
	}
	return "nothing", write, each(func(answer map[string]int64, w span, sum, _ int64) { answer[w.String()] = sum })
}

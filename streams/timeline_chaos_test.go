package streams_test

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	gocmp "github.com/google/go-cmp/cmp"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/partitions/memrun"
	"github.com/levada-streams/levada/streams"
)

type texts = streams.Stream[string, string]

// reading has a value such as "kb17": its key, its kind and a number of its own.
type reading struct {
	value     string
	time      int64
	partition int32
}

// orderedCase is a step, and what it must make of one key's readings when the input ends at a time.
// Results read "ID=TEXT", where the id stays the same from version to version. A withdrawal's text starts with "-".
type orderedCase struct {
	build     func(top *streams.Topology, in texts, with func(streams.Frame) streams.Frame) texts
	want      func(sorted []reading, end int64) []string
	withdraws bool
}

func shown[V any](s streams.Stream[string, V], show func(V) string) texts {
	return streams.MapValues(s, func(_ string, v V) (string, error) { return show(v), nil })
}

func withdrawal(is bool) string { return map[bool]string{true: "-"}[is] }

// setOfValues counts a frame's values in a collection, and fails if one leaves that is not there.
type setOfValues struct{}

func (setOfValues) Change(c graph.Collection, old, now any, _ bool) error {
	value := []byte(*cmp.Or(old, now).(*string))
	switch marks, err := c.Get(value); {
	case err != nil:
		return err
	case now != nil:
		return c.Put(value, append(slices.Clone(marks), 0))
	case marks == nil:
		return fmt.Errorf("%s leaves, but never joined", value)
	default:
		return c.Put(value, append([]byte(nil), marks[1:]...))
	}
}

func (setOfValues) Merge(_, _ graph.Collection) error { return errors.ErrUnsupported }

func (setOfValues) Summarize(c graph.Collection, sum any) error {
	var all []string
	err := c.Scan(nil, nil, false, func(key, marks []byte) bool {
		all = append(all, slices.Repeat([]string{string(key)}, len(marks))...)
		return true
	})
	*sum.(*[]string) = all
	return err
}

// sinceGap returns the readings up to the last, from the first after a gap of more than ttl.
func sinceGap(sorted []reading, ttl int64) []reading {
	for i := len(sorted) - 1; i > 0 && ttl > 0; i-- {
		if sorted[i].time-sorted[i-1].time > ttl {
			return sorted[i:]
		}
	}
	return sorted
}

func overCase(frame streams.Frame, rows int, span, ttl int64, collects bool) orderedCase {
	add := func(_ string, all []string, v string) ([]string, error) { return append(all, v), nil }
	remove := func(_ string, all []string, v string) ([]string, error) {
		if !collects && all[0] != v {
			return nil, fmt.Errorf("%s leaves %v", v, all)
		}
		return all[1:], nil
	}
	return orderedCase{func(top *streams.Topology, in texts, with func(streams.Frame) streams.Frame) texts {
		if top.Configure("step", streams.StoreOptions{TTL: windowMillis(ttl)}); collects {
			graph.Collect(top, "step", setOfValues{})
		}
		return shown(streams.Over(in, "step", with(frame), add, remove), func(f streams.Framed[string, []string]) string {
			return fmt.Sprint(f.Value, "=", withdrawal(f.Withdrawn), f.Aggregate)
		})
	}, func(sorted []reading, _ int64) (want []string) {
		for i, r := range sorted {
			var all []string
			for _, earlier := range sinceGap(sorted[max(i+1-rows, 0):i+1], ttl) {
				if r.time-earlier.time <= span {
					all = append(all, earlier.value)
				}
			}
			if collects {
				slices.Sort(all)
			}
			want = append(want, fmt.Sprint(r.value, "=", all))
		}
		return want
	}, false}
}

func lagCase(ttl int64, distances ...int) orderedCase {
	return orderedCase{func(top *streams.Topology, in texts, with func(streams.Frame) streams.Frame) texts {
		top.Configure("step", streams.StoreOptions{TTL: windowMillis(ttl)})
		return shown(streams.Lag(in, "step", with(streams.RowsBack(distances...))), func(l streams.Lagged[string]) string {
			return fmt.Sprint(l.Value, "=", withdrawal(l.Withdrawn), l.Earlier)
		})
	}, func(sorted []reading, _ int64) (want []string) {
		for i, r := range sorted {
			known, earlier := sinceGap(sorted[:i+1], ttl), make([]streams.Maybe[string], len(distances))
			for j, d := range distances {
				if d < len(known) {
					earlier[j] = streams.Maybe[string]{Value: known[len(known)-1-d].value, OK: true}
				}
			}
			want = append(want, fmt.Sprint(r.value, "=", earlier))
		}
		return want
	}, false}
}

func absentCase(span, ttl int64) orderedCase {
	return orderedCase{func(top *streams.Topology, in texts, with func(streams.Frame) streams.Frame) texts {
		top.Configure("step", streams.StoreOptions{TTL: windowMillis(ttl)})
		all := streams.Absent(in, "step", with(streams.Within(windowMillis(span))))
		return shown(all, func(a streams.Absence[string]) string {
			id := a.Last
			if !a.Quiet {
				id = "back" // its time tells which
			}
			return fmt.Sprint(id, "=", withdrawal(a.Withdrawn), a.Last, " ", a.Since.UnixMilli())
		})
	}, func(sorted []reading, end int64) (want []string) {
		for i, r := range sorted {
			next := end
			if i+1 < len(sorted) {
				next = sorted[i+1].time
			}
			if next-r.time > span {
				want = append(want, fmt.Sprint(r.value, "=", r.value, " ", r.time, "@", r.time+span))
				if i+1 < len(sorted) && (ttl == 0 || next-r.time <= ttl) {
					want = append(want, fmt.Sprint("back=", r.value, " ", r.time, "@", next))
				}
			}
		}
		return want
	}, true}
}

// sequenceCase has a letter for each kind that is needed, and a capital for each that is forbidden.
func sequenceCase(span int64, pattern string) orderedCase {
	kind := func(r reading) string { return r.value[1:2] }
	// search returns the match of a pattern that ends with the last reading, from the latest readings that fit.
	var search func(sorted []reading, pattern string, since int64) []string
	search = func(sorted []reading, pattern string, since int64) []string {
		last, n := sorted[len(sorted)-1], len(pattern)-1
		if last.time < since || kind(last) != pattern[n:] {
			return nil
		} else if n == 0 {
			return []string{last.value}
		}
		before := strings.TrimRight(pattern[:n], "ABCD")
		for i := len(sorted) - 2; i >= 0; i-- {
			if match := search(sorted[:i+1], before, since); match != nil {
				return append(match, last.value)
			} else if strings.Contains(pattern[len(before):n], strings.ToUpper(kind(sorted[i]))) {
				break
			}
		}
		return nil
	}
	return orderedCase{func(_ *streams.Topology, in texts, with func(streams.Frame) streams.Frame) texts {
		var steps []streams.Step[string, string]
		for _, letter := range strings.Split(pattern, "") {
			step := streams.Then[string, string]
			if letter < "a" {
				step = streams.ThenNo[string, string]
			}
			steps = append(steps, step(func(_, v string) bool { return strings.EqualFold(v[1:2], letter) }))
		}
		return shown(streams.Sequence(in, "step", with(streams.Within(windowMillis(span))), steps...), func(m streams.Match[string]) string {
			id := m.Values[len(m.Values)-1]
			return fmt.Sprint(id, "=", withdrawal(m.Withdrawn), m.Values)
		})
	}, func(sorted []reading, end int64) (want []string) {
		needed, from := strings.TrimRight(pattern, "ABCD"), 0
		for i, r := range sorted {
			match := search(sorted[from:i+1], needed, r.time-span)
			if match == nil {
				continue
			}
			at := r.time
			if from = i + 1; needed != pattern {
				at = sorted[slices.IndexFunc(sorted, func(r reading) bool { return r.value == match[0] })].time + span
				forbidden := func(r reading) bool {
					return r.time <= at && strings.Contains(pattern[len(needed):], strings.ToUpper(kind(r)))
				}
				if at >= end || slices.ContainsFunc(sorted[from:], forbidden) {
					continue
				}
			}
			want = append(want, fmt.Sprint(r.value, "=", match, "@", at))
		}
		return want
	}, true}
}

const beat = 20_000 // in milliseconds; the readings cover enough time for state to be dropped

func orderedCases() map[string]orderedCase {
	const many, step = 1 << 30, beat
	return map[string]orderedCase{
		"rows":                 overCase(streams.Rows(3), 3, many, 0, false),
		"one row":              overCase(streams.Rows(1), 1, many, 0, true),
		"rows collected":       overCase(streams.Rows(4), 4, many, 9*step, true),
		"within":               overCase(streams.Within(windowMillis(step)), many, step, 0, false),
		"within collected":     overCase(streams.Within(windowMillis(150*step)), many, 150*step, 0, true),
		"all":                  overCase(streams.AllRows(), many, many, 0, false),
		"all collected":        overCase(streams.AllRows(), many, many, 0, true),
		"all since a gap":      overCase(streams.AllRows(), many, many, 12*step, true),
		"lag":                  lagCase(0, 3, 1),
		"lag since a gap":      lagCase(9*step, 2),
		"absent":               absentCase(2*step, 0),
		"absent and forgotten": absentCase(step, 5*step),
		"sequence":             sequenceCase(20*step, "abc"),
		"sequence without":     sequenceCase(30*step, "aDbAc"),
		"sequence of one kind": sequenceCase(2*step, "aa"),
		"then none":            sequenceCase(2*step, "aB"),
		"two then none":        sequenceCase(20*step, "abD"),
	}
}

func TestStepsInOrderEqualPlainArithmeticUnderChaos(t *testing.T) {
	for name, c := range orderedCases() {
		for seed := range *orderedSeeds {
			t.Run(fmt.Sprintf("%s/seed=%d", name, seed), func(t *testing.T) { checkInOrder(t, c, seed+uint64(len(name))<<20) })
		}
	}
}

var orderedSeeds = flag.Uint64("ordered-seeds", 8, "how many seeds each step that goes in order is tried with")

// orderedInput has a busy key and rare ones, many equal times, gaps of exactly a step, and one long gap.
func orderedInput(random *rand.Rand, partitions int, placed bool, disorder int64) (input []reading) {
	now := int64(100 * beat)
	for i := range 330 {
		if now += random.Int64N(3) / 2 * random.Int64N(4) * beat; i == 260 {
			now += 140 * beat
		}
		key := "kkkkklmmn"[random.IntN(9)]
		r := reading{fmt.Sprintf("%c%c%d", key, 'a'+random.IntN(4), i), now, random.Int32N(int32(partitions))}
		if r.time -= random.Int64N(4) / 3 * random.Int64N(disorder+1) * beat; placed {
			r.partition = record.Place([]byte{key}, partitions)
		}
		input = append(input, r)
	}
	return input
}

// following is what a first step makes of a value and the one before it, so that the step under test has its records corrected.
// It is empty for a record that is to be dropped.
func following(value, previous string) string {
	switch {
	case previous == "":
		return value
	case previous[1] == 'd':
		return ""
	}
	return value + previous[1:2]
}

func checkInOrder(t *testing.T, c orderedCase, seed uint64) {
	random := rand.New(rand.NewPCG(seed, 2))
	partitions, placed, live, disorder := 1+random.IntN(4), random.IntN(3) == 0, random.IntN(3) > 0, int64(seed%4)*4
	graced, chained := disorder == 8, seed/4%2 == 1
	top := streams.NewTopology()
	top.ConfigureTime(streams.TimeOptions{IdleAfter: -1})
	in := streams.ReadStream(top, windowIn)
	if !placed {
		in = streams.KeyBy(in, func(_, v string) string { return v[:1] })
	}
	with := func(f streams.Frame) streams.Frame {
		if graced {
			return f.Grace(windowMillis(disorder * beat))
		}
		return f
	}
	if chained {
		in = shown(streams.Lag(in, "first", with(streams.RowsBack(1))), func(l streams.Lagged[string]) string {
			return following(l.Value, l.Earlier[0].Value)
		}).Filter(func(_, v string) bool { return v != "" })
	}
	results := c.build(top, in, with)
	results.To(streams.Topic[string, string]{Name: "out"})
	size := func(_ string, sum int64, v string) (int64, error) { return sum + int64(len(v)), nil }
	byLength := streams.KeyBy(results, func(_, v string) string { return strconv.Itoa(len(v) % 3) })
	streams.MapValues(streams.Changes(streams.Aggregate(byLength, "sizes", size)), func(_ string, n streams.Maybe[int64]) (string, error) {
		return strconv.FormatInt(n.Value, 10), nil
	}).To(streams.Topic[string, string]{Name: "sizes"})
	g, err := graph.Of(top)
	if err != nil {
		t.Fatal(err)
	}
	job := memrun.New(g, memrun.Options{
		Partitions: partitions, Dir: t.TempDir(), Now: 1e12, Chaos: random, Rescales: true, CrashEvery: 300,
		Memory: []int64{0, 0, 4000}[random.IntN(3)], CommitInterval: time.Duration(random.IntN(20)) * time.Millisecond,
	})
	defer job.Stop()
	input := orderedInput(random, partitions, placed, disorder)
	for _, r := range input {
		job.Produce(windowIn.Name, r.partition, record.Record{Key: []byte(r.value[:1]), Value: []byte(r.value), Time: r.time})
		for n := random.IntN(8); n > 0 && live; n-- {
			job.Act()
		}
	}
	if err := job.Finish(true); err != nil {
		t.Fatal(err)
	}

	slices.SortStableFunc(input, func(a, b reading) int {
		return cmp.Or(cmp.Compare(a.time, b.time), cmp.Compare(a.partition, b.partition))
	})
	want, wantSizes := map[string][]string{}, map[string]int{}
	for _, key := range strings.Split("klmn", "") {
		own := slices.DeleteFunc(slices.Clone(input), func(r reading) bool { return r.value[:1] != key })
		for i := len(own) - 1; i > 0 && chained; i-- {
			own[i].value = following(own[i].value, own[i-1].value)
		}
		own = slices.DeleteFunc(own, func(r reading) bool { return r.value == "" })
		for i, result := range c.want(own, input[len(input)-1].time) {
			text, _, timed := strings.Cut(result, "@")
			if wantSizes[strconv.Itoa(len(text)%3)] += len(text); !timed {
				result = fmt.Sprint(result, "@", own[i].time)
			}
			want[key] = append(want[key], result)
		}
	}
	got := map[string][]string{}
	for _, e := range job.Read("out", 0) {
		got[string(e.Key)] = applyResult(t, got[string(e.Key)], e.Record, disorder == 0 || graced, c.withdraws)
	}
	for key := range got {
		if disorder > 0 && !graced {
			slices.Sort(got[key])
			slices.Sort(want[key])
		}
	}
	maps.DeleteFunc(got, func(_ string, results []string) bool { return len(results) == 0 })
	if diff := gocmp.Diff(want, got); diff != "" {
		t.Errorf("results (-want +got):\n%s", diff)
	}
	gotSizes := map[string]int{}
	for _, e := range job.Read("sizes", 0) {
		gotSizes[string(e.Key)], _ = strconv.Atoi(string(e.Value))
	}
	maps.DeleteFunc(gotSizes, func(_ string, n int) bool { return n == 0 })
	if diff := gocmp.Diff(wantSizes, gotSizes); diff != "" {
		t.Errorf("the aggregate of the results (-want +got):\n%s", diff)
	}
	if late := job.Counters()["late"]; late != 0 {
		t.Errorf("%d records were late", late)
	}
}

// applyResult does what a reader of the sink would: a revision replaces or withdraws the result with its id and time.
func applyResult(t *testing.T, results []string, r record.Record, once, withdraws bool) []string {
	id, text, _ := strings.Cut(string(r.Value), "=")
	at := fmt.Sprint("@", r.Time)
	i := slices.IndexFunc(results, func(old string) bool { return strings.HasPrefix(old, id+"=") && strings.HasSuffix(old, at) })
	switch revised := len(r.Headers) > 0; {
	case revised && once:
		t.Errorf("%s%s is a revision", r.Value, at)
	case text[0] == '-' && (i < 0 || !revised || results[i] != id+"="+text[1:]+at):
		t.Errorf("%s%s withdraws nothing", r.Value, at)
	case text[0] == '-':
		return slices.Delete(results, i, i+1)
	case i >= 0 && revised && !withdraws:
		results = slices.Delete(results, i, i+1)
	}
	return append(results, string(r.Value)+at)
}

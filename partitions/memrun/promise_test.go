package memrun_test

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"testing"
	"time"

	gocmp "github.com/google/go-cmp/cmp"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/partitions/memrun"
	"github.com/levada-streams/levada/streams"
)

// These tests hold "The same result on every run", in docs/reference/guarantees.md, to a plain batch computation.

const grace = 40

var (
	left  = streams.Topic[string, string]{Name: "left"}
	right = streams.Topic[string, string]{Name: "right"}
	out   = streams.Topic[string, string]{Name: "out"}
)

type event struct {
	topic      string
	partition  int32
	key, value string // an empty value is a tombstone
	time       int64
	// behind is the time of its partition when it was written.
	behind int64
}

// shape says what histories a row of the promise covers.
type shape struct {
	topics    []string
	disorder  int64 // how far a record may be behind its partition; 0 also makes all times differ
	filled    bool  // each key has a row of the right topic from the start
	deletions bool
}

type history struct {
	events     []event
	partitions map[string]int
	salt       string // makes the producer's hash another than Java's
}

func generate(r *rand.Rand, s shape) history {
	h := history{partitions: map[string]int{}}
	for _, topic := range s.topics {
		h.partitions[topic] = 1 + r.IntN(4)
	}
	if r.IntN(2) == 0 {
		h.salt = "salt"
	}
	times, now := map[record.Partition]int64{}, int64(1000)
	for i := range 20 + r.IntN(200) {
		now += 1 + r.Int64N(12)
		e := event{topic: s.topics[r.IntN(len(s.topics))], key: string(rune('a' + r.IntN(6))), value: strconv.Itoa(i + 1)}
		if s.filled && i < 6 {
			e.topic, e.key = "right", string(rune('a'+i))
		}
		e.partition, e.time = record.Place([]byte(e.key+h.salt), h.partitions[e.topic]), now-r.Int64N(s.disorder+1)
		if s.deletions && r.IntN(5) == 0 && e.topic == "right" && (i >= 6 || !s.filled) {
			e.value = ""
		}
		p := record.Partition{Topic: e.topic, Index: e.partition}
		e.behind, times[p] = times[p], max(times[p], e.time)
		h.events = append(h.events, e)
	}
	return h
}

func (h history) of(topic string) []event {
	return slices.DeleteFunc(slices.Clone(h.events), func(e event) bool { return e.topic != topic })
}

// chaotic returns a job with random settings, delays and crashes.
func chaotic(t *testing.T, r *rand.Rand, g *graph.Graph) *memrun.Job {
	job := memrun.New(g, memrun.Options{
		Partitions: 1, Dir: t.TempDir(), Now: 1e12, Chaos: r, Rescales: true, CrashEvery: []int{0, 150, 600}[r.IntN(3)],
		Memory: []int64{8 << 10, 64 << 10, 0}[r.IntN(3)], CommitInterval: time.Duration(r.IntN(3)*r.IntN(60)) * time.Millisecond,
	})
	t.Cleanup(job.Stop)
	return job
}

// play feeds a history to a job under random settings, delays and crashes, and returns its output as "key=value".
func (h history) play(t *testing.T, r *rand.Rand, top *streams.Topology) []string {
	top.ConfigureTime(streams.TimeOptions{IdleAfter: -1})
	g, err := graph.Of(top)
	if err != nil {
		t.Fatal(err)
	}
	for _, n := range g.Nodes {
		if n.Input != nil { // as sampling would find: a switch later on is outside the promise
			n.Input.Forward = h.salt != ""
		}
	}
	job := chaotic(t, r, g)
	for topic, n := range h.partitions {
		job.Grow(topic, n)
	}
	speed := []int{0, 3, 30}[r.IntN(3)] // from a replay to live
	for _, e := range h.events {
		rec := record.Record{Time: e.time, Key: []byte(e.key)}
		if e.value != "" {
			rec.Value = []byte(e.value)
		}
		job.Produce(e.topic, e.partition, rec)
		for range r.IntN(speed + 1) {
			job.Act()
		}
		if speed > 0 && r.IntN(20) == 0 {
			_ = job.Advance(time.Duration(r.IntN(1500)) * time.Millisecond) // Finish returns any error
		} else if r.IntN(150) == 0 {
			_ = job.Finish(false)
		}
	}
	if err := job.Finish(true); err != nil {
		t.Fatal(err)
	}
	var lines []string
	for _, e := range job.Read(out.Name, 0) {
		lines = append(lines, string(e.Key)+"="+string(e.Value))
	}
	return lines
}

// eachSeed runs a test under many seeds, until one fails. LEVADA_TEST_SEEDS asks for more.
func eachSeed(t *testing.T, test func(*testing.T, *rand.Rand)) { eachOfSeeds(t, 40, test) }

func eachOfSeeds(t *testing.T, usual int, test func(*testing.T, *rand.Rand)) {
	t.Parallel()
	seeds, _ := strconv.Atoi(os.Getenv("LEVADA_TEST_SEEDS"))
	for seed := range uint64(cmp.Or(seeds, usual)) {
		if !t.Run(fmt.Sprint("seed", seed), func(t *testing.T) { test(t, rand.New(rand.NewPCG(seed, 5))) }) {
			return
		}
	}
}

// check compares a job's output with a batch computation on many histories.
func check(t *testing.T, s shape, build func(*streams.Topology), settle func([]string) []string, batch func(history) []string) {
	eachSeed(t, func(t *testing.T, r *rand.Rand) {
		h, top := generate(r, s), streams.NewTopology()
		build(top)
		if diff := gocmp.Diff(sorted(batch(h)), sorted(settle(h.play(t, r, top)))); diff != "" {
			t.Errorf("(-batch +job):\n%s", diff)
		}
	})
}

func sorted(lines []string) []string { return slices.Sorted(slices.Values(lines)) }

func asEmitted(lines []string) []string { return lines }

func ms(n int64) time.Duration { return time.Duration(n) * time.Millisecond }

// group is the key that the windowed jobs repartition by.
func group(key string) string { return strconv.Itoa(int(key[0]) % 3) }

func regrouped(top *streams.Topology) streams.Stream[string, string] {
	once := streams.KeyBy(streams.ReadStream(top, left), func(key, _ string) string { return key + key }).Repartition("hop", 3)
	return streams.KeyBy(once, func(key, _ string) string { return group(key) })
}

func window(key string, start, end int64) string { return fmt.Sprintf("%s[%d,%d]", key, start, end) }

func writeWindows(counts streams.Table[streams.Windowed[string], int64]) {
	streams.Map(counts.Updates(), func(w streams.Windowed[string], n int64) (string, string, error) {
		return window(w.Key, w.Start.UnixMilli(), w.End.UnixMilli()), fmt.Sprint(n), nil
	}).To(out)
}

func lines[V any](m map[string]V) []string {
	var all []string
	for key, value := range m {
		all = append(all, fmt.Sprint(key, "=", value))
	}
	return all
}

func TestFinalHoppingWindowsAndThoseTheyFeed(t *testing.T) {
	check(t, shape{topics: []string{"left"}, disorder: 150}, func(top *streams.Topology) {
		counts := streams.CountWindows(regrouped(top), "n", streams.Hopping(ms(100), ms(50)).Grace(ms(grace)).Final())
		writeWindows(counts)
		all := streams.KeyBy(counts.Updates(), func(streams.Windowed[string], int64) string { return "all" })
		writeWindows(streams.ReduceWindows(all, "sum", streams.Tumbling(ms(300)).Final(), func(a, b int64) (int64, error) { return a + b, nil }))
	}, asEmitted, func(h history) []string {
		counts, latest := map[string]int64{}, map[string]int64{}
		for _, e := range h.events {
			for start := e.time / 50 * 50; start > e.time-100; start -= 50 {
				if w := window(group(e.key), start, start+100); start+100+grace > e.behind {
					counts[w], latest[w] = counts[w]+1, max(latest[w], e.time)
				}
			}
		}
		for w, at := range latest {
			counts[window("all", at/300*300, at/300*300+300)] += counts[w]
		}
		return lines(counts)
	})
}

// timesByGroup returns each group's event times, in order.
func timesByGroup(h history) map[string][]int64 {
	times := map[string][]int64{}
	for _, e := range h.events {
		times[group(e.key)] = append(times[group(e.key)], e.time)
	}
	for _, list := range times {
		slices.Sort(list)
	}
	return times
}

func TestFinalSessions(t *testing.T) {
	const gap = 20
	check(t, shape{topics: []string{"left"}, disorder: grace}, func(top *streams.Topology) {
		writeWindows(streams.CountWindows(regrouped(top), "n", streams.Sessions(ms(gap)).Grace(ms(grace)).Final()))
	}, asEmitted, func(h history) []string {
		counts := map[string]int{}
		for key, times := range timesByGroup(h) {
			first := 0
			for i, at := range times {
				if i+1 == len(times) || times[i+1]-at > gap {
					counts[window(key, times[first], at)], first = i+1-first, i+1
				}
			}
		}
		return lines(counts)
	})
}

func TestFinalSlidingWindows(t *testing.T) {
	const size = 30
	check(t, shape{topics: []string{"left"}, disorder: grace}, func(top *streams.Topology) {
		writeWindows(streams.CountWindows(regrouped(top), "n", streams.Sliding(ms(size)).Grace(ms(grace)).Final()))
	}, asEmitted, func(h history) []string {
		counts := map[string]int{}
		for key, times := range timesByGroup(h) {
			for _, at := range times {
				for _, start := range []int64{at - size, at + 1} {
					from, _ := slices.BinarySearch(times, start)
					if to, _ := slices.BinarySearch(times, start+size+1); to > from {
						counts[window(key, start, start+size)] = to - from
					}
				}
			}
		}
		return lines(counts)
	})
}

var pair = streams.Outer(func(l, r streams.Maybe[string]) (string, error) { return l.Value + "+" + r.Value, nil })

func TestStreamStreamJoins(t *testing.T) {
	const before, after = 30, 10
	check(t, shape{topics: []string{"left", "right"}, disorder: grace}, func(top *streams.Topology) {
		w := streams.JoinWindow{Before: ms(before), After: ms(after), Grace: ms(grace)}
		streams.JoinStreams(streams.ReadStream(top, left), streams.ReadStream(top, right), "j", w, pair).To(out)
	}, asEmitted, func(h history) (joined []string) {
		matched := map[event]bool{}
		for _, l := range h.of("left") {
			for _, r := range h.of("right") {
				if l.key == r.key && r.time >= l.time-before && r.time <= l.time+after {
					joined, matched[l], matched[r] = append(joined, l.key+"="+l.value+"+"+r.value), true, true
				}
			}
		}
		for _, e := range h.events {
			if !matched[e] {
				joined = append(joined, e.key+"="+map[string]string{"left": e.value + "+", "right": "+" + e.value}[e.topic])
			}
		}
		return joined
	})
}

func TestFinalTableTableJoins(t *testing.T) {
	lastOfEach := func(updates []string) []string {
		rows := map[byte]string{}
		for _, line := range updates {
			if rows[line[0]] = line; len(line) == 2 {
				delete(rows, line[0])
			}
		}
		return slices.Collect(maps.Values(rows))
	}
	check(t, shape{topics: []string{"left", "right"}, disorder: 150, deletions: true}, func(top *streams.Topology) {
		streams.JoinTables(streams.ReadTable(top, "l", left), streams.ReadTable(top, "r", right), "j", pair).To(out)
	}, lastOfEach, func(h history) []string {
		last, rows := map[string]string{}, map[string]string{}
		for _, e := range h.events {
			last[e.topic+e.key] = e.value
			if rows[e.key] = last["left"+e.key] + "+" + last["right"+e.key]; rows[e.key] == "+" {
				delete(rows, e.key)
			}
		}
		return lines(rows)
	})
}

var lookUp = streams.Left(func(l string, r streams.Maybe[string]) (string, error) { return l + "+" + r.Value, nil })

// asOf joins each left record to the right one that is latest among those no later than it.
func asOf(h history) (joined []string) {
	for _, l := range h.of("left") {
		var found event
		for _, r := range h.of("right") {
			if r.key == l.key && r.time <= l.time && r.time >= found.time {
				found = r
			}
		}
		joined = append(joined, l.key+"="+l.value+"+"+found.value)
	}
	return joined
}

func TestStreamTableJoinsInTimeOrder(t *testing.T) {
	check(t, shape{topics: []string{"left", "right"}, deletions: true, filled: true}, func(top *streams.Topology) {
		streams.Join(streams.ReadStream(top, left), streams.ReadTable(top, "r", right), "j", lookUp).To(out)
	}, asEmitted, asOf)
}

func TestStreamTableJoinsWithVersionsAndGrace(t *testing.T) {
	check(t, shape{topics: []string{"left", "right"}, disorder: grace - 1, deletions: true}, func(top *streams.Topology) {
		top.Configure("r", streams.StoreOptions{History: ms(2 * grace)})
		top.Configure("j", streams.StoreOptions{Grace: ms(grace)})
		streams.Join(streams.ReadStream(top, left), streams.ReadTable(top, "r", right), "j", lookUp).To(out)
	}, asEmitted, asOf)
}

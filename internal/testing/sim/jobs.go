package sim

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/streams"
)

// seen is a store of every job, which counts records by key. Since its rows only grow, queries can be held to it.
const seen = "seen"

var (
	left  = streams.Topic[string, string]{Name: "left"}
	right = streams.Topic[string, string]{Name: "right"}
	out   = streams.Topic[string, string]{Name: "out"}
	keys  = strings.Fields("a b c d e f g h")
)

// event is an input record. An empty value is a tombstone.
type event struct {
	to         record.Partition
	key, value string
	time       int64
}

// stores holds rows by store and key.
type stores map[string]map[string]string

// job is a topology, its input, and the plain computation that it must agree with.
type job struct {
	name  string
	graph *graph.Graph
	// upgraded, if not nil, is a later version with the same results and other stages.
	upgraded *streams.Topology
	// next makes the input record of that number, and last those that follow all others.
	next  func(id int) event
	last  []event
	input []event
	// check looks at the values that were written under each key, and returns the state that must go with them.
	check func(input []event, output map[string][]string) (stores, error)
}

func newTopology() *streams.Topology {
	top := streams.NewTopology()
	top.ConfigureTime(streams.TimeOptions{IdleAfter: -1})
	return top
}

func chooseJob(w *world) (j *job, err error) {
	top, build := newTopology(), pick(w.Rand, ledger, ledger, windows, tableJoin)
	if w.lateFences && w.oneIn(3) {
		build = upgradedLedger
	}
	w.kafka.Grow(left.Name, 1+w.IntN(3))
	w.kafka.Grow(graph.LateTopic("sim"), 1)
	j = build(w, top)
	j.graph, err = graph.Of(top)
	return j, err
}

// planInput spreads the input over the storm, in bursts.
func (w *world) planInput() {
	j := w.job
	produce := func(e event) {
		r := record.Record{Time: e.time, Key: []byte(e.key)}
		if e.value != "" {
			r.Value = []byte(e.value)
		}
		j.input = append(j.input, e)
		w.tracef("input %v", e)
		w.kafka.Log(e.to).Append(&r)
	}
	for range 20 + w.IntN(30) {
		w.After(instant+w.Int64N(w.storm-2*instant), func() {
			for range 1 + w.IntN(4) {
				produce(j.next(len(j.input) + 1))
			}
		})
	}
	for _, e := range j.last {
		w.After(w.storm, func() { produce(e) })
	}
}

// home is where Java's producer puts a key, and anywhere is any partition of the topic.
func (w *world) home(topic, key string) record.Partition {
	return record.Partition{Topic: topic, Index: record.Place([]byte(key), len(w.kafka.Topic(topic)))}
}

func (w *world) anywhere(topic string) record.Partition {
	return record.Partition{Topic: topic, Index: w.Int32N(int32(len(w.kafka.Topic(topic))))}
}

// regrouped reads records whose value begins with their true key, and repartitions them by that.
func regrouped(w *world, top *streams.Topology) streams.Stream[string, string] {
	return streams.KeyBy(streams.ReadStream(top, left), func(_, value string) string { return value[:1] }).Repartition("by", 1+w.IntN(3))
}

func counts(n map[string]int) map[string]string {
	rows := map[string]string{}
	for key, count := range n {
		rows[key] = strconv.Itoa(count)
	}
	return rows
}

// post applies an entry, such as "a17", to a balance. Its number is its amount, and every fifth closes the account.
func post(balance, entry string) string {
	sum, _ := strconv.Atoi(balance) // none is zero
	if amount, _ := strconv.Atoi(entry[1:]); amount%5 != 0 {
		return strconv.Itoa(sum + amount)
	}
	return ""
}

// ledger keeps a balance for each account, and writes each entry with the balance after it. It reads its input
// directly or through a repartition. The topic may grow, and a key may go astray.
func ledger(w *world, top *streams.Topology) *job {
	j, direct := &job{name: "ledger through a repartition", check: checkLedger}, w.oneIn(2)
	var entries streams.Stream[string, string]
	if direct {
		j.name, entries = "ledger", streams.ReadStream(top, left)
	} else {
		entries = regrouped(w, top)
	}
	keepBalances(top, entries)

	j.next = func(id int) event {
		if w.oneIn(150) {
			w.count(left.Name, "growth")
			w.kafka.Grow(left.Name, len(w.kafka.Topic(left.Name))+1)
		}
		key := pick(w.Rand, keys...)
		e := event{w.home(left.Name, key), key, key + strconv.Itoa(id), int64(id)}
		if !direct || w.oneIn(150) {
			e.to = w.anywhere(left.Name)
		}
		return e
	}
	return j
}

func keepBalances(top *streams.Topology, entries streams.Stream[string, string]) {
	streams.Count(entries, seen)
	balances := streams.NewStore[string, string](top, "balances")
	type handler = streams.Handler[string, string]
	streams.ProcessValues(entries, "post", func(env *streams.Env, emit handler) (handler, error) {
		return func(r streams.Record[string, string]) error {
			balance, _, err := balances.Get(env, r.Key)
			if err != nil {
				return err
			}
			if balance = post(balance, r.Value); balance == "" {
				err = balances.Delete(env, r.Key)
			} else {
				err = balances.Put(env, r.Key, balance)
			}
			if r.Value += "=" + balance; err != nil {
				return err
			}
			return emit(r)
		}, nil
	}, balances).To(out)
}

// upgradedLedger is a ledger beside an idle count. Its next version connects the two, which dissolves the ledger's stage.
func upgradedLedger(w *world, top *streams.Topology) *job {
	w.kafka.Grow(right.Name, len(w.kafka.Topic(left.Name)))
	build := func(top *streams.Topology) (idle, entries streams.Stream[string, string]) {
		idle, entries = streams.ReadStream(top, right), streams.ReadStream(top, left)
		streams.Count(idle, "idle")
		keepBalances(top, entries)
		return idle, entries
	}
	build(top)
	next := newTopology()
	idle, entries := build(next)
	idle.Merge(entries).Filter(func(_, _ string) bool { return false }).To(out)
	return &job{name: "ledger that is upgraded", check: checkLedger, upgraded: next, next: func(id int) event {
		key := pick(w.Rand, keys...)
		return event{w.home(left.Name, key), key, key + strconv.Itoa(id), int64(id)}
	}}
}

// checkLedger wants each entry once, in the order of its account and partition, with the balance that follows.
func checkLedger(input []event, output map[string][]string) (stores, error) {
	balances, n := map[string]string{}, map[string]int{}
	for _, key := range keys {
		due := slices.DeleteFunc(slices.Clone(input), func(e event) bool { return e.key != key })
		for _, line := range output[key] {
			entry, balance, _ := strings.Cut(line, "=")
			i := slices.IndexFunc(due, func(e event) bool { return e.value == entry })
			switch want := post(balances[key], entry); {
			case i < 0:
				return nil, fmt.Errorf("entry %s was written twice: %v", entry, output[key])
			case slices.ContainsFunc(due[:i], func(e event) bool { return e.to == due[i].to }):
				return nil, fmt.Errorf("entry %s overtook one from its own partition: %v", entry, output[key])
			case balance != want:
				return nil, fmt.Errorf("entry %s should leave %q: %v", entry, want, output[key])
			}
			if balances[key], due = balance, slices.Delete(due, i, i+1); balance == "" {
				delete(balances, key)
			}
			n[key]++
		}
		if len(due) > 0 {
			return nil, fmt.Errorf("entry %s is missing: %v", due[0].value, output[key])
		}
	}
	return stores{"balances": balances, seen: counts(n)}, nil
}

// The windows' size and grace, and a time that closes all but its own, in milliseconds.
const (
	windowSize = 100
	grace      = 30
	farFuture  = 1_000_000
)

// windows counts in final tumbling windows, through a repartition. Some records are late.
func windows(w *world, top *streams.Topology) *job {
	in := regrouped(w, top)
	streams.Count(in, seen)
	final := streams.CountWindows(in, "windows", streams.Tumbling(windowSize*time.Millisecond).Grace(grace*time.Millisecond).Final())
	streams.Map(final.Updates(), func(k streams.Windowed[string], n int64) (string, string, error) {
		return k.Key, fmt.Sprint(k.Start.UnixMilli(), "=", n), nil
	}).To(out)

	j := &job{name: "windows", check: checkWindows, next: func(id int) event {
		key := pick(w.Rand, keys[:4]...)
		return event{w.anywhere(left.Name), key, key, 1000 + 10*int64(id) - w.Int64N(100)}
	}}
	for i := range int32(len(w.kafka.Topic(left.Name))) {
		j.last = append(j.last, event{record.Partition{Topic: left.Name, Index: i}, "a", "a", farFuture})
	}
	return j
}

// checkWindows wants each window once and in order, with the records that were on time by their own partition.
func checkWindows(input []event, output map[string][]string) (stores, error) {
	windows, n, times := map[string]map[int64]int{}, map[string]int{}, map[record.Partition]int64{}
	for _, e := range input {
		if n[e.key]++; windows[e.key] == nil {
			windows[e.key] = map[int64]int{}
		}
		if start := e.time / windowSize * windowSize; start+windowSize+grace > times[e.to] && e.time != farFuture {
			windows[e.key][start]++
		}
		times[e.to] = max(times[e.to], e.time)
	}
	for _, key := range keys {
		var want []string
		for _, start := range slices.Sorted(maps.Keys(windows[key])) {
			want = append(want, fmt.Sprint(start, "=", windows[key][start]))
		}
		if !slices.Equal(output[key], want) {
			return nil, fmt.Errorf("key %s has windows %v, and should have %v", key, output[key], want)
		}
	}
	return stores{seen: counts(n)}, nil
}

// tableJoin is the outer join of two tables. One is forwarded if their topics differ in width, and if not, one may be
// restored from its own topic.
func tableJoin(w *world, top *streams.Topology) *job {
	width := len(w.kafka.Topic(left.Name))
	if w.oneIn(3) {
		width = 1 + w.IntN(3)
	} else if w.oneIn(2) {
		top.Configure(right.Name, streams.StoreOptions{Changelog: streams.RestoreFromSource})
	}
	w.kafka.Grow(right.Name, width)
	joined := streams.JoinTables(streams.ReadTable(top, left.Name, left), streams.ReadTable(top, right.Name, right), "join",
		streams.Outer(func(l, r streams.Maybe[string]) (string, error) { return l.Value + "+" + r.Value, nil }))
	joined.To(out)
	streams.Count(streams.Changes(joined), seen)

	present := map[string]bool{}
	return &job{name: "table join", check: checkJoin, next: func(id int) event {
		topic, key := pick(w.Rand, left.Name, right.Name), pick(w.Rand, keys...)
		e := event{w.home(topic, key), key, strconv.Itoa(id), int64(id)}
		if present[topic+key] && w.oneIn(3) {
			e.value = ""
		}
		present[topic+key] = e.value != ""
		return e
	}}
}

// checkJoin wants each result to differ from the one before by the next update of one side.
func checkJoin(input []event, output map[string][]string) (stores, error) {
	want, n := stores{left.Name: {}, right.Name: {}}, map[string]int{}
	for _, key := range keys {
		due := map[string][]string{}
		for _, e := range input {
			if e.key != key {
				continue
			}
			n[key]++
			due[e.to.Topic] = append(due[e.to.Topic], e.value)
			if want[e.to.Topic][key] = e.value; e.value == "" {
				delete(want[e.to.Topic], key)
			}
		}
		ls, rs, wasL, wasR := due[left.Name], due[right.Name], "", ""
		for _, line := range output[key] {
			l, r, _ := strings.Cut(line, "+")
			switch {
			case len(ls) > 0 && l == ls[0] && r == wasR:
				ls = ls[1:]
			case len(rs) > 0 && r == rs[0] && l == wasL:
				rs = rs[1:]
			default:
				return nil, fmt.Errorf("key %s has results %q, where %q does not follow from updates %q", key, output[key], line, due)
			}
			wasL, wasR = l, r
		}
		if len(ls)+len(rs) > 0 {
			return nil, fmt.Errorf("key %s has results %q, which lack some of updates %q", key, output[key], due)
		}
	}
	want[seen] = counts(n)
	return want, nil
}

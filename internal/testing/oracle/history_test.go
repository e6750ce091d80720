package oracle

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
)

const (
	left  = "left"
	right = "right"
	never = -1 // the time before any record
)

// An event is one input record. An empty key or value is null. A value is the key that it
// refers to, or x for none, followed by a number that no other value has.
type event struct {
	Topic string `json:"topic"`
	Key   string `json:"key,omitempty"`
	Value string `json:"value,omitempty"`
	Time  int64  `json:"time"`
}

func (e event) whole() bool     { return e.Key != "" && e.Value != "" }
func (e event) heartbeat() bool { return e.Key == "" && e.Value == "" }

// A history is the settings of an operator, in milliseconds, and its input in order of arrival.
type history struct {
	Size    int64   `json:"size"` // also the gap, the wait and the versions' retention beyond the grace
	Advance int64   `json:"advance"`
	Grace   int64   `json:"grace"`
	Before  int64   `json:"before"`
	After   int64   `json:"after"`
	Events  []event `json:"events"`

	topics []string
}

// generate keeps keys few and times close together, so that ties and exact bounds are common.
func generate(seed uint64, topics []string) history {
	r := rand.New(rand.NewPCG(seed, 0))
	h := history{Size: 1 + r.Int64N(12), Grace: r.Int64N(3) * r.Int64N(8), Before: r.Int64N(10), After: r.Int64N(10), topics: topics}
	h.Advance = 1 + r.Int64N(h.Size)
	keys := []string{"a", "ab", "b"}[:1+r.IntN(3)]
	targets := []string{"a", "ab", "b", "x"}
	// Some histories start at the epoch, where windows are cut short, and some cross a midnight, where segments end.
	now := []int64{1000, 0, 20_000*86_400_000 - 40}[seed%3]
	for i := range 20 + r.IntN(30) {
		if now += r.Int64N(4); r.IntN(12) == 0 {
			now += r.Int64N(3 * h.Size)
		}
		e := event{topics[r.IntN(len(topics))], keys[r.IntN(len(keys))], fmt.Sprint(targets[r.IntN(len(targets))], i), now}
		if r.IntN(3) == 0 {
			e.Time = max(0, now-r.Int64N(2+r.Int64N(3*h.Size+2*h.Grace)))
		}
		switch n := r.IntN(16); {
		case seed%4 == 3: // no nulls, whose differences would hide all others
		case n == 0:
			e.Key = ""
		case n <= 2:
			e.Value = ""
		}
		h.Events = append(h.Events, e)
	}
	for i, topic := range topics { // these close whatever is open
		h.Events = append(h.Events, event{topic, "z", fmt.Sprint("x", 100+i), now + 1000})
	}
	return h
}

// timeAfter is an operator's time once it has handled n events: the least of its inputs' greatest timestamps.
func (h history) timeAfter(n int) int64 {
	var times []int64
	for _, topic := range h.topics {
		greatest := int64(never)
		for _, e := range h.Events[:n] {
			if e.Topic == topic {
				greatest = max(greatest, e.Time)
			}
		}
		times = append(times, greatest)
	}
	return slices.Min(times)
}

// only returns the history with the time of one input.
func (h history) only(topic string) history {
	h.topics = []string{topic}
	return h
}

// keeping returns the history less some events. keep sees those that were kept before each.
func (h history) keeping(keep func(before history, e event) bool) history {
	events := h.Events
	h.Events = nil
	for _, e := range events {
		if keep(h, e) {
			h.Events = append(h.Events, e)
		}
	}
	return h
}

// atMostBehind moves up each event that is further than lag behind an earlier one.
func (h history) atMostBehind(lag int64) history {
	h.Events = slices.Clone(h.Events)
	var greatest int64
	for i, e := range h.Events {
		greatest = max(greatest, e.Time)
		h.Events[i].Time = max(e.Time, greatest-lag)
	}
	return h
}

// onOneClock makes Levada's time that of Kafka Streams, which is the greatest among the events that
// count. The others are kept from moving time, and a heartbeat takes every input along with those that do.
func (h history) onOneClock(counts func(event) bool) history {
	events, greatest := h.Events, int64(never)
	h.Events = nil
	for _, e := range events {
		switch {
		case e.Time <= greatest:
		case !counts(e):
			if e.Time = greatest; greatest == never {
				continue
			}
		default:
			greatest = e.Time
			for _, topic := range h.topics {
				if len(h.topics) > 1 {
					h.Events = append(h.Events, event{Topic: topic, Time: greatest})
				}
			}
		}
		h.Events = append(h.Events, e)
	}
	return h
}

func (h history) String() string {
	var b strings.Builder
	fmt.Fprintf(&b, "size %d, advance %d, grace %d, before %d, after %d\n", h.Size, h.Advance, h.Grace, h.Before, h.After)
	for i, e := range h.Events {
		if !e.heartbeat() {
			fmt.Fprintf(&b, "  #%d %s %s=%s@%d, at time %d\n", i, e.Topic, e.Key, e.Value, e.Time, h.timeAfter(i))
		}
	}
	return b.String()
}

// A result is one output record, with the index of the event that set it off. An empty value is a tombstone.
type result struct {
	Key   string `json:"key"`
	Value string `json:"value"`
	Time  int64  `json:"time"`
	Cause int    `json:"cause"`
}

// byKey is the form in which outputs are compared: each key's results in order, with their times and causes.
// What a heartbeat set off is put down to the event that it went before.
func (h history) byKey(results []result) map[string][]string {
	keys := map[string][]string{}
	for _, r := range results {
		for r.Cause < len(h.Events)-1 && h.Events[r.Cause].heartbeat() {
			r.Cause++
		}
		keys[r.Key] = append(keys[r.Key], fmt.Sprintf("%s@%d after #%d", r.Value, r.Time, r.Cause))
	}
	return keys
}

// inTimeOrder has no record behind another, for which Kafka Streams would join the row of a later time.
func inTimeOrder(h history) history { return h.atMostBehind(0) }

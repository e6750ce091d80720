package oracle

import (
	"slices"
	"strconv"
	"strings"
)

// A batch computes what an operator must emit, straight from the whole history, and shares no code with the product.
type batch func(history) []result

// A fold adds an event to an aggregate. All but count show the order of their input.
type fold func(sum string, e event) string

func count(sum string, _ event) string {
	n, _ := strconv.Atoi(sum) // the empty aggregate is 0
	return strconv.Itoa(n + 1)
}

func aggregate(sum string, e event) string { return sum + "+" + e.Value }

func cogroup(sum string, e event) string {
	if e.Topic == right {
		return sum + "*" + e.Value
	}
	return aggregate(sum, e)
}

func reduce(sum string, e event) string { return strings.TrimPrefix(sum+"+"+e.Value, "+") }

// over folds events, and gives the greatest of their times.
func (f fold) over(events []event) (sum string, at int64) {
	for _, e := range events {
		sum, at = f(sum, e), max(at, e.Time)
	}
	return sum, at
}

func pair(l, r string) string { return l + "|" + r }

// target is the key that a value refers to, if any.
func target(value string) string { return strings.Trim(value, "x0123456789") }

func where(events []event, keep func(event) bool) []event {
	return slices.DeleteFunc(slices.Clone(events), func(e event) bool { return !keep(e) })
}

// row is a table's row after n events, or the zero event.
func (h history) row(topic, key string, n int) event {
	for _, e := range slices.Backward(h.Events[:n]) {
		if e.Topic == topic && e.Key == key && key != "" {
			if e.Value != "" {
				return e
			}
			break
		}
	}
	return event{}
}

// keys lists the keys of the first n events.
func (h history) keys(n int) (keys []string) {
	for _, e := range h.Events[:n] {
		if e.Key != "" && !slices.Contains(keys, e.Key) {
			keys = append(keys, e.Key)
		}
	}
	return keys
}

func folded(f fold) batch {
	return func(h history) (out []result) {
		for i, e := range h.Events {
			if e.whole() {
				sum, at := f.over(where(h.Events[:i+1], func(o event) bool { return o.whole() && o.Key == e.Key }))
				out = append(out, result{e.Key, sum, at, i})
			}
		}
		return out
	}
}

func filtered(h history) (out []result) {
	for i, e := range h.Events {
		switch {
		case e.Key != "" && target(e.Value) != "":
			out = append(out, result{e.Key, e.Value, e.Time, i})
		case target(h.row(left, e.Key, i).Value) != "":
			out = append(out, result{e.Key, "", e.Time, i})
		}
	}
	return out
}

func mapped(h history) (out []result) {
	for i, e := range h.Events {
		if e.whole() {
			out = append(out, result{e.Key, pair(e.Key, e.Value), e.Time, i})
		} else if e.Key != "" {
			out = append(out, result{e.Key, "", e.Time, i})
		}
	}
	return out
}

// latestVersions emits the updates that are neither late nor older than one of the same key.
func latestVersions(h history) (out []result) {
	latest := map[string]int64{}
	for i, e := range h.Events {
		if e.Key != "" && e.Time >= max(latest[e.Key], h.timeAfter(i)-h.Size-h.Grace) {
			latest[e.Key], out = e.Time, append(out, result{e.Key, e.Value, e.Time, i})
		}
	}
	return out
}

// regrouped groups a table's rows by the first letter of their values.
func regrouped(h history) (out []result) {
	for _, group := range []string{"a", "b", "x"} {
		sum, at, members := "", int64(0), 0
		for i, e := range h.Events {
			old := h.row(left, e.Key, i).Value
			leaves, enters := strings.HasPrefix(old, group), e.Key != "" && strings.HasPrefix(e.Value, group)
			if leaves {
				sum, members = sum+"-"+old, members-1
			}
			if enters {
				sum, members = sum+"+"+e.Value, members+1
			}
			if !leaves && !enters {
				continue
			}
			if at = max(at, e.Time); members == 0 {
				out = append(out, result{group, "", at, i})
				sum, at = "", 0
			} else {
				out = append(out, result{group, sum, at, i})
			}
		}
	}
	return out
}

// suppressed emits a key's last update once time is Size past the first that was held back.
func suppressed(h history) (out []result) {
	for _, key := range h.keys(len(h.Events)) {
		var held []event
		for i, e := range h.Events {
			if e.Key == key {
				held = append(held, e)
			}
			if len(held) > 0 && held[0].Time+h.Size <= h.timeAfter(i+1) {
				last := held[len(held)-1]
				out, held = append(out, result{key, last.Value, last.Time, i}), nil
			}
		}
	}
	return out
}

package oracle

import (
	"cmp"
	"fmt"
	"slices"
)

type window struct {
	key        string
	start, end int64
}

func (w window) String() string { return fmt.Sprintf("%s[%d,%d]", w.key, w.start, w.end) }

// windowing is a kind of window: it gives every update, and the time at which a window closes.
type windowing struct {
	updates  func(history, fold) []update
	closesAt func(history, window) int64
}

type update struct {
	window
	value string
	time  int64
	cause int
}

var (
	tumbling = windowing{func(h history, f fold) []update { h.Advance = h.Size; return hops(h, f) }, hopCloses}
	hopping  = windowing{hops, hopCloses}
	sliding  = windowing{slides, slideCloses}
	session  = windowing{sessions, sessionCloses}
)

func hopCloses(h history, w window) int64     { return w.end + h.Grace }
func slideCloses(h history, w window) int64   { return w.end + h.Grace + 1 }
func sessionCloses(h history, w window) int64 { return w.end + h.Size + h.Grace + 1 }

func (k windowing) every(f fold) batch {
	return func(h history) (out []result) {
		for _, u := range k.updates(h, f) {
			out = append(out, result{u.String(), u.value, u.time, u.cause})
		}
		return out
	}
}

// final gives each window's last update, when the window closes.
func (k windowing) final(f fold) batch {
	return func(h history) (out []result) {
		last := map[window]update{}
		for _, u := range k.updates(h, f) {
			last[u.window] = u
		}
		for w, u := range last {
			if i, ok := h.reaches(k.closesAt(h, w), u.cause); ok && u.value != "" {
				out = append(out, result{w.String(), u.value, u.time, i})
			}
		}
		return out
	}
}

// reaches finds the first event, from the given one on, after which the operator's time is at least t.
func (h history) reaches(t int64, from int) (int, bool) {
	for i := from; i < len(h.Events); i++ {
		if h.timeAfter(i+1) >= t {
			return i, true
		}
	}
	return 0, false
}

func hops(h history, f fold) (out []update) {
	members := map[window][]event{}
	for i, e := range h.Events {
		// A record is also judged by the time of its own partition.
		now := h.only(e.Topic).timeAfter(i)
		for start := max(0, e.Time-h.Size+1); start <= e.Time && e.whole(); start++ {
			if w := (window{e.Key, start, start + h.Size}); start%h.Advance == 0 && hopCloses(h, w) > now {
				members[w] = append(members[w], e)
				sum, at := f.over(members[w])
				out = append(out, update{w, sum, at, i})
			}
		}
	}
	return out
}

// slides gives each record a window that ends with it, and one that starts just after it if that is not empty.
func slides(h history, f fold) (out []update) {
	sums, taken := map[window]string{}, map[string][]event{}
	for i, e := range h.Events {
		if !e.whole() || slideCloses(h, window{end: e.Time + h.Size}) <= h.timeAfter(i) {
			continue
		}
		taken[e.Key] = append(taken[e.Key], e)
		seen := taken[e.Key]
		for _, o := range seen {
			for _, start := range []int64{max(0, o.Time-h.Size), o.Time + 1} {
				w := window{e.Key, start, start + h.Size}
				sum, at := f.over(where(seen, func(m event) bool { return w.start <= m.Time && m.Time <= w.end }))
				if sum != sums[w] && slideCloses(h, w) > h.timeAfter(i) {
					sums[w], out = sum, append(out, update{w, sum, at, i})
				}
			}
		}
	}
	return out
}

// sessions merges each record with the open sessions within the gap, earliest first, and deletes those.
func sessions(h history, f fold) (out []update) {
	var all []update
	for i, e := range h.Events {
		if !e.whole() {
			continue
		}
		now, merged := h.only(e.Topic).timeAfter(i), update{window: window{e.Key, e.Time, e.Time}, cause: i}
		var near, rest []update
		for _, s := range all {
			if s.key == e.Key && s.start-h.Size <= e.Time && e.Time <= s.end+h.Size && sessionCloses(h, s.window) > now {
				near = append(near, s)
				merged.start, merged.end, merged.value = min(merged.start, s.start), max(merged.end, s.end), merged.value+s.value
			} else {
				rest = append(rest, s)
			}
		}
		if sessionCloses(h, merged.window) <= now {
			continue
		}
		for _, s := range near {
			if merged.start != merged.end {
				out = append(out, update{s.window, "", s.end, i})
			}
		}
		merged.value, merged.time = f(merged.value, e), merged.end
		all, out = append(rest, merged), append(out, merged)
		slices.SortFunc(all, func(a, b update) int { return cmp.Compare(a.start, b.start) })
	}
	return out
}

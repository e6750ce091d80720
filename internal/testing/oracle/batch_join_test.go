package oracle

import (
	"cmp"
	"maps"
	"slices"
)

// A kind of join says which sides give a result without the other.
type kind struct{ left, right bool }

var (
	inner     = kind{}
	leftOuter = kind{left: true}
	outer     = kind{left: true, right: true}
)

// join returns the result for two values, either of which may be null, or null.
func (k kind) join(l, r string) string {
	if l != "" && (r != "" || k.left) || r != "" && k.right {
		return pair(l, r)
	}
	return ""
}

func (k kind) sides(e event, other string) string {
	if e.Topic == left {
		return k.join(e.Value, other)
	}
	return k.join(other, e.Value)
}

func otherThan(topic string) string {
	if topic == left {
		return right
	}
	return left
}

func byTime(a, b event) int { return cmp.Compare(a.Time, b.Time) }

// reach is the span of times on the other side with which an event joins.
func (h history) reach(e event) (from, to int64) {
	if e.Topic == left {
		return e.Time - h.Before, e.Time + h.After
	}
	return e.Time - h.After, e.Time + h.Before
}

func (h history) even() history {
	h.Before, h.After = h.Size, h.Size
	return h
}

func (k kind) evenStreams(h history) []result { return k.streams(h.even()) }

// streams joins each record with the earlier ones in its reach, in order of time. One that
// finds no partner comes out alone once time is more than the grace past its reach.
func (k kind) streams(h history) (out []result) {
	var kept, alone []event
	for i, e := range h.Events {
		if from, to := h.reach(e); e.whole() && to+h.Grace >= h.only(e.Topic).timeAfter(i) {
			partners := where(kept, func(o event) bool { return o.Topic != e.Topic && o.Key == e.Key && from <= o.Time && o.Time <= to })
			slices.SortStableFunc(partners, byTime)
			for _, o := range partners {
				out = append(out, result{e.Key, k.sides(e, o.Value), max(e.Time, o.Time), i})
			}
			kept, alone = append(kept, e), where(alone, func(o event) bool { return !slices.Contains(partners, o) })
			if len(partners) == 0 && k.sides(e, "") != "" {
				alone = append(alone, e)
			}
		}
		slices.SortStableFunc(alone, byTime)
		alone = where(alone, func(o event) bool {
			_, to := h.reach(o)
			if to+h.Grace < h.timeAfter(i+1) {
				out = append(out, result{o.Key, k.sides(o, ""), o.Time, i})
				return false
			}
			return true
		})
	}
	return out
}

// selfJoined gives each record to the left side and then to the right.
func selfJoined(h history) []result {
	twice := h
	twice.Events, twice.topics = nil, []string{left, right}
	for _, e := range h.Events {
		twice.Events = append(twice.Events, e, event{right, e.Key, e.Value, e.Time})
	}
	out := inner.streams(twice)
	for i := range out {
		out[i].Cause /= 2
	}
	return out
}

// rowFor is the value that e's key had at e's time, as far as the first n events tell, or else its first.
func (h history) rowFor(e event, n int) string {
	now := h.row(right, e.Key, n)
	if now.Value != "" && now.Time <= e.Time {
		return now.Value
	}
	updates := where(h.Events[:n], func(o event) bool { return o.Topic == right && o.Key == e.Key })
	values, ends := map[int64]string{}, map[int64]int64{}
	for i, o := range updates[:max(len(updates)-1, 0)] {
		if end := updates[i+1].Time; o.Value != "" && o.Time < end {
			values[o.Time], ends[o.Time] = o.Value, end
		}
	}
	starts := slices.Sorted(maps.Keys(values))
	switch i, _ := slices.BinarySearch(starts, e.Time+1); {
	case len(starts) == 0:
		return now.Value
	case i == 0:
		return values[starts[0]]
	case e.Time < ends[starts[i-1]]:
		return values[starts[i-1]]
	}
	return ""
}

// lookup joins each left record with the row of its own time.
func (k kind) lookup(h history) (out []result) {
	for i, e := range h.Events {
		if joined := k.join(e.Value, h.rowFor(e, i)); e.Topic == left && e.whole() && joined != "" {
			out = append(out, result{e.Key, joined, e.Time, i})
		}
	}
	return out
}

// global joins each left record, whose key may be null, with the row that its value refers to.
func (k kind) global(h history) (out []result) {
	for i, e := range h.Events {
		if joined := k.join(e.Value, h.row(right, target(e.Value), i).Value); e.Topic == left && joined != "" {
			out = append(out, result{e.Key, joined, e.Time, i})
		}
	}
	return out
}

// asOf is the value that e's key had at e's time, as far as the first n events tell. A version is late if it is
// further behind the table than the history is long, and forgotten if it was replaced that long before now.
func (h history) asOf(e event, n int, now int64) string {
	var found event
	keep := h.Size + h.Grace
	for i, o := range h.Events[:n] {
		if o.Topic == right && o.Key == e.Key && o.Time >= h.only(right).timeAfter(i)-keep &&
			found.Time <= o.Time && o.Time <= max(e.Time, now-keep) {
			found = o
		}
	}
	if found.Time > e.Time {
		return ""
	}
	return found.Value
}

// versioned is a left join. A record from before the history that finds no row is late.
func versioned(h history) (out []result) {
	for i, e := range h.Events {
		if e.Topic != left || !e.whole() {
			continue
		}
		if row := h.asOf(e, i, h.timeAfter(i)); row != "" || e.Time >= h.timeAfter(i)-h.Size-h.Grace {
			out = append(out, result{e.Key, pair(e.Value, row), e.Time, i})
		}
	}
	return out
}

// joinGrace is never 0, which means no waiting at all.
func (h history) joinGrace() int64 { return h.Grace + 1 }

// versionedWithGrace is an inner join that holds each left record until time is the grace past it.
func versionedWithGrace(h history) (out []result) {
	for i, e := range h.Events {
		due, ok := h.reaches(e.Time+h.joinGrace(), i)
		if !ok || e.Topic != left || !e.whole() {
			continue
		}
		if row := h.asOf(e, due+1, h.timeAfter(due)-h.joinGrace()); row != "" {
			out = append(out, result{e.Key, pair(e.Value, row), e.Time, due})
		}
	}
	slices.SortStableFunc(out, func(a, b result) int { return cmp.Or(a.Cause-b.Cause, cmp.Compare(a.Time, b.Time)) })
	return out
}

// tables emits the joined row whenever either side changes, unless the other has no row and there neither is nor was one.
func (k kind) tables(h history) (out []result) {
	for i, e := range h.Events {
		other := h.row(otherThan(e.Topic), e.Key, i)
		was := e
		was.Value = h.row(e.Topic, e.Key, i).Value
		if now := k.sides(e, other.Value); e.Key != "" && (other.Value != "" || now != "" || k.sides(was, other.Value) != "") {
			out = append(out, result{e.Key, now, max(e.Time, other.Time), i})
		}
	}
	return out
}

// windowedTables is the outer join of each side's tumbling aggregates.
func windowedTables(h history) []result {
	var updates history
	var causes []int
	for _, topic := range h.topics {
		side := h
		side.Events = slices.Clone(h.Events)
		for i, e := range side.Events {
			if e.Topic != topic {
				side.Events[i].Key = ""
			}
		}
		for _, r := range tumbling.every(aggregate)(side) {
			at, _ := slices.BinarySearch(causes, r.Cause)
			causes, updates.Events = slices.Insert(causes, at, r.Cause), slices.Insert(updates.Events, at, event{topic, r.Key, r.Value, r.Time})
		}
	}
	out := outer.tables(updates)
	for i := range out {
		out[i].Cause = causes[out[i].Cause]
	}
	return out
}

// foreign emits a left row's result whenever that row or the one that it refers to changes, if there is one or was one.
// A change on the right has its own time. One on the left also takes that of the right row that it looks at.
func (k kind) foreign(h history) (out []result) {
	joined := func(key string, n int) (l, r event) {
		l = h.row(left, key, n)
		return l, h.row(right, target(l.Value), n)
	}
	for i, e := range h.Events {
		for _, key := range h.keys(i + 1) {
			l, r := joined(key, i+1)
			wasL, wasR := joined(key, i)
			now, was := k.join(l.Value, r.Value), k.join(wasL.Value, wasR.Value)
			switch {
			case now == "" && was == "":
			case e.Topic == right && e.Key != "" && e.Key == target(l.Value):
				out = append(out, result{key, now, e.Time, i})
			case e.Topic == left && e.Key == key && k == inner && target(e.Value) == "":
				out = append(out, result{key, "", max(e.Time, wasR.Time), i})
			case e.Topic == left && e.Key == key:
				out = append(out, result{key, now, max(e.Time, r.Time), i})
			}
		}
	}
	return out
}

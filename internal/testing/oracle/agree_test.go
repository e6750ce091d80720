package oracle

import "slices"

// Each function here takes out of a history the causes of some differences that doc.go and docs/guides/kafka-streams.md
// list. On what is left, Levada and Kafka Streams must be identical.

// Kafka Streams passes null keys through left and outer joins.
func noNullKeys(h history) history {
	return h.keeping(func(_ history, e event) bool { return e.Key != "" })
}

// It also gives null values to a window's aggregation; and only in Levada does a dropped record move time.
func noNulls(h history) history {
	return h.keeping(func(_ history, e event) bool { return e.whole() })
}

func nullKeysBehind(h history) history {
	return h.onOneClock(func(e event) bool { return e.Key != "" })
}

// Only Levada keeps closed sessions and join windows closed, and counts a late record in all its open sliding windows.
func withinGrace(h history) history {
	return noNulls(h).atMostBehind(h.Grace).onOneClock(event.whole)
}

// Kafka Streams emits a sliding window twice if it both ends with one record and starts just after another.
func noWindowTwice(h history) history {
	return withinGrace(withinGrace(h).keeping(func(before history, e event) bool {
		return !slices.ContainsFunc(before.Events, func(o event) bool {
			return o.Key == e.Key && max(o.Time-e.Time, e.Time-o.Time) == h.Size+1
		})
	}))
}

// With a bound of 0 it forgets a record a millisecond before the last that could join it.
func wideBounds(h history) history {
	h.Before, h.After = max(h.Before, 1), max(h.After, 1)
	return withinGrace(h)
}

// It emits a record without a partner sometimes before its window has closed, and sometimes only once those of
// later records have. So records come in bursts within which no window ends, and after which all have closed.
func oneWindowAtATime(h history) history {
	h = noNulls(wideBounds(h))
	spread := min(h.Size, h.Before, h.After, h.Grace)
	start := slices.MinFunc(h.Events, byTime).Time
	for i, e := range h.Events {
		h.Events[i].Time = start + (e.Time-start)/8*1000 + e.Time%(spread+1)
	}
	return withinGrace(h.atMostBehind(spread))
}

// Its versioned table emits an update that is older than the row.
func inOrder(h history) history { return h.atMostBehind(0) }

// In a join with grace only the stream moves its time.
func streamLeads(h history) history {
	return noNulls(h).atMostBehind(h.Grace).onOneClock(func(e event) bool { return e.Topic == left })
}

// It keeps an empty group, so each group gets a row that stays.
func noEmptyGroups(h history) history {
	h.Events = slices.Concat([]event{{left, "p", "a200", 0}, {left, "q", "b201", 0}, {left, "r", "x202", 0}}, h.Events)
	return h
}

// Its inner foreign-key join deletes results that do not exist.
func noIdleDeletions(h history) history {
	return h.keeping(func(before history, e event) bool {
		n := len(before.Events)
		was := before.row(e.Topic, e.Key, n).Value
		if e.Topic == right {
			return e.Value != "" || was != ""
		}
		joined := func(value string) bool { return before.row(right, target(value), n).Value != "" }
		return was == "" || joined(was) || joined(e.Value)
	})
}

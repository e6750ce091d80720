package oracle

import (
	"fmt"
	"time"

	"github.com/levada-streams/levada/streams"
)

// An operator is built here for Levada, in testdata/Operators.java for Kafka Streams, and again as a batch computation.
type operator struct {
	name   string
	topics []string
	build  func(job) changes
	batch  batch
	// agree takes out of a history whatever sets off a deliberate difference. It is nil if nothing does.
	agree func(history) history
}

type (
	stream  = streams.Stream[string, string]
	table   = streams.Table[string, string]
	changes = streams.Stream[string, maybe]
	joiner  = streams.Joiner[string, string, string]
)

var one, two = []string{left}, []string{left, right}

var operators = []operator{
	{"count", one, func(j job) changes { return text(streams.Count(j.stream(left), "op")) }, folded(count), nil},
	{"reduce", one, func(j job) changes { return text(j.stream(left).Reduce("op", appendTo)) }, folded(reduce), nil},
	{"aggregate", one, func(j job) changes { return text(streams.Aggregate(j.stream(left), "op", add)) }, folded(aggregate), nil},
	{"table-filter", one, job.filter, filtered, nil},
	{"table-map", one, job.mapTable, mapped, nil},
	{"table-versioned", one, job.versionedTable, latestVersions, inOrder},
	{"regroup", one, job.regroup, regrouped, noEmptyGroups},
	{"suppress", one, func(j job) changes { return text(j.table(left).Suppress("op", ms(j.Size))) }, suppressed, nullKeysBehind},

	{"tumbling", one, func(j job) changes { return windows(j.sum(left, j.tumbling())) }, tumbling.every(aggregate), noNulls},
	{"tumbling-final", one, func(j job) changes { return windows(j.sum(left, j.tumbling().Final())) }, tumbling.final(aggregate), noNulls},
	{"tumbling-count", one, job.countWindows, tumbling.every(count), noNulls},
	{"hopping", one, func(j job) changes { return windows(j.sum(left, j.hopping())) }, hopping.every(aggregate), noNulls},
	{"hopping-final", one, func(j job) changes { return windows(j.sum(left, j.hopping().Final())) }, hopping.final(aggregate), noNulls},
	{"hopping-reduce", one, job.reduceWindows, hopping.every(reduce), noNulls},
	{"sliding", one, func(j job) changes { return windows(j.sum(left, j.sliding())) }, sliding.every(aggregate), noWindowTwice},
	{"sliding-final", one, func(j job) changes { return windows(j.sum(left, j.sliding().Final())) }, sliding.final(aggregate), withinGrace},
	{"session", one, func(j job) changes { return j.sumSessions(j.sessions()) }, session.every(aggregate), withinGrace},
	{"session-final", one, func(j job) changes { return j.sumSessions(j.sessions().Final()) }, session.final(aggregate), withinGrace},

	{"cogroup", two, func(j job) changes { return text(streams.Cogroup("op", j.leftPart(), j.rightPart())) }, folded(cogroup), nil},
	{"cogroup-hopping", two, job.cogroupWindows, hopping.every(cogroup), noNulls},
	{"cogroup-session", two, job.cogroupSessions, session.every(cogroup), withinGrace},

	{"streams-inner", two, joinEven(innerJoin), inner.evenStreams, withinGrace},
	{"streams-left", two, joinEven(leftJoin), leftOuter.evenStreams, oneWindowAtATime},
	{"streams-outer", two, joinEven(outerJoin), outer.evenStreams, oneWindowAtATime},
	{"streams-uneven", two, joinStreams(innerJoin), inner.streams, wideBounds},
	{"streams-uneven-outer", two, joinStreams(outerJoin), outer.streams, oneWindowAtATime},
	{"streams-self", one, job.joinSelf, selfJoined, wideBounds},

	{"lookup-inner", two, join(innerJoin), inner.lookup, inTimeOrder},
	{"lookup-left", two, join(leftJoin), leftOuter.lookup, func(h history) history { return noNullKeys(inTimeOrder(h)) }},
	{"lookup-versioned", two, joinVersioned(leftJoin), versioned, withinGrace},
	{"lookup-grace", two, job.joinWithGrace, versionedWithGrace, streamLeads},
	{"global-inner", two, joinGlobal(innerJoin), inner.global, nil},
	{"global-left", two, joinGlobal(leftJoin), leftOuter.global, nil},

	{"tables-inner", two, joinTables(innerJoin), inner.tables, nil},
	{"tables-left", two, joinTables(leftJoin), leftOuter.tables, nil},
	{"tables-outer", two, joinTables(outerJoin), outer.tables, nil},
	{"tables-windowed", two, job.joinWindows, windowedTables, noNulls},
	{"foreign-inner", two, joinForeignKey(innerJoin), inner.foreign, noIdleDeletions},
	{"foreign-left", two, joinForeignKey(leftJoin), leftOuter.foreign, nil},
}

// A job is a topology that is being built with a history's settings.
type job struct {
	t *streams.Topology
	history
}

func ms(n int64) time.Duration { return time.Duration(n) * time.Millisecond }

func topic(name string) streams.Topic[string, string] {
	return streams.Topic[string, string]{Name: name}
}

func (j job) stream(name string) stream { return streams.ReadStream(j.t, topic(name)) }
func (j job) table(name string) table   { return streams.ReadTable(j.t, name, topic(name)) }

func text[K, V any](t streams.Table[K, V]) streams.Stream[K, maybe] {
	return streams.Changes(streams.MapTable(t, func(_ K, v V) (string, error) { return fmt.Sprint(v), nil }))
}

func present(s stream) changes {
	return streams.MapValues(s, func(_, v string) (maybe, error) { return orNull(v), nil })
}

func windows[V any](t streams.Table[streams.Windowed[string], V]) changes {
	return streams.KeyBy(text(t), func(w streams.Windowed[string], _ maybe) string {
		return window{w.Key, w.Start.UnixMilli(), w.End.UnixMilli()}.String()
	})
}

func appendTo(sum, value string) (string, error)  { return sum + "+" + value, nil }
func add(_, sum, value string) (string, error)    { return appendTo(sum, value) }
func merge(earlier, later string) (string, error) { return earlier + later, nil }
func refersTo(_, value string) (string, bool)     { return target(value), target(value) != "" }

func (j job) filter() changes {
	return text(j.table(left).Filter(func(_, v string) bool { return target(v) != "" }))
}

func (j job) mapTable() changes {
	return text(streams.MapTable(j.table(left), func(k, v string) (string, error) { return pair(k, v), nil }))
}

func (j job) versionedTable() changes {
	j.t.Configure(left, streams.StoreOptions{History: ms(j.Size + j.Grace)})
	return text(j.table(left))
}

func (j job) regroup() changes {
	remove := func(_, sum, value string) (string, error) { return sum + "-" + value, nil }
	return text(streams.AggregateTable(j.table(left), "op", func(_, v string) string { return v[:1] }, add, remove))
}

func (j job) tumbling() streams.Windows { return streams.Tumbling(ms(j.Size)).Grace(ms(j.Grace)) }
func (j job) sliding() streams.Windows  { return streams.Sliding(ms(j.Size)).Grace(ms(j.Grace)) }
func (j job) sessions() streams.Windows { return streams.Sessions(ms(j.Size)).Grace(ms(j.Grace)) }
func (j job) hopping() streams.Windows {
	return streams.Hopping(ms(j.Size), ms(j.Advance)).Grace(ms(j.Grace))
}

func (j job) sum(from string, w streams.Windows) streams.Table[streams.Windowed[string], string] {
	return streams.AggregateWindows(j.stream(from), from+"-sum", w, add)
}

func (j job) countWindows() changes {
	return windows(streams.CountWindows(j.stream(left), "op", j.tumbling()))
}

func (j job) reduceWindows() changes {
	return windows(streams.ReduceWindows(j.stream(left), "op", j.hopping(), appendTo))
}

func (j job) sumSessions(w streams.Windows) changes {
	return windows(streams.AggregateSessions(j.stream(left), "op", w, add, merge))
}

func (j job) leftPart() streams.Part[string, string] {
	return streams.PartOf(j.stream(left), left, add)
}

func (j job) rightPart() streams.Part[string, string] {
	return streams.PartOf(j.stream(right), right, func(_, sum, value string) (string, error) { return sum + "*" + value, nil })
}

func (j job) cogroupWindows() changes {
	return windows(streams.CogroupWindows("op", j.hopping(), j.leftPart(), j.rightPart()))
}

func (j job) cogroupSessions() changes {
	return windows(streams.CogroupSessions("op", j.sessions(), merge, j.leftPart(), j.rightPart()))
}

var (
	innerJoin = streams.Inner(func(l, r string) (string, error) { return pair(l, r), nil })
	leftJoin  = streams.Left(func(l string, r maybe) (string, error) { return pair(l, r.Value), nil })
	outerJoin = streams.Outer(func(l, r maybe) (string, error) { return pair(l.Value, r.Value), nil })
)

func (j job) within() streams.JoinWindow {
	return streams.JoinWindow{Before: ms(j.Before), After: ms(j.After), Grace: ms(j.Grace), Strict: true}
}

func joinStreams(k joiner) func(job) changes {
	return func(j job) changes {
		return present(streams.JoinStreams(j.stream(left), j.stream(right), "op", j.within(), k))
	}
}

func joinEven(k joiner) func(job) changes {
	return func(j job) changes { return joinStreams(k)(job{j.t, j.even()}) }
}

func (j job) joinSelf() changes {
	s := j.stream(left)
	return present(streams.JoinStreams(s, s, "op", j.within(), innerJoin))
}

func join(k joiner) func(job) changes {
	return func(j job) changes { return present(streams.Join(j.stream(left), j.table(right), "op", k)) }
}

func joinVersioned(k joiner) func(job) changes {
	return func(j job) changes {
		j.t.Configure(right, streams.StoreOptions{History: ms(j.Size + j.Grace)})
		return join(k)(j)
	}
}

func (j job) joinWithGrace() changes {
	j.t.Configure("op", streams.StoreOptions{Grace: ms(j.joinGrace())})
	return joinVersioned(innerJoin)(j)
}

func joinGlobal(k joiner) func(job) changes {
	return func(j job) changes {
		return present(streams.JoinGlobal(j.stream(left), streams.ReadGlobalTable(j.t, right, topic(right)), refersTo, k))
	}
}

func joinTables(k joiner) func(job) changes {
	return func(j job) changes { return text(streams.JoinTables(j.table(left), j.table(right), "op", k)) }
}

func (j job) joinWindows() changes {
	return windows(streams.JoinTables(j.sum(left, j.tumbling()), j.sum(right, j.tumbling()), "op", outerJoin))
}

func joinForeignKey(k joiner) func(job) changes {
	return func(j job) changes {
		return text(streams.JoinForeignKey(j.table(left), j.table(right), "op", refersTo, k))
	}
}

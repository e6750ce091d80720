package compiler

import (
	"github.com/levada-streams/levada/internal/lang/jsonval"
	"github.com/levada-streams/levada/streams"
)

func dedupeStep(s *step) *flow {
	in := s.streamInput()
	fields := s.body.Fields("by", "within", "per_key", "retain", "late_to")
	by := s.onInput(fields.Need("by", "the expression that is the same for a record and its repeats"), in.variables())
	within, _ := fields.Need("within", "how far apart in time a record and its repeat may be").Duration()
	s.store.retain(fields.Get("retain"))
	s.needTimes("dedupe", in.lineage)
	in.lineage.describeResult(s.store.meaning, "id", by)
	in.lineage.describeTimes(s.store.meaning, "")
	dedupe := streams.Dedupe[Key, tagged[jsonval.Value], Key]
	if fields.Get("per_key").Bool() {
		in.lineage.describeKeys(s.store.meaning, "")
		dedupe = streams.DedupePerKey[Key, tagged[jsonval.Value], Key]
	}
	all := in.tag(by)
	if lateTo := fields.Get("late_to"); lateTo.Exists() {
		sink := s.addSink(lateTo)
		all = all.OnLate(func(late streams.Stream[Key, tagged[jsonval.Value]]) {
			sink.write(in, streams.MapValues(streams.MapValues(late, untagged), nullAsAbsent))
		})
	}
	firsts := dedupe(all, s.name, tagOf[Key, jsonval.Value], within)
	return in.withStream(streams.MapValues(firsts, untagged))
}

func untagged(_ Key, t tagged[jsonval.Value]) (jsonval.Value, error) { return t.value, nil }

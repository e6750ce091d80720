package compiler

import (
	"github.com/levada-streams/levada/streams"
)

func latestStep(s *step) *flow {
	in := s.streamInput()
	ttl := s.body.Fields("ttl").Get("ttl")
	if ttl.Exists() && s.store.retention.Exists() {
		s.store.retention.Mistake("retention says the same as ttl: give one of them")
	}
	s.store.options.TTL, _ = ttl.PositiveDuration()
	in.lineage.describePlaces(s.store.meaning, "")
	in.lineage.describeValues(s.store.meaning, "value")
	stored := in.lineage.storedAs(s.name)
	if in.changes != nil {
		return in.withTable(streams.FromChanges(*in.changes, s.name), s.store).from(stored)
	}
	return in.withTable(streams.FromChanges(streams.MapValues(in.stream, nullAsAbsent), s.name), s.store).from(stored)
}

// readByLatest says whether a latest step reads a source directly, and so wants its tombstones.
func readByLatest(source string, steps []*step) bool {
	for i, s := range steps {
		from := s.fields.Get("from")
		if name, _ := from.Text(); s.fields.Get("latest").Exists() && (name == source || i == 0 && !from.Exists()) {
			return true
		}
	}
	return false
}

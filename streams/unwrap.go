package streams

import (
	"slices"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/record"
)

// unwrap is Decode for a record of a topic that has Unwrap.
func (s *source) unwrap(r *record.Record) (key []byte, at int64, err error) {
	keyed, valued, err := s.topic.unwrap(s.topicKeys.room, s.topicValues.room, r)
	if err != nil {
		return nil, 0, err
	}
	if s.key, s.value = s.keys.zero, nil; !keyed && !valued {
		return nil, record.NoTime, nil
	}
	if keyed {
		s.key = s.topicKeys.room
	}
	if valued {
		s.value = s.topicValues.room
	}
	return s.settle(r, keyed)
}

// Unwrapped implements graph.Unwrapper.
func (s *source) Unwrapped() ([]byte, error) {
	if s.value == nil {
		return nil, nil
	}
	return s.values.encode(&s.forwarded, s.value)
}

// deletesTwice reports whether a table's updates come straight from envelopes, among which a tombstone follows each deletion.
// One that is restored from its topic has to pass both on, since it may never have seen the row that compaction has removed.
func deletesTwice(n *graph.Node, store *graph.Store) bool {
	unwraps := func(in graph.Outlet) bool { return in.Node.Input != nil && in.Node.Input.Unwraps }
	if n.Op == "ReadMergedTable" {
		n = n.Parents[0].Node
	} else if n.Op != "ReadTable" {
		return false
	}
	return store.Logging != graph.LogSource && slices.ContainsFunc(n.Parents, unwraps)
}

package streams

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/kv"
	"github.com/levada-streams/levada/internal/model/layout"
	"github.com/levada-streams/levada/internal/model/move"
)

// These rules say where each row of a store goes when the number of its tasks changes. An operator whose rule depends on
// its settings gives that to moveBy.

// queued is the Owner of an entry in a layout.Queue with no prefix, whose id has the given one.
func queued(id layout.Owner) layout.Owner { return layout.After(layout.TimeSize, id) }

// moveByKind finds the rule late, since Configure may yet change the kind.
func moveByKind(s *graph.Store) func(graph.Layout) move.Rule {
	return func(graph.Layout) move.Rule { return withMetadata(rulesByKind[s.Kind]) }
}

var rulesByKind = map[string]move.Rule{
	"table":              moveTable(layout.After(1, layout.Whole)),
	"key-value":          moveTable(nil),
	"table of groups":    moveTable(layout.Escaped),
	layout.VersionedKind: layout.MoveVersions,
	"windows":            layout.MoveWindows,
	"joined windows":     layout.MoveWindows,
	"window store":       layout.MoveWindows,
	"session store":      layout.MoveWindows,
	"ranked windows":     layout.MoveRankedWindows,
	"ranking":            layout.After(1, layout.Escaped).Move,
	standingKind:         layout.Owner(layout.Escaped).Move,
	"subscriptions":      bySegment(map[int64]layout.Owner{kv.Plain: layout.Escaped, unfinishedSegment: queued(layout.Whole)}),
	"timers":             byTag(map[byte]layout.Owner{timersByKey: layout.Whole, timersByTime: queued(layout.Whole)}),
	graceKind:            moveWaiting,
	timelineKind:         moveTimeline,
}

// moveBy makes the Move of a store from the rule for its segments.
func moveBy(rule move.Rule) func(graph.Layout) move.Rule {
	return func(graph.Layout) move.Rule { return withMetadata(rule) }
}

func withMetadata(rule move.Rule) move.Rule {
	return func(m *move.Move, segment int64, key, value []byte) error {
		if segment == kv.Metadata {
			return moveMetadata(m, segment, key, value)
		}
		return rule(m, segment, key, value)
	}
}

func bySegment(owners map[int64]layout.Owner) move.Rule {
	return func(m *move.Move, segment int64, key, value []byte) error {
		return owners[segment].Move(m, segment, key, value)
	}
}

func byTag(owners map[byte]layout.Owner) move.Rule {
	return func(m *move.Move, segment int64, key, value []byte) error {
		if owner := owners[layout.TagOf(key)]; owner != nil {
			return layout.After(1, owner).Move(m, segment, key, value)
		}
		return move.ErrUnknown
	}
}

// withCollections adds the segments that openTableCollections uses.
func withCollections(others move.Rule) move.Rule {
	return func(m *move.Move, segment int64, key, value []byte) error {
		switch segment {
		case collectionSegment:
			return layout.MoveCollections(m, layout.Whole, segment, key, value)
		case discardedSegment:
			return nil
		}
		return others(m, segment, key, value)
	}
}

// moveTable takes the Owner of the keys in memberSegment.
func moveTable(members layout.Owner) move.Rule {
	byKey, byTime := layout.Owner(layout.Whole), queued(layout.Whole)
	others := bySegment(map[int64]layout.Owner{
		kv.Plain: byKey, markerSegment: byKey, groupSegment: byKey, lapsedSegment: byKey, memberSegment: members,
		expirySegment: byTime, markerQueueSegment: byTime, sweepSegment: byTime, lapsedQueueSegment: byTime, behindSegment: byTime,
		pastSegment: layout.Counted, pastQueueSegment: queued(layout.Counted), resultQueueSegment: queued(layout.After(1, layout.Escaped)),
	})
	return withCollections(func(m *move.Move, segment int64, key, value []byte) error {
		if segment == resultSegment {
			return layout.MoveMembers(m, layout.Whole, segment, key, value)
		}
		return others(m, segment, key, value)
	})
}

// moveHeld is the rule of Suppress. A window's update is held in the task of its inner key.
func moveHeld(keys *codec, windows *windowTable) move.Rule {
	owner := layout.Owner(layout.Whole)
	if windows != nil {
		owner = func(stored []byte) []byte {
			key, err := keys.slot().decode(stored)
			if err != nil {
				return nil
			}
			inner, _, _ := windows.split(new([]byte), key)
			return inner
		}
	}
	return byTag(map[byte]layout.Owner{heldUpdate: owner, heldOld: owner, heldDue: queued(owner)})
}

// moveSeen is the rule of a dedupe, whose keys end with a time.
func moveSeen(perKey bool) move.Rule {
	if perKey {
		return layout.Owner(layout.Escaped).Move
	}
	return layout.Owner(func(stored []byte) []byte { return stored[:max(len(stored)-layout.TimeSize, 0)] }).Move
}

// moveWaiting is the rule for a queue of records by time and arrival.
func moveWaiting(m *move.Move, segment int64, key, value []byte) error {
	w, err := layout.ParseWaiting(value)
	if err != nil {
		return err
	}
	return m.Put(w.Key, segment, slices.Concat(key[:min(layout.TimeSize, len(key))], layout.NewArrival(m)), value)
}

var moveTimeline = withCollections(func(m *move.Move, segment int64, key, value []byte) error {
	owner := timelineOwners[segment]
	switch segment {
	case dueSegment:
		if turn, _, _ := layout.CutTime(key); turn == recordTurn(turn/2) {
			owner = queued(layout.After(layout.PlaceSize, layout.Whole))
		}
	case forgottenSegment:
		m.Count(owner(key))
	}
	return owner.Move(m, segment, key, value)
})

var timelineOwners = map[int64]layout.Owner{
	kv.Plain: layout.Whole, coveredSegment: layout.Whole, eventSegment: layout.Escaped, inputSegment: queued(layout.Escaped),
	dueSegment: queued(layout.Whole), activeSegment: queued(layout.Whole), restingSegment: queued(layout.Whole), forgottenSegment: queued(layout.Whole),
}

func moveMetadata(m *move.Move, segment int64, key, value []byte) error {
	switch {
	case bytes.HasPrefix(key, unfinishedPrefix) || bytes.Equal(key, walkKey):
		return move.ErrUnfinished
	case bytes.HasPrefix(key, heldGroupsPrefix):
		return layout.After(len(heldGroupsPrefix), queued(layout.Whole)).Move(m, segment, key, value)
	case bytes.HasPrefix(key, unsettledPrefix):
		return layout.After(len(unsettledPrefix), queued(layout.Escaped)).Move(m, segment, key, value)
	case bytes.HasPrefix(key, forgottenPrefix):
		return m.Merge(key, value, move.Greatest)
	case bytes.Equal(key, indexKey):
		return m.Merge(key, value, mergeIndexed)
	case bytes.Equal(key, cutoffKey):
		return m.Merge(key, value, mergeCutoffs)
	case bytes.Equal(key, ledgerKey):
		return m.Gather(key, value, func() error { return settleLedgers(m) })
	}
	return layout.MoveMetadata(m, segment, key, value)
}

// mergeIndexed has the rows queued again unless every task had finished with that.
func mergeIndexed(values [][]byte) ([]byte, error) {
	if slices.ContainsFunc(values, func(progress []byte) bool { return layout.TagOf(progress) != indexed }) {
		return nil, nil
	}
	return values[0], nil
}

// mergeCutoffs takes the highest floor, since a record below that might need what has been dropped.
func mergeCutoffs(values [][]byte) ([]byte, error) {
	var all storedCutoff
	for i, stored := range values {
		var one storedCutoff
		_, err := binary.Decode(stored, binary.BigEndian, &one)
		if err != nil || i > 0 && (one.Reach != all.Reach || one.Final != all.Final) { // a task has yet to take a change up
			return nil, move.ErrUnfinished
		}
		if i == 0 || one.Floor > all.Floor {
			all = one
		}
	}
	return binary.Append(nil, binary.BigEndian, all)
}

func settleLedgers(m *move.Move) error {
	var all ledger
	for _, stored := range m.Gathered(ledgerKey) {
		var one ledger
		if _, err := binary.Decode(stored, binary.BigEndian, &one); stored != nil && err != nil {
			return err
		}
		all.Unknown, all.End = max(all.Unknown, one.Unknown), max(all.End, one.End)
	}
	for task := range int32(m.To) {
		all.Forgotten = m.Counted(task)
		stored, _ := binary.Append(nil, binary.BigEndian, all) // its size is fixed
		if err := m.Write(task, kv.Metadata, ledgerKey, stored); err != nil {
			return err
		}
	}
	return nil
}

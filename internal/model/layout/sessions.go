package layout

import (
	"github.com/levada-streams/levada/internal/model/kv"
)

// longestKey holds a length that no stored session exceeds.
var longestKey = []byte("longest")

// Longest returns a length that no session given to RecordSession exceeds. It bounds a search
// by start, which would otherwise visit every later segment.
func (l Windows) Longest(store kv.Reader) (int64, error) {
	stored, err := store.Get(kv.Metadata, longestKey)
	if stored == nil {
		return int64(l.Segments), err
	}
	longest, _, err := CutTime(stored)
	return longest, err
}

// RecordSession keeps Longest true of a session that is being stored.
func (l Windows) RecordSession(store kv.Store, w Window) error {
	if w.End-w.Start <= int64(l.Segments) {
		return nil
	}
	if longest, err := l.Longest(store); err != nil || w.End-w.Start <= longest {
		return err
	}
	return store.Put(kv.Metadata, longestKey, AppendTime(nil, 2*(w.End-w.Start))) // doubled, so that it seldom changes
}

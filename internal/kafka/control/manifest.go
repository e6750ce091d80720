package control

import (
	"context"
	"crypto/rand"
	"fmt"

	"github.com/levada-streams/levada/internal/model/graph"
)

// Edition is one version of a job's manifest. Number 0 is that of a job that has none yet.
type Edition struct {
	Number   int            `json:"number"`
	Manifest graph.Manifest `json:"manifest"`
	key      string
}

// Manifest returns the edition in force: of those with the highest number, the first in the log.
func (l *Log) Manifest() (Edition, error) {
	var current Edition
	for _, entry := range l.List("manifest/") {
		e := Edition{key: entry.Key}
		if err := entry.Decode(&e); err != nil {
			return Edition{}, err
		}
		if e.Number > current.Number {
			current = e
		}
	}
	return current, nil
}

// Amend proposes m as the successor of an edition, and reports whether that won against any rival.
func (l *Log) Amend(ctx context.Context, of Edition, m graph.Manifest) (bool, error) {
	// Each proposal has a key of its own, or compaction would keep the last, which lost.
	key := fmt.Sprintf("manifest/%d/%s", of.Number+1, rand.Text())
	if err := l.Write(ctx, map[string]any{key: Edition{Number: of.Number + 1, Manifest: m}}); err != nil {
		return false, err
	}
	current, err := l.Manifest()
	if err != nil || current.key != key {
		return false, err
	}
	outdated := map[string]any{}
	for _, entry := range l.List("manifest/") {
		var e Edition
		if entry.Decode(&e) == nil && e.Number < current.Number {
			outdated[entry.Key] = nil
		}
	}
	return true, l.Write(ctx, outdated)
}

package control

import (
	"bytes"
	"compress/flate"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/levada-streams/levada/internal/model/record"
)

// Some brokers compact a topic only after days, by when it holds millions of heartbeats. So every snapshotEvery offsets a node
// writes what compaction would leave, and a node that starts reads on from the last such snapshot.
const (
	snapshotKeys  = "snapshot/"
	snapshotEvery = 4096
	// snapshotPart keeps each record small, whatever the topic's limit.
	snapshotPart = 32 << 10
	maxSnapshot  = 1 << 30
)

// snapshot is one part of the deflated JSON of all entries below the offset Next.
type snapshot struct {
	Next int64 `json:"next"`
	// By tells it from another node's at the same offset.
	By    string `json:"by"`
	Part  int    `json:"part"`
	Parts int    `json:"parts"`
	Data  []byte `json:"data"`
}

// snapshotIfDue returns the records of a snapshot, or none.
func (l *Log) snapshotIfDue() (changes []change) {
	l.mu.Lock()
	next := l.next
	if next < l.snapshotAt+snapshotEvery {
		l.mu.Unlock()
		return nil
	}
	entries := l.list(func(string) bool { return true })
	l.snapshotAt = next
	l.mu.Unlock()

	var packed bytes.Buffer
	w, _ := flate.NewWriter(&packed, flate.BestSpeed) // the level is valid
	if errors.Join(json.NewEncoder(w).Encode(entries), w.Close()) != nil {
		return nil
	}
	parts, by := slices.Collect(slices.Chunk(packed.Bytes(), snapshotPart)), rand.Text()
	for i, data := range parts {
		changes = append(changes, change{fmt.Sprint(snapshotKeys, i), snapshot{next, by, i, len(parts), data}})
	}
	return changes
}

// loadSnapshot takes its entries from the last whole snapshot, if there is one near the end of the topic.
func (l *Log) loadSnapshot(ctx context.Context) error {
	const near = 3 * snapshotEvery
	spans, err := l.client.Spans(ctx, l.partition)
	end := spans[l.partition].End
	if err != nil || end <= near {
		return err
	}
	var last snapshot
	begun := map[string]*snapshot{}
	err = l.client.Read(ctx, l.partition, end-near, end, func(r *record.Record) error {
		var s snapshot
		if !strings.HasPrefix(string(r.Key), snapshotKeys) {
			return nil
		}
		if e, err := parseEntry(r); err != nil || e.Decode(&s) != nil {
			return nil //nolint:nilerr // reading from the start reports it
		}
		switch whole := begun[s.By]; {
		case s.Part == 0:
			begun[s.By] = &s
		case whole == nil || s.Part != whole.Part+1:
			return nil
		default:
			whole.Part, whole.Data = s.Part, append(whole.Data, s.Data...)
		}
		if s.Part == s.Parts-1 {
			last = *begun[s.By]
		}
		return nil
	})
	var entries []Entry
	if err != nil || last.Data == nil {
		return err
	}
	if err := json.NewDecoder(io.LimitReader(flate.NewReader(bytes.NewReader(last.Data)), maxSnapshot)).Decode(&entries); err != nil {
		return fmt.Errorf("control topic %q: the snapshot at offset %d is malformed: %w", l.partition.Topic, last.Next, err)
	}
	for _, e := range entries {
		l.entries[e.Key] = e
	}
	l.next = last.Next
	return nil
}

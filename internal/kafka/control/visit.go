package control

import (
	"context"
	"time"

	"github.com/levada-streams/levada/internal/model/membership"
)

const (
	// silence is how long a node that has not said goodbye is listened for: six heartbeats.
	silence  = 3 * time.Second
	resetKey = "reset"
)

// Alive listens for heartbeats, and returns one from each node that runs.
func (l *Log) Alive(ctx context.Context) ([]membership.Beat, error) {
	l.mu.Lock()
	since := l.next
	l.mu.Unlock()
	patience := time.NewTimer(silence)
	defer patience.Stop()
	for last := false; ; {
		changed, err := l.Changed()
		if err != nil {
			return nil, err
		}
		alive, silent, err := l.beatsSince(since)
		if err != nil || silent == 0 || last {
			return alive, err
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-patience.C:
			// Silence proves nothing unless Kafka still answers.
			if last, err = true, l.Sync(ctx); err != nil {
				return nil, err
			}
		}
	}
}

func (l *Log) beatsSince(offset int64) (alive []membership.Beat, silent int, err error) {
	for _, entry := range l.List(membership.BeatKeys) {
		var b membership.Beat
		switch err := entry.Decode(&b); {
		case err != nil:
			return nil, 0, err
		case b.Left:
		case entry.Offset >= offset:
			alive = append(alive, b)
		default:
			silent++
		}
	}
	return alive, silent, nil
}

// BeginReset keeps the job from running for as long as this control topic exists.
func (l *Log) BeginReset(ctx context.Context) error {
	return l.Write(ctx, map[string]any{resetKey: true})
}

// Resetting reports whether a reset has begun.
func (l *Log) Resetting() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	_, begun := l.entries[resetKey]
	return begun
}

// Empty reports whether nothing has ever been written to the topic, if there is one.
func (l *Log) Empty() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.next == 0
}

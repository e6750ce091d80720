package control

import (
	"crypto/rand"
	"slices"
	"strings"
	"time"

	"github.com/levada-streams/levada/internal/model/events"
)

const (
	eventKeys = "event/"
	// keptEvents is for each kind, so that tasks which keep failing do not push out the loss of a node.
	keptEvents = 25
)

func keysOf(kind events.Kind) string { return eventKeys + string(kind) + "/" }

// Note has an event written with the node's next heartbeat. So it never waits, and costs no request.
func (l *Log) Note(e events.Event) {
	e.Time = time.Now().UnixMilli()
	alike := func(c change) bool { return strings.HasPrefix(c.key, keysOf(e.Kind)) }
	l.mu.Lock()
	defer l.mu.Unlock()
	// Each has a key of its own, since nodes write at the same time.
	l.noted = append(l.noted, change{keysOf(e.Kind) + rand.Text()[:12], e})
	if count(l.noted, alike) > keptEvents {
		oldest := slices.IndexFunc(l.noted, alike)
		l.noted = slices.Delete(l.noted, oldest, oldest+1)
	}
}

func count(changes []change, test func(change) bool) (n int) {
	for _, c := range changes {
		if test(c) {
			n++
		}
	}
	return n
}

// takeNoted returns the records of the events that wait, and the deletions that make room for them.
func (l *Log) takeNoted() (changes []change) {
	l.mu.Lock()
	defer l.mu.Unlock()
	changes, l.noted = l.noted, nil
	added := map[string]int{}
	for _, c := range changes {
		added[c.key[:strings.LastIndexByte(c.key, '/')+1]]++
	}
	for keys, n := range added {
		held := l.list(func(key string) bool { return strings.HasPrefix(key, keys) })
		for _, old := range held[:max(len(held)+n-keptEvents, 0)] {
			changes = append(changes, change{key: old.Key})
		}
	}
	return changes
}

// Events returns those of some kinds, or of all if none is given, oldest first. It leaves out any that it cannot read.
func (l *Log) Events(kinds ...events.Kind) []events.Event {
	found := []events.Event{}
	for _, entry := range l.List(eventKeys) {
		var e events.Event
		wanted := len(kinds) == 0 || slices.ContainsFunc(kinds, func(k events.Kind) bool { return strings.HasPrefix(entry.Key, keysOf(k)) })
		if wanted && entry.Decode(&e) == nil {
			found = append(found, e)
		}
	}
	return found
}

// Package control is a job's control topic: one compacted partition of small JSON records, in which
// its nodes agree on things by reading them back in one order.
package control

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/levada-streams/levada/internal/kafka"
	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/kv"
	"github.com/levada-streams/levada/internal/model/membership"
	"github.com/levada-streams/levada/internal/model/record"
)

// version is that of a manifest's record, and all others have 1. A node that knows only 1 has other transactional ids, so it must
// end rather than run beside this one.
const version = 2

// Entry is the latest record under a key.
type Entry struct {
	Key    string          `json:"key"`
	Offset int64           `json:"offset"`
	Body   json.RawMessage `json:"body"`
}

// wrapper is a record's value.
type wrapper struct {
	Version int             `json:"levada"`
	Body    json.RawMessage `json:"body"`
}

// Log follows a control topic, and holds what compaction would leave of it.
type Log struct {
	client    *kafka.Client
	partition record.Partition
	feed      *kafka.Feed
	id        record.TopicID

	mu      sync.Mutex
	entries map[string]Entry
	next    int64
	// snapshotAt is the offset of the last snapshot.
	snapshotAt int64
	err        error
	records    *Membership // takes the cluster's records, once it is set
	noted      []change    // events that wait for the next heartbeat
	// advanced is closed and replaced whenever next moves, and changed whenever entries does.
	advanced, changed chan struct{}
}

// TopicOf names a job's control topic.
func TopicOf(app string) string { return app + "-control" }

// Settings are those of a new control topic.
func Settings() map[string]string {
	return map[string]string{
		"cleanup.policy": "compact", "retention.ms": "-1", "retention.bytes": "-1", "message.timestamp.type": "CreateTime",
		"segment.bytes": "2097152", "delete.retention.ms": "3600000",
		// This outlasts a lease. Otherwise a rival's claim could vanish from before a heartbeat that is still to be read back.
		"min.compaction.lag.ms": "120000",
	}
}

// Open creates the job's control topic if it is missing, and reads it to its end. The topic's own Settings outrank the extra ones.
func Open(ctx context.Context, client *kafka.Client, app string, extra map[string]string) (*Log, error) {
	settings := map[string]string{}
	maps.Copy(settings, extra)
	maps.Copy(settings, Settings())
	for {
		if _, err := client.CreateTopic(ctx, TopicOf(app), 1, settings, graph.OptionalSettings(nil)...); err != nil {
			return nil, err
		}
		if l, err := Find(ctx, client, app); err != nil || l.Exists() {
			return l, err
		}
	}
}

// Find reads the job's control topic to its end. If there is none, the log is empty and must not be written to.
func Find(ctx context.Context, client *kafka.Client, app string) (*Log, error) {
	l := &Log{
		client: client, partition: record.Partition{Topic: TopicOf(app)},
		entries: map[string]Entry{}, advanced: make(chan struct{}), changed: make(chan struct{}),
	}
	topics, err := client.Topics(ctx, l.partition.Topic)
	if err != nil {
		return nil, err
	}
	info, exists := topics[l.partition.Topic]
	if !exists {
		return l, nil
	}
	if err := l.loadSnapshot(ctx); err != nil {
		return nil, err
	}
	l.mu.Lock()
	l.id = info.ID
	l.feed = client.Follow(l.partition, l.next, 1<<20, l.receive)
	l.mu.Unlock()
	if err := l.Sync(ctx); err != nil {
		l.Close()
		return nil, err
	}
	return l, nil
}

// Exists reports whether there was a control topic to read.
func (l *Log) Exists() bool { return l.feed != nil }

// ID tells this job from one of the same name on another Kafka.
func (l *Log) ID() string { return graph.IDText(l.id) }

// Close stops following the topic.
func (l *Log) Close() {
	if l.Exists() {
		l.feed.Stop()
	}
}

func (l *Log) receive(f record.Fetched, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err == nil && f.Next == l.next || l.err != nil {
		return
	}
	changed := false
	for r := range f.Batch.All() {
		var e Entry
		if err == nil {
			e, err = parseEntry(r)
		}
		changed = err != nil || l.apply(e) || changed
	}
	if err != nil {
		l.err = fmt.Errorf("control topic %q: %w", l.partition.Topic, err)
	}
	l.next = f.Next
	if l.feed.Credit(f.Batch.Size()); f.Batch != nil {
		f.Batch.Release()
	}
	close(l.advanced)
	if l.advanced = make(chan struct{}); changed || err != nil {
		close(l.changed)
		l.changed = make(chan struct{})
	}
}

// apply reports whether it changed an entry that is not about membership.
func (l *Log) apply(e Entry) bool {
	switch {
	case strings.HasPrefix(e.Key, snapshotKeys):
		l.snapshotAt = e.Offset
		return false
	case e.Body == nil:
		delete(l.entries, e.Key)
	default:
		l.entries[e.Key] = e
	}
	if l.records != nil && aboutMembership(e.Key) {
		l.records.queue = append(l.records.queue, e)
		return false
	}
	return true
}

// parseEntry gives a deletion a nil body.
func parseEntry(r *record.Record) (Entry, error) {
	e := Entry{Key: string(r.Key), Offset: r.Offset}
	if r.Value == nil {
		return e, nil
	}
	// Nearly all records are heartbeats, of which only the last is ever decoded.
	if body, ok := bytes.CutPrefix(r.Value, []byte(`{"levada":1,"body":{`)); ok && strings.HasPrefix(e.Key, membership.BeatKeys) && bytes.HasSuffix(body, []byte("}}")) {
		e.Body = append([]byte{'{'}, body[:len(body)-1]...)
		return e, nil
	}
	var w wrapper
	if json.Unmarshal(r.Value, &w) != nil || w.Version < 1 || w.Version <= version && w.Body == nil {
		return e, fmt.Errorf("the record at offset %d was not written by Levada; choose an application id of its own for this job", r.Offset)
	}
	if w.Version > version {
		return e, fmt.Errorf("the record at offset %d, of format %d, was %w", r.Offset, w.Version, kv.ErrNewerFormat)
	}
	e.Body = w.Body
	return e, nil
}

// Changed returns a channel that is closed at the next change, and the error that has ended the log, if any.
func (l *Log) Changed() (<-chan struct{}, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.changed, l.err
}

// Sync waits until everything that was written before the call has been read.
func (l *Log) Sync(ctx context.Context) error {
	if !l.Exists() {
		return nil
	}
	spans, err := l.client.Spans(ctx, l.partition)
	if err != nil {
		return err
	}
	return l.await(ctx, spans[l.partition].End)
}

func (l *Log) await(ctx context.Context, offset int64) error {
	for {
		l.mu.Lock()
		next, advanced, err := l.next, l.advanced, l.err
		l.mu.Unlock()
		if err != nil || next >= offset {
			return err
		}
		select {
		case <-advanced:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// Write appends a record for each key, and waits to read them back. A nil body deletes the key.
func (l *Log) Write(ctx context.Context, bodies map[string]any) error {
	var changes []change
	for key, body := range bodies {
		changes = append(changes, change{key, body})
	}
	return l.write(ctx, changes)
}

type change struct {
	key  string
	body any
}

func (l *Log) write(ctx context.Context, changes []change) error {
	if len(changes) == 0 {
		return nil
	}
	var batch record.Batch
	for _, c := range changes {
		r := record.Record{Time: time.Now().UnixMilli(), Key: []byte(c.key)}
		if c.body != nil {
			text, err := json.Marshal(c.body)
			if err != nil {
				return err
			}
			format := 1
			if _, ok := c.body.(Edition); ok {
				format = version
			}
			r.Value = fmt.Appendf(nil, `{"levada":%d,"body":%s}`, format, text)
		}
		batch.Append(&r)
	}
	written, err := l.client.Append(ctx, record.Output{Partition: l.partition, Batch: &batch})
	if err != nil {
		return err
	}
	return l.await(ctx, written[0].Next)
}

// Get decodes the record under a key into body, and reports whether there is one.
func (l *Log) Get(key string, body any) (bool, error) {
	l.mu.Lock()
	e, ok := l.entries[key]
	l.mu.Unlock()
	if !ok {
		return false, nil
	}
	return true, e.Decode(body)
}

// List returns the records whose keys start with prefix, in the order of the log.
func (l *Log) List(prefix string) []Entry {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.list(func(key string) bool { return strings.HasPrefix(key, prefix) })
}

func (l *Log) list(wanted func(key string) bool) []Entry {
	var found []Entry
	for key, e := range l.entries {
		if wanted(key) {
			found = append(found, e)
		}
	}
	slices.SortFunc(found, func(a, b Entry) int { return cmp.Compare(a.Offset, b.Offset) })
	return found
}

// Decode reads the entry's body.
func (e Entry) Decode(body any) error {
	if err := json.Unmarshal(e.Body, body); err != nil {
		return fmt.Errorf("the control record %q at offset %d is malformed: %w", e.Key, e.Offset, err)
	}
	return nil
}

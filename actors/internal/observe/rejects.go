package observe

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/levada-streams/levada/internal/kafka"
	"github.com/levada-streams/levada/internal/model/deadletter"
	"github.com/levada-streams/levada/internal/model/events"
	"github.com/levada-streams/levada/internal/model/record"
)

const (
	// The page gets shownRejects of a topic, and shownBytes of each key and value.
	shownRejects, shownBytes = 20, 512
	// The search for them goes back by searchedOffsets in each partition at most, and ends once it has seen searchedBytes.
	searchedOffsets, searchedBytes = 4096, 16 << 20
)

// rejects are the latest records that a job has set aside in one topic: dead letters, or parked records.
type rejects struct {
	// Topic is empty if the job can have no such records.
	Topic   string   `json:"topic"`
	Records []reject `json:"records"`
	// Older says that the topic has records that were not looked at, or are not listed.
	Older bool   `json:"older"`
	Error string `json:"error"`

	spans map[record.Partition]record.Span // of which Records were read
}

type reject struct {
	Step  string `json:"step"`
	Cause string `json:"cause"`
	// Record is nil if none set the failure off.
	Record *events.Origin `json:"record"`
	Time   int64          `json:"time"`
	Key    *excerpt       `json:"key"`
	Value  *excerpt       `json:"value"`
}

// excerpt is the start of some bytes: as text, or else in base64.
type excerpt struct {
	Text   string `json:"text"`
	Base64 bool   `json:"base64"`
	Size   int    `json:"size"`
	Cut    bool   `json:"cut"`
}

func unseen(r rune) bool { return unicode.IsControl(r) && !unicode.IsSpace(r) }

func excerptOf(b []byte) *excerpt {
	if b == nil {
		return nil
	}
	start := b[:min(len(b), shownBytes)]
	e := &excerpt{Text: strings.ToValidUTF8(string(start), ""), Base64: !utf8.Valid(b) || bytes.ContainsFunc(start, unseen), Size: len(b), Cut: len(start) < len(b)}
	if e.Base64 {
		e.Text = base64.StdEncoding.EncodeToString(start)
	}
	return e
}

// rejectsCache lets one request at a time read the topics, and only when they have changed.
type rejectsCache struct {
	turn                chan struct{}
	deadLetters, parked rejects
}

// rejects returns nil until the node has laid the job out, and once it has ended.
func (n *Node) rejects(ctx context.Context) map[string]rejects {
	c, cache := n.connection.Load(), &n.rejected
	plan, ended := n.Registry.Plan()
	if c == nil || plan == nil || ended != nil {
		return nil
	}
	select {
	case cache.turn <- struct{}{}:
		defer func() { <-cache.turn }()
	case <-ctx.Done():
		return nil
	}
	cache.deadLetters.update(ctx, c.client, plan.Job(), plan.Graph.DeadLetters)
	if plan.Graph.Parks() {
		cache.parked.update(ctx, c.client, plan.Job(), plan.Late)
	}
	if cache.deadLetters.Error+cache.parked.Error != "" && n.Registry.Leaving() { // it may have closed its client meanwhile
		return nil
	}
	return map[string]rejects{"dead_letters": cache.deadLetters, "parked": cache.parked}
}

func (r *rejects) update(ctx context.Context, client *kafka.Client, app, topic string) {
	if topic == "" {
		return
	}
	spans, err := spansOf(ctx, client, topic)
	if err == nil && r.spans != nil && maps.Equal(spans, r.spans) {
		return
	}
	if *r = (rejects{Topic: topic}); err == nil {
		err = r.read(ctx, client, app, spans)
	}
	if err != nil {
		r.Error = err.Error()
	} else {
		r.spans = spans
	}
}

// spansOf gives a topic that does not exist no partitions.
func spansOf(ctx context.Context, client *kafka.Client, topic string) (map[record.Partition]record.Span, error) {
	topics, err := client.Topics(ctx, topic)
	if err != nil || topics[topic].Partitions == 0 {
		return map[record.Partition]record.Span{}, err
	}
	return client.Spans(ctx, kafka.PartitionsOf(topic, topics[topic].Partitions)...)
}

// read lists the newest first. Nothing orders the records of different partitions, so those take turns.
func (r *rejects) read(ctx context.Context, client *kafka.Client, app string, spans map[record.Partition]record.Span) error {
	var lists [][]reject
	budget := searchedBytes
	for _, p := range kafka.PartitionsOf(r.Topic, len(spans)) {
		var found []reject
		span := spans[p]
		to, first := span.Stable, max(span.Start, span.Stable-searchedOffsets)
		for size := int64(8); to > first && len(found) < shownRejects && budget > 0; size *= 4 {
			from := max(to-size, first)
			some, err := readRejects(ctx, client, app, p, from, to, &budget)
			if errors.Is(err, errSearchedEnough) {
				break
			} else if err != nil {
				return fmt.Errorf("%v cannot be read: %w", p, err)
			}
			found, to = append(found, some...), from
		}
		lists, r.Older = append(lists, found), r.Older || to > span.Start
	}
	for i := range shownRejects + 1 {
		for _, list := range lists {
			if i < len(list) {
				r.Records = append(r.Records, list[i])
			}
		}
	}
	if len(r.Records) > shownRejects {
		r.Records, r.Older = slices.Clone(r.Records[:shownRejects]), true
	}
	return nil
}

var errSearchedEnough = errors.New("enough has been searched")

// readRejects returns a job's committed records between two offsets, newest first. Other jobs may share the topic.
func readRejects(ctx context.Context, client *kafka.Client, app string, p record.Partition, from, to int64, budget *int) (found []reject, _ error) {
	err := client.Read(ctx, p, from, to, func(r *record.Record) error {
		if *budget -= r.Size(); *budget < 0 {
			return errSearchedEnough
		}
		if l, err := deadletter.Parse(r); err == nil && l.App == app {
			one := reject{Step: deadletter.Clip(l.Step), Cause: deadletter.Clip(l.Cause), Time: l.Input.Time, Key: excerptOf(r.Key), Value: excerptOf(r.Value)}
			if l.At.Topic != "" {
				one.Record = &events.Origin{Topic: deadletter.Clip(l.At.Topic), Partition: l.At.Index, Offset: l.Input.Offset}
			}
			found = append(latest(found, shownRejects), one)
		}
		return nil
	})
	slices.Reverse(found)
	return found, err
}

package devbroker_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/levada-streams/levada/changelog"
	"github.com/levada-streams/levada/devbroker"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/testing/rig"
	"github.com/levada-streams/levada/streams"
)

var words = streams.Topic[string, string]{Name: "words"}

func read[V any](t *testing.T, b *devbroker.Broker, from streams.Topic[string, V], n int) (lines []string) {
	t.Helper()
	records, err := devbroker.Read(t.Context(), b, from, n)
	rig.Must(t, err)
	for _, r := range records {
		lines = append(lines, fmt.Sprintf("%s=%v", r.Key, r.Value))
	}
	return lines
}

func TestRecordsArePlacedAsJavaPlacesThem(t *testing.T) {
	b, ctx := start(t, devbroker.Options{Brokers: 2}), t.Context()
	rig.Must(t, b.CreateTopic(ctx, words.Name, 12))
	for _, key := range []string{"foobar", "abc", "21"} { // partitions 6, 3 and 0
		rig.Must(t, devbroker.Send(ctx, b, words, key, "a"))
	}
	last := words
	last.Partition = func(_ string, _ streams.Maybe[string], n int) int { return n - 1 }
	rig.Must(t, devbroker.Send(ctx, b, last, "21", "b"))
	rig.Equal(t, read(t, b, words, 0), []string{"21=a", "abc=a", "foobar=a", "21=b"})
	rig.Equal(t, rig.New(t, b.Addrs()).Values(record.Partition{Topic: words.Name, Index: 11}), []string{"b"})
}

func TestTimesHeadersAndTombstonesComeBack(t *testing.T) {
	b, ctx := start(t, devbroker.Options{}), t.Context()
	sent := streams.Record[string, string]{Key: "k", Time: time.UnixMilli(7).UTC(), Headers: []streams.Header{{Key: "h", Value: []byte("1")}}}
	rig.Must(t, errors.Join(devbroker.SendRecord(ctx, b, words, sent), devbroker.Delete(ctx, b, words, "k")))
	got, err := devbroker.Read(ctx, b, words, 1)
	rig.Must(t, err)
	rig.Equal(t, got, []streams.Record[string, string]{sent})
	rig.Equal(t, read(t, b, streams.Topic[string, streams.Maybe[string]]{Name: words.Name}, 2), []string{"k={ true}", "k={ false}"})
}

func TestReadWaitsForACommit(t *testing.T) {
	b := start(t, devbroker.Options{})
	rig.Equal(t, len(read(t, b, words, 0)), 0)
	k, done := rig.New(t, b.Addrs()), make(chan error)
	go func() {
		err := b.CreateTopic(k.Ctx, words.Name, 1)
		producer, errFence := changelog.Fence(k.Ctx, k.Client, "writer", "writer")
		if err = errors.Join(err, errFence); err == nil {
			_, err = producer.Commit(k.Ctx, record.Transaction{Outputs: []record.Output{rig.Output(record.Partition{Topic: words.Name}, "a", "b")}})
		}
		done <- err
	}()
	records, err := devbroker.Read(k.Ctx, b, words, 1)
	rig.Must(t, errors.Join(err, <-done))
	rig.Equal(t, len(records), 2)
}

func TestMistakesWithRecordsAreExplained(t *testing.T) {
	b, ctx := start(t, devbroker.Options{}), t.Context()
	rig.Must(t, devbroker.Send(ctx, b, words, "k", "text"))
	astray := words
	astray.Partition = func(string, streams.Maybe[string], int) int { return 1 }
	ended, cancel := context.WithCancel(ctx)
	cancel()
	_, undecodable := devbroker.Read(ctx, b, streams.Topic[string, int64]{Name: words.Name}, 1)
	_, tooFew := devbroker.Read(ended, b, words, 2)
	for want, err := range map[string]error{
		"its number of partitions is 1": b.CreateTopic(ctx, words.Name, 2),
		"cannot have 0 partitions":      b.CreateTopic(ctx, "none", 0),
		"chose 1, of 1":                 devbroker.Send(ctx, b, astray, "k", ""),
		"before 1970":                   devbroker.SendRecord(ctx, b, words, streams.Record[string, string]{Time: time.UnixMilli(-5)}),
		"decoding as long":              undecodable,
		"after 0 of 2 records":          tooFew,
	} {
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	rig.Must(t, b.Close())
	if devbroker.Send(ctx, b, words, "k", "") == nil {
		t.Error("a closed broker took a record")
	}
}

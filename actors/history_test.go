package actors_test

import (
	"context"
	"encoding/binary"
	"errors"
	"net"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/levada-streams/levada/actors"
	"github.com/levada-streams/levada/changelog"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/model/step"
	"github.com/levada-streams/levada/internal/testing/kafkatest"
	"github.com/levada-streams/levada/internal/testing/rig"
	"github.com/levada-streams/levada/partitions/cut"
	"github.com/levada-streams/levada/streams"
)

func skipLostHistory(c *actors.Config) { c.SkipLostHistory = true }

func (j *job) cut(p record.Partition, before int64) {
	j.t.Helper()
	rig.Must(j.t, j.Purge(j.Ctx, map[record.Partition]int64{p: before}))
}

func (j *job) create(topic string, settings map[string]string) record.Partition {
	j.t.Helper()
	_, err := j.CreateTopic(j.Ctx, topic, 1, settings)
	rig.Must(j.t, err)
	return record.Partition{Topic: topic}
}

// refuses expects the same refusal from Check and from Run.
func (j *job) refuses(top *streams.Topology, parts ...string) {
	j.t.Helper()
	_, err := j.app(top).Check(j.Ctx)
	wantError(j.t, err, parts...)
	wantError(j.t, j.start(top, inFolder(j.t.TempDir())).wait(), parts...)
}

func TestAChangelogThatWasCutEndsTheRunUntilTheUserGoesOn(t *testing.T) {
	t.Parallel()
	j := newJob(t, 1)
	top, _ := j.counting()
	top.Configure("n", streams.StoreOptions{TopicSettings: map[string]string{"cleanup.policy": "compact,delete"}})
	j.send("lost=1")
	j.finish(top, removeState)
	j.send("kept=1")
	j.finish(top, removeState)
	j.cut(j.changelog(0), 4) // a run writes a probe and then its row, each with a marker
	j.refuses(top, "offsets 0 to 3 of "+j.changelog(0).String(), "SkipLostHistory")

	j.finish(top, removeState, skipLostHistory)
	j.send("lost=2", "kept=2")
	j.finish(top, removeState)
	rig.Equal(t, j.output(), map[string][]int64{"lost": {1, 1}, "kept": {1, 2}})

	j.cut(j.changelog(0), 8)
	j.refuses(top, "offsets 4 to 7 of "+j.changelog(0).String())
}

func TestTheJobsOwnPurgesAreNoLoss(t *testing.T) {
	t.Parallel()
	j := newJob(t, 1)
	top := streams.NewTopology()
	streams.CountWindows(streams.ReadStream(top, j.in), "n", streams.Tumbling(time.Second))
	for range 3 {
		j.send("k=1", "k=1", "k=1") // one alone would not be believed
		j.sent += (100 * time.Hour).Milliseconds()
		j.finish(top, removeState)
	}
	if span := j.Span(j.changelog(0)); span.Start == 0 {
		t.Fatalf("nothing was purged: %+v", span)
	}
	j.finish(top, removeState)
	j.cut(j.changelog(0), j.Span(j.changelog(0)).End)
	j.refuses(top, "were deleted")
}

func TestInputThatIsDeletedUnderARunningTaskEndsTheRun(t *testing.T) {
	t.Parallel()
	j := newJob(t, 1)
	top, counts := j.counting()
	n := j.start(top)
	j.send("k0=1")
	await(j, n, counts, "k0", 1)
	abort := j.leaveOpen(j.input[0]) // which keeps the task from reading on
	j.send(repeat(1, 3)...)
	j.cut(j.input[0], 4)
	abort()
	wantError(t, n.wait(), "offsets 1 to 3 of "+j.in.Name, "skip_lost")
}

// interloper acts once, after a client has read its committed offsets and before it asks where the logs start.
type interloper struct {
	fetched atomic.Bool
	act     func()
}

func (i *interloper) Dial(network, addr string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(context.Background(), network, addr)
	return interlopedConn{conn, i}, err
}

type interlopedConn struct {
	net.Conn
	*interloper
}

func (c interlopedConn) Write(request []byte) (int, error) {
	if key := kmsg.Key(binary.BigEndian.Uint16(request[4:])); key == kmsg.OffsetFetch {
		c.fetched.Store(true)
	} else if key == kmsg.ListOffsets && c.fetched.Load() {
		c.act()
	}
	return c.Conn.Write(request)
}

func TestInputThatARivalHasJustCommittedAndPurgedIsNoLoss(t *testing.T) {
	t.Parallel()
	j := newJob(t, 1)
	top, _ := j.counting()
	j.send("a=1")
	j.finish(top)
	j.send("rivals=1", "a=2")
	zombie := &interloper{act: sync.OnceFunc(func() {
		producer, err := changelog.Fence(j.Ctx, j.Client, j.config.ID+"-zombie", j.config.ID)
		if err == nil {
			offsets := map[record.Partition]record.Offset{j.input[0]: {Next: 2, Metadata: step.Metadata{}.Encode()}}
			_, err = producer.Commit(j.Ctx, record.Transaction{Offsets: offsets})
		}
		if err := errors.Join(err, j.Purge(j.Ctx, map[record.Partition]int64{j.input[0]: 2})); err != nil {
			t.Error(err)
		}
	})}
	j.finish(top, func(c *actors.Config) {
		c.Sarama = func(c *sarama.Config) { c.Net.Proxy.Enable, c.Net.Proxy.Dialer = true, zombie }
	})
	j.wantOutput(map[string][]int64{"a": {1, 2}})
}

func TestADeletedControlTopicEndsTheRunAndIsNotTakenForANewJob(t *testing.T) {
	t.Parallel()
	j := newJob(t, 1)
	top, counts := j.counting()
	n := j.start(top, func(c *actors.Config) { c.CloseTimeout = 100 * time.Millisecond })
	j.send("k0=1")
	await(j, n, counts, "k0", 1)
	rig.Must(t, j.DeleteTopics(j.Ctx, j.config.ID+"-control"))
	wantError(t, n.wait(), j.config.ID+"-control")
	j.refuses(top, "no memory of", "control topic was deleted")
	rig.Must(t, j.DeleteTopics(j.Ctx, j.changelog(0).Topic))
	j.refuses(top, "no longer has its manifest", "under another app name")
}

func TestRefusesSettingsUnderWhichKafkaWouldLoseRecords(t *testing.T) {
	t.Parallel()
	j := newJob(t, 1)
	j.create(j.changelog(0).Topic, map[string]string{"cleanup.policy": "compact,delete", "retention.ms": "60000"})
	j.create(j.config.ID+"-r-repartition", map[string]string{"cleanup.policy": "compact", "message.timestamp.type": "LogAppendTime"})
	j.refuses(j.shuffling(), "retention.ms=60000", "set it to -1", "cleanup.policy=compact", "LogAppendTime")
}

// B deletes a key while A is away for longer than the changelog keeps deletions.
func TestANodeThatMayHaveMissedADeletionRebuilds(t *testing.T) {
	t.Parallel()
	j := newJob(t, 1)
	top := streams.NewTopology()
	table := streams.ReadTable(top, "n", j.in)
	top.Configure("n", streams.StoreOptions{TopicSettings: map[string]string{"delete.retention.ms": "1", "cleanup.policy": "compact,delete"}})
	j.send("x=1", "y=1")
	j.finish(top)
	before := j.Span(j.changelog(0)).End

	var deletion record.Batch
	deletion.Append(&record.Record{Time: 10, Key: []byte("x")})
	_, err := j.Append(j.Ctx, record.Output{Partition: j.input[0], Batch: &deletion})
	rig.Must(t, err)
	j.finish(top, inFolder(t.TempDir()))
	if j.Span(j.changelog(0)).End == before {
		t.Fatal("the deletion was not logged")
	}

	a := j.start(top)
	await(j, a, table, "y", "1")
	if _, found, err := streams.Query(a, table).Get(j.Ctx, "x"); found || err != nil {
		t.Errorf("the deleted key: found %v, error %v", found, err)
	}
	if restored := a.Counters()["restored"]; restored < 2 {
		t.Errorf("it replayed %d records, and so trusted its disk", restored)
	}
}

func TestKeepsItsFolderButNotItsStateOnAnotherBroker(t *testing.T) {
	t.Parallel()
	old := newJobOn(t, kafkatest.Cluster(t, 1).Addrs(), 1)
	top, _ := old.counting()
	old.send("old=1")
	old.finish(top)
	_, err := os.Stat(filepath.Join(old.config.Dir, old.config.ID, "n-0.db"))
	rig.Must(t, err)

	j := newJob(t, 1)
	j.config.ID = old.config.ID
	top, counts := j.counting()
	j.send(repeat(20, 1)...) // so that the new changelog is longer than the old checkpoint
	j.finish(top)
	n := j.start(top, inFolder(old.config.Dir))
	await(j, n, counts, "k0", 1)
	if _, found, err := streams.Query(n, counts).Get(j.Ctx, "old"); found || err != nil {
		t.Errorf("the old key: found %v, error %v", found, err)
	}
}

// The count of accepted losses is what keeps a file from before one from being trusted. It is with the offset of the task's first input.
func TestARebuildKeepsTheAcceptedLossesOfAStoreThatItLeavesAlone(t *testing.T) {
	t.Parallel()
	j := newJob(t, 1)
	first := j.create(j.config.ID+"-first", nil)
	top := streams.NewTopology()
	table, in := streams.ReadTable(top, "table", streams.Topic[string, string]{Name: first.Topic}), streams.ReadStream(top, j.in)
	streams.Count(in, "n").To(j.out)
	streams.Count(streams.Join(in, table, "join", streams.Left(func(v string, _ streams.Maybe[string]) (string, error) { return v, nil })), "joined")
	inputs := []record.Partition{first, j.input[0]}
	committed := func() cut.Offsets {
		encoded, err := j.Committed(j.Ctx, j.config.ID, inputs...)
		rig.Must(t, err)
		offsets, err := cut.ParseOffsets(encoded)
		rig.Must(t, err)
		return offsets
	}
	losses := func() (sum int) {
		for _, offset := range committed() {
			for _, reach := range offset.Logs {
				sum += reach.Losses
			}
		}
		return sum
	}
	j.send("k=1")
	j.finish(top)

	offsets := committed()
	for _, offset := range offsets {
		for name := range offset.Logs {
			offset.Logs[name] = step.Reach{End: 1000}
		}
	}
	producer, err := changelog.Fence(j.Ctx, j.Client, j.config.ID+"-loss", j.config.ID)
	rig.Must(t, err)
	_, err = producer.Commit(j.Ctx, record.Transaction{Offsets: offsets.Encoded()})
	rig.Must(t, err)
	j.finish(top, skipLostHistory)
	rig.Equal(t, losses(), 3)

	j.finish(top, rebuilding("table"))
	rig.Equal(t, losses(), 1)
	j.send("k=2")
	j.finish(top)
	j.wantOutput(map[string][]int64{"k": {1, 2}})
}

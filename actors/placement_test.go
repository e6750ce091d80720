package actors_test

import (
	"hash/crc32"
	"hash/fnv"
	"testing"

	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/testing/rig"
	"github.com/levada-streams/levada/streams"
)

func TestKeysPlacedByAnotherHashAreCountedAndFound(t *testing.T) {
	t.Parallel()
	j := newJob(t, 3)
	top, counts := j.counting()
	j.sendBy(func(key []byte) int32 {
		h := fnv.New32a()
		h.Write(key)
		return int32(h.Sum32() % 3)
	}, repeat(20, 2)...)
	j.sendBy(func(key []byte) int32 { return int32(crc32.ChecksumIEEE(key) % 3) }, repeat(20, 2)...)

	n := j.start(top)
	for key := range counted(20, 1) {
		await(j, n, counts, key, 4)
	}
	rig.Equal(t, n.Counters()["forwarded"], 80)
	rig.Equal(t, j.output(), counted(20, 4))
}

func TestSwitchesToForwardingAtTheFirstMisplacedKey(t *testing.T) {
	t.Parallel()
	j := newJob(t, 3)
	top, counts := j.counting()
	n := j.start(top)
	j.send(repeat(20, 2)...)
	for key := range counted(20, 1) {
		await(j, n, counts, key, 2)
	}
	rig.Equal(t, n.Counters()["forwarded"], 0)

	j.sendBy(func([]byte) int32 { return 1 }, repeat(20, 2)...)
	j.send(repeat(20, 1)...)
	for key := range counted(20, 1) {
		await(j, n, counts, key, 5)
	}
	rig.Must(t, n.stop())
	j.send(repeat(20, 1)...)
	j.finish(top)
	rig.Equal(t, j.output(), counted(20, 6))
}

func TestPicksUpNewPartitionsWhileRunning(t *testing.T) {
	t.Parallel()
	j := newJob(t, 2)
	top, counts := j.counting()
	n := j.start(top)
	j.send(repeat(20, 1)...)
	await(j, n, counts, "k0", 1)

	rig.Must(t, j.AddPartitions(j.Ctx, j.in.Name, 3))
	j.sendBy(func([]byte) int32 { return 2 }, repeat(20, 1)...) // so that no task meets a misplaced key
	for key := range counted(20, 1) {
		await(j, n, counts, key, 2)
	}
	j.sendBy(func(key []byte) int32 { return record.Place(key, 3) }, repeat(20, 1)...)
	for key := range counted(20, 1) {
		await(j, n, counts, key, 3)
	}
	rig.Equal(t, j.output(), counted(20, 3))
}

func TestStopsWhenItsInputIsDeletedAndMadeAgain(t *testing.T) {
	t.Parallel()
	j := newJob(t, 2)
	top, counts := j.counting()
	n := j.start(top)
	j.send("k=1")
	await(j, n, counts, "k", 1)

	remake := func(partitions int) {
		rig.Must(t, j.DeleteTopics(j.Ctx, j.in.Name))
		_, err := j.CreateTopic(j.Ctx, j.in.Name, partitions, nil)
		rig.Must(t, err)
	}
	remake(2)
	wantError(t, n.wait(), j.in.Name, "deleted", "under another app name")
	remake(1)
	wantError(t, j.start(top).wait(), "has 1 partitions, but the job has read 2", "under another app name")
}

func TestStopsWhenUnreadInputIsGone(t *testing.T) {
	t.Parallel()
	j := newJob(t, 1)
	top, _ := j.counting()
	j.send("k0=1")
	j.finish(top)
	j.send(repeat(1, 4)...)
	rig.Must(t, j.Purge(j.Ctx, map[record.Partition]int64{j.input[0]: 3}))
	wantError(t, j.start(top).wait(), "offsets 1 to 2 of "+j.in.Name)

	j.in.Read.SkipLost = true
	top, _ = j.counting()
	j.finish(top)
	rig.Equal(t, j.output(), counted(1, 3))
}

func TestStopsAtATopicThatItOnceForwardedAndHasForgotten(t *testing.T) {
	t.Parallel()
	j := newJob(t, 2)
	top, _ := j.counting()
	j.finish(top)
	j.sendBy(func([]byte) int32 { return 1 }, repeat(8, 1)...)
	j.finish(top)

	// The manifest forgets the topic, but its offsets still say that it was handed over.
	reading := func(topic streams.Topic[string, string]) *streams.Topology {
		top := streams.NewTopology()
		top.Retire("n")
		top.Keep(j.config.ID)
		streams.ReadStream(top, topic).To(streams.Topic[string, string]{Name: j.config.ID + "-copy"})
		return top
	}
	j.finish(reading(streams.Topic[string, string]{Name: j.Topic(1)[0].Topic}))
	wantError(t, j.start(reading(j.in)).wait(), j.in.Name+"-forward", "no memory of")
}

func TestAStageThatHasLostItsStoreStillReadsNewPartitions(t *testing.T) {
	t.Parallel()
	j := newJob(t, 2)
	narrow := streams.Topic[string, string]{Name: j.Topic(1)[0].Topic} // which is forwarded
	top := streams.NewTopology()
	streams.Count(streams.ReadMerged(top, j.in, narrow), "n")
	j.finish(top)

	rig.Must(t, j.AddPartitions(j.Ctx, j.in.Name, 3))
	j.sendBy(func([]byte) int32 { return 2 }, "k0=1")
	top = streams.NewTopology()
	top.Retire("n")
	streams.ReadMerged(top, j.in, narrow).To(streams.Topic[string, string]{Name: j.out.Name})
	j.finish(top)
	var copied []string
	for i := range int32(2) {
		copied = append(copied, j.Values(record.Partition{Topic: j.out.Name, Index: i})...)
	}
	rig.Equal(t, copied, []string{"1"})
}

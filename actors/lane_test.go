package actors_test

import (
	"errors"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/levada-streams/levada/actors"
	"github.com/levada-streams/levada/changelog"
	"github.com/levada-streams/levada/internal/kafka/control"
	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/model/step"
	"github.com/levada-streams/levada/internal/testing/kafkatest"
	"github.com/levada-streams/levada/internal/testing/rig"
	"github.com/levada-streams/levada/streams"
)

func (j *job) fence(id string) *changelog.Producer {
	producer, err := changelog.Fence(j.Ctx, j.Client, id, j.config.ID)
	rig.Must(j.t, err)
	return producer
}

func (j *job) withControl(use func(*control.Log)) {
	log, err := control.Find(j.Ctx, j.Client, j.config.ID)
	rig.Must(j.t, err)
	defer log.Close()
	use(log)
}

func (j *job) fenceLanes() {
	j.withControl(func(log *control.Log) {
		for _, lane := range log.Lanes() {
			j.fence(graph.LaneID(j.config.ID, lane))
		}
	})
}

// lanes counts the inputs whose offsets name each lane, or none.
func (j *job) lanes() map[string]int {
	offsets, err := j.LastCommitted(j.Ctx, j.config.ID, j.input...)
	rig.Must(j.t, err)
	lanes := map[string]int{}
	for _, offset := range offsets {
		lanes[step.LaneIn(offset.Metadata)]++
	}
	return lanes
}

// joinLane feeds a node until all of its tasks are in one lane, and returns how often each of 64 keys has come.
func (j *job) joinLane(n *node, counts streams.Table[string, int64]) (times int) {
	kafkatest.Wait(j.t, "the tasks to join a lane", func() bool {
		j.send(repeat(64, 1)...)
		times++
		for key := range counted(64, 1) {
			await(j, n, counts, key, int64(times))
		}
		lanes := j.lanes()
		return len(lanes) == 1 && lanes[""] == 0
	})
	return times
}

func TestTasksShareTransactionsAndLeaveTheirLaneAsTheyClose(t *testing.T) {
	t.Parallel()
	j, wire := newJob(t, 8), rig.NewWire()
	top, counts := j.counting()
	n := j.start(top, func(c *actors.Config) { c.Sarama, c.CommitInterval = wire.Hook, 200*time.Millisecond })
	times := j.joinLane(n, counts)
	transactions, commits := wire.Sent(kmsg.EndTxn), n.Counters()["commits"]
	kafkatest.Wait(t, "many commits", func() bool {
		j.send(repeat(64, 1)...)
		times++
		return n.Counters()["commits"] > commits+80
	})
	if transactions = wire.Sent(kmsg.EndTxn) - transactions; transactions > 40 {
		t.Errorf("80 commits of 8 tasks took %d transactions", transactions)
	}
	rig.Must(t, n.stop())
	rig.Equal(t, j.lanes(), map[string]int{"": 8})
	j.finish(top)
	rig.Equal(t, j.output(), counted(64, times))
}

func TestAFencedLaneRestartsNoTask(t *testing.T) {
	t.Parallel()
	j := newJob(t, 4)
	top, counts := j.counting()
	n := j.start(top)
	times := j.joinLane(n, counts)
	j.fenceLanes()
	j.send(repeat(64, 1)...)
	for key := range counted(64, 1) {
		await(j, n, counts, key, int64(times+1))
	}
	for _, task := range n.Tasks() {
		rig.Equal(t, task.Restarts, 0)
	}
	rig.Equal(t, j.output(), counted(64, times+1))
}

func TestAFrozenNodesLaneCommitsNothingAfterATakeover(t *testing.T) {
	t.Parallel()
	for name, metadata := range map[string]string{"named": step.WithLane(step.Metadata{}.Encode(), "frozen"), "set by hand": ""} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			j := newJob(t, 1)
			top, _ := j.counting()
			j.send("k0=1")
			j.finish(top)
			frozen := j.fence(graph.LaneID(j.config.ID, "frozen"))
			if metadata == "" {
				j.withControl(func(log *control.Log) { rig.Must(t, log.RecordLane(j.Ctx, "frozen")) })
			}
			_, err := frozen.Commit(j.Ctx, record.Transaction{Offsets: map[record.Partition]record.Offset{j.input[0]: {Next: 1, Metadata: metadata}}})
			rig.Must(t, err)

			j.send("k0=2")
			j.finish(top)
			_, err = frozen.Commit(j.Ctx, record.Transaction{Outputs: []record.Output{rig.Output(j.changelog(0), "late")}})
			if !errors.Is(err, changelog.ErrFenced) {
				t.Errorf("the lane's commit gives %v", err)
			}
			rig.Equal(t, j.output(), counted(1, 2))
		})
	}
}

func TestAPartitionThatTakesNoWritesHoldsUpOnlyItsTask(t *testing.T) {
	t.Parallel()
	cluster := rig.Fake(t, 1)
	j := newJobOn(t, cluster.ListenAddrs(), 2)
	top, counts := j.counting()
	n := j.start(top)
	times := j.joinLane(n, counts)

	var mended atomic.Bool
	cluster.ControlKey(int16(kmsg.Produce), func(r kmsg.Request) (kmsg.Response, error, bool) {
		cluster.KeepControl()
		response, stuck := r.ResponseKind().(*kmsg.ProduceResponse), false
		for _, topic := range r.(*kmsg.ProduceRequest).Topics {
			refusals := kmsg.ProduceResponseTopic{Topic: topic.Topic}
			for _, p := range topic.Partitions {
				stuck = stuck || record.Partition{Topic: topic.Topic, Index: p.Partition} == j.changelog(0)
				refusals.Partitions = append(refusals.Partitions,
					kmsg.ProduceResponseTopicPartition{Partition: p.Partition, ErrorCode: kerr.NotEnoughReplicas.Code})
			}
			response.Topics = append(response.Topics, refusals)
		}
		return response, nil, stuck && !mended.Load()
	})
	for round := 1; round <= 3; round++ {
		j.send(repeat(64, 1)...)
		for key := range counted(64, 1) {
			if record.Place([]byte(key), 2) == 1 {
				await(j, n, counts, key, int64(times+round))
			}
		}
	}
	mended.Store(true)
	for key := range counted(64, 1) {
		await(j, n, counts, key, int64(times+3))
	}
	rig.Equal(t, j.output(), counted(64, times+3))
}

func TestAQuietJobMakesNoSurveys(t *testing.T) {
	t.Parallel()
	j, wire := newJob(t, 4), rig.NewWire()
	top := streams.NewTopology()
	byValue := streams.KeyBy(streams.ReadStream(top, j.in), func(_, value string) string { return value })
	streams.CountWindows(byValue, "n", streams.Tumbling(time.Hour))
	j.send(repeat(8, 1)...)
	j.start(top, func(c *actors.Config) { c.Sarama = wire.Hook })
	surveys, beats := 0, 0
	kafkatest.Wait(t, "four heartbeats with no request for offsets", func() bool {
		if sent := wire.Sent(kmsg.ListOffsets) + wire.Sent(kmsg.OffsetFetch); sent != surveys || wire.Sent(kmsg.EndTxn) == 0 {
			surveys, beats = sent, wire.Sent(kmsg.Produce)
		}
		return wire.Sent(kmsg.Produce) >= beats+4
	})
}

func TestEachCompressionReachesTheBroker(t *testing.T) {
	t.Parallel()
	for code, name := range []string{"", "gzip", "snappy", "lz4", "zstd"} {
		t.Run(strconv.Quote(name), func(t *testing.T) {
			t.Parallel()
			j := newJob(t, 1)
			j.config.Compression = name
			top, _ := j.counting()
			for range 2 { // The second run restores from the changelog.
				j.send(repeat(3, 100)...)
				j.finish(top, removeState)
			}
			rig.Equal(t, j.output(), counted(3, 200))
			consumer, err := kgo.NewClient(kgo.SeedBrokers(j.config.Brokers...), kgo.ConsumeTopics(j.out.Name))
			rig.Must(t, err)
			defer consumer.Close()
			rig.Equal(t, int(consumer.PollFetches(j.Ctx).Records()[0].Attrs.CompressionType()), code)
		})
	}
	top, _ := newJob(t, 1).counting()
	_, err := actors.New(top, actors.Config{ID: "a", Dir: "b", Brokers: []string{"c:1"}, Compression: "zip"})
	wantError(t, err, `"zip" is no compression`, "zstd")
}

package actors_test

import (
	"testing"

	"github.com/IBM/sarama"

	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/testing/kafkatest"
	"github.com/levada-streams/levada/internal/testing/rig"
	"github.com/levada-streams/levada/streams"
)

func TestCarriesOnWithoutOneBrokerOfThree(t *testing.T) {
	t.Parallel()
	cluster := kafkatest.Cluster(t, 3)
	j := newJobOn(t, cluster.Addrs(), 3)
	top, counts := j.counting()
	n := j.start(top, removeState)
	j.send(repeat(12, 1)...)
	await(j, n, counts, "k0", 1)

	j.send(repeat(12, 50)...)
	cluster.Stop(0)
	j.send(repeat(12, 50)...)
	for key := range counted(12, 1) {
		await(j, n, counts, key, 101)
	}
	rig.Must(t, n.stop())

	j.send(repeat(12, 1)...)
	j.finish(top) // from the changelogs, with the broker still away
	rig.Equal(t, j.output(), counted(12, 102))
}

func TestRestoresFromALogWhoseLastBatchTheCleanerHasEmptied(t *testing.T) {
	if !kafkatest.Real() {
		t.Skip("only Apache Kafka's cleaner leaves empty batches")
	}
	t.Parallel()
	j := newJob(t, 1)
	top, _ := j.counting()
	// With a segment for each batch, only the last marker is out of the cleaner's reach.
	top.Configure("n", streams.StoreOptions{TopicSettings: map[string]string{"segment.ms": "1", "min.cleanable.dirty.ratio": "0"}})
	for _, n := range []int{1, 2} { // the second run's records replace the first's, and that is no loss of history
		j.send(repeat(2, n)...)
		j.finish(top, removeState)
	}

	aborted := j.Span(j.changelog(0)).End
	j.leaveOpen(j.changelog(0))()
	client, err := sarama.NewClient(j.config.Brokers, sarama.NewConfig())
	rig.Must(t, err)
	defer client.Close()
	kafkatest.Wait(t, "the cleaner", func() bool {
		return !holdsRecordAt(t, client, j.changelog(0), 0) && !holdsRecordAt(t, client, j.changelog(0), aborted)
	})

	j.send(repeat(2, 1)...)
	j.finish(top)
	rig.Equal(t, j.output(), counted(2, 4))
}

// holdsRecordAt reports whether the log has a record at an offset, committed or not.
func holdsRecordAt(t *testing.T, client sarama.Client, p record.Partition, offset int64) bool {
	leader, err := client.Leader(p.Topic, p.Index)
	rig.Must(t, err)
	request := &sarama.FetchRequest{Version: 4, MaxBytes: 1 << 20}
	request.AddBlock(p.Topic, p.Index, offset, 1<<20, -1)
	response, err := leader.Fetch(request)
	rig.Must(t, err)
	block := response.GetBlock(p.Topic, p.Index)
	rig.Equal(t, block.Err, sarama.ErrNoError)
	for _, set := range block.RecordsSet {
		if set.RecordBatch.FirstOffset == offset && len(set.RecordBatch.Records) > 0 {
			return true
		}
	}
	return false
}

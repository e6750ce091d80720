package kafka_test

import (
	"encoding/binary"
	"hash/crc32"
	"slices"
	"testing"
	"time"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/levada-streams/levada/internal/kafka"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/testing/kafkatest"
	"github.com/levada-streams/levada/internal/testing/rig"
)

// transactor leaves transactions open or aborts them, which the product's own producer never does on purpose.
type transactor struct {
	t        *testing.T
	c        *rig.Rig
	identity kafka.Identity
	writer   *kafka.Writer
}

func newTransactor(t *testing.T, c *rig.Rig) *transactor {
	x := &transactor{t: t, c: c, identity: kafka.Identity{TransactionalID: new(kafkatest.Name(t))}}
	x.ask(func(b *sarama.Broker) error {
		response, err := b.InitProducerID(&sarama.InitProducerIDRequest{
			Version: 1, TransactionalID: x.identity.TransactionalID, TransactionTimeout: time.Minute,
		})
		if err != nil {
			return err
		}
		x.identity.ID, x.identity.Epoch = response.ProducerID, response.ProducerEpoch
		return kafka.Refusal(response.Err)
	})
	x.writer = c.NewWriter(x.identity)
	return x
}

func (x *transactor) ask(exchange func(*sarama.Broker) error) {
	x.t.Helper()
	to := kafka.Coordinator{Type: sarama.CoordinatorTransaction, Key: *x.identity.TransactionalID}
	rig.Must(x.t, x.c.Coordinate(x.c.Ctx, "transact", to, kafka.Once, exchange))
}

func (x *transactor) write(p record.Partition, values ...string) {
	x.t.Helper()
	x.ask(func(b *sarama.Broker) error {
		response, err := b.AddPartitionsToTxn(&sarama.AddPartitionsToTxnRequest{
			Version: 2, TransactionalID: *x.identity.TransactionalID, ProducerID: x.identity.ID, ProducerEpoch: x.identity.Epoch,
			TopicPartitions: map[string][]int32{p.Topic: {p.Index}},
		})
		if err != nil {
			return err
		}
		return kafka.Refusal(response.Errors[p.Topic][0].Err)
	})
	_, err := x.writer.Write(x.c.Ctx, []record.Output{rig.Output(p, values...)})
	rig.Must(x.t, err)
}

func (x *transactor) end(commit bool) {
	x.t.Helper()
	x.ask(func(b *sarama.Broker) error {
		response, err := b.EndTxn(&sarama.EndTxnRequest{
			Version: 2, TransactionalID: *x.identity.TransactionalID, ProducerID: x.identity.ID, ProducerEpoch: x.identity.Epoch,
			TransactionResult: commit,
		})
		if err != nil {
			return err
		}
		return kafka.Refusal(response.Err)
	})
}

func TestOnlyCommittedRecordsAreRead(t *testing.T) {
	t.Parallel()
	c := rig.New(t, kafkatest.Brokers(t))
	p := c.Topic(1)[0]
	x, y := newTransactor(t, c), newTransactor(t, c)
	live := follow(t, c, p, 0, plenty)

	x.write(p, "aborted", "aborted")
	y.write(p, "1")
	c.Put(p, "2")
	x.write(p, "aborted")
	rig.Equal(t, c.Span(p), record.Span{Stable: 0, End: 5})
	held := live.until("the open transactions to show", func(s seen) bool { return s.span.End == 5 })
	rig.Equal(t, held.next, 0)

	x.end(false)
	y.end(true)
	x.write(p, "3")
	x.end(true)
	x.write(p, "aborted")
	x.end(false) // the log ends with an aborted batch and its marker

	const end = 11
	want := []string{"1", "2", "3"}
	rig.Equal(t, live.reach(end).values, want)
	rig.Equal(t, c.Values(p), want)
	rig.Equal(t, follow(t, c, p, 1, plenty).reach(end).values, want) // from inside an aborted transaction
	rig.Equal(t, readRecords(t, c, p, end-1, end), nil)
}

// wireBatch spans the offsets from first to last, but holds only the given values, as after compaction.
func wireBatch(first, last int64, values ...string) []byte {
	batch := kmsg.RecordBatch{FirstOffset: first, Magic: 2, LastOffsetDelta: int32(last - first), NumRecords: int32(len(values))}
	for i, v := range values {
		r := kmsg.Record{OffsetDelta: int32(i), Value: []byte(v)}
		r.Length = int32(len(r.AppendTo(nil)) - 1)
		batch.Records = r.AppendTo(batch.Records)
	}
	raw := batch.AppendTo(nil)
	binary.BigEndian.PutUint32(raw[8:], uint32(len(raw)-12))
	binary.BigEndian.PutUint32(raw[17:], crc32.Checksum(raw[21:], crc32.MakeTable(crc32.Castagnoli)))
	return raw
}

func TestBatchesEmptiedByCompactionArePassed(t *testing.T) {
	t.Parallel()
	cut := func(raw []byte) []byte { return raw[:len(raw)-2] }
	answers := map[int64][]byte{
		0:  slices.Concat(wireBatch(0, 4, "a"), wireBatch(5, 9)),
		5:  slices.Concat(wireBatch(5, 9), cut(wireBatch(10, 11, "b", "c"))),
		10: slices.Concat(wireBatch(10, 11, "b", "c"), cut(wireBatch(12, 12, "d"))),
		12: wireBatch(12, 12, "d"),
		13: slices.Concat(wireBatch(13, 15), wireBatch(16, 19)),
	}
	cluster := rig.Fake(t, 1)
	cluster.ControlKey(int16(kmsg.Fetch), func(r kmsg.Request) (kmsg.Response, error, bool) {
		cluster.KeepControl()
		request, _ := r.(*kmsg.FetchRequest)
		return &kmsg.FetchResponse{Version: request.Version, Topics: []kmsg.FetchResponseTopic{{
			Topic: request.Topics[0].Topic,
			Partitions: []kmsg.FetchResponseTopicPartition{{
				HighWatermark: 20, LastStableOffset: 20,
				RecordBatches: append([]byte{}, answers[request.Topics[0].Partitions[0].FetchOffset]...),
			}},
		}}}, nil, true
	})
	c := rig.New(t, cluster.ListenAddrs())
	rig.Equal(t, readRecords(t, c, c.Topic(1)[0], 0, 20), []record.Record{
		{Offset: 0, Value: []byte("a")}, {Offset: 10, Value: []byte("b")},
		{Offset: 11, Value: []byte("c")}, {Offset: 12, Value: []byte("d")},
	})
}

package kafka_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"net"
	"sync"
	"testing"
	"time"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/levada-streams/levada/internal/kafka"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/testing/kafkatest"
	"github.com/levada-streams/levada/internal/testing/rig"
)

// produceLog is a dialer that keeps each produce request, with zero for its correlation id.
type produceLog chan []byte

func (l produceLog) Dial(network, addr string) (net.Conn, error) {
	conn, err := net.Dial(network, addr) //nolint:noctx // the interface has no context
	return loggedConn{conn, l}, err
}

type loggedConn struct {
	net.Conn
	log produceLog
}

func (c loggedConn) Write(request []byte) (int, error) {
	if kmsg.Key(binary.BigEndian.Uint16(request[4:])) == kmsg.Produce {
		kept := bytes.Clone(request)
		clear(kept[8:12])
		c.log <- kept
	}
	return c.Conn.Write(request)
}

// Levada counts on sarama to write a request at once, with a head of a known size, and its topics last.
func TestAProduceRequestHasTheBytesThatSaramaWouldWrite(t *testing.T) {
	t.Parallel()
	brokers, long := kafkatest.Brokers(t), bytes.Repeat([]byte("value "), 20_000)
	ours := []record.Record{
		{Time: 5000, Key: []byte("k"), Value: long},
		{Time: 1_700_000_000_000, Key: []byte{}, Headers: []record.Header{{Key: "a", Value: long[:64]}, {Key: ""}}},
		{Time: record.NoTime, Value: long[:63]},
	}
	theirs := []*sarama.Record{
		{Key: []byte("k"), Value: long},
		{
			OffsetDelta: 1, TimestampDelta: 1_699_999_995 * time.Second, Key: []byte{},
			Headers: []*sarama.RecordHeader{{Key: []byte("a"), Value: long[:64]}, {Key: []byte{}}},
		},
		{OffsetDelta: 2, TimestampDelta: -5001 * time.Millisecond, Value: long[:63]},
	}
	for codec := sarama.CompressionNone; codec <= sarama.CompressionZSTD; codec++ {
		for _, level := range []int{sarama.CompressionLevelDefault, 9} {
			log := make(produceLog, 100)
			var config sarama.Config
			c := rig.New(t, brokers, func(c *sarama.Config) {
				c.Producer.Compression, c.Producer.CompressionLevel = codec, level
				c.Net.Proxy.Enable, c.Net.Proxy.Dialer = true, log
				config = *c
			})
			p, from := c.Topic(1)[0], kafka.Identity{ID: 1 << 40, Epoch: 3}
			if level == 9 {
				from.TransactionalID = new(kafkatest.Name(t))
			}
			ctx, cancel := context.WithCancel(c.Ctx)
			var writing sync.WaitGroup
			writing.Go(func() { _, _ = c.NewWriter(from).Write(ctx, []record.Output{output(p, ours...)}) }) // the broker may refuse this identity
			got := <-log
			cancel()
			writing.Wait()

			log = make(produceLog, 1)
			config.Net.Proxy.Dialer = log
			request := &sarama.ProduceRequest{Version: 8, TransactionalID: from.TransactionalID, RequiredAcks: sarama.WaitForAll, Timeout: 10_000}
			request.AddBatch(p.Topic, p.Index, &sarama.RecordBatch{
				Version: 2, PartitionLeaderEpoch: -1, Codec: codec, CompressionLevel: level, Records: theirs, LastOffsetDelta: 2,
				FirstTimestamp: time.UnixMilli(5000), MaxTimestamp: time.UnixMilli(1_700_000_000_000),
				ProducerID: from.ID, ProducerEpoch: from.Epoch, IsTransactional: from.TransactionalID != nil,
			})
			b := sarama.NewBroker(brokers[0])
			rig.Must(t, b.Open(&config))
			_, err := b.Produce(request)
			rig.Must(t, err)
			rig.Must(t, b.Close())
			if want := <-log; !bytes.Equal(got, want) {
				t.Errorf("%v at level %d: got %d bytes that begin\n%.200x, want %d that begin\n%.200x", codec, level, len(got), got, len(want), want)
			}
		}
	}
}

package kafka_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/levada-streams/levada/internal/kafka"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/testing/kafkatest"
	"github.com/levada-streams/levada/internal/testing/rig"
)

// bomb returns a batch that grows to 256 MiB. Each codec allows one compressed piece to follow another.
func bomb(t *testing.T, codec kgo.CompressionCodec) []byte {
	compressor, err := kgo.DefaultCompressor(codec)
	rig.Must(t, err)
	piece, kind := compressor.Compress(new(bytes.Buffer), make([]byte, 1<<20))
	var head []byte
	if kind == kgo.CodecSnappy { // in Java's framing
		head = []byte("\x82SNAPPY\x00\x00\x00\x00\x01\x00\x00\x00\x01")
		piece = append(binary.BigEndian.AppendUint32(nil, uint32(len(piece))), piece...)
	}
	batch := kmsg.RecordBatch{Magic: 2, Attributes: int16(kind), NumRecords: 1, Records: slices.Concat(head, bytes.Repeat(piece, 256))}
	raw := batch.AppendTo(nil)
	binary.BigEndian.PutUint32(raw[8:], uint32(len(raw)-12))
	binary.BigEndian.PutUint32(raw[17:], crc32.Checksum(raw[21:], crc32.MakeTable(crc32.Castagnoli)))
	return raw
}

func TestACompressionBombEndsOnlyItsOwnFeed(t *testing.T) {
	sarama.MaxDecompressedBatchSize = 4 << 20 // to be quick; no other test runs meanwhile
	t.Cleanup(func() { sarama.MaxDecompressedBatchSize = 0 })
	for name, codec := range map[string]kgo.CompressionCodec{
		"gzip": kgo.GzipCompression(), "snappy": kgo.SnappyCompression(), "lz4": kgo.Lz4Compression(), "zstd": kgo.ZstdCompression(),
	} {
		t.Run(name, func(t *testing.T) {
			batches := [][]byte{wireBatch(0, 0, "a"), bomb(t, codec)}
			cluster, shared := rig.Fake(t, 1), false
			cluster.ControlKey(int16(kmsg.Fetch), func(r kmsg.Request) (kmsg.Response, error, bool) {
				cluster.KeepControl()
				request, _ := r.(*kmsg.FetchRequest)
				topic := kmsg.FetchResponseTopic{Topic: request.Topics[0].Topic}
				shared = shared || len(request.Topics[0].Partitions) == 2 // no records until both are in one request
				for _, p := range request.Topics[0].Partitions {
					answer := kmsg.FetchResponseTopicPartition{Partition: p.Partition, RecordBatches: []byte{}}
					if shared && p.FetchOffset == 0 {
						answer.RecordBatches, answer.HighWatermark, answer.LastStableOffset = batches[p.Partition], 1, 1
					}
					topic.Partitions = append(topic.Partitions, answer)
				}
				if !shared {
					topic.Partitions = nil
				}
				return &kmsg.FetchResponse{Version: request.Version, Topics: []kmsg.FetchResponseTopic{topic}}, nil, true
			})
			c := rig.New(t, cluster.ListenAddrs())
			ps := c.Topic(2)
			refused := make(chan error, 1)
			go func() { refused <- c.Read(c.Ctx, ps[1], 0, 1, func(*record.Record) error { return nil }) }()
			rig.Equal(t, readRecords(t, c, ps[0], 0, 1), []record.Record{{Value: []byte("a")}})
			err := <-refused
			if !errors.Is(err, sarama.ErrDecompressedBatchTooLarge) || !kafka.Permanent(err) || !strings.Contains(err.Error(), ps[1].String()) {
				t.Errorf("got the error %v", err)
			}
		})
	}
}

func TestABatchThatGrowsALotIsDeliveredInParts(t *testing.T) {
	t.Parallel()
	for _, codec := range []sarama.CompressionCodec{sarama.CompressionZSTD, sarama.CompressionGZIP} {
		brokers := kafkatest.Brokers(t)
		c := rig.New(t, brokers)
		p := c.Topic(1)[0]
		want := writeInflating(t, brokers, p, codec)
		f := follow(t, c, p, 0, 64<<10)
		if first := f.reach(1); first.bytes > 2<<20 {
			t.Errorf("a feed with 64 KiB of credit got %d bytes", first.bytes)
		}
		f.Credit(plenty)
		if all := f.reach(50); !slices.Equal(all.values, want) {
			t.Error("the records differ")
		} else if all.deliveries < 25 {
			t.Errorf("10 MB came in %d deliveries, and a task keeps its last one alive", all.deliveries)
		}
	}
}

// writeInflating writes one batch of 10 MB that compresses well, and returns its values.
func writeInflating(t *testing.T, brokers []string, p record.Partition, codec sarama.CompressionCodec) []string {
	batch := &sarama.RecordBatch{Version: 2, Codec: codec, CompressionLevel: sarama.CompressionLevelDefault, ProducerID: -1, FirstSequence: -1, LastOffsetDelta: 49}
	var want []string
	for i := range 50 {
		want = append(want, strings.Repeat(strconv.Itoa(i%10), 200_000))
		batch.Records = append(batch.Records, &sarama.Record{OffsetDelta: int64(i), Value: []byte(want[i])})
	}
	client, err := sarama.NewClient(brokers, sarama.NewConfig())
	rig.Must(t, err)
	defer client.Close()
	leader, err := client.Leader(p.Topic, 0)
	rig.Must(t, err)
	request := &sarama.ProduceRequest{Version: 7, RequiredAcks: sarama.WaitForAll, Timeout: 30_000}
	request.AddBatch(p.Topic, 0, batch)
	response, err := leader.Produce(request)
	rig.Must(t, err)
	rig.Equal(t, response.GetBlock(p.Topic, 0).Err, sarama.ErrNoError)

	return want
}

func TestManyFeedsShareWhatTheyMayTakeBeyondTheirCredit(t *testing.T) {
	t.Parallel()
	const feeds = 100
	brokers := kafkatest.Brokers(t)
	c := rig.New(t, brokers)
	p, total := c.Topic(1)[0], 0
	writeInflating(t, brokers, p, sarama.CompressionZSTD)
	var all []*follower
	for i := range feeds {
		all = append(all, follow(t, c, p, 0, 16<<10))
		all[i].reach(1)
	}
	for _, f := range all {
		total += f.now().bytes
	}
	if total > 50<<20 {
		t.Errorf("%d feeds with 16 KiB of credit each got %d MiB", feeds, total>>20)
	}
}

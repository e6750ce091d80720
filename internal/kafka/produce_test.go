package kafka_test

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/testing/kafkatest"
	"github.com/levada-streams/levada/internal/testing/rig"
)

func output(p record.Partition, records ...record.Record) record.Output {
	batch := record.NewBatch(0)
	for i := range records {
		batch.Append(&records[i])
	}
	return record.Output{Partition: p, Batch: batch}
}

func readRecords(t *testing.T, c *rig.Rig, p record.Partition, from, to int64) []record.Record {
	t.Helper()
	var records []record.Record
	rig.Must(t, c.Read(c.Ctx, p, from, to, func(r *record.Record) error {
		own := *r
		own.Key, own.Value = bytes.Clone(r.Key), bytes.Clone(r.Value)
		records = append(records, own)
		return nil
	}))
	return records
}

func TestRecordsSurviveEveryCodec(t *testing.T) {
	t.Parallel()
	brokers := kafkatest.Brokers(t)
	want := []record.Record{
		{Offset: 0, Time: 5000, Key: []byte("k"), Value: bytes.Repeat([]byte("v"), 500)},
		{Offset: 1, Time: 0, Key: []byte{}, Value: nil, Headers: []record.Header{{Key: "a", Value: []byte("1")}, {Key: "a"}}},
		{Offset: 2, Time: 1_700_000_000_000, Key: nil, Value: []byte{}, Headers: []record.Header{{Key: "", Value: []byte{}}}},
		{Offset: 3, Time: -1, Value: []byte("no time")},
	}
	for codec := sarama.CompressionNone; codec <= sarama.CompressionZSTD; codec++ {
		t.Run(codec.String(), func(t *testing.T) {
			c := rig.New(t, brokers, func(c *sarama.Config) { c.Producer.Compression = codec })
			p := c.Topic(1)[0]
			_, err := c.Append(c.Ctx, output(p, want...))
			rig.Must(t, err)
			rig.Equal(t, readRecords(t, c, p, 0, 4), want)
			rig.Equal(t, readRecords(t, c, p, 1, 3), want[1:3])
			rig.Equal(t, storedCodec(t, brokers, p), codec)
		})
	}
}

func storedCodec(t *testing.T, brokers []string, p record.Partition) sarama.CompressionCodec {
	t.Helper()
	client, err := sarama.NewClient(brokers, nil)
	rig.Must(t, err)
	defer func() { rig.Must(t, client.Close()) }()
	leader, err := client.Leader(p.Topic, p.Index)
	rig.Must(t, err)
	request := &sarama.FetchRequest{Version: 10, MaxBytes: 1 << 20, SessionEpoch: -1}
	request.AddBlock(p.Topic, p.Index, 0, 1<<20, -1)
	response, err := leader.Fetch(request)
	rig.Must(t, err)
	return response.GetBlock(p.Topic, p.Index).RecordsSet[0].RecordBatch.Codec
}

func TestBrokerTimeReplacesRecordTime(t *testing.T) {
	if !kafkatest.Real() {
		t.Skip("the embedded broker ignores message.timestamp.type")
	}
	t.Parallel()
	c := rig.New(t, kafkatest.Brokers(t))
	p := c.Topic(1, "message.timestamp.type", "LogAppendTime")[0]
	before := time.Now().UnixMilli()
	_, err := c.Append(c.Ctx, output(p, record.Record{Time: 1}, record.Record{Time: 9000}))
	rig.Must(t, err)
	if got := readRecords(t, c, p, 0, 2); got[0].Time < before || got[1].Time != got[0].Time {
		t.Errorf("got %v, want two equal times from %d on", got, before)
	}
}

func TestLargeOutputsAreSplitInOrder(t *testing.T) {
	t.Parallel()
	c := rig.New(t, kafkatest.Brokers(t))
	ps, narrow := c.Topic(3), c.Topic(1, "max.message.bytes", "20000")[0]
	many := rig.Numbers(0, 40_000)
	large := []string{"a", strings.Repeat("b", 1_000_000), strings.Repeat("c", 600_000), strings.Repeat("d", 600_000)}
	written, err := c.Append(c.Ctx, rig.Output(ps[0], many...), rig.Output(ps[1], large...), rig.Output(ps[2]),
		rig.Output(narrow, many[:5000]...), rig.Output(ps[0], "last"))
	rig.Must(t, err)
	rig.Equal(t, written, []record.Written{{Next: 40_000}, {Next: 4}, {}, {Next: 5000}, {First: 40_000, Next: 40_001}})
	rig.Equal(t, c.Values(ps[0]), slices.Concat(many, []string{"last"}))
	rig.Equal(t, c.Values(ps[1]), large)
	rig.Equal(t, c.Values(narrow), many[:5000])
}

func TestUnwritableRecordsAreRefused(t *testing.T) {
	t.Parallel()
	c := rig.New(t, kafkatest.Brokers(t))
	p := c.Topic(1)[0]
	for mention, r := range map[string]record.Record{
		"max.message.bytes": {Value: make([]byte, 1_100_000)},
		"1970":              {Time: -2},
		"2262":              {Time: record.EndOfTime},
	} {
		_, err := c.Append(c.Ctx, output(p, r))
		wantPermanent(t, err, mention)
	}
	rig.Equal(t, c.Put(p, "a"), record.Written{Next: 1})
}

func TestLostAcknowledgementWritesNothingTwice(t *testing.T) {
	t.Parallel()
	wire := rig.NewWire()
	c := rig.New(t, kafkatest.Brokers(t), wire.Hook)
	p := c.Topic(1)[0]
	c.Put(p, "a")
	before := wire.Sent(kmsg.Produce)
	wire.LoseReply(kmsg.Produce)
	rig.Equal(t, c.Put(p, "b", "c"), record.Written{First: 1, Next: 3})
	rig.Equal(t, wire.Sent(kmsg.Produce)-before, 2)
	c.Put(p, "d")
	rig.Equal(t, c.Values(p), []string{"a", "b", "c", "d"})
}

func TestAppendOutlivesItsProducerID(t *testing.T) {
	t.Parallel()
	cluster := rig.Fake(t, 1)
	c := rig.New(t, cluster.ListenAddrs())
	p := c.Topic(1)[0]
	c.Put(p, "a")
	fault := cluster.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Produce}, Err: kerr.UnknownProducerID})
	c.Put(p, "b")
	rig.Equal(t, fault.Hits(), 1)
	rig.Equal(t, c.Values(p), []string{"a", "b"})
}

func TestConcurrentAppendsLandWhereTheySay(t *testing.T) {
	t.Parallel()
	c := rig.New(t, kafkatest.Brokers(t))
	p := c.Topic(1)[0]
	want := make([]string, 12*10)
	var writers sync.WaitGroup
	for w := range 12 {
		writers.Go(func() {
			for i := range 10 {
				value := fmt.Sprint(w, "/", i)
				written, err := c.Append(c.Ctx, rig.Output(p, value))
				if err != nil {
					t.Error(err)
					return
				}
				want[written[0].First] = value
			}
		})
	}
	writers.Wait()
	rig.Equal(t, c.Values(p), want)
}

// The figures include the embedded broker unless LEVADA_TEST_BROKERS is set.
func BenchmarkRecords(b *testing.B) {
	const n = 5000
	c := rig.New(b, kafkatest.Brokers(b))
	p := c.Topic(1)[0]
	out := rig.Output(p, slices.Repeat([]string{strings.Repeat("v", 100)}, n)...)
	perRecord := func(b *testing.B, records int) {
		b.ReportAllocs()
		b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*records), "ns/record")
	}
	b.Run("append", func(b *testing.B) {
		for b.Loop() {
			_, err := c.Append(c.Ctx, out)
			rig.Must(b, err)
		}
		perRecord(b, n)
	})
	b.Run("read", func(b *testing.B) {
		end := c.Span(p).End
		for b.Loop() {
			rig.Must(b, c.Read(c.Ctx, p, 0, end, func(*record.Record) error { return nil }))
		}
		perRecord(b, int(end))
	})
}

func TestASmallLimitIsMetAfterALeaderHasChanged(t *testing.T) {
	t.Parallel()
	cluster := rig.Fake(t, 1)
	c := rig.New(t, cluster.ListenAddrs())
	p, x := c.Topic(1, "max.message.bytes", "2000")[0], newTransactor(t, c)
	cluster.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Produce}, Err: kerr.NotLeaderForPartition})
	x.write(p, rig.Numbers(0, 2000)...)
	x.end(true)
	rig.Equal(t, c.Values(p), rig.Numbers(0, 2000))
}

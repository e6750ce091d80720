package actors_test

import (
	"context"
	"encoding/binary"
	"fmt"
	"log/slog"
	"net"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/levada-streams/levada/actors"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/testing/kafkatest"
	"github.com/levada-streams/levada/internal/testing/rig"
	"github.com/levada-streams/levada/streams"
)

// job is an input topic, an output topic and the configuration of a job between them.
type job struct {
	*rig.Rig
	t      *testing.T
	config actors.Config
	input  []record.Partition
	in     streams.Topic[string, string]
	out    streams.Topic[string, int64]
	sent   int64
}

func newJob(t *testing.T, partitions int) *job { return newJobOn(t, kafkatest.Brokers(t), partitions) }

func newJobOn(t *testing.T, brokers []string, partitions int) *job {
	j := &job{Rig: rig.New(t, brokers), t: t}
	j.config = actors.Config{
		ID: kafkatest.Name(t), Dir: t.TempDir(), Brokers: brokers, Logger: slog.New(slog.NewTextHandler(t.Output(), nil)),
	}
	j.input = j.Topic(partitions)
	j.in.Name, j.out.Name = j.input[0].Topic, j.config.ID+"-out"
	return j
}

// counting returns a topology that counts the input by key, in a store named "n".
func (j *job) counting() (*streams.Topology, streams.Table[string, int64]) {
	top := streams.NewTopology()
	counts := streams.Count(streams.ReadStream(top, j.in), "n")
	counts.To(j.out)
	return top, counts
}

func (j *job) changelog(index int32) record.Partition {
	return record.Partition{Topic: j.config.ID + "-n-changelog", Index: index}
}

// send writes records like "key=value" where Java's producer would.
func (j *job) send(records ...string) {
	j.t.Helper()
	j.sendBy(func(key []byte) int32 { return record.Place(key, len(j.input)) }, records...)
}

func (j *job) sendBy(place func(key []byte) int32, records ...string) {
	j.t.Helper()
	batches := map[int32]*record.Batch{}
	var outputs []record.Output
	for _, text := range records {
		key, value, _ := strings.Cut(text, "=")
		p := place([]byte(key))
		if batches[p] == nil {
			batches[p] = new(record.Batch)
			outputs = append(outputs, record.Output{Partition: record.Partition{Topic: j.in.Name, Index: p}, Batch: batches[p]})
		}
		j.sent++
		batches[p].Append(&record.Record{Time: j.sent, Key: []byte(key), Value: []byte(value)})
	}
	_, err := j.Append(j.Ctx, outputs...)
	rig.Must(j.t, err)
}

// repeat returns n records for each of so many keys, k0 first.
func repeat(keys, n int) []string {
	var records []string
	for i := range keys * n {
		records = append(records, fmt.Sprintf("k%d=%d", i%keys, i/keys+1))
	}
	return records
}

// counted is the output of a count of repeat(keys, n).
func counted(keys, n int) map[string][]int64 {
	want := map[string][]int64{}
	for i := range keys * n {
		key := "k" + strconv.Itoa(i%keys)
		want[key] = append(want[key], int64(i/keys+1))
	}
	return want
}

// output returns each key's committed values, in order.
func (j *job) output() map[string][]int64 {
	j.t.Helper()
	topics, err := j.Topics(j.Ctx, j.out.Name)
	rig.Must(j.t, err)
	got := map[string][]int64{}
	for i := range int32(topics[j.out.Name].Partitions) {
		p := record.Partition{Topic: j.out.Name, Index: i}
		rig.Must(j.t, j.Read(j.Ctx, p, 0, j.Span(p).End, func(r *record.Record) error {
			got[string(r.Key)] = append(got[string(r.Key)], int64(binary.BigEndian.Uint64(r.Value)))
			return nil
		}))
	}
	return got
}

// node is a running App.
type node struct {
	*actors.App
	// wait returns what Run did, and stop cancels it first.
	wait, stop func() error
}

func (j *job) start(top *streams.Topology, changes ...func(*actors.Config)) *node {
	j.t.Helper()
	config := j.config
	for _, change := range changes {
		change(&config)
	}
	app, err := actors.New(top, config)
	rig.Must(j.t, err)
	ctx, cancel := context.WithCancel(j.Ctx)
	done := make(chan error, 1)
	go func() { done <- app.Run(ctx) }()
	n := &node{App: app, wait: sync.OnceValue(func() error { return <-done })}
	n.stop = func() error {
		cancel()
		return n.wait()
	}
	j.t.Cleanup(func() { _ = n.stop() })
	return n
}

func untilEnd(c *actors.Config)    { c.UntilEnd = true }
func removeState(c *actors.Config) { c.RemoveState = true }

// finish runs a topology to the end of its input.
func (j *job) finish(top *streams.Topology, changes ...func(*actors.Config)) *node {
	j.t.Helper()
	n := j.start(top, append(changes, untilEnd)...)
	rig.Must(j.t, n.wait())
	rig.Must(j.t, j.Ctx.Err())
	return n
}

// await waits until a query gives a key the wanted value.
func await[V comparable](j *job, n *node, table streams.Table[string, V], key string, want V) {
	j.t.Helper()
	kafkatest.Wait(j.t, fmt.Sprintf("%s to be %v", key, want), func() bool {
		got, _, _ := streams.Query(n, table).Get(j.Ctx, key)
		return got == want
	})
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Fatalf("got the error %v, want one with %q", err, part)
		}
	}
}

// gate swallows a client's EndTxn requests once it is shut, which leaves its transactions open as kill -9 would.
type gate struct{ shut, caught atomic.Bool }

func (g *gate) hook(c *sarama.Config) { c.Net.Proxy.Enable, c.Net.Proxy.Dialer = true, g }

func (g *gate) Dial(network, addr string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(context.Background(), network, addr)
	return gatedConn{conn, g}, err
}

type gatedConn struct {
	net.Conn
	gate *gate
}

func (c gatedConn) Write(request []byte) (int, error) {
	if c.gate.shut.Load() && len(request) >= 6 && kmsg.Key(binary.BigEndian.Uint16(request[4:])) == kmsg.EndTxn {
		c.gate.caught.Store(true)
		return len(request), nil
	}
	return c.Conn.Write(request)
}

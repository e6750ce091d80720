package actors_test

import (
	"crypto/rand"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/IBM/sarama"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/levada-streams/levada/actors"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/testing/apachekafka"
	"github.com/levada-streams/levada/internal/testing/kafkatest"
	"github.com/levada-streams/levada/internal/testing/netfault"
	"github.com/levada-streams/levada/internal/testing/rig"
	"github.com/levada-streams/levada/streams"
)

// These run jobs on brokers that have a policy, a limit or a quota, or that are far away.

func TestAJobStartsWhereOptionalSettingsAreRefused(t *testing.T) {
	t.Parallel()
	cluster := rig.Fake(t, 1)
	cluster.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.CreateTopics}, Err: kerr.PolicyViolation, Count: -1, When: func(r kmsg.Request) bool {
		return slices.ContainsFunc(r.(*kmsg.CreateTopicsRequest).Topics[0].Configs, func(c kmsg.CreateTopicsRequestTopicConfig) bool {
			return c.Name == "segment.bytes" || c.Name == "min.compaction.lag.ms"
		})
	}})
	j := newJobOn(t, cluster.ListenAddrs(), 2)
	j.send(repeat(4, 2)...)
	j.finish(j.shuffling())
	settings, err := j.TopicConfig(j.Ctx, j.changelog(0).Topic)
	rig.Must(t, err)
	rig.Equal(t, settings["cleanup.policy"], "compact")

	j.config.ID += "-chosen"
	j.config.TopicSettings = map[string]string{"segment.bytes": "1048576"}
	wantError(t, j.start(j.shuffling(), untilEnd).wait(), "policy")
}

func TestAJobGetsOnFarFromABrokerThatThrottlesIt(t *testing.T) {
	t.Parallel()
	j := newJob(t, 4)
	link := netfault.NewKafka(t, j.config.Brokers)
	top, counts := j.counting()
	n := j.start(top, func(c *actors.Config) { c.Brokers = link.Addrs() })
	rig.Must(t, n.WaitReady(j.Ctx))
	link.Slow(300*time.Millisecond, 32<<10)
	j.send(repeat(20, 300)...)
	kafkatest.Wait(t, "every count", func() bool { return len(slices.Concat(slices.Collect(maps.Values(j.output()))...)) == 6000 })
	await(j, n, counts, "k19", 300) // which needs a lease
	rig.Equal(t, j.output(), counted(20, 300))
	for _, task := range n.Tasks() {
		rig.Equal(t, task.Restarts, 0)
	}
}

func TestARecordThatTheBrokerRefusesFollowsTheErrorPolicy(t *testing.T) {
	t.Parallel()
	for setting, c := range map[string]struct {
		value string
		spoil func(*record.Record)
	}{
		"max.message.bytes":               {"2000", func(r *record.Record) { r.Key = make([]byte, 3000) }},
		"cleanup.policy":                  {"compact", func(r *record.Record) { r.Key = nil }},
		"message.timestamp.before.max.ms": {"86400000", func(r *record.Record) { r.Time = 1 }},
	} {
		t.Run(setting, func(t *testing.T) {
			t.Parallel()
			if setting != "max.message.bytes" && (!kafkatest.Real() || apachekafka.Tested() < "3.6") {
				t.Skip("this broker does not check that")
			}
			j, input := newJob(t, 1), new(record.Batch)
			out, dead := j.Topic(1, setting, c.value)[0], j.Topic(1)[0]
			var good, bad []string
			for i, value := range rig.Numbers(0, 1000) {
				r := record.Record{Key: []byte(value), Value: []byte(value), Time: time.Now().UnixMilli()}
				if i%400 == 7 {
					c.spoil(&r)
					bad = append(bad, value)
				} else {
					good = append(good, value)
				}
				input.Append(&r)
			}
			_, err := j.Append(j.Ctx, record.Output{Partition: j.input[0], Batch: input})
			rig.Must(t, err)
			top := streams.NewTopology()
			streams.ReadStream(top, j.in).To(streams.Topic[string, string]{Name: out.Topic})
			wantError(t, j.start(top, untilEnd).wait(), "offset 7", "refuses the record")

			top = streams.NewTopology()
			streams.ReadStream(top, j.in).To(streams.Topic[string, string]{Name: out.Topic})
			top.DeadLetter(dead.Topic)
			j.finish(top)
			rig.Equal(t, j.Values(out), good)
			rig.Equal(t, j.Values(dead), bad)
		})
	}
}

func TestAnOpenTransactionUpstreamIsNamed(t *testing.T) {
	t.Parallel()
	j := newJob(t, 1)
	top, counts := j.counting()
	j.send("a=1")
	abort := j.leaveOpen(j.input[0])
	j.send("a=2")
	n := j.start(top)
	want := fmt.Sprintf(`%v has an open transaction at offset 1, of the transactional id "%s-dead"`, j.input[0], j.config.ID)
	kafkatest.Wait(t, "the cause", func() bool {
		return slices.ContainsFunc(n.Tasks(), func(s actors.TaskStatus) bool { return s.Waiting == want })
	})
	abort()
	await(j, n, counts, "a", 2)
}

// Some of the values fit their topic to the last byte, and some of the others' dead letters just fail to fit theirs.
func TestRecordsAroundATopicsLimitAreJudgedAsTheBrokerDoes(t *testing.T) {
	t.Parallel()
	const limit, framing = 2000, 61 + 9 + 1 // of a batch, a record and its key
	j, input := newJob(t, 1), new(record.Batch)
	out, dead := j.Topic(1, "max.message.bytes", strconv.Itoa(limit))[0], j.Topic(1, "max.message.bytes", "2700")[0]
	var fit []string
	sizes := 0
	for size := 2800; size > 1900; size-- {
		value := strings.Repeat("v", size)
		if sizes++; size+framing <= limit {
			fit = append(fit, value)
		}
		input.Append(&record.Record{Key: []byte("k"), Value: []byte(value), Time: time.Now().UnixMilli()})
	}
	_, err := j.Append(j.Ctx, record.Output{Partition: j.input[0], Batch: input})
	rig.Must(t, err)
	top := streams.NewTopology()
	streams.ReadStream(top, j.in).To(streams.Topic[string, string]{Name: out.Topic})
	top.DeadLetter(dead.Topic)
	j.finish(top)
	rig.Equal(t, j.Values(out), fit)
	rig.Equal(t, len(j.Values(dead)), sizes-len(fit))
}

func TestARowThatIsTooLargeEvenWhenCompressedFollowsTheErrorPolicy(t *testing.T) {
	t.Parallel()
	j := newJob(t, 1)
	noise := ""
	for len(noise) < 10_000 {
		noise += rand.Text()
	}
	j.send("a=small", "b="+noise, "c=small")
	out, dead := j.Topic(1)[0], j.Topic(1, "max.message.bytes", "3000")[0]
	top := streams.NewTopology()
	streams.ReadStream(top, j.in).Latest("last").To(streams.Topic[string, string]{Name: out.Topic})
	top.DeadLetter(dead.Topic)
	rig.Must(t, j.start(top, untilEnd, func(c *actors.Config) {
		c.TopicSettings = map[string]string{"max.message.bytes": "3000"}
		c.Sarama = func(s *sarama.Config) { s.Producer.Compression = sarama.CompressionGZIP }
	}).wait())
	rig.Equal(t, j.Values(out), []string{"small", "small"})
	rig.Equal(t, len(j.Values(dead)), 1)
}

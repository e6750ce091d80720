package actors_test

import (
	"encoding/binary"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/levada-streams/levada/actors"
	"github.com/levada-streams/levada/internal/kafka/embedded"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/testing/rig"
	"github.com/levada-streams/levada/streams"
)

var freeze = flag.String("freeze", "", "write testdata/frozen/NAME.json.gz with this version; never replace one that was released")

// frozenJob is a job with fixed names, on a broker of its own.
type frozenJob struct {
	*job
	rates *job
}

func newFrozenJob(t *testing.T) frozenJob {
	broker, err := embedded.Start("", 1)
	rig.Must(t, err)
	t.Cleanup(func() { rig.Must(t, broker.Close()) })
	j := &job{Rig: rig.New(t, broker.Addrs()), t: t, input: make([]record.Partition, 1)}
	j.config = actors.Config{ID: "frozen", Dir: t.TempDir(), Brokers: broker.Addrs(), Logger: slog.New(slog.NewTextHandler(t.Output(), nil))}
	rates := *j
	j.in.Name, rates.in.Name = "in", "rates"
	return frozenJob{j, &rates}
}

func report[K, V any](name string, s streams.Stream[K, V]) {
	streams.Map(s, func(key K, value V) (string, string, error) {
		if w, ok := any(key).(streams.Windowed[string]); ok {
			return fmt.Sprintf("%s %s %d-%d", name, w.Key, w.Start.UnixMilli(), w.End.UnixMilli()), fmt.Sprint(value), nil
		}
		return fmt.Sprint(name, " ", key), fmt.Sprint(value), nil
	}).To(streams.Topic[string, string]{Name: "out"})
}

// everyStore has each layout of state. If halting, it fails at the first record that its last repartition delivers.
func (j frozenJob) everyStore(halting bool) *streams.Topology {
	top := streams.NewTopology()
	in := streams.ReadStream(top, j.in)
	value := func(_, v string) string { return v }
	concat := func(a, b string) (string, error) { return a + b, nil }
	pair := streams.Left(func(l string, r streams.Maybe[string]) (string, error) { return l + ":" + r.Value, nil })

	report("count", streams.Count(in, "count").Suppress("suppress", time.Minute).Updates())
	report("tumbling", streams.CountWindows(in, "tumbling", streams.Tumbling(time.Second).Final()).Updates())
	report("sliding", streams.CountWindows(in, "sliding", streams.Sliding(time.Second).Final()).Updates())
	report("session", streams.CountWindows(in, "session", streams.Sessions(time.Second).Final()).Updates())
	report("dedupe", streams.Dedupe(in, "dedupe", value, time.Minute).Reduce("unique", concat).Updates())

	rates := streams.ReadTable(top, "rates", j.rates.in)
	top.Configure("rates", streams.StoreOptions{History: time.Minute})
	top.Configure("as-of", streams.StoreOptions{Grace: time.Second})
	report("as of", streams.Join(in, rates, "as-of", pair).Reduce("priced", concat).Updates())
	ys, others := in.Split(func(_, v string) bool { return v == "y" })
	report("pairs", streams.JoinStreams(ys, others, "pairs", streams.JoinWindow{Before: time.Second, After: time.Second}, pair))

	latest := in.Latest("latest")
	top.Configure("latest", streams.StoreOptions{TTL: time.Hour})
	report("foreign", streams.JoinForeignKey(latest, rates.Updates().Latest("plain-rates"), "foreign",
		func(_, v string) (string, bool) { return v, true }, pair).Updates())
	report("groups", streams.AggregateTable(latest, "groups", value,
		func(_ string, n int64, _ string) (int64, error) { return n + 1, nil },
		func(_ string, n int64, _ string) (int64, error) { return n - 1, nil }).Updates())

	report("timer", remindOfFirst(top, in))
	report("spread", in.Repartition("spread", 2).Peek(func(_, _ string) error {
		if halting {
			return errors.New("halted")
		}
		return nil
	}).Reduce("history", concat).Updates())
	return top
}

// remindOfFirst emits each key's first value a second later.
func remindOfFirst(top *streams.Topology, in streams.Stream[string, string]) streams.Stream[string, string] {
	type handler = streams.Handler[string, string]
	firsts, timers := streams.NewStore[string, string](top, "firsts"), streams.NewTimers[string](top, "timers", streams.EventTime)
	return streams.ProcessValues(in, "remind", func(env *streams.Env, emit handler) (handler, error) {
		timers.OnFire(env, func(key string, at time.Time) error {
			first, _, err := firsts.Get(env, key)
			return errors.Join(err, emit(streams.Record[string, string]{Key: key, Value: fmt.Sprint(first, "@", at.UnixMilli()), Time: at}))
		})
		return func(r streams.Record[string, string]) error {
			if _, known, err := firsts.Get(env, r.Key); known || err != nil {
				return err
			}
			return errors.Join(firsts.Put(env, r.Key, r.Value), timers.Set(env, r.Key, r.Time.Add(time.Second)))
		}, nil
	}, firsts, timers)
}

// TestFreeze runs the first part of the job, and leaves a repartition record unread.
func TestFreeze(t *testing.T) {
	if *freeze == "" {
		t.Skip("it needs -freeze")
	}
	j := newFrozenJob(t)
	for _, topic := range []string{j.in.Name, j.rates.in.Name} {
		_, err := j.CreateTopic(j.Ctx, topic, 1, map[string]string{"retention.ms": "-1"})
		rig.Must(t, err)
	}
	j.sent = 10
	j.rates.send("a=1", "x=2", "y=3")
	j.rates.sent = 11
	j.rates.send("a=4")
	j.send("a=x", "b=y", "a=y")
	j.finish(j.everyStore(false))
	j.send("c=z")
	wantError(t, j.start(j.everyStore(true)).wait(), "halted")
	j.snapshot().write(t, filepath.Join("testdata", "frozen", *freeze+".json.gz"))
}

// frozenResult is the last output of each key, once a=x, b=y, a=y and c=z at the times 11 to 14 are followed by b=x.
var frozenResult = map[string]string{
	"count a": "2", "count b": "2", "count c": "1",
	"tumbling a 0-1000": "2", "tumbling b 0-1000": "2", "tumbling c 0-1000": "1",
	"sliding a 0-1000": "2", "sliding a 12-1012": "1", "sliding b 0-1000": "2", "sliding b 13-1013": "1", "sliding c 0-1000": "1",
	"session a 11-13": "2", "session b 12-15": "2", "session c 14-14": "1",
	"dedupe a": "x", "dedupe b": "y", "dedupe c": "z",
	"as of a": "x:1y:4", "as of b": "y:x:", "as of c": "z:",
	"pairs a": "y:x", "pairs b": "y:x",
	"foreign a": "y:5", "foreign b": "x:2", "foreign c": "z:",
	"groups x": "1", "groups y": "1", "groups z": "1",
	"timer a": "x@1011", "timer b": "y@1012", "timer c": "z@1014",
	"spread a": "xy", "spread b": "yx", "spread c": "z",
}

func TestEveryFrozenJobGoesOnToTheRightResult(t *testing.T) {
	t.Parallel()
	if binary.NativeEndian.Uint16([]byte{1, 0}) != 1 {
		t.Skip("the state files are from a little-endian machine")
	}
	paths, err := filepath.Glob("testdata/frozen/*.json.gz")
	rig.Must(t, err)
	rig.Equal(t, len(paths) > 0, true)
	for _, path := range paths {
		for _, from := range []string{"state files", "changelogs"} {
			t.Run(filepath.Base(path)+" from "+from, func(t *testing.T) {
				t.Parallel()
				j, s := newFrozenJob(t), readSnapshot(t, path)
				if from == "changelogs" {
					s.Files = nil
				}
				j.restore(s)
				n := j.finishFrozen(j.everyStore(false))
				rig.Equal(t, n.Counters()["restored"] > 0, from == "changelogs")
			})
		}
	}
}

// finishFrozen gives a frozen job the rest of its input, and checks its result.
func (j frozenJob) finishFrozen(top *streams.Topology) *node {
	j.t.Helper()
	j.sent, j.rates.sent = 14, 15
	j.send("b=x")
	j.rates.send("y=5")
	n := j.finish(top, func(c *actors.Config) { c.CloseWindows = true })
	got := map[string]string{}
	for _, r := range j.savePartition(record.Partition{Topic: "out"}).Records {
		got[string(r.Key)] = string(r.Value)
	}
	rig.Equal(j.t, got, frozenResult)
	return n
}

// The state file's two versions are tested beside it.
func TestANewerFormatInKafkaIsRefusedByName(t *testing.T) {
	t.Parallel()
	newer := strings.NewReplacer(`"levada":1`, `"levada":3`)
	for name, c := range map[string]struct {
		topic  string
		change func(*savedPartition, *record.Record)
	}{
		"changelog format 2":             {"frozen-count-changelog", func(_ *savedPartition, r *record.Record) { r.Key[0] += 0x10 }},
		"repartition record of format 3": {"frozen-spread-repartition", func(_ *savedPartition, r *record.Record) { r.Value[0] = 3 }},
		"offset metadata of format 3": {"in", func(p *savedPartition, _ *record.Record) {
			p.Committed.Metadata = newer.Replace(p.Committed.Metadata)
		}},
		"control topic": {"frozen-control", func(_ *savedPartition, r *record.Record) { r.Value = []byte(`{"levada":3}`) }},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			j, s := newFrozenJob(t), readSnapshot(t, "testdata/frozen/format1.json.gz")
			for _, p := range s.Topics[c.topic].Partitions {
				for i := range p.Records {
					c.change(&p, &p.Records[i])
				}
			}
			s.Files = nil
			j.restore(s)
			wantError(t, j.start(j.everyStore(false), untilEnd).wait(), name, "written by a newer version of Levada")
		})
	}
}

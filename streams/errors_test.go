package streams_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"

	"github.com/levada-streams/levada/internal/model/deadletter"
	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/partitions/memrun"
	"github.com/levada-streams/levada/streams"
	"github.com/levada-streams/levada/streams/streamtest"
)

var (
	lettersIn  = streams.Topic[string, string]{Name: "in"}
	lettersOut = streams.Topic[string, string]{Name: "out"}
)

// A bug fails the values that start with "bad", until it is mended.
type bug struct{ mended bool }

func (b *bug) check(_, value string) error {
	if !b.mended && strings.HasPrefix(value, "bad") {
		panic("cannot take " + value)
	}
	return nil
}

func withLetters() *streams.Topology {
	top := streams.NewTopology()
	top.DeadLetter("dead")
	return top
}

func joinAll(s streams.Stream[string, string]) streams.Table[string, string] {
	return s.Reduce("all", func(all, value string) (string, error) { return all + " " + value, nil })
}

// expectLetters compares the new dead letters with lines like "k=v@t from topic/partition:offset".
func expectLetters(t *testing.T, d *streamtest.Driver, want ...string) []streamtest.DeadLetter {
	t.Helper()
	letters := d.DeadLetters()
	var got []string
	for _, l := range letters {
		got = append(got, fmt.Sprintf("%s=%s@%d from %s/%d:%d", l.Key, l.Value, l.Time.UnixMilli(), l.Topic, l.Partition, l.Offset))
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("dead letters (-want +got):\n%s", diff)
	}
	return letters
}

func expectRedriven(t *testing.T, d *streamtest.Driver, want int) {
	t.Helper()
	if got := d.Redrive(); got != want {
		t.Fatalf("%d letters were fed back, want %d", got, want)
	}
}

func TestADeadLetterLeavesNothingAndComesBackOnce(t *testing.T) {
	top, b := withLetters(), &bug{}
	in := streams.ReadStream(top, lettersIn)
	joinAll(in).To(lettersOut)
	top.Label("vet", "")
	streams.MapRecords(in, func(r streams.Record[string, string]) (string, error) {
		for _, h := range r.Headers {
			clear(h.Value)
		}
		return "", b.check(r.Key, r.Value)
	})
	d := streamtest.New(t, top, onePartition)
	headers := []streams.Header{{Key: "levada.letter", Value: []byte("1")}, {Key: "levada.cause", Value: []byte("mine")}, {Key: "null"}}
	sendAt(d, lettersIn, "k", "a", 1)
	streamtest.SendRecord(d, lettersIn, streams.Record[string, string]{Key: "k", Value: "bad", Time: time.UnixMilli(2), Headers: headers})
	sendAt(d, lettersIn, "k", "c", 3)
	expect(t, d, lettersOut, "k=a@1", "k=a c@3")

	for range 2 { // it fails again, and keeps its position
		l := expectLetters(t, d, "k=bad@2 from in/0:1")[0]
		if l.Step != "vet" || l.Stage != "in" || !strings.Contains(l.Cause, "cannot take bad") || !cmp.Equal(l.Headers, headers) {
			t.Fatalf("the letter is %+v", l)
		}
		expectRedriven(t, d, 1)
	}
	expect(t, d, lettersOut)
	expectCount(t, d, "dead_letter", 3)
	expectCount(t, d, "skipped", 0)
	expectCount(t, d, "written", 2)

	b.mended = true
	expectRedriven(t, d, 1)
	d.Restart()
	expectRedriven(t, d, 0)
	expect(t, d, lettersOut, "k=a c bad@3")
}

func TestThePolicyChoosesAmongFailSkipAndDeadLetter(t *testing.T) {
	top := withLetters()
	top.OnError(func(e *streams.RecordError) error { return []error{nil, streams.ErrSkip, e}[e.Offset] })
	streams.ReadStream(top, lettersIn).Peek(new(bug).check)
	d := streamtest.New(t, top, onePartition)
	d.Together(func() {
		for range 3 {
			sendAt(d, lettersIn, "k", "bad", 1)
		}
	})
	expectLetters(t, d, "k=bad@1 from in/0:0")
	expectCount(t, d, "skipped", 1)
	if failed := new(streams.RecordError); !errors.As(d.Err(), &failed) || failed.Offset != 2 {
		t.Errorf("the job ended with %v", d.Err())
	}
}

func TestARepartitionedLetterGoesBackToItsOwnStage(t *testing.T) {
	top, b := withLetters(), &bug{}
	in, seen := streams.ReadStream(top, lettersIn), streams.Topic[string, string]{Name: "seen"}
	in.To(seen)
	joinAll(streams.KeyBy(in, func(_, _ string) string { return "x" }).Repartition("r", 0).Peek(b.check)).To(lettersOut)
	d := streamtest.New(t, top, onePartition)
	sendAt(d, lettersIn, "k", "bad", 5)
	expectLetters(t, d, "x=bad@5 from test-r-repartition/0:0")
	b.mended = true
	expectRedriven(t, d, 1)
	expect(t, d, seen, "k=bad@5")
	expect(t, d, lettersOut, "x=bad@5")
}

func TestLettersOfAwkwardRecords(t *testing.T) {
	top := withLetters()
	streams.ReadStream(top, lettersIn).Peek(func(_, value string) error { return errors.New(strings.Repeat("é", 1<<20)) })
	d := streamtest.New(t, top, onePartition)
	future, large := d.Now().AddDate(1, 0, 0).UnixMilli(), strings.Repeat("x", graph.MaxRecord)
	sendAt(d, lettersIn, "k", "v", -1)
	sendAt(d, lettersIn, "k", "v", future)
	expectLetters(t, d, "k=v@-1 from in/0:0", fmt.Sprintf("k=v@%d from in/0:1", future))
	for _, r := range streamtest.Read(d, streams.Topic[string, string]{Name: "dead"}) {
		if !r.Time.Equal(d.Now()) {
			t.Errorf("a letter has the timestamp %v, which a broker may refuse", r.Time)
		}
	}

	sendAt(d, lettersIn, "k", large, 1)
	if l := d.DeadLetters()[0]; string(l.Value) != large || l.Final != "" || len(l.Cause) > 2000 || !utf8.ValidString(l.Cause) {
		t.Errorf("a large record's letter has %d bytes, a cause of %d, and says %q", len(l.Value), len(l.Cause), l.Final)
	}
	sendAt(d, lettersIn, "k", large+large[:45_000], 1)
	if l := expectLetters(t, d, "=@1 from in/0:3")[0]; !strings.Contains(l.Final, "1045001 bytes do not fit") {
		t.Errorf("the letter says %q", l.Final)
	}
	expectRedriven(t, d, 3)
}

func TestWorkThatCannotBeRedrivenWaitsForTheJobToBeMended(t *testing.T) {
	key := func(w windowKey, _ string) string { return w.Key }
	for name, work := range map[string]func(*streams.Topology, textStream) textStream{
		"coalesce": func(_ *streams.Topology, s textStream) textStream { return s.Latest("t").Coalesce().Updates() },
		"suppress": func(_ *streams.Topology, s textStream) textStream {
			return s.Latest("t").Suppress("s", time.Second).Updates()
		},
		"window": func(_ *streams.Topology, s textStream) textStream {
			return streams.KeyBy(streams.ReduceWindows(s, "w", streams.Tumbling(time.Second).Final(), windowConcat).Updates(), key)
		},
		"timer": func(top *streams.Topology, s textStream) textStream {
			timers := streams.NewTimers[string](top, "timers", streams.EventTime)
			return streams.ProcessValues(s, "p", func(env *streams.Env, emit procHandler) (procHandler, error) {
				timers.OnFire(env, func(key string, _ time.Time) error { return emit(procRecord{Key: key, Value: "bad"}) })
				return func(r procRecord) error { return timers.Set(env, r.Key, r.Time.Add(time.Second)) }, nil
			}, timers)
		},
	} {
		t.Run(name, func(t *testing.T) {
			top, b := withLetters(), &bug{}
			work(top, streams.ReadStream(top, lettersIn)).Peek(b.check).To(lettersOut)
			g, err := graph.Of(top)
			if err != nil {
				t.Fatal(err)
			}
			job := memrun.New(g, memrun.Options{Partitions: 1, Dir: t.TempDir(), Now: 1e12})
			defer job.Stop()
			job.Produce(lettersIn.Name, -1, record.Record{Time: 1, Key: []byte("k"), Value: []byte("bad")})
			err = job.Finish(true)
			if procWantError(t, err, "no record to write as a dead letter"); !errors.As(err, new(*streams.RecordError)) {
				t.Errorf("the job ended with a %T", err)
			}
			b.mended = true
			job.Upgrade(g)
			if err := job.Finish(true); err != nil {
				t.Fatal(err)
			}
			if out, dead := job.Read(lettersOut.Name, 0), job.Read("dead", 0); len(out) != 1 || string(out[0].Value) != "bad" || len(dead) > 0 {
				t.Errorf("the results are %v, and the dead letters %v", out, dead)
			}
		})
	}
}

func TestARedrivenUpdateDoesNotReplaceANewerRow(t *testing.T) {
	for _, repartitioned := range []bool{false, true} {
		top, b := withLetters(), &bug{}
		in := streams.ReadStream(top, lettersIn).Peek(b.check)
		if repartitioned {
			in = in.Repartition("r", 0)
		}
		in.Latest("t").To(lettersOut)
		d := streamtest.New(t, top, onePartition)
		sendAt(d, lettersIn, "replaced", "bad", 1)
		sendAt(d, lettersIn, "replaced", "new", 2)
		sendAt(d, lettersIn, "last", "old", 3)
		sendAt(d, lettersIn, "last", "bad", 4)
		b.mended = true
		expectRedriven(t, d, 2)
		expect(t, d, lettersOut, "replaced=new@2", "last=old@3", "last=bad@4")
		expectCount(t, d, "superseded", 1)
	}
}

func TestARedrivenRecordDoesNotMoveTime(t *testing.T) {
	top, b := withLetters(), &bug{}
	counts := streams.CountWindows(streams.ReadStream(top, lettersIn).Peek(b.check), "n", streams.Tumbling(10*time.Millisecond).Final())
	streams.Map(counts.Updates(), func(w streams.Windowed[string], n int64) (string, string, error) { return w.Key, fmt.Sprint(n), nil }).
		To(lettersOut)
	d := streamtest.New(t, top, onePartition)
	sendAt(d, lettersIn, "closed", "bad", 1)
	sendAt(d, lettersIn, "ahead", "bad", 500)
	sendAt(d, lettersIn, "open", "bad", 11)
	sendAt(d, lettersIn, "open", "v", 12)
	b.mended = true
	expectRedriven(t, d, 3)
	expect(t, d, lettersOut, "closed=1@1")
	d.CloseWindows()
	expect(t, d, lettersOut, "open=2@12", "ahead=1@500")
}

func TestTablesThatAreRestoredFromTheirTopicTakeNoLetterBack(t *testing.T) {
	top, rows := withLetters(), streams.Topic[string, int64]{Name: "in"}
	table, global := streams.ReadTable(top, "t", rows), streams.ReadGlobalTable(top, "g", rows)
	top.Configure("t", streams.StoreOptions{Changelog: streams.RestoreFromSource})
	d := streamtest.New(t, top, onePartition)
	sendAt(d, rows, "k", 7, 1)
	sendAt(d, lettersIn, "k", "bad", 2)
	if l := expectLetters(t, d, "k=bad@2 from in/0:1")[0]; !strings.Contains(l.Final, "restored from its topic") {
		t.Errorf("the letter says %q", l.Final)
	}
	expectCount(t, d, "skipped", 1) // by the global table
	expectRedriven(t, d, 0)
	d.Restart()
	expectLetters(t, d)
	expectRows(t, streams.Query(d, table).All(t.Context()), "k=7")
	expectRows(t, streams.Query(d, global).All(t.Context()), "k=7")
}

func TestTheDeadLetterTopicHasNoOtherUse(t *testing.T) {
	for topic, want := range map[string]string{"in": "it is read at", "out": "it gets results at", "a b": "cannot be a topic's name"} {
		top := streams.NewTopology()
		top.DeadLetter(topic)
		streams.ReadStream(top, lettersIn).To(lettersOut)
		if err := top.Validate(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("dead letters in %q: got %v, want %q", topic, err, want)
		}
	}
}

// Records fail while they are decoded, before a repartition or after it, as tasks crash and the input grows and
// has to be forwarded. Each must end up in its key's list once in each stage.
func TestEveryRecordCountsOnceAfterRedrivesUnderChaos(t *testing.T) {
	for seed := range uint64(40) {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) { checkRedrivesUnderChaos(t, seed) })
	}
}

func checkRedrivesUnderChaos(t *testing.T, seed uint64) {
	random, broken := rand.New(rand.NewPCG(seed, 7)), true
	failing := func(mark string) func(_, id string) error {
		return func(_, id string) error {
			if broken && strings.HasSuffix(id, mark) && random.IntN(4) > 0 {
				return errors.New("broken")
			}
			return nil
		}
	}
	top, from := withLetters(), lettersIn
	from.Adjust = func(r streams.Record[string, streams.Maybe[string]]) (streams.Maybe[string], time.Time, error) {
		return streams.Maybe[string]{Value: r.Value.Value[:1], OK: true}, time.Time{}, failing("1")("", r.Value.Value)
	}
	in, stateful := streams.ReadMerged(top, from, streams.Topic[string, string]{Name: "other"}), seed%4 != 0
	list := func(s streams.Stream[string, string], name string) streams.Stream[string, string] {
		return s.Reduce(name, func(all, id string) (string, error) { return all + " " + id, nil }).Updates()
	}
	if stateful {
		list(in, "first").To(streams.Topic[string, string]{Name: "first"})
	}
	moved := streams.KeyBy(in.Peek(failing("2")), func(_, id string) string { return id[:1] + "'" })
	list(moved, "second").Peek(failing("3")).To(lettersOut)
	g, err := graph.Of(top)
	if err != nil {
		t.Fatal(err)
	}
	job := memrun.New(g, memrun.Options{
		Partitions: 3, Dir: t.TempDir(), Now: 1e12, Chaos: random, Rescales: true, CrashEvery: 300, Memory: []int64{0, 4000}[seed%2],
	})
	defer job.Stop()

	fed, seen := 0, 0
	redrive := func() {
		for _, e := range job.Read("dead", seen) {
			l, err := deadletter.Parse(&e.Record)
			if err != nil {
				t.Fatal(err)
			}
			job.Redrive(l, e.Record)
			fed, seen = fed+1, e.Seq
		}
	}
	var want []string
	for i := range int64(120) {
		key := string(rune('a' + random.IntN(6)))
		want = append(want, fmt.Sprint(key, i))
		job.Produce([]string{"in", "other"}[random.IntN(2)], -1, record.Record{Time: i, Key: []byte(key), Value: []byte(want[i])})
		for range random.IntN(30) {
			job.Act()
		}
		if i == 60 && seed%3 != 0 {
			job.Grow("in", 5)
		} else if random.IntN(15) == 0 {
			redrive()
		}
	}
	if err := job.Finish(false); err != nil {
		t.Fatal(err)
	}
	broken = false
	redrive()
	if err := job.Finish(true); err != nil || fed == 0 {
		t.Fatalf("after %d letters: %v", fed, err)
	}
	slices.Sort(want)
	for topic, written := range map[string]bool{"first": stateful, "out": true} {
		lists := map[string]string{}
		for _, e := range job.Read(topic, 0) {
			lists[string(e.Key)] = string(e.Value)
		}
		var got []string
		for _, ids := range lists {
			got = append(got, strings.Fields(ids)...)
		}
		if slices.Sort(got); written && !slices.Equal(want, got) {
			t.Errorf("topic %s (-want +got):\n%s", topic, cmp.Diff(want, got))
		}
	}
}

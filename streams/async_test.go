package streams_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/partitions/memrun"
	"github.com/levada-streams/levada/serde"
	"github.com/levada-streams/levada/streams"
	"github.com/levada-streams/levada/streams/streamtest"
)

var (
	asked    = streams.Topic[string, string]{Name: "left"}
	answered = streams.Topic[string, string]{Name: "out"}
	errDown  = errors.New("the service is down")
)

// flaky is a service that fails so many times for each value, and notes what it was asked.
type flaky struct {
	failures map[string]int
	asked    []string
}

func (f *flaky) upper(_ context.Context, _, value string) (string, error) {
	f.asked = append(f.asked, value)
	if f.failures[value]--; f.failures[value] >= 0 {
		return "", errDown
	}
	return strings.ToUpper(value), nil
}

func (f *flaky) expect(t *testing.T, want ...string) {
	t.Helper()
	if diff := cmp.Diff(want, f.asked); diff != "" {
		t.Errorf("calls (-want +got):\n%s", diff)
	}
	f.asked = nil
}

func (f *flaky) topology(o streams.AsyncOptions) *streams.Topology {
	top := streams.NewTopology()
	streams.MapAsync(streams.ReadStream(top, asked), "upper", f.upper, o).To(answered)
	return top
}

func TestResultsWaitForAnEarlierCall(t *testing.T) {
	for name, c := range map[string]struct {
		options       streams.AsyncOptions
		before, after []string
	}{
		"at once":       {streams.AsyncOptions{}, []string{"a", "b", "c", "d"}, []string{"b"}},
		"serial keys":   {streams.AsyncOptions{SerialKeys: true}, []string{"a", "b", "d"}, []string{"b", "c"}},
		"one in flight": {streams.AsyncOptions{InFlight: 1}, []string{"a", "b"}, []string{"b", "c", "d"}},
	} {
		t.Run(name, func(t *testing.T) {
			service := &flaky{failures: map[string]int{"b": 1}}
			c.options.Retries = 1
			d := streamtest.New(t, service.topology(c.options), onePartition)
			for i, key := range []string{"x", "y", "y", "z"} {
				sendAt(d, asked, key, string(rune('a'+i)), int64(i))
			}
			service.expect(t, c.before...)
			expect(t, d, answered, "x=A@0")
			d.Advance(100 * time.Millisecond)
			service.expect(t, c.after...)
			expect(t, d, answered, "y=B@1", "y=C@2", "z=D@3")
		})
	}
}

func TestOffsetsDoNotPassAnUnfinishedCall(t *testing.T) {
	service := &flaky{failures: map[string]int{"b": 1}}
	d := streamtest.New(t, service.topology(streams.AsyncOptions{Retries: 1}), onePartition)
	for i, value := range []string{"a", "b", "c"} {
		sendAt(d, asked, "k", value, int64(i))
	}
	service.expect(t, "a", "b", "c")
	d.Restart()
	service.expect(t, "b", "c")
	expect(t, d, answered, "k=A@0", "k=B@1", "k=C@2")
}

func TestTheBackoffDoublesAndTheLastFailureNamesItsRecord(t *testing.T) {
	service := &flaky{failures: map[string]int{"a": 9}}
	d := streamtest.New(t, service.topology(streams.AsyncOptions{Retries: 2, Backoff: time.Second}), onePartition)
	sendAt(d, asked, "k", "a", 1)
	d.Advance(2999 * time.Millisecond)
	service.expect(t, "a", "a")
	d.Advance(time.Millisecond)
	const want = `step "upper" failed on topic "test-upper-repartition", partition 0, offset 0: after 3 attempts: the service is down`
	if err := d.Err(); !errors.Is(err, errDown) || err.Error() != want {
		t.Errorf("got %v", err)
	}
}

func TestACallIsMadeAgainWithNothingSet(t *testing.T) {
	service := &flaky{failures: map[string]int{"a": 5}}
	d := streamtest.New(t, service.topology(streams.AsyncOptions{}), onePartition)
	sendAt(d, asked, "k", "a", 1)
	d.Advance(time.Minute)
	expect(t, d, answered, "k=A@1")
}

func TestAFailedCallLeavesADeadLetterThatCanBeRedriven(t *testing.T) {
	service := &flaky{failures: map[string]int{"b": 2, "c": 1}}
	top := service.topology(streams.AsyncOptions{NoRetries: true})
	top.DeadLetter("dead")
	d := streamtest.New(t, top, onePartition)
	for i, value := range []string{"a", "b", "c", "d"} {
		sendAt(d, asked, "k", value, int64(i))
	}
	expect(t, d, answered, "k=A@0", "k=D@3")
	if l := d.DeadLetters(); len(l) != 2 || string(l[0].Value) != "b" || l[0].Step != "upper" || l[0].Cause != errDown.Error() {
		t.Errorf("got the letters %+v", l)
	}
	d.Redrive()
	expect(t, d, answered, "k=C@2")
	d.Redrive()
	expect(t, d, answered, "k=B@1")
}

func TestACallThatHangsOrPanicsFails(t *testing.T) {
	for want, call := range map[string]func(context.Context, string, string) (string, error){
		"no answer within 1ms":     func(ctx context.Context, _, _ string) (string, error) { <-ctx.Done(); return "", ctx.Err() },
		"panic at .*async_test.go": func(context.Context, string, string) (string, error) { panic("oh") },
	} {
		top := streams.NewTopology()
		streams.MapAsync(streams.ReadStream(top, asked), "call", call, streams.AsyncOptions{Timeout: time.Millisecond, NoRetries: true})
		d := streamtest.New(t, top, onePartition)
		sendAt(d, asked, "k", "a", 1)
		if err := d.Err(); !regexp.MustCompile(want).MatchString(fmt.Sprint(err)) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestAsyncOptionsAreChecked(t *testing.T) {
	err := new(flaky).topology(streams.AsyncOptions{InFlight: -1, Timeout: -1, Backoff: 5}).Validate()
	for _, want := range []string{"cannot have -1 calls in flight", "is negative", "is under 1 ms"} {
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

// windowedAfter counts the results of a call, in windows of ten seconds.
func windowedAfter(call func(context.Context, string, string) (string, error), o streams.AsyncOptions) *streams.Topology {
	top := streams.NewTopology()
	results := streams.MapAsync(streams.ReadStream(top, asked), "upper", call, o)
	counts := streams.CountWindows(results, "n", streams.Tumbling(10*time.Second).Final())
	streams.Map(counts.Updates(), func(w streams.Windowed[string], n int64) (string, string, error) {
		return w.Key, fmt.Sprint(n), nil
	}).To(answered)
	return top
}

func TestTheWallClockDoesNotMoveTimePastAnUnfinishedCall(t *testing.T) {
	service := &flaky{failures: map[string]int{"b": 1}}
	top := windowedAfter(service.upper, streams.AsyncOptions{Retries: 1, Backoff: 10 * time.Minute})
	top.ConfigureTime(streams.TimeOptions{IdleAfter: time.Second, AdvanceWhenIdle: true})
	d := streamtest.New(t, top, onePartition)
	sendAt(d, asked, "k", "a", 0)
	d.Advance(3 * time.Second)
	sendAt(d, asked, "k", "b", 5000)
	d.Advance(11 * time.Minute)
	expectCount(t, d, "late", 0)
	expect(t, d, answered, "k=2@5000")
}

func TestAsyncResultsAreExactAndNeverLateUnderChaos(t *testing.T) {
	for seed := range uint64(12) {
		input, service := sjHistory(seed, "left", 120, 0), &flaky{failures: map[string]int{}}
		type window struct {
			key   string
			start int64
		}
		counts, last := map[window]int{}, map[window]int64{}
		for i, r := range input {
			w := window{r.key, r.time / 10_000}
			counts[w], last[w], service.failures[r.value] = counts[w]+1, r.time, i%7/5*2
		}
		var want []string
		for w, n := range counts {
			want = append(want, fmt.Sprintf("%s=%d@%d", w.key, n, last[w]))
		}
		o := streams.AsyncOptions{InFlight: 1 + int(seed%4), Retries: 2, Backoff: time.Millisecond, SerialKeys: seed%3 == 0}
		sjChaos(t, windowedAfter(service.upper, o), seed, input, false, want)
	}
}

func TestDeliveryIsOfCommittedResultsInOrderUnderChaos(t *testing.T) {
	for seed := range uint64(12) {
		random, reached := rand.New(rand.NewPCG(seed, 1)), map[string]int64{}
		var job *memrun.Job
		top := streams.NewTopology()
		counts := streams.Count(streams.ReadStream(top, asked), "n")
		counts.To(streams.Topic[string, int64]{Name: "out"})
		counts.Updates().Deliver("host", func(_ context.Context, r streams.Record[string, int64]) error {
			if random.IntN(4) == 0 {
				return errDown
			}
			committed := slices.DeleteFunc(job.Read("out", 0), func(e memrun.Entry) bool { return string(e.Key) != r.Key })
			if r.Value > reached[r.Key]+1 || r.Value > int64(len(committed)) {
				t.Errorf("seed %d: %s got %d after %d, with %d committed", seed, r.Key, r.Value, reached[r.Key], len(committed))
			}
			reached[r.Key] = max(reached[r.Key], r.Value)
			return nil
		}, streams.DeliverOptions{InFlight: 2, Backoff: time.Millisecond})
		g, err := graph.Of(top)
		if err != nil {
			t.Fatal(err)
		}
		job = memrun.New(g, memrun.Options{Partitions: 2, Dir: t.TempDir(), Now: 1 << 40, Chaos: random, CrashEvery: 150})
		want := map[string]int64{}
		for _, r := range sjHistory(seed, "left", 120, 0) {
			job.Produce(r.topic, -1, record.Record{Key: []byte(r.key), Value: []byte(r.value), Time: r.time})
			for want[r.key]++; random.IntN(8) > 0; {
				job.Act()
			}
		}
		if err := job.Finish(false); err != nil || !cmp.Equal(want, reached) {
			t.Errorf("seed %d: delivered %v, want %v; error %v", seed, reached, want, err)
		}
		job.Stop()
	}
}

// The step's stage here also reads the topic that feeds it, and waits for calls in the midst of its merge.
func TestAsyncResultsJoinTheirOwnRecordsUnderChaos(t *testing.T) {
	for seed := range uint64(8) {
		input, service := sjHistory(seed, "left", 80, 0), &flaky{failures: map[string]int{}}
		var want []string
		for i, l := range input {
			service.failures[l.value] = i % 3 / 2
			for _, r := range input {
				if l.key == r.key && l.time == r.time {
					want = append(want, fmt.Sprintf("%s=%s+%s@%d", l.key, l.value, strings.ToUpper(r.value), l.time))
				}
			}
		}
		top := streams.NewTopology()
		records := streams.ReadStream(top, asked)
		results := streams.MapAsync(records, "upper", service.upper, streams.AsyncOptions{InFlight: 2, Retries: 1, Backoff: time.Millisecond})
		streams.JoinStreams(records, results, "j", sjWindow(0, 0, 0), sjOuter).To(answered)
		sjChaos(t, top, seed, input, false, want)
	}
}

func TestARecordThatCannotBeDecodedMakesNoCallAndHoldsNoneUp(t *testing.T) {
	service, top := &flaky{failures: map[string]int{}}, streams.NewTopology()
	top.OnError(func(*streams.RecordError) error { return nil })
	streams.Register(top, serde.New("picky", func(dst []byte, v string) ([]byte, error) { return append(dst, v...), nil },
		func(data []byte) (string, error) {
			if string(data) == "b!" {
				return "", errDown
			}
			return string(data), nil
		}))
	marked := streams.MapValues(streams.ReadStream(top, asked), func(_, v string) (string, error) { return v + "!", nil })
	streams.MapAsync(marked, "upper", service.upper, streams.AsyncOptions{}).To(answered)
	d := streamtest.New(t, top, onePartition)
	d.Together(func() {
		for i, value := range []string{"a", "b", "c", "b"} {
			sendAt(d, asked, "k", value, int64(i))
		}
	})
	sendAt(d, asked, "k", "d", 4)
	service.expect(t, "a!", "c!", "d!")
	expect(t, d, answered, "k=A!@0", "k=C!@2", "k=D!@4")
	expectCount(t, d, "skipped", 2)
}

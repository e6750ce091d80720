package streams_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/levada-streams/levada/internal/model/deadletter"
	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/partitions/memrun"
	"github.com/levada-streams/levada/streams"
	"github.com/levada-streams/levada/streams/streamtest"
)

// allSoFar joins each key's values up to a record. Its own function fails on the bad ones.
func (b *bug) allSoFar(in texts) texts {
	add := func(key, all, v string) (string, error) { return all + v, b.check(key, v) }
	return shown(streams.Over(in, "all", streams.AllRows(), add, nil), func(f streams.Framed[string, string]) string { return f.Aggregate })
}

func TestARecordThatFailsInOverComesBackToThatStepAlone(t *testing.T) {
	top, b, seen := withLetters(), &bug{}, streams.Topic[string, string]{Name: "seen"}
	in := streams.ReadStream(top, lettersIn)
	in.To(seen)
	b.allSoFar(in).To(lettersOut)
	d := streamtest.New(t, top, onePartition)
	headers := []streams.Header{{Key: "via", Value: []byte("web")}}
	sendAt(d, lettersIn, "k", "a", 1)
	streamtest.SendRecord(d, lettersIn, streams.Record[string, string]{Key: "k", Value: "bad", Time: time.UnixMilli(2), Headers: headers})
	sendAt(d, lettersIn, "k", "c", 3)
	for range 2 {
		l := expectLetters(t, d, "k=bad@2 from /0:-1")[0]
		if l.Step != "all" || !strings.Contains(l.Cause, "cannot take bad") || !cmp.Equal(l.Headers, headers) {
			t.Fatalf("the letter is %+v", l)
		}
		expectRedriven(t, d, 1)
	}
	expect(t, d, lettersOut, "k=a@1", "k=ac@3")

	b.mended = true
	d.Restart()
	expectRedriven(t, d, 1)
	expectRedriven(t, d, 0)
	expect(t, d, lettersOut, "k=abad@2", "k=abadc@3")
	expect(t, d, seen, "k=a@1", "k=bad@2", "k=c@3")
}

func TestAResultThatFailsAfterAWaitIsEmittedOnceByARedrive(t *testing.T) {
	for name, c := range map[string]struct {
		step          func(texts) texts
		before, after []string
	}{
		"over": {
			func(in texts) texts { return joinedOver(in, streams.Rows(2)) },
			[]string{"k=a@1", "k=!badc@3"}, []string{"k=a!bad@2"},
		},
		"lag": {func(in texts) texts {
			return shown(streams.Lag(in, "step", streams.RowsBack(1)), func(l streams.Lagged[string]) string { return l.Earlier[0].Value + l.Value })
		}, []string{"k=a@1", "k=!badc@3"}, []string{"k=a!bad@2"}},
		"sequence": {func(in texts) texts {
			is := func(want string) streams.Step[string, string] {
				return streams.Then(func(_, v string) bool { return v == want })
			}
			found := streams.Sequence(in, "step", streams.Within(time.Second), is("a"), is("!bad"))
			return shown(found, func(m streams.Match[string]) string { return strings.Join(m.Values, "") })
		}, nil, []string{"k=a!bad@2"}},
	} {
		t.Run(name, func(t *testing.T) {
			top, mended := withLetters(), false
			c.step(streams.ReadStream(top, lettersIn)).Peek(failingOn("bad", &mended)).To(lettersOut)
			d := streamtest.New(t, top, onePartition)
			for i, value := range []string{"a", "!bad", "c"} {
				sendAt(d, lettersIn, "k", value, int64(i+1))
			}
			expect(t, d, lettersOut, c.before...)
			expectLetters(t, d, "k=!bad@2 from /0:-1")
			expectRedriven(t, d, 1)
			expectLetters(t, d, "k=!bad@2 from /0:-1")
			mended = true
			d.Restart()
			expectRedriven(t, d, 1)
			expect(t, d, lettersOut, c.after...)
			expectLetters(t, d)
		})
	}
}

func failingOn(suffix string, mended *bool) func(_, value string) error {
	return func(_, value string) error {
		if !*mended && strings.HasSuffix(value, suffix) {
			return errors.New("broken")
		}
		return nil
	}
}

func TestAnAbsenceThatFailsHasTheRecordBeforeTheSilence(t *testing.T) {
	top, mended := withLetters(), false
	absences(streams.ReadStream(top, lettersIn), streams.Within(time.Second)).Peek(failingOn("bad", &mended)).To(lettersOut)
	d := streamtest.New(t, top, onePartition)
	sendAt(d, lettersIn, "k", "bad", 1)
	sendAt(d, lettersIn, "other", "v", 1500)
	expectLetters(t, d, "k=bad@1 from /0:-1")
	mended = true
	expectRedriven(t, d, 1)
	expect(t, d, lettersOut, "k=quiet-bad@1001")
}

func TestOnlyTheLatestVersionOfAFailedResultIsEmitted(t *testing.T) {
	top, mended := withLetters(), false
	joinedOver(streams.ReadStream(top, lettersIn), streams.Rows(2)).Peek(failingOn("bad", &mended)).To(lettersOut)
	d := streamtest.New(t, top, onePartition)
	sendAt(d, lettersIn, "k", "bad", 5)
	sendAt(d, lettersIn, "k", "a", 1)
	expectLetters(t, d, "k=bad@5 from /0:-1", "k=bad@5 from /0:-1")
	mended = true
	expectRedriven(t, d, 2)
	expect(t, d, lettersOut, "k=a@1", "k=abad@5")
	expectCount(t, d, "superseded", 1)
}

func TestAFailedResultThatIsNoLongerKeptIsParked(t *testing.T) {
	top, mended := withLetters(), false
	joinedOver(streams.ReadStream(top, lettersIn), streams.Rows(1)).Peek(failingOn("bad", &mended)).To(lettersOut)
	d := streamtest.New(t, top, onePartition)
	sendAt(d, lettersIn, "k", "bad", 5)
	var later []string
	for i := range int64(100) { // time has to pass by steps and for many keys, or it counts as a wrong clock
		sendAt(d, lettersIn, fmt.Sprint(i), "a", (i+1)*60_000)
		later = append(later, fmt.Sprintf("%d=a@%d", i, (i+1)*60_000))
	}
	mended = true
	expectRedriven(t, d, 1)
	expect(t, d, lettersOut, later...)
	expectCount(t, d, "parked", 1)
}

func TestAWaitingRecordThatMayBeCorrectedCannotBeFedBack(t *testing.T) {
	top := withLetters()
	new(bug).allSoFar(joinedOver(streams.ReadStream(top, lettersIn), streams.Rows(1))).To(lettersOut)
	d := streamtest.New(t, top, onePartition)
	sendAt(d, lettersIn, "k", "bad", 1)
	sendAt(d, lettersIn, "k", "a", 2)
	sendAt(d, lettersIn, "k", "b", 3)
	if l := expectLetters(t, d, "k=bad@1 from /0:-1")[0]; !strings.Contains(l.Final, "corrected") {
		t.Errorf("the letter says %q", l.Final)
	}
	expectRedriven(t, d, 0)
}

func TestARecordThatWaitedInAJoinComesBackToThatStepAlone(t *testing.T) {
	top, b := withLetters(), &bug{}
	rows, seen := streams.Topic[string, string]{Name: "rows"}, streams.Topic[string, string]{Name: "seen"}
	in := streams.ReadStream(top, lettersIn)
	in.To(seen)
	both := streams.Inner(func(l, r string) (string, error) { return l + r, b.check("", l) })
	streams.Join(in, streams.ReadTable(top, "t", rows), "j", both).To(lettersOut)
	top.Configure("t", streams.StoreOptions{History: time.Hour})
	top.Configure("j", streams.StoreOptions{Grace: time.Second})
	d := streamtest.New(t, top, onePartition)
	sendAt(d, rows, "k", "1", 1)
	sendAt(d, lettersIn, "k", "bad", 2)
	sendAt(d, lettersIn, "k", "a", 3)
	sendAt(d, rows, "k", "2", 5000)
	sendAt(d, lettersIn, "k", "c", 5000)
	expectLetters(t, d, "k=bad@2 from /0:-1")
	b.mended = true
	expectRedriven(t, d, 1)
	expect(t, d, lettersOut, "k=a1@3", "k=bad1@2")
	expect(t, d, seen, "k=bad@2", "k=a@3", "k=c@5000")
}

// Records fail in a running count and after it, as tasks crash and the input grows. In the end each has its own rank among its key's.
func TestWaitingRecordsCountOnceAfterRedrivesUnderChaos(t *testing.T) {
	for seed := range uint64(20) {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			random, top, mended := rand.New(rand.NewPCG(seed, 7)), withLetters(), false
			count := func(_ string, n int64, id string) (int64, error) { return n + 1, failingOn("1", &mended)("", id) }
			ranked := streams.Over(streams.ReadStream(top, lettersIn), "n", streams.AllRows(), count, nil)
			shown(ranked, func(f streams.Framed[string, int64]) string {
				return withdrawal(f.Withdrawn) + fmt.Sprint(f.Aggregate, " ", f.Value)
			}).
				Peek(failingOn("2", &mended)).To(lettersOut)
			g, err := graph.Of(top)
			if err != nil {
				t.Fatal(err)
			}
			job := memrun.New(g, memrun.Options{
				Partitions: 3, Dir: t.TempDir(), Now: 1e12, Chaos: random, Rescales: true, CrashEvery: 300, Memory: []int64{0, 4000}[seed%2],
			})
			defer job.Stop()
			seen := 0
			redrive := func() {
				for _, e := range job.Read("dead", seen) {
					l, err := deadletter.Parse(&e.Record)
					if err != nil || l.Final != "" {
						t.Fatal(err, l.Final)
					}
					job.Redrive(l, e.Record)
					seen = e.Seq
				}
			}
			want, got, ranks := map[int64]string{}, map[int64]string{}, map[string]int{}
			for i := range int64(80) {
				key := string(rune('a' + random.IntN(6)))
				ranks[key]++
				want[i] = fmt.Sprint(ranks[key], " ", i)
				job.Produce("in", -1, record.Record{Time: i, Key: []byte(key), Value: fmt.Append(nil, i)})
				for range random.IntN(30) {
					job.Act()
				}
				if i == 40 && seed%3 != 0 {
					job.Grow("in", 5)
				} else if random.IntN(15) == 0 {
					redrive()
				}
			}
			if err := job.Finish(false); err != nil {
				t.Fatal(err)
			}
			mended = true
			redrive()
			if err := errors.Join(job.Finish(false), job.Finish(true)); err != nil || seen == 0 {
				t.Fatalf("after letter %d: %v", seen, err)
			}
			for _, e := range job.Read("out", 0) {
				if got[e.Time] == string(e.Value) {
					t.Errorf("%q came twice", e.Value)
				}
				got[e.Time] = string(e.Value)
			}
			if diff := cmp.Diff(want, got); diff != "" {
				t.Errorf("last results (-want +got):\n%s", diff)
			}
		})
	}
}

func TestARedriveDoesNotRepeatTheCallBeforeAWait(t *testing.T) {
	top, b, calls := withLetters(), &bug{}, 0
	call := func(_ context.Context, _, v string) (string, error) { calls++; return v, nil }
	b.allSoFar(streams.MapAsync(streams.ReadStream(top, lettersIn), "call", call, streams.AsyncOptions{})).To(lettersOut)
	d := streamtest.New(t, top, onePartition)
	sendAt(d, lettersIn, "k", "bad", 1)
	sendAt(d, lettersIn, "k", "a", 2)
	b.mended = true
	expectRedriven(t, d, 1)
	if expect(t, d, lettersOut, "k=a@2", "k=bad@1", "k=bada@2"); calls != 2 {
		t.Errorf("two records made %d calls", calls)
	}
}

package streams_test

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/partitions/memrun"
	"github.com/levada-streams/levada/streams"
	"github.com/levada-streams/levada/streams/streamtest"
)

// procRestarting runs a test twice: as it is, and with a send that restarts the job, which keeps its state on disk.
func procRestarting(t *testing.T, topology *streams.Topology, test func(*testing.T, *streamtest.Driver, func(k, v string, ms int64))) {
	for _, restart := range []bool{false, true} {
		t.Run(fmt.Sprint("restart=", restart), func(t *testing.T) {
			d := streamtest.New(t, topology, &streamtest.Options{Partitions: 1, Disk: restart})
			test(t, d, func(k, v string, ms int64) {
				if sendAt(d, procIn, k, v, ms); restart {
					d.Restart()
				}
			})
		})
	}
}

// procUnderChaos runs a topology to the end of time on a history, with crashes and little memory, and returns its output.
func procUnderChaos(t *testing.T, topology *streams.Topology, random *rand.Rand, partitions int, history []procRecord) []string {
	t.Helper()
	return procRescaled(t, topology, random, partitions, history, false)
}

func procRescaled(t *testing.T, topology *streams.Topology, random *rand.Rand, partitions int, history []procRecord, rescales bool) (lines []string) {
	t.Helper()
	g, err := graph.Of(topology)
	if err != nil {
		t.Fatal(err)
	}
	job := memrun.New(g, memrun.Options{
		Partitions: partitions, Dir: t.TempDir(), Now: 1 << 40, Chaos: random, Rescales: rescales, CrashEvery: 150, Memory: []int64{4 << 10, 0}[random.IntN(2)],
	})
	defer job.Stop()
	for _, r := range history {
		job.Produce(procIn.Name, -1, record.Record{Key: []byte(r.Key), Value: []byte(r.Value), Time: r.Time.UnixMilli()})
		for range random.IntN(4) {
			job.Act()
		}
	}
	if err := job.Finish(true); err != nil {
		t.Fatal(err)
	}
	for _, e := range job.Read(procOut.Name, 0) {
		lines = append(lines, fmt.Sprintf("%s=%s@%d", e.Key, e.Value, e.Time))
	}
	return lines
}

// procTicks counts the seconds of the wall clock in a store, and emits the count.
func procTicks(in, out streams.Topic[string, string], every time.Duration) *streams.Topology {
	topology := streams.NewTopology()
	store := streams.NewStore[string, int64](topology, "ticks")
	streams.Process(streams.ReadStream(topology, in), "p", func(env *streams.Env, emit procHandler) (procHandler, error) {
		env.Every(every, streams.WallClock, func(time.Time) error {
			n, _, err := store.Get(env, "n")
			return errors.Join(err, store.Put(env, "n", n+1), emit(procRecord{Key: "n", Value: fmt.Sprint(n + 1)}))
		})
		return func(procRecord) error { return nil }, nil
	}, store).To(out)
	return topology
}

func TestWallClockTimerCommitsWithNoInput(t *testing.T) {
	d := streamtest.New(t, procTicks(procIn, procOut, time.Second), &streamtest.Options{Partitions: 1, Start: time.UnixMilli(500)})
	d.Advance(999 * time.Millisecond)
	expect(t, d, procOut)
	d.Advance(1001 * time.Millisecond)
	expect(t, d, procOut, "n=1@1500", "n=2@2500")
	d.Restart()
	d.Advance(time.Second)
	expect(t, d, procOut, "n=3@3500")
}

func TestEveryOnEventTime(t *testing.T) {
	topology := streams.NewTopology()
	streams.Process(streams.ReadStream(topology, procIn), "p", func(env *streams.Env, emit procHandler) (procHandler, error) {
		env.Every(10*time.Millisecond, streams.EventTime, func(now time.Time) error {
			return emit(procRecord{Key: "tick", Value: fmt.Sprint(now.UnixMilli())})
		})
		return emit, nil
	}).To(procOut)
	procRestarting(t, topology, func(t *testing.T, d *streamtest.Driver, send func(k, v string, ms int64)) {
		for _, ms := range []int64{3, 9, 10, 4, 19, 47, 50} {
			send("k", "", ms)
		}
		d.CloseWindows()
		d.Restart()
		expect(t, d, procOut, "k=@3", "tick=3@3", "k=@9", "k=@10", "tick=10@10", "k=@4", "k=@19", "k=@47", "tick=47@47",
			"k=@50", "tick=50@50", "tick=60@60")
	})
}

func TestEveryIsCancelledAndFailsAsARecordDoes(t *testing.T) {
	for _, clock := range []streams.Clock{streams.EventTime, streams.WallClock} {
		topology := streams.NewTopology()
		topology.OnError(func(*streams.RecordError) error { return nil })
		streams.Process(streams.ReadStream(topology, procIn), "p", func(env *streams.Env, emit procHandler) (procHandler, error) {
			var cancel func()
			calls := 0
			cancel = env.Every(time.Second, clock, func(time.Time) error {
				if calls++; calls == 3 {
					cancel()
				}
				return errors.Join(emit(procRecord{Value: fmt.Sprint(calls)}), map[int]error{2: errors.New("second")}[calls])
			})
			return func(procRecord) error { return nil }, nil
		}).To(procOut)
		d := streamtest.New(t, topology, &streamtest.Options{Partitions: 1, Start: time.UnixMilli(0)})
		for range 5 {
			d.Advance(time.Second)
			streamtest.Send(d, procIn, "k", "")
		}
		expect(t, d, procOut, "=1@1000", "=3@3000")
		expectCount(t, d, "skipped", 1)
	}
}

// procAlarms sets each key's timer to its value, or cancels it if that is empty. Keys that start with "again" repeat.
func procAlarms(clock streams.Clock, again time.Duration) *streams.Topology {
	topology := streams.NewTopology()
	timers := streams.NewTimers[string](topology, "timers", clock)
	streams.ProcessValues(streams.ReadStream(topology, procIn), "p", func(env *streams.Env, emit procHandler) (procHandler, error) {
		timers.OnFire(env, func(key string, at time.Time) error {
			if _, set, err := timers.Get(env, key); set || err != nil {
				return fmt.Errorf("the timer is still set (%w)", err)
			}
			if strings.HasPrefix(key, "again") {
				_ = timers.Set(env, key, at.Add(again))
			}
			return emit(procRecord{Key: key, Value: "fired"})
		})
		return func(r procRecord) error {
			if r.Value == "" {
				return timers.Cancel(env, r.Key)
			}
			ms, err := strconv.ParseInt(r.Value, 10, 64)
			return errors.Join(err, timers.Set(env, r.Key, time.UnixMilli(ms)), emit(r))
		}, nil
	}, timers).To(procOut)
	return topology
}

func TestDurableTimersOnEventTime(t *testing.T) {
	procRestarting(t, procAlarms(streams.EventTime, 10*time.Millisecond), func(t *testing.T, d *streamtest.Driver, send func(k, v string, ms int64)) {
		send("moved", "10", 1)
		send("moved", "30", 2)
		send("cancelled", "10", 3)
		send("cancelled", "", 4)
		send("again", "15", 5)
		expect(t, d, procOut, "moved=10@1", "moved=30@2", "cancelled=10@3", "again=15@5")
		send("last", "900", 35)
		expect(t, d, procOut, "again=fired@15", "again=fired@25", "moved=fired@30", "last=900@35", "again=fired@35")
		send("past", "20", 6) // time does not move
		expect(t, d, procOut, "past=20@6", "past=fired@20")
		d.CloseWindows()
		expect(t, d, procOut, "again=fired@45", "last=fired@900")
		expectCount(t, d, "late", 1)
		expectParked(t, d, "time had ended", "again=@55")
	})
}

func TestAPaymentAfterItsDeadlineDoesNotCancelTheTimer(t *testing.T) {
	const hour = 3600_000
	orders, payments := streams.Topic[string, string]{Name: "orders"}, streams.Topic[string, string]{Name: "payments"}
	for _, repartitioned := range []bool{false, true} {
		top := streams.NewTopology()
		events := streams.ReadMerged(top, orders, payments)
		if repartitioned {
			events = events.Repartition("r", 0)
		}
		timers := streams.NewTimers[string](top, "timers", streams.EventTime)
		streams.ProcessValues(events, "p", func(env *streams.Env, emit procHandler) (procHandler, error) {
			timers.OnFire(env, func(order string, _ time.Time) error { return emit(procRecord{Key: order, Value: "unpaid"}) })
			return func(r procRecord) error {
				if r.Value == "paid" {
					return timers.Cancel(env, r.Key)
				}
				return timers.Set(env, r.Key, r.Time.Add(time.Hour))
			}, nil
		}, timers).To(procOut)
		d := streamtest.New(t, top, onePartition)
		d.Together(func() {
			sendAt(d, orders, "punctual", "placed", 0)
			sendAt(d, orders, "late", "placed", 1)
			sendAt(d, orders, "next", "placed", 3*hour)
			sendAt(d, payments, "punctual", "paid", hour)
			sendAt(d, payments, "late", "paid", 2*hour)
		})
		expect(t, d, procOut, fmt.Sprint("late=unpaid@", hour+1))
	}
}

func TestARecordThatComesBackAfterTimeHasEndedStillHasItsTimerFired(t *testing.T) {
	top, b := withLetters(), &bug{}
	timers := streams.NewTimers[string](top, "timers", streams.EventTime)
	streams.ProcessValues(streams.ReadStream(top, procIn).Peek(b.check), "p", func(env *streams.Env, emit procHandler) (procHandler, error) {
		timers.OnFire(env, func(key string, _ time.Time) error { return emit(procRecord{Key: key, Value: "fired"}) })
		return func(r procRecord) error { return timers.Set(env, r.Key, r.Time.Add(time.Second)) }, nil
	}, timers).To(procOut)
	d := streamtest.New(t, top, onePartition)
	sendAt(d, procIn, "k", "bad", 5)
	d.CloseWindows()
	b.mended = true
	expectRedriven(t, d, 1)
	expect(t, d, procOut, "k=fired@1005")
}

func TestDurableTimersOnTheWallClock(t *testing.T) {
	d := streamtest.New(t, procAlarms(streams.WallClock, time.Second), &streamtest.Options{Start: time.UnixMilli(1000)})
	sendAt(d, procIn, "again", "2000", 0)
	sendAt(d, procIn, "b", "2500", 0)
	sendAt(d, procIn, "past", "5", 0)
	expect(t, d, procOut, "again=2000@0", "b=2500@0", "past=5@0", "past=fired@5")
	d.Restart()
	d.Advance(1499 * time.Millisecond)
	expect(t, d, procOut, "again=fired@2000")
	d.Restart()
	d.Advance(time.Second)
	expect(t, d, procOut, "b=fired@2500", "again=fired@3000")
}

func TestTimerCannotBeSetAgainForTheSameTime(t *testing.T) {
	d := streamtest.New(t, procAlarms(streams.EventTime, 0), onePartition)
	sendAt(d, procIn, "again", "5", 5)
	procWantError(t, d.Err(), "choose a later time")
}

func TestDurableTimersUnderChaos(t *testing.T) {
	for seed := range uint64(12) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			var history []procRecord
			var want []string
			pending, now := map[string]int64{}, int64(0)
			fire := func() {
				for _, key := range slices.SortedFunc(maps.Keys(pending), func(a, b string) int {
					return cmp.Or(cmp.Compare(pending[a], pending[b]), cmp.Compare(a, b))
				}) {
					if pending[key] <= now {
						want = append(want, fmt.Sprintf("%s=fired@%d", key, pending[key]))
						delete(pending, key)
					}
				}
			}
			for i := range int64(500) {
				at := i + i/200*1000 + random.Int64N(30) // the leaps make many fall due at once
				r := procRecord{Key: fmt.Sprint("k", random.IntN(150)), Time: time.UnixMilli(at)}
				now = max(now, at-1)
				fire()
				if delete(pending, r.Key); random.IntN(6) > 0 {
					pending[r.Key] = max(at-20+random.Int64N(300), 0)
					r.Value = fmt.Sprint(pending[r.Key])
					want = append(want, fmt.Sprintf("%s=%s@%d", r.Key, r.Value, at))
				}
				history, now = append(history, r), max(now, at)
				fire()
			}
			now = record.EndOfTime
			fire()
			procSame(t, procUnderChaos(t, procAlarms(streams.EventTime, 0), random, 1, history), want)

			got := procRescaled(t, procAlarms(streams.EventTime, 0), random, 1, history, true)
			for _, lines := range [][]string{got, want} { // keys in different tasks have no order
				slices.SortStableFunc(lines, func(a, b string) int { return cmp.Compare(strings.Split(a, "=")[0], strings.Split(b, "=")[0]) })
			}
			procSame(t, got, want)
		})
	}
}

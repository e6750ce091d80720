package streams_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/levada-streams/levada/internal/model/kv"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/streams"
	"github.com/levada-streams/levada/streams/streamtest"
)

type (
	textStream = streams.Stream[string, string]
	textTable  = streams.Table[string, string]
)

func combinedConcat(a, b string) (string, error) { return a + b, nil }

func combinedFlat[V any](t streams.Table[streams.Windowed[string], V]) textStream {
	return streams.Map(t.Updates(), func(w streams.Windowed[string], v V) (string, string, error) {
		return fmt.Sprint(w.Start.UnixMilli(), "-", w.End.UnixMilli()), fmt.Sprint(v), nil
	})
}

// combinedOperators each show a record's value in what that record sets off, within its stage.
var combinedOperators = map[string]func(*streams.Topology, textStream) textStream{
	"latest with a TTL": func(top *streams.Topology, s textStream) textStream {
		top.Configure("x", streams.StoreOptions{TTL: 20 * time.Millisecond})
		return s.Latest("x").Updates()
	},
	"reduce with a TTL": func(top *streams.Topology, s textStream) textStream {
		top.Configure("x", streams.StoreOptions{TTL: 20 * time.Millisecond})
		return s.Reduce("x", combinedConcat).Updates()
	},
	"aggregate in place": func(_ *streams.Topology, s textStream) textStream {
		counts := streams.Aggregate(s, "x", func(_ string, m map[string]int, v string) (map[string]int, error) {
			if m == nil {
				m = map[string]int{}
			}
			m[v]++
			return m, nil
		})
		return streams.MapValues(counts.Updates(), func(_ string, m map[string]int) (string, error) { return fmt.Sprint(m), nil })
	},
	"hopping": func(_ *streams.Topology, s textStream) textStream {
		return combinedFlat(streams.ReduceWindows(s, "x", streams.Hopping(20*time.Millisecond, 5*time.Millisecond), combinedConcat))
	},
	"sliding": func(_ *streams.Topology, s textStream) textStream {
		return combinedFlat(streams.ReduceWindows(s, "x", streams.Sliding(10*time.Millisecond), combinedConcat))
	},
	"sessions": func(_ *streams.Topology, s textStream) textStream {
		return combinedFlat(streams.ReduceWindows(s, "x", streams.Sessions(5*time.Millisecond), combinedConcat))
	},
	"stream join": func(_ *streams.Topology, s textStream) textStream {
		return streams.JoinStreams(s, s, "x", streams.JoinWindow{After: 10 * time.Millisecond}, tablesOuter)
	},
	"versioned join": func(top *streams.Topology, s textStream) textStream {
		top.Configure("x", streams.StoreOptions{History: time.Second})
		return streams.Join(s, s.Latest("x"), "joined", tablesInner)
	},
	"table join": func(_ *streams.Topology, s textStream) textStream {
		return streams.JoinTables(s.Latest("x"), s.Reduce("y", combinedConcat), "joined", tablesOuter).Updates()
	},
	"dedupe": func(_ *streams.Topology, s textStream) textStream {
		return streams.DedupePerKey(s, "x", func(string, string) int { return 0 }, 5*time.Millisecond)
	},
}

func TestASkippedRecordLeavesNoTraceInAnyOperator(t *testing.T) {
	for name, operator := range combinedOperators {
		t.Run(name, func(t *testing.T) {
			run := func(withBad bool) (out []streams.Record[string, string], skipped int64) {
				top := streams.NewTopology()
				top.OnError(func(*streams.RecordError) error { return nil })
				streams.MapValues(operator(top, streams.ReadStream(top, tablesLeft)), func(_, v string) (string, error) {
					if strings.Contains(v, "!") {
						return "", errors.New("bad")
					}
					return v, nil
				}).To(tablesOut)
				d := streamtest.New(t, top, onePartition)
				random := rand.New(rand.NewPCG(1, 2))
				d.Together(func() {
					for i := range int64(60) {
						key := fmt.Sprint(random.IntN(3))
						if withBad {
							sendAt(d, tablesLeft, key, "!", 3*i)
						}
						sendAt(d, tablesLeft, key, fmt.Sprint(i%10), 3*i)
					}
				})
				d.CloseWindows()
				return streamtest.Read(d, tablesOut), d.Counters()["skipped"]
			}
			want, _ := run(false)
			got, skipped := run(true)
			if diff := cmp.Diff(want, got); diff != "" || len(want) == 0 || skipped == 0 {
				t.Errorf("%d results, %d records skipped (-without +with them):\n%s", len(want), skipped, diff)
			}
		})
	}
}

func TestAKeyThatIsTooLargeIsARecordErrorInAnyOperator(t *testing.T) {
	for name, operator := range combinedOperators {
		t.Run(name, func(t *testing.T) {
			top := streams.NewTopology()
			var failures []error
			top.OnError(func(e *streams.RecordError) error {
				failures = append(failures, e)
				return nil
			})
			operator(top, streams.ReadStream(top, tablesLeft)).To(tablesOut)
			d := streamtest.New(t, top, onePartition)
			sendAt(d, tablesLeft, strings.Repeat("k", kv.MaxKey+1), "v", 1)
			expect(t, d, tablesOut)
			if len(failures) != 1 || !errors.Is(failures[0], kv.ErrTooLarge) {
				t.Errorf("the failures are %.200v", failures)
			}
		})
	}
}

func TestJoinForgetsARowThatCameAndWentWithinACoalescedCommit(t *testing.T) {
	for name, join := range map[string]func(l, r textTable) textTable{
		"by key": func(l, r textTable) textTable { return streams.JoinTables(l, r, "joined", tablesLeftJoin) },
		"swapped": func(l, r textTable) textTable {
			return streams.JoinTables(r, l, "joined", streams.Outer(func(r, l streams.Maybe[string]) (string, error) {
				return tablesOrDash(l) + "+" + tablesOrDash(r), nil
			}))
		},
	} {
		t.Run(name, func(t *testing.T) {
			top := streams.NewTopology()
			shown := streams.ReadTable(top, "r", tablesRight).Coalesce().Filter(func(_, v string) bool { return v != "hidden" })
			joined := join(streams.ReadTable(top, "l", tablesLeft), shown)
			d := streamtest.New(t, top, onePartition)
			d.Together(func() {
				sendAt(d, tablesRight, "k", "shown", 1)
				sendAt(d, tablesLeft, "k", "l", 2)
				sendAt(d, tablesRight, "k", "hidden", 3)
			})
			expectRows(t, streams.Query(d, joined).All(t.Context()), "k=l+-")
		})
	}
}

func TestIdlenessPassesCoalesce(t *testing.T) {
	top := streams.NewTopology()
	quiet := streams.ReadTable(top, "r", tablesRight).Coalesce().Updates()
	all := streams.ReadStream(top, tablesLeft).Merge(quiet)
	combinedFlat(streams.CountWindows(all, "n", streams.Tumbling(10*time.Second).Final())).To(tablesOut)
	d := streamtest.New(t, top, onePartition)
	sendAt(d, tablesRight, "k", "x", 1000)
	d.Advance(30 * time.Second)
	sendAt(d, tablesLeft, "k", "x", 15_000)
	expect(t, d, tablesOut)
	d.Advance(31 * time.Second)
	expect(t, d, tablesOut, "0-10000=1@1000")
}

func TestTimePassesCoalesceWhenWhatItEmitsIsDueAtOnce(t *testing.T) {
	top := streams.NewTopology()
	calm := streams.ReadTable(top, "l", tablesLeft).Coalesce().Suppress("calm", 0)
	combinedFlat(streams.CountWindows(calm.Updates(), "n", streams.Tumbling(10*time.Second).Final())).To(tablesOut)
	d := streamtest.New(t, top, onePartition)
	sendAt(d, tablesLeft, "k", "x", 1000)
	d.Together(func() {
		sendAt(d, tablesLeft, "j", "x", 1000)
		sendAt(d, tablesLeft, "k", "x", 15_000)
	})
	expect(t, d, tablesOut, "0-10000=1@1000", "0-10000=1@1000")
}

func TestHeldResultsAreNeverLateForAWindowUnderChaos(t *testing.T) {
	const ms, records = time.Millisecond, 200
	top := streams.NewTopology()
	top.ConfigureTime(streams.TimeOptions{IdleAfter: -1})
	l, r := streams.ReadStream(top, tablesLeft), streams.ReadStream(top, tablesRight)
	final := streams.CountWindows(l, "final", streams.Tumbling(20*ms).Final())
	calm := streams.CountWindows(r, "running", streams.Tumbling(20*ms)).Suppress("calm", 15*ms).Coalesce()
	sum := streams.Outer(func(l, r streams.Maybe[int64]) (int64, error) { return l.Value + r.Value, nil })
	both := streams.JoinTables(final, calm, "both", sum)
	by := func(sign int64) func(string, int64, int64) (int64, error) {
		return func(_ string, total, n int64) (int64, error) { return total + sign*n, nil }
	}
	totals := streams.AggregateTable(both, "totals", func(w streams.Windowed[string], _ int64) string { return w.Key }, by(1), by(-1))
	streams.MapTable(totals.Coalesce(), func(_ string, n int64) (string, error) { return fmt.Sprint(n), nil }).To(tablesOut)

	rows := r.Latest("rows")
	top.Configure("rows", streams.StoreOptions{History: 50 * ms})
	top.Configure("waited", streams.StoreOptions{Grace: 10 * ms})
	waited := streams.Join(l, rows.Filter(func(_, v string) bool { return v != "" }), "waited", tablesLeftJoin)
	one := streams.KeyBy(waited, func(_, _ string) string { return "all" })
	sessions := streams.CountWindows(one, "sessions", streams.Sessions(2*ms).Final())
	again := streams.KeyBy(sessions.Updates(), func(w streams.Windowed[string], _ int64) string { return w.Key })
	add := func(a, b int64) (int64, error) { return a + b, nil }
	tens := streams.ReduceWindows(again, "tens", streams.Tumbling(10*ms).Final(), add)
	all := streams.KeyBy(tens.Updates(), func(w streams.Windowed[string], _ int64) string { return w.Key }).Reduce("all", add)
	streams.MapTable(all, func(_ string, n int64) (string, error) { return fmt.Sprint(n), nil }).To(streams.Topic[string, string]{Name: "all"})

	tablesUnderChaos(t, top, func(c *tablesChaos, random *rand.Rand) {
		counts, lefts := map[string]int{}, 0
		for i := range records {
			topic, key := []string{"left", "right"}[random.IntN(2)], fmt.Sprint(random.IntN(8))
			c.send(topic, key, "x", 2*i)
			if counts[key]++; topic == "left" {
				lefts++
			}
		}
		c.finish(true)
		want := map[string]string{}
		for key, n := range counts {
			want[key] = fmt.Sprint(n)
		}
		c.expect("out", want)
		c.expect("all", map[string]string{"all": fmt.Sprint(lefts)})
	})
}

func TestAGroupThatExpiresLeavesNothingStored(t *testing.T) {
	top := streams.NewTopology()
	keep := func(_ string, sum, _ int64) (int64, error) { return sum, nil }
	start := func(w streams.Windowed[string], _ int64) string { return fmt.Sprint(w.Start.Unix()) }
	streams.AggregateTable(tablesTens(top, tablesLeft), "totals", start, keep, keep) // windows expire without a deletion
	top.Configure("totals", streams.StoreOptions{TTL: time.Minute})
	tablesUnderChaos(t, top, func(c *tablesChaos, _ *rand.Rand) {
		for i := range 300 {
			c.send("left", fmt.Sprint("member ", i), "x", i)
		}
		c.finish(false)
		for partition := range int32(3) {
			for at := int64(50_000); at <= 200_000; at += 50_000 {
				c.Produce("left", partition, record.Record{Key: []byte("end"), Time: at})
			}
		}
		c.finish(false)
		members := map[string]bool{}
		logged := c.Read(c.Changelog("totals"), 0)
		for _, e := range logged {
			if delete(members, string(e.Key)); e.Value != nil && strings.Contains(string(e.Key), "member") {
				members[string(e.Key)] = true
			}
		}
		if len(members) > 0 || len(logged) == 0 {
			c.t.Errorf("%d members have outlived their group, in %d records", len(members), len(logged))
		}
	})
}

func TestScansOfWindowAndVersionedStores(t *testing.T) {
	top := streams.NewTopology()
	windows := streams.NewWindowStore[string, string](top, "windows", time.Second, time.Minute)
	versions := streams.NewVersionedStore[string, string](top, "versions", time.Minute)
	streams.Process(streams.ReadStream(top, tablesLeft), "p",
		func(env *streams.Env, _ streams.Handler[string, string]) (streams.Handler[string, string], error) {
			return func(r streams.Record[string, string]) error {
				if r.Key != "scan" {
					return errors.Join(windows.Put(env, r.Key, r.Time, r.Value), versions.Put(env, r.Key, r.Time, r.Value))
				}
				var found []string
				for w, err := range windows.Reverse().Prefix(env, "a", time.UnixMilli(2), r.Time) {
					found = append(found, fmt.Sprint(w.Key.Key, "=", w.Value, " ", err))
				}
				if diff := cmp.Diff([]string{"ab=2 <nil>", "a=3 <nil>"}, found); diff != "" {
					t.Errorf("windows (-want +got):\n%s", diff)
				}
				expectRows(t, versions.All(env), "a=3", "ab=2", "b=4")
				expectRows(t, versions.Range(env, "ab", "b"), "ab=2", "b=4")
				expectRows(t, versions.Reverse().Prefix(env, "a"), "ab=2", "a=3")
				return nil
			}, nil
		}, windows, versions)
	d := streamtest.New(t, top, onePartition)
	for _, row := range []string{"a=1@1", "ab=2@2", "a=3@3", "b=4@4", "scan=x@5"} {
		tablesSend(t, d, "left "+row)
	}
	expectCount(t, d, "processed", 5)
}

package streams_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/levada-streams/levada/streams"
	"github.com/levada-streams/levada/streams/streamtest"
)

var (
	tablesLeft  = streams.Topic[string, string]{Name: "left"}
	tablesRight = streams.Topic[string, string]{Name: "right"}
	tablesOut   = streams.Topic[string, string]{Name: "out"}
	tablesSums  = streams.Topic[string, int64]{Name: "sums"}
)

// tablesRun plays a script on each engine, with and without a restart after each line. A line is an
// input, "left k=v@t" or "left k@t" for a deletion, then " -> " and all that it must cause on out.
func tablesRun[V any](t *testing.T, partitions int, top *streams.Topology, out streams.Topic[string, V], script ...string) *streamtest.Driver {
	t.Helper()
	var d *streamtest.Driver
	for _, mode := range []struct{ disk, restart bool }{{true, true}, {false, true}, {false, false}} {
		d = streamtest.New(t, top, &streamtest.Options{Partitions: partitions, Disk: mode.disk})
		for _, line := range script {
			input, want, _ := strings.Cut(line, " -> ")
			tablesSend(t, d, input)
			if expect(t, d, out, append([]string(nil), strings.Fields(want)...)...); t.Failed() {
				t.Fatalf("at %q with %+v", line, mode)
			}
			if mode.restart {
				d.Restart()
				expect(t, d, out)
			}
		}
	}
	return d
}

func tablesSend(t *testing.T, d *streamtest.Driver, input string) {
	t.Helper()
	var topic, row string
	var ms int64
	if _, err := fmt.Sscan(strings.Replace(input, "@", " ", 1), &topic, &row, &ms); err != nil {
		t.Fatalf("%q: %v", input, err)
	}
	to := streams.Topic[string, string]{Name: topic}
	if key, value, present := strings.Cut(row, "="); present {
		sendAt(d, to, key, value, ms)
	} else {
		streamtest.DeleteAt(d, to, key, time.UnixMilli(ms))
	}
}

// tablesBranchSums sums accounts such as "n:10" by what comes before the colon. It cannot add 13.
func tablesBranchSums(accounts streams.Table[string, string]) streams.Table[string, int64] {
	by := func(sign int64) func(string, int64, string) (int64, error) {
		return func(_ string, sum int64, account string) (int64, error) {
			var amount int64
			_, err := fmt.Sscan(account[2:], &amount)
			if amount == 13 {
				err = errors.New("unlucky")
			}
			return sum + sign*amount, err
		}
	}
	return streams.AggregateTable(accounts, "by-branch", func(_, account string) string { return account[:1] }, by(1), by(-1))
}

func tablesOrDash(m streams.Maybe[string]) string {
	if !m.OK {
		return "-"
	}
	return m.Value
}

var (
	tablesInner    = streams.Inner(func(l, r string) (string, error) { return l + "+" + r, nil })
	tablesLeftJoin = streams.Left(func(l string, r streams.Maybe[string]) (string, error) { return l + "+" + tablesOrDash(r), nil })
	tablesOuter    = streams.Outer(func(l, r streams.Maybe[string]) (string, error) {
		return tablesOrDash(l) + "+" + tablesOrDash(r), nil
	})
)

// tablesReference takes a row to refer to what comes before its first dot, and "none" to nothing.
func tablesReference(_, value string) (string, bool) {
	key, _, _ := strings.Cut(value, ".")
	return key, key != "none"
}

func tablesSkip(top *streams.Topology) { top.OnError(func(*streams.RecordError) error { return nil }) }

func TestRegroupingUpdatesOnceAndDeletesEmptyGroups(t *testing.T) {
	top := streams.NewTopology()
	sums := tablesBranchSums(streams.ReadTable(top, "accounts", tablesLeft))
	sums.To(tablesSums)
	d := tablesRun(t, 1, top, tablesSums,
		"left a1=n:10@1 -> n=10@1",
		"left a2=n:5@3 -> n=15@3",
		"left a1=n:12@2 -> n=17@3",
		"left a2=s:5@4 -> n=12@4 s=5@4",
		"left a3@5",
		"left a1@6 -> n=deleted@6",
		"left a2=s:0@7 -> s=0@7",
		"left a2@8 -> s=deleted@8",
	)
	expectRows(t, streams.Query(d, sums).All(t.Context()))
}

func TestRegroupingNeverRemovesWhatItDidNotAdd(t *testing.T) {
	top := streams.NewTopology()
	tablesSkip(top)
	top.Configure("by-branch", streams.StoreOptions{TTL: 100 * time.Millisecond})
	tablesBranchSums(streams.ReadTable(top, "accounts", tablesLeft)).To(tablesSums)
	tablesRun(t, 1, top, tablesSums,
		"left a1=n:10@1 -> n=10@1",
		"left a2=n:13@2",
		"left a2@3",
		"left a1=n:13@4",
		"left a1=n:7@5 -> n=7@5",
		"left a3=n:1@200 -> n=deleted@105 n=1@200",
		"left a1@201",
		"left a3@202 -> n=deleted@202",
	)
}

func TestJoinTablesOfEachKind(t *testing.T) {
	inputs := []string{"left k=a@5", "right k=x@2", "left k=b@7", "left k@8", "right k=y@9", "right k@10", "right k@11"}
	for name, c := range map[string]struct {
		joiner streams.Joiner[string, string, string]
		want   []string
	}{
		"inner": {tablesInner, []string{"", "k=a+x@5", "k=b+x@7", "k=deleted@8", "", "", ""}},
		"left":  {tablesLeftJoin, []string{"k=a+-@5", "k=a+x@5", "k=b+x@7", "k=deleted@8", "", "", ""}},
		"outer": {tablesOuter, []string{"k=a+-@5", "k=a+x@5", "k=b+x@7", "k=-+x@8", "k=-+y@9", "k=deleted@10", ""}},
	} {
		t.Run(name, func(t *testing.T) {
			top := streams.NewTopology()
			streams.JoinTables(streams.ReadTable(top, "l", tablesLeft), streams.ReadTable(top, "r", tablesRight), "both", c.joiner).To(tablesOut)
			for i, input := range inputs {
				c.want[i] = input + " -> " + c.want[i]
			}
			tablesRun(t, 3, top, tablesOut, c.want...)
		})
	}
}

func TestJoinOfATableWithItsOwnFilter(t *testing.T) {
	top := streams.NewTopology()
	all := streams.ReadTable(top, "all", tablesLeft)
	both := streams.JoinTables(all, all.Filter(func(_, v string) bool { return v != "b" }), "both", tablesInner)
	both.To(tablesOut)
	d := tablesRun(t, 3, top, tablesOut,
		"left k=a@1 -> k=a+a@1 k=a+a@1",
		"left k=b@2 -> k=deleted@2",
		"left k=c@3 -> k=c+c@3 k=c+c@3",
		"left j=c@4 -> j=c+c@4 j=c+c@4",
		"left k@5 -> k=deleted@5",
	)
	expectRows(t, streams.Query(d, both).All(t.Context()), "j=c+c")
}

func tablesOrders(j streams.Joiner[string, string, string]) (*streams.Topology, streams.Table[string, string]) {
	top := streams.NewTopology()
	orders, customers := streams.ReadTable(top, "orders", tablesLeft), streams.ReadTable(top, "customers", tablesRight)
	joined := streams.JoinForeignKey(orders, customers, "joined", tablesReference, j)
	joined.To(tablesOut)
	return top, joined
}

func TestForeignKeyThatComesAndGoes(t *testing.T) {
	inner, _ := tablesOrders(tablesInner)
	tablesRun(t, 3, inner, tablesOut,
		"right c1=ann@1",
		"left o1=none@2",
		"left o1=c1@3 -> o1=c1+ann@3",
		"left o1=none@4 -> o1=deleted@4",
		"right c1=anna@5",
		"left o1=c2@6",
		"right c2=bob@7 -> o1=c2+bob@7",
		"right c2@8 -> o1=deleted@8",
	)
	left, _ := tablesOrders(tablesLeftJoin)
	tablesRun(t, 3, left, tablesOut,
		"left o1=none@2 -> o1=none+-@2",
		"left o1=c1@3 -> o1=c1+-@3",
		"right c1=ann@9 -> o1=c1+ann@9",
		"left o1=none@4 -> o1=none+-@4",
		"left o1@5 -> o1=deleted@5",
		"left o1=c1@6 -> o1=c1+ann@9",
		"left o1@7 -> o1=deleted@7",
		"right c1=anna@10",
	)
}

func TestForeignKeyIgnoresAnswersAboutTheRowThatWasLeft(t *testing.T) {
	for _, move := range [][2]string{{"c1", "c2"}, {"c2", "c1"}, {"c1", "c3"}, {"c3", "c1"}} { // so that each task answers last
		top, _ := tablesOrders(tablesLeftJoin)
		d := streamtest.New(t, top, nil)
		for _, c := range move {
			sendAt(d, tablesRight, c, "is-"+c, 1)
		}
		d.Together(func() {
			sendAt(d, tablesLeft, "o1", move[0], 2)
			sendAt(d, tablesLeft, "o1", move[1], 3)
		})
		expect(t, d, tablesOut, fmt.Sprintf("o1=%s+is-%[1]s@3", move[1]))
	}
}

func TestCoalesceKeepsTheLastUpdateThatWasNotSkipped(t *testing.T) {
	top := streams.NewTopology()
	tablesSkip(top)
	accounts := streams.ReadTable(top, "accounts", tablesLeft)
	coalesced := accounts.Coalesce()
	coalesced.To(tablesOut)
	tablesBranchSums(coalesced).To(tablesSums)
	accounts.Updates().Peek(func(_, v string) error {
		if v == "n:0" {
			return errors.New("empty")
		}
		return nil
	})
	d := streamtest.New(t, top, onePartition)
	tablesSend(t, d, "left a=s:9@1")
	d.Together(func() {
		for _, row := range []string{"c=n:0@2", "a=e:1@2", "b=n:2@3", "a=n:3@4", "a=n:0@5", "b@6"} {
			tablesSend(t, d, "left "+row)
		}
	})
	expect(t, d, tablesOut, "a=s:9@1", "a=n:3@4", "b=deleted@6")
	expect(t, d, tablesSums, "s=9@1", "s=deleted@4", "n=3@4")
	expectCount(t, d, "skipped", 2)
}

func TestSuppressWaitsFromAKeysFirstUpdate(t *testing.T) {
	top := streams.NewTopology()
	streams.ReadTable(top, "rows", tablesLeft).Suppress("calm", 10*time.Millisecond).To(tablesOut)
	d := tablesRun(t, 1, top, tablesOut,
		"left a=1@0",
		"left b=1@4",
		"left a=2@9",
		"left b@10 -> a=2@9",
		"left a=3@14 -> b=deleted@10",
		"left late=1@4 -> late=1@4",
	)
	d.CloseWindows()
	expect(t, d, tablesOut, "a=3@14")
}

func TestJoinDoesNotSeeWhatIsSuppressed(t *testing.T) {
	top := streams.NewTopology()
	calm := streams.ReadTable(top, "r", tablesRight).Suppress("calm", 10*time.Millisecond)
	streams.JoinTables(streams.ReadTable(top, "l", tablesLeft), calm, "both", tablesLeftJoin).To(tablesOut)
	tablesRun(t, 1, top, tablesOut,
		"right k=x@1",
		"left k=a@2 -> k=a+-@2",
		"right k=y@11 -> k=a+y@11",
		"right k=z@12",
		"left k=b@13 -> k=b+y@13",
	)
}

func TestTTLDeletesRowsInOrderOfTheirTimes(t *testing.T) {
	top := streams.NewTopology()
	rows := streams.ReadTable(top, "rows", tablesLeft)
	rows.Filter(func(_, v string) bool { return v != "hidden" }).To(tablesOut)
	top.Configure("rows", streams.StoreOptions{TTL: 10 * time.Millisecond})
	d := tablesRun(t, 1, top, tablesOut,
		"left a=1@0 -> a=1@0",
		"left b=1@1 -> b=1@1",
		"left h=hidden@2",
		"left a=2@5 -> a=2@5",
		"left c=1@10 -> c=1@10",
		"left c=2@7 -> c=2@7",
		"left d=1@17 -> d=1@17 b=deleted@11 a=deleted@15 c=deleted@17",
		"left old=1@3 -> old=1@3 old=deleted@13",
	)
	d.CloseWindows()
	expectRows(t, streams.Query(d, rows).All(t.Context()), "d=1")
}

func TestTTLStartsAnAggregateAgain(t *testing.T) {
	top := streams.NewTopology()
	top.Configure("n", streams.StoreOptions{TTL: 10 * time.Millisecond})
	streams.Count(streams.ReadStream(top, tablesLeft), "n").To(tablesSums)
	tablesRun(t, 1, top, tablesSums,
		"left a=x@0 -> a=1@0",
		"left a=x@9 -> a=2@9",
		"left a=x@19 -> a=deleted@19 a=1@19",
		"left b=x@29 -> b=1@29 a=deleted@29",
	)
}

func TestTTLOfAJoinsResult(t *testing.T) {
	top, _ := tablesOrders(tablesLeftJoin)
	top.Configure("joined", streams.StoreOptions{TTL: 10 * time.Millisecond})
	tablesRun(t, 1, top, tablesOut,
		"left o1=c1@1 -> o1=c1+-@1",
		"left o2=c1@20 -> o2=c1+-@20",
		"right c2=bob@21 -> o1=deleted@11",
	)
}

func TestOlderUpdateFromAnotherPartitionDoesNotUndoADeletion(t *testing.T) {
	top := streams.NewTopology()
	from := tablesLeft
	from.Read.Forward = true
	streams.ReadTable(top, "rows", from).To(tablesOut)
	d := streamtest.New(t, top, &streamtest.Options{Partitions: 2})
	in := func(partition int) streams.Topic[string, string] {
		to := tablesLeft
		to.Partition = func(string, streams.Maybe[string], int) int { return partition }
		return to
	}
	sendAt(d, in(0), "k", "a", 1)
	streamtest.DeleteAt(d, in(1), "k", time.UnixMilli(10))
	d.Restart()
	sendAt(d, in(0), "k", "b", 5)
	expect(t, d, tablesOut, "k=a@1", "k=deleted@10")
	expectCount(t, d, "superseded", 1)

	for range settling {
		sendAt(d, in(0), "j", "c", 12)
		sendAt(d, in(1), "j", "d", 12)
	}
	streamtest.Read(d, tablesOut)
	sendAt(d, in(0), "k", "e", 6) // time has passed the deletion, so it is forgotten
	expect(t, d, tablesOut, "k=e@6")
}

func TestTableMistakes(t *testing.T) {
	type table = streams.Table[string, string]
	for want, build := range map[string]func(*streams.Topology, table){
		"cannot wait for -1s": func(_ *streams.Topology, rows table) { rows.Suppress("s", -time.Second) },
		"has no outer form": func(_ *streams.Topology, rows table) {
			streams.JoinForeignKey(rows, rows, "j", tablesReference, tablesOuter)
		},
		"nil function":        func(_ *streams.Topology, rows table) { streams.JoinForeignKey(rows, rows, "j", nil, tablesInner) },
		"is the zero value":   func(_ *streams.Topology, rows table) { streams.JoinTables(rows, table{}, "j", tablesInner) },
		"is already used":     func(_ *streams.Topology, rows table) { streams.JoinTables(rows, rows, "rows", tablesInner) },
		"cannot have a TTL o": func(top *streams.Topology, _ table) { top.Configure("rows", streams.StoreOptions{TTL: -time.Second}) },
		"cannot have a TTL;": func(top *streams.Topology, rows table) {
			rows.Suppress("s", time.Second)
			top.Configure("s", streams.StoreOptions{TTL: time.Second})
		},
		"which expired rows were passed on": func(top *streams.Topology, rows table) {
			rows.To(tablesOut)
			top.Configure("rows", streams.StoreOptions{TTL: time.Second, Changelog: streams.RestoreFromSource})
		},
	} {
		top := streams.NewTopology()
		build(top, streams.ReadTable(top, "rows", tablesLeft))
		if err := top.Validate(); err == nil || !strings.Contains(err.Error(), want) || !strings.HasPrefix(err.Error(), "tables_test.go:") {
			t.Errorf("want a placed mistake with %q, got %v", want, err)
		}
	}
}

func TestAnUpdateThatIsOlderThanAForgottenDeletionIsParked(t *testing.T) {
	const month = 30 * 24 * 3600_000
	top := streams.NewTopology()
	streams.FromChanges(streams.ReadStream(top, streams.Topic[string, streams.Maybe[string]]{Name: sjLeft.Name}), "t").To(sjOut)
	d := sjPlay(t, top, slices.Concat(
		[]string{"L k=deleted@20 > k=deleted@20"}, slices.Repeat([]string{fmt.Sprintf("L z=x@%d > z=x@%[1]d", month)}, 300),
		[]string{"L k=older@10", "L k=newer@21 > k=newer@21", "L other=first@10 > other=first@10"},
		[]string{"L j=deleted@40 > j=deleted@40", "L j=older@30"})...)
	expectParked(t, d, "may have been deleted", "k=older@10", "j=older@30")
}

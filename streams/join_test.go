package streams_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/levada-streams/levada/streams"
	"github.com/levada-streams/levada/streams/streamtest"
)

// sjTable joins the left topic to the right one as a table, with a history and a grace in milliseconds.
func sjTable(j sjJoiner, history, grace int64) (*streams.Topology, streams.Table[string, string]) {
	top := streams.NewTopology()
	table := streams.ReadTable(top, "t", sjRight)
	streams.Join(streams.ReadStream(top, sjLeft), table, "j", j).To(sjOut)
	top.Configure("t", streams.StoreOptions{History: sjMillis(history)})
	if grace > 0 {
		top.Configure("j", streams.StoreOptions{Grace: sjMillis(grace)})
	}
	return top, table
}

func TestJoinUsesTheCurrentRowAndTheStreamsTime(t *testing.T) {
	inner, _ := sjTable(sjInner, 0, 0)
	sjPlay(t, inner, "L k=a@1", "R k=x@50", "L k=b@2 > k=b+x@2", "R k=y@3", "L k=c@4 > k=c+y@4", "R k=deleted@5", "L k=d@6")
	left, _ := sjTable(sjLefty, 0, 0)
	d := sjPlay(t, left, "L k=a@1 > k=a+none@1", "R k=x@2", "L k=b@3 > k=b+x@3")
	streamtest.Send(d, streams.Topic[streams.Maybe[string], string]{Name: "left"}, streams.Maybe[string]{}, "keyless")
	expect(t, d, sjOut)
	expectCount(t, d, "null_key", 1)
}

func TestJoinSeesTheRowOfEachRecordsTimeOrElseTheFirst(t *testing.T) {
	top, _ := sjTable(sjLefty, 0, 0)
	d := streamtest.New(t, top, nil)
	d.Together(func() {
		for _, action := range []string{"L k=a@1", "L k=b@2", "L k=c@4", "R k=x@2", "R k=y@3", "R k=z@5"} {
			sjDo(t, d, action)
		}
	})
	expect(t, d, sjOut, "k=a+x@1", "k=b+x@2", "k=c+y@4")
}

func TestAQuietTableDoesNotHoldBackTheTimeOfAJoin(t *testing.T) {
	top := streams.NewTopology()
	joined := streams.Join(streams.ReadStream(top, sjLeft), streams.ReadTable(top, "t", sjRight), "j", sjLefty)
	nothing := joined.Filter(func(_, _ string) bool { return false })
	streams.JoinStreams(joined, nothing, "closing", sjWindow(0, 5, 0), sjLefty).To(sjOut)
	top.Configure("t", streams.StoreOptions{History: time.Second})
	sjPlay(t, top, "R k=x@0", "L k=a@1", "L k=b@7 > k=a+x+none@1")
}

func TestATableThatIsLoadedFirstGoesBeforeEarlierRecords(t *testing.T) {
	for _, forward := range []bool{false, true} {
		right := sjRight
		right.Read = streams.ReadOptions{LoadFirst: true, Forward: forward}
		top := streams.NewTopology()
		streams.Join(streams.ReadStream(top, sjLeft), streams.ReadTable(top, "t", right), "j", sjLefty).To(sjOut)
		var input []sjRecord
		var want []string
		for i := range int64(60) {
			key := fmt.Sprint("k", i%12)
			input = append(input, sjRecord{"left", key, "l", i}, sjRecord{"right", key, fmt.Sprint(i / 12), 1000 + i})
			want = append(want, fmt.Sprintf("%s=l+4@%d", key, i))
		}
		for seed := range uint64(10) {
			sjChaos(t, top, seed, input, true, want)
		}
	}
}

func TestJoinLooksAVersionedTableUpAsOfTheRecord(t *testing.T) {
	top, _ := sjTable(sjLefty, 100, 0)
	sjPlay(t, top, "R k=x@10", "R k=z@30", "R k=y@20", "R k=deleted@25",
		"L k=a@9 > k=a+none@9", "L k=a@10 > k=a+x@10", "L k=a@24 > k=a+y@24", "L k=a@25 > k=a+none@25", "L k=a@31 > k=a+z@31")
}

func TestJoinSeesVersionsThroughAFilterAndAMap(t *testing.T) {
	top := streams.NewTopology()
	top.Configure("t", streams.StoreOptions{History: time.Second})
	top.Configure("j", streams.StoreOptions{Grace: time.Millisecond})
	kept := streams.ReadStream(top, sjRight).Latest("t").Filter(func(_, v string) bool { return v != "hidden" })
	loud := streams.MapTable(kept, func(_, v string) (string, error) { return strings.ToUpper(v), nil })
	streams.Join(streams.ReadStream(top, sjLeft), loud, "j", sjLefty).To(sjOut)
	sjPlay(t, top, "R k=x@10", "R k=hidden@20", "R k=z@30", "L k=a@15", "L k=b@25 > k=a+X@15", "end > k=b+none@25")
}

func TestATableThatRacesAheadKeepsTheVersionsThatItsStreamNeeds(t *testing.T) {
	top := streams.NewTopology()
	l := streams.ReadStream(top, sjLeft).OnLate(func(late streams.Stream[string, string]) { late.To(sjLate) })
	streams.Join(l, streams.ReadTable(top, "t", sjRight), "j", sjInner).To(sjOut)
	top.Configure("t", streams.StoreOptions{History: 10 * time.Millisecond})
	d := sjPlay(t, top, slices.Concat(
		[]string{"R k=x@10", "R k=y@20"}, slices.Repeat([]string{"R k=z@5000"}, settling),
		[]string{"L k=a@15 > k=a+x@15", "L k=b@29 > k=b+y@29", "L k=c@19 > k=c+x@19"},
		slices.Repeat([]string{"L k=d@30 > k=d+y@30"}, settling), []string{"L k=e@19"})...)
	expect(t, d, sjLate, "k=e@19")
	expectCount(t, d, "late", 1)
}

func TestALeftJoinParksARecordWhoseVersionHasExpired(t *testing.T) {
	top, _ := sjTable(sjLefty, 10, 0)
	d := sjPlay(t, top, slices.Concat(
		[]string{"R k=x@10"}, slices.Repeat([]string{"R k=y@20"}, settling), slices.Repeat([]string{"R k=z@50"}, settling),
		slices.Repeat([]string{"L k=a@50 > k=a+z@50"}, settling), []string{"L k=b@15", "L other=c@45 > other=c+none@45"})...)
	expectParked(t, d, "no longer has the row", "k=b@15")
}

func TestADeletionThatIsOlderThanTheHistoryIsLate(t *testing.T) {
	top, _ := sjTable(sjLefty, 10, 0)
	d := sjPlay(t, top, append(slices.Repeat([]string{"R k=x@5000"}, settling), "R k=deleted@20", "L k=a@5000 > k=a+x@5000")...)
	expectCount(t, d, "late", 1)
}

func TestJoinWithGraceWaitsForBothSides(t *testing.T) {
	top, _ := sjTable(sjLefty, 100, 10)
	sjPlay(t, top, "L k=b@22", "L k=a@20", "L k=a2@20", "L k=c@5000",
		"R k=x@29", "R k=y@20",
		"R other=o@30 > k=a+y@20 k=a2+y@20",
		"L k=behind@19 > k=behind+none@19",
		"R k=z@21", "R other=o@9000 > k=b+z@22",
		"end > k=c+x@5000")
}

func TestJoinWithGraceStopsWaitingForAnIdleTable(t *testing.T) {
	top, _ := sjTable(sjLefty, 100, 10)
	top.ConfigureTime(streams.TimeOptions{AdvanceWhenIdle: true})
	d := streamtest.New(t, top, onePartition)
	sendAt(d, sjRight, "k", "x", 1)
	d.Advance(50 * time.Second)
	sendAt(d, sjLeft, "k", "a", 9_000_000)
	sendAt(d, sjLeft, "k", "b", 9_000_010)
	expect(t, d, sjOut)
	d.Advance(20 * time.Second)
	expect(t, d, sjOut, "k=a+x@9000000")
}

func TestAVersionedTableEmitsOnlyItsLatestRowsAndAnswersAsOfATime(t *testing.T) {
	top := streams.NewTopology()
	table := streams.ReadTable(top, "t", sjRight)
	table.To(sjOut)
	top.Configure("t", streams.StoreOptions{History: 100 * time.Millisecond})
	d := sjPlay(t, top, "R a=1@110 > a=1@110", "R a=3@130 > a=3@130", "R a=2@120", "R a=4@130 > a=4@130",
		"R b=1@110 > b=1@110", "R b=deleted@140 > b=deleted@140", "R b=2@135", "R c=1@40 > c=1@40", "R d=late@39")
	expectCount(t, d, "late", 1)
	ctx, view := t.Context(), streams.Query(d, table)
	asOf := func(ms int64) streams.View[string, string] { return view.AsOf(time.UnixMilli(ms)) }
	expectRows(t, view.All(ctx), "a=4", "c=1")
	expectRows(t, asOf(125).All(ctx), "a=2", "b=1", "c=1")
	expectRows(t, asOf(139).Reverse().Range(ctx, "a", "b"), "b=2", "a=4")
	if got, ok, err := asOf(119).Get(ctx, "a"); got != "1" || !ok || err != nil {
		t.Errorf("a as of 119 is %q, %v, %v", got, ok, err)
	}

	sendAt(d, sjRight, "e", "1", 235)
	d.CloseWindows()
	expectRows(t, asOf(125).All(ctx), "c=1")
	expectRows(t, asOf(135).All(ctx), "a=4", "b=2", "c=1")
}

func TestAnIdleStreamDoesNotKeepVersionsForEver(t *testing.T) {
	top, table := sjTable(sjInner, 10, 0)
	d := sjPlay(t, top, "R k=x@10", "R k=y@20", "R k=z@5000")
	old := streams.Query(d, table).AsOf(time.UnixMilli(15))
	expectRows(t, old.All(t.Context()), "k=x")
	d.Advance(2 * time.Minute)
	expectRows(t, old.All(t.Context()), "k=x") // it may yet come back
	d.Advance(24 * time.Hour)
	expectRows(t, old.All(t.Context()))
}

func TestAsOfRefusesATableWithoutVersions(t *testing.T) {
	top, table := sjTable(sjInner, 0, 0)
	_, _, err := streams.Query(streamtest.New(t, top, nil), table).AsOf(time.UnixMilli(1)).Get(t.Context(), "k")
	if err == nil || !strings.Contains(err.Error(), "keeps no versions") {
		t.Errorf("got %v", err)
	}
}

func TestATableRestoredFromItsTopicIsAsItWas(t *testing.T) {
	top := streams.NewTopology()
	table := streams.ReadTable(top, "t", sjRight)
	table.To(sjOut)
	streams.Join(streams.ReadStream(top, sjLeft), table, "j", sjLefty).To(sjOut)
	top.Configure("t", streams.StoreOptions{Changelog: streams.RestoreFromSource})
	d := sjPlay(t, top, "R a=1@1 > a=1@1", "R b=2@2 > b=2@2", "R a=3@3 > a=3@3", "R b=deleted@4 > b=deleted@4",
		"L a=l@5 > a=l+3@5", "L b=l@5 > b=l+none@5")
	d.Together(func() { // the restore must stop short of a row that has yet to be processed
		sendAt(d, sjLeft, "a", "m", 6)
		sendAt(d, sjRight, "a", "4", 7)
		d.Restart()
	})
	expect(t, d, sjOut, "a=4@7", "a=m+3@6")
	expectRows(t, streams.Query(d, table).All(t.Context()), "a=4")
	expect(t, d, streams.Topic[string, string]{Name: "test-t-changelog"})
}

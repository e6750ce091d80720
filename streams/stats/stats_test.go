package stats_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/levada-streams/levada/streams"
	"github.com/levada-streams/levada/streams/stats"
	"github.com/levada-streams/levada/streams/streamtest"
)

type order struct {
	Shop, Customer string
	Cents          int64
}

var (
	orders = streams.Topic[string, order]{Name: "orders"}
	cents  = func(o order) int64 { return o.Cents }
	buyer  = func(o order) string { return o.Customer }
)

func TestEachStatGivesItsResult(t *testing.T) {
	top, out := streams.NewTopology(), streams.Topic[string, stats.Summary]{Name: "out"}
	median, dearest := stats.Median("median", cents), stats.MaxBy("dearest", buyer, cents)
	stats.ByKey(streams.ReadStream(top, orders), "shops",
		stats.Count[order]("n"), stats.Sum("large", cents).Where(func(o order) bool { return o.Cents > 150 }), stats.Avg("avg", cents),
		stats.StdDev("spread", cents), median, stats.Percentile("p90", 0.9, cents), stats.Min("min", cents), stats.Max("max", buyer),
		stats.MinBy("cheapest", buyer, cents), dearest, stats.First("first", cents), stats.Last("last", cents),
		stats.CountDistinct("buyers", buyer), stats.ApproxDistinct("about", buyer), stats.Collect("all", cents),
	).To(out)
	d := streamtest.New(t, top, nil)
	for i, o := range []order{{Customer: "bo", Cents: 300}, {Customer: "al", Cents: 100}, {Customer: "bo", Cents: 200}} {
		streamtest.SendRecord(d, orders, streams.Record[string, order]{Key: "a", Value: o, Time: time.UnixMilli(int64(i + 1))})
	}
	last := streamtest.Read(d, out)[2].Value
	const want = `{"n":3,"large":500,"avg":200,"spread":100,"median":200,"p90":280,"min":100,"max":"bo","cheapest":"al","dearest":"bo",` +
		`"first":300,"last":200,"buyers":2,"about":2,"all":[300,100,200]}`
	if last.String() != want {
		t.Errorf("got %v", last)
	}
	if m, err := median.In(last); m != 200 || err != nil {
		t.Errorf("the median is %v, %v", m, err)
	}
	if _, err := stats.Sum("other", cents).In(last); err == nil {
		t.Error("a Stat that the summary lacks was read")
	}
}

func TestGroupsFollowATableAndSessionsMerge(t *testing.T) {
	top := streams.NewTopology()
	shops, visits := streams.Topic[string, stats.Summary]{Name: "shops"}, streams.Topic[streams.Windowed[string], stats.Summary]{Name: "visits"}
	table := streams.ReadTable(top, "orders", orders)
	stats.ByGroup(table, "shops", func(_ string, o order) string { return o.Shop }, stats.Max("max", cents)).To(shops)
	byShop := streams.KeyBy(table.Updates(), func(_ string, o order) string { return o.Shop })
	stats.ByWindow(byShop, "visits", streams.Sessions(time.Second).Final(), stats.Median("median", cents)).To(visits)
	d := streamtest.New(t, top, nil)
	for i, o := range []order{{"a", "", 5}, {"a", "", 9}, {"a", "", 2}} {
		streamtest.SendRecord(d, orders, streams.Record[string, order]{Key: fmt.Sprint(min(i, 1)), Value: o, Time: time.UnixMilli(int64(i + 1))})
	}
	d.CloseWindows()
	var got []string
	for _, r := range streamtest.Read(d, shops) {
		got = append(got, r.Value.String())
	}
	for _, r := range streamtest.Read(d, visits) {
		got = append(got, r.Value.String())
	}
	if diff := cmp.Diff([]string{`{"max":5}`, `{"max":9}`, `{"max":5}`, `{"median":5}`}, got); diff != "" {
		t.Error(diff)
	}
}

func TestMistakesNameTheStatAndTheLine(t *testing.T) {
	top := streams.NewTopology()
	stats.ByGroup(streams.ReadTable(top, "orders", orders), "shops", func(_ string, o order) string { return o.Shop },
		stats.Percentile("p", 95, cents), stats.First("first", cents), stats.Sum("p", cents), stats.Stat[order, int]{})
	got := fmt.Sprint(top.Validate())
	for _, want := range []string{"stats_test.go:", `"p" of "shops" cannot be the percentile 95`, "goes by time", "the name of another", "zero value"} {
		if !strings.Contains(got, want) {
			t.Errorf("nothing says %q in\n%s", want, got)
		}
	}
}

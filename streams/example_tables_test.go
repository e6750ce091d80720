package streams_test

import (
	"context"
	"fmt"
	"time"

	"github.com/levada-streams/levada/streams"
	"github.com/levada-streams/levada/streams/streamtest"
)

func ExampleAggregate() {
	orders := streams.Topic[string, Order]{Name: "orders"}
	totals := streams.Topic[string, int64]{Name: "totals"}

	t := streams.NewTopology()
	byCustomer := streams.KeyBy(streams.ReadStream(t, orders), func(_ string, o Order) string { return o.Customer })
	streams.Aggregate(byCustomer, "spend", func(_ string, sum int64, o Order) (int64, error) { return sum + o.Cents, nil }).To(totals)

	d := drive(t)
	streamtest.Send(d, orders, "o1", Order{"o1", "ana", 350})
	streamtest.Send(d, orders, "o2", Order{"o2", "ana", 420})
	printTopic(d, totals)
	// Output:
	// totals: ana = 350
	// totals: ana = 770
}

func ExampleAggregateTable() {
	open := streams.Topic[string, Order]{Name: "open-orders"}
	debts := streams.Topic[string, int64]{Name: "debts"}

	t := streams.NewTopology()
	orders := streams.ReadTable(t, "orders", open)
	owed := streams.AggregateTable(orders, "owed",
		func(_ string, o Order) string { return o.Customer },
		func(_ string, sum int64, o Order) (int64, error) { return sum + o.Cents, nil },
		func(_ string, sum int64, o Order) (int64, error) { return sum - o.Cents, nil })
	owed.To(debts)

	d := drive(t)
	streamtest.Send(d, open, "o1", Order{"o1", "ana", 350})
	streamtest.Send(d, open, "o2", Order{"o2", "ana", 420})
	streamtest.Send(d, open, "o1", Order{"o1", "ana", 300})
	streamtest.Delete(d, open, "o2")
	printTopic(d, debts)
	// Output:
	// debts: ana = 350
	// debts: ana = 770
	// debts: ana = 720
	// debts: ana = 300
}

func ExampleJoinTables() {
	t := streams.NewTopology()
	names := streams.ReadTable(t, "names", streams.Topic[string, string]{Name: "names"})
	cities := streams.ReadTable(t, "cities", streams.Topic[string, string]{Name: "cities"})
	labels := streams.JoinTables(names, cities, "labels",
		streams.Inner(func(name, city string) (string, error) { return name + ", " + city, nil }))
	out := streams.Topic[string, string]{Name: "labels"}
	labels.To(out)

	d := drive(t)
	sendAfterNoon(d, "names", 0, "u1", "Ana")
	sendAfterNoon(d, "cities", 1, "u1", "Porto")
	sendAfterNoon(d, "cities", 2, "u1", "Funchal")
	printTopic(d, out)
	// Output:
	// labels: u1 = Ana, Porto
	// labels: u1 = Ana, Funchal
}

func ExampleJoinForeignKey() {
	t := streams.NewTopology()
	orders := streams.ReadTable(t, "orders", streams.Topic[string, Order]{Name: "orders"})
	cities := streams.ReadTable(t, "cities", streams.Topic[string, string]{Name: "cities"}) // by customer
	routes := streams.JoinForeignKey(orders, cities, "routes",
		func(_ string, o Order) (string, bool) { return o.Customer, o.Customer != "" },
		streams.Inner(func(o Order, city string) (string, error) { return o.ID + " to " + city, nil }))
	out := streams.Topic[string, string]{Name: "routes"}
	routes.To(out)

	d := drive(t)
	sendAfterNoon(d, "cities", 0, "ana", "Porto")
	sendAfterNoon(d, "orders", 1, "o1", Order{"o1", "ana", 350})
	sendAfterNoon(d, "cities", 2, "ana", "Funchal")
	printTopic(d, out)
	// Output:
	// routes: o1 = o1 to Porto
	// routes: o1 = o1 to Funchal
}

func ExampleTable_Suppress() {
	t := streams.NewTopology()
	counts := streams.Count(streams.ReadStream(t, streams.Topic[string, string]{Name: "clicks"}), "counts")
	totals := streams.Topic[string, int64]{Name: "totals"}
	counts.Suppress("held", 5*time.Minute).To(totals)

	d := drive(t)
	sendAfterNoon(d, "clicks", 0, "/home", "ana")
	sendAfterNoon(d, "clicks", 1, "/home", "bo")
	sendAfterNoon(d, "clicks", 6, "/docs", "bo")
	printTopic(d, totals)
	// Output: totals: /home = 2
}

func ExampleTopology_Configure() {
	t := streams.NewTopology()
	pages := streams.ReadStream(t, streams.Topic[string, string]{Name: "visits"}).Latest("last-page")
	t.Configure("last-page", streams.StoreOptions{TTL: time.Hour})

	d := drive(t)
	sendAfterNoon(d, "visits", 0, "ana", "/home")
	sendAfterNoon(d, "visits", 90, "bo", "/docs") // by then the first row has expired
	for row, err := range streams.Query(d, pages).All(context.Background()) {
		fmt.Println(row.Key, row.Value, err)
	}
	// Output: bo /docs <nil>
}

func ExampleView_Watch() {
	t := streams.NewTopology()
	counts := streams.Count(streams.ReadStream(t, streams.Topic[string, string]{Name: "clicks"}), "counts")
	ctx, app := context.Background(), drive(t) // only an *actors.App has changelogs to follow

	for change, err := range streams.Query(app, counts).Watch(ctx, "/home") {
		if err != nil {
			fmt.Println("the watch has ended:", err)
			break
		}
		fmt.Println(change.Value.Value, change.Value.OK) // not OK if the row was deleted
	}
}

func ExampleQuery() {
	t := streams.NewTopology()
	counts := streams.Count(streams.ReadStream(t, streams.Topic[string, string]{Name: "clicks"}), "counts")
	ctx, app := context.Background(), drive(t) // an *actors.App is queried in the same way
	for _, page := range []string{"/home", "/docs", "/shop", "/home"} {
		sendAfterNoon(app, "clicks", 0, page, "ana")
	}

	view := streams.Query(app, counts)
	n, ok, err := view.Get(ctx, "/home")
	fmt.Println(n, ok, err)
	for row, err := range view.Range(ctx, "/a", "/m") {
		fmt.Println(row.Key, row.Value, err)
	}

	last := "/home" // of the page before
	for row, err := range view.After(last).Limit(50).All(ctx) {
		fmt.Println(row.Key, row.Value, err)
	}

	view = view.Observe(func(r streams.Reading) { fmt.Println(r.Stage, r.Partition, r.Standby, r.Lag) })
	n, ok, err = view.Stale(1000).Get(ctx, "/home")
	fmt.Println(n, ok, err)
	// Output:
	// 2 true <nil>
	// /docs 1 <nil>
	// /home 2 <nil>
	// /shop 1 <nil>
	// clicks 0 false 0
	// 2 true <nil>
}

package streams_test

import (
	"context"
	"fmt"
	"time"

	"github.com/levada-streams/levada/streams"
	"github.com/levada-streams/levada/streams/streamtest"
)

func printWindows(d *streamtest.Driver, topic string) {
	for _, r := range streamtest.Read(d, streams.Topic[streams.Windowed[string], int64]{Name: topic}) {
		fmt.Printf("%s: %s from %s for %v = %d\n", topic, r.Key.Key, r.Key.Start.Format("15:04"), r.Key.End.Sub(r.Key.Start), r.Value)
	}
}

func ExampleCountWindows() {
	t := streams.NewTopology()
	clicks := streams.ReadStream(t, streams.Topic[string, string]{Name: "clicks"}) // users, by page
	lateClicks := streams.Topic[string, string]{Name: "late-clicks"}
	clicks = clicks.OnLate(func(late streams.Stream[string, string]) { late.To(lateClicks) })

	hourly := streams.Tumbling(time.Hour).Grace(5 * time.Minute).Final()
	counts := streams.CountWindows(clicks, "clicks-per-hour", hourly)
	counts.To(streams.Topic[streams.Windowed[string], int64]{Name: "hourly-clicks"})

	d := drive(t)
	sendAfterNoon(d, "clicks", 10, "/home", "ana")
	sendAfterNoon(d, "clicks", 62, "/home", "bo")
	sendAfterNoon(d, "clicks", 59, "/home", "chidi") // within the grace
	sendAfterNoon(d, "clicks", 65, "/home", "bo")    // closes the first hour
	sendAfterNoon(d, "clicks", 58, "/home", "dana")
	printWindows(d, "hourly-clicks")
	printTopic(d, lateClicks)
	// Output:
	// hourly-clicks: /home from 12:00 for 1h0m0s = 2
	// late-clicks: /home = dana
}

func ExampleReduceWindows() {
	t := streams.NewTopology()
	clicks := streams.ReadStream(t, streams.Topic[string, string]{Name: "clicks"})
	counts := streams.CountWindows(clicks, "clicks-per-hour", streams.Tumbling(time.Hour).Final())

	byPage := streams.KeyBy(counts.Updates(), func(w streams.Windowed[string], _ int64) string { return w.Key })
	daily := streams.ReduceWindows(byPage, "clicks-per-day", streams.Tumbling(24*time.Hour).Final(),
		func(a, b int64) (int64, error) { return a + b, nil })
	daily.To(streams.Topic[streams.Windowed[string], int64]{Name: "daily-clicks"})

	d := drive(t)
	for _, minutes := range []int{10, 20, 200} {
		sendAfterNoon(d, "clicks", minutes, "/home", "ana")
	}
	d.CloseWindows()
	printWindows(d, "daily-clicks")
	// Output: daily-clicks: /home from 00:00 for 24h0m0s = 3
}

func ExampleCalendar() {
	t := streams.NewTopology()
	clicks := streams.ReadStream(t, streams.Topic[string, string]{Name: "clicks"})

	months := streams.Calendar(streams.Month, "America/Chicago").Final()
	monthly := streams.CountWindows(clicks, "clicks-per-month", months)
	monthly.To(streams.Topic[streams.Windowed[string], int64]{Name: "monthly-clicks"})

	d := drive(t)
	sendAfterNoon(d, "clicks", 10, "/home", "ana") // in March, whose clocks go forward
	d.CloseWindows()
	printWindows(d, "monthly-clicks")
	// Output: monthly-clicks: /home from 06:00 for 743h0m0s = 1
}

func ExampleSessions() {
	t := streams.NewTopology()
	pages := streams.ReadStream(t, streams.Topic[string, string]{Name: "pages"}) // by user
	visits := streams.CountWindows(pages, "visits", streams.Sessions(30*time.Minute).Final())
	visits.To(streams.Topic[streams.Windowed[string], int64]{Name: "visits"})

	d := drive(t)
	for _, minutes := range []int{0, 20, 45, 120} {
		sendAfterNoon(d, "pages", minutes, "ana", "/home")
	}
	printWindows(d, "visits")
	// Output: visits: ana from 12:00 for 45m0s = 3
}

func ExampleCogroup() {
	t := streams.NewTopology()
	orders := streams.ReadStream(t, streams.Topic[string, Order]{Name: "orders"})     // by customer
	payments := streams.ReadStream(t, streams.Topic[string, int64]{Name: "payments"}) // the same

	bought := streams.PartOf(orders, "orders", func(_ string, owed int64, o Order) (int64, error) { return owed + o.Cents, nil })
	paid := streams.PartOf(payments, "payments", func(_ string, owed, cents int64) (int64, error) { return owed - cents, nil })
	owed := streams.Cogroup("owed", bought, paid)
	debts := streams.Topic[string, int64]{Name: "debts"}
	owed.To(debts)

	d := drive(t)
	sendAfterNoon(d, "orders", 0, "ana", Order{"o1", "ana", 350})
	sendAfterNoon(d, "payments", 1, "ana", int64(300))
	printTopic(d, debts)
	// Output:
	// debts: ana = 350
	// debts: ana = 50
}

func ExampleFetch() {
	t := streams.NewTopology()
	clicks := streams.ReadStream(t, streams.Topic[string, string]{Name: "clicks"})
	hourly := streams.CountWindows(clicks, "hourly", streams.Tumbling(time.Hour).Retain(24*time.Hour))
	ctx, app := context.Background(), drive(t)
	sendAfterNoon(app, "clicks", 10, "/home", "ana")
	sendAfterNoon(app, "clicks", 20, "/docs", "ana")
	sendAfterNoon(app, "clicks", 70, "/home", "bo")
	from, to := noon, noon.Add(time.Hour)

	hours := streams.Query(app, hourly)
	n, ok, err := hours.Get(ctx, streams.Windowed[string]{Key: "/home", Start: noon, End: noon.Add(time.Hour)})
	fmt.Println(n, ok, err)
	for r, err := range streams.Fetch(ctx, hours, "/home", from, to) { // one key
		fmt.Println(r.Key.Start, r.Value, err)
	}
	for r, err := range hours.During(from, to).All(ctx) { // every key
		fmt.Println(r.Key.Key, r.Key.Start, r.Value, err)
	}
	// Output:
	// 1 true <nil>
	// 2026-03-02 12:00:00 +0000 UTC 1 <nil>
	// 2026-03-02 13:00:00 +0000 UTC 1 <nil>
	// /docs 2026-03-02 12:00:00 +0000 UTC 1 <nil>
	// /home 2026-03-02 12:00:00 +0000 UTC 1 <nil>
	// /home 2026-03-02 13:00:00 +0000 UTC 1 <nil>
}

package streams_test

import (
	"fmt"
	"time"

	"github.com/levada-streams/levada/streams"
	"github.com/levada-streams/levada/streams/streamtest"
)

func ExampleOver() {
	t := streams.NewTopology()
	payments := streams.ReadStream(t, streams.Topic[string, int64]{Name: "payments"}) // cents, by card

	lastHour := streams.Over(payments, "last-hour", streams.Within(time.Hour),
		func(_ string, sum, cents int64) (int64, error) { return sum + cents, nil },
		func(_ string, sum, cents int64) (int64, error) { return sum - cents, nil })
	previous := streams.Lag(payments, "previous", streams.RowsBack(1))

	spent, pairs := streams.Topic[string, streams.Framed[int64, int64]]{Name: "spent"}, streams.Topic[string, streams.Lagged[int64]]{Name: "pairs"}
	lastHour.To(spent)
	previous.To(pairs)
	d := drive(t)
	sendAfterNoon(d, "payments", 0, "ana", int64(500))
	sendAfterNoon(d, "payments", 60, "ana", int64(20))
	sendAfterNoon(d, "payments", 61, "ana", int64(3))
	printTopic(d, spent)
	printTopic(d, pairs)
	// Output:
	// spent: ana = {500 500 false}
	// spent: ana = {20 520 false}
	// spent: ana = {3 23 false}
	// pairs: ana = {500 [{0 false}] false}
	// pairs: ana = {20 [{500 true}] false}
	// pairs: ana = {3 [{20 true}] false}
}

func ExampleSequence() {
	t := streams.NewTopology()
	events := streams.ReadStream(t, streams.Topic[string, string]{Name: "events"}) // their kinds, by customer

	silences := streams.Absent(events, "silences", streams.Within(10*time.Minute))
	unpaid := streams.Sequence(events, "unpaid", streams.Within(30*time.Minute),
		streams.Then(func(_, kind string) bool { return kind == "order" }),
		streams.ThenNo(func(_, kind string) bool { return kind == "payment" }))

	quiet, reminders := streams.Topic[string, streams.Absence[string]]{Name: "quiet"}, streams.Topic[string, streams.Match[string]]{Name: "reminders"}
	silences.To(quiet)
	unpaid.To(reminders)
	d := drive(t)
	sendAfterNoon(d, "events", 0, "ana", "order")
	sendAfterNoon(d, "events", 1, "bo", "order")
	sendAfterNoon(d, "events", 9, "bo", "payment")
	sendAfterNoon(d, "events", 40, "ana", "payment")
	for _, r := range streamtest.Read(d, quiet) {
		fmt.Println(r.Time.Format("15:04"), r.Key, "quiet:", r.Value.Quiet)
	}
	for _, r := range streamtest.Read(d, reminders) {
		fmt.Println(r.Time.Format("15:04"), r.Key, "unpaid:", r.Value.Values)
	}
	// Output:
	// 12:10 ana quiet: true
	// 12:19 bo quiet: true
	// 12:40 ana quiet: false
	// 12:30 ana unpaid: [order]
}

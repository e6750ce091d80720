package streams_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/levada-streams/levada/streams"
	"github.com/levada-streams/levada/streams/streamtest"
	"github.com/levada-streams/levada/tools/manual"
)

// The examples share few types, since each new one compiles the operators again.
type Order struct {
	ID, Customer string
	Cents        int64
}

var noon = time.Date(2026, 3, 2, 12, 0, 0, 0, time.UTC)

// drive runs a topology with no broker. A test would pass its own *testing.T.
func drive(t *streams.Topology) *streamtest.Driver {
	return streamtest.New(manual.T, t, &streamtest.Options{Partitions: 1})
}

// sendAfterNoon writes a record whose time is some minutes after noon.
func sendAfterNoon[V any](d *streamtest.Driver, topic string, minutes int, key string, value V) {
	r := streams.Record[string, V]{Key: key, Value: value, Time: noon.Add(time.Duration(minutes) * time.Minute)}
	streamtest.SendRecord(d, streams.Topic[string, V]{Name: topic}, r)
}

func printTopic[V any](d *streamtest.Driver, topic streams.Topic[string, V]) {
	for _, r := range streamtest.Read(d, topic) {
		fmt.Printf("%s: %s = %v\n", topic.Name, r.Key, r.Value)
	}
}

func Example() {
	orders := streams.Topic[string, Order]{Name: "orders"}
	large := streams.Topic[string, int64]{Name: "large-orders"}

	t := streams.NewTopology()
	kept := streams.ReadStream(t, orders).Filter(func(_ string, o Order) bool { return o.Cents >= 1000 })
	streams.MapValues(kept, func(_ string, o Order) (int64, error) { return o.Cents, nil }).To(large)

	d := drive(t)
	streamtest.Send(d, orders, "o1", Order{Cents: 350})
	streamtest.Send(d, orders, "o2", Order{Cents: 1990})
	printTopic(d, large)
	// Output: large-orders: o2 = 1990
}

func ExampleTopology_Validate() {
	t := streams.NewTopology()
	clicks := streams.ReadStream(t, streams.Topic[string, string]{Name: "clicks"})
	streams.Count(clicks, "counts")
	fmt.Println("one count is valid:", t.Validate() == nil)
	streams.Count(clicks, "counts")
	fmt.Println("two under one name are valid:", t.Validate() == nil)
	// Output:
	// one count is valid: true
	// two under one name are valid: false
}

func ExampleStream_Split() {
	charges := streams.Topic[string, int64]{Name: "charges"}
	refunds := streams.Topic[string, int64]{Name: "refunds"}

	t := streams.NewTopology()
	amounts := streams.ReadStream(t, streams.Topic[string, int64]{Name: "amounts"})
	positive, rest := amounts.Split(func(_ string, cents int64) bool { return cents > 0 })
	positive.To(charges)
	rest.To(refunds)

	d := drive(t)
	sendAfterNoon(d, "amounts", 0, "ana", int64(-200))
	sendAfterNoon(d, "amounts", 1, "bo", int64(500))
	printTopic(d, charges)
	printTopic(d, refunds)
	// Output:
	// charges: bo = 500
	// refunds: ana = -200
}

func ExampleFlatMapValues() {
	lines := streams.Topic[string, string]{Name: "lines"}
	counts := streams.Topic[string, int64]{Name: "word-counts"}

	t := streams.NewTopology()
	words := streams.FlatMapValues(streams.ReadStream(t, lines),
		func(_, line string) ([]string, error) { return strings.Fields(line), nil })
	byWord := streams.KeyBy(words, func(_, word string) string { return word })
	streams.Count(byWord, "words").To(counts)

	d := drive(t)
	streamtest.Send(d, lines, "poem", "water finds water")
	printTopic(d, counts)
	// Output:
	// word-counts: water = 1
	// word-counts: finds = 1
	// word-counts: water = 2
}

func ExampleDedupe() {
	t := streams.NewTopology()
	orders := streams.ReadStream(t, streams.Topic[string, Order]{Name: "orders"})
	once := streams.Dedupe(orders, "seen", func(_ string, o Order) string { return o.ID }, time.Hour)
	unique := streams.Topic[string, Order]{Name: "unique"}
	once.To(unique)

	d := drive(t)
	sendAfterNoon(d, "orders", 0, "web", Order{"o1", "ana", 350})
	sendAfterNoon(d, "orders", 1, "app", Order{"o1", "ana", 350})
	sendAfterNoon(d, "orders", 2, "web", Order{"o2", "ana", 420})
	printTopic(d, unique)
	// Output:
	// unique: web = {o1 ana 350}
	// unique: web = {o2 ana 420}
}

func ExampleMapAsync() {
	priceOf := func(_ context.Context, product string) (int64, error) { // stands for a call to another service
		return map[string]int64{"tea": 350, "cake": 420}[product], nil
	}
	products := streams.Topic[string, string]{Name: "products"}
	charges := streams.Topic[string, int64]{Name: "charges"}

	t := streams.NewTopology()
	ordered := streams.ReadStream(t, products)
	priced := streams.MapAsync(ordered, "price", func(ctx context.Context, _, product string) (int64, error) {
		return priceOf(ctx, product)
	}, streams.AsyncOptions{InFlight: 50, Timeout: 2 * time.Second, Retries: 5})
	priced.To(charges)

	d := drive(t)
	streamtest.Send(d, products, "ana", "tea")
	streamtest.Send(d, products, "ana", "cake")
	printTopic(d, charges)
	// Output:
	// charges: ana = 350
	// charges: ana = 420
}

func ExampleStream_Deliver() {
	t := streams.NewTopology()
	totals := streams.Count(streams.ReadStream(t, streams.Topic[string, string]{Name: "clicks"}), "totals")
	totals.Updates().Deliver("to-screen", func(_ context.Context, r streams.Record[string, int64]) error {
		_, err := fmt.Println(r.Key, r.Value)
		return err
	}, streams.DeliverOptions{})

	d := drive(t)
	sendAfterNoon(d, "clicks", 0, "/home", "ana")
	sendAfterNoon(d, "clicks", 1, "/home", "bo")
	// Output:
	// /home 1
	// /home 2
}

func ExampleTopology_OnError() {
	errRatesDown, errTestPayment := errors.New("no rates"), errors.New("a test payment")
	problems := map[string]error{"test": errTestPayment, "XXX": errors.New("no such currency"), "USD": errRatesDown}

	t := streams.NewTopology()
	payments := streams.Topic[string, int64]{Name: "payments"} // cents, by currency
	streams.ReadStream(t, payments).Peek(func(currency string, _ int64) error { return problems[currency] })
	t.DeadLetter("payments-dead")
	t.OnError(func(e *streams.RecordError) error {
		switch {
		case errors.Is(e, errRatesDown):
			return e // end the job
		case errors.Is(e, errTestPayment):
			return streams.ErrSkip // drop it
		}
		return nil // a dead letter; without DeadLetter, a skip
	})

	d := drive(t)
	for _, currency := range []string{"test", "XXX", "USD"} {
		streamtest.Send(d, payments, currency, 100)
	}
	fmt.Println("skipped:", d.Counters()["skipped"])
	for _, letter := range d.DeadLetters() {
		fmt.Printf("dead: %s, %s\n", letter.Key, letter.Cause)
	}
	fmt.Println("ended for want of rates:", errors.Is(d.Err(), errRatesDown))
	// Output:
	// skipped: 1
	// dead: XXX, no such currency
	// ended for want of rates: true
}

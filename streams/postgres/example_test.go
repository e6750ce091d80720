package postgres_test

import (
	"fmt"

	"github.com/levada-streams/levada/streams"
	"github.com/levada-streams/levada/streams/postgres"
)

func Example() {
	type Order struct {
		Product string `json:"product"`
		Cents   int64  `json:"cents"`
	}
	const url = "postgres://levada@localhost/shop"

	t := streams.NewTopology()
	orders := streams.ReadStream(t, streams.Topic[string, Order]{Name: "orders"})
	postgres.Append(orders, "to-orders", postgres.Table{URL: url, Name: "orders"})
	postgres.Upsert(streams.Count(orders, "counts"), "to-counts", postgres.Table{URL: url, Name: "order_counts"})
	fmt.Println(t.Validate())
	// Output: <nil>
}

package stats_test

import (
	"fmt"

	"github.com/levada-streams/levada/streams"
	"github.com/levada-streams/levada/streams/stats"
)

func Example() {
	type Order struct {
		Customer string
		Cents    int64
	}
	t := streams.NewTopology()
	orders := streams.ReadStream(t, streams.Topic[string, Order]{Name: "orders-by-shop"})
	buyers := stats.CountDistinct("buyers", func(o Order) string { return o.Customer })
	median := stats.Median("median", func(o Order) int64 { return o.Cents })
	shops := stats.ByKey(orders, "shops", buyers, median)

	counts := streams.MapTable(shops, func(_ string, s stats.Summary) (int64, error) { return buyers.In(s) })
	best := streams.Top(counts, "best", streams.Greatest(3, func(_ string, n int64) int64 { return n }))
	best.To(streams.Topic[string, streams.Ranked[int64]]{Name: "best-shops"})
	fmt.Println(t.Validate())
	// Output: <nil>
}

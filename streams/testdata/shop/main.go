// Shop is a small job with types of its own, a join and a window. A test weighs the code that it instantiates.
package main

import (
	"fmt"
	"time"

	"github.com/levada-streams/levada/streams"
)

type (
	order struct {
		User  string
		Cents int64
	}
	profile struct{ Name, City string }
	sale    struct {
		City  string
		Cents int64
	}
	takings struct{ Orders, Cents int64 }
)

var (
	orders   = streams.Topic[string, order]{Name: "orders"}
	profiles = streams.Topic[string, profile]{Name: "profiles"}
	hourly   = streams.Topic[streams.Windowed[string], takings]{Name: "hourly"}
)

func main() {
	t := streams.NewTopology()
	paid := streams.ReadStream(t, orders).Filter(func(_ string, o order) bool { return o.Cents > 0 })
	byUser := streams.KeyBy(paid, func(_ string, o order) string { return o.User })
	sales := streams.Join(byUser, streams.ReadTable(t, "users", profiles), "sales",
		streams.Inner(func(o order, p profile) (sale, error) { return sale{p.City, o.Cents}, nil }))
	byCity := streams.KeyBy(sales, func(_ string, s sale) string { return s.City })
	streams.AggregateWindows(byCity, "takings", streams.Tumbling(time.Hour), func(_ string, sum takings, s sale) (takings, error) {
		return takings{sum.Orders + 1, sum.Cents + s.Cents}, nil
	}).To(hourly)
	fmt.Print(t)
}

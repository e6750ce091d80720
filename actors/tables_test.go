package actors_test

import (
	"fmt"
	"strconv"
	"testing"

	"github.com/levada-streams/levada/internal/testing/rig"
	"github.com/levada-streams/levada/streams"
)

func TestARunToTheEndDrainsTheLoopOfAForeignKeyJoin(t *testing.T) {
	t.Parallel()
	j := newJob(t, 2)
	prices := j.beside(3)
	top := streams.NewTopology()
	product := func(_, product string) (string, bool) { return product, true }
	price := streams.Inner(func(_, price string) (int64, error) { return strconv.ParseInt(price, 10, 64) })
	priced := streams.JoinForeignKey(streams.ReadTable(top, "orders", j.in), streams.ReadTable(top, "prices", prices.in), "priced", product, price)
	by := func(sign int64) func(string, int64, int64) (int64, error) {
		return func(_ string, sum, n int64) (int64, error) { return sum + sign*n, nil }
	}
	streams.AggregateTable(priced, "total", func(string, int64) string { return "all" }, by(1), by(-1)).Coalesce().To(j.out)
	total := func() int64 {
		j.finish(top, removeState)
		totals := j.output()["all"]
		return totals[len(totals)-1]
	}

	var orders []string
	for i := range 3000 {
		orders = append(orders, fmt.Sprintf("o%d=p%d", i, i%2))
	}
	j.send(orders...)
	prices.send("p0=1", "p1=10")
	rig.Equal(t, total(), 1500*1+1500*10)
	prices.send("p1=100")
	j.send("o1=p0")
	rig.Equal(t, total(), 1501*1+1499*100)
}

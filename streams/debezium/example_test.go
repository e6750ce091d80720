package debezium_test

import (
	"encoding/json"
	"fmt"

	"github.com/levada-streams/levada/streams"
	"github.com/levada-streams/levada/streams/debezium"
	"github.com/levada-streams/levada/streams/streamtest"
	"github.com/levada-streams/levada/tools/manual"
)

func Example() {
	t := streams.NewTopology()

	type Customer struct {
		City   string      `json:"city"`
		Credit json.Number `json:"credit"`
	}
	changes := debezium.Topic[int64, Customer]("shop.public.customers", nil)
	customers := streams.ReadTable(t, "customers", changes)

	out := streams.Topic[int64, Customer]{Name: "customers"}
	customers.To(out)
	d := streamtest.New(manual.T, t, nil)
	events := streams.Topic[string, string]{Name: changes.Name}
	streamtest.Send(d, events, `{"id": 7}`, `{"op": "c", "after": {"id": 7, "city": "Faro", "credit": 19.90}}`)
	streamtest.Send(d, events, `{"id": 7}`, `{"op": "d", "before": {"id": 7}}`)
	for _, r := range streamtest.ReadChanges(d, out) {
		fmt.Println(r.Key, r.Value.OK, r.Value.Value)
	}
	// Output:
	// 7 true {Faro 19.90}
	// 7 false { }
}

package sql_test

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/levada-streams/levada/sql"
	"github.com/levada-streams/levada/streams"
	"github.com/levada-streams/levada/streams/streamtest"
	"github.com/levada-streams/levada/tools/manual"
)

type City struct {
	Orders int
	Total  json.Number
}

func Example() {
	ctx := context.Background()
	job, err := sql.Load("../examples/sql/shop.sql")
	if err != nil {
		panic(err) // every mistake in the file, with its line and column
	}
	app := streamtest.New(manual.T, job.Topology, nil) // or, on Kafka, actors.New with job.Name as its ID

	streamtest.Send(app, streams.Topic[string, string]{Name: "customers"}, "7", `{"id": 7, "city": "Faro"}`)
	streamtest.Send(app, streams.Topic[string, string]{Name: "orders"}, "1", `{"customer": 7, "amount": 19.9, "at": 0}`)

	faro, ok, err := sql.Query[City](app, job, "by_city").Get(ctx, "Faro")
	fmt.Println(faro, ok, err)
	_, _, err = sql.Query[City](app, job, "bycity").Get(ctx, "Faro")
	fmt.Println(err)
	// Output:
	// {1 19.90} true <nil>
	// the job has no materialized view or table "bycity": did you mean "by_city"?
}

// Job is a user's first program, in a module of its own.
package main

import (
	"context"
	"fmt"

	"github.com/levada-streams/levada/actors"
	"github.com/levada-streams/levada/devbroker"
	"github.com/levada-streams/levada/streams"
)

func main() {
	ctx := context.Background()
	broker, err := devbroker.Start(devbroker.Options{})
	must(err)
	defer broker.Close()
	words, counts := streams.Topic[string, string]{Name: "words"}, streams.Topic[string, int64]{Name: "counts"}
	must(devbroker.Send(ctx, broker, words, "tea", "green"))
	must(devbroker.Send(ctx, broker, words, "tea", "black"))

	t := streams.NewTopology()
	streams.Count(streams.ReadStream(t, words), "count").To(counts)
	app, err := actors.New(t, actors.Config{ID: "job", Brokers: broker.Addrs(), Dir: "data", UntilEnd: true})
	must(err)
	must(app.Run(ctx))

	records, err := devbroker.Read(ctx, broker, counts, 0)
	must(err)
	for _, r := range records {
		fmt.Println(r.Key, r.Value)
	}
}

func must(err error) {
	if err != nil {
		panic(err)
	}
}

// Clickcount counts the clicks on each page. They arrive keyed by user, so the job repartitions them.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"os"

	"github.com/levada-streams/levada/actors"
	"github.com/levada-streams/levada/devbroker"
	"github.com/levada-streams/levada/streams"
)

type click struct{ Page string }

var (
	clicks = streams.Topic[string, click]{Name: "clicks"}
	totals = streams.Topic[string, int64]{Name: "page-totals"}
)

func topology() *streams.Topology {
	t := streams.NewTopology()
	byPage := streams.KeyBy(streams.ReadStream(t, clicks), func(_ string, c click) string { return c.Page })
	streams.Count(byPage, "clicks-per-page").To(totals)
	return t
}

func main() {
	slog.SetLogLoggerLevel(slog.LevelWarn)
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

// run tries the job on a broker and a state folder that last for this call.
func run(ctx context.Context) error {
	broker, err := devbroker.Start(devbroker.Options{})
	if err != nil {
		return err
	}
	defer broker.Close()
	dir, err := os.MkdirTemp("", "clickcount-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)

	if err := errors.Join(
		devbroker.Send(ctx, broker, clicks, "ana", click{"/home"}),
		devbroker.Send(ctx, broker, clicks, "ben", click{"/home"}),
		devbroker.Send(ctx, broker, clicks, "ben", click{"/home"}),
		devbroker.Send(ctx, broker, clicks, "ana", click{"/shop"}),
	); err != nil {
		return err
	}
	app, err := actors.New(topology(), actors.Config{ID: "clickcount", Brokers: broker.Addrs(), Dir: dir, UntilEnd: true})
	if err != nil {
		return err
	}
	if err := app.Run(ctx); err != nil {
		return err
	}
	results, err := devbroker.Read(ctx, broker, totals, 4)
	for _, r := range results {
		fmt.Printf("%s: %s = %v\n", totals.Name, r.Key, r.Value)
	}
	return err
}

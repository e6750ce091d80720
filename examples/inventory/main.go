// Inventory keeps the stock of each product from its deliveries and sales, counts a movement
// that was sent twice only once, and reports what is running low.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"os"
	"time"

	"github.com/levada-streams/levada/actors"
	"github.com/levada-streams/levada/devbroker"
	"github.com/levada-streams/levada/streams"
)

const fewest = 5

// movement is a delivery, or with negative Units a sale.
type movement struct {
	ID    string
	Units int64
}

var (
	movements = streams.Topic[string, movement]{Name: "movements"}
	levels    = streams.Topic[string, int64]{Name: "stock"}
	shortages = streams.Topic[string, int64]{Name: "low-stock"}
)

func topology() *streams.Topology {
	t := streams.NewTopology()
	once := streams.DedupePerKey(streams.ReadStream(t, movements), "movements-seen",
		func(_ string, m movement) string { return m.ID }, time.Hour)
	stock := streams.Aggregate(once, "stock", func(_ string, units int64, m movement) (int64, error) { return units + m.Units, nil })
	stock.To(levels)
	stock.Updates().Filter(func(_ string, units int64) bool { return units < fewest }).To(shortages)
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
	dir, err := os.MkdirTemp("", "inventory-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)

	if err := errors.Join(
		devbroker.Send(ctx, broker, movements, "kettle", movement{"d1", 10}),
		devbroker.Send(ctx, broker, movements, "kettle", movement{"s1", -4}),
		devbroker.Send(ctx, broker, movements, "kettle", movement{"s1", -4}),
		devbroker.Send(ctx, broker, movements, "kettle", movement{"s2", -3}),
		devbroker.Send(ctx, broker, movements, "lamp", movement{"d2", 20}),
		devbroker.Send(ctx, broker, movements, "lamp", movement{"s3", -1}),
	); err != nil {
		return err
	}
	app, err := actors.New(topology(), actors.Config{ID: "inventory", Brokers: broker.Addrs(), Dir: dir, UntilEnd: true})
	if err != nil {
		return err
	}
	if err := app.Run(ctx); err != nil {
		return err
	}
	return errors.Join(show(ctx, broker, levels, 5), show(ctx, broker, shortages, 1))
}

// show waits until a topic has n records, and prints all that it has.
func show[V any](ctx context.Context, broker *devbroker.Broker, topic streams.Topic[string, V], n int) error {
	records, err := devbroker.Read(ctx, broker, topic, n)
	for _, r := range records {
		fmt.Printf("%s: %s = %v\n", topic.Name, r.Key, r.Value)
	}
	return err
}

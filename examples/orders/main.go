// Orders adds the buyer's profile to each order: a stream joined to a table.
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

type (
	order    struct{ ID, User, Item string }
	profile  struct{ Name, City string }
	shipment struct{ Order, Item, To string }
)

var (
	orders = streams.Topic[string, order]{Name: "orders"}
	// Every profile is loaded before the first order is looked at.
	profiles  = streams.Topic[string, profile]{Name: "profiles", Read: streams.ReadOptions{LoadFirst: true}}
	shipments = streams.Topic[string, shipment]{Name: "shipments"}
)

func topology() *streams.Topology {
	t := streams.NewTopology()
	byUser := streams.KeyBy(streams.ReadStream(t, orders), func(_ string, o order) string { return o.User })
	users := streams.ReadTable(t, "users", profiles)
	streams.Join(byUser, users, "orders-by-user", streams.Left(address)).To(shipments)
	return t
}

func address(o order, p streams.Maybe[profile]) (shipment, error) {
	if !p.OK {
		return shipment{o.ID, o.Item, "unknown"}, nil
	}
	return shipment{o.ID, o.Item, p.Value.Name + ", " + p.Value.City}, nil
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
	dir, err := os.MkdirTemp("", "orders-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)

	if err := errors.Join(
		devbroker.Send(ctx, broker, profiles, "ana", profile{"Ana", "Porto"}),
		devbroker.Send(ctx, broker, profiles, "ana", profile{"Ana", "Funchal"}),
		devbroker.Send(ctx, broker, profiles, "ben", profile{"Ben", "Leeds"}),
		devbroker.Send(ctx, broker, orders, "o1", order{"o1", "ana", "kettle"}),
		devbroker.Send(ctx, broker, orders, "o2", order{"o2", "ben", "lamp"}),
		devbroker.Send(ctx, broker, orders, "o3", order{"o3", "cy", "rug"}),
	); err != nil {
		return err
	}
	app, err := actors.New(topology(), actors.Config{ID: "orders", Brokers: broker.Addrs(), Dir: dir, UntilEnd: true})
	if err != nil {
		return err
	}
	if err := app.Run(ctx); err != nil {
		return err
	}
	results, err := devbroker.Read(ctx, broker, shipments, 3)
	for _, r := range results {
		fmt.Printf("%s: %s = %+v\n", shipments.Name, r.Key, r.Value)
	}
	return err
}

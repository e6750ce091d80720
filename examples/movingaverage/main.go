// Movingaverage gives the mean of each sensor's last three readings.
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

const span = 3

var (
	readings = streams.Topic[string, float64]{Name: "readings"}
	averages = streams.Topic[string, float64]{Name: "averages"}
)

func topology() *streams.Topology {
	t := streams.NewTopology()
	recent := streams.Aggregate(streams.ReadStream(t, readings), "recent-readings", remember)
	streams.MapTable(recent, mean).To(averages)
	return t
}

func remember(_ string, recent []float64, reading float64) ([]float64, error) {
	recent = append(recent, reading)
	return recent[max(len(recent)-span, 0):], nil
}

func mean(_ string, recent []float64) (float64, error) {
	var sum float64
	for _, reading := range recent {
		sum += reading
	}
	return sum / float64(len(recent)), nil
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
	dir, err := os.MkdirTemp("", "movingaverage-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)

	if err := errors.Join(
		devbroker.Send(ctx, broker, readings, "attic", 20),
		devbroker.Send(ctx, broker, readings, "attic", 22),
		devbroker.Send(ctx, broker, readings, "attic", 27),
		devbroker.Send(ctx, broker, readings, "attic", 32),
		devbroker.Send(ctx, broker, readings, "cellar", 11),
		devbroker.Send(ctx, broker, readings, "cellar", 12),
	); err != nil {
		return err
	}
	app, err := actors.New(topology(), actors.Config{ID: "movingaverage", Brokers: broker.Addrs(), Dir: dir, UntilEnd: true})
	if err != nil {
		return err
	}
	if err := app.Run(ctx); err != nil {
		return err
	}
	results, err := devbroker.Read(ctx, broker, averages, 6)
	for _, r := range results {
		fmt.Printf("%s: %s = %v\n", averages.Name, r.Key, r.Value)
	}
	return err
}

// Userstatus keeps each user's latest status, forgets users who are deleted, and queries the running job.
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

var statuses = streams.Topic[string, string]{Name: "statuses"}

func main() {
	slog.SetLogLoggerLevel(slog.LevelWarn)
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

// run tries the job on a broker and a state folder that last for this call.
func run(ctx context.Context) (err error) {
	broker, err := devbroker.Start(devbroker.Options{})
	if err != nil {
		return err
	}
	defer broker.Close()
	dir, err := os.MkdirTemp("", "userstatus-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)

	if err := broker.CreateTopic(ctx, statuses.Name, 3); err != nil {
		return err
	}
	t := streams.NewTopology()
	table := streams.ReadTable(t, "status", statuses)

	app, err := actors.New(t, actors.Config{ID: "userstatus", Brokers: broker.Addrs(), Dir: dir})
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	stopped := make(chan error, 1)
	go func() { stopped <- app.Run(ctx) }()
	defer func() {
		stop()
		err = errors.Join(<-stopped, err)
	}()
	if err := app.WaitReady(ctx); err != nil {
		return err
	}

	view := streams.Query(app, table)
	if err := errors.Join(
		devbroker.Send(ctx, broker, statuses, "ana", "online"),
		devbroker.Send(ctx, broker, statuses, "ana", "away"), await(ctx, view, "ana", "away"),
		devbroker.Send(ctx, broker, statuses, "ben", "online"), await(ctx, view, "ben", "online"),
		show(ctx, view),
		devbroker.Delete(ctx, broker, statuses, "ben"), await(ctx, view, "ben", ""),
	); err != nil {
		return err
	}
	fmt.Println("ben is deleted")
	return show(ctx, view)
}

// await waits for a user's status, or for none: a query sees only what the job has committed.
func await(ctx context.Context, view streams.View[string, string], user, want string) error {
	for {
		if status, _, err := view.Get(ctx, user); status == want || err != nil {
			return err
		}
		time.Sleep(10 * time.Millisecond)
	}
}

func show(ctx context.Context, view streams.View[string, string]) error {
	for row, err := range view.All(ctx) {
		if err != nil {
			return err
		}
		fmt.Println(row.Key, "is", row.Value)
	}
	return nil
}

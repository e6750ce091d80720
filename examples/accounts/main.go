// Accounts keeps running balances in a processor's own store, and refuses overdrafts.
// It stops the job cleanly halfway, and starts it again where it left off.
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

// All amounts are in cents.
var (
	payments = streams.Topic[string, int64]{Name: "payments"}
	balances = streams.Topic[string, int64]{Name: "balances"}
	refusals = streams.Topic[string, string]{Name: "refusals"}
)

type amount = streams.Record[string, int64]

func topology() *streams.Topology {
	t := streams.NewTopology()
	store := streams.NewStore[string, int64](t, "balance")
	refused := streams.NewOutput[string, string](t)
	ledger := func(env *streams.Env, emit streams.Handler[string, int64]) (streams.Handler[string, int64], error) {
		return func(payment amount) error {
			balance, _, err := store.Get(env, payment.Key)
			if err != nil {
				return err
			}
			if balance += payment.Value; balance < 0 {
				return refused.Emit(env, streams.Record[string, string]{Key: payment.Key, Value: fmt.Sprintf("short by %d", -balance)})
			}
			if err := store.Put(env, payment.Key, balance); err != nil {
				return err
			}
			return emit(amount{Key: payment.Key, Value: balance})
		}, nil
	}
	streams.ProcessValues(streams.ReadStream(t, payments), "ledger", ledger, store, refused).To(balances)
	refused.Stream().To(refusals)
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
	dir, err := os.MkdirTemp("", "accounts-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)

	config := actors.Config{ID: "accounts", Brokers: broker.Addrs(), Dir: dir}
	pay := func(cents int64) error { return devbroker.Send(ctx, broker, payments, "ana", cents) }
	if err := errors.Join(pay(1000), pay(-300)); err != nil {
		return err
	}
	if err := serve(ctx, config, func(ctx context.Context) error { return show(ctx, broker, balances, 2) }); err != nil {
		return err
	}
	fmt.Println("stopped; starting again")
	if err := errors.Join(pay(-900), pay(-200)); err != nil {
		return err
	}
	return serve(ctx, config, func(ctx context.Context) error {
		return errors.Join(show(ctx, broker, balances, 3), show(ctx, broker, refusals, 1))
	})
}

// show waits until a topic has n records, and prints all that it has.
func show[V any](ctx context.Context, broker *devbroker.Broker, topic streams.Topic[string, V], n int) error {
	records, err := devbroker.Read(ctx, broker, topic, n)
	for _, r := range records {
		fmt.Printf("%s: %s = %v\n", topic.Name, r.Key, r.Value)
	}
	return err
}

// serve runs the job for as long as work lasts. To shut a job down cleanly, cancel its context
// and wait for Run, which commits what is done, writes the state to disk and returns nil.
func serve(ctx context.Context, config actors.Config, work func(context.Context) error) error {
	app, err := actors.New(topology(), config)
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	stopped := make(chan error)
	go func() {
		err := app.Run(ctx)
		stop() // if the job has failed, there is nothing to wait for
		stopped <- err
	}()
	err = work(ctx)
	stop()
	return errors.Join(<-stopped, err)
}

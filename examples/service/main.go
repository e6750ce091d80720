// Service runs two jobs inside a program that has its own actor system, logger, metrics and HTTP server.
// One makes a slow call for each record, and the other delivers its results to one of the program's actors.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"golang.org/x/sync/errgroup"

	"github.com/levada-streams/levada/actors"
	"github.com/levada-streams/levada/devbroker"
	"github.com/levada-streams/levada/streams"
)

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

// run tries the jobs on a broker and a state folder that last for this call.
func run(ctx context.Context) error {
	broker, err := devbroker.Start(devbroker.Options{})
	if err != nil {
		return err
	}
	defer broker.Close()
	dir, err := os.MkdirTemp("", "service-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)

	if err := errors.Join(broker.CreateTopic(ctx, orders.Name, 3), broker.CreateTopic(ctx, charges.Name, 3)); err != nil {
		return err
	}

	// What the service has anyway.
	logger := slog.New(slog.NewJSONHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn}))
	system := actor.NewActorSystem(actor.WithLoggerFactory(func(*actor.ActorSystem) *slog.Logger { return logger }))
	defer system.Shutdown()
	till := system.Root.Spawn(actor.PropsFromProducer(func() actor.Actor { return &cashier{map[string]int64{}} }))
	registry, mux := prometheus.NewRegistry(), http.NewServeMux()
	mux.Handle("/metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))

	var apps []*actors.App
	for id, topology := range map[string]*streams.Topology{"pricing": pricing(), "billing": billing(system, till)} {
		config := actors.Config{ID: id, Brokers: broker.Addrs(), Dir: dir}
		config.System, config.Logger = system, logger
		app, err := actors.New(topology, config)
		if err != nil {
			return err
		}
		registry.MustRegister(app.Collector())
		mux.Handle("/jobs/"+id+"/", http.StripPrefix("/jobs/"+id, app.Handler()))
		apps = append(apps, app)
	}
	server := httptest.NewServer(mux) // on a free port of the loopback interface
	defer server.Close()

	// The jobs close before the actor system does, and all close if one fails.
	ctx, stop := context.WithCancel(ctx)
	group, ctx := errgroup.WithContext(ctx)
	for _, app := range apps {
		group.Go(func() error { return app.Run(ctx) })
	}
	err = tryOut(ctx, broker, system, till, server.URL)
	stop()
	return errors.Join(group.Wait(), err)
}

// tryOut plays the customer, and then the operator.
func tryOut(ctx context.Context, broker *devbroker.Broker, system *actor.ActorSystem, till *actor.PID, url string) error {
	for _, product := range []string{"tea", "cake", "tea"} {
		if err := devbroker.Send(ctx, broker, orders, "ana", product); err != nil {
			return err
		}
	}
	var owed any
	if err := await(ctx, func() (_ bool, err error) {
		owed, err = system.Root.RequestFuture(till, owes("ana"), time.Minute).Result()
		return owed == int64(350+420+350), err
	}); err != nil {
		return err
	}
	fmt.Println("the cashier says that ana owes", owed)

	return errors.Join(
		show(ctx, url, "/jobs/billing/v1/stores/owed/ana", `"value":1120`),
		show(ctx, url, "/metrics", `levada_records_processed_total{app="pricing"`),
		show(ctx, url, "/metrics", `levada_records_processed_total{app="billing"`),
	)
}

// show waits until one of the service's routes gives some text.
func show(ctx context.Context, url, route, text string) error {
	return await(ctx, func() (bool, error) {
		response, err := http.Get(url + route)
		if err != nil {
			return false, err
		}
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		found := strings.Contains(string(body), text)
		if found {
			fmt.Println(route, "has", text)
		}
		return found, err
	})
}

// await asks until the answer is yes, or an error.
func await(ctx context.Context, done func() (bool, error)) error {
	for ; ctx.Err() == nil; time.Sleep(10 * time.Millisecond) {
		if ok, err := done(); ok || err != nil {
			return err
		}
	}
	return ctx.Err()
}

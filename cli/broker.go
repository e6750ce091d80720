package cli

import (
	"context"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/levada-streams/levada/devbroker"
)

func (p *program) newBroker() *cobra.Command {
	var options devbroker.Options
	var registry string
	cmd := &cobra.Command{
		Use:   "broker",
		Short: "Start the embedded broker, for trying things out",
		Long: `Broker speaks Kafka's protocol until SIGINT or SIGTERM.
It keeps nothing once it stops, and has no authentication.`,
		Example: p.examples("broker --listen localhost:9092"),
		Args:    takes(0, 0),
		RunE: action(func(ctx context.Context, _ []string) (err error) {
			if err := checkAddress(options.Listen); err != nil {
				return mistakef("--listen: %w", err)
			}
			closeOnSignal()
			if registry != "" {
				stop, failed := serveRegistry(registry)
				if failed != nil {
					return failed
				}
				defer func() { err = errors.Join(err, stop()) }()
			}
			broker, err := devbroker.Start(options)
			if err != nil {
				return err
			}
			say("listening on %s; this broker keeps nothing once it stops", strings.Join(broker.Addrs(), ","))
			<-ctx.Done()
			return broker.Close()
		}),
	}
	cmd.Flags().StringVar(&options.Listen, "listen", "127.0.0.1:9092", "the `HOST:PORT` to listen on; port 0 takes a free one")
	cmd.Flags().StringVar(&registry, "registry-listen", "", "also serve a schema registry, which keeps nothing either, on `HOST:PORT`")
	return cmd
}

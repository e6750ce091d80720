package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/levada-streams/levada/actors"
	"github.com/levada-streams/levada/pipeline/compiler"
)

func newRedrive() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "redrive FILE",
		Short: "Feed a job's dead letters back, once each",
		Long: `Redrive feeds the job's dead letters back to the stages where they failed, not through its source topics.
Run the mended pipeline first, or stop the job: a record that fails again becomes a new dead letter.
No dead letter is fed twice, however often redrive is run or interrupted.`,
		Example: "  levada redrive payments.yaml --brokers localhost:9092",
		Args:    takes(1, 1),
	}
	var reach kafkaOptions
	cmd.Flags().SortFlags = false
	reach.addFlags(cmd.Flags(), "the Kafka brokers that the job runs on")
	cmd.RunE = action(func(ctx context.Context, args []string) error {
		if len(reach.brokers) == 0 {
			return errNoBrokers
		}
		p, err := loadPipeline(args[0], compiler.Load)
		if err != nil {
			return err
		}
		if p.DeadLetters == "" {
			return mistakef("%s has no dead letters: it lacks on_error: {dead_letter: TOPIC}", args[0])
		}
		return withApp(p, &reach, actors.Config{}, func(app *actors.App) error {
			done, err := app.Redrive(ctx)
			if err == nil || done != (actors.Redriven{}) {
				say("%s: %s fed back, %d that cannot be", p.App, count(done.Fed, "dead letter"), done.Left)
			}
			return err
		})
	})
	return cmd
}

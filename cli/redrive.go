package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/levada-streams/levada/actors"
)

func (p *program) newRedrive() *cobra.Command {
	cmd := p.onJob(&cobra.Command{
		Use:   "redrive",
		Short: "Feed a job's dead letters back, once each",
		Long: `Redrive feeds the job's dead letters back to the stages where they failed, not through its source topics.
Run the mended job first, or stop the job: a record that fails again becomes a new dead letter.
No dead letter is fed twice, however often redrive is run or interrupted.`,
		Example: p.examples("redrive FILE --brokers localhost:9092"),
	})
	if p.job != nil {
		if j, err := p.loadJob(nil); err == nil && j.deadLetters == "" {
			return withheld(cmd, "the job has no dead letters: its topology does not call DeadLetter")
		}
	}
	var reach kafkaOptions
	cmd.Flags().SortFlags = false
	reach.addFlags(cmd.Flags(), "the Kafka brokers that the job runs on")
	cmd.RunE = action(func(ctx context.Context, args []string) error {
		if len(reach.brokers) == 0 {
			return errNoBrokers
		}
		j, err := p.loadJob(args)
		if err != nil {
			return err
		}
		if j.deadLetters == "" && j.file != nil && j.file.SQL != nil {
			return mistakef("%s has no dead letters: it lacks SET dead_letter = 'TOPIC'", j.origin)
		} else if j.deadLetters == "" {
			return mistakef("%s has no dead letters: it lacks on_error: {dead_letter: TOPIC}", j.origin)
		}
		return withApp(j, &reach, actors.Config{}, func(app *actors.App) error {
			done, err := app.Redrive(ctx)
			if err == nil || done != (actors.Redriven{}) {
				say("%s: %s fed back, %d that cannot be", j.name, count(done.Fed, "dead letter"), done.Left)
			}
			return err
		})
	})
	return cmd
}

package cli

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/levada-streams/levada/actors"
	"github.com/levada-streams/levada/internal/kafka"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/plan"
)

// JSON has no schema, so only its records can show that a job names a field which they do not have.

const (
	// A sample has the first and the last sampleRecords of each of a topic's first samplePartitions that have any.
	sampleRecords, samplePartitions = 200, 8
	// fieldsPatience is how long a sample may hold up the start, and sampleEvery how often an empty source is looked at again.
	fieldsPatience, sampleEvery = 3 * time.Second, 5 * time.Second
)

// fieldCheck has the sources that have yet to give a sample.
type fieldCheck struct {
	job     *plan.Job
	config  actors.Config
	waiting []plan.Source
}

// checkFields refuses a job that has never run if it has a misspelt field. Of all else it only warns, also later, when
// a source that is empty now gets records. stop ends that. A broker's failures are left for the job to report.
func checkFields(ctx context.Context, job *plan.Job, config actors.Config) (stop func(), _ error) {
	c := &fieldCheck{job: job, config: config}
	for _, source := range job.Sources {
		if job.Sample(source) != nil {
			c.waiting = append(c.waiting, source)
		}
	}
	if slips := c.look(ctx, job.Fails()); slips != nil {
		return nil, mistakef("the job does not fit its data:\n%s", strings.Join(slips, "\n"))
	}
	ctx, cancel := context.WithCancel(ctx)
	var watcher sync.WaitGroup
	watcher.Go(func() {
		for len(c.waiting) > 0 {
			select {
			case <-time.After(sampleEvery):
				c.look(ctx, false)
			case <-ctx.Done():
				return
			}
		}
	})
	return func() { cancel(); watcher.Wait() }, nil
}

// look returns the misspellings for which the job is refused, and logs the other findings.
func (c *fieldCheck) look(ctx context.Context, mayRefuse bool) (refused []string) {
	if len(c.waiting) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, fieldsPatience)
	defer cancel()
	quiet := c.config
	quiet.Logger = slog.New(slog.DiscardHandler)
	client, err := connectAs(quiet)
	if err != nil {
		return nil
	}
	defer client.Close()
	offsets, err := client.GroupOffsets(ctx, c.config.ID)
	if err != nil {
		return nil
	}
	c.waiting = slices.DeleteFunc(c.waiting, func(source plan.Source) bool {
		sample := c.job.Sample(source)
		for _, topic := range source.Topics {
			if err := sampleTopic(ctx, client, topic, sample); err != nil && !errors.Is(err, errNoTopic) {
				return false
			}
		}
		slips, others := sample.Missing()
		if mayRefuse && len(offsets) == 0 {
			refused, slips = append(refused, slips...), nil
		}
		for _, finding := range slices.Concat(slips, others) {
			c.config.Logger.Warn(finding)
		}
		return sample.Records > 0
	})
	return refused
}

func sampleTopic(ctx context.Context, client *kafka.Client, topic string, sample *plan.Sample) error {
	partitions, spans, err := describe(ctx, client, topic)
	if err != nil {
		return err
	}
	partitions = slices.DeleteFunc(partitions, func(p record.Partition) bool { return spans[p].Start >= spans[p].Stable })
	add := func(r *record.Record) error {
		sample.Add(r.Value)
		return nil
	}
	for _, p := range partitions[:min(len(partitions), samplePartitions)] {
		start, end := spans[p].Start, spans[p].Stable
		middle := min(start+sampleRecords, end)
		if err := errors.Join(client.Read(ctx, p, start, middle, add), client.Read(ctx, p, max(middle, end-sampleRecords), end, add)); err != nil {
			return err
		}
	}
	return nil
}

package cases

import (
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/levada-streams/levada/internal/lang/jsonval"
	"github.com/levada-streams/levada/internal/model/deadletter"
	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/query"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/partitions/memrun"
)

// Run gives a new job all the input, in one partition a topic, and returns lines that say
// how the outcome differs from the case. There are none if it passes.
func (c *Case) Run(ctx context.Context) (differences []string, err error) {
	g, err := graph.Of(c.pipeline.Topology)
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "levada-test-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	job := memrun.New(g, memrun.Options{Partitions: 1, Dir: dir, Now: clock})
	defer job.Stop()
	for _, topic := range slices.Sorted(maps.Keys(c.input)) {
		for _, r := range c.input[topic] {
			job.Produce(topic, 0, r)
		}
	}
	failed := job.Finish(c.closeWindows)
	if failed == nil {
		failed = c.pipeline.Failure(ctx, query.HostOf(job))
	}
	switch {
	case failed == nil && c.failure != "":
		return []string{fmt.Sprintf("the job did not fail, but should have with %q", c.failure)}, nil
	case failed != nil && c.failure == "":
		return []string{"the job failed: " + failed.Error()}, nil
	case failed != nil && !strings.Contains(failed.Error(), c.failure):
		return []string{fmt.Sprintf("the job failed, but not with %q: %v", c.failure, failed)}, nil
	}
	if differences, err = c.compare(job); err == nil && failed == nil {
		var more []string
		more, err = c.compareViews(ctx, query.HostOf(job))
		differences = append(differences, more...)
	}
	if len(differences) > 0 {
		differences = append(differences, leftOut(job.Counters())...)
	}
	if err == nil {
		err = ctx.Err()
	}
	return differences, err
}

// compare looks at the topics that the case names, and always at the dead letters.
func (c *Case) compare(job *memrun.Job) (differences []string, err error) {
	sinks := c.sinks()
	for _, topic := range slices.Sorted(maps.Keys(sinks)) {
		want, named := c.expect[topic]
		deadLetters := topic == c.pipeline.DeadLetters
		if !named && !deadLetters {
			continue
		}
		var got []result
		var causes []string
		for _, e := range job.Read(topic, 0) {
			if deadLetters {
				got = append(got, result{key: keyText(guess(e.Key)), value: canonical(guess(e.Value)), time: e.Time})
				causes = append(causes, causeOf(&e.Record))
				continue
			}
			key, value, err := sinks[topic].Show(&e.Record)
			if err != nil {
				return nil, fmt.Errorf("topic %q: %w", topic, err)
			}
			got = append(got, result{key: keyText(jsonval.Value(key)), value: canonical(jsonval.Value(value)), time: e.Time})
		}
		if lines := diff(topic, want, got); len(lines) > 0 {
			differences = slices.Concat(differences, lines, causes[:min(len(causes), mostShown)])
		}
	}
	return differences, nil
}

// guess reads the bytes of a dead letter, which may be anything.
func guess(data []byte) jsonval.Value {
	if data == nil {
		return jsonval.Null
	} else if v, err := jsonval.Parse(data); err == nil {
		return v
	}
	return jsonval.Quote(string(data))
}

func causeOf(r *record.Record) string {
	l, err := deadletter.Parse(r)
	if err != nil {
		return "  a record is no dead letter: " + err.Error()
	}
	return "  a dead letter's cause: " + l.Cause
}

// leftOut names the usual reasons for a record that is missing.
func leftOut(counters map[string]int64) (lines []string) {
	for _, reason := range [][2]string{{"late", "as late"}, {"null_key", "for a null key"}, {"skipped", "by on_error: skip"}} {
		if n := counters[reason[0]]; n > 0 {
			lines = append(lines, fmt.Sprintf("records left out %s: %d", reason[1], n))
		}
	}
	return lines
}

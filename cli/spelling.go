package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/levada-streams/levada/actors"
	"github.com/levada-streams/levada/internal/files/rows"
	"github.com/levada-streams/levada/internal/kafka"
	"github.com/levada-streams/levada/internal/lang/jsonval"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/plan"
)

const (
	// sampledRecords is how many offsets of a topic are looked at.
	sampledRecords = 100
	// samplePatience keeps an outage from holding up the start, which reports it better.
	samplePatience = 5 * time.Second
)

// checkSpelling refuses a new job that names value.page where its topic's records have Page. That works on a CSV,
// whose columns are respelled as they are read, and would be null in every record on Kafka.
func checkSpelling(ctx context.Context, job *plan.Job, c actors.Config) error {
	if job == nil {
		return nil
	}
	client, err := kafka.New(kafka.Config{Brokers: c.Brokers, ClientID: job.App, TLS: c.TLS, SASL: c.SASL, Sarama: c.Sarama, Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		return mistake{err}
	}
	defer client.Close()
	ctx, cancel := context.WithTimeout(ctx, samplePatience)
	defer cancel()
	var errs []error
	for _, source := range job.Sources {
		if wanted := job.Columns[source.Name]; len(wanted) > 0 && source.Envelope == nil && source.Encoding.Value == "json" {
			for _, topic := range source.Topics {
				errs = append(errs, misspelt(wanted, topic, sampleFields(ctx, client, topic), job.SQL != nil))
			}
		}
	}
	if err = errors.Join(errs...); err == nil {
		return nil
	} else if offsets, unknown := client.GroupOffsets(ctx, job.App); unknown != nil || len(offsets) > 0 { // the sample may be of records that it has long passed
		return nil
	}
	return mistake{err}
}

// sampleFields returns the names in a topic's first records, as far as they can be read.
func sampleFields(ctx context.Context, client *kafka.Client, topic string) (names []string) {
	topics, _ := client.Topics(ctx, topic)
	partitions := kafka.PartitionsOf(topic, topics[topic].Partitions)
	if len(partitions) == 0 {
		return nil
	}
	spans, _ := client.Spans(ctx, partitions...)
	seen, left := map[string]bool{}, int64(sampledRecords)
	for _, p := range partitions {
		n := min(left, spans[p].Stable-spans[p].Start)
		left -= n
		_ = client.Read(ctx, p, spans[p].Start, spans[p].Start+n, func(r *record.Record) error {
			if value, err := jsonval.Parse(r.Value); err == nil && value.Kind() == jsonval.KindObject {
				for name := range value.Members() {
					if !seen[name] {
						name = strings.Clone(name)
						seen[name], names = true, append(names, name)
					}
				}
			}
			return nil
		})
	}
	return names
}

// misspelt finds a wanted name that the records have only in another spelling. anyCase says that the job finds a field in any case.
func misspelt(wanted []rows.Wanted, topic string, fields []string, anyCase bool) error {
	matches := func(a, b string) bool { return a == b || anyCase && strings.EqualFold(a, b) }
	for _, w := range wanted {
		if slices.ContainsFunc(fields, func(field string) bool { return matches(field, w.Name) }) {
			continue
		}
		for _, field := range fields {
			if rows.Alike(field, w.Name) && !slices.ContainsFunc(wanted, func(other rows.Wanted) bool { return matches(field, other.Name) }) {
				return fmt.Errorf("%s names %q, but the records of topic %q have %q: write it as they do, which works on files too", w.By, w.Name, topic, field)
			}
		}
	}
	return nil
}

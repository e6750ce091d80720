//go:build unix

package main

import (
	"compress/gzip"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// keepJournal copies the job's topics to a file beside the nodes' logs, with aborted records and markers.
// By the time that a history is found to be wrong, Kafka has purged or compacted most of what would say why.
func (r *rig) keepJournal() error {
	consumer, err := kgo.NewClient(kgo.SeedBrokers(r.brokers...), kgo.ConsumeRegex(),
		kgo.ConsumeTopics("^[^_]"), kgo.KeepControlRecords(), kgo.FetchMinBytes(1<<20), kgo.FetchMaxWait(2*time.Second))
	if err != nil {
		return err
	}
	r.Cleanup(consumer.Close)
	file, err := os.Create(filepath.Join(r.dir, "journal.gz"))
	if err != nil {
		return err
	}
	r.workers.Go(func() {
		out, _ := gzip.NewWriterLevel(file, gzip.BestSpeed) // The level is valid.
		for r.ctx.Err() == nil {
			fetches := consumer.PollFetches(r.ctx)
			seen := time.Now().Format(time.TimeOnly)
			for got := range fetches.RecordsAll() {
				fmt.Fprintf(out, "%s %s/%d@%d leader=%d producer=%d.%d marker=%v %q %q\n", seen, got.Topic, got.Partition, got.Offset,
					got.LeaderEpoch, got.ProducerID, got.ProducerEpoch, got.Attrs.IsControl(), got.Key, got.Value)
			}
		}
		r.fail(errors.Join(out.Close(), file.Close()))
	})
	return nil
}

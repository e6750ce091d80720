package main

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/model/step"
)

// pause waits for d, unless ctx ends first.
func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(d):
		return nil
	}
}

// poll returns once done has said yes or failed.
func poll(ctx context.Context, done func() (bool, error)) error {
	for {
		if yes, err := done(); yes || err != nil {
			return err
		}
		if err := pause(ctx, 25*time.Millisecond); err != nil {
			return err
		}
	}
}

var errOutput = errors.New("a record came out")

// awaitOutput returns when any partition of the job's output has a committed record.
func (r *rig) awaitOutput(ctx context.Context, j job) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	var readers sync.WaitGroup
	for _, p := range j.partitionsOf(output) {
		readers.Go(func() {
			cancel(r.client.Read(ctx, p, 0, -1, func(*record.Record) error { return errOutput }))
		})
	}
	readers.Wait()
	if err := context.Cause(ctx); !errors.Is(err, errOutput) {
		return err
	}
	return nil
}

// shuffles names the topics through which a job passes records to itself.
func (r *rig) shuffles(j job) ([]string, error) { return r.ownTopics(j, "-repartition", "-forward") }

// awaitEngine returns when an engine has committed all the results of its input up to ends.
func (r *rig) awaitEngine(ctx context.Context, e engine, j job, ends map[record.Partition]int64, shuffles []string) error {
	if e.await != nil {
		return e.await(ctx, j, ends)
	}
	return r.awaitDrained(ctx, j, ends, shuffles)
}

// awaitDrained returns when the job has committed its input up to ends, and then all that this put in its shuffles.
func (r *rig) awaitDrained(ctx context.Context, j job, ends map[record.Partition]int64, shuffles []string) error {
	err := r.awaitCommits(ctx, j.ID, ends)
	for i := 0; i < len(shuffles) && err == nil; i++ { // Each may feed the next.
		err = r.awaitShuffled(ctx, j, shuffles)
	}
	return err
}

// awaitShuffled returns when the job has committed what its shuffles hold now.
func (r *rig) awaitShuffled(ctx context.Context, j job, shuffles []string) error {
	ends := map[record.Partition]int64{}
	err := poll(ctx, func() (bool, error) {
		spans, err := r.client.Spans(ctx, j.partitionsOf(shuffles...)...)
		for p, span := range spans {
			if span.Stable < span.End {
				return false, err
			}
			ends[p] = span.End - 1 // With no transaction open, the last offset is a marker.
		}
		return true, err
	})
	if err != nil {
		return err
	}
	return r.awaitCommits(ctx, j.ID, ends)
}

// awaitCommits returns when the group's offsets have reached ends. They are committed with the
// output, in one transaction, but for closed windows that a task of Levada says it has still to emit.
func (r *rig) awaitCommits(ctx context.Context, group string, ends map[record.Partition]int64) error {
	behind := slices.Collect(maps.Keys(ends))
	return poll(ctx, func() (bool, error) {
		offsets, err := r.client.Committed(ctx, group, behind...)
		behind = slices.DeleteFunc(behind, func(p record.Partition) bool {
			metadata, _ := step.ParseMetadata(offsets[p].Metadata) // Kafka Streams leaves none.
			return offsets[p].Next >= ends[p] && !metadata.Busy
		})
		return len(behind) == 0, err
	})
}

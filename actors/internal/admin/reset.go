package admin

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"

	"github.com/levada-streams/levada/actors/internal/deploy"
	"github.com/levada-streams/levada/actors/internal/dirlock"
	"github.com/levada-streams/levada/changelog"
	"github.com/levada-streams/levada/internal/kafka/control"
	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/record"
)

// Deletions is what a reset deletes.
type Deletions struct {
	Topics []string
	// Offsets lists, for each consumer group, the topics on which it has offsets of the job's.
	Offsets map[string][]string
	// Files are this node's state files.
	Files []string
}

// Reset is actors.App.Reset.
func Reset(ctx context.Context, j *deploy.Job, dryRun bool) (_ Deletions, err error) {
	if err := refuseNodes(ctx, j, "reset"); err != nil {
		return Deletions{}, err
	}
	if dryRun {
		d, _, err := findDeletions(ctx, j)
		return d, err
	}
	if err := j.Control.Busy(ctx); err != nil {
		return Deletions{}, err
	}
	if _, missing := os.Stat(j.Dir); missing == nil {
		unlock, locked := dirlock.Take(j.Dir)
		if locked != nil {
			return Deletions{}, locked
		}
		defer func() { err = errors.Join(err, unlock()) }()
	}
	return reset(ctx, j)
}

func reset(ctx context.Context, j *deploy.Job) (Deletions, error) {
	if err := halt(ctx, j); err != nil {
		return Deletions{}, err
	}
	d, offsets, err := findDeletions(ctx, j)
	for group, partitions := range offsets {
		if err == nil {
			err = j.Client.DeleteOffsets(ctx, group, partitions...)
		}
	}
	if err == nil {
		err = deploy.RemoveAll(d.Files)
	}
	// The control topic is the list of what to delete, so it goes last, and alone.
	last := max(len(d.Topics)-1, 0)
	for _, topics := range [][]string{d.Topics[:last], d.Topics[last:]} {
		if err == nil {
			err = j.Client.DeleteTopics(ctx, topics...)
		}
	}
	if err != nil {
		return Deletions{}, fmt.Errorf("the reset is not complete, and has to be repeated: %w", err)
	}
	return d, nil
}

// halt keeps nodes from starting, and frozen ones from committing offsets after those are deleted.
func halt(ctx context.Context, j *deploy.Job) error {
	if j.Control.Empty() {
		return nil
	}
	if err := j.Control.BeginReset(ctx); err != nil {
		return err
	}
	current, err := j.Control.Manifest()
	if err != nil {
		return err
	}
	if _, redrives := current.Manifest.Owned()[graph.RedriveLedger(j.ID)]; redrives {
		id := graph.RedriveGroup(j.ID)
		_, err = changelog.Fence(ctx, j.Client, id, id)
	}
	if c := current.Manifest.Change; c != nil && err == nil {
		if _, err = changelog.Fence(ctx, j.Client, graph.ChangeID(j.ID), j.ID); err == nil {
			err = discard(ctx, j, c)
		}
	}
	return errors.Join(err, j.FenceAll(ctx, current.Manifest.Producers()), j.FenceAll(ctx, current.Manifest.Unfenced))
}

// findDeletions lists the control topic last.
func findDeletions(ctx context.Context, j *deploy.Job) (d Deletions, offsets map[string][]record.Partition, err error) {
	current, err := j.Control.Manifest()
	if err != nil {
		return d, nil, err
	}
	// A job may be named like this one's redrive group, which is then its own.
	owned, redrive := current.Manifest.Owned(), graph.RedriveGroup(j.ID)
	names := slices.Sorted(maps.Keys(owned))
	// Kafka would silently leave the offsets on a source that may not be seen out of the list. Asking for it names the ACL.
	sources := slices.Collect(maps.Keys(current.Manifest.Sources))
	topics, err := j.Client.Topics(ctx, slices.Concat(names, sources, []string{control.TopicOf(redrive)})...)
	if err != nil {
		return d, nil, err
	}
	for _, name := range names {
		if info, exists := topics[name]; exists && graph.IDText(info.ID) == owned[name] {
			d.Topics = append(d.Topics, name)
		}
	}
	if !j.Control.Empty() {
		d.Topics = append(d.Topics, control.TopicOf(j.ID))
	}
	groups := []string{j.ID}
	if _, taken := topics[control.TopicOf(redrive)]; !taken {
		groups = append(groups, redrive)
	}
	d.Offsets, offsets = map[string][]string{}, map[string][]record.Partition{}
	for _, group := range groups {
		found, err := j.Client.GroupOffsets(ctx, group)
		if err != nil {
			return d, nil, err
		}
		read := map[string]bool{}
		for p, offset := range found {
			if deploy.IsOurs(offset) {
				offsets[group], read[p.Topic] = append(offsets[group], p), true
			}
		}
		if len(read) > 0 {
			d.Offsets[group] = slices.Sorted(maps.Keys(read))
		}
	}
	d.Files, err = deploy.StateFiles(j.Dir, func(string) bool { return true })
	return d, offsets, err
}

package actors

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"

	"github.com/levada-streams/levada/actors/internal/dirlock"
	"github.com/levada-streams/levada/changelog"
	"github.com/levada-streams/levada/internal/kafka/control"
	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/record"
)

// ResetOptions says how to reset a job.
type ResetOptions struct {
	// DryRun only finds what would be deleted.
	DryRun bool
}

// Deletions is what a reset deletes.
type Deletions struct {
	Topics []string
	// Offsets lists, for each consumer group, the topics on which it has offsets of the job's.
	Offsets map[string][]string
	// Files are this node's state files.
	Files []string
}

// Reset makes the job start over: it deletes the job's internal topics, its offsets and this node's state. Sources,
// sinks and whatever another program wrote are left. Other nodes discard their state when they next start.
//
// It goes by what the job has recorded, so the topology need not fit. It refuses while a node is alive.
// If it is interrupted, the job does not run until it has been repeated. It gives up on an outage as Check does.
func (a *App) Reset(ctx context.Context, o ResetOptions) (_ Deletions, err error) {
	r, leave, err := a.visit(ctx)
	if err != nil {
		return Deletions{}, err
	}
	defer leave()
	if nodes, err := r.control.Alive(ctx); err != nil {
		return Deletions{}, err
	} else if len(nodes) > 0 {
		return Deletions{}, fmt.Errorf("node %s is running the job; stop every node before a reset", nodes[0].Node)
	}
	if o.DryRun {
		d, _, err := r.findDeletions(ctx)
		return d, err
	}
	if _, missing := os.Stat(r.dir); missing == nil {
		unlock, locked := dirlock.Take(r.dir)
		if locked != nil {
			return Deletions{}, locked
		}
		defer func() { err = errors.Join(err, unlock()) }()
	}
	return r.reset(ctx)
}

func (r *run) reset(ctx context.Context) (Deletions, error) {
	if err := r.halt(ctx); err != nil {
		return Deletions{}, err
	}
	d, offsets, err := r.findDeletions(ctx)
	for group, partitions := range offsets {
		if err == nil {
			err = r.client.DeleteOffsets(ctx, group, partitions...)
		}
	}
	if err == nil {
		err = removeAll(d.Files)
	}
	// The control topic is the list of what to delete, so it goes last, and alone.
	last := max(len(d.Topics)-1, 0)
	for _, topics := range [][]string{d.Topics[:last], d.Topics[last:]} {
		if err == nil {
			err = r.client.DeleteTopics(ctx, topics...)
		}
	}
	if err != nil {
		return Deletions{}, fmt.Errorf("the reset is not complete, and has to be repeated: %w", err)
	}
	return d, nil
}

// halt keeps nodes from starting, and frozen ones from committing offsets after those are deleted.
func (r *run) halt(ctx context.Context) error {
	if r.control.Empty() {
		return nil
	}
	if err := r.control.BeginReset(ctx); err != nil {
		return err
	}
	current, err := r.control.Manifest()
	if err != nil {
		return err
	}
	if _, redrives := current.Manifest.Owned()[graph.RedriveLedger(r.config.ID)]; redrives {
		id := graph.RedriveGroup(r.config.ID)
		_, err = changelog.Fence(ctx, r.client, id, id)
	}
	return errors.Join(err, r.fenceAll(ctx, current.Manifest.Producers()), r.fenceAll(ctx, current.Manifest.Unfenced))
}

// findDeletions lists the control topic last.
func (r *run) findDeletions(ctx context.Context) (d Deletions, offsets map[string][]record.Partition, err error) {
	current, err := r.control.Manifest()
	if err != nil {
		return d, nil, err
	}
	// A job may be named like this one's redrive group, which is then its own.
	owned, redrive := current.Manifest.Owned(), graph.RedriveGroup(r.config.ID)
	names := slices.Sorted(maps.Keys(owned))
	// Kafka would silently leave the offsets on a source that may not be seen out of the list. Asking for it names the ACL.
	sources := slices.Collect(maps.Keys(current.Manifest.Sources))
	topics, err := r.client.Topics(ctx, slices.Concat(names, sources, []string{control.TopicOf(redrive)})...)
	if err != nil {
		return d, nil, err
	}
	for _, name := range names {
		if info, exists := topics[name]; exists && graph.IDText(info.ID) == owned[name] {
			d.Topics = append(d.Topics, name)
		}
	}
	if !r.control.Empty() {
		d.Topics = append(d.Topics, control.TopicOf(r.config.ID))
	}
	groups := []string{r.config.ID}
	if _, taken := topics[control.TopicOf(redrive)]; !taken {
		groups = append(groups, redrive)
	}
	d.Offsets, offsets = map[string][]string{}, map[string][]record.Partition{}
	for _, group := range groups {
		found, err := r.client.GroupOffsets(ctx, group)
		if err != nil {
			return d, nil, err
		}
		read := map[string]bool{}
		for p, offset := range found {
			if isOurs(offset) {
				offsets[group], read[p.Topic] = append(offsets[group], p), true
			}
		}
		if len(read) > 0 {
			d.Offsets[group] = slices.Sorted(maps.Keys(read))
		}
	}
	d.Files, err = stateFiles(r.dir, func(string) bool { return true })
	return d, offsets, err
}

package deploy

import (
	"context"
	"fmt"

	"golang.org/x/sync/errgroup"

	"github.com/levada-streams/levada/changelog"
	"github.com/levada-streams/levada/internal/model/graph"
)

// FenceAll ends the transactions of a manifest's Producers, and keeps them from beginning others.
func (j *Job) FenceAll(ctx context.Context, stages map[string]int) error {
	if len(stages) == 0 {
		return nil
	}
	fences, fencing := errgroup.WithContext(ctx)
	fences.SetLimit(16)
	for stage, tasks := range stages {
		for i := range int32(tasks) {
			fences.Go(func() error {
				_, err := changelog.Fence(fencing, j.Client, fmt.Sprintf("%s-%s-%d", j.ID, stage, i), j.ID)
				return err
			})
		}
	}
	if err := fences.Wait(); err != nil {
		return err
	}
	// Those tasks can join no lane now, and any that they have joined is on record.
	if err := j.Control.Sync(ctx); err != nil {
		return err
	}
	for _, lane := range j.Control.Lanes() {
		if err := j.FenceLane(ctx, lane); err != nil {
			return err
		}
	}
	return nil
}

// FenceLane ends a lane for good.
func (j *Job) FenceLane(ctx context.Context, name string) error {
	_, err := changelog.Fence(ctx, j.Client, graph.LaneID(j.ID, name), j.ID)
	return err
}

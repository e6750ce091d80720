package admin

import (
	"context"
	"errors"
	"fmt"

	"github.com/levada-streams/levada/internal/kafka/control"
	"github.com/levada-streams/levada/internal/model/graph"
)

// Admit returns once a node may join the job. It waits while an operator is at work, deals with a change that has been
// interrupted, and carries out the node's own request for a rebuild, unless that is nil or done.
func (o *Operator) Admit(ctx context.Context, request *graph.Request, run Runner) error {
	defer o.Registry.Wait("")
	for logged := ""; ; {
		err := o.Control.Busy(ctx)
		if err == nil {
			err = o.admit(ctx, request, run)
		}
		if !errors.Is(err, control.ErrBusy) {
			return err
		}
		if reason := err.Error(); reason != logged {
			o.Logger.Warn("waiting: " + reason)
			o.Registry.Wait(reason)
			logged = reason
		}
	}
}

// due returns the work that has to be done before a node joins, or "".
func (o *Operator) due(request *graph.Request) (string, error) {
	switch current, err := o.Control.Manifest(); {
	case err != nil:
		return "", err
	case current.Manifest.Change != nil:
		return current.Manifest.Change.Kind, nil
	case request == nil || current.Manifest.Done(*request):
		return "", nil
	case current.Number == 0: // all of it is about to be filled
		o.Rebuilt = request
		return "", nil
	case current.Manifest.RefuseReused(*request) != nil:
		return "", current.Manifest.RefuseReused(*request)
	}
	return graph.Rebuild, nil
}

func (o *Operator) admit(ctx context.Context, request *graph.Request, run Runner) error {
	work, err := o.due(request)
	if work == "" {
		return err
	}
	refusal := o.alone(ctx, work, func(ctx context.Context) error {
		c, err := o.open(ctx)
		if err == nil {
			err = c.recover(ctx, request, run)
		}
		if err != nil || request == nil || c.current.Manifest.Done(*request) {
			return err
		}
		return c.rebuild(ctx, *request, run)
	})
	if errors.Is(refusal, errRunning) {
		if work, err = o.due(request); work == "" { // another node has done it while this one waited for its turn, and has started
			return err
		}
	}
	return refusal
}

// recover finishes a change that has switched. One that has not it leaves to a request, or else gives up if the job can go on without.
func (c *change) recover(ctx context.Context, request *graph.Request, run Runner) error {
	switch state := c.state(); {
	case state == nil:
		return nil
	case state.Switched && state.Request != nil:
		c.say("finishing a rebuild that was interrupted")
		return c.finishRebuild(ctx, run)
	case state.Switched:
		_, err := c.finishEarlier(ctx)
		return err
	case state.Kind == graph.Restore:
		return errRestoring
	case request != nil && !c.current.Manifest.Done(*request):
		return nil
	}
	if _, err := c.Prepare(ctx, c.current, c.current.Manifest, nil); err != nil {
		return fmt.Errorf("a %s of this job was interrupted; run it again, or start the job as it was before: %w", c.state().Kind, err)
	}
	c.Logger.Warn(fmt.Sprintf("giving up a %s that was interrupted before its switch; the job goes on with the state that it had", c.state().Kind))
	return c.giveUp(ctx)
}

// Preview says what a request would do, or fails as it would before it writes. It reports whether that is anything.
func (o *Operator) Preview(ctx context.Context, request *graph.Request) (due bool, err error) {
	o.DryRun = true
	c, err := o.open(ctx)
	if err != nil || request == nil || c.current.Number == 0 || c.switched() || c.current.Manifest.Done(*request) {
		return false, err
	}
	return true, c.rebuild(ctx, *request, nil)
}

package actors

import (
	"context"
	"errors"
	"time"

	"github.com/levada-streams/levada/cluster"
	"github.com/levada-streams/levada/internal/kafka/control"
	"github.com/levada-streams/levada/internal/model/membership"
)

// quitTimeout is how long a node tries to say that it has left. After that the others have noticed anyway.
const quitTimeout = 2 * time.Second

var errNoMember = errors.New("the node is no longer in the cluster")

// join opens the control topic and makes the node a member, until quit is called.
func (r *run) join(ctx context.Context) (quit func() error, err error) {
	// Heartbeats have connections of their own, so that they never wait behind data.
	client, err := r.connect()
	if err != nil {
		return nil, err
	}
	r.board.connected(r.client.Trouble, client.Trouble)
	if r.control, err = control.Open(ctx, client, r.config.ID, r.config.TopicSettings); err != nil {
		client.Close()
		return nil, err
	}
	disconnect := func() {
		r.control.Close()
		client.Close()
	}
	r.member, err = cluster.Join(r.config.Cluster, r.control, membership.Joining{
		App: r.config.ID, Dir: r.dir, Mode: r.config.mode(), Standbys: r.config.Standbys, Logger: r.config.Logger,
		Handler: r.peerHandler(), Changed: r.viewChanged,
	})
	if err != nil {
		disconnect()
		return nil, err
	}
	r.board.joined(r.member)
	return func() error {
		defer disconnect()
		patience, cancel := context.WithTimeout(context.WithoutCancel(ctx), min(quitTimeout, r.config.CloseTimeout))
		defer cancel()
		return r.member.Quit(patience)
	}, nil
}

func (r *run) viewChanged() {
	r.board.update(func() {})
	if n := r.node.Load(); n != nil {
		n.nudge()
	}
}

// awaitAdmission keeps a node that may yet be turned away from touching the job.
func (r *run) awaitAdmission(ctx context.Context) error {
	for {
		changed := r.board.changes()
		if r.member.View().Admitted {
			return nil
		}
		if err := r.await(ctx, changed); err != nil {
			return err
		}
	}
}

// await waits for a change, for as long as the node is a member.
func (r *run) await(ctx context.Context, changed <-chan struct{}) error {
	select {
	case <-changed:
		return nil
	case <-r.member.Ended():
		return errNoMember
	case <-ctx.Done():
		return ctx.Err()
	}
}

// watchMembership returns once the node is no member any more, or ctx ends.
func (r *run) watchMembership(ctx context.Context, _ *layout) outcome {
	select {
	case <-r.member.Ended():
	case <-ctx.Done():
	}
	return outcome{err: errNoMember}
}

package actors

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/levada-streams/levada/actors/internal/routing"
	"github.com/levada-streams/levada/actors/internal/transfer"
	"github.com/levada-streams/levada/cluster"
	"github.com/levada-streams/levada/internal/kafka/control"
	"github.com/levada-streams/levada/internal/model/membership"
)

// quitTimeout is how long a node tries to say that it has left. After that the others have noticed anyway.
const quitTimeout = 2 * time.Second

// join opens the control topic and makes the node a member, until quit is called with the error that ends the run.
func (r *run) join(ctx context.Context) (quit func(error) error, err error) {
	if err := transfer.RemoveLeftovers(r.Dir); err != nil {
		r.Logger.Warn("cannot remove an unfinished copy of a store", "error", err)
	}
	// Heartbeats have connections of their own, so that they never wait behind data.
	client, err := r.app.connect()
	if err != nil {
		return nil, err
	}
	r.Registry.Connected(r.Client.Trouble, client.Trouble)
	if r.Control, err = control.Open(ctx, client, r.ID, r.TopicSettings); err != nil {
		client.Close()
		return nil, err
	}
	disconnect := func() {
		r.Control.Close()
		client.Close()
	}
	if err := r.admit(ctx); err != nil {
		disconnect()
		return nil, err
	}
	peers := http.NewServeMux()
	routing.Router{Registry: r.Registry}.Serve(peers, r.app.config.Memory)
	r.app.observed.Serve(peers)
	transfer.NewLender(r.lendable, r.Logger).Serve(peers)
	r.Member, err = cluster.Join(r.app.config.Cluster, r.Control, membership.Joining{
		App: r.ID, Dir: r.Dir, Mode: r.app.config.mode(), Standbys: r.app.config.Standbys, Logger: r.Logger,
		Handler: peers, Changed: r.viewChanged,
	})
	if err != nil {
		disconnect()
		return nil, err
	}
	r.Registry.Joined(r.Member)
	stopWatching := r.app.observed.Watch(r.Client, r.Control)
	return func(why error) error {
		defer disconnect()
		if errors.Is(why, ctx.Err()) {
			why = nil
		}
		stopWatching(why)
		patience, cancel := context.WithTimeout(context.WithoutCancel(ctx), min(quitTimeout, r.app.config.CloseTimeout))
		defer cancel()
		return r.Member.Quit(patience)
	}, nil
}

func (r *run) viewChanged() {
	r.Registry.Update(func() {})
	if n := r.node.Load(); n != nil {
		n.nudge()
	}
}

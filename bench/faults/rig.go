//go:build unix

package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"log/slog"
	"net/http"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/levada-streams/levada/internal/kafka"
	"github.com/levada-streams/levada/internal/model/record"
)

const (
	nodeCount = 3
	// patience turns a job that does not recover into a failure.
	patience = 3 * time.Minute
)

// A rig is one run: the nodes, the load on them, and what is to be cleaned up. The first failure
// anywhere ends its context, after which every wait returns at once.
type rig struct {
	ctx  context.Context
	stop context.CancelCauseFunc
	out  io.Writer
	dir  string

	brokers []string
	client  *kafka.Client
	web     *http.Client
	nodes   []*node
	feed    *feed
	askers  *askers

	workers  sync.WaitGroup
	cleanups []func()
}

var errFinished = errors.New("the run has finished")

// withRig keeps the nodes' logs and folders if the run fails.
func withRig(ctx context.Context, out io.Writer, run func(*rig) error) (err error) {
	r := &rig{out: out, web: &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 2 * partitions}}}
	if r.dir, err = os.MkdirTemp("", "levada-faults-"); err != nil {
		return err
	}
	r.ctx, r.stop = context.WithCancelCause(ctx)
	r.fail(run(r))
	r.stop(errFinished)
	for _, cleanup := range slices.Backward(r.cleanups) {
		cleanup()
	}
	r.workers.Wait()
	r.web.CloseIdleConnections()
	if err := context.Cause(r.ctx); !errors.Is(err, errFinished) {
		return fmt.Errorf("%w\nthe nodes' logs are in %s", err, r.dir)
	}
	return os.RemoveAll(r.dir)
}

// fail ends the run, unless err is nil.
func (r *rig) fail(err error) {
	if err != nil {
		r.stop(err)
	}
}

// These make a rig the owner of links.
func (r *rig) Helper()                           {}
func (r *rig) Cleanup(f func())                  { r.cleanups = append(r.cleanups, f) }
func (r *rig) Errorf(format string, args ...any) { r.fail(fmt.Errorf(format, args...)) }
func (r *rig) Fatalf(format string, args ...any) { log.Panicf(format, args...) }

func (r *rig) say(format string, args ...any) {
	fmt.Fprintf(r.out, "%s %s\n", time.Now().Format(time.TimeOnly), fmt.Sprintf(format, args...))
}

// begin starts the nodes, the input, and queries through as many nodes as asked. It returns when they all work.
func (r *rig) begin(brokers []string, input *generator, asked int) (err error) {
	r.brokers = brokers
	if r.client, err = kafka.New(kafka.Config{Brokers: brokers, ClientID: "faults", Logger: slog.New(slog.DiscardHandler)}); err != nil {
		return err
	}
	r.Cleanup(r.client.Close)
	for _, topic := range slices.Concat(inputTopics, outputTopics) {
		// These are never cleaned, so they are spared the brokers' short segments.
		if _, err := r.client.CreateTopic(r.ctx, topic, partitions, map[string]string{"segment.ms": "86400000"}); err != nil {
			return err
		}
	}
	if err := r.addNodes(brokers); err != nil {
		return err
	}
	r.feed = r.startFeed(input)
	r.askers = r.startAskers(r.nodes[:asked])
	r.settle(r.nodes...)
	return r.ctx.Err()
}

// settle waits until each of the nodes runs tasks, and the transfers that have been written so far have come out.
func (r *rig) settle(nodes ...*node) {
	for _, n := range nodes {
		r.await(n.name+" to run its tasks", func(ctx context.Context) error {
			_, err := n.running(ctx)
			return err
		})
	}
	goal := max(r.feed.legsIn.Load(), 1)
	r.await("the balances to catch up", func(context.Context) error {
		if got := r.feed.legsOut.Load(); got < goal {
			return fmt.Errorf("%d of %d updates have come", got, goal)
		}
		return nil
	})
}

// finish ends the input, has the job work it off and the nodes leave, and checks the whole history.
func (r *rig) finish(nodes ...*node) error {
	r.await("every node to answer", func(context.Context) error { return r.askers.allAnswered() })
	answers, sent := r.askers.finish(), r.feed.finish()
	r.settle(nodes...)
	var h history
	verify := func(ctx context.Context) error {
		topics, err := r.readTopics(ctx)
		if err == nil {
			err = checkInput(sent, topics)
		}
		if err == nil {
			h, err = decodeHistory(topics)
		}
		if err != nil {
			return err
		}
		h.answers = answers
		return h.check()
	}
	r.await("the history to be whole and right", verify)
	r.checkState(h, nodes)
	for _, n := range nodes {
		n.leave()
	}
	// What a node commits on leaving counts too.
	ctx, cancel := context.WithTimeout(r.ctx, patience)
	defer cancel()
	if err := verify(ctx); err != nil {
		return err
	}
	r.say("%v", h)
	return nil
}

// checkState compares what every node says of every account with the account's last update.
func (r *rig) checkState(h history, nodes []*node) {
	for account, updates := range byKey(h.balances) {
		for _, n := range nodes {
			// An owner may hear of its last commit later than a consumer does.
			r.await("the stored balances to be right", func(ctx context.Context) error {
				var got balance
				err := n.get(ctx, "/balance/"+account, 10*time.Second, &got)
				if want := *updates[len(updates)-1].value; err == nil && got != want {
					return fmt.Errorf("%s says that %s has %+v, not %+v", n.name, account, got, want)
				}
				return err
			})
		}
	}
}

// await tries until there is no error. When patience runs out, the last error fails the run.
func (r *rig) await(what string, try func(context.Context) error) {
	ctx, cancel := context.WithTimeout(r.ctx, 2*patience) // so that it is not this which ends the last try
	defer cancel()
	for began := time.Now(); r.ctx.Err() == nil; r.pause(min(50*time.Millisecond+time.Since(began)/10, 2*time.Second)) {
		err := try(ctx)
		if err == nil {
			return
		}
		if time.Since(began) > patience {
			r.fail(fmt.Errorf("waited %v for %s: %w", patience, what, err))
		}
	}
}

func (r *rig) pause(d time.Duration) {
	select {
	case <-r.ctx.Done():
	case <-time.After(d):
	}
}

func partitionsOf(topics ...string) (ps []record.Partition) {
	for _, topic := range topics {
		for i := range int32(partitions) {
			ps = append(ps, record.Partition{Topic: topic, Index: i})
		}
	}
	return ps
}

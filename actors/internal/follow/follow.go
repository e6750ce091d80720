// Package follow gives a store's rows, and then each committed change to them.
//
// The rows come from the tasks, each page with the exact offset in the store's changelog that it reflects. The changes come from that
// changelog, which the follower reads by itself. So it needs nothing more of a task, cannot hold one up, and does not notice one move.
package follow

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"sync"
	"sync/atomic"
	"time"

	"github.com/levada-streams/levada/actors/internal/registry"
	"github.com/levada-streams/levada/actors/internal/routing"
	"github.com/levada-streams/levada/internal/kafka"
	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/layout"
	"github.com/levada-streams/levada/internal/model/query"
	"github.com/levada-streams/levada/internal/model/record"
)

const (
	// MaxFollowers is how many a node has at once.
	MaxFollowers = 64
	// maxBehind is far less than the time for which a changelog keeps its deletions.
	maxBehind = time.Hour
	// These bound, in bytes, what a follower holds of a page, and of all its partitions together.
	pageBytes, aheadBytes = 256 << 10, 1 << 20
)

// Source is a node's stores, for queries and for followers.
type Source struct {
	routing.Router
	// Connect returns a client for one follower, whose fetches then never wait with those of the tasks.
	Connect func() (*kafka.Client, error)

	followers atomic.Int32
}

// errEnough is how a follower's own end gets back to Follow.
var errEnough = errors.New("the follower wants no more")

// Follow implements query.Followable.
func (s *Source) Follow(ctx context.Context, store string, q query.Request, resume string) iter.Seq2[query.Update, error] {
	return func(yield func(query.Update, error) bool) {
		defer s.followers.Add(-1)
		if s.followers.Add(1) > MaxFollowers {
			yield(query.Update{}, fmt.Errorf("%w: this node has %d followers, which is the limit", query.ErrUnavailable, MaxFollowers))
			return
		}
		q.Stale, q.Reverse, q.After, q.Dated, q.Limit, q.Bytes = false, false, nil, true, query.PageRows, pageBytes
		f := &follower{source: s, request: q, yield: yield}
		if err := f.run(ctx, store, resume); !errors.Is(err, errEnough) {
			yield(query.Update{}, err)
		}
	}
}

// follower is one call of Follow.
type follower struct {
	source  *Source
	request query.Request
	yield   func(query.Update, error) bool

	plan  *graph.Plan
	store *graph.Store
	topic string
	place
}

func (f *follower) run(ctx context.Context, store, resume string) error {
	if err := f.find(ctx, store); err != nil {
		return err
	}
	client, err := f.source.Connect()
	if err != nil {
		return err
	}
	defer client.Close()

	var watching sync.WaitGroup
	defer watching.Wait()
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	watching.Go(func() { end(f.awaitChange(ctx)) })
	if err = f.begin(ctx, client, resume); err == nil {
		err = f.tail(ctx, client)
	}
	if ctx.Err() != nil && !errors.Is(err, errEnough) {
		return context.Cause(ctx)
	}
	return err
}

// find works out which logs have the rows.
func (f *follower) find(ctx context.Context, store string) error {
	if _, err := f.source.Tasks(ctx, store); err != nil { // which waits for the job to be laid out
		return err
	}
	f.plan, _ = f.source.Registry.Plan()
	var stage *graph.Stage
	if f.store, stage = f.plan.StageOf(store); f.store == nil {
		return fmt.Errorf("%w: %q has been laid out anew", query.ErrUnavailable, store)
	}
	switch f.topic = f.plan.Changelog(f.store); {
	case f.topic == "":
		return fmt.Errorf("store %q: %w, since it has no changelog", store, query.ErrCannotFollow)
	case f.store.Kind == layout.VersionedKind && f.request.Until != record.EndOfTime:
		return fmt.Errorf("store %q: %w as of a time", store, query.ErrCannotFollow)
	}
	partitions := stage.Tasks
	if f.store.Logging == graph.LogSource {
		partitions = f.plan.Partitions[f.topic]
	}
	f.logs = map[int32]*log{}
	for p := range int32(partitions) {
		switch key := f.request.Key; {
		case stage.Global != nil:
			f.logs[p] = &log{}
		case key == nil || f.store.Scattered || record.Place(key, stage.Tasks) == p:
			f.logs[p] = &log{task: p}
		}
	}
	return nil
}

// awaitChange returns why the follower's logs are no longer those of the store.
func (f *follower) awaitChange(ctx context.Context) error {
	for {
		changed := f.source.Registry.Changes()
		plan, ended := f.source.Registry.Plan()
		if ended != nil {
			return fmt.Errorf("%w: %w", query.ErrUnavailable, registry.ErrEnded)
		}
		if s, _ := plan.StageOf(f.store.Name); s == nil || plan.Changelog(s) != f.topic || plan.Partitions[f.topic] != f.plan.Partitions[f.topic] {
			return fmt.Errorf("%w: %q has been laid out anew", query.ErrUnavailable, f.store.Name)
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// begin gives the first rows, or else goes to where an earlier follower was.
func (f *follower) begin(ctx context.Context, client *kafka.Client, resume string) error {
	topics, err := client.Topics(ctx, f.topic)
	if err != nil {
		return err
	}
	if f.topicID = topics[f.topic].ID; resume != "" {
		return f.parse(resume)
	}
	began, asked := time.Now(), map[int32]bool{}
	for _, p := range f.partitions() {
		l := f.logs[p]
		if l.caughtUp = began; !asked[l.task] {
			asked[l.task] = true
			if err := f.giveRows(ctx, l.task); err != nil {
				return err
			}
		}
	}
	return nil
}

func (f *follower) giveRows(ctx context.Context, task int32) error {
	for q := f.request; ; {
		page, err := f.source.Ask(ctx, f.store.Name, task, q)
		if err != nil {
			return err
		}
		if q.After = nil; page.More {
			last := page.Rows[len(page.Rows)-1]
			q.After = &query.Row{Key: append([]byte{}, last.Key...), Start: last.Start, End: last.End}
		}
		for p, l := range f.logs {
			if p == task {
				l.saw(q.After, page.Offset)
			} else if l.task == task {
				l.saw(q.After, page.Offsets[p])
			}
		}
		for i := range page.Rows {
			if !f.yield(query.Update{Row: &page.Rows[i], First: true, Resume: func() string { return "" }}, nil) {
				return errEnough
			}
		}
		if !page.More {
			return nil
		}
	}
}

func (f *follower) tail(ctx context.Context, client *kafka.Client) error {
	var partitions []record.Partition
	for p := range f.logs {
		partitions = append(partitions, record.Partition{Topic: f.topic, Index: p})
	}
	spans, err := client.Spans(ctx, partitions...)
	if err != nil {
		return err
	}
	from := map[record.Partition]int64{}
	for _, p := range partitions { // what has been purged is of windows that have expired
		from[p] = max(f.logs[p.Index].next, spans[p].Start)
	}
	d, resume := newDecoder(f.plan, f.store, f.request), f.String
	return client.Tail(ctx, from, aheadBytes/max(len(from), 1), func(fetched record.Fetched, last bool) (bool, error) {
		l := f.logs[fetched.Partition.Index]
		if time.Since(l.caughtUp) > maxBehind {
			return false, fmt.Errorf("%w: the follower has been behind for over %v", query.ErrUnavailable, maxBehind)
		}
		for r := range fetched.Batch.All() {
			u, err := d.decode(r)
			if err != nil {
				return false, fmt.Errorf("%v, offset %d: %w", fetched.Partition, r.Offset, err)
			}
			isNew := u.Row != nil && !l.reflects(u.Row, r.Offset)
			l.pass(r.Offset + 1)
			if u.Resume = resume; isNew && !f.yield(u, nil) {
				return false, errEnough
			}
		}
		if l.pass(fetched.Next); fetched.Next >= fetched.Span.Stable {
			l.caughtUp = time.UnixMilli(cmp.Or(fetched.Asked, time.Now().UnixMilli()))
		}
		if last && !f.yield(query.Update{Resume: resume}, nil) {
			return false, errEnough
		}
		return true, nil
	})
}

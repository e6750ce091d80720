//go:build unix

package cli

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/levada-streams/levada/internal/kafka"
	"github.com/levada-streams/levada/internal/kafka/control"
	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/membership"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/testing/rig"
)

// A witness follows a job's control topic, and so knows who owns what without asking a node.
type witness struct {
	t   *testing.T
	log *control.Log

	mu         sync.Mutex
	records    *control.Membership
	assignment membership.Assignment
	claims     map[graph.TaskID]membership.Claim
	beats      map[string]time.Time
	// silence is the longest time between two heartbeats of a node.
	silence time.Duration
}

func newWitness(t *testing.T, client *kafka.Client, app string) *witness {
	log, err := control.Open(t.Context(), client, app, nil)
	rig.Must(t, err)
	w := &witness{t: t, log: log, records: log.Membership(), claims: map[graph.TaskID]membership.Claim{}, beats: map[string]time.Time{}}
	var reading sync.WaitGroup
	reading.Go(func() {
		for t.Context().Err() == nil {
			select {
			case <-w.read():
			case <-t.Context().Done():
			}
		}
	})
	t.Cleanup(func() {
		reading.Wait()
		log.Close()
		if t.Failed() {
			t.Logf("the assignment: %+v\nthe claims: %+v", w.assignment, w.claims)
		}
	})
	return w
}

func (w *witness) read() (more <-chan struct{}) {
	w.mu.Lock()
	defer w.mu.Unlock()
	records, more, err := w.records.Read()
	if err != nil && w.t.Context().Err() == nil {
		w.t.Errorf("reading the control topic: %v", err)
		return nil
	}
	for _, r := range records {
		switch {
		case r.Beat != nil:
			if last, ok := w.beats[r.Beat.Node]; ok {
				w.silence = max(w.silence, time.Since(last))
			}
			w.beats[r.Beat.Node] = time.Now()
		case r.Claim != nil && r.Claim.Number > w.claims[r.Claim.Task].Number:
			w.claims[r.Claim.Task] = *r.Claim
		case r.Assignment != nil && r.Assignment.Number > w.assignment.Number:
			w.assignment = *r.Assignment
		}
	}
	return more
}

func (w *witness) seated(node string) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.ContainsFunc(w.assignment.Seats, func(s membership.Seat) bool { return s.Node == node })
}

// owners lists the nodes that hold tasks, in order. It is nil while a task is on the move.
func (w *witness) owners() []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	owners := map[string]bool{}
	for task, place := range w.assignment.Places {
		if claim := w.claims[task]; claim.Release || claim.By != place.Owner || place.Heir != "" {
			return nil
		}
		owners[place.Owner] = true
	}
	return slices.Sorted(maps.Keys(owners))
}

func (w *witness) currentClaims() map[graph.TaskID]membership.Claim {
	w.t.Helper()
	rig.Must(w.t, w.log.Sync(w.t.Context()))
	w.read()
	w.mu.Lock()
	defer w.mu.Unlock()
	return maps.Clone(w.claims)
}

// expectNoMove fails if a task has changed hands since before. A machine so busy that it
// delays heartbeats makes a node look dead, and a move is then right.
func (w *witness) expectNoMove(before map[graph.TaskID]membership.Claim) {
	w.t.Helper()
	after := w.currentClaims()
	w.mu.Lock()
	defer w.mu.Unlock()
	if !maps.Equal(after, before) && w.silence > 1500*time.Millisecond {
		w.t.Logf("tasks moved, but a node was silent for %v", w.silence)
		return
	}
	equal(w.t, after, before)
}

// readers ask each node for an account of each task, again and again. No answer may have fewer
// payments than one that any node gave before it was asked for.
type readers struct {
	fleet    *fleet
	accounts []string

	mu     sync.Mutex
	latest map[string]int
	seen   map[*member]map[string]int
}

func (f *fleet) startReaders(nodes ...*member) *readers {
	r := &readers{fleet: f, accounts: make([]string, fleetPartitions), latest: map[string]int{}, seen: map[*member]map[string]int{}}
	for i := range 200 {
		account := fmt.Sprint("a", i)
		r.accounts[record.Place([]byte(account), fleetPartitions)] = account
	}
	// Each of them changes with every commit, so that a copy which is behind shows it.
	f.choose = func(id int) (string, int64) { return r.accounts[id%fleetPartitions], f.random.Int64N(1000) }
	var asking sync.WaitGroup
	for _, m := range nodes {
		r.seen[m] = map[string]int{}
	}
	for _, m := range nodes {
		for _, account := range r.accounts {
			asking.Go(func() {
				pace := time.NewTicker(100 * time.Millisecond)
				defer pace.Stop()
				for ctx := f.t.Context(); ctx.Err() == nil; <-pace.C {
					r.ask(ctx, m, account)
				}
			})
		}
	}
	f.t.Cleanup(asking.Wait)
	return r
}

// ask gives up early, so that a frozen node wakes to a question which was put after its successor's answers.
func (r *readers) ask(ctx context.Context, m *member, account string) {
	r.mu.Lock()
	floor := r.latest[account]
	r.mu.Unlock()
	var got struct{ Value struct{ N int } }
	code := m.get(ctx, "/v1/stores/by-account/"+account, time.Second, &got)
	r.mu.Lock()
	defer r.mu.Unlock()
	switch n := got.Value.N; {
	case code == 0 || code == http.StatusServiceUnavailable:
	case code != http.StatusOK && code != http.StatusNotFound || n < floor:
		r.fleet.t.Errorf("node %s answered %d with %d payments to %s, after an answer with %d", m.name, code, n, account, floor)
	default:
		r.seen[m][account], r.latest[account] = n, max(r.latest[account], n)
	}
}

// advance waits until each of the nodes has given a newer answer for every account than any so far.
func (r *readers) advance(nodes ...*member) {
	r.fleet.t.Helper()
	r.mu.Lock()
	before := maps.Clone(r.latest)
	r.mu.Unlock()
	r.fleet.until("newer answers", func() bool {
		r.mu.Lock()
		defer r.mu.Unlock()
		return !slices.ContainsFunc(nodes, func(m *member) bool {
			return slices.ContainsFunc(r.accounts, func(account string) bool { return r.seen[m][account] <= before[account] })
		})
	}, nodes...)
}

package transfer

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/levada-streams/levada/internal/model/kv"
	"github.com/levada-streams/levada/internal/model/membership"
	"github.com/levada-streams/levada/internal/model/step"
	"github.com/levada-streams/levada/state"
)

const (
	// A node copies one file at a time for each memoryPerCopy of its budget, and at most maxSends. Each takes about a tenth of that.
	memoryPerCopy = 32 << 20
	// A peer has stalled if it takes receivePatience over leastProgress bytes. It is then left alone for shunFor.
	receivePatience = 3 * time.Second
	leastProgress   = 1 << 20
	shunFor         = 30 * time.Second
	// maxRefusal is how much of a node's reason for refusing is read.
	maxRefusal = 1 << 10
)

var (
	errBusy    = errors.New("the node is sending as many files as it may")
	errStalled = errors.New("the node has stalled")
	errGone    = errors.New("the node has left")
)

// Cluster is what a borrower needs of a cluster.Member.
type Cluster interface {
	Node() string
	View() *membership.View
	Call(address string, request *http.Request) (*http.Response, error)
	Stream(address string, request *http.Request) (*http.Response, error)
}

// Borrower finds and fetches files for all of a node's tasks.
type Borrower struct {
	cluster      Cluster
	asks, copies chan struct{}
	patience     time.Duration

	mu      sync.Mutex
	stalled map[string]time.Time // by node
}

// NewBorrower takes the node's memory budget.
func NewBorrower(c Cluster, memory int64) *Borrower {
	return &Borrower{
		cluster: c, asks: make(chan struct{}, maxAsks), copies: make(chan struct{}, min(max(memory/memoryPerCopy, 1), maxSends)),
		patience: receivePatience, stalled: map[string]time.Time{},
	}
}

// RemoveLeftovers deletes the copies that were under way when the folder's last node was killed.
func RemoveLeftovers(dir string) error {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if strings.HasSuffix(entry.Name(), ".db"+kv.CopySuffix) {
			err = errors.Join(err, os.Remove(filepath.Join(dir, entry.Name())))
		}
	}
	return err
}

// Copy carries out a task's work, once it is its turn. progress is told as rows arrive.
func (b *Borrower) Copy(ctx context.Context, spec kv.Spec, partition int32, w step.Copy, progress func(step.Copying)) step.Copied {
	select {
	case b.copies <- struct{}{}:
		defer func() { <-b.copies }()
	case <-ctx.Done():
		return step.Copied{Err: ctx.Err()}
	}
	peers := b.cluster.View().Peers
	i := slices.IndexFunc(peers, func(p membership.Peer) bool { return p.Node == w.Node })
	switch {
	case i < 0:
		return step.Copied{Err: errGone}
	case b.shuns(w.Node): // or else each task in the queue would wait for it in turn
		return step.Copied{Err: errStalled}
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	in := &impatientReader{patience: b.patience, alarm: time.AfterFunc(b.patience, func() { cancel(errStalled) })}
	body, err := get(ctx, b.cluster.Stream, peers[i].Gossip, fileRoute, w.Store, partition)
	var file kv.Copy
	if in.alarm.Stop(); err == nil {
		defer body.Close()
		in.from = body
		file, err = state.Receive(ctx, spec, in, w.Filters, func(rows, of int64) { progress(step.Copying{Rows: rows, Of: of}) })
	}
	if err != nil && errors.Is(context.Cause(ctx), errStalled) {
		b.shun(w.Node)
		err = errStalled
	}
	return step.Copied{File: file, Err: err, Busy: errors.Is(err, errBusy)}
}

func (b *Borrower) shun(node string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.stalled[node] = time.Now()
}

func (b *Borrower) shuns(node string) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	at, found := b.stalled[node]
	return found && time.Since(at) < shunFor
}

type caller func(address string, request *http.Request) (*http.Response, error)

// get returns the body of a response that is no refusal. A node of a version without the route refuses as one without the file does.
func get(ctx context.Context, call caller, address, route, store string, partition int32) (io.ReadCloser, error) {
	query := url.Values{"store": {store}, "partition": {strconv.Itoa(int(partition))}}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, route+"?"+query.Encode(), nil)
	if err != nil {
		return nil, err
	}
	response, err := call(address, request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode == http.StatusOK {
		return response.Body, nil
	}
	defer response.Body.Close()
	why, _ := io.ReadAll(io.LimitReader(response.Body, maxRefusal))
	if response.StatusCode == http.StatusTooManyRequests {
		return nil, errBusy
	}
	return nil, fmt.Errorf("the node refused: %s", bytes.TrimSpace(why))
}

// impatientReader sounds its alarm when the peer is too slow. Only the time spent waiting for it counts, not that for the disk.
type impatientReader struct {
	from             io.Reader
	alarm            *time.Timer
	patience, waited time.Duration
	read             int
}

func (r *impatientReader) Read(p []byte) (int, error) {
	began := time.Now()
	r.alarm.Reset(r.patience - r.waited)
	n, err := r.from.Read(p)
	r.alarm.Stop()
	if r.waited, r.read = r.waited+time.Since(began), r.read+n; r.read >= leastProgress {
		r.waited, r.read = 0, 0
	}
	return n, err
}

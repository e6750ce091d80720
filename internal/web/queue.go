package web

import (
	"context"
	"net/http"
	"slices"
	"sync"
	"time"
)

const (
	// leastPage is the room that a page has however many scans wait. A scan that is smaller as a whole takes no turn.
	leastPage = 64 << 10
	// A page takes up room until it is sent, so its client has sendTimeout to take each sendChunk.
	sendChunk   = 256 << 10
	sendTimeout = 10 * time.Second
)

// Queue bounds the memory of the pages that scans build and send. A few scans build at a time, in the order
// of their arrival, and their pages get smaller as more wait or as slow clients leave more unsent.
type Queue struct {
	builders chan struct{}
	limit    int // bytes of JSON

	mu            sync.Mutex
	held, waiting int
	released      chan struct{} // closed and replaced when held falls
}

// NewQueue returns a queue for a node with that memory budget.
func NewQueue(memory int64) *Queue {
	return &Queue{
		builders: make(chan struct{}, min(max(memory/(32<<20), 2), 64)),
		limit:    int(min(max(memory/8, pageBytes), 1<<30)),
		released: make(chan struct{}),
	}
}

// turn is one request's place in a Queue, which may be nil.
type turn struct {
	queue    *Queue
	building bool
	held     int
}

// await returns the bytes of JSON at which the request's page is to end.
func (t *turn) await(ctx context.Context) (room int, _ error) {
	q := t.queue
	if q == nil {
		return pageBytes, nil
	}
	q.countWaiting(1)
	defer q.countWaiting(-1)
	select {
	case q.builders <- struct{}{}:
		t.building = true
	case <-ctx.Done():
		return 0, errBusy
	}
	for {
		var released <-chan struct{}
		if t.held, released = q.reserve(); t.held > 0 {
			return t.held, nil
		}
		select {
		case <-released:
		case <-ctx.Done():
			return 0, errBusy
		}
	}
}

var errBusy = problemf(Unavailable, "this node is busy with other scans; ask again, or run fewer at once")

func (q *Queue) countWaiting(change int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.waiting += change
}

// reserve returns the room for a page, or else a channel that says when to try again. A lone scan gets a quarter of what is free.
func (q *Queue) reserve() (room int, released <-chan struct{}) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.held >= q.limit {
		return 0, q.released
	}
	room = min(max((q.limit-q.held)/(3+q.waiting), leastPage), pageBytes)
	q.held += room
	return room, nil
}

// reply sends a request's answer. The next scan may build its page meanwhile.
func (t *turn) reply(w http.ResponseWriter, body any) {
	text, err := encode(body)
	if err != nil {
		fail(w, err)
		return
	}
	writeHeader(w, http.StatusOK)
	if !t.building {
		_, _ = w.Write(text) // the client has gone
		return
	}
	t.keep(len(text))
	control := http.NewResponseController(w)
	for chunk := range slices.Chunk(text, sendChunk) {
		_ = control.SetWriteDeadline(time.Now().Add(sendTimeout)) // a host's own writer may have no deadlines
		if _, err := w.Write(chunk); err != nil {
			return
		}
	}
}

func (t *turn) end() {
	if t.building || t.held > 0 {
		t.keep(0)
	}
}

// keep ends the building, and changes what the turn holds to so many bytes.
func (t *turn) keep(bytes int) {
	q := t.queue
	q.mu.Lock()
	defer q.mu.Unlock()
	q.held, t.held = q.held+bytes-t.held, bytes
	close(q.released)
	if q.released = make(chan struct{}); t.building {
		t.building = false
		<-q.builders
	}
}

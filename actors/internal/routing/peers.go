package routing

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/levada-streams/levada/cluster"
	"github.com/levada-streams/levada/internal/model/query"
)

const (
	queryRoute = "/query"
	// maxRefusal is how much of a node's reason for not answering is read.
	maxRefusal = 1 << 10
)

// Serve adds the route at which other nodes ask this one. It never passes a question on. Memory is the node's budget.
func (r Router) Serve(mux *http.ServeMux, memory int64) {
	sending := semaphore.NewWeighted(max(memory/8, 4*query.PageBytes))
	mux.HandleFunc("POST "+queryRoute, func(w http.ResponseWriter, request *http.Request) { r.answerPeer(w, request, sending) })
}

// answerPeer counts a scan's page against sending, in bytes, from before it is read until it has left.
func (r Router) answerPeer(w http.ResponseWriter, request *http.Request, sending *semaphore.Weighted) {
	body, err := readBody(request.Body, request.ContentLength, query.MaxQuestion)
	var q query.Question
	if err == nil {
		q, err = query.ParseQuestion(body)
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	var reserved int64
	if !q.Point() {
		if reserved = query.PageBytes; sending.Acquire(request.Context(), reserved) != nil {
			http.Error(w, "its node is closing", http.StatusServiceUnavailable)
			return
		}
		defer func() { sending.Release(reserved) }()
	}
	page, err := r.Registry.Answer(request.Context(), &q)
	if err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	if body = page.Append(nil); reserved > 0 {
		unused := max(reserved-int64(cap(body)), 0)
		reserved -= unused
		sending.Release(unused)
		// A frozen node must not keep the room from the others. By then it has stopped waiting anyway.
		_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(queryPatience))
	}
	header := w.Header()
	header["Content-Length"], header["Content-Type"], header["Date"] = []string{strconv.Itoa(len(body))}, nil, nil
	_, _ = w.Write(body) // the caller notices a failure, and asks again
}

// askPeer puts a question to the node at an address.
func askPeer(ctx context.Context, m *cluster.Member, address string, q *query.Question) (query.Page, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, queryRoute, bytes.NewReader(q.Append(make([]byte, 0, 128))))
	if err != nil {
		return query.Page{}, err
	}
	if !q.Point() {
		request.Header.Set("Priority", "u=7") // so that it waits for one of the few connections for bulk
	}
	response, err := m.Call(address, request)
	if err != nil {
		return query.Page{}, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		why, err := io.ReadAll(io.LimitReader(response.Body, maxRefusal))
		return query.Page{}, errors.Join(errors.New(string(bytes.TrimSpace(why))), err)
	}
	body, err := readBody(response.Body, response.ContentLength, query.MaxPage)
	if err != nil {
		return query.Page{}, err
	}
	return query.ParsePage(body)
}

func readBody(body io.Reader, size, limit int64) ([]byte, error) {
	if size < 0 || size > limit {
		return nil, fmt.Errorf("a message between nodes must state a size of at most %d bytes, and this one has %d", limit, size)
	}
	b := make([]byte, size)
	_, err := io.ReadFull(body, b)
	return b, err
}

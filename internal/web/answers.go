package web

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"github.com/levada-streams/levada/internal/model/query"
)

// Stores answers /v1/stores.
type Stores struct {
	Stores []Store `json:"stores"`
}

// Store is a table or store that can be queried.
type Store struct {
	Name string `json:"name"`
	Kind string `json:"kind"`
}

// The kinds of store.
const (
	kindTable     = "table"
	kindWindowed  = "windowed"
	kindVersioned = "versioned"
)

// Record is one row. Its times are epoch milliseconds.
type Record struct {
	Key         json.RawMessage `json:"key"`
	Value       json.RawMessage `json:"value"`
	Time        int64           `json:"time"`
	WindowStart *int64          `json:"window_start,omitempty"`
	WindowEnd   *int64          `json:"window_end,omitempty"`
}

// Found answers for one key of a store without windows.
type Found struct {
	Record
	Readings []Reading `json:"readings"`
}

// Page answers a scan, or for one key's windows. Cursor is nil on the last.
type Page struct {
	Records  []Record  `json:"records"`
	Cursor   *string   `json:"cursor"`
	Readings []Reading `json:"readings"`
}

// Reading is streams.Reading, in JSON.
type Reading struct {
	Stage     string `json:"stage"`
	Partition int32  `json:"partition"`
	Node      string `json:"node"`
	Offset    int64  `json:"offset"`
	Standby   bool   `json:"standby"`
	Lag       int64  `json:"lag"`
}

// AnswerError is the body of every answer but 200.
type AnswerError struct {
	Message string `json:"error"`
	Code    Code   `json:"code"`
	// Readings say where a key was not found.
	Readings []Reading `json:"readings,omitempty"`
}

func (p *AnswerError) Error() string { return p.Message }

func problemf(code Code, format string, args ...any) *AnswerError {
	return &AnswerError{Code: code, Message: fmt.Sprintf(format, args...)}
}

// Code tells scripts one kind of problem from another.
type Code string

// The kinds of problem.
const (
	NoSuchKey    Code = "no_such_key"
	Unavailable  Code = "unavailable"
	Unauthorized Code = "unauthorized"
	badRequest   Code = "bad_request"
	foreignHost  Code = "foreign_host"
	noSuchStore  Code = "no_such_store"
	noSuchRoute  Code = "no_such_route"
	wrongMethod  Code = "wrong_method"
	tooLong      Code = "too_long"
	failed       Code = "failed"
)

var statuses = map[Code]int{
	badRequest:   http.StatusBadRequest,
	Unauthorized: http.StatusUnauthorized,
	foreignHost:  http.StatusForbidden,
	NoSuchKey:    http.StatusNotFound,
	noSuchStore:  http.StatusNotFound,
	noSuchRoute:  http.StatusNotFound,
	wrongMethod:  http.StatusMethodNotAllowed,
	tooLong:      http.StatusRequestURITooLong,
	failed:       http.StatusInternalServerError,
	Unavailable:  http.StatusServiceUnavailable,
}

func problemOf(err error) *AnswerError {
	p, known := errors.AsType[*AnswerError](err)
	switch {
	case known:
	case errors.Is(err, query.ErrUnavailable), errors.Is(err, context.DeadlineExceeded), errors.Is(err, context.Canceled):
		p = problemf(Unavailable, "%v", err)
	case errors.Is(err, query.ErrCannotFollow):
		p = problemf(badRequest, "%v", err)
	default:
		p = problemf(failed, "%v", err)
	}
	return p
}

func fail(w http.ResponseWriter, err error) {
	p := problemOf(err)
	if p.Code == Unavailable {
		w.Header().Set("Retry-After", "1")
	}
	text, _ := encode(p) // strings and numbers always encode
	writeHeader(w, statuses[p.Code])
	_, _ = w.Write(text) // the client has gone
}

// encode comes before any of an answer is sent, so that a failure is never half an answer.
func encode(body any) ([]byte, error) {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(body)
	return text.Bytes(), err
}

func writeHeader(w http.ResponseWriter, status int) {
	setHeaders(w, "application/json")
	w.WriteHeader(status)
}

func setHeaders(w http.ResponseWriter, contentType string) {
	h := w.Header()
	h.Set("Content-Type", contentType)
	h.Set("X-Content-Type-Options", "nosniff")
	h.Set("Cache-Control", "no-store")
}

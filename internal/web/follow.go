package web

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/levada-streams/levada/internal/model/query"
)

// KeepAlive is how often a follower hears from its node, at least, while that reaches Kafka.
const KeepAlive = 5 * time.Second

// checkEvery is how often, at most, a follower's listing is checked.
const checkEvery = time.Second

// Change is one event of a follower. The value of a deletion is null.
type Change struct {
	Record
	Deleted bool `json:"deleted,omitempty"`
}

// following is the answer to a question with follow. It is sent as it comes, as server-sent events.
type following struct {
	*question
	source query.Source
}

func (f following) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	out, resume := events{w: w, control: http.NewResponseController(w)}, r.Header.Get("Last-Event-ID")
	if r.Method == http.MethodHead {
		out.begin()
		return
	}
	switch err := f.follow(r.Context(), &out, resume); {
	case !out.begun:
		fail(w, err)
	case r.Context().Err() == nil && !errors.Is(err, errGone):
		_ = out.send("error", "", problemOf(err)) // it ends either way
		_ = out.flush()
	}
}

func (f following) follow(ctx context.Context, out *events, resume string) error {
	seen := query.Presence{One: f.request.Key != nil && !f.Windowed && resume == ""}
	var checked time.Time
	for u, err := range query.Follow(ctx, f.source, f.Store.Name, f.request, resume) {
		if err == nil && f.Check != nil && time.Since(checked) >= checkEvery {
			err, checked = f.check(ctx, f.source), time.Now()
		}
		if err != nil {
			return err
		}
		if u.Row == nil {
			err = out.pause(u.Resume)
		} else if c, failed := f.change(u); failed != nil {
			err = fmt.Errorf("%q, key %.100q: %w", f.name, u.Row.Key, failed)
		} else if (!c.Deleted || !u.First) && seen.IsNews(!c.Deleted) { // a row that a filter hides is not among the first
			err = out.send("", u.Resume(), c)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (f following) change(u query.Update) (c Change, err error) {
	present := false
	if c.Time = u.Row.Time; f.Windowed {
		c.WindowStart, c.WindowEnd = &u.Row.Start, &u.Row.End
	}
	if !u.Deleted {
		c.Key, c.Value, present, err = f.Show(*u.Row)
	}
	if !present && err == nil {
		c.Value, c.Deleted = json.RawMessage("null"), true
		c.Key, err = f.ShowKey(u.Row.Key)
	}
	return c, err
}

var errGone = errors.New("the follower has gone, or takes nothing")

// events writes server-sent events. It cuts off a follower that takes nothing for sendTimeout.
type events struct {
	w       http.ResponseWriter
	control *http.ResponseController
	begun   bool
	// unflushed says that an event may be in the buffer, and placed that an id has been sent.
	unflushed, placed bool
	flushedAt         time.Time
}

func (e *events) begin() {
	if !e.begun {
		setHeaders(e.w, "text/event-stream")
		e.w.Header().Set("X-Accel-Buffering", "no") // or nginx would hold the events back
	}
	e.begun = true
}

// send writes an event. Its kind and id may be empty, and with nil data only the id counts.
func (e *events) send(kind, id string, data any) error {
	var text bytes.Buffer
	if kind != "" {
		text.WriteString("event: " + kind + "\n")
	}
	if id != "" {
		text.WriteString("id: " + id + "\n")
	}
	if data != nil {
		line, err := encode(data) // which is compact, and ends the line
		if err != nil {
			return err
		}
		text.WriteString("data: ")
		text.Write(line)
	}
	text.WriteByte('\n')
	e.begin()
	e.unflushed, e.placed = true, e.placed || id != ""
	_ = e.control.SetWriteDeadline(time.Now().Add(sendTimeout)) // a host's own writer may have no deadlines
	if _, err := e.w.Write(text.Bytes()); err != nil {
		return errGone
	}
	return nil
}

// pause flushes the events, and now and then says where to resume.
func (e *events) pause(resume func() string) error {
	if !e.placed || time.Since(e.flushedAt) >= KeepAlive/2 {
		if err := e.send("", resume(), nil); err != nil {
			return err
		}
	}
	return e.flush()
}

func (e *events) flush() error {
	if !e.unflushed {
		return nil
	}
	e.unflushed, e.flushedAt = false, time.Now()
	err := e.control.Flush()
	if errors.Is(err, http.ErrNotSupported) {
		return errors.New("the host's http.ResponseWriter cannot flush: have its middleware implement Unwrap")
	} else if err != nil {
		return errGone
	}
	_ = e.control.SetWriteDeadline(time.Time{}) // over HTTP/2 it would end the stream even while nothing is written
	return nil
}

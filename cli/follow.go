package cli

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/levada-streams/levada/internal/lang/jsonval"
	"github.com/levada-streams/levada/internal/web"
)

const (
	// followSilence is how long a follower waits to hear from its node before it asks again, and
	// followPatience for how long it then keeps asking, as through a restart.
	followSilence, followPatience = 6 * web.KeepAlive, time.Minute
	followRetry                   = 250 * time.Millisecond
)

// watcher prints the changes to a table's rows.
type watcher struct {
	*asker
	out        *printer
	name       string
	parameters url.Values
	// inJSON says that a deletion is to be named as one. The other forms show that from its value.
	inJSON bool
	limit  int64 // of the lines to print, or 0

	// resume is the id of the last event, and heard when that came.
	resume string
	heard  time.Time
}

// brokenOffError is a failure after which asking again may help.
type brokenOffError struct{ error }

func (b brokenOffError) Unwrap() error { return b.error }

// run ends well at the limit, or when it is interrupted.
func (w *watcher) run(ctx context.Context) error {
	w.parameters.Set("follow", "true")
	for {
		err := w.once(ctx)
		if ctx.Err() != nil {
			return nil //nolint:nilerr // that is how following ends
		} else if _, again := errors.AsType[brokenOffError](err); !again || w.resume == "" || time.Since(w.heard) > followPatience {
			return err
		}
		select {
		case <-time.After(followRetry):
		case <-ctx.Done():
		}
	}
}

func (w *watcher) once(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	silent := time.AfterFunc(followSilence, cancel)
	defer silent.Stop()
	client, header := w.client, http.Header{}
	if client.Timeout = 0; w.resume != "" {
		header.Set("Last-Event-ID", w.resume)
	}
	response, err := w.send(ctx, &client, "/v1/stores/"+w.name, w.parameters, header)
	if err != nil {
		return brokenOffError{err}
	}
	defer func() { _ = response.Body.Close() }()
	if response.Header.Get("Content-Type") != "text/event-stream" {
		if err = w.read(response, nil); response.StatusCode >= http.StatusInternalServerError {
			return brokenOffError{err}
		}
		return err
	}
	for in := bufio.NewReader(response.Body); w.limit == 0 || w.out.printed < w.limit; {
		silent.Reset(followSilence)
		e, err := readEvent(in)
		if silent.Stop(); err != nil { // the time that printing takes is no silence
			return brokenOffError{fmt.Errorf("the events from %s broke off: %w", w.base.Host, err)}
		}
		if err = w.take(e); err == nil && in.Buffered() == 0 {
			err = w.out.flush()
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (w *watcher) take(e sentEvent) error {
	if e.kind == "error" {
		problem := new(web.AnswerError)
		if err := json.Unmarshal([]byte(e.data), problem); err != nil {
			return err
		}
		if problem.Message = printable(problem.Message); problem.Code == web.Unavailable {
			return brokenOffError{problem}
		}
		return problem
	}
	if w.heard = time.Now(); e.id != "" {
		w.resume = e.id
	}
	if e.data == "" {
		return nil
	}
	var c web.Change
	if err := json.Unmarshal([]byte(e.data), &c); err != nil {
		return err
	} else if c.Deleted && w.inJSON {
		return w.out.printAnswer(c.Record, cell{deletedColumn, jsonval.True})
	}
	return w.out.printAnswer(c.Record)
}

// sentEvent is a server-sent event as a node writes it, with each field once.
type sentEvent struct{ kind, id, data string }

func readEvent(in *bufio.Reader) (e sentEvent, _ error) {
	fields := map[string]*string{"event": &e.kind, "id": &e.id, "data": &e.data}
	for {
		line, err := in.ReadString('\n')
		if errors.Is(err, io.EOF) {
			return e, io.ErrUnexpectedEOF
		} else if err != nil || line == "\n" {
			return e, err
		}
		if name, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), ": "); fields[name] != nil {
			*fields[name] = value
		}
	}
}

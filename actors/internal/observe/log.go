package observe

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/levada-streams/levada/internal/model/deadletter"
)

// keptErrors is how many warnings and errors a node remembers for its page.
const keptErrors = 50

// logged is a warning or an error of a node's log.
type logged struct {
	Time    time.Time `json:"time"`
	Message string    `json:"message"`
	// Details are its attributes, as names and values.
	Details [][2]string `json:"details"`
}

// recentErrors holds the latest of them, oldest first.
type recentErrors struct {
	mu      sync.Mutex
	entries []logged
}

func (r *recentErrors) add(l logged) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.entries) == keptErrors {
		r.entries = slices.Delete(r.entries, 0, 1)
	}
	r.entries = append(r.entries, l)
}

func (r *recentErrors) list() []logged {
	r.mu.Lock()
	defer r.mu.Unlock()
	return append([]logged{}, r.entries...)
}

// tap returns a logger that also keeps its warnings and errors here, whatever level the host's logger has.
func (r *recentErrors) tap(l *slog.Logger) *slog.Logger {
	return slog.New(logTap{next: l.Handler(), recent: r})
}

type logTap struct {
	next   slog.Handler
	recent *recentErrors
	attrs  []slog.Attr
}

func (h logTap) Enabled(ctx context.Context, level slog.Level) bool {
	return level >= slog.LevelWarn || h.next.Enabled(ctx, level)
}

func (h logTap) Handle(ctx context.Context, r slog.Record) error {
	if r.Level >= slog.LevelWarn {
		l := logged{Time: r.Time, Message: deadletter.Clip(r.Message), Details: [][2]string{}}
		attrs := slices.Clip(h.attrs)
		for a := range r.Attrs {
			attrs = append(attrs, a)
		}
		for _, a := range attrs {
			l.Details = append(l.Details, [2]string{a.Key, deadletter.Clip(a.Value.Resolve().String())})
		}
		h.recent.add(l)
	}
	if !h.next.Enabled(ctx, r.Level) {
		return nil
	}
	return h.next.Handle(ctx, r)
}

func (h logTap) WithAttrs(attrs []slog.Attr) slog.Handler {
	h.next, h.attrs = h.next.WithAttrs(attrs), slices.Concat(h.attrs, attrs)
	return h
}

func (h logTap) WithGroup(name string) slog.Handler {
	h.next = h.next.WithGroup(name)
	return h
}

// Package web is a node's face to people and scripts: its HTTP routes, its web page, and the guard that the binary puts before them.
package web

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/layout"
	"github.com/levada-streams/levada/internal/model/query"
)

const (
	// MaxURL is the most bytes of a request's path and parameters: room for the longest keys, percent-encoded, and a cursor.
	MaxURL = 512 << 10
	// Timeout is how long a request may be worked on.
	Timeout = 10 * time.Second
	// scanTimeout is the same for a scan, which may have to wait for its turn.
	scanTimeout = Timeout + 15*time.Second
)

// Node is what the routes need of a running job. It is an http.Handler.
type Node struct {
	Listings map[string]graph.Listing
	Stores   query.Source
	// Scans is where scans wait for their turn. If it is nil, none waits.
	Scans *Queue
	// Status returns the cluster's status, and Rejects the latest dead letters and parked records, to be encoded as JSON.
	Status, Rejects func(context.Context) any
	// Overview returns the rest of what the page shows. It may wait until that is due for the page that calls itself viewer.
	Overview func(ctx context.Context, viewer string) any
	Metrics  http.Handler
	// Live and Ready say why the node is not.
	Live, Ready func() error
}

// ServeHTTP routes by hand, because http.ServeMux would redirect a key such as "a//b" or "..".
func (n Node) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	path := strings.TrimPrefix(r.URL.Path, "/") // a stripped prefix may have taken it
	switch file := pageFile(cmp.Or(path, "page/index.html")); {
	case r.Method != http.MethodGet && r.Method != http.MethodHead:
		w.Header().Set("Allow", "GET, HEAD")
		fail(w, problemf(wrongMethod, "every route is read with GET"))
	case len(r.URL.Path)+len(r.URL.RawQuery) > MaxURL:
		fail(w, problemf(tooLong, "a request's path and parameters may have %d bytes", MaxURL))
	case path == "metrics":
		n.Metrics.ServeHTTP(w, r)
	case file != nil:
		file.ServeHTTP(w, r)
	default:
		t := turn{queue: n.Scans}
		defer t.end()
		if body, err := n.route(r.Context(), path, r.URL.RawQuery, &t); err != nil {
			fail(w, err)
		} else if f, ok := body.(following); ok {
			f.ServeHTTP(w, r)
		} else {
			t.reply(w, body)
		}
	}
}

func (n Node) route(ctx context.Context, path, rawQuery string, t *turn) (any, error) {
	if rest, ok := strings.CutPrefix(path, "v1/stores/"); ok && rest != "" {
		return n.ask(ctx, rest, rawQuery, t)
	}
	if rest, ok := strings.CutPrefix(path, "page/stores/"); ok {
		return n.search(ctx, rest, rawQuery, t)
	}
	ctx, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	switch path {
	case "healthz":
		return probe(n.Live)
	case "readyz":
		return probe(n.Ready)
	case "v1/status":
		return n.Status(ctx), nil
	case "page/overview":
		return n.Overview(ctx, rawQuery), nil
	case "page/rejects":
		return n.Rejects(ctx), nil
	case "v1/stores", "v1/stores/":
		return n.list(), nil
	}
	return nil, problemf(noSuchRoute, "there is no route %.100q; try /v1/stores or /v1/status", "/"+path)
}

func (n Node) ask(ctx context.Context, path, rawQuery string, t *turn) (any, error) {
	q, err := n.readQuestion(path, rawQuery)
	if err != nil {
		return nil, err
	} else if q.follows {
		return following{q, n.Stores}, nil
	}
	return q.answer(ctx, n.Stores, t)
}

func probe(check func() error) (any, error) {
	if err := check(); err != nil {
		return nil, problemf(Unavailable, "%v", err)
	}
	return map[string]bool{"ok": true}, nil
}

func (n Node) names() []string { return slices.Sorted(maps.Keys(n.Listings)) }

func (n Node) list() Stores {
	list := Stores{Stores: []Store{}}
	for _, name := range n.names() {
		l, kind := n.Listings[name], kindTable
		if l.Windowed {
			kind = kindWindowed
		} else if l.Store.Kind == layout.VersionedKind {
			kind = kindVersioned
		}
		list.Stores = append(list.Stores, Store{Name: name, Kind: kind})
	}
	return list
}

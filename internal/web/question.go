package web

import (
	"bytes"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/layout"
	"github.com/levada-streams/levada/internal/model/query"
	"github.com/levada-streams/levada/internal/suggest"
)

const (
	defaultLimit = 100
	// MaxLimit is the most records of a page.
	MaxLimit = 1000
)

var parameters = []string{"key", "prefix", "from", "to", "since", "until", "as_of", "reverse", "limit", "cursor", "max_lag", "follow"}

// question is a request for the rows of one table or store.
type question struct {
	graph.Listing
	name    string
	key     string // as it was given, if request.Key is set
	request query.Request
	limit   int
	follows bool
}

// readQuestion takes NAME or NAME/KEY, and the parameters. No name has a slash, so all that follows the first is the key.
func (n Node) readQuestion(path, rawQuery string) (*question, error) {
	name, key, keyed := strings.Cut(path, "/")
	listing, ok := n.Listings[name]
	if !ok {
		return nil, problemf(noSuchStore, "this job has no table or store called %.120q%s", name, suggest.Hint(name, n.names()))
	}
	given, err := url.ParseQuery(rawQuery)
	if err != nil {
		return nil, problemf(badRequest, "the parameters are not percent-encoded: %v", err)
	}
	if keyed {
		given.Add("key", key)
	}
	for _, p := range slices.Sorted(maps.Keys(given)) {
		if !slices.Contains(parameters, p) {
			return nil, problemf(badRequest, "there is no parameter %.100q%s", p, suggest.Hint(p, parameters))
		} else if len(given[p]) > 1 {
			return nil, problemf(badRequest, "%s is given twice", p)
		}
	}
	q := &question{Listing: listing, name: name, request: query.Everything(), limit: defaultLimit}
	for _, p := range parameters {
		// An empty field of a form asks for nothing, but a key may be empty.
		if text := given.Get(p); text != "" || p == "key" && given.Has(p) {
			if err := q.set(p, text); err != nil {
				return nil, problemf(badRequest, "%s: %v", p, err)
			}
		}
	}
	return q, nil
}

// set takes the parameters in their listed order.
func (q *question) set(parameter, text string) (err error) {
	r := &q.request
	switch parameter {
	case "key":
		q.key = text
		r.Key, err = q.Key(text)
	case "prefix", "from", "to":
		if r.Key == nil {
			return q.boundKeys(parameter, text)
		} else if parameter == "prefix" {
			return problemf(badRequest, "it does not go with a key")
		}
		return q.boundWindows(parameter == "from", text)
	case "since", "until":
		return q.boundWindows(parameter == "since", text)
	case "as_of":
		if q.Store.Kind != layout.VersionedKind {
			return problemf(badRequest, "%q keeps no versions", q.name)
		}
		r.Until, err = readTime(text)
	case "reverse":
		if r.Reverse, err = strconv.ParseBool(text); err != nil {
			return problemf(badRequest, "give true or false")
		}
	case "limit":
		if q.limit, err = strconv.Atoi(text); err != nil || q.limit < 1 || q.limit > MaxLimit {
			return problemf(badRequest, "give a number from 1 to %d, and follow the cursor for more", MaxLimit)
		}
	case "cursor":
		if r.Key != nil && !q.Windowed {
			return problemf(badRequest, "it does not go with a key")
		}
		r.After, err = readCursor(q.name, text)
	case "max_lag":
		r.Stale = true
		if r.MaxLag, err = strconv.ParseInt(text, 10, 64); err != nil || r.MaxLag < 0 {
			return problemf(badRequest, "give a number of offsets, 0 or more")
		}
	case "follow":
		if q.follows, err = strconv.ParseBool(text); err != nil {
			return problemf(badRequest, "give true or false")
		} else if q.follows && (r.Reverse || r.Stale || r.After != nil || q.limit != defaultLimit) {
			return problemf(badRequest, "it does not go with reverse, limit, cursor or max_lag")
		}
	}
	return err
}

// boundKeys narrows a scan to the keys that also meet one more bound.
func (q *question) boundKeys(parameter, text string) error {
	key, err := q.Key(text)
	if err != nil {
		return err
	}
	var from, to []byte
	switch parameter {
	case "prefix":
		if err := q.Store.CheckPrefix(); err != nil {
			return err
		}
		from, to = key, layout.PrefixEnd(key)
	case "from":
		from = key
	default:
		to = layout.Successor(key)
	}
	r := &q.request
	if bytes.Compare(from, r.From) > 0 {
		r.From = from
	}
	if to != nil && (r.To == nil || bytes.Compare(to, r.To) < 0) {
		r.To = to
	}
	return nil
}

func (q *question) boundWindows(lower bool, text string) error {
	if !q.Windowed {
		return problemf(badRequest, "%q has no windows to bound", q.name)
	}
	at, err := readTime(text)
	if r := &q.request; lower {
		r.Since = max(r.Since, at)
	} else {
		r.Until = min(r.Until, at)
	}
	return err
}

func readTime(text string) (int64, error) {
	if ms, err := strconv.ParseInt(text, 10, 64); err == nil {
		return ms, nil
	}
	for _, form := range []string{time.RFC3339, time.DateOnly} {
		// A bare + in a URL arrives as a space.
		if t, err := time.Parse(form, strings.ReplaceAll(text, " ", "+")); err == nil {
			return t.UnixMilli(), nil
		}
	}
	return 0, problemf(badRequest, "%.100q is not a time; give epoch milliseconds, 2026-03-02 or 2026-03-02T09:00:00Z", text)
}

package web_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/query"
	"github.com/levada-streams/levada/internal/web"
	"github.com/levada-streams/levada/serde"
	"github.com/levada-streams/levada/streams"
	"github.com/levada-streams/levada/streams/streamtest"
)

// site is a topology's routes, mounted as a host would.
type site struct {
	*streamtest.Driver
	t    *testing.T
	node web.Node
}

func serve(t *testing.T, top *streams.Topology) *site {
	t.Helper()
	d := streamtest.New(t, top, nil)
	g, err := graph.Of(top)
	if err != nil {
		t.Fatal(err)
	}
	return &site{d, t, web.Node{Listings: g.Listings, Stores: query.SourceOf(d)}}
}

type answer struct {
	web.Record
	web.Page
	Code   web.Code
	Error  string
	header http.Header
}

func (s *site) get(path string, status int) (a answer) {
	s.t.Helper()
	mux, w := http.NewServeMux(), httptest.NewRecorder()
	mux.Handle("/job/", http.StripPrefix("/job", s.node))
	mux.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/job/v1/stores/"+path, nil))
	if err := json.Unmarshal(w.Body.Bytes(), &a); err != nil || w.Code != status {
		s.t.Fatalf("%.100s: status %d, want %d: %v: %s", path, w.Code, status, err, w.Body)
	}
	a.header = w.Header()
	return a
}

// scan follows the cursor, and returns each record as key=value or key[start,end]=value.
func (s *site) scan(path string) (rows []string, pages int) {
	s.t.Helper()
	for cursor := ""; ; pages++ {
		page := s.get(path+"&cursor="+cursor, http.StatusOK)
		for _, r := range page.Records {
			if r.WindowStart != nil {
				r.Key = fmt.Appendf(r.Key, "[%d,%d]", *r.WindowStart, *r.WindowEnd)
			}
			rows = append(rows, fmt.Sprintf("%s=%s", r.Key, r.Value))
		}
		if page.Cursor == nil {
			return rows, pages + 1
		}
		cursor = *page.Cursor
	}
}

func (s *site) scans(path, want string) {
	s.t.Helper()
	for _, limit := range []string{"1", "2", ""} {
		rows, _ := s.scan(path + "&limit=" + limit)
		equal(s.t, path+": "+strings.Join(rows, " "), path+": "+want)
	}
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func tableOf[K, V any](t *testing.T, in streams.Topic[K, V]) *site {
	t.Helper()
	top := streams.NewTopology()
	streams.ReadTable(top, "rows", in)
	return serve(t, top)
}

var words = streams.Topic[string, int64]{Name: "in"}

func TestAnyKeyCanBeQueried(t *testing.T) {
	s := tableOf(t, words)
	keys := map[string]string{
		"": `""`, "/": `"/"`, "a//b/": `"a//b/"`, "..": `".."`, "a b+%?#": `"a b+%?#"`, "\x00": `"\u0000"`, "<é>": `"<é>"`,
		"\xff\xfe": `{"base64":"//4="}`,
	}
	for key, shown := range keys {
		escaped := strings.ReplaceAll(url.PathEscape(key), ".", "%2E")
		equal(t, s.get("rows/"+escaped, http.StatusNotFound).Code, web.NoSuchKey)
		streamtest.Send(s.Driver, words, key, math.MaxInt64)
		for _, path := range []string{"rows/" + escaped, "rows?key=" + url.QueryEscape(key)} {
			a := s.get(path, http.StatusOK)
			equal(t, fmt.Sprintf("%s %s %d", a.Key, a.Value, len(a.Readings)), shown+" 9223372036854775807 1")
		}
	}
	rows, pages := s.scan("rows?limit=1")
	equal(t, []int{len(rows), pages}, []int{len(keys), len(keys)})
	s.findsWhatItLists(len(keys))
}

func roundTrip[K, V any](t *testing.T, in streams.Topic[K, V], key K, value V, text, want string) *site {
	t.Helper()
	in.Name = "in"
	s := tableOf(t, in)
	streamtest.Send(s.Driver, in, key, value)
	a := s.get("rows/"+url.PathEscape(text), http.StatusOK)
	equal(t, fmt.Sprintf("%s=%s", a.Key, a.Value), want)
	s.findsWhatItLists(1)
	return s
}

func TestKeysAndValuesGoByTheirTypes(t *testing.T) {
	type pair struct{ A, B int64 }
	type sealed struct{ text string }
	seals := serde.New("sealed",
		func(dst []byte, s sealed) ([]byte, error) { return append(dst, s.text...), nil },
		func(b []byte) (sealed, error) { return sealed{string(b)}, nil })

	s := roundTrip(t, streams.Topic[int16, float64]{}, -7, math.NaN(), "-7", `-7="NaN"`)
	equal(t, s.get("rows/70000", http.StatusBadRequest).Error, `key: "70000" is not a key of type int16: value out of range`)
	s = roundTrip(t, streams.Topic[pair, pair]{}, pair{1, 2}, pair{math.MinInt64, 0}, `{"B":2, "A":1}`, `{"A":1,"B":2}={"A":-9223372036854775808,"B":0}`)
	s.get("rows/"+url.PathEscape(`{"A":1,"C":2}`), http.StatusBadRequest)
	s.get("rows?prefix="+url.QueryEscape(`{"A":1}`), http.StatusBadRequest)
	roundTrip(t, streams.Topic[[]byte, string]{}, []byte{0xff}, "\xff", "\xff", `{"base64":"/w=="}={"base64":"/w=="}`)
	roundTrip(t, streams.Topic[netip.Addr, bool]{}, netip.MustParseAddr("::1"), true, "::1", `"::1"=true`)
	roundTrip(t, streams.Topic[streams.Maybe[uint64], string]{}, streams.Maybe[uint64]{Value: 5, OK: true}, "", "5", `5=""`)
	roundTrip(t, streams.Topic[sealed, sealed]{Key: seals, Value: seals}, sealed{"k"}, sealed{"v"}, "k", `{"base64":"aw=="}={"base64":"dg=="}`)
}

func TestScansAreInKeyOrderAcrossTasksAndPages(t *testing.T) {
	s := tableOf(t, words)
	for i, key := range []string{"b2", "a", "c", "b1", "b"} {
		streamtest.Send(s.Driver, words, key, int64(i))
	}
	s.scans("rows?prefix=&from=&to=", `"a"=1 "b"=4 "b1"=3 "b2"=0 "c"=2`)
	s.scans("rows?prefix=b&reverse=true", `"b2"=0 "b1"=3 "b"=4`)
	s.scans("rows?from=b1&to=c", `"b1"=3 "b2"=0 "c"=2`)
	s.scans("rows?prefix=b&from=a&to=b1", `"b"=4 "b1"=3`)
	s.scans("rows?from=c&to=a", "")
	equal(t, len(s.get("rows", http.StatusOK).Readings), 3)
}

func TestAPageEndsEarlyOnceItIsLarge(t *testing.T) {
	in := streams.Topic[int64, string]{Name: "in"}
	s := tableOf(t, in)
	for i := range int64(10) {
		streamtest.Send(s.Driver, in, i, strings.Repeat("x", 512<<10))
	}
	rows, pages := s.scan("rows?limit=1000")
	equal(t, []int{len(rows), pages}, []int{10, 2})
}

func TestWindowsSessionsAndVersions(t *testing.T) {
	top := streams.NewTopology()
	in := streams.ReadStream(top, words)
	streams.CountWindows(in, "windows", streams.Tumbling(time.Second).Grace(time.Hour))
	streams.CountWindows(in, "sessions", streams.Sessions(time.Second).Grace(time.Hour))
	in.Latest("versions")
	top.Configure("versions", streams.StoreOptions{History: time.Hour})
	s := serve(t, top)
	for _, ms := range []int64{500, 1200, 5000} {
		streamtest.SendRecord(s.Driver, words, streams.Record[string, int64]{Key: "a", Value: ms, Time: time.UnixMilli(ms)})
	}
	streamtest.SendRecord(s.Driver, words, streams.Record[string, int64]{Key: "b", Value: 1, Time: time.UnixMilli(1000)})

	s.scans("windows/a?", `"a"[0,1000]=1 "a"[1000,2000]=1 "a"[5000,6000]=1`)
	s.scans("windows/a?from=1000&to=1970-01-01T01:00:04+01:00", `"a"[1000,2000]=1`)
	s.scans("windows/a?from=6000", "")
	s.scans("windows?since=1000&until=1000", `"a"[1000,2000]=1 "b"[1000,2000]=1`)
	s.scans("windows?from=b", `"b"[1000,2000]=1`)
	s.scans("sessions/a?from=1100&to=1100", `"a"[500,1200]=2`)
	equal(t, s.get("windows/c", http.StatusNotFound).Code, web.NoSuchKey)

	equal(t, string(s.get("versions/a?as_of=4999", http.StatusOK).Value), "1200")
	s.get("versions/a?as_of=499", http.StatusNotFound)
	s.scans("versions?as_of=1000", `"a"=500 "b"=1`)
}

func TestAProcessorsKeyIsFoundInAnyTaskAndPagedOnceFromEach(t *testing.T) {
	top := streams.NewTopology()
	store := streams.NewStore[string, int64](top, "seen")
	streams.Process(streams.ReadStream(top, words), "note",
		func(env *streams.Env, _ streams.Handler[string, int64]) (streams.Handler[string, int64], error) {
			return func(r streams.Record[string, int64]) error {
				return errors.Join(store.Put(env, "all", 1), store.Put(env, "of "+r.Key, 2))
			}, nil
		}, store)
	s := serve(t, top)
	for _, key := range strings.Split("abcdefgh", "") {
		streamtest.Send(s.Driver, words, key, 0)
		s.get("seen/of%20"+key, http.StatusOK)
	}
	s.scans("seen?to=of+a", `"all"=1 "all"=1 "all"=1 "of a"=2`)
}

func TestAWrongRequestNamesItsCause(t *testing.T) {
	s := tableOf(t, words)
	for path, want := range map[string]string{
		"rows?limit=0":       "limit: give a number from 1 to 1000",
		"rows?limit=1001":    "limit: give a number from 1 to 1000",
		"rows?lmit=1":        `did you mean "limit"?`,
		"rows?cursor=AAAA":   "cursor: this is not one",
		"rows?prefix=%zz":    "not percent-encoded",
		"rows/a?key=b":       "key is given twice",
		"rows/a?prefix=b":    "does not go with a key",
		"rows/a?from=1":      "has no windows",
		"rows/a?as_of=1":     "keeps no versions",
		"rows/a?max_lag=-1":  "max_lag: give a number",
		"rows?reverse=maybe": "true or false",
	} {
		if got := s.get(path, http.StatusBadRequest).Error; !strings.Contains(got, want) {
			t.Errorf("%s: %q lacks %q", path, got, want)
		}
	}
	a := s.get("row/a", http.StatusNotFound)
	equal(t, string(a.Code)+": "+a.Error, `no_such_store: this job has no table or store called "row": did you mean "rows"?`)
	s.get("rows/"+strings.Repeat("k", web.MaxURL), http.StatusRequestURITooLong)
}

// ownerless is a job in which only standbys answer.
type ownerless struct{ query.Source }

func (o ownerless) Ask(ctx context.Context, store string, task int32, q query.Request) (query.Page, error) {
	if !q.Stale || q.MaxLag < 10 {
		return query.Page{}, query.ErrUnavailable
	}
	return o.Source.Ask(ctx, store, task, q)
}

func TestUnavailableIsNeverNotFound(t *testing.T) {
	s := tableOf(t, words)
	s.node.Stores = ownerless{s.node.Stores}
	for _, path := range []string{"rows/a", "rows", "rows/a?max_lag=9"} {
		equal(t, s.get(path, http.StatusServiceUnavailable).header.Get("Retry-After"), "1")
	}
	s.get("rows/a?max_lag=10", http.StatusNotFound)
}

func TestTheGuard(t *testing.T) {
	for _, c := range []struct {
		token, host, path, authorization string
		status                           int
	}{
		{"", "localhost:80", "/v1/status", "", http.StatusNoContent},
		{"", "[::1]:80", "/v1/status", "", http.StatusNoContent},
		{"", "localhost.example", "/v1/status", "", http.StatusForbidden},
		{"", "node.example", "/readyz", "", http.StatusNoContent},
		{"sesame", "node.example", "/v1/status", "bearer sesame", http.StatusNoContent},
		{"sesame", "node.example", "/", "Basic Ym86c2VzYW1l", http.StatusNoContent},    // bo:sesame
		{"sesame", "node.example", "/", "Basic c2VzYW1lOg==", http.StatusUnauthorized}, // sesame:
		{"sesame", "node.example", "/healthz", "", http.StatusNoContent},
		{"sesame", "localhost", "/v1/status", "", http.StatusUnauthorized},
		{"sesame", "localhost", "/v1/status", "Bearer sesam", http.StatusUnauthorized},
		{"sesame", "localhost", "/healthz/../v1/status", "Basic sesame", http.StatusUnauthorized},
	} {
		r, w := httptest.NewRequest(http.MethodGet, c.path, nil), httptest.NewRecorder()
		r.Host = c.host
		r.Header.Set("Authorization", c.authorization)
		web.Guard(c.token, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusNoContent) })).ServeHTTP(w, r)
		if w.Code != c.status {
			t.Errorf("%+v: got %d", c, w.Code)
		}
	}
}

func TestAListingThatFailsItsCheckGivesNoRows(t *testing.T) {
	top := streams.NewTopology()
	streams.ReadTable(top, "t", streams.Topic[string, string]{Name: "t"})
	s := serve(t, top)
	listing := s.node.Listings["t"]
	listing.Check = func(context.Context, query.Source, query.Request) error { return errors.New("a row fails") }
	s.node.Listings["t"] = listing
	for _, path := range []string{"t", "t/a"} {
		if got := s.get(path, http.StatusInternalServerError).Error; got != "a row fails" {
			t.Errorf("%s gives %q", path, got)
		}
	}
}

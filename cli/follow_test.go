package cli

import (
	"bufio"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/levada-streams/levada/internal/testing/rig"
)

// countsPrinted returns each account's counts, from the whole lines that a follower has printed.
func (p *process) countsPrinted() map[string][]int {
	counts := map[string][]int{}
	for line := range strings.Lines(p.stdout.String()) {
		var change struct {
			Key   string
			Value struct{ N int }
		}
		if strings.HasSuffix(line, "\n") {
			rig.Must(p.t, json.Unmarshal([]byte(line), &change))
			counts[change.Key] = append(counts[change.Key], change.Value.N)
		}
	}
	return counts
}

func TestAFollowerGetsEachChangeOnceThroughFailovers(t *testing.T) {
	t.Parallel()
	const accounts = 6
	f := newFleet(t)
	f.rate, f.choose = 0, func(id int) (string, int64) { return fmt.Sprint("a", id%accounts), 1 }
	f.ledger.pay(accounts)
	a, b, c := f.start(), f.start(), f.start()
	f.awaitShares(a, b, c)
	f.awaitOutput()

	// As behind a load balancer, the followers' own node can die too.
	var behind atomic.Pointer[member]
	behind.Store(b)
	balancer := httptest.NewServer(&httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			to, _ := url.Parse(behind.Load().url)
			r.SetURL(to)
		},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) },
	})
	t.Cleanup(balancer.Close)
	follow := levada("query", "by-account", "--follow", "--http", balancer.URL)
	all, one := follow.start(t), follow.with("a1").start(t)
	var want []int
	expect := func() {
		t.Helper()
		want = append(want, len(want)+1)
		for p, keys := range map[*process]int{all: accounts, one: 1} {
			p.until(fmt.Sprint("it had printed ", len(want)), func() bool { return strings.Count(p.stdout.String(), "\n") >= keys*len(want) })
			counts := p.countsPrinted()
			rig.Equal(t, len(counts), keys)
			for _, got := range counts {
				rig.Equal(t, got, want)
			}
		}
	}
	expect()
	for _, fault := range []func(){func() {}, a.Kill, func() { behind.Store(c); b.Kill() }} {
		fault()
		f.ledger.pay(accounts)
		expect()
	}
	all.signal(syscall.SIGINT).exits(0)
	rig.Equal(t, follow.with("a2", "--limit", "1").exits(t, 0).countsPrinted(), map[string][]int{"a2": {len(want)}})
	follow.with("--reverse").exits(t, exitWrong).says("does not go with reverse")
}

func TestAFollowerNeedsTheTokenAndGetsServerSentEvents(t *testing.T) {
	t.Parallel()
	const token = "0123456789abcdef"
	j := newJob(t)
	j.produce.reading(`{"id":1,"account":"a\nid: b","amount":5}`).exits(t, 0)
	address := j.run.with("--http", "127.0.0.1:0", "--token-file", writeFile(t, "token", token)).start(t).servesOn()
	levada("query", "by-account", "--follow", "--http", address).exits(t, exitWrong).says("--token-file")

	get := func(resume string) *http.Response {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+address+"/v1/stores/by-account?follow=true", nil)
		rig.Must(t, err)
		request.Header = http.Header{"Authorization": {"Bearer " + token}, "Last-Event-Id": {resume}}
		response, err := http.DefaultClient.Do(request)
		rig.Must(t, err)
		return response
	}
	response := get("")
	for response.StatusCode == http.StatusServiceUnavailable { // the job is still starting
		_ = response.Body.Close()
		response = get("")
	}
	defer func() { _ = response.Body.Close() }()
	rig.Equal(t, response.Header.Get("Content-Type"), "text/event-stream")
	var e sentEvent
	for in := bufio.NewReader(response.Body); e.data == ""; {
		var err error
		e, err = readEvent(in)
		rig.Must(t, err)
	}
	row, _, _ := strings.Cut(e.data, `,"time"`)
	rig.Equal(t, row, `{"key":"a\nid: b","value":{"total":5,"id":1}`)

	foreign := get("bm90IGEgcGxhY2U")
	defer func() { _ = foreign.Body.Close() }()
	rig.Equal(t, foreign.StatusCode, http.StatusBadRequest)
}

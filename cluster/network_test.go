package cluster

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net/http"
	"net/http/httptest"
	"runtime/pprof"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/membership"
	"github.com/levada-streams/levada/internal/testing/netfault"
)

const testSecret = "0123456789abcdef"

// station is a network, and all that it has heard and logged.
type station struct {
	*network
	mu      sync.Mutex
	sees    []string
	reports map[string]membership.Copies
	// chatter is the debug level, and logged all above it.
	logged, chatter bytes.Buffer
}

// openStation starts a node whose handler answers with its name, the path and the body.
func openStation(t testing.TB, name string, c Config, edits ...func(*presence)) *station {
	t.Helper()
	s := &station{reports: map[string]membership.Copies{}}
	p := presence{
		app: "shop", cluster: "topic-id", node: name, logger: slog.New(slog.NewTextHandler(s, &slog.HandlerOptions{Level: slog.LevelDebug})),
		handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			body, err := io.ReadAll(r.Body)
			if err != nil {
				body = []byte(err.Error())
			}
			_, _ = io.WriteString(w, name+" "+r.URL.Path+" "+string(body))
		}),
		gossiped: func(alive []string) { s.locked(func() { s.sees = alive }) },
		reported: func(node string, copies membership.Copies) { s.locked(func() { s.reports[node] = copies }) },
	}
	for _, edit := range edits {
		edit(&p)
	}
	var err error
	if s.network, err = listen(c, p); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.close)
	return s
}

func (s *station) locked(f func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	f()
}

func (s *station) Write(line []byte) (n int, err error) {
	to := &s.logged
	if bytes.Contains(line, []byte("level=DEBUG")) {
		to = &s.chatter
	}
	s.locked(func() { n, err = to.Write(line) })
	return n, err
}

func (s *station) said() (text string) {
	s.locked(func() { text = s.logged.String() })
	return text
}

func (s *station) await(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline, ok := time.Now().Add(30*time.Second), false; ; time.Sleep(2 * time.Millisecond) {
		if s.locked(func() { ok = done() }); ok {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("%s waited in vain for %s; it logged:\n%s", s.node, what, s.said())
		}
	}
}

func (s *station) awaitPeers(t testing.TB, names ...string) {
	t.Helper()
	s.await(t, "the peers "+strings.Join(names, ","), func() bool { return slices.Equal(s.sees, names) })
}

func (s *station) ask(address, body string) (string, error) {
	r, err := http.NewRequest(http.MethodPost, "/ask", strings.NewReader(body))
	if err != nil {
		return "", err
	}
	response, err := s.call(address, r)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	return string(answer), err
}

func TestNodesMeetReportCallAndLeave(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]Config{"open": {}, "secret": {Secret: testSecret}, "by name": {Advertise: "localhost"}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			a, b := openStation(t, "a", c), openStation(t, "b", c)
			a.meet([]string{b.address()})
			b.meet([]string{a.address()})
			a.awaitPeers(t, "b")
			b.awaitPeers(t, "a")

			copies := membership.Copies{}
			for i := range int32(10_000) {
				copies[graph.TaskID{Stage: "totals", Partition: i}] = membership.Staleness(i % 64)
			}
			a.await(t, "its report to arrive", func() (arrived bool) {
				if b.locked(func() { arrived = maps.Equal(b.reports["a"], copies) }); !arrived && a.outbox.idle() {
					a.tell([]string{"b", "nobody"}, copies)
				}
				return arrived
			})
			if got, err := a.ask(b.address(), "hello"); got != "b /ask hello" {
				t.Errorf("the call returned %q, %v", got, err)
			}
			b.close()
			a.awaitPeers(t)
			if _, err := a.ask(b.address(), "hello"); err == nil {
				t.Error("a closed node answered")
			}
		})
	}
}

func (o *reportsOut) idle() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return len(o.waiting) == 0
}

func TestSeedsAloneHealASplit(t *testing.T) {
	t.Parallel()
	var relays []*netfault.Relay
	var seeds []string
	for range 3 {
		r := netfault.NewRelay(t)
		relays, seeds = append(relays, r), append(seeds, r.Addr())
	}
	var nodes []*station
	for i, r := range relays {
		s := openStation(t, fmt.Sprint(i), Config{Advertise: r.Addr(), Seeds: seeds, Secret: testSecret})
		r.To(s.port.bound().String())
		nodes = append(nodes, s)
	}
	whole := func() {
		nodes[0].awaitPeers(t, "1", "2")
		nodes[1].awaitPeers(t, "0", "2")
		nodes[2].awaitPeers(t, "0", "1")
	}
	whole()
	for _, r := range relays {
		r.Cut()
	}
	for _, s := range nodes {
		s.awaitPeers(t)
	}
	for _, r := range relays {
		r.Heal()
	}
	whole()
}

func TestACallKeepsToItsLimits(t *testing.T) {
	t.Parallel()
	s := openStation(t, "a", Config{})
	if got, err := s.ask(s.address(), strings.Repeat("x", maxCallRequest+1)); err == nil && !strings.Contains(got, "too large") {
		t.Errorf("an oversized request was read: %d bytes came back", len(got))
	}
	body := &callBody{body: io.NopCloser(strings.NewReader("four")), left: 3}
	if _, err := io.ReadAll(body); !strings.Contains(fmt.Sprint(err), "over the limit") {
		t.Errorf("an oversized response ended with %v", err)
	}
}

func TestATakenPortIsNamed(t *testing.T) {
	t.Parallel()
	taken := openStation(t, "a", Config{}).address()
	if _, err := listen(Config{Bind: taken}, presence{node: "b"}); !strings.Contains(fmt.Sprint(err), "binding "+taken) {
		t.Errorf("got %v", err)
	}
}

func TestCloseEndsCallsAndGoroutines(t *testing.T) {
	t.Parallel()
	hole := netfault.NewRelay(t)
	hole.Cut()
	// Goroutines inherit the label, which tells them from those of other tests.
	pprof.Do(t.Context(), pprof.Labels("test", "closing"), func(context.Context) {
		entered, left := make(chan struct{}), false
		a := openStation(t, "a", Config{Seeds: []string{hole.Addr()}}, func(p *presence) {
			p.handler = http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
				close(entered)
				<-r.Context().Done()
				left = true
			})
		})
		b := openStation(t, "b", Config{Seeds: []string{a.address()}})
		b.awaitPeers(t, "a")
		var caller sync.WaitGroup
		caller.Go(func() { _, _ = b.ask(a.address(), "") })
		<-entered
		if a.close(); !left {
			t.Error("close did not wait for the handler")
		}
		caller.Wait()
		b.close()
		a.tell([]string{"b"}, nil)
		a.meet([]string{b.address()})
	})
	for deadline := time.Now().Add(30 * time.Second); ; time.Sleep(50 * time.Millisecond) {
		var stacks strings.Builder
		_ = pprof.Lookup("goroutine").WriteTo(&stacks, 1)
		if !strings.Contains(stacks.String(), `"test":"closing"`) {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("goroutines labelled closing are left:\n%s", &stacks)
		}
	}
}

func BenchmarkCall(b *testing.B) {
	for name, c := range map[string]Config{"open": {}, "secret": {Secret: testSecret}} {
		b.Run(name, func(b *testing.B) {
			s := openStation(b, "a", c)
			for b.Loop() {
				if _, err := s.ask(s.address(), "key"); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
	b.Run("bare HTTP", func(b *testing.B) {
		server := httptest.NewServer(openStation(b, "a", Config{}).handler)
		defer server.Close()
		for b.Loop() {
			response, err := server.Client().Post(server.URL+"/ask", "", strings.NewReader("key"))
			if err != nil {
				b.Fatal(err)
			}
			_, _ = io.ReadAll(response.Body)
			response.Body.Close()
		}
	})
}

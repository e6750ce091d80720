package cluster

import (
	"errors"
	"io"
	"net/http"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/levada-streams/levada/internal/web/connlimit"
)

func TestIdleCallersCannotFillThePort(t *testing.T) {
	s := openStation(t, "a", Config{})
	greeting, _ := s.port.trust.greeting(forCalls)
	first := connect(t, s.address())
	for i, conn := 0, first; i < connlimit.Default(); i, conn = i+1, connect(t, s.address()) {
		if _, err := conn.Write(greeting.bytes()); err != nil {
			t.Fatal(err)
		}
	}
	if got, err := s.ask(s.address(), "balance"); got != "a /ask balance" {
		t.Errorf("got %q, %v", got, err)
	}
	if _, err := io.Copy(io.Discard, first); errors.Is(err, os.ErrDeadlineExceeded) {
		t.Error("the connection that was idle longest stayed open")
	}
}

func TestBulkCallsTakeTurnsAndHoldUpNoOthers(t *testing.T) {
	t.Parallel()
	var entered atomic.Int32
	letGo := make(chan struct{})
	s := openStation(t, "a", Config{Secret: testSecret}, func(p *presence) {
		p.handler = http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/bulk" {
				entered.Add(1)
				<-letGo
			}
		})
	})
	var calling sync.WaitGroup
	defer calling.Wait()
	defer close(letGo)
	for range 2 * callConns {
		calling.Go(func() {
			r, _ := http.NewRequest(http.MethodPost, "/bulk", strings.NewReader(""))
			r.Header.Set("Priority", "u=7")
			if response, err := s.call(s.address(), r); err != nil {
				t.Error(err)
			} else {
				_ = response.Body.Close()
			}
		})
	}
	s.await(t, "the first calls", func() bool { return entered.Load() >= bulkConns })
	if _, err := s.ask(s.address(), ""); err != nil || entered.Load() != bulkConns {
		t.Errorf("%d calls are under way: %v", entered.Load(), err)
	}
}

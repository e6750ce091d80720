package cli

import (
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"regexp"
	"syscall"
	"testing"
	"time"

	"github.com/levada-streams/levada/internal/web/connlimit"
)

// flood leaves more idle connections to an address than a port holds, and waits until the first is closed.
func flood(t *testing.T, address string) {
	t.Helper()
	conns := make([]net.Conn, connlimit.Default()+1)
	for i := range conns {
		conn, err := net.Dial("tcp", address)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = conn.Close() })
		_, _ = io.WriteString(conn, "GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n")
		conns[i] = conn
		_ = conn.SetDeadline(time.Now().Add(time.Minute)) // which is sooner than the timeout for idle ones
		if _, err := conn.Read(make([]byte, 1)); err != nil {
			t.Fatal(err)
		}
	}
	if _, err := io.Copy(io.Discard, conns[0]); errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatal("the connection that was idle longest stayed open")
	}
}

func TestIdleConnectionsLockNobodyOut(t *testing.T) {
	t.Parallel()
	node := levada("run", clicks, "--input", "clicks=-", "--serve").reading("at,user,page\n2026-01-01,a,/\n").start(t)
	node.says("serving queries until")
	flood(t, node.servesOn())
	status, _ := fetchRoute(t, node.servesOn(), "/healthz", "")
	equal(t, status, http.StatusOK)
	equal(t, len(levada("query", "clicks-per-page", "--http", node.servesOn()).exits(t, 0).records()), 1)
	node.signal(syscall.SIGTERM).exits(0)

	broker := levada("broker", "--listen", "127.0.0.1:0", "--registry-listen", "127.0.0.1:0").start(t)
	broker.says("listening on")
	registry := regexp.MustCompile(`http://(\S+)`).FindStringSubmatch(broker.stderr.String())[1]
	flood(t, registry)
	status, _ = fetchRoute(t, registry, "/subjects", "")
	equal(t, status, http.StatusOK)
	broker.signal(syscall.SIGTERM).exits(0)
}

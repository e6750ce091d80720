package connlimit

import (
	"bufio"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/levada-streams/levada/internal/testing/kafkatest"
)

const request = "GET / HTTP/1.1\r\nHost: localhost\r\n\r\n"

// port is a server with no timeouts. A request for /slow is in its handler from entered until letGo.
type port struct {
	*Listener
	t              *testing.T
	entered, letGo chan struct{}
}

func serve(t *testing.T, limit int) *port {
	socket, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	p := &port{New(socket, limit), t, make(chan struct{}), make(chan struct{})}
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/slow" {
			p.entered <- struct{}{}
			<-p.letGo
			w.Header().Set("Content-Length", "0")
			_ = http.NewResponseController(w).Flush() // while it is still busy, however slow the machine
		}
	})}
	Watch(server)
	var serving sync.WaitGroup
	serving.Go(func() { _ = server.Serve(p.Listener) })
	t.Cleanup(func() {
		_ = server.Close()
		serving.Wait()
	})
	return p
}

func (p *port) send(text string) net.Conn {
	c, err := net.Dial("tcp", p.Addr().String())
	if err != nil {
		p.t.Fatal(err)
	}
	p.t.Cleanup(func() { _ = c.Close() })
	_ = c.SetDeadline(time.Now().Add(time.Minute))
	_, _ = io.WriteString(c, text)
	return c
}

func (p *port) occupy() net.Conn {
	c := p.send("GET /slow HTTP/1.1\r\nHost: localhost\r\n\r\n")
	<-p.entered
	return c
}

func (p *port) answers(c net.Conn) {
	p.t.Helper()
	response, err := http.ReadResponse(bufio.NewReader(c), nil)
	if err != nil {
		p.t.Fatal(err)
	}
	_ = response.Body.Close()
}

func TestIdleConnectionsGiveWayAndBusyOnesStay(t *testing.T) {
	for name, sent := range map[string]string{
		"nothing": "", "half a header": "GET / HT", "a request": request,
		"no body": "POST / HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n\r\n",
	} {
		t.Run(name, func(t *testing.T) {
			const limit = 4
			var reading sync.WaitGroup
			t.Cleanup(reading.Wait)
			p := serve(t, limit)
			busy := p.occupy()
			closed := make(chan error, 3*limit)
			for range cap(closed) {
				c := p.send(sent)
				reading.Go(func() {
					_, err := io.Copy(io.Discard, c)
					closed <- err
				})
			}
			p.answers(p.send(request))
			for range cap(closed) - (limit - 1) {
				if err := <-closed; errors.Is(err, os.ErrDeadlineExceeded) {
					t.Fatal("too many connections stayed open")
				}
			}
			close(p.letGo)
			p.answers(busy)
		})
	}
}

func TestANewConnectionWaitsWhileAllAreBusy(t *testing.T) {
	p := serve(t, 1)
	busy, next := p.occupy(), p.send(request)
	kafkatest.Wait(t, "the port to be crowded", func() bool {
		p.mu.Lock()
		defer p.mu.Unlock()
		return p.crowded
	})
	close(p.letGo)
	p.answers(busy)
	p.answers(next)
}

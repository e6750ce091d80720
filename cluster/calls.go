package cluster

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/levada-streams/levada/internal/web/connlimit"
)

const (
	callTimeout     = time.Minute
	maxCallHeader   = 1 << 20
	maxCallRequest  = 16 << 20
	maxCallResponse = 256 << 20
	// The connections to each peer. Further calls wait for one.
	callConns, bulkConns = 64, 8
	callIdle             = time.Minute
)

// calls is HTTP between nodes, over connections that the port has authenticated.
type calls struct {
	server *http.Server
	// bulk carries the calls that have a Priority header, such as a scan's, so that no other call waits behind those.
	client, bulk *http.Transport
	// streams carries the calls whose responses have no limit.
	streams *http.Transport
	serving sync.WaitGroup
}

func serveCalls(p *port, handler http.Handler) *calls {
	if handler == nil {
		handler = http.NotFoundHandler()
	}
	c := &calls{client: newCaller(p, callConns), bulk: newCaller(p, bulkConns), streams: newCaller(p, bulkConns)}
	c.server = &http.Server{
		Handler:     http.MaxBytesHandler(handler, maxCallRequest),
		ReadTimeout: callTimeout, WriteTimeout: callTimeout, MaxHeaderBytes: maxCallHeader,
		// The client gives up an idle connection first, so that it never sends on one that is being closed.
		IdleTimeout: 2 * callIdle,
		ErrorLog:    slog.NewLogLogger(p.logger.Handler(), slog.LevelError),
		BaseContext: func(net.Listener) context.Context { return p.life },
		ConnState: func(_ net.Conn, state http.ConnState) {
			switch state {
			case http.StateNew:
				c.serving.Add(1)
			case http.StateClosed, http.StateHijacked:
				c.serving.Done()
			}
		},
	}
	connlimit.Watch(c.server)
	c.serving.Go(func() { _ = c.server.Serve(callListener{p}) })
	return c
}

func newCaller(p *port, conns int) *http.Transport {
	return &http.Transport{
		DialContext: func(_ context.Context, _, address string) (net.Conn, error) {
			return p.dial(address, forCalls, dialTimeout)
		},
		MaxConnsPerHost: conns, MaxIdleConnsPerHost: conns, IdleConnTimeout: callIdle,
		MaxResponseHeaderBytes: maxCallHeader, DisableCompression: true,
	}
}

func (c *calls) call(address string, r *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithTimeout(r.Context(), callTimeout)
	client := c.client
	if len(r.Header["Priority"]) > 0 {
		client = c.bulk
	}
	response, err := send(client, address, r.WithContext(ctx))
	if err != nil {
		cancel()
		return nil, err
	}
	response.Body = &callBody{body: response.Body, left: maxCallResponse, cancel: cancel}
	return response, nil
}

func (c *calls) stream(address string, r *http.Request) (*http.Response, error) {
	return send(c.streams, address, r.WithContext(r.Context()))
}

// send changes r, which must be a copy of the caller's.
func send(client *http.Transport, address string, r *http.Request) (*http.Response, error) {
	target := *r.URL
	target.Scheme, target.Host = "http", address
	r.URL = &target
	if r.Header == nil {
		r.Header = http.Header{}
	}
	response, err := client.RoundTrip(r)
	if err != nil {
		return nil, fmt.Errorf("calling the node at %s: %w", address, err)
	}
	return response, nil
}

// close follows the port's Shutdown, which has cancelled the handlers. It waits for them.
func (c *calls) close() {
	_ = c.server.Close()
	c.client.CloseIdleConnections()
	c.bulk.CloseIdleConnections()
	c.streams.CloseIdleConnections()
	c.serving.Wait()
}

// callBody fails at the limit of a response, where io.LimitReader would pass a part off as the whole.
type callBody struct {
	body   io.ReadCloser
	left   int
	cancel context.CancelFunc
}

func (b *callBody) Read(p []byte) (int, error) {
	n, err := b.body.Read(p)
	if b.left -= n; b.left < 0 {
		return 0, fmt.Errorf("a node's response is over the limit of %d MiB: ask for less at a time", maxCallResponse>>20)
	}
	return n, err
}

func (b *callBody) Close() error {
	defer b.cancel()
	return b.body.Close()
}

// callListener is the port as the HTTP server sees it. It ends with the port.
type callListener struct{ port *port }

func (l callListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.port.called:
		return conn, nil
	case <-l.port.life.Done():
		return nil, net.ErrClosed
	}
}

func (l callListener) Addr() net.Addr { return l.port.tcp.Addr() }
func (callListener) Close() error     { return nil }

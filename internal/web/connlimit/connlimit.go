// Package connlimit bounds the connections that a port holds, so that they cannot use up the process's file descriptors.
//
// A listener that only stopped accepting at its limit would let idle connections lock everyone else out.
// This one closes the connection that has been idle longest instead.
package connlimit

import (
	"container/list"
	"context"
	"net"
	"net/http"
	"sync"
	"time"
)

// grace is how long a connection is safe from being closed, so that its client can send a request or take an answer.
const grace = 50 * time.Millisecond

// Default returns how many connections a port may hold: an eighth of the files that the process may open, up to 1,024.
func Default() int { return int(min(max(fileLimit()/8, 8), 1024)) }

// Listener accepts up to a limit of connections. One counts as idle unless a server that was given to Watch is handling its request.
type Listener struct {
	*net.TCPListener
	limit int

	mu      sync.Mutex
	open    int
	idle    list.List // of *conn, the longest idle first
	crowded bool      // a new connection is waiting for room
	closed  bool
	changed chan struct{}
}

// New returns a Listener whose Accept must be called from one goroutine.
func New(l *net.TCPListener, limit int) *Listener {
	return &Listener{TCPListener: l, limit: limit, changed: make(chan struct{}, 1)}
}

// Accept waits for room if no connection is idle. Later arrivals then wait in the kernel's queue.
func (l *Listener) Accept() (net.Conn, error) {
	socket, err := l.AcceptTCP()
	if err != nil {
		return nil, err
	}
	c := &conn{TCPConn: socket, listener: l}
	for {
		oldest, wait, err := l.admit(c)
		switch {
		case err != nil:
			_ = socket.Close()
			return nil, err
		case oldest != nil:
			_ = oldest.Close()
		case wait == 0:
			return c, nil
		default:
			select {
			case <-l.changed:
			case <-time.After(wait):
			}
		}
	}
}

// admit counts c in, or else returns a connection to close first, or how long to wait.
func (l *Listener) admit(c *conn) (oldest *conn, wait time.Duration, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		return nil, 0, net.ErrClosed
	}
	if l.crowded = l.open >= l.limit; !l.crowded {
		l.open++
		c.idleSince, c.idle = time.Now(), l.idle.PushBack(c)
		return nil, 0, nil
	}
	if l.idle.Len() == 0 {
		return nil, grace, nil
	}
	oldest = l.idle.Front().Value.(*conn)
	if wait = grace - time.Since(oldest.idleSince); wait > 0 {
		return nil, wait, nil
	}
	return oldest, 0, nil
}

// Close leaves the accepted connections open.
func (l *Listener) Close() error {
	l.change(func() { l.closed = true })
	return l.TCPListener.Close()
}

func (l *Listener) change(apply func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	apply()
	select {
	case l.changed <- struct{}{}:
	default:
	}
}

type conn struct {
	*net.TCPConn
	listener *Listener

	// The listener's lock guards the rest.
	idle      *list.Element // nil while it is busy
	idleSince time.Time
	closed    bool
}

func (c *conn) Close() error {
	err, l := c.TCPConn.Close(), c.listener
	l.change(func() {
		if c.leaveIdle(); !c.closed {
			c.closed = true
			l.open--
		}
	})
	return err
}

func (c *conn) leaveIdle() {
	if c.idle != nil {
		c.listener.idle.Remove(c.idle)
		c.idle = nil
	}
}

// setBusy reports whether another connection is waiting for room.
func (c *conn) setBusy(busy bool) (crowded bool) {
	l := c.listener
	l.mu.Lock()
	defer l.mu.Unlock()
	if c.leaveIdle(); !busy && !c.closed {
		c.idleSince, c.idle = time.Now(), l.idle.PushBack(c)
	}
	return l.crowded
}

type connKey struct{}

// Watch keeps a connection open while the server's handler is at work on it. It does not go by the server's ConnState,
// for which a client is active that only withholds a body. Whatever wraps a connection must have NetConn, as tls.Conn does.
func Watch(server *http.Server) {
	server.ConnContext = func(ctx context.Context, c net.Conn) context.Context {
		for {
			wrapper, ok := c.(interface{ NetConn() net.Conn })
			if !ok {
				return context.WithValue(ctx, connKey{}, c)
			}
			c = wrapper.NetConn()
		}
	}
	next := server.Handler
	server.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		c := r.Context().Value(connKey{}).(*conn)
		if c.setBusy(true) { // clients that are never idle must take turns too
			w.Header().Set("Connection", "close")
		}
		defer c.setBusy(false)
		next.ServeHTTP(w, r)
	})
}

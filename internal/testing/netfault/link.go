// Package netfault gives tests links that they can cut and heal, between real processes on loopback.
//
// To cut gossip, give each node a [Relay] to advertise, and cut them all. To cut one process off
// from Kafka, give it the addresses of a [Kafka] as its brokers.
package netfault

import (
	"context"
	"net"
	"sync"
)

// An Owner is a test, or a program that stands in for one.
type Owner interface {
	Helper()
	Cleanup(func())
	Errorf(format string, args ...any)
	Fatalf(format string, args ...any)
}

// Link is the switch of a Relay or a Kafka. It starts whole, lasts as long as its owner, and is safe for concurrent use.
type Link struct {
	life    context.Context
	running sync.WaitGroup

	mu sync.Mutex
	// whole is closed unless the link is cut.
	whole chan struct{}
	// era ends when the link is broken, and with it every connection.
	era    context.Context
	endEra context.CancelFunc
}

func newLink(t Owner) *Link {
	life, end := context.WithCancel(context.Background())
	l := &Link{life: life, whole: make(chan struct{})}
	l.era, l.endEra = context.WithCancel(life)
	close(l.whole)
	t.Cleanup(func() {
		end()
		l.running.Wait()
	})
	return l
}

// Cut makes the link silent, as a lost route does. Datagrams are lost. Connections stay open, and what is
// sent on them arrives after Heal, even if the sender has given up: so a zombie's requests come late.
func (l *Link) Cut() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if closed(l.whole) {
		l.whole = make(chan struct{})
	}
}

// Break hangs up on every connection, and on new ones until Heal. Datagrams, and all that Cut held, are lost.
func (l *Link) Break() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.endEra()
}

// Heal undoes Cut and Break.
func (l *Link) Heal() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.era.Err() != nil {
		l.era, l.endEra = context.WithCancel(l.life)
	}
	if !closed(l.whole) {
		close(l.whole)
	}
}

func closed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

func (l *Link) state() (whole <-chan struct{}, era context.Context) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.whole, l.era
}

func (l *Link) up() bool {
	whole, era := l.state()
	return closed(whole) && era.Err() == nil
}

// pass waits out a cut, and reports whether a connection of that era goes on.
func (l *Link) pass(era context.Context) bool {
	whole, _ := l.state()
	select {
	case <-whole:
	case <-era.Done():
	}
	return era.Err() == nil
}

// A pump carries one direction of a connection until it ends.
type pump func(to, from net.Conn)

// serve joins each connection to one that it dials to the target, with a new pair of pumps.
func (l *Link) serve(listener net.Listener, target func() string, pumps func() (out, back pump)) {
	context.AfterFunc(l.life, func() { _ = listener.Close() })
	l.running.Go(func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			l.running.Go(func() { l.join(near, target, pumps) })
		}
	})
}

func (l *Link) join(near net.Conn, target func() string, pumps func() (out, back pump)) {
	defer near.Close()
	_, era := l.state()
	if !l.pass(era) {
		return
	}
	far, err := new(net.Dialer).DialContext(era, "tcp", target())
	if err != nil {
		return
	}
	defer far.Close()
	defer context.AfterFunc(era, func() { _, _ = near.Close(), far.Close() })()
	carry := func(p pump, to, from net.Conn) {
		p(gated{to, l, era}, from)
		// The end of a stream is held back too, and leaves the other direction open.
		l.pass(era)
		_ = to.(*net.TCPConn).CloseWrite()
	}
	out, back := pumps()
	var both sync.WaitGroup
	both.Go(func() { carry(out, far, near) })
	carry(back, near, far)
	both.Wait()
}

// gated is a connection whose writes wait out a cut.
type gated struct {
	net.Conn
	link *Link
	era  context.Context
}

func (g gated) Write(b []byte) (int, error) {
	if !g.link.pass(g.era) {
		return 0, net.ErrClosed
	}
	return g.Conn.Write(b)
}

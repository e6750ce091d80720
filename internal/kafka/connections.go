package kafka

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/IBM/sarama"
)

// A sarama call holds its connection for the round trip, and a broker answers each connection
// in order. So a call borrows a connection for itself, and each kind of call has its own pool.
type purpose int

const (
	forMetadata purpose = iota
	forAdmin
	forCoordinator
	forProduce
	forFetch
)

const (
	// poolSize is how many connections there are to one broker for one purpose, opened as needed. A call that has waited
	// for spareAfter takes one of spareSize more: when the broker is far away, or throttles, each is held for long.
	poolSize, spareSize = 8, 56
	spareAfter          = 200 * time.Millisecond
	// maxIdle is well under the time after which brokers and load balancers drop a silent connection.
	maxIdle = time.Minute
)

// call runs one exchange with the broker at addr. It returns as soon as ctx ends.
func (c *Client) call(ctx context.Context, addr string, use purpose, exchange func(*sarama.Broker) error) error {
	return c.borrow(ctx, addr, use, func(conn *connection) error { return exchange(conn.broker) })
}

func (c *Client) borrow(ctx context.Context, addr string, use purpose, exchange func(*connection) error) error {
	if err := c.ended(ctx); err != nil {
		return unsentError{err}
	} else if err := c.checkPrivacy(addr); err != nil { // a broker may name others that New has not seen
		return unsentError{err}
	}
	pool := c.pools.enter(addr, use)
	if pool == nil {
		return unsentError{ErrClosed}
	}
	defer c.pools.calls.Done()
	slot := pool.await(ctx)
	if slot == nil {
		return unsentError{ctx.Err()}
	}
	defer func() { <-slot }()

	conn := c.pools.take(pool)
	if conn == nil {
		conn = newConnection(c.life, addr, c.config, use == forFetch || use == forProduce)
	}
	err := conn.run(ctx, exchange)
	if err != nil && c.ended(ctx) == nil {
		err = explainUnsupported(c.explain(ctx, addr, err))
	}
	if conn.life.Err() == nil && (err == nil || is[sarama.KError](err) && !is[unsentError](err) && !Permanent(err)) {
		c.pools.put(pool, conn)
		c.admitted.Store(true)
		c.trouble.brokerAnswered()
	} else {
		conn.close() // after a timeout, a Broker fails until it is closed
		if ctx.Err() == nil && !Permanent(err) {
			c.pools.dropIdle(addr) // they most likely broke too
		}
	}
	if err != nil {
		return fmt.Errorf("broker %s: %w", addr, err)
	}
	return nil
}

// connection is a sarama Broker whose calls can be interrupted, by closing the socket under it.
type connection struct {
	broker    *sarama.Broker
	config    *sarama.Config
	life      context.Context
	end       context.CancelFunc
	idleSince time.Time           // zero until it has been used
	socket    atomic.Pointer[tap] // of a connection that carries records
}

func newConnection(life context.Context, addr string, config *sarama.Config, tapped bool) *connection {
	own := *config
	conn := &connection{broker: sarama.NewBroker(addr), config: &own}
	conn.life, conn.end = context.WithCancel(life)
	own.Net.Proxy.Enable, own.Net.Proxy.Dialer = true, dialer{conn.life, config}
	if tapped {
		own.Net.Proxy.Dialer = tapping{dialer{conn.life, config}, conn}
	}
	own.Net.TLS.Enable, own.Net.TLS.Config = false, nil // the dialer does that
	if provider := config.Net.SASL.TokenProvider; provider != nil {
		own.Net.SASL.TokenProvider = tokens{conn.life, provider}
	}
	return conn
}

func (c *connection) run(ctx context.Context, exchange func(*connection) error) error {
	fresh := c.idleSince.IsZero()
	if fresh {
		if err := c.broker.Open(c.config); err != nil {
			return unsentError{err}
		}
	}
	defer onEnd(ctx, c.close)()
	defer onEnd(c.life, c.close)()
	if fresh {
		if open, err := c.broker.Connected(); !open {
			return unsentError{cmp.Or(err, sarama.ErrNotConnected)}
		}
	}
	return exchange(c)
}

// close also interrupts a call that sarama holds back because the broker asked for throttling.
func (c *connection) close() {
	c.end()
	_ = c.broker.Close() // it fails only if it is closed already
}

// onEnd is context.AfterFunc with a stop that waits for f if that has started.
func onEnd(ctx context.Context, f func()) (stop func()) {
	done := make(chan struct{})
	prevent := context.AfterFunc(ctx, func() {
		defer close(done)
		f()
	})
	return func() {
		if !prevent() {
			<-done
		}
	}
}

// dialer makes sockets that close when life ends.
type dialer struct {
	life   context.Context
	config *sarama.Config
}

func (d dialer) Dial(network, addr string) (net.Conn, error) {
	socket, err := d.dial(network, addr)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(d.life, func() { _ = socket.Close() })
	if !d.config.Net.TLS.Enable {
		return socket, nil
	}
	return d.secure(socket, addr)
}

// handshakeError is a failure to begin TLS on a socket that did open.
type handshakeError struct{ error }

func (e handshakeError) Unwrap() error { return e.error }

// secure shakes hands at once. sarama would leave that to the first request, whose failure says less.
func (d dialer) secure(socket net.Conn, addr string) (net.Conn, error) {
	config := cmp.Or(d.config.Net.TLS.Config.Clone(), &tls.Config{})
	if config.ServerName == "" {
		config.ServerName, _, _ = net.SplitHostPort(addr)
	}
	ctx, cancel := context.WithTimeout(d.life, d.config.Net.DialTimeout)
	defer cancel()
	secured := tls.Client(socket, config)
	if err := secured.HandshakeContext(ctx); err != nil {
		// The timeout is not wrapped, or callers would take it for their own context's.
		if ctx.Err() != nil {
			err = errors.New("no answer in time")
		}
		return nil, handshakeError{fmt.Errorf("TLS handshake: %w", err)}
	}
	return secured, nil
}

func (d dialer) dial(network, addr string) (net.Conn, error) {
	settings := &d.config.Net
	if !settings.Proxy.Enable {
		direct := net.Dialer{Timeout: settings.DialTimeout, KeepAlive: settings.KeepAlive, LocalAddr: settings.LocalAddr}
		return direct.DialContext(d.life, network, addr)
	}
	if proxy, ok := settings.Proxy.Dialer.(interface {
		DialContext(ctx context.Context, network, addr string) (net.Conn, error)
	}); ok {
		return proxy.DialContext(d.life, network, addr)
	}
	return settings.Proxy.Dialer.Dial(network, addr)
}

type poolKey struct {
	addr string
	use  purpose
}

type pool struct {
	slots, spares chan struct{} // one is held for each borrowed connection
	idle          []*connection // most recently used last
}

// await takes a slot, and returns the channel to give it back to, or nil if ctx ends first.
func (p *pool) await(ctx context.Context) chan struct{} {
	select {
	case p.slots <- struct{}{}:
		return p.slots
	default:
	}
	var spares chan struct{}
	for long := time.After(spareAfter); ; {
		select {
		case p.slots <- struct{}{}:
			return p.slots
		case spares <- struct{}{}:
			return spares
		case <-long:
			spares = p.spares
		case <-ctx.Done():
			return nil
		}
	}
}

type pools struct {
	calls sync.WaitGroup

	mu     sync.Mutex
	all    map[poolKey]*pool
	closed bool
}

// enter counts a call in and returns its pool, or nil after close.
func (ps *pools) enter(addr string, use purpose) *pool {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	if ps.closed {
		return nil
	}
	if ps.all == nil {
		ps.all = map[poolKey]*pool{}
	}
	key := poolKey{addr, use}
	if ps.all[key] == nil {
		ps.all[key] = &pool{slots: make(chan struct{}, poolSize), spares: make(chan struct{}, spareSize)}
	}
	ps.calls.Add(1)
	return ps.all[key]
}

func (ps *pools) take(p *pool) *connection {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	for len(p.idle) > 0 && time.Since(p.idle[0].idleSince) > maxIdle {
		p.idle[0].close()
		p.idle = p.idle[1:]
	}
	if len(p.idle) == 0 {
		return nil
	}
	conn := p.idle[len(p.idle)-1]
	p.idle = p.idle[:len(p.idle)-1]
	return conn
}

func (ps *pools) put(p *pool, conn *connection) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	conn.idleSince = time.Now()
	p.idle = append(p.idle, conn)
}

func (ps *pools) dropIdle(addr string) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	for key, p := range ps.all {
		if key.addr == addr {
			p.closeIdle()
		}
	}
}

func (ps *pools) close() {
	ps.mu.Lock()
	ps.closed = true
	ps.mu.Unlock()
	ps.calls.Wait()

	ps.mu.Lock()
	defer ps.mu.Unlock()
	for _, p := range ps.all {
		p.closeIdle()
	}
}

func (p *pool) closeIdle() {
	for _, conn := range p.idle {
		conn.close()
	}
	p.idle = nil
}

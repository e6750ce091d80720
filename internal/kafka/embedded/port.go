package embedded

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// A port is one broker's socket. It stays bound through an outage, so that no
// other program can take the number, and hangs up on whoever connects meanwhile.
type port struct {
	socket    net.Listener
	number    int
	addr      advertised
	accepted  chan net.Conn
	closed    chan struct{}
	closeOnce sync.Once
	accepting sync.WaitGroup

	mu    sync.Mutex
	down  bool
	conns map[*conn]struct{}
}

// advertised is the address that kfake gives to clients.
type advertised string

func (advertised) Network() string  { return "tcp" }
func (a advertised) String() string { return string(a) }

func openPort(host string, number int) (*port, error) {
	name := host
	if net.ParseIP(host).IsUnspecified() {
		var err error
		if name, err = os.Hostname(); err != nil {
			return nil, fmt.Errorf("finding a name to give to clients: %w; listen on one address instead of %s", err, host)
		}
	}
	socket, err := net.Listen("tcp", net.JoinHostPort(host, strconv.Itoa(number)))
	if err != nil {
		return nil, fmt.Errorf("%w; choose another address", err)
	}
	number = socket.Addr().(*net.TCPAddr).Port
	p := &port{
		socket:   socket,
		number:   number,
		addr:     advertised(net.JoinHostPort(name, strconv.Itoa(number))),
		accepted: make(chan net.Conn),
		closed:   make(chan struct{}),
		conns:    map[*conn]struct{}{},
	}
	p.accepting.Go(p.accept)
	return p, nil
}

func (p *port) accept() {
	for {
		raw, err := p.socket.Accept()
		if err != nil {
			select {
			case <-p.closed:
				return
			case <-time.After(10 * time.Millisecond): // Out of file descriptors, most likely.
				continue
			}
		}
		if c := p.admit(raw); c != nil {
			select {
			case p.accepted <- c:
			case <-p.closed:
			}
		}
	}
}

func (p *port) admit(raw net.Conn) *conn {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.down {
		_ = raw.Close()
		return nil
	}
	c := &conn{Conn: raw, port: p, in: bufio.NewReader(raw)}
	p.conns[c] = struct{}{}
	return c
}

func (p *port) setUp(up bool) (changed bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	changed, p.down = p.down == up, !up
	if p.down {
		for c := range p.conns {
			_ = c.Conn.Close()
		}
		clear(p.conns)
	}
	return changed
}

func (p *port) close() {
	p.closeOnce.Do(func() {
		close(p.closed)
		_ = p.socket.Close()
		p.setUp(false)
		p.accepting.Wait()
	})
}

// A lease is kfake's view of a port: closing it leaves the socket bound.
type lease struct {
	port  *port
	ended chan struct{}
	once  sync.Once
}

func (p *port) lease() *lease { return &lease{port: p, ended: make(chan struct{})} }

func (l *lease) Addr() net.Addr { return l.port.addr }

func (l *lease) Accept() (net.Conn, error) {
	select {
	case c := <-l.port.accepted:
		return c, nil
	case <-l.ended:
		return nil, net.ErrClosed
	}
}

func (l *lease) Close() error {
	l.once.Do(func() { close(l.ended) })
	return nil
}

// maxRequest is Kafka's default for socket.request.max.bytes.
const maxRequest = 100 << 20

// A conn checks the head of each request. kfake allocates whatever size it is
// told and panics on an unknown key, so a stray HTTP client could end the process.
type conn struct {
	net.Conn
	port *port
	in   *bufio.Reader
	left int // bytes of the current request that are still unread
}

func (c *conn) Read(b []byte) (int, error) {
	if c.left == 0 {
		head, err := c.in.Peek(6)
		if err != nil {
			return 0, err
		}
		size, key := binary.BigEndian.Uint32(head), int16(binary.BigEndian.Uint16(head[4:]))
		if size < 8 || size > maxRequest || kmsg.RequestForKey(key) == nil {
			return 0, errors.New("not a Kafka request")
		}
		c.left = 4 + int(size)
	}
	n, err := c.in.Read(b[:min(len(b), c.left)])
	c.left -= n
	return n, err
}

func (c *conn) Close() error {
	c.port.mu.Lock()
	delete(c.port.conns, c)
	c.port.mu.Unlock()
	return c.Conn.Close()
}

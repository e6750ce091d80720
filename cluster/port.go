package cluster

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/memberlist"

	"github.com/levada-streams/levada/internal/web/connlimit"
)

const (
	// dialTimeout bounds a look-up of a name, and a dial with its handshake.
	dialTimeout = 3 * time.Second
	// maxPacket is well above the 1,400 bytes that gossip sends.
	maxPacket = 4096
	portTries = 100
)

// port is a node's one port. It is memberlist's Transport, and hands the connections that carry calls to calls.
type port struct {
	trust  *trust
	logger *slog.Logger
	tcp    *connlimit.Listener
	udp    *net.UDPConn
	// advertised is where peers reach the port, and resolved is the same for gossip, which carries only IP addresses.
	advertised endpoint
	resolved   netip.AddrPort

	packets         chan *memberlist.Packet
	gossips, called chan net.Conn

	life    context.Context // every connection closes as it ends
	end     context.CancelFunc
	running sync.WaitGroup
}

func openPort(c Config, t *trust, logger *slog.Logger) (*port, error) {
	bind, advertised, err := c.endpoints()
	if err != nil {
		return nil, err
	}
	local := []netip.Addr{{}}
	if bind.host != "" {
		if local, err = resolve(context.Background(), bind.host); err != nil {
			return nil, fmt.Errorf("looking up the address to bind: %w", err)
		}
	}
	public := local
	if advertised.host != bind.host {
		if public, err = resolve(context.Background(), advertised.host); err != nil {
			return nil, fmt.Errorf("looking up the address to advertise: %w", err)
		}
	}
	// A machine's own name often stands for loopback as well, or alone.
	if i := slices.IndexFunc(public, func(ip netip.Addr) bool { return !ip.IsLoopback() }); i >= 0 && advertised.host != bind.host {
		public = public[i:]
	} else if public[0].IsLoopback() && !advertised.loopback() {
		logger.Warn("the advertised name stands for loopback here, so gossip from other machines will not arrive: advertise an IP address",
			"name", advertised.host)
	}
	p := &port{
		trust: t, logger: logger, advertised: advertised,
		packets: make(chan *memberlist.Packet), gossips: make(chan net.Conn), called: make(chan net.Conn),
	}
	if err := p.bind(netip.AddrPortFrom(local[0], bind.port)); err != nil {
		return nil, fmt.Errorf("binding %v: %w", bind, err)
	}
	if p.advertised.port == 0 {
		p.advertised.port = p.bound().Port()
	}
	p.resolved = netip.AddrPortFrom(public[0], p.advertised.port)
	p.life, p.end = context.WithCancel(context.Background())
	p.running.Go(p.accept)
	p.running.Go(p.receive)
	return p, nil
}

// resolve returns a host's addresses, those of IPv4 first.
func resolve(ctx context.Context, host string) ([]netip.Addr, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	ips, err := net.DefaultResolver.LookupNetIP(ctx, "ip", pinLocalhost(host))
	for i, ip := range ips {
		ips[i] = ip.Unmap()
	}
	slices.SortFunc(ips, netip.Addr.Compare)
	return ips, err
}

// bind tries again if it may choose the port, as one that is free for TCP may be taken for UDP.
func (p *port) bind(at netip.AddrPort) (err error) {
	for range portTries {
		var tcp *net.TCPListener
		if tcp, err = net.ListenTCP("tcp", net.TCPAddrFromAddrPort(at)); err != nil {
			return err
		}
		p.tcp = connlimit.New(tcp, connlimit.Default())
		if p.udp, err = net.ListenUDP("udp", net.UDPAddrFromAddrPort(netip.AddrPortFrom(at.Addr(), p.bound().Port()))); err == nil {
			return nil
		}
		_ = p.tcp.Close()
		if at.Port() != 0 {
			break
		}
	}
	return err
}

func (p *port) bound() netip.AddrPort { return p.tcp.Addr().(*net.TCPAddr).AddrPort() }

func (p *port) accept() {
	for {
		if conn, err := p.tcp.Accept(); err == nil {
			p.running.Go(func() { p.route(p.own(conn)) })
		} else if !p.outlast(err) {
			return
		}
	}
}

// outlast waits out an error such as a lack of file descriptors, and reports whether the port is still open.
func (p *port) outlast(err error) bool {
	if p.life.Err() != nil {
		return false
	}
	p.logger.Warn("the cluster port failed to receive", "error", err)
	return pause(p.life, 250*time.Millisecond)
}

func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

func (p *port) route(raw net.Conn) {
	_ = raw.SetDeadline(time.Now().Add(dialTimeout))
	conn, purpose, err := p.trust.admit(raw)
	if err != nil {
		p.logger.Debug("turned a connection away", "from", raw.RemoteAddr().String(), "reason", err)
		_ = raw.Close()
		return
	}
	_ = raw.SetDeadline(time.Time{})
	to := p.gossips
	if purpose == forCalls {
		to = p.called
	}
	select {
	case to <- conn:
	case <-p.life.Done():
	}
}

func (p *port) receive() {
	buffer := make([]byte, maxPacket)
	for {
		n, from, err := p.udp.ReadFrom(buffer)
		if err != nil && !p.outlast(err) {
			return
		}
		if n == 0 {
			continue
		}
		select {
		case p.packets <- &memberlist.Packet{Buf: bytes.Clone(buffer[:n]), From: from, Timestamp: time.Now()}:
		case <-p.life.Done():
			return
		}
	}
}

// dial returns a connection on which both ends have shown who they are.
func (p *port) dial(address string, purpose purpose, timeout time.Duration) (net.Conn, error) {
	to, err := parseEndpoint(address)
	if err != nil {
		return nil, err
	}
	if _, secured := p.trust.guard(purpose); secured == nil && !to.loopback() {
		return nil, refusal("it is not on loopback, and this node has no secret")
	}
	dialer := net.Dialer{Deadline: time.Now().Add(min(timeout, dialTimeout))}
	raw, err := dialer.DialContext(p.life, "tcp", endpoint{pinLocalhost(to.host), to.port}.String())
	if err != nil {
		return nil, err
	}
	raw = p.own(raw)
	_ = raw.SetDeadline(dialer.Deadline)
	conn, err := p.trust.introduce(raw, purpose, to.host)
	if err != nil {
		_ = raw.Close()
		return nil, fmt.Errorf("greeting %s: %w", address, err)
	}
	_ = raw.SetDeadline(time.Time{})
	return conn, nil
}

// own ties a connection to the port's life.
func (p *port) own(conn net.Conn) net.Conn {
	return &ownedConn{conn, context.AfterFunc(p.life, func() { _ = conn.Close() })}
}

type ownedConn struct {
	net.Conn
	disown func() bool
}

func (c *ownedConn) NetConn() net.Conn { return c.Conn }

func (c *ownedConn) Close() error {
	c.disown()
	return c.Conn.Close()
}

func (p *port) FinalAdvertiseAddr(string, int) (net.IP, int, error) {
	return p.resolved.Addr().AsSlice(), int(p.resolved.Port()), nil
}

func (p *port) WriteTo(b []byte, address string) (time.Time, error) {
	to, err := netip.ParseAddrPort(address)
	if err == nil {
		_, err = p.udp.WriteToUDPAddrPort(b, to)
	}
	return time.Now(), err
}

func (p *port) DialTimeout(address string, timeout time.Duration) (net.Conn, error) {
	return p.dial(address, forGossip, timeout)
}

func (p *port) PacketCh() <-chan *memberlist.Packet { return p.packets }
func (p *port) StreamCh() <-chan net.Conn           { return p.gossips }

func (p *port) Shutdown() error {
	p.end()
	err := errors.Join(p.tcp.Close(), p.udp.Close())
	p.running.Wait()
	return err
}

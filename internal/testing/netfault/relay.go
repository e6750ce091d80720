package netfault

import (
	"context"
	"errors"
	"io"
	"net"
	"sync/atomic"
)

// Relay passes TCP and UDP from a port of its own to a target. A node that advertises
// the relay gets all its gossip and calls through it, but sends its own directly.
type Relay struct {
	*Link
	addr   string
	target atomic.Value
}

// NewRelay starts a relay. It has no target yet, as the target may need Addr to start.
func NewRelay(t Owner) *Relay {
	t.Helper()
	tcp, udp := listenBoth(t)
	r := &Relay{Link: newLink(t), addr: tcp.Addr().String()}
	r.To("")
	stream := func(to, from net.Conn) { _, _ = io.Copy(to, from) }
	r.serve(tcp, r.aim, func() (out, back pump) { return stream, stream })
	context.AfterFunc(r.life, func() { _ = udp.Close() })
	r.running.Go(func() { r.forward(udp) })
	return r
}

// Addr returns the relay's host:port.
func (r *Relay) Addr() string { return r.addr }

// To sets the host:port for new connections and datagrams.
func (r *Relay) To(target string) { r.target.Store(target) }

func (r *Relay) aim() string { return r.target.Load().(string) }

// FreeAddr returns an address whose TCP and UDP ports were free just now, for a process to bind.
func FreeAddr(t Owner) string {
	t.Helper()
	tcp, udp := listenBoth(t)
	defer tcp.Close()
	defer udp.Close()
	return tcp.Addr().String()
}

func listenBoth(t Owner) (tcp net.Listener, udp net.PacketConn) {
	t.Helper()
	var err error
	for range 100 {
		if tcp, err = net.Listen("tcp", "127.0.0.1:0"); err != nil {
			break
		}
		if udp, err = net.ListenPacket("udp", tcp.Addr().String()); err == nil {
			return tcp, udp
		}
		_ = tcp.Close()
	}
	t.Fatalf("finding a free port: %v", err)
	return nil, nil
}

const maxDatagram = 1 << 16

// forward gives each sender a socket of its own towards the target, so that replies find their way back.
func (r *Relay) forward(near net.PacketConn) {
	sockets := map[[2]string]net.Conn{}
	defer func() {
		for _, far := range sockets {
			_ = far.Close()
		}
	}()
	buffer := make([]byte, maxDatagram)
	for {
		n, sender, err := near.ReadFrom(buffer)
		if err != nil {
			return
		}
		if !r.up() {
			continue
		}
		route := [2]string{sender.String(), r.aim()}
		if sockets[route] == nil {
			far, err := net.Dial("udp", route[1])
			if err != nil {
				continue
			}
			sockets[route] = far
			r.running.Go(func() { r.reply(near, sender, far) })
		}
		_, _ = sockets[route].Write(buffer[:n])
	}
}

func (r *Relay) reply(near net.PacketConn, sender net.Addr, far net.Conn) {
	buffer := make([]byte, maxDatagram)
	for {
		// Any other error says that the target was down when a datagram came.
		if n, err := far.Read(buffer); errors.Is(err, net.ErrClosed) {
			return
		} else if err == nil && r.up() {
			_, _ = near.WriteTo(buffer[:n], sender)
		}
	}
}

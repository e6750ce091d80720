package rig

import (
	"encoding/binary"
	"io"
	"net"
	"sync"
	"sync/atomic"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Wire sits between a client and any broker, counts its requests, and can lose replies.
type Wire struct {
	mu         sync.Mutex
	sent, lose map[kmsg.Key]int
}

// NewWire returns a wire that loses nothing yet.
func NewWire() *Wire { return &Wire{sent: map[kmsg.Key]int{}, lose: map[kmsg.Key]int{}} }

// Hook puts the wire into a client's configuration.
func (w *Wire) Hook(c *sarama.Config) { c.Net.Proxy.Enable, c.Net.Proxy.Dialer = true, w }

// LoseReply lets the broker act on the next request of that kind, then breaks the connection.
func (w *Wire) LoseReply(key kmsg.Key) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.lose[key]++
}

// Sent counts the requests of that kind so far.
func (w *Wire) Sent(key kmsg.Key) int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.sent[key]
}

// Dial implements sarama's proxy dialer.
func (w *Wire) Dial(network, addr string) (net.Conn, error) {
	conn, err := net.Dial(network, addr) //nolint:noctx // the interface has no context
	if err != nil {
		return nil, err
	}
	return &tapped{Conn: conn, wire: w}, nil
}

type tapped struct {
	net.Conn
	wire   *Wire
	doomed atomic.Bool
}

// Write gets one whole request: its length, then its kind.
func (c *tapped) Write(request []byte) (int, error) {
	key := kmsg.Key(binary.BigEndian.Uint16(request[4:]))
	c.wire.mu.Lock()
	c.wire.sent[key]++
	if c.wire.lose[key] > 0 {
		c.wire.lose[key]--
		c.doomed.Store(true)
	}
	c.wire.mu.Unlock()
	return c.Conn.Write(request)
}

func (c *tapped) Read(reply []byte) (int, error) {
	n, err := c.Conn.Read(reply)
	if c.doomed.Load() {
		return 0, io.EOF
	}
	return n, err
}

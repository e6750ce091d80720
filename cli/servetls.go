package cli

import (
	"bytes"
	"crypto/ed25519"
	"crypto/pbkdf2"
	"crypto/sha256"
	"crypto/tls"
	"errors"
	"io"
	"net"

	"github.com/levada-streams/levada/internal/files/access"
)

// tokenHost is the server name by which a command asks a node for TLS under the token's key, in place of any certificate.
const tokenHost = "token.levada.invalid"

var errOtherToken = errors.New("it has another token")

// tokenTLS returns the configuration by which a node and a command prove to each other that they have the token.
func tokenTLS(token string) (*tls.Config, error) {
	const stretching = 50_000
	seed, err := pbkdf2.Key(sha256.New, token, []byte("levada HTTP token"), stretching, ed25519.SeedSize)
	if err != nil {
		return nil, err
	}
	config, err := access.PinnedTLS(ed25519.NewKeyFromSeed(seed), errOtherToken)
	if err == nil {
		config.ServerName = tokenHost
	}
	return config, err
}

// securing returns what adds TLS to a node's listener, or nil if the node has neither a token nor a certificate.
func (o *httpOptions) securing(token string) (func(net.Listener) net.Listener, error) {
	config, required := &tls.Config{MinVersion: tls.VersionTLS12}, o.certFile+o.keyFile != ""
	if required {
		current, err := readCertificate("--http-tls-cert", o.certFile, "--http-tls-key", o.keyFile)
		if err != nil {
			return nil, err
		}
		config.GetCertificate = func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return current(), nil }
	} else if token == "" {
		return nil, nil
	}
	if token != "" {
		pinned, err := tokenTLS(token)
		if err != nil {
			return nil, err
		}
		config.GetConfigForClient = func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
			if hello.ServerName == tokenHost {
				return pinned, nil
			}
			return nil, nil
		}
	}
	return func(l net.Listener) net.Listener { return &eitherListener{l, config, required} }, nil
}

// eitherListener takes both TLS and plain connections on one port.
type eitherListener struct {
	net.Listener
	config   *tls.Config
	required bool // only a client on loopback may go without TLS
}

func (l *eitherListener) Accept() (net.Conn, error) {
	socket, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &eitherConn{Conn: socket, listener: l}, nil
}

// eitherConn decides at its first read, so that a silent client does not hold up Accept.
type eitherConn struct {
	net.Conn
	listener *eitherListener
	stream   net.Conn // nil until then
}

// NetConn is for connlimit.Watch.
func (c *eitherConn) NetConn() net.Conn { return c.Conn }

func (c *eitherConn) Read(p []byte) (int, error) {
	if c.stream == nil {
		first := make([]byte, 1)
		if _, err := io.ReadFull(c.Conn, first); err != nil {
			return 0, err
		}
		c.stream = rewound{c.Conn, io.MultiReader(bytes.NewReader(first), c.Conn)}
		const handshake = 22
		if from, _ := c.RemoteAddr().(*net.TCPAddr); first[0] == handshake || c.listener.required && (from == nil || !from.IP.IsLoopback()) {
			c.stream = tls.Server(c.stream, c.listener.config)
		}
	}
	return c.stream.Read(p)
}

func (c *eitherConn) Write(p []byte) (int, error) {
	if c.stream == nil {
		return 0, net.ErrClosed
	}
	return c.stream.Write(p)
}

// rewound is a connection that gives again what has been read of it.
type rewound struct {
	net.Conn
	all io.Reader
}

func (r rewound) Read(p []byte) (int, error) { return r.all.Read(p) }

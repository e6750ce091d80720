package cli

import (
	"context"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/levada-streams/levada/internal/testing/apachekafka"
	"github.com/levada-streams/levada/internal/testing/rig"
	"github.com/levada-streams/levada/internal/web"
)

// distant makes the clients of a listener on loopback seem to be on another machine.
type distant struct{ net.Listener }

func (d distant) Accept() (net.Conn, error) {
	socket, err := d.Listener.Accept()
	return distantConn{socket}, err
}

type distantConn struct{ net.Conn }

func (c distantConn) NetConn() net.Conn  { return c.Conn }
func (distantConn) RemoteAddr() net.Addr { return &net.TCPAddr{IP: net.IPv4(192, 0, 2, 1)} }

func TestTheTokenCrossesTheNetworkOverTLS(t *testing.T) {
	t.Parallel()
	const token = "0123456789abcdef"
	certificates, err := apachekafka.NewCertificates(t.TempDir())
	rig.Must(t, err)
	serve := func(o httpOptions, ownToken string) string {
		secure, err := o.securing(ownToken)
		rig.Must(t, err)
		listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
		rig.Must(t, err)
		stop := serveOn(listener, func(l net.Listener) net.Listener {
			if secure == nil {
				return l
			}
			return secure(distant{l})
		}, web.Guard(token, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, `"state"`) })))
		t.Cleanup(func() { rig.Must(t, stop()) })
		return listener.Addr().String()
	}
	withToken, otherToken, plain := serve(httpOptions{}, token), serve(httpOptions{}, "another "+token), serve(httpOptions{}, "")
	certified := serve(httpOptions{certFile: certificates.ClientFile, keyFile: certificates.ClientFile}, token)

	for _, c := range []struct{ node, address, want string }{
		{withToken, "node.invalid:80", "state"},
		{certified, "node.invalid:80", "state"},
		{otherToken, "node.invalid:80", "has another token"},
		{plain, "node.invalid:80", "does not speak TLS"},
		{withToken, "http://node.invalid", "state"},
		{certified, "http://node.invalid", "no node answers"},
	} {
		a, err := (&httpOptions{address: c.address, tokenFile: writeFile(t, "token", token)}).asker()
		rig.Must(t, err)
		a.client.Transport.(*http.Transport).DialContext = func(context.Context, string, string) (net.Conn, error) { return net.Dial("tcp", c.node) }
		var got string
		if err := a.get(t.Context(), "/", nil, &got); err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%s at %s gave %q, want %q", c.address, c.node, got, c.want)
		}
	}

	// The test's certificate names no host, so it is compared instead.
	conn, err := tls.Dial("tcp", certified, &tls.Config{InsecureSkipVerify: true})
	rig.Must(t, err)
	defer conn.Close()
	own, err := tls.LoadX509KeyPair(certificates.ClientFile, certificates.ClientFile)
	rig.Must(t, err)
	equal(t, conn.ConnectionState().PeerCertificates[0].Raw, own.Certificate[0])
}

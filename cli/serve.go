package cli

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/levada-streams/levada/internal/web"
	"github.com/levada-streams/levada/internal/web/connlimit"
)

// httpOptions say where a node's HTTP routes are, for the node and for those who ask it.
type httpOptions struct {
	address           string
	tokenFile         string
	pprof             bool
	certFile, keyFile string
}

func (o *httpOptions) addFlags(flags *pflag.FlagSet, usage string) {
	flags.StringVar(&o.address, "http", "", usage)
	flags.StringVar(&o.tokenFile, "token-file", "", "the `PATH` of the bearer token for HTTP, of 16 to 4,096 bytes; required off loopback")
}

func (o *httpOptions) token() (string, error) {
	token, err := readSecret("--token-file", o.tokenFile)
	if strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return "", mistakef("--token-file: %s must hold one word of printable ASCII, as it goes in a header", o.tokenFile)
	}
	return token, err
}

// serve answers on the address, if one is given, until stop is called.
func (o *httpOptions) serve(handler http.Handler) (stop func() error, err error) {
	if o.address == "" {
		return func() error { return nil }, nil
	}
	token, err := o.token()
	if err != nil {
		return nil, err
	}
	if err := checkAddress(o.address); err != nil {
		return nil, mistakef("--http: %w", err)
	}
	address, err := net.ResolveTCPAddr("tcp", o.address)
	if err != nil {
		return nil, mistakef("--http: %w", err)
	}
	if token == "" && !address.IP.IsLoopback() {
		return nil, mistakef("--http %s is not on loopback, and would show the job's state to anyone: "+
			"add --token-file PATH, or listen on 127.0.0.1", o.address)
	}
	secure, err := o.securing(token)
	if err != nil {
		return nil, err
	}
	listener, err := net.ListenTCP("tcp", address)
	if err != nil {
		return nil, mistakef("--http: %w", err)
	}
	say("serving HTTP on %s", listener.Addr())
	return serveOn(listener, secure, web.Guard(token, handler)), nil
}

// serveOn answers on a bounded number of connections until stop is called. secure may be nil.
func serveOn(listener *net.TCPListener, secure func(net.Listener) net.Listener, handler http.Handler) (stop func() error) {
	server := &http.Server{
		Handler: handler, MaxHeaderBytes: 2 * web.MaxURL,
		ReadTimeout: 10 * time.Second, WriteTimeout: web.Timeout + 20*time.Second, IdleTimeout: 2 * time.Minute,
		ErrorLog: slog.NewLogLogger(newLogger(slog.LevelWarn).Handler(), slog.LevelWarn),
	}
	connlimit.Watch(server)
	var bounded net.Listener = connlimit.New(listener, connlimit.Default())
	if secure != nil {
		bounded = secure(bounded)
	}
	ended := make(chan error, 1)
	go func() { ended <- server.Serve(bounded) }()
	return func() error {
		// The work has ended, so only a slow client can hold an answer up.
		patience, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		if server.Shutdown(patience) != nil {
			_ = server.Close() // Shutdown has closed the listener, whose error this would be
		}
		if err := <-ended; !errors.Is(err, http.ErrServerClosed) {
			return err
		}
		return nil
	}
}

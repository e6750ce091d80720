package sasl

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"regexp"
	"sync"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/levada-streams/levada/internal/files/access"
	"github.com/levada-streams/levada/internal/kafka"
)

const (
	// A renewal holds up the connection that makes it, so it has less time while the old token still serves.
	fetchTimeout, renewTimeout = 10 * time.Second, time.Second
	// These are the pauses after a failure, with no token and with one.
	fetchPause, renewPause = time.Second, 10 * time.Second
	// keepAtMost bounds how long a token is offered after the brokers have stopped taking it.
	keepAtMost = 5 * time.Minute
)

// ClientCredentials logs in with OAUTHBEARER and tokens from an OAuth 2 endpoint, whose URL must be https unless it is
// on loopback. A token is renewed halfway through its life. An endpoint that is down is waited out; one that refuses
// the client is an error.
func ClientCredentials(tokenURL, clientID, secret string, scopes ...string) Login {
	e := &endpoint{
		config: clientcredentials.Config{TokenURL: tokenURL, ClientID: clientID, ClientSecret: secret, Scopes: scopes},
		turn:   make(chan struct{}, 1),
	}
	return Token(e.token)
}

// endpoint shares one token, and one request for the next, among all connections.
type endpoint struct {
	config clientcredentials.Config
	turn   chan struct{} // held while asking

	mu      sync.Mutex
	last    *oauth2.Token
	failure error // of the last request
	askAt   time.Time
}

func (e *endpoint) token(ctx context.Context) (string, error) {
	if token, _, _ := e.held(); token != "" && len(e.turn) > 0 {
		return token, nil
	}
	select {
	case e.turn <- struct{}{}:
		defer func() { <-e.turn }()
	case <-ctx.Done():
		return "", ctx.Err()
	}
	if token, due, _ := e.held(); due {
		e.renew(ctx, token != "")
	}
	token, _, err := e.held()
	return token, errors.Join(err, ctx.Err())
}

// held returns a token that has not expired, or else why there is none.
func (e *endpoint) held() (token string, due bool, err error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	now := time.Now()
	due = !now.Before(e.askAt)
	switch {
	case e.last != nil && (e.last.Expiry.IsZero() || now.Before(e.last.Expiry)):
		return e.last.AccessToken, due, nil
	case e.failure == nil:
		return "", due, errors.New("the token endpoint's token has expired")
	}
	return "", due, e.failure
}

func (e *endpoint) renew(ctx context.Context, covered bool) {
	timeout, pause := fetchTimeout, fetchPause
	if covered {
		timeout, pause = renewTimeout, renewPause
	}
	token, err := e.fetch(ctx, timeout)
	if ctx.Err() != nil {
		return // the connection was closed, which says nothing of the endpoint
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.failure = err; err == nil {
		e.last, pause = token, keepAtMost
	}
	if e.last != nil && time.Until(e.last.Expiry) > 0 {
		pause = min(pause, max(time.Until(e.last.Expiry)/2, fetchPause))
	}
	e.askAt = time.Now().Add(pause)
}

// errorCode is the form of OAuth's own codes. The rest of an answer is never quoted, as it may repeat the request.
var errorCode = regexp.MustCompile(`^(invalid|unauthorized|unsupported|access)_[a-z_]{1,20}$`)

func (e *endpoint) fetch(ctx context.Context, timeout time.Duration) (*oauth2.Token, error) {
	if err := checkURL(e.config.TokenURL); err != nil {
		return nil, kafka.Incurable(err)
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	// A redirect could take the secret elsewhere.
	client := &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	token, err := e.config.Token(context.WithValue(ctx, oauth2.HTTPClient, client))
	if err == nil {
		return token, nil
	}
	answer, answered := errors.AsType[*oauth2.RetrieveError](err)
	if !answered {
		if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
			return nil, kafka.Incurable(fmt.Errorf("the token endpoint's certificate is not trusted; SSL_CERT_FILE can name its authority: %w", err))
		}
		return nil, fmt.Errorf("no token came from the token endpoint: %w", err)
	}
	status := answer.Response.StatusCode
	err = fmt.Errorf("the token endpoint %s answered %d %s", e.config.TokenURL, status, http.StatusText(status))
	if status >= 500 || status == http.StatusTooManyRequests || status == http.StatusRequestTimeout {
		return nil, err
	}
	if errorCode.MatchString(answer.ErrorCode) {
		err = fmt.Errorf("%w (%s)", err, answer.ErrorCode)
	}
	return nil, kafka.Incurable(fmt.Errorf("%w to client %q; check the URL, the client's id and secret, and the scopes", err, e.config.ClientID))
}

// checkURL does not quote a URL that it refuses, which may hold a password.
func checkURL(text string) error {
	u, err := access.URL(text)
	if err != nil {
		return fmt.Errorf("the token endpoint must be a URL such as https://login.example.com/token: %w", err)
	} else if u.User != nil {
		return errors.New("the token endpoint's URL must have no user or password in it")
	}
	ip, _ := netip.ParseAddr(u.Hostname())
	if local := ip.IsLoopback() || u.Hostname() == "localhost"; u.Scheme != "https" && !local {
		return errors.New("the token endpoint's URL must begin with https, unless it is on loopback: it is sent the client's secret")
	}
	return nil
}

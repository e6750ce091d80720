package kafka

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"strings"

	"github.com/IBM/sarama"
)

// TokenFunc is a token provider that a closing connection can interrupt. Its errors are waited out unless they are Permanent.
type TokenFunc func(context.Context) (string, error)

// Token implements sarama.AccessTokenProvider.
func (f TokenFunc) Token() (*sarama.AccessToken, error) {
	token, err := f(context.Background())
	if err != nil {
		return nil, err
	}
	return &sarama.AccessToken{Token: token}, nil
}

// AdvisedTokens is a TokenFunc with its own advice for when a broker refuses a token.
type AdvisedTokens struct {
	TokenFunc
	Advice string
}

// tokens is one connection's token provider.
type tokens struct {
	life context.Context
	sarama.AccessTokenProvider
}

// tokenError keeps a token endpoint's trouble from being taken for the broker's.
type tokenError struct{ error }

func (e tokenError) Unwrap() error { return e.error }

func (t tokens) Token() (*sarama.AccessToken, error) {
	provider := t.AccessTokenProvider
	if advised, ok := provider.(AdvisedTokens); ok {
		provider = advised.TokenFunc
	}
	if get, ok := provider.(TokenFunc); ok {
		provider = TokenFunc(func(context.Context) (string, error) { return get(t.life) })
	}
	token, err := provider.Token()
	if err != nil {
		return nil, unsentError{tokenError{fmt.Errorf("get a token to log in with: %w", err)}}
	}
	return token, nil
}

// showsSecret reports whether a login sends its password or token unencrypted. SCRAM and Kerberos send only proofs.
func showsSecret(config *sarama.Config) bool {
	login := &config.Net.SASL
	return login.Enable && !config.Net.TLS.Enable && (login.Mechanism == sarama.SASLTypePlaintext || login.Mechanism == sarama.SASLTypeOAuth)
}

// checkPrivacy refuses a broker on another machine if the login shows its secret.
func (c *Client) checkPrivacy(addr string) error {
	if !c.loopbackOnly {
		return nil
	}
	if host, _, _ := net.SplitHostPort(addr); net.ParseIP(host).IsLoopback() || strings.EqualFold(host, "localhost") {
		return nil
	}
	return permanent(fmt.Errorf("broker %s is not on loopback, and SASL %s without TLS would show its secret to the network: "+
		"turn TLS on (--tls, or TLS in the Config), or if the network is encrypted by other means, "+
		"pass --sasl-without-tls (or give the login as the Config's Sarama, in place of its SASL)", addr, c.config.Net.SASL.Mechanism))
}

// explain names the cause of a call's failure, if that lies with TLS or the login.
//
// Until some broker has answered, such a failure means wrong settings, and is Permanent. After that it is
// waited out, as tokens and certificates get replaced; but a password is not, and neither is whom to trust.
func (c *Client) explain(ctx context.Context, addr string, err error) error {
	settings, admitted := &c.config.Net, c.admitted.Load()
	refused := func(format string, args ...any) error {
		// The cause is left out: a KError would be Permanent, and a broker's text may repeat what it was sent.
		why := fmt.Errorf(format, args...)
		if !admitted {
			why = permanent(why)
		}
		return unsentError{why}
	}
	switch mechanism := settings.SASL.Mechanism; {
	case is[tokenError](err):
		return err
	case is[*tls.CertificateVerificationError](err):
		return fmt.Errorf("its certificate is not trusted; check the authority (--tls-ca, or RootCAs) and the broker's name: %w", err)
	case errors.Is(err, sarama.ErrSASLAuthenticationFailed) && mechanism == sarama.SASLTypeOAuth:
		advised, _ := settings.SASL.TokenProvider.(AdvisedTokens)
		return refused("it refused the OAUTHBEARER token; %s", cmp.Or(advised.Advice, "check the token's expiry, issuer, audience and scope"))
	case errors.Is(err, sarama.ErrSASLAuthenticationFailed):
		return unsentError{permanent(fmt.Errorf("it refused the %s login of user %q; check the user name and the password", mechanism, settings.SASL.User))}
	case errors.Is(err, sarama.ErrUnsupportedSASLMechanism):
		return refused("this port does not offer SASL %s; it offers %s", mechanism, strings.Join(c.probeMechanisms(ctx, addr), ", "))
	case errors.Is(err, sarama.ErrIllegalSASLState) && admitted: // Kafka takes one re-authentication a second
		return refused("it refused to re-authenticate the connection")
	case errors.Is(err, sarama.ErrIllegalSASLState):
		return refused("this port takes no SASL login; leave the login out, or use the broker's SASL port")
	case isAlert(err) && is[unsentError](err):
		return refused("it refused the TLS connection (%v); it may need a client certificate that it trusts (--tls-cert, or Certificates)", err)
	case admitted || is[sarama.KError](err) || Permanent(err) || isUnreachable(err):
		return err
	}
	// A port that expects another protocol hangs up, just as a proxy does whose broker is down. Only asking tells them apart.
	switch {
	case settings.TLS.Enable && is[handshakeError](err) && c.probePlaintext(ctx, addr):
		return refused("this port does not speak TLS; turn TLS off, or use the broker's TLS port")
	case !settings.TLS.Enable && is[unsentError](err) && c.probeTLS(ctx, addr):
		return refused("this port expects TLS; turn it on (--tls, or TLS in the Config)")
	case !settings.SASL.Enable && !is[unsentError](err) && c.probeLogin(ctx, addr):
		if offered := c.probeMechanisms(ctx, addr); len(offered) > 0 {
			return refused("this port expects a SASL login (--sasl, or SASL in the Config); it offers %s", strings.Join(offered, ", "))
		}
	}
	return err
}

// isAlert reports whether the other end refused in TLS's own words, and not for trouble of its own.
func isAlert(err error) bool {
	op, ok := errors.AsType[*net.OpError](err)
	return ok && op.Op == "remote error" && op.Err.Error() != tls.AlertError(80).Error() // internal error
}

func isUnreachable(err error) bool {
	op, ok := errors.AsType[*net.OpError](err)
	return ok && op.Op == "dial"
}

package sasl

import (
	"context"
	"fmt"
	"regexp"
	"strings"
	"sync/atomic"

	"github.com/IBM/sarama"

	"github.com/levada-streams/levada/internal/files/access"
	"github.com/levada-streams/levada/internal/kafka"
)

// bearer is the form of a token, from RFC 6750.
var bearer = regexp.MustCompile(`^[A-Za-z0-9._~+/-]+=*$`)

// Token logs in with OAUTHBEARER. It calls get for each new connection and each re-authentication, from
// several goroutines. An error from get is logged and waited out, so it must not hold a secret.
func Token(get func(context.Context) (string, error)) Login {
	return func(c *sarama.Config) {
		s := &c.Net.SASL
		s.Enable, s.Mechanism, s.TokenProvider = true, sarama.SASLTypeOAuth, kafka.TokenFunc(get)
	}
}

// TokenFile logs in with OAUTHBEARER and the token in a file, which it reads again for each login.
// The file must be there at first. Later, a missing or empty one is waited for.
func TokenFile(path string) Login {
	var seen atomic.Bool
	return Token(func(context.Context) (string, error) {
		token, err := readToken(path)
		if err == nil {
			seen.Store(true)
		} else if !seen.Load() {
			err = kafka.Incurable(err)
		}
		return token, err
	})
}

func readToken(path string) (string, error) {
	text, err := access.Secret(path, access.MaxToken)
	if err != nil {
		return "", fmt.Errorf("the token file: %w", err)
	}
	token := strings.TrimSpace(text)
	if !bearer.MatchString(token) {
		return "", fmt.Errorf("%s must hold one bearer token, and nothing else", path)
	}
	return token, nil
}

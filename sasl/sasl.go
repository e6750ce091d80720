// Package sasl has the ways to log in to Kafka, for the SASL field of actors.Config:
//
//	config.TLS = &tls.Config{RootCAs: roots}
//	config.SASL = sasl.SCRAMSHA512("billing", os.Getenv("KAFKA_PASSWORD"))
//
// PLAIN and OAUTHBEARER send their secret as it is, so without TLS a broker that is not on loopback is refused.
// On a network that is encrypted by other means, give the Login as the Sarama field instead, which is not checked.
//
// No password, secret or token appears in a log or an error, or when a Login is printed.
package sasl

import (
	"fmt"

	"github.com/IBM/sarama"
	"github.com/xdg-go/scram"

	"github.com/levada-streams/levada/internal/kafka"
)

// A Login sets a Kafka client up to authenticate. It may be shared, and applied to a sarama client of your own.
type Login func(*sarama.Config)

// Plain logs in with PLAIN, which needs TLS unless the brokers are on loopback.
func Plain(user, password string) Login {
	return func(c *sarama.Config) {
		s := &c.Net.SASL
		s.Enable, s.Mechanism, s.User, s.Password = true, sarama.SASLTypePlaintext, user, password
	}
}

// SCRAMSHA256 logs in with SCRAM-SHA-256.
func SCRAMSHA256(user, password string) Login {
	return withSCRAM(sarama.SASLTypeSCRAMSHA256, scram.SHA256, user, password)
}

// SCRAMSHA512 logs in with SCRAM-SHA-512.
func SCRAMSHA512(user, password string) Login {
	return withSCRAM(sarama.SASLTypeSCRAMSHA512, scram.SHA512, user, password)
}

func withSCRAM(mechanism sarama.SASLMechanism, hash scram.HashGeneratorFcn, user, password string) Login {
	// Kafka hashes a password's bytes as they are, without SASLprep. One client serves all connections, as it keeps the derived keys.
	client, err := hash.NewClientUnprepped(user, password, "")
	return func(c *sarama.Config) {
		Plain(user, password)(c)
		c.Net.SASL.Mechanism = mechanism
		c.Net.SASL.SCRAMClientGeneratorFunc = func() sarama.SCRAMClient { return &conversation{client: client, err: err} }
	}
}

// conversation is one SCRAM exchange.
type conversation struct {
	*scram.ClientConversation
	client *scram.Client
	err    error // of making the client
}

func (c *conversation) Begin(_, _, _ string) error {
	if c.err == nil {
		c.ClientConversation = c.client.NewConversation()
	}
	return c.err
}

func (c *conversation) Step(challenge string) (string, error) {
	response, err := c.ClientConversation.Step(challenge)
	if err != nil {
		return "", kafka.Incurable(fmt.Errorf("the broker's side of the SCRAM exchange is wrong: %w", err))
	}
	return response, nil
}

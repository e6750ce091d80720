// Package registry connects the serdes of packages avro, protobuf and jsonschema to a schema registry that speaks
// Confluent's API.
//
// A job waits out a registry that is down or refuses it, and shows that as its reason for waiting: no record is
// skipped or made a dead letter for it. A record whose schema id the registry does not know is a record error.
//
// Under streamtest, serve a registry with franz-go's srfake. To encode or decode a topic's records outside a job,
// call the serde's OnTopic.
package registry

import (
	"crypto/tls"

	"github.com/levada-streams/levada/internal/schemaregistry"
)

// Config says where a registry is, and who asks.
type Config struct {
	// URL is as in https://registry.example.com:8081.
	URL string
	// User goes with Password or PasswordFile, for basic authentication. Files are read for each request.
	User, Password, PasswordFile string
	// Token or TokenFile gives a bearer token instead.
	Token, TokenFile string
	// TLS is for a private certificate authority or a client certificate. Nil trusts the system's authorities.
	TLS *tls.Config
}

// Client fetches each schema once. It is safe for concurrent use, and needs no closing.
type Client schemaregistry.Client

// New checks the configuration. The first request is made when a record needs it.
func New(c Config) (*Client, error) {
	client, err := schemaregistry.New(schemaregistry.Config(c))
	return (*Client)(client), err
}

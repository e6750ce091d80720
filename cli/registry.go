package cli

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"net"
	"os"

	"github.com/spf13/pflag"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/levada-streams/levada/internal/model/deadletter"
	"github.com/levada-streams/levada/internal/model/outage"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/plan"
	"github.com/levada-streams/levada/internal/schemaregistry"
)

// registryFlags are those of registryOptions.
var registryFlags = []string{
	"registry", "registry-user", "registry-password-file", "registry-token-file", "registry-ca", "registry-cert", "registry-key",
}

// registryOptions say how to reach a schema registry.
type registryOptions struct {
	config                    schemaregistry.Config
	caFile, certFile, keyFile string
}

func (o *registryOptions) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&o.config.URL, "registry", "", "the `URL` of the schema registry, for avro, protobuf and json_schema")
	flags.StringVar(&o.config.User, "registry-user", "", "the user's `NAME` at the registry")
	flags.StringVar(&o.config.PasswordFile, "registry-password-file", "", "the `PATH` of that user's password; or put the password in LEVADA_REGISTRY_PASSWORD")
	flags.StringVar(&o.config.TokenFile, "registry-token-file", "", "the `PATH` of a bearer token for the registry; or put the token in LEVADA_REGISTRY_TOKEN")
	flags.StringVar(&o.caFile, "registry-ca", "", "the `PATH` of the authority that signs the registry's certificate (default the system's)")
	flags.StringVar(&o.certFile, "registry-cert", "", "the `PATH` of a client certificate for the registry")
	flags.StringVar(&o.keyFile, "registry-key", "", "the `PATH` of that certificate's key")
}

// connect returns nil if no registry is named. Its requests end with ctx.
func (o *registryOptions) connect(ctx context.Context) (client *schemaregistry.Client, err error) {
	config := o.config
	if config.URL == "" {
		return nil, nil
	}
	config.Password, config.Token = os.Getenv("LEVADA_REGISTRY_PASSWORD"), os.Getenv("LEVADA_REGISTRY_TOKEN")
	if config.TLS, err = o.readTLS(); err != nil {
		return nil, err
	}
	if client, err = schemaregistry.New(config); err != nil {
		return nil, mistake{err}
	}
	client.StopWith(ctx)
	return client, nil
}

func (o *registryOptions) readTLS() (*tls.Config, error) {
	if o.caFile+o.certFile+o.keyFile == "" {
		return nil, nil
	}
	roots, err := readRoots("--registry-ca", o.caFile)
	if err != nil {
		return nil, err
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12, RootCAs: roots}
	if o.certFile+o.keyFile != "" {
		pair, err := tls.LoadX509KeyPair(o.certFile, o.keyFile)
		if err != nil {
			return nil, mistakef("--registry-cert and --registry-key must both name files in PEM: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

// applyTo gives a pipeline the registry that its formats need, and returns that. It returns nil if they need none, or p is nil.
func (o *registryOptions) applyTo(p *plan.Job) (*schemaregistry.Client, error) {
	if p == nil {
		return nil, nil
	}
	client, err := o.connect(context.Background()) // a node that is closing may still need a schema
	if err != nil {
		return nil, err
	}
	if needed := p.UseRegistry(nil); needed == nil {
		return nil, nil
	} else if client == nil {
		return nil, mistakef("%w: give --registry URL; the broker command with --registry-listen starts one for trying", needed)
	}
	return client, p.UseRegistry(client)
}

// show is showAny, but decodes with the registry what that has a schema for.
func (o *registryOptions) show(ctx context.Context, topic string) (showFunc, error) {
	client, err := o.connect(ctx)
	if client == nil {
		return showAny, err
	}
	warned := false
	decode := func(topic string, key bool, data []byte, plain json.RawMessage) (json.RawMessage, error) {
		if !schemaregistry.Framed(data) {
			return plain, nil
		}
		shown, err := plan.ShowRegistered(client, topic, key, data)
		if err == nil || outage.Is(err) {
			return shown, err
		}
		if !warned {
			say("what the registry cannot decode is printed as base64, the first because %v", err)
		}
		warned = true
		return plain, nil
	}
	return func(r *record.Record) (key, value json.RawMessage, err error) {
		from := topic
		if l, err := deadletter.Parse(r); err == nil {
			from = l.At.Topic // a dead letter has the ids of the topic that it was read from
		}
		if key, value, err = showAny(r); err == nil {
			key, err = decode(from, true, r.Key, key)
		}
		if err == nil {
			value, err = decode(from, false, r.Value, value)
		}
		return key, value, err
	}, nil
}

// serveRegistry starts a registry that keeps its schemas in memory.
func serveRegistry(address string) (stop func() error, err error) {
	if err := checkAddress(address); err != nil {
		return nil, mistakef("--registry-listen: %w", err)
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, err
	}
	say("schema registry at http://%s", listener.Addr())
	return serveOn(listener.(*net.TCPListener), nil, srfake.NewRegistry().Handler()), nil
}

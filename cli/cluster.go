package cli

import (
	"crypto/tls"
	"strings"

	"github.com/spf13/pflag"

	"github.com/levada-streams/levada/actors"
	"github.com/levada-streams/levada/cluster"
	"github.com/levada-streams/levada/internal/files/access"
)

var clusterFlags = []string{
	"gossip", "advertise", "seeds", "secret-file", "zone", "standbys", "gossip-tls-cert", "gossip-tls-key", "gossip-tls-ca",
}

// clusterOptions say how a node meets the others.
type clusterOptions struct {
	config     cluster.Config
	standbys   int
	secretFile string

	certFile, keyFile, caFile string
}

func (o *clusterOptions) addFlags(flags *pflag.FlagSet) {
	flags.IntVar(&o.standbys, "standbys", 0, "keep `N` more copies of each task's state, on other nodes")
	flags.StringVar(&o.config.Bind, "gossip", "", "the `HOST:PORT` to listen on for other nodes, TCP and UDP (default a free port of 127.0.0.1)")
	flags.StringVar(&o.config.Advertise, "advertise", "", "the `HOST[:PORT]` at which other nodes reach this one (default that of --gossip)")
	flags.Var((*addresses)(&o.config.Seeds), "seeds", "other nodes; optional, as they also find each other through Kafka")
	flags.StringVar(&o.secretFile, "secret-file", "", "the `PATH` of the secret that all nodes share, of 16 to 4,096 bytes; required off loopback")
	flags.StringVar(&o.config.Zone, "zone", "", "the `NAME` of this node's rack or zone; standbys go to others")
	flags.StringVar(&o.certFile, "gossip-tls-cert", "", "the `PATH` of this node's certificate, for TLS between nodes")
	flags.StringVar(&o.keyFile, "gossip-tls-key", "", "the `PATH` of that certificate's key")
	flags.StringVar(&o.caFile, "gossip-tls-ca", "", "the `PATH` of the authority that signs the nodes' certificates")
}

// applyTo reads the files that the flags name.
func (o *clusterOptions) applyTo(c *actors.Config) (err error) {
	c.Cluster, c.Standbys = o.config, o.standbys
	if c.Cluster.Secret, err = readSecret("--secret-file", o.secretFile); err != nil {
		return err
	}
	if c.Cluster.TLS, err = o.readTLS(); err != nil {
		return err
	}
	if err := c.Cluster.Validate(); err != nil {
		return mistakef("%w; see --gossip, --advertise and --secret-file in the help of run", err)
	}
	return nil
}

func (o *clusterOptions) readTLS() (*tls.Config, error) {
	switch {
	case o.certFile+o.keyFile+o.caFile == "":
		return nil, nil
	case o.certFile == "" || o.keyFile == "" || o.caFile == "":
		return nil, mistakef("TLS between nodes needs all of --gossip-tls-cert, --gossip-tls-key and --gossip-tls-ca")
	}
	certificate, err := tls.LoadX509KeyPair(o.certFile, o.keyFile)
	if err != nil {
		return nil, mistakef("--gossip-tls-cert and --gossip-tls-key: %w", err)
	}
	roots, err := readRoots("--gossip-tls-ca", o.caFile)
	if err != nil {
		return nil, err
	}
	return &tls.Config{Certificates: []tls.Certificate{certificate}, RootCAs: roots, MinVersion: tls.VersionTLS13}, nil
}

const minSecret, maxSecret = 16, 4096

// readSecret returns what a file holds, without the white space around it, or "" for no path.
func readSecret(flag, path string) (string, error) {
	if path == "" {
		return "", nil
	}
	text, err := access.Secret(path, maxSecret)
	if err != nil {
		return "", mistakef("%s: %w", flag, err)
	}
	secret := strings.TrimSpace(text)
	if len(secret) < minSecret {
		return "", mistakef("%s: %s must hold %d to %d bytes; make one with: openssl rand -hex 32", flag, path, minSecret, maxSecret)
	}
	return secret, nil
}

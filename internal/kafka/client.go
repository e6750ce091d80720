// Package kafka is a node's one way to Kafka: shared connections, metadata, fetching,
// producing and topic administration, on sarama's Broker calls.
//
// Every call that takes a context waits out outages and retriable errors until the context
// ends, and follows leaders, coordinators and the controller as they move. It fails only
// with the context's error, ErrOutOfRange, ErrTopicGone, or an error that is Permanent.
// A Writer can also lose its identity, and a Once request its answer.
package kafka

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/IBM/sarama"
)

// brokerTimeout is how long a broker may work on a request. Reads wait longer, to hear it give up.
const brokerTimeout = 10 * time.Second

// Config says how to reach a cluster.
type Config struct {
	Brokers  []string // host:port of one or more brokers
	ClientID string
	Logger   *slog.Logger         // nil means slog.Default
	TLS      *tls.Config          // nil means plaintext
	SASL     func(*sarama.Config) // sets the login up; nil means none
	// Impatient makes calls fail, with an error that is Permanent, rather than wait out an outage however long.
	Impatient bool
	// Replication is how many replicas a created topic gets. Zero means the brokers' default, or up to 3 if that is 1.
	Replication int16
	// Compression names the codec for writes. Empty means none.
	Compression string
	// Sarama may change the configuration. Net, Producer.Compression,
	// Producer.CompressionLevel and Producer.MaxMessageBytes are honoured.
	Sarama func(*sarama.Config)
}

// Client is safe for concurrent use.
type Client struct {
	config *sarama.Config
	life   context.Context // ends with Close
	end    context.CancelFunc

	replication    int16
	loopbackOnly   bool         // the login would show a secret to the network
	throttledUntil atomic.Int64 // for writes, in nanoseconds since 1970
	nextCommit     atomic.Int64
	admitted       atomic.Bool // some broker has answered, so TLS and the login are set up rightly

	pools   pools
	routes  routes
	trouble trouble
	fetcher *fetcher

	encoders encoders

	appendersMu sync.Mutex
	appenders   []*Writer // idle
}

// New checks the configuration. It connects to nothing until the first call.
func New(c Config) (*Client, error) {
	config, err := c.sarama()
	if err != nil {
		return nil, permanent(fmt.Errorf("kafka configuration: %w", err))
	}
	client := &Client{config: config, replication: cmp.Or(c.Replication, -1), loopbackOnly: c.SASL != nil && showsSecret(config)}
	for _, addr := range c.Brokers {
		if err := client.checkPrivacy(addr); err != nil {
			return nil, err
		}
	}
	if c.Impatient {
		client.trouble.patience = client.patience
	}
	client.life, client.end = context.WithCancel(context.Background())
	client.trouble.log = cmp.Or(c.Logger, slog.Default())
	client.encoders.spare.New = func() any {
		return &encoder{deflater: deflater{codec: config.Producer.Compression, level: config.Producer.CompressionLevel}}
	}
	client.routes.init(slices.Clone(c.Brokers))
	client.fetcher = startFetcher(client)
	return client, nil
}

func (c Config) sarama() (*sarama.Config, error) {
	if len(c.Brokers) == 0 {
		return nil, errors.New("no brokers: give at least one as host:port")
	}
	for _, addr := range c.Brokers {
		if _, port, err := net.SplitHostPort(addr); err != nil || port == "" {
			return nil, fmt.Errorf("broker address %q is not host:port", addr)
		}
	}
	config := sarama.NewConfig()
	config.ClientID = cmp.Or(c.ClientID, "levada")
	config.Version = sarama.MaxVersion // each connection lowers it to what its broker speaks
	config.Net.DialTimeout = 5 * time.Second
	config.Net.ReadTimeout = 2 * brokerTimeout
	config.Net.WriteTimeout = 2 * brokerTimeout
	config.MetricRegistry = noMetrics{config.MetricRegistry}
	config.Net.TLS.Enable, config.Net.TLS.Config = c.TLS != nil, c.TLS
	if config.Producer.Compression.UnmarshalText([]byte(cmp.Or(c.Compression, "none"))) != nil {
		return nil, fmt.Errorf("%q is no compression: use none, lz4, snappy, zstd or gzip", c.Compression)
	}
	if c.SASL != nil {
		c.SASL(config)
	}
	if c.Sarama != nil {
		c.Sarama(config)
	}
	if !config.Version.IsAtLeast(sarama.V2_8_0_0) {
		return nil, fmt.Errorf("version %s has no topic ids: use 2.8 or later", config.Version)
	}
	return config, config.Validate()
}

// Close ends every call and feed, and waits for the client's goroutines and connections.
func (c *Client) Close() {
	c.end()
	c.fetcher.running.Wait()
	c.pools.close()
}

// Compresses reports whether the client compresses what it writes.
func (c *Client) Compresses() bool { return c.config.Producer.Compression != sarama.CompressionNone }

// Trouble says why Kafka cannot be reached now, or is empty if nothing is known to be wrong.
func (c *Client) Trouble() string { return c.trouble.reason() }

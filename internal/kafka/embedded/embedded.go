// Package embedded runs kfake as a throwaway Kafka cluster. It is devbroker,
// with the outages that the project's own tests need and users are not promised.
package embedded

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"
	"sync"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const maxBrokers = 100

// settings keep every record. kfake's cleaner ignores open transactions, so it
// could drop a committed value for one that is later aborted: it never runs.
var settings = map[string]string{
	"log.retention.ms":       "-1",
	"log.cleaner.backoff.ms": "3153600000000", // a century
}

// A Cluster is a set of brokers that share one log. It is safe for concurrent use.
type Cluster struct {
	dir   string
	ports []*port

	mu   sync.Mutex
	fake *kfake.Cluster // nil once closed
}

// Start runs that many brokers from the given address up; see devbroker.Options.
func Start(listen string, brokers int) (_ *Cluster, err error) {
	if brokers < 0 || brokers > maxBrokers {
		return nil, fmt.Errorf("cannot run %d brokers: choose from 1 to %d", brokers, maxBrokers)
	}
	host, portText, err := net.SplitHostPort(cmp.Or(listen, ":0"))
	first, errPort := strconv.ParseUint(portText, 10, 16)
	if err != nil || errPort != nil {
		return nil, fmt.Errorf("cannot listen on %q: give a host and port, such as 127.0.0.1:9092", listen)
	}

	c := new(Cluster)
	defer func() {
		if err != nil {
			err = errors.Join(err, c.Close())
		}
	}()
	var numbers []int
	for i := range max(brokers, 1) {
		number := 0
		if first != 0 {
			number = int(first) + i
		}
		p, err := openPort(cmp.Or(host, "127.0.0.1"), number)
		if err != nil {
			return nil, err
		}
		c.ports, numbers = append(c.ports, p), append(numbers, p.number)
	}
	// Always a new folder: kfake would take a killed run's open transactions for committed.
	if c.dir, err = os.MkdirTemp("", "levada-devbroker-"); err != nil {
		return nil, fmt.Errorf("making a folder to spool records to: %w", err)
	}
	c.fake, err = kfake.NewCluster(kfake.Ports(numbers...), kfake.ListenFn(c.listener),
		kfake.DataDir(c.dir), kfake.BrokerConfigs(settings), kfake.DefaultNumPartitions(1))
	if err != nil {
		return nil, fmt.Errorf("starting in %s: %w", c.dir, err)
	}
	c.fake.ControlKey(kmsg.Fetch.Int16(), shareFetchLimit)
	c.fake.ControlKey(kmsg.OffsetFetch.Int16(), readSettledOffsets)
	return c, nil
}

// listener answers kfake's request to listen with the port that is already open.
func (c *Cluster) listener(_, address string) (net.Listener, error) {
	for _, p := range c.ports {
		if _, number, _ := net.SplitHostPort(address); number == strconv.Itoa(p.number) {
			return p.lease(), nil
		}
	}
	return nil, fmt.Errorf("no broker has the address %s", address)
}

// Addrs returns the host and port of each broker, running or not.
func (c *Cluster) Addrs() []string {
	addrs := make([]string, len(c.ports))
	for i, p := range c.ports {
		addrs[i] = p.addr.String()
	}
	return addrs
}

// Stop drops broker i's connections and turns new ones away. The data stays.
// The others take over its partitions and coordinators, unless it is the last:
// that is kfake's controller, which cannot be replaced, so they wait for it.
func (c *Cluster) Stop(i int) error { return c.setUp(i, false) }

// Start brings broker i back at its old address.
func (c *Cluster) Start(i int) error { return c.setUp(i, true) }

func (c *Cluster) setUp(i int, up bool) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.fake == nil {
		return errors.New("the cluster is closed")
	}
	if changed := c.ports[i].setUp(up); !changed || i == len(c.ports)-1 {
		return nil
	}
	if !up {
		return c.fake.RemoveNode(int32(i))
	}
	_, _, err := c.fake.AddNode(int32(i), c.ports[i].number)
	return err
}

// Close ends the cluster and deletes its records. It may be called again.
func (c *Cluster) Close() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, p := range c.ports {
		p.close()
	}
	if c.fake != nil {
		c.fake.Close()
		c.fake = nil
	}
	return os.RemoveAll(c.dir)
}

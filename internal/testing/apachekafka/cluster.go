package apachekafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"time"
)

// Options describes a cluster. The zero value is one broker that starts quickly.
type Options struct {
	Version    string            // a release with KRaft and transactions; empty means the package's Version
	Brokers    int               // 1 or 3; zero means 1
	Properties map[string]string // broker settings, which override this package's
	JVM        []string          // flags in place of those for a quick start
	// Advertise is given each broker's own address in turn, and returns the one by which clients and
	// other brokers are to reach it, such as a relay's.
	Advertise func(bound string) string

	listeners string   // further ones, each after a comma
	format    []string // further arguments for the storage tool
}

// A Cluster is a set of KRaft nodes on loopback, each both broker and
// controller. Three replicate everything, and carry on without any one of them.
// Its methods are safe for concurrent use, and number the brokers from 0.
type Cluster struct {
	dir  string
	java []string // the arguments before the class name

	mu    sync.Mutex
	nodes []*node
}

type node struct {
	id          int
	addr, bound string // as advertised, and as listened on
	controller  string
	dir         string
	process     *Process // nil while stopped
}

func (n *node) config() string { return filepath.Join(n.dir, "server.properties") }
func (n *node) data() string   { return filepath.Join(n.dir, "data") }
func (n *node) log() string    { return filepath.Join(n.dir, "server.log") }

// Start returns a cluster whose coordinators are ready. The caller must Close it.
func Start(ctx context.Context, o Options) (*Cluster, error) {
	if o.Brokers != 0 && o.Brokers != 1 && o.Brokers != 3 {
		return nil, fmt.Errorf("starting Apache Kafka: run 1 or 3 brokers, not %d", o.Brokers)
	}
	classPath, err := classPathOf(ctx, cmp.Or(o.Version, Version))
	if err != nil {
		return nil, err
	}
	if o.JVM == nil {
		o.JVM = quickJVM
	}
	c := &Cluster{java: slices.Concat(o.JVM, []string{quietLog, "-cp", classPath})}
	if err := c.boot(ctx, classPath, o); err != nil {
		return nil, errors.Join(fmt.Errorf("starting Apache Kafka: %w", err), c.Close())
	}
	return c, nil
}

func (c *Cluster) boot(ctx context.Context, classPath string, o Options) (err error) {
	if c.dir, err = os.MkdirTemp("", "levada-kafka-"); err != nil {
		return err
	}
	count := max(o.Brokers, 1)
	addrs, err := FreeAddrs(2 * count)
	if err != nil {
		return err
	}
	for i := range count {
		n := &node{id: i, addr: addrs[i], bound: addrs[i], controller: addrs[count+i], dir: filepath.Join(c.dir, fmt.Sprint(i))}
		if o.Advertise != nil {
			n.addr = o.Advertise(n.bound)
		}
		c.nodes = append(c.nodes, n)
	}
	var formatting sync.WaitGroup
	errs, id := make([]error, count), newClusterID()
	for i, n := range c.nodes {
		formatting.Go(func() { errs[i] = n.format(ctx, classPath, id, properties(n, c.nodes, o), o.format) })
	}
	formatting.Wait()
	if err := errors.Join(errs...); err != nil {
		return err
	}
	for _, n := range c.nodes {
		if err := c.launch(n); err != nil {
			return err
		}
	}
	return c.awaitReady(ctx)
}

func (n *node) format(ctx context.Context, classPath, clusterID string, properties []byte, extra []string) error {
	if err := os.Mkdir(n.dir, 0o750); err != nil {
		return err
	}
	if err := os.WriteFile(n.config(), properties, 0o600); err != nil {
		return err
	}
	_, err := tool(ctx, classPath, "kafka.tools.StorageTool", append([]string{"format", "--cluster-id=" + clusterID, "--config", n.config()}, extra...))
	return err
}

func (c *Cluster) launch(n *node) error {
	log, err := os.OpenFile(n.log(), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := exec.Command("java", slices.Concat(c.java, []string{"kafka.Kafka", n.config()})...)
	cmd.Stdout, cmd.Stderr = log, log
	n.process, err = Spawn(cmd)
	return err
}

// Addrs returns the host and port of each broker, running or not.
func (c *Cluster) Addrs() []string {
	addrs := make([]string, len(c.nodes))
	for i, n := range c.nodes {
		addrs[i] = n.addr
	}
	return addrs
}

// PID returns broker i's process id, or 0 while it is stopped.
func (c *Cluster) PID(i int) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	if p := c.nodes[i].process; p != nil {
		return p.PID()
	}
	return 0
}

// Stop shuts broker i down in good order, and keeps its data. Without a quorum
// to hand its partitions to, the broker would wait for minutes, so it is killed.
func (c *Cluster) Stop(i int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if p := c.nodes[i].process; p != nil && c.hasQuorum() {
		p.Stop(30 * time.Second)
	}
	c.nodes[i].kill()
}

// Kill ends broker i as kill -9 does, and keeps its data.
func (c *Cluster) Kill(i int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.nodes[i].kill()
}

// Wipe kills broker i and deletes all its partitions. Its controller's log stays, as if on
// another disk, because a voter that forgets what it promised is outside Raft's guarantee.
func (c *Cluster) Wipe(i int) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	n := c.nodes[i]
	n.kill()
	entries, err := os.ReadDir(n.data())
	for _, e := range entries {
		if !slices.Contains([]string{"meta.properties", "bootstrap.checkpoint", "__cluster_metadata-0"}, e.Name()) {
			err = errors.Join(err, os.RemoveAll(filepath.Join(n.data(), e.Name())))
		}
	}
	return err
}

func (n *node) kill() {
	if n.process != nil {
		n.process.Kill()
		n.process = nil
	}
}

// Start brings broker i back at its old address. It waits until the running
// brokers serve, unless they are still too few for a quorum.
func (c *Cluster) Start(ctx context.Context, i int) (err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.nodes[i].process == nil {
		err = c.launch(c.nodes[i])
	}
	if err == nil && c.hasQuorum() {
		err = c.awaitReady(ctx)
	}
	if err != nil {
		return fmt.Errorf("starting Apache Kafka's broker %d again: %w", i, err)
	}
	return nil
}

func (c *Cluster) running() []*node {
	return slices.DeleteFunc(slices.Clone(c.nodes), func(n *node) bool { return n.process == nil })
}

func (c *Cluster) hasQuorum() bool { return 2*len(c.running()) > len(c.nodes) }

// Close kills the brokers and deletes their data. It may be called again.
func (c *Cluster) Close() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, n := range c.nodes {
		n.kill()
	}
	return os.RemoveAll(c.dir)
}

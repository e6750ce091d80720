package cluster

import (
	"encoding/hex"
	"fmt"
	"log"
	"log/slog"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/memberlist"

	"github.com/levada-streams/levada/internal/model/membership"
)

const (
	probeEvery    = 200 * time.Millisecond
	streamTimeout = 5 * time.Second
	leaveTimeout  = 300 * time.Millisecond
)

// presence is who a node is on the network, and what it does with what arrives. Its functions must not block,
// and none is called once close has returned.
type presence struct {
	// cluster is the id of the control topic, and node a name that no earlier run has had.
	app, cluster, node string
	logger             *slog.Logger
	handler            http.Handler
	// gossiped gets the sorted names of the other nodes that are alive, when they change.
	gossiped func(alive []string)
	reported func(node string, copies membership.Copies)
}

// network is a node's gossip and calls. Its methods may be called from any goroutine.
type network struct {
	presence
	port    *port
	calls   *calls
	gossip  *memberlist.Memberlist
	alive   *living
	seeking *seeking
	inbox   *reportsIn
	outbox  *reportsOut
	log     *gossipLog

	running sync.WaitGroup
	closing sync.Once
}

func listen(c Config, p presence) (*network, error) {
	if err := c.Validate(); err != nil {
		return nil, err
	}
	if p.logger == nil {
		p.logger = slog.Default()
	}
	t, err := newTrust(c, p.app, p.cluster)
	if err != nil {
		return nil, fmt.Errorf("cluster: %w", err)
	}
	n := &network{presence: p, alive: newLiving(p.node), log: &gossipLog{logger: p.logger}}
	if n.port, err = openPort(c, t, p.logger); err != nil {
		return nil, fmt.Errorf("cluster: %w", err)
	}
	n.inbox = &reportsIn{logger: p.logger, deliver: p.reported, latest: map[string]receipt{}}
	if n.gossip, err = memberlist.Create(n.gossipConfig(t)); err != nil {
		_ = n.port.Shutdown()
		return nil, fmt.Errorf("cluster: starting gossip: %w", err)
	}
	n.calls = serveCalls(n.port, p.handler)
	n.outbox = &reportsOut{network: n, waiting: map[string][]byte{}}
	n.seeking = &seeking{network: n, seeds: slices.Clone(c.Seeds), changed: make(chan struct{}, 1)}
	n.running.Go(n.seeking.run)
	n.running.Go(func() { n.alive.announce(n.port.life, p.gossiped) })
	return n, nil
}

func (n *network) gossipConfig(t *trust) *memberlist.Config {
	c := memberlist.DefaultLANConfig()
	c.Name, c.Transport, c.Logger = n.node, n.port, log.New(n.log, "", 0)
	c.Events, c.Delegate = n.alive, n.inbox
	c.Label, c.SecretKey = hex.EncodeToString(slices.Concat(t.app[:], t.cluster[:])), t.gossipKey
	// A node is dead three probes after it is first missed. That is hasty, but no task moves while its heartbeat goes on.
	c.ProbeInterval, c.ProbeTimeout = probeEvery, probeEvery/2
	c.SuspicionMult, c.SuspicionMaxTimeoutMult, c.AwarenessMaxMultiplier = 3, 1, 2
	c.GossipInterval, c.RetransmitMult = probeEvery/2, 3
	// The full exchange mends what lost packets leave, such as a node that only some of its peers take for dead.
	c.PushPullInterval, c.TCPTimeout = 10*time.Second, streamTimeout
	c.EnableCompression = false
	return c
}

// address returns the host:port at which other nodes reach this one.
func (n *network) address() string { return n.port.advertised.String() }

// seal returns a fingerprint of the secret, or "" if there is none.
func (n *network) seal() string { return n.port.trust.seal }

// meet replaces the addresses at which gossip looks for nodes that it does not know. It never waits.
func (n *network) meet(addresses []string) { n.seeking.replace(addresses) }

// tell sends copies to those of the nodes that are alive, in place of what they have yet to get. It never waits.
func (n *network) tell(to []string, copies membership.Copies) { n.outbox.post(to, copies) }

// call sends a request to the handler of the node at an address. The caller closes the response's body.
func (n *network) call(address string, r *http.Request) (*http.Response, error) {
	return n.calls.call(address, r)
}

// close tells the other nodes that this one has left, cancels the calls in progress and waits for their handlers.
// Memberlist cannot be waited for: a probe that it has begun runs out by itself, with no socket and no effect.
func (n *network) close() {
	n.closing.Do(func() {
		n.outbox.close()
		// If the word does not get out in time, the others notice by their probes.
		_ = n.gossip.Leave(leaveTimeout)
		_ = n.gossip.Shutdown()
		n.calls.close()
		n.running.Wait()
		n.inbox.close()
		n.log.close()
	})
}

package cluster

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/levada-streams/levada/internal/kafka/control"
	"github.com/levada-streams/levada/internal/model/membership"
)

// Member is a node's part in its cluster: it performs a Coordinator's work on the control topic and on gossip.
// Its methods may be called from any goroutine.
//
// It is for Levada's own use, and may change.
type Member struct {
	node        string
	logger      *slog.Logger
	started     time.Time
	coordinator *Coordinator
	log         *control.Log
	records     *control.Membership
	network     *network

	mu     sync.Mutex
	inbox  []membership.Event
	mailed chan struct{}

	view    atomic.Pointer[membership.View]
	changed func()

	stop    context.CancelFunc
	written chan error
	ended   chan struct{}
	err     error // why it ended
}

// Join opens the node's port and starts its heartbeat. The caller holds the lock of the state folder.
//
// It is for Levada's own use, and may change.
func Join(c Config, log *control.Log, j membership.Joining) (*Member, error) {
	folder, node, err := identify(j.Dir)
	if err != nil {
		return nil, err
	}
	m := &Member{
		node: node, logger: j.Logger, started: time.Now(), log: log, records: log.Membership(), changed: j.Changed,
		mailed: make(chan struct{}, 1), written: make(chan error, 1), ended: make(chan struct{}),
	}
	m.view.Store(&membership.View{})
	m.network, err = listen(c, presence{
		app: j.App, cluster: log.ID(), node: node, logger: j.Logger, handler: j.Handler,
		gossiped: func(alive []string) { m.Send(membership.Gossiped{Alive: alive}) },
		reported: func(node string, copies membership.Copies) { m.Send(membership.Reported{Node: node, Copies: copies}) },
	})
	if err != nil {
		return nil, err
	}
	m.logger.Info("listening for other nodes", "node", node, "address", m.network.address())
	m.coordinator = NewCoordinator(membership.Beat{
		Node: node, Folder: folder, Since: m.records.Since, Gossip: m.network.address(), Zone: c.Zone,
		Seal: m.network.seal(), Mode: j.Mode,
	}, j.Standbys)
	var life context.Context
	life, m.stop = context.WithCancel(context.Background())
	go m.run(life)
	return m, nil
}

// Node returns the name of this run of the node.
func (m *Member) Node() string { return m.node }

// View returns what the node knows of its cluster.
func (m *Member) View() *membership.View { return m.view.Load() }

// Now reads the clock that leases go by.
func (m *Member) Now() int64 { return time.Since(m.started).Milliseconds() }

// Send tells the coordinator something. It never waits.
func (m *Member) Send(e membership.Event) {
	m.mu.Lock()
	m.inbox = append(m.inbox, e)
	m.mu.Unlock()
	nudge(m.mailed)
}

// Call sends a request to the handler of the node at an address, and returns its response.
func (m *Member) Call(address string, request *http.Request) (*http.Response, error) {
	return m.network.call(address, request)
}

// Stream is Call with no limit on the response's size or time. The request's context must end it if it stalls,
// and the handler must move its own write deadline.
func (m *Member) Stream(address string, request *http.Request) (*http.Response, error) {
	return m.network.calls.stream(address, request)
}

// Ended is closed once the node is no member any more. Quit then says why.
func (m *Member) Ended() <-chan struct{} { return m.ended }

// Quit releases the node's tasks, which have stopped, and closes its port. If Kafka does not answer before ctx ends,
// the others notice by its silence. It returns the error that ended the membership earlier, if one did.
func (m *Member) Quit(ctx context.Context) error {
	m.Send(membership.Quit{})
	select {
	case <-m.ended:
	case <-ctx.Done():
	}
	m.stop()
	<-m.ended
	m.network.close()
	if errors.Is(m.err, context.Canceled) {
		return nil
	}
	return m.err
}

func (m *Member) run(life context.Context) {
	var writer sync.WaitGroup
	defer func() {
		m.view.Store(&membership.View{Version: m.View().Version + 1})
		m.stop()
		writer.Wait()
		close(m.ended)
		m.changed()
	}()
	timer := time.NewTimer(0)
	defer timer.Stop()
	for events := []membership.Event(nil); m.err == nil; {
		// Records come first: a write counts as back only once all that lies before it has been read.
		records, more, err := m.records.Read()
		if m.err = err; err != nil {
			return
		}
		for _, e := range append([]membership.Event{membership.Read{Records: records}}, events...) {
			work := m.coordinator.Step(m.Now(), e)
			m.publish()
			for _, w := range work {
				switch w := w.(type) {
				case membership.Write:
					writer.Go(func() { m.written <- m.records.Write(life, w.Records) })
				case membership.Tell:
					m.network.tell(w.To, w.Copies)
				case membership.Note:
					for _, e := range w.Events {
						m.log.Note(e)
					}
				case membership.Done:
					m.err = w.Err
					return
				}
			}
		}
		timer.Reset(time.Duration(min(m.coordinator.Deadline()-m.Now(), beatEvery)) * time.Millisecond)
		events, m.err = m.await(life, more, timer.C)
	}
}

func (m *Member) await(life context.Context, more <-chan struct{}, due <-chan time.Time) ([]membership.Event, error) {
	select {
	case <-more:
	case <-due:
	case err := <-m.written:
		return []membership.Event{membership.Written{}}, err
	case <-m.mailed:
		m.mu.Lock()
		defer m.mu.Unlock()
		events := m.inbox
		m.inbox = nil
		return events, nil
	case <-life.Done():
	}
	return nil, life.Err()
}

// publish makes the coordinator's view the node's, and says so if anything may be waiting for that.
func (m *Member) publish() {
	was, is := m.View(), m.coordinator.View()
	if is.Version == was.Version && is.Lease == was.Lease {
		return
	}
	m.view.Store(&is)
	if is.Version != was.Version {
		m.greet(was.Peers, is.Peers)
	}
	if is.Version != was.Version || was.Lease <= m.Now() {
		m.changed()
	}
}

// greet logs who has come and gone, and has gossip look for the nodes that it does not know.
func (m *Member) greet(were, are []membership.Peer) {
	among := func(peers []membership.Peer, node string) bool {
		return slices.ContainsFunc(peers, func(p membership.Peer) bool { return p.Node == node && p.Fresh })
	}
	var unknown []string
	for _, p := range are {
		if p.Fresh && !p.Gossiping {
			unknown = append(unknown, p.Gossip)
		}
		if p.Fresh && p.Node != m.node && !among(were, p.Node) {
			m.logger.Info("a node is in the cluster", "node", p.Node, "address", p.Gossip)
		}
	}
	for _, p := range were {
		if p.Fresh && !among(are, p.Node) {
			m.logger.Info("a node is out of the cluster", "node", p.Node)
		}
	}
	m.network.meet(unknown)
}

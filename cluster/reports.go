package cluster

import (
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"sync"
	"time"

	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/model/membership"
)

const (
	reportVersion = 1
	// maxReport holds 10,000 tasks, even if each is of another stage with the longest of names.
	maxReport   = 4 << 20
	resendAfter = 200 * time.Millisecond
	// receiptLife is far longer than a report can be on its way.
	receiptLife = 12 * streamTimeout
)

// report is what a node says of its copies. On the wire it is a byte for the version, and then JSON.
type report struct {
	Node string `json:"node"`
	// Number orders a node's reports, which travel on separate connections.
	Number uint64                                    `json:"number"`
	Stages map[string]map[int32]membership.Staleness `json:"stages"`
}

func encodeReport(node string, number uint64, copies membership.Copies) ([]byte, error) {
	r := report{node, number, map[string]map[int32]membership.Staleness{}}
	for task, staleness := range copies {
		if r.Stages[task.Stage] == nil {
			r.Stages[task.Stage] = map[int32]membership.Staleness{}
		}
		r.Stages[task.Stage][task.Partition] = staleness
	}
	body, err := json.Marshal(r)
	if len(body) >= maxReport {
		return nil, fmt.Errorf("a report on %d tasks is over the limit of %d MiB", len(copies), maxReport>>20)
	}
	return append([]byte{reportVersion}, body...), err
}

func decodeReport(message []byte) (node string, number uint64, copies membership.Copies, err error) {
	if len(message) == 0 || len(message) > maxReport {
		return "", 0, nil, fmt.Errorf("it has %d bytes, and must have from 1 to %d", len(message), maxReport)
	}
	if message[0] != reportVersion {
		return "", 0, nil, otherFormat("report", message[0], reportVersion)
	}
	var r report
	if err := json.Unmarshal(message[1:], &r); err != nil {
		return "", 0, nil, err
	}
	if r.Node == "" {
		return "", 0, nil, errors.New("it names no node")
	}
	copies = membership.Copies{}
	for name, partitions := range r.Stages {
		for partition, staleness := range partitions {
			copies[graph.TaskID{Stage: name, Partition: partition}] = min(staleness, membership.OnDisk)
		}
	}
	return r.Node, r.Number, copies, nil
}

// reportsOut sends reports, with a goroutine for each node that is owed one, so that a node which hangs delays no other.
type reportsOut struct {
	network *network

	mu     sync.Mutex
	number uint64
	// waiting has a key for each such goroutine. Its value is nil while the latest report is being sent.
	waiting        map[string][]byte
	closed, warned bool
}

func (o *reportsOut) post(to []string, copies membership.Copies) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.closed {
		return
	}
	o.number++
	message, err := encodeReport(o.network.node, o.number, copies)
	if err != nil {
		if !o.warned {
			o.network.logger.Warn("cannot tell other nodes of this one's copies", "reason", err)
		}
		o.warned = true
		return
	}
	for _, node := range to {
		if _, sending := o.waiting[node]; !sending {
			o.network.running.Go(func() { o.send(node) })
		}
		o.waiting[node] = message
	}
}

func (o *reportsOut) send(node string) {
	for message := o.next(node, nil); message != nil; message = o.next(node, message) {
		to, alive := o.network.alive.find(node)
		if !alive || o.network.gossip.SendReliable(&to, message) == nil || !pause(o.network.port.life, resendAfter) {
			message = nil
		}
	}
}

// next returns the report to send: a new one, or else the one that failed. After nil, the goroutine must end.
func (o *reportsOut) next(node string, failed []byte) []byte {
	o.mu.Lock()
	defer o.mu.Unlock()
	message := o.waiting[node]
	if message == nil {
		message = failed
	}
	if o.waiting[node] = nil; message == nil {
		delete(o.waiting, node)
	}
	return message
}

func (o *reportsOut) close() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.closed = true
}

// reportsIn receives reports. It is memberlist's Delegate.
type reportsIn struct {
	logger  *slog.Logger
	deliver func(node string, copies membership.Copies)

	mu             sync.Mutex
	latest         map[string]receipt
	closed, warned bool
}

type receipt struct {
	number uint64
	at     time.Time
}

func (in *reportsIn) NotifyMsg(message []byte) {
	node, number, copies, err := decodeReport(message)
	in.mu.Lock()
	defer in.mu.Unlock()
	switch {
	case in.closed:
	case err != nil && !in.warned:
		in.warned = true
		in.logger.Warn("refused a node's report of its copies", "reason", err)
	case err != nil:
		in.logger.Debug("refused a node's report of its copies", "reason", err)
	case number > in.latest[node].number:
		maps.DeleteFunc(in.latest, func(_ string, r receipt) bool { return time.Since(r.at) > receiptLife })
		in.latest[node] = receipt{number, time.Now()}
		in.deliver(node, copies)
	}
}

func (in *reportsIn) close() {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.closed = true
}

// Nodes have no metadata, broadcasts or shared state.

func (*reportsIn) NodeMeta(int) []byte             { return nil }
func (*reportsIn) GetBroadcasts(int, int) [][]byte { return nil }
func (*reportsIn) LocalState(bool) []byte          { return nil }
func (*reportsIn) MergeRemoteState([]byte, bool)   {}

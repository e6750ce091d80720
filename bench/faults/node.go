//go:build unix

package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/levada-streams/levada/actors"
	"github.com/levada-streams/levada/internal/testing/apachekafka"
	"github.com/levada-streams/levada/internal/testing/netfault"
)

// A node is a place for one process after another: a folder, addresses, and links that can be cut.
type node struct {
	rig      *rig
	name     string
	settings nodeSettings
	kafka    *netfault.Kafka
	gossip   *netfault.Relay

	process *apachekafka.Process
	// dismissed is closed before the process is told to end. If it ends sooner, the run fails.
	dismissed chan struct{}
}

func (r *rig) addNodes(brokers []string) error {
	addrs, err := apachekafka.FreeAddrs(2 * nodeCount)
	if err != nil {
		return err
	}
	for i := range nodeCount {
		n := &node{rig: r, name: fmt.Sprint("node ", i), kafka: netfault.NewKafka(r, brokers), gossip: netfault.NewRelay(r)}
		n.settings = nodeSettings{
			Brokers: n.kafka.Addrs(), Dir: filepath.Join(r.dir, fmt.Sprint("node", i)),
			HTTP: addrs[2*i], Gossip: addrs[2*i+1], Advertise: n.gossip.Addr(),
		}
		n.gossip.To(n.settings.Gossip)
		if err := n.start(); err != nil {
			return err
		}
		r.Cleanup(n.kill)
		r.nodes = append(r.nodes, n)
	}
	return nil
}

func (n *node) logFile() string { return n.settings.Dir + ".log" }

func (n *node) start() error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	log, err := os.OpenFile(n.logFile(), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	settings, _ := json.Marshal(n.settings) // Strings always marshal.
	cmd := exec.Command(self)
	cmd.Env = append(os.Environ(), nodeVariable+"="+string(settings))
	cmd.Stdout, cmd.Stderr = log, log
	process, err := apachekafka.Spawn(cmd)
	if err != nil {
		return err
	}
	dismissed := make(chan struct{})
	n.process, n.dismissed = process, dismissed
	n.rig.workers.Go(func() {
		<-process.Done()
		select {
		case <-dismissed:
		default:
			n.rig.fail(n.ended(process))
		}
	})
	return nil
}

func (n *node) ended(p *apachekafka.Process) error {
	log, _ := os.ReadFile(n.logFile()) // The error is worth having without it.
	return errors.Join(fmt.Errorf("%s ended; its log ends:\n%s", n.name, log[max(0, len(log)-3000):]), p.Wait())
}

// end sends a signal, and waits for the process to end. One that had failed by itself fails the run.
func (n *node) end(signal syscall.Signal) {
	p := n.process
	if p == nil {
		return
	}
	n.process = nil
	close(n.dismissed)
	if signal == syscall.SIGKILL {
		p.Kill()
	} else {
		p.Stop(patience)
	}
	var exit *exec.ExitError
	if errors.As(p.Wait(), &exit) && (signal != syscall.SIGKILL || exit.Exited()) {
		n.rig.fail(n.ended(p))
	}
}

func (n *node) kill()  { n.end(syscall.SIGKILL) }
func (n *node) leave() { n.end(syscall.SIGTERM) }

func (n *node) wipe() error {
	n.kill()
	return os.RemoveAll(n.settings.Dir)
}

// errNoAnswer is what a node that is down, or cannot know, may say.
var errNoAnswer = errors.New("no answer")

// get decodes the answer to a request, unless into is nil.
func (n *node) get(ctx context.Context, path string, limit time.Duration, into any) error {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+n.settings.HTTP+path, nil)
	if err != nil {
		return err
	}
	response, err := n.rig.web.Do(request)
	if err != nil {
		return fmt.Errorf("%w from %s: %w", errNoAnswer, n.name, err)
	}
	defer response.Body.Close()
	switch body, err := io.ReadAll(response.Body); {
	case err != nil || response.StatusCode == http.StatusServiceUnavailable:
		return fmt.Errorf("%w from %s to %s: %s", errNoAnswer, n.name, path, body)
	case response.StatusCode != http.StatusOK:
		return fmt.Errorf("%s answered %s with %s: %s", n.name, path, response.Status, body)
	case into != nil:
		return json.Unmarshal(body, into)
	}
	return nil
}

// running counts the tasks that the node runs. It fails unless the node is ready and has some.
func (n *node) running(ctx context.Context) (count int, err error) {
	var tasks []actors.TaskStatus
	if err := errors.Join(n.get(ctx, "/readyz", 5*time.Second, nil), n.get(ctx, "/tasks", 5*time.Second, &tasks)); err != nil {
		return 0, fmt.Errorf("%w\n%+v", err, tasks)
	}
	for _, t := range tasks {
		if t.Phase == "running" {
			count++
		}
	}
	if count == 0 {
		return 0, fmt.Errorf("%s runs no task: %+v", n.name, tasks)
	}
	return count, nil
}

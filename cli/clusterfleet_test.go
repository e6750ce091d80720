//go:build unix

package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/IBM/sarama"

	"github.com/levada-streams/levada/actors"
	"github.com/levada-streams/levada/internal/kafka"
	"github.com/levada-streams/levada/internal/testing/kafkatest"
	"github.com/levada-streams/levada/internal/testing/rig"
)

const fleetPartitions = 3

// countedTotals gives each account a figure that only grows.
var countedTotals = strings.Replace(totals, "      id:", "      n: {count: true}\n      id:", 1)

// A fleet is the nodes of one job, each a process. While a test waits on it, payments keep coming.
type fleet struct {
	job
	ledger
	witness *witness
	// pipeline, tasks and standbys describe the job. A test may change them before it starts a node.
	pipeline        string
	tasks, standbys int
	// rate is how many payments come at a time, and upTo how many in all.
	rate, upTo int
	paidAt     time.Time
}

func newFleet(t *testing.T) *fleet {
	f := &fleet{job: newJob(t), pipeline: countedTotals, tasks: 2 * fleetPartitions, standbys: 1, rate: 30, upTo: 1 << 30}
	client, err := connect(f.addresses)
	rig.Must(t, err)
	t.Cleanup(client.Close)
	for _, topic := range []string{f.in, f.out} {
		_, err := client.CreateTopic(t.Context(), topic, fleetPartitions, map[string]string{"retention.ms": "-1"})
		rig.Must(t, err)
	}
	f.ledger = ledger{t: t, random: rand.New(rand.NewPCG(testSeed(t), 2)), client: client, inputs: kafka.PartitionsOf(f.in, fleetPartitions)}
	f.witness = newWitness(t, client, f.app)
	return f
}

// A member is a node of a fleet.
type member struct {
	*process
	name, url, dir string
}

// command runs a node on a folder. Its commits are slower than by default, as many fleets share the machine.
func (f *fleet) command(dir string, flags ...string) call {
	args := []string{
		"run", writeFile(f.t, "job.yaml", f.pipeline), "--state-dir", dir, "--standbys", fmt.Sprint(f.standbys),
		"--http", "127.0.0.1:0", "--commit-interval", "250ms",
	}
	return call{args: args, env: f.run.env}.with(flags...)
}

var servedAt = regexp.MustCompile(`serving HTTP on (\S+)\n`)

// start returns once a node with an empty disk has joined.
func (f *fleet) start(flags ...string) *member { return f.startOn(f.t.TempDir(), flags...) }

func (f *fleet) startOn(dir string, flags ...string) *member {
	f.t.Helper()
	m := f.launch(dir, flags...)
	f.awaitSeat(m)
	return m
}

func (f *fleet) launch(dir string, flags ...string) *member {
	f.t.Helper()
	return &member{process: f.command(dir, flags...).start(f.t), dir: dir}
}

func (f *fleet) awaitSeat(m *member) {
	f.t.Helper()
	f.until("a node to join", func() bool {
		if said := servedAt.FindStringSubmatch(m.stderr.String()); said != nil {
			m.url = "http://" + said[1]
			m.name = m.status().Node
		}
		return m.name != "" && f.witness.seated(m.name)
	}, m)
}

// startThree returns three nodes that share the tasks. The first is the assigner.
func (f *fleet) startThree() (a, b, c *member) {
	f.t.Helper()
	a, b, c = f.start(), f.start(), f.start()
	f.settle(a, b, c)
	return a, b, c
}

// until keeps paying until cond holds. The nodes given must not end meanwhile.
func (f *fleet) until(what string, cond func() bool, needed ...*member) {
	f.t.Helper()
	kafkatest.Wait(f.t, what, func() bool {
		f.t.Helper()
		for _, m := range needed {
			if m.ended() {
				f.t.Fatalf("node %s ended (%v) during the wait for %s", m.name, m.cmd.ProcessState, what)
			}
		}
		if n := min(f.rate, f.upTo-len(f.payments)); n > 0 && time.Since(f.paidAt) > 100*time.Millisecond {
			f.ledger.pay(n)
			f.paidAt = time.Now()
		}
		return cond()
	})
}

// keepUp lets a fault that began at a time last: for long if LEVADA_TEST_LONG is set, and otherwise for short.
func (f *fleet) keepUp(began time.Time, short, long time.Duration) {
	f.t.Helper()
	if os.Getenv("LEVADA_TEST_LONG") != "" {
		short = long
	}
	f.until("the fault to have lasted", func() bool { return time.Since(began) >= short })
}

// settle waits until just these nodes run all the tasks, and have written output since.
func (f *fleet) settle(nodes ...*member) {
	f.t.Helper()
	f.awaitShares(nodes...)
	before := written(f.t, f.client, f.out)
	f.until("more output", func() bool { return written(f.t, f.client, f.out) > before }, nodes...)
}

func (f *fleet) awaitShares(nodes ...*member) {
	f.t.Helper()
	var names []string
	for _, m := range nodes {
		names = append(names, m.name)
	}
	slices.Sort(names)
	f.until(fmt.Sprint("the tasks to run on ", names), func() bool {
		return slices.Equal(f.witness.owners(), names) && len(nodes[0].tasksIn("running")) == f.tasks
	}, nodes...)
}

// leave ends a node by SIGTERM.
func (f *fleet) leave(m *member) {
	f.t.Helper()
	f.until("a node to leave", m.signal(syscall.SIGTERM).ended)
	m.exits(0)
}

// awaitOutput ends the payments, and waits until as many updates have been committed.
func (f *fleet) awaitOutput() {
	f.t.Helper()
	f.upTo = len(f.payments)
	f.await(f.t, f.upTo)
}

// finish has the nodes work off the input and leave all at once, and checks that every update came out once.
func (f *fleet) finish(nodes ...*member) {
	f.t.Helper()
	f.awaitOutput()
	for _, m := range nodes {
		m.signal(syscall.SIGTERM)
	}
	for _, m := range nodes {
		m.exits(0)
	}
	f.check(f.consume.with("--until-end").exits(f.t, 0).records())
}

// hold opens a transaction on a topic. Nobody reads past it, or to the topic's end, until release aborts it.
func (f *fleet) hold(topic string) (release func()) {
	f.t.Helper()
	config := sarama.NewConfig()
	config.Version, config.Net.MaxOpenRequests = sarama.V3_0_0_0, 1
	p := &config.Producer
	p.Idempotent, p.RequiredAcks, p.Return.Successes, p.Partitioner = true, sarama.WaitForAll, true, sarama.NewManualPartitioner
	p.Transaction.ID, p.Transaction.Timeout = "hold-"+topic, 5*time.Minute
	producer, err := sarama.NewSyncProducer(f.addresses, config)
	rig.Must(f.t, err)
	f.t.Cleanup(func() { _ = producer.Close() })
	rig.Must(f.t, producer.BeginTxn())
	for i := range int32(fleetPartitions) {
		_, _, err := producer.SendMessage(&sarama.ProducerMessage{Topic: topic, Partition: i, Key: sarama.StringEncoder("held")})
		rig.Must(f.t, err)
	}
	return func() { rig.Must(f.t, producer.AbortTxn()) }
}

// get decodes the answer to a request, and returns its status code, or 0 if none came in time.
func (m *member) get(ctx context.Context, path string, patience time.Duration, into any) int {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, m.url+path, nil)
	if err != nil {
		return 0
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0
	}
	defer response.Body.Close()
	if json.NewDecoder(response.Body).Decode(into) != nil {
		return 0
	}
	return response.StatusCode
}

// status is empty if the node does not answer.
func (m *member) status() (s actors.Status) {
	m.get(m.t.Context(), "/v1/status", 10*time.Second, &s)
	return s
}

// tasksIn lists the tasks of the whole cluster that are in a phase.
func (m *member) tasksIn(phase string) []actors.TaskStatus {
	return slices.DeleteFunc(m.status().Tasks, func(task actors.TaskStatus) bool { return task.Phase != phase })
}

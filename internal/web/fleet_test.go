//go:build unix && !race

package web_test

import (
	"encoding/json"
	"errors"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/levada-streams/levada/actors"
	"github.com/levada-streams/levada/cli"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/testing/apachekafka"
	"github.com/levada-streams/levada/internal/testing/kafkatest"
	"github.com/levada-streams/levada/internal/testing/rig"
	"github.com/levada-streams/levada/streams"
)

// With jobVariable set, the test binary is the command of a job, so that its nodes can be killed and can exit.
// The race detector's build leaves this out, as the command takes minutes to compile for it.
const jobVariable = "TEST_AS_JOB"

func TestMain(m *testing.M) {
	var j vettingJob
	if json.Unmarshal([]byte(os.Getenv(jobVariable)), &j) == nil {
		cli.Main(cli.Job(j.App, j.topology()))
	}
	os.Exit(m.Run())
}

// vettingJob counts the records whose values do not start with "bad".
type vettingJob struct {
	App, Input  string
	DeadLetters bool
	// While the file Brake exists, the value "slow" takes its time, and "bad and held" waits.
	Brake string
}

func (j vettingJob) topology() *streams.Topology {
	top := streams.NewTopology()
	if j.DeadLetters {
		top.DeadLetter(j.App + "-dead")
	}
	braked := func() bool {
		_, err := os.Stat(j.Brake)
		return err == nil
	}
	vetted := streams.MapValues(streams.ReadStream(top, streams.Topic[string, string]{Name: j.Input}), func(_, value string) (int64, error) {
		for once := value == "slow"; (once || strings.HasPrefix(value, "bad and held")) && braked(); once = false {
			time.Sleep(50 * time.Millisecond)
		}
		if strings.HasPrefix(value, "bad") {
			return 0, errors.New("refused " + value)
		}
		return 1, nil
	})
	vetted.Latest("seen")
	streams.CountWindows(vetted, "minutes", streams.Tumbling(time.Minute).Grace(0))
	return top
}

// fleet runs a vettingJob on three partitions.
type fleet struct {
	vettingJob
	t       *testing.T
	kafka   *rig.Rig
	brokers []string
	inputs  []record.Partition
}

func newFleet(t *testing.T) *fleet {
	f := &fleet{t: t, brokers: kafkatest.Brokers(t)}
	f.kafka = rig.New(t, f.brokers)
	f.inputs = f.kafka.Topic(3)
	f.vettingJob = vettingJob{App: kafkatest.Name(t), Input: f.inputs[0].Topic, Brake: filepath.Join(t.TempDir(), "brake")}
	return f
}

func (f *fleet) brake(on bool) {
	if on {
		rig.Must(f.t, os.WriteFile(f.Brake, nil, 0o600))
	} else {
		rig.Must(f.t, os.Remove(f.Brake))
	}
}

func (f *fleet) partitionOf(key string) int32 { return record.Place([]byte(key), len(f.inputs)) }

// send writes a value under each key, and returns the offset of the first key's last record. Any goroutine may call it.
func (f *fleet) send(at time.Duration, value string, keys ...string) int64 {
	var outputs []record.Output
	for _, key := range keys {
		p := f.inputs[f.partitionOf(key)]
		i := slices.IndexFunc(outputs, func(o record.Output) bool { return o.Partition == p })
		if i < 0 {
			i, outputs = len(outputs), append(outputs, record.Output{Partition: p, Batch: new(record.Batch)})
		}
		outputs[i].Batch.Append(&record.Record{Time: at.Milliseconds(), Key: []byte(key), Value: []byte(value)})
	}
	written, err := f.kafka.Append(f.t.Context(), outputs...)
	if err != nil {
		if f.t.Context().Err() == nil {
			f.t.Error(err)
		}
		return -1
	}
	return written[0].Next - 1
}

// keepSending sends so many records ten times a second, until stop is called or the test ends.
func (f *fleet) keepSending(n int, at time.Duration, value, key string) (stop func()) {
	var sender sync.WaitGroup
	stopped := make(chan struct{})
	sender.Go(func() {
		for tick := time.Tick(100 * time.Millisecond); ; {
			f.send(at, value, slices.Repeat([]string{key}, n)...)
			select {
			case <-tick:
			case <-stopped:
				return
			}
		}
	})
	stop = sync.OnceFunc(func() {
		close(stopped)
		sender.Wait()
	})
	f.t.Cleanup(stop)
	return stop
}

// member is one node of a fleet.
type member struct {
	*apachekafka.Process
	cmd       *exec.Cmd
	name, url string
}

var servedAt = regexp.MustCompile(`serving HTTP on (\S+)\n`)

// start returns once a node with an empty disk has a name.
func (f *fleet) start() *member {
	f.t.Helper()
	self, err := os.Executable()
	rig.Must(f.t, err)
	job, err := json.Marshal(f.vettingJob)
	rig.Must(f.t, err)
	dir := f.t.TempDir()
	log, err := os.Create(filepath.Join(dir, "log"))
	rig.Must(f.t, err)
	defer log.Close()
	said := func() string {
		text, err := os.ReadFile(log.Name())
		rig.Must(f.t, err)
		return string(text)
	}

	m := &member{cmd: exec.Command(self, "run", "--brokers", strings.Join(f.brokers, ","), "--state-dir", dir, "--http", "127.0.0.1:0")}
	m.cmd.Env, m.cmd.Stderr = []string{jobVariable + "=" + string(job)}, log
	m.Process, err = apachekafka.Spawn(m.cmd)
	rig.Must(f.t, err)
	f.t.Cleanup(func() {
		if m.Kill(); f.t.Failed() {
			f.t.Logf("node %s:\n%s", m.name, said())
		}
	})
	kafkatest.Wait(f.t, "a node to start", func() bool {
		if address := servedAt.FindStringSubmatch(said()); address != nil {
			m.url = "http://" + address[1] + "/"
			m.name = m.status().Node
		}
		return m.name != ""
	})
	return m
}

// startThree returns once each has a task.
func (f *fleet) startThree() (a, b, c *member) {
	f.t.Helper()
	a, b, c = f.start(), f.start(), f.start()
	kafkatest.Wait(f.t, "each node to run a task", func() bool {
		owners := map[string]bool{}
		for _, task := range a.status().Tasks {
			if task.Phase == "running" {
				owners[task.Node] = true
			}
		}
		return len(owners) == 3
	})
	return a, b, c
}

// get leaves answer as it is if the node does not answer.
func (m *member) get(path string, answer any) {
	if response, err := http.Get(m.url + path); err == nil {
		defer response.Body.Close()
		_ = json.NewDecoder(response.Body).Decode(answer)
	}
}

func (m *member) status() (s actors.Status) {
	m.get("v1/status", &s)
	return s
}

func (f *fleet) awaitExit(code int, nodes ...*member) {
	f.t.Helper()
	for _, m := range nodes {
		kafkatest.Wait(f.t, "node "+m.name+" to exit", func() bool {
			select {
			case <-m.Done():
				return true
			default:
				return false
			}
		})
		rig.Equal(f.t, m.cmd.ProcessState.ExitCode(), code)
	}
}

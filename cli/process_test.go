package cli

import (
	"bytes"
	"cmp"
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/levada-streams/levada/internal/testing/apachekafka"
	"github.com/levada-streams/levada/internal/testing/kafkatest"
)

// asBinary makes the test binary act as levada, so that tests start real processes without a build.
const asBinary = "TEST_AS_LEVADA"

func TestMain(m *testing.M) {
	if os.Getenv(asBinary) != "" {
		Main(usersOptions(filepath.Base(os.Args[0]))...)
	}
	os.Exit(m.Run())
}

// call is one command line.
type call struct {
	program string // one of usersOptions, or empty for levada
	binary  string // empty for the test's own
	args    []string
	env     []string
	dir     string
	stdin   io.Reader
	stdout  io.Writer // nil keeps it in the process's transcript
	stderr  io.Writer // likewise
}

func levada(args ...string) call { return call{args: args} }

func (c call) with(args ...string) call {
	c.args = slices.Concat(c.args, args)
	return c
}

func (c call) reading(text string) call {
	c.stdin = strings.NewReader(text)
	return c
}

type process struct {
	*apachekafka.Process
	t              *testing.T
	cmd            *exec.Cmd
	temp           string
	stdout, stderr transcript
}

func (c call) start(t *testing.T) *process {
	t.Helper()
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	p := &process{t: t, cmd: exec.Command(cmp.Or(c.binary, self), c.args...), temp: t.TempDir()}
	p.cmd.Args[0] = cmp.Or(c.program, c.binary, "levada")
	env := slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "LEVADA_") })
	// The race detector would otherwise sleep for a second at each exit.
	p.cmd.Env = slices.Concat(env, c.env, []string{asBinary + "=1", "TMPDIR=" + p.temp, "GORACE=atexit_sleep_ms=0 halt_on_error=1"})
	p.cmd.Dir, p.cmd.Stdin, p.cmd.Stdout, p.cmd.Stderr = c.dir, c.stdin, &p.stdout, &p.stderr
	if c.stdout != nil {
		p.cmd.Stdout = c.stdout
	}
	if c.stderr != nil {
		p.cmd.Stderr = c.stderr
	}
	if p.Process, err = apachekafka.Spawn(p.cmd); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		p.Kill()
		if t.Failed() && p.stderr.String() != "" {
			t.Logf("levada %s:\n%s", strings.Join(c.args, " "), p.stderr.String())
		}
	})
	return p
}

// exits runs the call to its end, and checks its exit code.
func (c call) exits(t *testing.T, code int) *process {
	t.Helper()
	return c.start(t).exits(code)
}

func (p *process) ended() bool {
	select {
	case <-p.Done():
		return true
	default:
		return false
	}
}

// exits also checks that the process left no temporary file behind.
func (p *process) exits(code int) *process {
	p.t.Helper()
	kafkatest.Wait(p.t, "the process to exit", p.ended)
	if got := p.cmd.ProcessState.ExitCode(); got != code {
		p.t.Fatalf("exit code %d, want %d", got, code)
	}
	if left, err := os.ReadDir(p.temp); err != nil || len(left) > 0 {
		p.t.Errorf("left behind: %v, %v", left, err)
	}
	return p
}

// until waits for a condition that only the living process can bring about.
func (p *process) until(what string, cond func() bool) {
	p.t.Helper()
	kafkatest.Wait(p.t, what, func() bool {
		p.t.Helper()
		ended, holds := p.ended(), cond()
		if ended && !holds {
			p.t.Fatalf("the process ended (%v) before %s", p.cmd.ProcessState, what)
		}
		return holds
	})
}

func (p *process) says(text string) {
	p.t.Helper()
	p.until("it said "+text, func() bool { return p.hasSaid(text) })
}

func (p *process) hasSaid(text string) bool { return strings.Contains(p.stderr.String(), text) }

func (p *process) signal(s os.Signal) *process {
	p.t.Helper()
	if err := p.cmd.Process.Signal(s); err != nil {
		p.t.Fatal(err)
	}
	return p
}

// printedRecord has the promised fields, which every line with a topic is held to.
type printedRecord struct {
	Topic     string          `json:"topic"`
	Partition int32           `json:"partition"`
	Offset    int64           `json:"offset"`
	Time      int64           `json:"time"`
	Key       json.RawMessage `json:"key"`
	Value     json.RawMessage `json:"value"`
	// DeadLetter is set if the record is one.
	DeadLetter *printedDeadLetter `json:"dead_letter,omitempty"`
}

type printedDeadLetter struct {
	App       string `json:"app"`
	Cause     string `json:"cause"`
	Step      string `json:"step"`
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	Offset    int64  `json:"offset"`
	Final     string `json:"final,omitempty"`
}

// records returns the whole lines that the process has printed so far.
func (p *process) records() []printedRecord {
	p.t.Helper()
	var records []printedRecord
	for line := range strings.Lines(p.stdout.String()) {
		var r printedRecord
		if !strings.HasSuffix(line, "\n") {
			break
		} else if err := json.Unmarshal([]byte(line), &r); err != nil {
			p.t.Fatalf("%s: %v", line, err)
		}
		var again strings.Builder
		if err := newLineEncoder(&again).Encode(r); err != nil || r.Topic != "" && again.String() != line {
			p.t.Fatalf("printed %s, but the promised fields give %s: %v", line, again.String(), err)
		}
		records = append(records, r)
	}
	return records
}

// pairs returns each printed record as key=value.
func (p *process) pairs() []string {
	p.t.Helper()
	var pairs []string
	for _, r := range p.records() {
		pairs = append(pairs, string(r.Key)+"="+string(r.Value))
	}
	return pairs
}

// transcript is an output that can be read while it is written.
type transcript struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (tr *transcript) Write(p []byte) (int, error) {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	return tr.text.Write(p)
}

func (tr *transcript) String() string {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	return tr.text.String()
}

func writeFile(t *testing.T, name, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// openPipe returns the ends of a pipe that stays open until the test closes it or ends.
func openPipe(t *testing.T) (r, w *os.File) {
	t.Helper()
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = r.Close(), w.Close() })
	return r, w
}

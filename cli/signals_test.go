//go:build unix

package cli

import (
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// calledPort returns a silent port, and a function that waits until someone has connected to it.
func calledPort(t *testing.T) (address string, called func()) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	return listener.Addr().String(), func() {
		conn, err := listener.Accept()
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = conn.Close() })
	}
}

func namedPipe(t *testing.T) string {
	path := filepath.Join(t.TempDir(), "pipe")
	if err := syscall.Mkfifo(path, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// openedBy waits until a process has opened a named pipe, and then leaves it waiting for the first byte.
func openedBy(p *process, path string) *process {
	p.until("it opened the pipe", func() bool {
		w, err := os.OpenFile(path, os.O_WRONLY|syscall.O_NONBLOCK, 0)
		if err == nil {
			p.t.Cleanup(func() { _ = w.Close() })
		}
		return err == nil
	})
	return p
}

func TestEveryCommandStopsOnASignalWhereverItWaits(t *testing.T) {
	t.Parallel()
	codes := map[*process]int{}
	stop := func(p *process, code int) { codes[p.signal(syscall.SIGTERM)] = code }

	for i := range onBrokers(t, "unused:1") {
		address, called := calledPort(t)
		c := onBrokers(t, address)[i]
		p := c.start(t)
		if called(); c.args[0] == "consume" && len(c.args) == 2 {
			stop(p, 0)
		} else {
			stop(p, exitFailed)
		}
	}
	j := newJob(t)
	for _, c := range []call{
		levada("status", "--http"), levada("query", "rows", "--http"), j.produce.with("--format", "avro", "--registry"),
		j.of(t, withSchemas(t, "")).run.with("--until-end", "--registry"),
	} {
		address, called := calledPort(t)
		p := c.with("http://" + address).start(t)
		called()
		stop(p, exitFailed)
	}

	for _, c := range []call{levada("check"), j.produce, j.run.with("--secret-file"), j.consume.with("--tls-ca")} {
		path := namedPipe(t)
		stop(openedBy(c.with(path).start(t), path), exitFailed)
	}
	unopened := levada("run", clicks, "--input", "clicks="+namedPipe(t), "--serve").start(t)
	unopened.servesOn()
	stop(unopened, exitFailed)

	j.produce.reading(strings.Repeat(`{"x":"`+strings.Repeat("x", 1000)+`"}`+"\n", 5000)).exits(t, 0)
	for code, flags := range [][]string{nil, {"--until-end"}} {
		c := call{args: []string{"consume", j.in}, env: j.run.env}.with(flags...)
		unread, w := openPipe(t)
		c.stdout = w
		p := c.start(t)
		if _, err := unread.Read(make([]byte, 1)); err != nil {
			t.Fatal(err)
		}
		stop(p, code)
	}
	printing, _ := startPrinting(t)
	stop(printing, exitFailed)

	for p, code := range codes {
		if p.exits(code); code != 0 {
			p.says(errInterrupted.Error())
		}
	}
}

func TestANodeClosesThoughNobodyReadsItsLog(t *testing.T) {
	t.Parallel()
	address, called := calledPort(t)
	_, full := openPipe(t)
	raw, err := full.SyscallConn()
	if err != nil {
		t.Fatal(err)
	}
	_ = raw.Write(func(fd uintptr) bool {
		for err == nil {
			_, err = syscall.Write(int(fd), []byte{'x'})
		}
		return true
	})
	c := newJobOn(t, []string{address}).run
	c.stderr = full
	p := c.start(t)
	called()
	p.signal(syscall.SIGTERM).exits(0)
}

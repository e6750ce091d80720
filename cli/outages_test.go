package cli

import (
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"syscall"
	"testing"

	"github.com/levada-streams/levada/internal/testing/netfault"
)

// silentPort returns an address at which connections open, and nothing is ever read.
func silentPort(t *testing.T) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	return listener.Addr().String()
}

// refusedPort returns an address on which nothing listens. A connection of the test's holds it, so that nothing can begin to.
func refusedPort(t *testing.T) string {
	t.Helper()
	dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)}}
	conn, err := dialer.Dial("tcp", silentPort(t))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	return conn.LocalAddr().String()
}

// onBrokers returns every command that needs Kafka and is to end by itself.
func onBrokers(t *testing.T, brokers ...string) []call {
	j := newJobOn(t, brokers).of(t, strings.Replace(totals, "${ON_ERROR:fail}", "{dead_letter: dead}", 1))
	onFile := func(command string) call { return call{args: []string{command, j.run.args[1]}, env: j.run.env} }
	return []call{
		onFile("check"), onFile("reset"), onFile("redrive"), j.run.with("--until-end"),
		j.produce.reading("{}"), j.consume, j.consume.with("--until-end"),
	}
}

// All the cases wait side by side, as each takes up to half a minute of doing nothing.
func TestEveryCommandGivesUpWithTheCause(t *testing.T) {
	t.Parallel()
	refused, silent, causes := refusedPort(t), silentPort(t), map[*process]string{}
	service := newJobOn(t, []string{refused}).run.start(t)
	for _, c := range onBrokers(t, refused) {
		causes[c.start(t)] = "no broker answers; check the addresses, and that Kafka is up"
	}
	for _, c := range onBrokers(t, silent, silentPort(t)) {
		causes[c.start(t)] = "no broker has answered for 30s"
	}

	// These two have nothing to do for all that time, which is no outage.
	quiet := newJob(t)
	lateRows, lateInput := openPipe(t)
	quiet.produce.stdin = lateRows
	idleWriter, idleReader := quiet.produce.start(t), call{args: []string{"consume", quiet.in}, env: quiet.run.env}.start(t)
	_, _ = io.WriteString(lateInput, "{}\n")
	idleReader.until("the row came", func() bool { return len(idleReader.records()) == 1 })

	j := newJob(t)
	j.produce.reading(strings.Repeat(`{"x":"`+strings.Repeat("x", 100_000)+`"}`+"\n", 80)).exits(t, 0)
	for _, kill := range []func(*netfault.Link){(*netfault.Link).Cut, (*netfault.Link).Break} {
		relay := netfault.NewKafka(t, j.addresses)
		via := []string{"--brokers", strings.Join(relay.Addrs(), ",")}
		topic := j.app + "-" + strings.TrimPrefix(relay.Addrs()[0], "127.0.0.1:")
		writing, reading := levada("produce", topic).with(via...), levada("consume", j.in, "--until-end").with(via...)
		rows, more := openPipe(t)
		printed, output := openPipe(t)
		writing.stdin, reading.stdout = rows, output
		writer, reader, follower := writing.start(t), reading.start(t), levada("consume", topic).with(via...).start(t)
		_, _ = io.WriteString(more, "{}\n")
		follower.until("the row came", func() bool { return len(follower.records()) == 1 })
		if _, err := printed.Read(make([]byte, 1)); err != nil {
			t.Fatal(err)
		}
		kill(relay.Link)
		_, _ = io.WriteString(more, "{}\n")
		_ = output.Close()
		drained := make(chan struct{})
		go func() {
			defer close(drained)
			_, _ = io.Copy(io.Discard, printed)
		}()
		t.Cleanup(func() {
			reader.Kill()
			<-drained
		})
		causes[writer], causes[reader], causes[follower] = "and may have any of the next 1)", "gave up", "gave up"
	}

	framed := newJob(t).of(t, withSchemas(t, ""))
	framed.produce.reading(`["\u0000\u0000\u0000\u0000\u0001"]`).with("--format", "string").exits(t, 0)
	halfway := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, "{")
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	}))
	t.Cleanup(halfway.Close)
	for i, address := range []string{refused, silent, halfway.Listener.Addr().String()} {
		for _, c := range []call{
			framed.run.with("--until-end"), framed.produce.with("--format", "avro").reading("{}"),
			{args: []string{"consume", framed.in}, env: framed.run.env},
		} {
			causes[c.with("--registry", "http://"+address).start(t)] = "the schema registry at http://" + address
		}
		causes[levada([]string{"status", "query"}[i%2], "--http", address).start(t)] = address
	}

	for p, cause := range causes {
		lines := strings.Split(strings.TrimSpace(p.exits(exitFailed).stderr.String()), "\n")
		if last := lines[len(lines)-1]; !strings.Contains(last, cause) {
			t.Errorf("%v ended with %q, which lacks %q", p.cmd.Args[1:], last, cause)
		}
	}
	_, _ = io.WriteString(lateInput, "{}\n")
	_ = lateInput.Close()
	idleWriter.exits(0)
	idleReader.until("the next row came", func() bool { return len(idleReader.records()) == 2 })
	service.says("connection refused")
	service.signal(syscall.SIGTERM).exits(0)
}

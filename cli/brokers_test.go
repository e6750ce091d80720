package cli

import (
	"fmt"
	"io"
	"io/fs"
	"net"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/levada-streams/levada/internal/testing/apachekafka"
	"github.com/levada-streams/levada/internal/testing/kafkatest"
)

// totals adds up payments by account, through a repartition.
const totals = `
app: ${APP:totals}
sources:
  payments:
    topic: ${APP:totals}-in
on_error: ${ON_ERROR:fail}
steps:
  - from: payments
    key_by: value.account
  - name: by-account
    aggregate:
      total: {sum: value.amount}
      id: {last: value.id}
  - to: ${APP:totals}-out
`

// job is the totals pipeline on a broker.
type job struct {
	addresses             []string
	app, in, out, dir     string
	run, produce, consume call
}

func newJob(t *testing.T) job { return newJobOn(t, kafkatest.Brokers(t)) }

func newJobOn(t *testing.T, brokers []string) job {
	app := kafkatest.Name(t)
	j := job{addresses: brokers, app: app, in: app + "-in", out: app + "-out", dir: t.TempDir()}
	env := []string{"APP=" + app, "LEVADA_BROKERS=" + strings.Join(brokers, ",")}
	j.run = call{args: []string{"run", writeFile(t, "totals.yaml", totals), "--state-dir", j.dir}, env: env}
	j.produce = call{args: []string{"produce", j.in}, env: env}
	j.consume = call{args: []string{"consume", j.out}, env: env}
	return j
}

// of returns the job with another pipeline file.
func (j job) of(t *testing.T, pipeline string) job {
	t.Helper()
	j.run.args = []string{"run", writeFile(t, "job.yaml", pipeline), "--state-dir", j.dir}
	return j
}

func (j job) pay(t *testing.T, lines string) {
	t.Helper()
	j.produce.reading("id,account,amount\n"+lines).exits(t, 0)
}

// await follows the output until it has n records.
func (j job) await(t *testing.T, n int) {
	t.Helper()
	reader := j.consume.start(t)
	reader.until("the output came", func() bool { return len(reader.records()) >= n })
	reader.signal(syscall.SIGINT).exits(0)
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("want (-) and got (+):\n%s", diff)
	}
}

func TestSIGTERMClosesAndTheNextRunGoesOn(t *testing.T) {
	j := newJob(t)
	j.pay(t, "1,a,0.10\n2,b,5\n")
	node := j.run.start(t)
	j.await(t, 2)
	node.signal(syscall.SIGTERM).exits(0)
	equal(t, node.stdout.String(), "")

	j.pay(t, "3,a,0.25\n")
	j.run.with("--until-end", "--remove-state").exits(t, 0)
	equal(t, j.consume.with("--until-end").exits(t, 0).pairs(),
		[]string{`"a"={"total":0.1,"id":1}`, `"b"={"total":5,"id":2}`, `"a"={"total":0.35,"id":3}`})
	err := filepath.WalkDir(j.dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		if info, err := entry.Info(); err != nil || info.Size() > 1024 {
			t.Errorf("--remove-state left %s", path)
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestAStateFolderInUseIsRefused(t *testing.T) {
	j := newJob(t)
	j.pay(t, "1,a,1\n")
	first := j.run.start(t)
	j.await(t, 1)
	second := j.run.exits(t, exitFailed)
	second.says(j.dir)
	second.says("in use")

	j.pay(t, "2,a,1\n")
	j.await(t, 2)
	first.signal(syscall.SIGTERM).exits(0)
}

func TestABadRecordEndsTheRunAndNamesItsPlace(t *testing.T) {
	j := newJob(t)
	j.produce.reading(`{"id":1,"account":"a","amount":1} {"id":2,"account":"a","amount":"x"}`).exits(t, 0)
	j.run.with("--until-end").exits(t, exitFailed).says(`step "by-account" failed on topic "` + j.app)
}

func TestAnUnreachableBrokerIsLoggedAndWaitedFor(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	address := listener.Addr().String()
	if err := listener.Close(); err != nil {
		t.Fatal(err)
	}
	j := newJobOn(t, []string{address})
	node, batch := j.run.start(t), newJobOn(t, j.addresses).run.with("--until-end").start(t)
	node.says("connection refused")
	batch.says("connection refused")
	batch.signal(syscall.SIGINT).exits(exitFailed).says(errInterrupted.Error())

	broker := levada("broker", "--listen", address).start(t)
	broker.says("listening on " + address)
	j.pay(t, "1,a,1\n")
	j.await(t, 1)
	node.signal(syscall.SIGTERM).exits(0)
	broker.signal(syscall.SIGTERM).exits(0)
}

func TestProduceSendsRowsFromAPipeAsTheyArrive(t *testing.T) {
	j := newJob(t)
	reader := call{args: []string{"consume", j.in}, env: j.consume.env}.start(t)
	reader.says("does not exist yet")
	writing := j.produce.with("--key", "value.k", "--time", "value.t", "--partitions", "12")
	r, w := openPipe(t)
	writing.stdin = r
	writer := writing.start(t)
	want := ""
	for i, partition := range []int{6, 3} { // where Java's producer puts these keys
		key := []string{"foobar", "abc"}[i]
		value := fmt.Sprintf(`{"k":%q,"t":1700000000000}`, key)
		if _, err := io.WriteString(w, value+"\n"); err != nil {
			t.Fatal(err)
		}
		reader.until("the row came", func() bool { return len(reader.records()) > i })
		want += fmt.Sprintf(`{"topic":%q,"partition":%d,"offset":0,"time":1700000000000,"key":%q,"value":%s}`+"\n", j.in, partition, key, value)
	}
	writer.signal(syscall.SIGINT).exits(exitFailed)
	equal(t, reader.signal(syscall.SIGTERM).exits(0).stdout.String(), want)

	j.produce.with("--partitions", "2").reading("{}").exits(t, exitWrong).says("exists with 12 partitions")
	j.consume.with("--until-end").exits(t, exitFailed).says("does not exist")
}

func TestKafkasGroupToolShowsTheLag(t *testing.T) {
	if !kafkatest.Real() {
		t.Skip("needs Apache Kafka")
	}
	j := newJob(t)
	j.pay(t, "1,a,1\n2,a,1\n")
	j.run.with("--until-end").exits(t, 0)
	j.pay(t, "3,a,1\n4,a,1\n5,a,1\n")
	table, err := apachekafka.Tool(t.Context(), apachekafka.GroupTool, "--bootstrap-server", j.addresses[0], "--describe", "--group", j.app)
	if err != nil {
		t.Fatal(err)
	}
	// The columns are the topic, its partition, the committed offset, the end and the lag.
	if !regexp.MustCompile(regexp.QuoteMeta(j.in) + ` +0 +2 +5 +3 `).MatchString(table) {
		t.Errorf("no lag of 3 on %s in:\n%s", j.in, table)
	}
}

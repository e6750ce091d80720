package cli

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/twmb/franz-go/pkg/sr/srfake"
)

const (
	paymentSchema = `{"type":"record","name":"Payment","fields":[{"name":"id","type":"long"},{"name":"account","type":"string"},
		{"name":"amount","type":{"type":"bytes","logicalType":"decimal","precision":9,"scale":2}}]}`
	totalSchema = `syntax = "proto3"; message Total { double total = 1; int64 id = 2; }`
	twoPayments = "id,account,amount\n1,a,0.10\n9007199254740993,a,0.20\n"
)

var twoTotals = []string{`"a"={"total":0.1,"id":1}`, `"a"={"total":0.3,"id":9007199254740993}`}

// withSchemas is the totals pipeline from Avro to Protobuf. It takes the key from an Avro key.
func withSchemas(t *testing.T, source string) string {
	return strings.NewReplacer(
		"-in\n", "-in\n    format: avro\n    key_format: avro\n"+source,
		"key_by: value.account", "key_by: key ?? value.account",
		"to: ${APP:totals}-out", fmt.Sprintf("to: {topic: '${APP:totals}-out', format: protobuf, schema: %q}", writeFile(t, "total.proto", totalSchema)),
	).Replace(totals)
}

func TestARegistrysOutageIsWaitedOutUnderAnyPolicy(t *testing.T) {
	t.Parallel()
	for policy, failing := range map[string]string{"skip": "/schemas/", "{dead_letter: '${APP}-dead'}": "-out-value"} {
		t.Run(failing[1:4], func(t *testing.T) {
			t.Parallel()
			var down atomic.Bool
			fake := srfake.NewRegistry().Handler()
			registry := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if down.Load() && strings.Contains(r.URL.Path, failing) {
					http.Error(w, "no", http.StatusForbidden)
					return
				}
				fake.ServeHTTP(w, r)
			}))
			defer registry.Close()
			j := newJob(t).of(t, strings.Replace(withSchemas(t, ""), "${ON_ERROR:fail}", policy, 1))
			j.produce.with("--registry", registry.URL, "--format", "avro", "--schema", writeFile(t, "payment.avsc", paymentSchema),
				"--key", "value.account", "--key-format", "avro", "--key-schema", writeFile(t, "key.avsc", `"string"`),
			).reading(twoPayments).exits(t, 0)
			j.produce.reading(`["\u0000\u0000\u0000\u0000\u0063"]`).with("--format", "string").exits(t, 0).says("wrote 1 record") // an unknown id

			down.Store(true)
			run := j.run.with("--registry", registry.URL)
			p := run.start(t)
			p.says("403 Forbidden")
			if err := p.cmd.Process.Signal(syscall.SIGTERM); err != nil {
				t.Fatal(err)
			}
			p.exits(0)

			p = run.with("--until-end").start(t)
			p.until("more failures than would end a job", func() bool { return strings.Count(p.stderr.String(), "403 Forbidden") > 3 })
			down.Store(false)
			p.exits(0)
			equal(t, j.consume.with("--registry", registry.URL, "--until-end").exits(t, 0).pairs(), twoTotals)
			if policy != "skip" {
				letters := call{args: []string{"consume", j.app + "-dead", "--until-end"}, env: j.run.env}.exits(t, 0).records()
				if len(letters) != 1 || !strings.Contains(letters[0].DeadLetter.Cause, "no schema with the id 99") {
					t.Errorf("the dead letters are %+v", letters)
				}
			}
		})
	}
}

func TestARunOnFilesNeedsNoRegistry(t *testing.T) {
	t.Parallel()
	inUTF16 := "\xff\xfe" + strings.Join(strings.Split(paymentSchema, ""), "\x00") + "\x00" // as PowerShell saves it
	file := writeFile(t, "totals.yaml", withSchemas(t, "    schema: "+writeFile(t, "payment.avsc", inUTF16)+"\n"))
	run := levada("run", file, "--input", "payments=-")
	equal(t, run.reading(twoPayments).exits(t, 0).pairs(), twoTotals)
	run.reading("id,account,amount\n1,a,0.001\n").exits(t, 1).says("field amount: 0.001 does not fit a decimal")
	levada("run", file, "--brokers", "127.0.0.1:1", "--state-dir", t.TempDir()).exits(t, exitWrong).says("needs a schema registry")
}

func TestProduceAndConsumeKeepWhatASchemaSays(t *testing.T) {
	t.Parallel()
	registry := srfake.New()
	defer registry.Close()
	for _, c := range []struct{ format, schema, row string }{
		{"avro", `{"type":"record","name":"R","fields":[{"name":"a-b","type":["int","long"]}]}`, `{"a-b":1,"$types":{"/a-b":"long"}}`},
		{
			"protobuf", `syntax = "proto3"; import "confluent/type/decimal.proto"; message R { confluent.type.Decimal sum = 1; double rate = 2; }`,
			`{"sum":12.50,"rate":"NaN"}`,
		},
		{"json_schema", `{"type":"object"}`, `{"n":1}`},
	} {
		j := newJob(t)
		j.produce.with("--registry", registry.URL(), "--format", c.format, "--schema", writeFile(t, "schema", c.schema), "--key", `"a"`).
			reading(c.row+"\n").exits(t, 0)
		consume := call{args: []string{"consume", j.app + "-in", "--until-end"}, env: j.run.env}
		if c.format != "json_schema" {
			consume = consume.with("--registry", registry.URL())
		}
		equal(t, consume.exits(t, 0).pairs(), []string{`"a"=` + c.row})
	}
}

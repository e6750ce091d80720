package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/levada-streams/levada/internal/testing/rig"
)

// loaded returns the committed values of the job's input.
func (j job) loaded(t *testing.T) (values []string) {
	t.Helper()
	for _, r := range (call{args: []string{"consume", j.in, "--until-end"}, env: j.run.env}).exits(t, 0).records() {
		values = append(values, string(r.Value))
	}
	return values
}

func TestProduceLoadsInOrderOfTimeOrRefuses(t *testing.T) {
	t.Parallel()
	const rows, june, january = "at\n2025-06-01\n2025-01-01\n", `{"at":"2025-06-01"}`, `{"at":"2025-01-01"}`
	j, file := newJob(t), writeFile(t, "rows.csv", rows)
	j.produce.with(file).exits(t, exitWrong).says(`rows.csv:3: the rows are not in order of time`)
	j.produce.reading(rows).exits(t, exitWrong).says("Add --time value.at ")
	j.produce.with(writeFile(t, "rows.jsonl", `{"Made At":1750000000000} {"Made At":1740000000000}`)).exits(t, exitWrong).says(`--time 'value["Made At"]'`)
	j.produce.reading("at\n2026-03-02 09:00\n2026-03-02 09:30\n2026-03-02 09:10\n2026-03-02 09:20\n").exits(t, exitWrong).says("input:4: the rows are not")
	j.produce.reading("at\n2026-03-02 09:00\n2026-03-02 10:00\n2026-03-02 11:00\n2026-03-02 12:00\n2026-03-02 09:30\n").exits(t, exitWrong).says("input:6: the rows are not")
	j.produce.with(file, "--time", "value.at").exits(t, 0)
	j.produce.with(file, "--sort-by-time=false").exits(t, 0)
	equal(t, j.loaded(t), []string{january, june, june, january})

	for _, inOrder := range []string{
		"at,born\n2025-01-01,1990-01-01\n2025-06-01,1980-01-01\n",
		"at\n2025-01-01T00:00:30Z\n2025-01-01T00:00:00Z\n",
		"at\n2026-03-02 09:05\n2026-03-02 09:20\n2026-03-02 09:40\n2026-03-02 10:15\n2026-03-02 09:55\n", // one straggler
		"barcode,note\n5750000000000,2025-06-01\n5740000000000,2025-01-01\n1,no date at all\n",
	} {
		j.produce.reading(inOrder).exits(t, 0)
	}
}

func TestAFailedLoadCanBeRepeated(t *testing.T) {
	t.Parallel()
	rowOf := func(size int) string { return `{"x":"` + strings.Repeat("x", size) + `"}` + "\n" }
	j, rows := newJob(t), strings.Repeat(rowOf(100_000), 25)
	j.produce.reading("{}").exits(t, 0)
	j.produce.with(writeFile(t, "cut.jsonl", rows+`{"x":`)).exits(t, exitWrong).says("cut.jsonl:26")
	j.produce.with(writeFile(t, "large.jsonl", rows+rowOf(3<<20))).exits(t, exitFailed).says("no row was committed")
	equal(t, len(j.loaded(t)), 1)
	j.produce.with(writeFile(t, "rows.jsonl", rows)).exits(t, 0)
	equal(t, len(j.loaded(t)), 26)
}

func TestProduceNeedsNoRightToATransaction(t *testing.T) {
	t.Parallel()
	broker := rig.Fake(t, 1)
	broker.ControlKey(int16(kmsg.InitProducerID), func(request kmsg.Request) (kmsg.Response, error, bool) {
		answer := request.ResponseKind().(*kmsg.InitProducerIDResponse)
		answer.ErrorCode = kerr.TransactionalIDAuthorizationFailed.Code
		return answer, nil, true
	})
	j := newJobOn(t, broker.ListenAddrs())
	j.produce.with("--partitions", "2").reading("n\n1\n2\n").exits(t, 0).says("without a transaction")
	equal(t, j.loaded(t), []string{`{"n":1}`, `{"n":2}`})
}

func TestProduceRefusesRowsThatTheTopicWouldDelete(t *testing.T) {
	t.Parallel()
	j := newJobOn(t, rig.Fake(t, 1, kfake.BrokerConfigs(map[string]string{"log.retention.ms": "86400000"})).ListenAddrs())
	j.produce.reading("{}").exits(t, 0) // which leaves it the broker's retention
	j.produce.with("--time", "value.at").reading("at\n2001-01-01\n").exits(t, exitWrong).says("set the topic's retention.ms to -1")
	equal(t, j.loaded(t), []string{"{}"})
}

func TestAColumnInAnotherSpellingIsRefusedOnKafka(t *testing.T) {
	t.Parallel()
	j := newJob(t)
	j.produce.reading("id,account,Amount\n1,a,5\n").exits(t, 0)
	j.run.with("--until-end").exits(t, exitWrong).says(`the field "amount", so it would be null: did you mean "Amount"?`)
	j.of(t, strings.Replace(totals, "value.amount", "value.Amount", 1)).run.with("--until-end").exits(t, 0)
	equal(t, j.consume.with("--until-end").exits(t, 0).pairs(), []string{`"a"={"total":5,"id":1}`})
}

func TestFoldersGiveColumns(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	for path, text := range map[string]string{
		"Year=2025/month=03/city=S%C3%A3o Paulo/a.csv":               "n\n1\n",
		"Year=2026/month=11/city=__HIVE_DEFAULT_PARTITION__/b.jsonl": `{"n":2}`,
		"Year=2027/month=12/city=Faro/c.csv":                         "n,city\n3,Beja\n",
	} {
		path = filepath.Join(dir, path)
		rig.Must(t, os.MkdirAll(filepath.Dir(path), 0o700))
		rig.Must(t, os.WriteFile(path, []byte(text), 0o600))
	}
	job := writeFile(t, "job.yaml", "app: folders\nsources: {in: {key: value.year}}\nsteps: [to: out]")
	equal(t, levada("run", job, "--input", "in="+dir).exits(t, 0).pairs(), []string{
		`"2025"={"n":1,"year":2025,"month":"03","city":"São Paulo"}`,
		`"2026"={"n":2,"year":2026,"month":"11","city":null}`,
		`"2027"={"n":3,"city":"Beja","year":2027,"month":"12"}`,
	})
	equal(t, levada("sql", "SELECT sum(n) AS n FROM t WHERE year > 2025", "--input", fmt.Sprintf("t=%s/**/*", dir)).exits(t, 0).stdout.String(), `{"n":5}`+"\n")
}

func TestAColumnWithNoValuesIsNamedAsTheCause(t *testing.T) {
	t.Parallel()
	levada("sql", "SELECT sum(cents) FROM t", "--input", "t=-").reading("id,cents\n").exits(t, exitWrong).says("t has no values in id, cents")
	equal(t, levada("sql", "SELECT sum(cents::numeric) AS n FROM t", "--input", "t=-").reading("id,cents\n").exits(t, 0).stdout.String(), `{"n":null}`+"\n")
}

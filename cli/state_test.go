package cli

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/levada-streams/levada/internal/testing/kafkatest"
)

// stateJob is a job in a file, with one source and one sink that bear its name.
type stateJob struct {
	t        *testing.T
	app, dir string
	env      []string
}

func newStateJob(t *testing.T) stateJob {
	app := strings.ReplaceAll(kafkatest.Name(t), "-", "_")
	return stateJob{t, app, t.TempDir(), []string{"APP=" + app, "IN=" + app + "-in", "LEVADA_BROKERS=" + strings.Join(kafkatest.Brokers(t), ",")}}
}

func (j stateJob) call(args ...string) call { return call{args: args, env: j.env} }

func (j stateJob) sell(rows string) {
	j.call("produce", j.app+"-in", "--partitions", "2").reading("shop,cents,at\n"+rows).exits(j.t, 0)
}

func (j stateJob) run(file string, flags ...string) call {
	return j.call("run", file, "--state-dir", j.dir, "--until-end").with(flags...)
}

func (j stateJob) rows() []string {
	return slices.Sorted(slices.Values(j.call("consume", j.app+"-out", "--until-end", "--final").exits(j.t, 0).pairs()))
}

const salesByHour = `
app: ${APP}
sources: {sales: {topic: '${APP}-in', key: value.shop, time: value.at}}
steps:
  - filter: value.cents > 0
  - name: hourly
    window: {tumbling: 1h, emit: final}
    aggregate: {total: {sum: value.cents}}
    store: {tasks: 2}
  - to: ${APP}-out
`

func TestWindowsGoThroughARescaleABackupAndARebuild(t *testing.T) {
	t.Parallel()
	j := newStateJob(t)
	j.sell("a,5,2026-03-02T09:10:00Z\nb,7,2026-03-02T09:20:00Z\na,100,2026-03-02T10:10:00Z\nb,1,2026-03-02T10:20:00Z\n")
	j.run(writeFile(t, "job.yaml", salesByHour)).exits(t, 0)

	wider := strings.Replace(salesByHour, "tasks: 2", "tasks: 5", 1)
	file := writeFile(t, "job.yaml", wider)
	j.run(file).exits(t, exitFailed).says("with the command rescale")
	j.call("rescale", file).exits(t, 0).says("to move from 2 tasks to 5: hourly")
	j.run(file).exits(t, exitFailed)
	j.call("rescale", file, "--yes").exits(t, 0).says("rescaled")

	path := filepath.Join(t.TempDir(), "new", "shop.backup")
	j.call("backup", file).exits(t, 2).says("--to PATH")
	j.call("backup", file, "--to", path).exits(t, 0)
	j.call("reset", file, "--yes").exits(t, 0)
	j.call("restore", file, "--from", file).exits(t, exitFailed).says("is not a backup")
	j.call("restore", file, "--from", path).exits(t, 0)
	j.sell("a,20,2026-03-02T10:30:00Z\n")
	j.run(file, "--close-windows").exits(t, 0)
	window := func(shop, total string, hour int64) string {
		start := 1772442000000 + (hour-9)*3600_000
		return fmt.Sprintf(`"%s"={"total":%s,"window_start":%d,"window_end":%d}`, shop, total, start, start+3600_000)
	}
	all := []string{window("a", "120", 10), window("a", "5", 9), window("b", "1", 10), window("b", "7", 9)}
	equal(t, slices.Sorted(slices.Values(j.call("consume", j.app+"-out", "--until-end").exits(t, 0).pairs())), all)

	file = writeFile(t, "job.yaml", strings.NewReplacer("> 0", "> 5", "sum: value.cents", "sum: value.cents * 2").Replace(wider))
	j.run(file, "--close-windows").exits(t, exitFailed).says("--rebuild hourly")
	j.run(file, "--since", "2026-03-01").exits(t, 2).says("nothing to rebuild")
	j.run(file, "--rebuild", "hourly", "--since", "soon").exits(t, 2).says("give a time")
	j.run(file, "--rebuild", "hourli").exits(t, 2).says("hourly")
	// The rows from before the reset may be by a producer that the job no longer knows.
	j.run(file, "--close-windows", "--rebuild", "hourly", "--sole-writer").exits(t, 0).says("2 tombstones")
	equal(t, j.rows(), []string{window("a", "240", 10), window("b", "14", 9)})
}

const salesInSQL = `
SET app = '${APP}';
CREATE SOURCE sales (shop text, cents bigint) WITH (topic = '${APP}-in');
CREATE MATERIALIZED VIEW totals AS SELECT shop, sum(cents) AS total FROM sales GROUP BY shop;
`

func TestViewsAreAddedChangedAndRescaled(t *testing.T) {
	t.Parallel()
	j := newStateJob(t)
	version := func(settings, view string) string {
		return writeFile(t, "job.sql", settings+salesInSQL+"CREATE MATERIALIZED VIEW best AS "+view+
			"; CREATE SINK out FROM best WITH (topic = '${APP}-out', primary_key = 'shop') KEY ENCODE TEXT;")
	}
	j.sell("a,5,0\nb,7,0\nc,1,0\na,4,0\n")
	j.run(writeFile(t, "job.sql", salesInSQL+"CREATE SINK out FROM totals WITH (topic = '${APP}-out', primary_key = 'shop') KEY ENCODE TEXT;")).exits(t, 0)

	const topTwo = "SELECT shop, total FROM totals ORDER BY total DESC LIMIT 2"
	j.run(version("", topTwo)).exits(t, exitFailed).says("--rebuild best")
	j.run(version("", topTwo), "--rebuild", "best").exits(t, 0)
	equal(t, j.rows(), []string{`"a"={"shop":"a","total":9}`, `"b"={"shop":"b","total":7}`})

	const aboveMean = "SELECT shop, total FROM totals WHERE total > (SELECT avg(cents) * 2 FROM sales)"
	j.sell("c,1,0\n")
	j.run(version("", aboveMean), "--rebuild", "best").exits(t, 0)
	equal(t, j.rows(), []string{`"a"={"shop":"a","total":9}`})

	j.call("rescale", version("SET tasks = 3;", aboveMean), "--yes").exits(t, 0)
	j.sell("d,0,0\n")
	j.run(version("SET tasks = 3;", aboveMean)).exits(t, 0)
	equal(t, j.rows(), []string{`"a"={"shop":"a","total":9}`, `"b"={"shop":"b","total":7}`})
}

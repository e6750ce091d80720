package cli

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// versions has "[[old|new]]" where they differ.
var versions = regexp.MustCompile(`(?s)\[\[(.*?)\|(.*?)]]`)

func versionOf(t *testing.T, text string, number int) string {
	name := "job.yaml"
	if strings.Contains(text, "CREATE SOURCE") {
		name = "job.sql"
	}
	return writeFile(t, name, versions.ReplaceAllString(text, fmt.Sprint("$", number)))
}

// sellFrom sends twenty sales of five shops, a minute apart.
func (j stateJob) sellFrom(first int) {
	var rows strings.Builder
	for i := first; i < first+20; i++ {
		fmt.Fprintf(&rows, "s%d,%d,%d\n", i*i%7%5, i*13%50+1, 1772442000000+int64(i)*60_000)
	}
	j.call("produce", j.app+"-in", "--partitions", "2", "--key", "value.shop", "--time", "value.at").reading("shop,cents,at\n"+rows.String()).exits(j.t, 0)
}

func withSteps(steps ...string) string {
	return "app: ${APP}\nsources: {sales: {topic: '${IN}'}}\nsteps:\n  - " + strings.Join(steps, "\n  - ") + "\n  - to: ${APP}-out\n"
}

func withView(query string) string {
	return "SET app = '${APP}'; CREATE SOURCE sales (shop text, cents bigint) WITH (topic = '${IN}');\nCREATE MATERIALIZED VIEW x AS " + query +
		"; CREATE SINK out FROM x WITH (topic = '${APP}-out', primary_key = 'k');"
}

func TestARebuiltJobEndsLikeANewOne(t *testing.T) {
	t.Parallel()
	const total = "aggregate: {total: {sum: value.cents}}"
	for name, text := range map[string]string{
		"loses its windows": withSteps("{name: x, [[window: {tumbling: 10m},|]] " + total + "}"),
		"gains windows":     withSteps("{name: x, [[|window: {tumbling: 10m},]] " + total + "}"),
		"shares with events": withSteps("key_by: value.at", "to: ${APP}-out",
			"{from: sales, filter: 'value.shop != \"s0\" && value.at < 1772442600000 or [[true|false]]'}", "{name: x, "+total+"}"),
		"view is simpler": withView("[[SELECT n % 3 AS k, count(*) AS n FROM (SELECT count(*) AS n FROM sales GROUP BY shop) s GROUP BY 1" +
			"|SELECT shop AS k, sum(cents) AS n FROM sales GROUP BY shop]]"),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			j := newStateJob(t)
			fresh := stateJob{t, j.app + "_new", j.dir, append(slices.Clone(j.env), "APP="+j.app+"_new")}
			j.sellFrom(0)
			j.run(versionOf(t, text, 1)).exits(t, 0)
			j.sellFrom(20)
			j.run(versionOf(t, text, 2), "--rebuild", "x").exits(t, 0)
			j.sellFrom(40)
			j.run(versionOf(t, text, 2), "--close-windows").exits(t, 0)
			fresh.run(versionOf(t, text, 2), "--close-windows").exits(t, 0)
			equal(t, j.rows(), fresh.rows())
		})
	}
}

func TestARebuildIsDueAgainWhenAnEarlierVersionComesBack(t *testing.T) {
	t.Parallel()
	j := newStateJob(t)
	text := withSteps("{name: priced, map: 'value.cents * [[1|2]]'}", "{name: x, aggregate: {total: {sum: value}}}")
	j.sellFrom(0)
	j.run(versionOf(t, text, 1), "--rebuild", "x").exits(t, 0)
	first := j.rows()
	j.run(versionOf(t, text, 2), "--rebuild", "priced").exits(t, 0)
	j.run(versionOf(t, text, 1), "--rebuild", "x").exits(t, 0).says("rebuilt")
	equal(t, j.rows(), first)
}

// The join takes back rows of any age, so a sum below it must have had the same input.
func TestAViewIsNotRebuiltFromOtherInputThanAJoinAboveItHas(t *testing.T) {
	t.Parallel()
	j := newStateJob(t)
	text := strings.Replace(withView("SELECT city AS k, sum(cents * [[1|2]]) AS total FROM located GROUP BY city"), "CREATE MATERIALIZED", `
CREATE TABLE shops (shop text PRIMARY KEY, city text) WITH (topic = '${APP}-shops');
CREATE VIEW located AS SELECT city, cents FROM sales JOIN shops USING (shop);
CREATE MATERIALIZED`, 1)
	move := func(city string) {
		j.call("produce", j.app+"-shops", "--key", "value.shop").reading("shop,city\ns0,"+city+"\n").exits(t, 0)
	}
	move("faro")
	j.sellFrom(0)
	j.run(versionOf(t, text, 1)).exits(t, 0)

	const since = "--since=1772442600000"
	j.run(versionOf(t, text, 2), "--rebuild", "x", since).exits(t, exitFailed).says("--rebuild x,located")
	j.run(versionOf(t, text, 2), "--rebuild", "x,located", since).exits(t, 0)
	j.run(versionOf(t, text, 1), "--rebuild", "x").exits(t, exitFailed).says("--rebuild x,located")
	j.run(versionOf(t, text, 1), "--rebuild", "x", since).exits(t, 0)
	move("braga")
	j.run(versionOf(t, text, 1)).exits(t, 0)
	equal(t, j.rows(), []string{`"{\"k\":\"braga\"}"={"k":"braga","total":33}`})

	j.run(versionOf(t, text, 1), "--rebuild", "x,located").exits(t, 0)
	text = strings.Replace(text, "SELECT city, cents FROM sales JOIN", "SELECT city, cents FROM (SELECT * FROM sales WHERE cents > 9) s JOIN", 1)
	j.run(versionOf(t, text, 1), "--keep", "located-join-shops").exits(t, 0)
	j.run(versionOf(t, text, 2), "--rebuild", "x").exits(t, exitFailed).says("--rebuild x,located")
}

func TestARebuildDeletesTheRowsOfAnEarlierRebuild(t *testing.T) {
	t.Parallel()
	j := newStateJob(t)
	text := withSteps(`filter: 'value.shop != "[[none|s0]]"'`, "{name: x, aggregate: {total: {sum: value.cents}}}")
	j.sellFrom(0)
	j.run(versionOf(t, text, 1)).exits(t, 0)
	for range 2 {
		j.run(versionOf(t, text, 2), "--rebuild", "x").exits(t, 0).says("0 records written, and 1 tombstones")
		j.run(versionOf(t, text, 1), "--rebuild", "x").exits(t, 0).says("1 records written, and 0 tombstones")
	}
}

// The changelog loses the records of expired windows, and with them every trace of who wrote their results.
func TestARebuildDeletesTheRowsOfWindowsThatHaveExpired(t *testing.T) {
	t.Parallel()
	const text = `SET app = '${APP}';
CREATE SOURCE sales (shop text, cents bigint, at timestamptz, WATERMARK FOR at AS at) WITH (topic = '${IN}');
CREATE SINK x AS SELECT window_start, shop, count(*) AS n FROM TUMBLE(sales, at, INTERVAL '1 day') [[|WHERE cents > 5]]
GROUP BY 1, 2 EMIT ON WINDOW CLOSE WITH (topic = '${APP}-out');`
	j := newStateJob(t)
	fresh := stateJob{t, j.app + "_new", j.dir, append(slices.Clone(j.env), "APP="+j.app+"_new")}
	for month := 1; month <= 4; month++ {
		var rows strings.Builder
		for i := range 280 {
			fmt.Fprintf(&rows, "s%d,%d,2026-%02d-%02dT09:00:00Z\n", i%10, i%10, month, i/10+1)
		}
		j.sell(rows.String())
		j.run(versionOf(t, text, 1)).exits(t, 0)
	}
	j.run(versionOf(t, text, 2), "--rebuild", "x").exits(t, 0)
	fresh.run(versionOf(t, text, 2)).exits(t, 0)
	equal(t, j.rows(), fresh.rows())
}

package main

import (
	"io"
	"regexp"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/levada-streams/levada/bench/internal/nexmark"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/testing/kafkatest"
)

// On Apache Kafka it runs only one query that repartitions and one that waits for windows to close, as JVMs are slow to start.
func TestNexmarkGivesTheRightOutput(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("the benchmark needs /proc")
	}
	o := options{workload: "nexmark", size: size{Records: 2000, WarmUp: nexmark.LeastWarmUp, Repeats: 1}, engine: "both", embedded: !kafkatest.Real()}
	want := `CPU-second\n +Levada\n(q\d+ [a-z ]+ [1-9]\d*\n){10}Geometric mean +[1-9]\d*\n`
	if kafkatest.Real() {
		o.only, want = []string{"q5", "q8"}, `Its best store +Ratio\n(q[58] [a-z ]+( +[\d.]+){7}\n){2}Geometric mean( +[\d.]+){7}\n`
	}
	var out strings.Builder
	if err := run(t.Context(), o, &out, io.Discard); err != nil {
		t.Fatal(err)
	}
	if !regexp.MustCompile(want).MatchString(out.String()) {
		t.Errorf("it printed:\n%s", &out)
	}
}

func TestNexmarkInSQLGivesTheRightOutput(t *testing.T) {
	if runtime.GOOS != "linux" || kafkatest.Real() {
		t.Skip("it runs on the embedded broker, and the benchmark needs /proc")
	}
	o := options{workload: "nexmark-sql", size: size{Records: 2000, WarmUp: nexmark.LeastWarmUp, Repeats: 1}, engine: "all", embedded: true}
	var out strings.Builder
	if err := run(t.Context(), o, &out, io.Discard); err != nil {
		t.Fatal(err)
	}
	if !regexp.MustCompile(`CPU-second\n +Levada\n(q\d+ [a-z ]+ [1-9]\d*\n){10}Geometric mean +[1-9]\d*\n`).MatchString(out.String()) {
		t.Errorf("it printed:\n%s", &out)
	}
}

func TestNexmarkRefusesWhatItCannotRun(t *testing.T) {
	enough := size{Records: nexmark.LeastRecords, WarmUp: nexmark.LeastWarmUp}
	for want, o := range map[string]options{
		`q13,q17, not "q4"`: {size: enough, only: []string{"q5", "q4"}},
		"-warm-up must":     {size: size{Records: enough.Records, WarmUp: enough.WarmUp - 1}},
		"-records must":     {size: size{Records: enough.Records - 1, WarmUp: enough.WarmUp}},
	} {
		if err := o.checkNexmarkOptions(auctionSite.workloads(enough)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestATableIsJudgedByEachKeysLastRecord(t *testing.T) {
	table := func(values ...string) histories {
		hs := histories{}
		for _, v := range values {
			hs.replace(0, &record.Record{Key: []byte("key"), Value: []byte(v)})
		}
		return hs
	}
	if err := compare(table("1", "2"), table("2")); err != nil {
		t.Error(err)
	}
	if compare(table("2", "1"), table("2")) == nil {
		t.Error("a wrong last record went unnoticed")
	}
}

func TestNexmarkSetsEachQueryAgainstItsBestStore(t *testing.T) {
	line := func(label string, rates ...int) queryLine {
		l := queryLine{label: label}
		for i, title := range []string{levadaName, streamsName, streamsMemoryName} {
			l.columns = append(l.columns, column{title, []measurement{{records: rates[i], cpu: time.Second}}})
		}
		return l
	}
	var out strings.Builder
	if err := reportQueries(newResults(&out, ""), []queryLine{line("a", 800, 100, 400), line("b", 200, 100, 25)}); err != nil {
		t.Fatal(err)
	}
	const want = "a 800 100 8.00 400 2.00 400 2.00 b 200 100 2.00 25 8.00 100 2.00 Geometric mean 400 100 4.00 100 4.00 200 2.00"
	if !strings.Contains(strings.Join(strings.Fields(out.String()), " "), want) {
		t.Errorf("it printed:\n%s", &out)
	}
}

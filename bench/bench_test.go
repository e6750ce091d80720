package main

import (
	"encoding/json"
	"errors"
	"io"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/testing/kafkatest"
	"github.com/levada-streams/levada/internal/testing/postgres"
)

func TestMain(m *testing.M) {
	runIfChild()
	// The JVMs of a test end before their optimising compiler has paid for itself.
	os.Setenv("JDK_JAVA_OPTIONS", "-XX:TieredStopAtLevel=1 -XX:-UsePerfData")
	os.Exit(m.Run())
}

// When the tests run on Apache Kafka, only the workloads that Kafka Streams takes part in are run.
func TestEveryWorkloadGivesTheRightOutput(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("the benchmark needs /proc")
	}
	r, err := newRig(t.Context(), !kafkatest.Real())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := r.close(); err != nil {
			t.Error(err)
		}
	})
	small := size{Records: 4000, WarmUp: 2000, Repeats: 1}
	cases := map[string]struct {
		size        size
		alone, both string // what it prints without and with Kafka Streams
	}{
		"assignment":  {size{Records: 400, Repeats: 1}, `No change +A node joins .*\n.*\nTasks moved +0 +0 +50 `, ""},
		"async":       {size{Records: 2000, Repeats: 1}, `Records +2000 +10 +200.00\nRecords a second +[1-9]\d* +[1-9]`, ""},
		"count":       {small, `Peak memory, MB +[1-9]\d*\n`, `Peak memory, MB +[1-9]\d*( +[1-9]\d* +[\d.]+){2}\n`},
		"cores":       {small, `Two cores +One core +Ratio\nRecords a second +[1-9]`, ""},
		"csv":         {small, `Records a CPU-second +[1-9]`, ""},
		"failover":    {size{WarmUp: 2000, Repeats: 1, Period: 100 * time.Millisecond}, `(?s)\nkill -9 +[1-9].*\nA node leaves +\d`, ""},
		"saturated":   {size{WarmUp: 200, Period: 300 * time.Millisecond}, `Tasks moved +\d+\n`, ""},
		"flights":     {size{Records: 4000}, `Counted +4000\nDropped as late +0\n`, `Counted +4000 +[1-9]\d* +[\d.]+\nDropped as late +0 +\d`},
		"floor":       {size{Records: 4000, WarmUp: 4000, Repeats: 1}, `Read bids +Copy bids .*\nRecords a CPU-second +[1-9]`, ""},
		"groups":      {small, `(?s)distinct of 2000 +distinct of 200 .*median of 2000 .*top of 200 `, ""},
		"growth":      {small, `(?s)Records written +6000 +6000 +1.00\n.*Records written +3000 +3000 +1.00\n.*at most 1.15`, ""},
		"idle":        {size{WarmUp: 200, Repeats: 1, Period: 300 * time.Millisecond}, `(?s)10 records a second\n.*Written, MB a day +[1-9]`, ""},
		"retention":   {size{Records: 2000, Repeats: leastRounds}, `(?s)Windows, 1 h: Disk, MB( +[\d.]+){4}\n.*Join, 1 h: Disk, MB( +[\d.]+){4}\n`, ""},
		"latency":     {size{WarmUp: 200, Repeats: 1, Period: 50 * time.Millisecond}, `(?s)default commit.*p99, ms +[1-9].*of 10 ms.*p99, ms +[1-9]`, ""},
		"memory":      {size{Records: 500}, `(?s)\nzstd batches( +[\d.]+){4}\n.*100 range queries: own memory, over the budget +[\d.]+ +at most 2`, ""},
		"nexmark":     {}, // It has a test of its own.
		"nexmark-sql": {}, // So has this.
		"restore":     {size{Records: 2000, Repeats: 1}, `Changelog records replayed +20\d\d\n`, ""},
		"sql":         {size{Records: 20_000, WarmUp: leastSQLWarmUp, Repeats: 1}, `(?s)SQL +Pipeline file +Ratio\nKeyed sum.*Windowed count`, ""},
		"sum":         {small, `Peak memory over budget +0.[1-9]`, ""},
		"tenfold":     {size{Records: 40_000, WarmUp: 200, Repeats: 1}, `longer run over shorter +\d`, ""}, // CPU is counted in ticks of 10 ms
		"uniform":     {small, `of 2000 equally likely keys`, ""},
		"wide":        {small, `Records a CPU-second +[1-9]`, ""},
		"peer":        {size{Records: 300_000, Repeats: 1}, `(?s)from a peer.*Changelog records replayed +[1-9]`, ""},
		"placement":   {small, `Records forwarded +6000 +0 +-\n`, ""},
		"postgres":    {small, `append +upsert.*\nRows a second +[1-9]\d* +[1-9]`, ""},
		"queries":     {size{Records: 500, Repeats: 1}, `(?s)Bare bbolt.*Bare HTTP +Ratio\nRouted, µs +\d`, ""},
	}
	for _, name := range benchmarkNames() {
		c, listed := cases[name]
		if !listed {
			t.Fatalf("%s has no test", name)
		}
		want := c.alone
		if kafkatest.Real() {
			want = c.both
		}
		if want == "" || name == "cores" && runtime.NumCPU() < 2 {
			continue
		}
		t.Run(name, func(t *testing.T) {
			if _, err := exec.LookPath("taskset"); err != nil && name == "cores" {
				t.Skip("taskset is not installed")
			}
			if name == "postgres" {
				postgres.Need(t)
			}
			o := options{workload: name, size: c.size, engine: "both", embedded: !kafkatest.Real()}
			if err := o.settle(io.Discard); err != nil {
				t.Fatal(err)
			}
			var out strings.Builder
			s := session{r, o, newResults(&out, r.brokerName), io.Discard}
			if err := s.run(t.Context()); err != nil {
				t.Fatal(err)
			}
			if err := s.out.writeJSON(io.Discard); err != nil || len(s.out.Tables) == 0 {
				t.Errorf("%d tables were saved: %v", len(s.out.Tables), err)
			}
			if !regexp.MustCompile(want).MatchString(out.String()) {
				t.Errorf("it printed:\n%s", &out)
			}
		})
	}
}

func TestACaseOverItsCapIsKilledAndFails(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("the benchmark needs /proc")
	}
	r, err := newRig(t.Context(), true)
	if err != nil {
		t.Fatal(err)
	}
	defer r.close()
	// No Go program runs in three times this budget.
	s := session{r, options{workload: "memory", size: size{Records: 500}, memory: 1}, newResults(io.Discard, ""), io.Discard}
	if _, err := s.peakOf(t.Context(), rangeQueries(s.Records, 100), new(brokerCost)); err == nil || !strings.Contains(err.Error(), "killed at the cap") {
		t.Errorf("the case ended with %v", err)
	}
}

func TestClicksAreAHundredBytesOfJSON(t *testing.T) {
	for _, r := range clicks(1000) {
		if len(r.Value) != 100 || !json.Valid(r.Value) {
			t.Fatalf("%d bytes: %s", len(r.Value), r.Value)
		}
	}
}

func TestTheCheckNoticesAnyDifferenceWithinAKey(t *testing.T) {
	// A record is four characters: key, value, time and partition.
	topic := func(records string) histories {
		hs := histories{}
		for r := range strings.FieldsSeq(records) {
			hs.add(int32(r[3]), &record.Record{Key: []byte(r[:1]), Value: []byte(r[1:2]), Time: int64(r[2])})
		}
		return hs
	}
	want := topic("a110 a220 b131")
	if err := compare(topic("b131 a110 a220"), want); err != nil {
		t.Errorf("keys in another order: %v", err)
	}
	for fault, got := range map[string]string{
		"a lost key":        "a110 a220",
		"a stray key":       "a110 a220 b131 c141",
		"a repeat":          "a110 a220 a220 b131",
		"a swap":            "a220 a110 b131",
		"another value":     "a310 a220 b131",
		"another time":      "a190 a220 b131",
		"another partition": "a110 a220 b130",
	} {
		if compare(topic(got), want) == nil {
			t.Errorf("%s went unnoticed", fault)
		}
	}
}

func TestATallyNoticesAnyWrongWindow(t *testing.T) {
	want := tally{"a": 2, "b": 1}
	if err := (tally{"a": 2, "b": 1}).compare(want); err != nil {
		t.Error(err)
	}
	for _, got := range []tally{{"a": 2}, {"a": 1, "b": 2}, {"a": 2, "b": 1, "c": 1}} {
		if got.compare(want) == nil {
			t.Errorf("%v went unnoticed", got)
		}
	}
}

func TestACensusNoticesAnyWrongUpdate(t *testing.T) {
	// An update is four digits: user, count, time and partition.
	take := func(updates string) (*census, error) {
		c, errs := newCensus(2), error(nil)
		for u := range strings.FieldsSeq(updates) {
			r := record.Record{Key: []byte(userPrefix + u[:1]), Value: []byte{7: u[1] - '0'}, Time: int64(u[2])}
			errs = errors.Join(errs, c.addUpdate(int32(u[3]), &r))
		}
		return c, errs
	}
	want, _ := take("0110 0220 1131")
	for updates, right := range map[string]bool{
		"1131 0110 0220": true,
		"0110 0220":      false, "0110 0220 1131 2141": false, "0110 0120 1131": false, "0220 0110 1131": false,
		"0190 0220 1131": false, "0110 0220 1130": false,
	} {
		got, err := take(updates)
		if err := errors.Join(err, got.compare(want)); (err == nil) != right {
			t.Errorf("%s: %v", updates, err)
		}
	}
}

func TestDelaysCountFromWhenARecordWasDue(t *testing.T) {
	f := &flow{pace: pace{time.Hour, 2}, first: 10, began: time.Now().Add(-5 * time.Hour), outlets: make([]outlet, 1)}
	for number := 9; number < 18; number++ {
		f.receive(0, number)
	}
	var hours []int
	for _, d := range f.delays(f.began.Add(time.Hour), f.began.Add(3*time.Hour)) {
		hours = append(hours, int(d.Hours()))
	}
	if want := []int{3, 3, 4, 4}; !slices.Equal(hours, want) {
		t.Errorf("got %v, want %v", hours, want)
	}
}

func TestStateThatKeepsGrowingFails(t *testing.T) {
	check := func(changelogs ...int64) error {
		var rounds []round
		for _, n := range changelogs {
			rounds = append(rounds, round{stored: stored{disk: 1, changelog: n}, restored: 1})
		}
		return checkLevel("job", rounds)
	}
	if err := check(10, 15, 12, 16); err != nil {
		t.Error(err)
	}
	if check(10, 20, 30, 40) == nil {
		t.Error("a changelog that grows with the input went unnoticed")
	}
}

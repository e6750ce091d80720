package main

import (
	"cmp"
	"context"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/streams"
)

// benchmarks lists what -workload can name. Each has a file of its own.
var benchmarks = map[string]*benchmark{
	"assignment":  &assignment,
	"async":       &async,
	"cores":       &cores,
	"count":       &count,
	"csv":         &onCSV,
	"failover":    &failover,
	"flights":     &flights,
	"floor":       &floor,
	"groups":      &groups,
	"growth":      &growth,
	"idle":        &idle,
	"latency":     &latency,
	"memory":      &memory,
	"nexmark":     &auctionSite,
	"nexmark-sql": &auctionSiteInSQL,
	"peer":        &fromPeer,
	"placement":   &placement,
	"postgres":    &toPostgres,
	"queries":     &queries,
	"restore":     &restore,
	"retention":   &retention,
	"saturated":   &saturated,
	"sql":         &inSQL,
	"sum":         &sum,
	"tenfold":     &tenfold,
	"uniform":     &uniform,
	"wide":        &wide,
}

// headline is what "all" stands for.
const headline = "count,sum,nexmark,nexmark-sql,restore,latency,idle,uniform,wide,tenfold,failover"

func benchmarkNames() []string { return slices.Sorted(maps.Keys(benchmarks)) }

// A benchmark runs some workloads, and prints how they compare.
type benchmark struct {
	size      size // the default
	workloads func(size) []workload
	run       func(context.Context, session, []workload) error
}

// duel races one workload on each engine, and reports what it costs.
func duel(about string, usual size, w workload) benchmark {
	return benchmark{size: usual, workloads: just(w), run: func(ctx context.Context, s session, _ []workload) error {
		entrants, err := s.onEachEngine(ctx, w)
		if err != nil {
			return err
		}
		columns, err := s.race(ctx, entrants)
		if err != nil {
			return err
		}
		s.raceHeading(about)
		return report(s.out, costRows, columns)
	}}
}

func just(w workload) func(size) []workload {
	return func(size) []workload { return []workload{w} }
}

// size says how much a benchmark does. Each uses only some of the fields.
type size struct {
	Records, WarmUp, Repeats int
	Period                   time.Duration
}

// or fills in the fields that are zero.
func (s size) or(d size) size {
	return size{cmp.Or(s.Records, d.Records), cmp.Or(s.WarmUp, d.WarmUp), cmp.Or(s.Repeats, d.Repeats), cmp.Or(s.Period, d.Period)}
}

// firstTime is that of every workload's first record, in milliseconds.
const firstTime = 1_700_000_000_000

// A workload is one job, written for each engine that runs it and as a plain
// computation. The job reads the topics <id>-<input> and writes <id>-out.
type workload struct {
	name       string // unique within its benchmark
	inputs     []string
	partitions int // of every input, and of the output

	// place gives the partition of the record numbered i. Nil means where Java's producer would put it.
	place func(i int, key []byte) int32

	// generate yields the same n records on every call, each with its input's
	// name. A longer run begins with the records of a shorter one. A record is
	// valid until the next.
	generate func(n int) iter.Seq2[string, *record.Record]

	levada func(id string) *streams.Topology
	// pipeline is a pipeline file for Levada to run instead, in which ${JOB} is the id.
	pipeline string
	// sql is a file of SQL, likewise.
	sql string
	// commitInterval is Levada's, if not its default.
	commitInterval time.Duration

	// java is the source of a class Job, with a static method
	// build(StreamsBuilder builder, String id). Empty leaves Kafka Streams out.
	java string
	// javaSources are more files to compile with it, by name, such as "Events.java".
	javaSources map[string]string
	// streamsSettings, each name=value, add to or override the usual ones.
	streamsSettings []string
	// The heap that the job needs on each kind of store, in MB, if not the usual one.
	rocksHeap, memoryHeap int
	// A stateless job has no stores, so Kafka Streams runs it only one way.
	stateless bool

	// flink is a script of Flink SQL, with the variables of flink.Expand. Empty leaves Flink out.
	flink string
	// flinkSources are the Java files of its functions, by name.
	flinkSources map[string]string
	// closesWindows says that the last results come of the watermark, and not of a record.
	closesWindows bool

	// untimed leaves the timestamps of the output unchecked.
	untimed bool
	// expect yields the right output. Order matters only within a key.
	expect func(input iter.Seq2[string, *record.Record]) iter.Seq[*record.Record]

	// verify, if set, replaces the comparison with expect. The job has had its first n records.
	verify func(ctx context.Context, r *rig, j job, n int) error

	// inspect, if set, checks more than the output.
	inspect func(measurement) error
}

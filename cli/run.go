package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/levada-streams/levada/actors"
	"github.com/levada-streams/levada/internal/collector"
	"github.com/levada-streams/levada/internal/model/graph"
	"github.com/levada-streams/levada/internal/schemaregistry"
	"github.com/levada-streams/levada/streams"
)

// The flags that belong to only one way of running.
var (
	fileFlags   = []string{"input", "partitions", "sort-by-time", "encoding", "decimal", "text", "serve", "output", "final"}
	brokerFlags = slices.Concat(kafkaFlags, registryFlags, []string{"state-dir", "remove-state", "skip-lost-history", "keep", "rebuild", "since", "sole-writer", "compression"}, clusterFlags)
)

type runOptions struct {
	config   actors.Config
	inputs   []string
	keep     []string
	load     loadOptions
	kafka    kafkaOptions
	registry registryOptions
	cluster  clusterOptions
	http     httpOptions
	serve    bool
	output   output
	final    bool
}

const (
	defaultMemory = 128 << 20
	memoryUsage   = "the budget for fetched input, pending output and cached state, such as 512MB or 2GiB"
)

const (
	helpOnFiles = `With --input, run needs no Kafka. It loads each source's files into an embedded broker, in order of their
event time, runs the job to their end and closes all windows. It then prints what each sink received, any dead
letters and parked late records, and a count of the records that reached no result. A job in SQL that has no sink
prints its views instead. The broker's log and the state lie under TMPDIR, and are removed at the end.

Files are read from their first row, wherever the source says to start. A table that has no event time is read
before any stream, and a stream that has none gets the time of the load. The files of a source with several topics
go to the first.`
	helpOnKafka = `With --brokers, run works on Kafka until SIGINT or SIGTERM, or with --until-end until it has processed
what the input holds now. A later run goes on from there, with the same windows open. A missing sink topic is
created. A missing source topic is waited for, or with --until-end is an error.

Start the same command again, with another --state-dir, and the two nodes share the work.`
	runOnKafka = "run FILE --brokers localhost:9092 --state-dir state"
)

func (p *program) newRun() *cobra.Command {
	o := runOptions{config: actors.Config{Memory: defaultMemory}, load: loadOptions{sortByTime: true}}
	cmd := p.onJob(&cobra.Command{
		Use:     "run",
		Short:   "Run a pipeline or a file of SQL, on local files or on Kafka",
		Long:    helpOnFiles + "\n\n" + helpOnKafka,
		Example: p.examples("run FILE --input clicks=clicks.csv", "run FILE --input clicks=clicks.csv --final --output table", runOnKafka),
	})
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringArrayVar(&o.inputs, "input", nil, "load CSV, TSV, JSON or Parquet as `SOURCE=PATH`: a file, a folder or a pattern; - is standard input; may be repeated")
	o.load.addFlags(flags)
	o.output.addFlag(flags)
	flags.BoolVar(&o.final, "final", false, "with --input, "+finalUsage)
	flags.BoolVar(&o.serve, "serve", false, "with --input, stay up for queries after the end, on --http or a free port")
	o.kafka.addFlags(flags, "the Kafka brokers to run on")
	addTopicFlags(flags, &o.config)
	flags.StringVar(&o.config.Dir, "state-dir", "", "the `DIR` for local state; one process uses it at a time, and rebuilds it from Kafka if it is lost")
	flags.BoolVar(&o.config.UntilEnd, "until-end", false, "process what the input holds now, commit and exit")
	flags.BoolVar(&o.config.CloseWindows, "close-windows", false, "with --until-end, also close every window for good; later runs are refused until a reset")
	flags.BoolVar(&o.config.RemoveState, "remove-state", false, "remove the local state on a clean close; Kafka keeps its changelog")
	flags.BoolVar(&o.config.SkipLostHistory, "skip-lost-history", false, "go on without changelog or repartition records that Kafka has deleted")
	addKeepFlag(flags, &o.keep)
	addRebuildFlags(flags, &o.config)
	flags.Var((*size)(&o.config.Memory), "memory", memoryUsage)
	flags.DurationVar(&o.config.CommitInterval, "commit-interval", 0, "the `DURATION` between commits, such as 1s (default 31ms, stretched to fit the load)")
	flags.StringVar(&o.config.Compression, "compression", "none", "the `CODEC` of what the job writes to Kafka: none, lz4, snappy, zstd or gzip")
	o.http.addFlags(flags, "serve the web page, queries, metrics and probes on `HOST:PORT`; port 0 takes a free one")
	flags.StringVar(&o.http.certFile, "http-tls-cert", "", "the `PATH` of a certificate for --http, which then takes plain HTTP only from loopback")
	flags.StringVar(&o.http.keyFile, "http-tls-key", "", "the `PATH` of that certificate's key")
	flags.BoolVar(&o.http.pprof, "pprof", false, "also serve Go's profiles at /debug/pprof/, behind the same token")
	o.cluster.addFlags(flags)
	o.registry.addFlags(flags)

	if p.job != nil {
		cmd.Short, cmd.Long, cmd.Example = "Run the job on Kafka", helpOnKafka, p.examples(runOnKafka)
		for _, name := range slices.Concat(fileFlags, registryFlags) {
			flags.Lookup(name).Hidden = true
		}
	}
	cmd.RunE = action(func(ctx context.Context, args []string) error { return p.run(ctx, args, flags, o) })
	return cmd
}

func (p *program) run(ctx context.Context, args []string, flags *pflag.FlagSet, o runOptions) error {
	if p.job != nil {
		if err := o.checkForGo(flags, p.name); err != nil {
			return err
		}
	}
	onFiles, err := o.check(flags)
	if err != nil {
		return err
	}
	defer collector.Fit(o.config.Memory)()
	if onFiles {
		file, err := p.loadPipeline(args[0], true)
		if err != nil {
			return err
		} else if err := file.CheckRun(); err != nil {
			return mistake{err}
		}
		file.Topology.Keep(o.keep...)
		return runOnFiles(ctx, file, o)
	}
	j, err := p.loadJob(args)
	if err != nil {
		return err
	}
	if j.file != nil && j.file.CheckRun() != nil {
		return mistake{j.file.CheckRun()}
	}
	o.config.ID = j.name
	j.topology.Keep(o.keep...)
	return runOnBrokers(ctx, j, o)
}

func addKeepFlag(flags *pflag.FlagSet, names *[]string) {
	flags.StringSliceVar(names, "keep", nil, "go on with the state of this `NAME`, which means the same although the job has changed, or with the rows that this sink has; may be repeated")
}

// checkForGo refuses the flags that only a pipeline file can use. Their variables are ignored.
func (o *runOptions) checkForGo(flags *pflag.FlagSet, program string) error {
	if i := slices.IndexFunc(fileFlags, flags.Changed); i >= 0 {
		return mistakef("--%s is for pipeline files, which say how a row becomes a record. To try this job on a file, "+
			"start %s broker, load the file with %[2]s produce, and run with --brokers", fileFlags[i], program)
	}
	if i := slices.IndexFunc(registryFlags, flags.Changed); i >= 0 {
		return mistakef("--%s is for pipeline files: a job in Go names its registry where it makes its serdes", registryFlags[i])
	}
	if o.inputs = nil; len(o.kafka.brokers) == 0 {
		return errNoBrokers
	}
	return nil
}

// check picks the way to run. Variables for the other way are ignored, but not flags.
func (o *runOptions) check(flags *pflag.FlagSet) (onFiles bool, err error) {
	onFiles = flags.Changed("input") || len(o.inputs) > 0 && !flags.Changed("brokers")
	way, foreign := "--brokers", fileFlags
	if onFiles {
		way, foreign = "--input", brokerFlags
	} else if len(o.kafka.brokers) == 0 {
		return false, mistakef("say what to run on: --input SOURCE=PATH for files, or --brokers HOST:PORT for Kafka")
	}
	for _, name := range foreign {
		if flags.Changed(name) {
			return false, mistakef("--%s does not go with %s", name, way)
		}
	}
	switch {
	case o.config.CommitInterval < 0:
		err = mistakef("--commit-interval cannot be negative")
	case onFiles && !o.serve && (flags.Changed("http") || flags.Changed("token-file")):
		err = mistakef("with --input, --http and --token-file need --serve")
	case (o.http.certFile == "") != (o.http.keyFile == ""):
		err = mistakef("HTTPS needs both --http-tls-cert and --http-tls-key")
	case flags.Changed("pprof") && o.http.address == "" && !o.serve:
		err = mistakef("--pprof needs --http HOST:PORT, or --serve with --input")
	case onFiles:
	case o.config.Dir == "":
		err = mistakef("--brokers needs --state-dir DIR, a folder for the job's local state")
	case o.config.CloseWindows && !o.config.UntilEnd:
		err = mistakef("--close-windows needs --until-end")
	}
	return onFiles, err
}

// leastServed is how long after its start a node that has failed still serves. One that meets the same bad record again
// fails within milliseconds, and an open page, which looks for its node once a second, would never hear why.
const leastServed = 1500 * time.Millisecond

func runOnBrokers(ctx context.Context, j *loadedJob, o runOptions) error {
	config := o.config
	if err := o.kafka.applyTo(&config); err != nil {
		return err
	}
	registry, err := o.registry.applyTo(j.file)
	if err != nil {
		return err
	}
	if err := o.cluster.applyTo(&config); err != nil {
		return err
	}
	config.Logger = newLogger(slog.LevelInfo)
	var app *actors.App
	var standing error
	if config.UntilEnd && j.file != nil && j.file.SQL != nil && j.file.Fails() {
		config.AtEnd = func(ctx context.Context) {
			if err := j.file.StandingError(ctx, app); ctx.Err() == nil && !errors.Is(err, streams.ErrUnavailable) { // another node may have left
				standing = err
			}
		}
	}
	app, err = actors.New(j.topology, config)
	if err != nil {
		return mistake{err}
	}
	if j.file != nil {
		stopChecking, err := checkFields(ctx, j.file, config)
		if err != nil {
			return err
		}
		defer stopChecking()
	}
	stopServing, err := o.http.serve(o.http.routes(app))
	if err != nil {
		return err
	}
	closeOnSignal()
	served := time.After(leastServed)
	if config.UntilEnd {
		err = runToEnd(ctx, app, config, registry)
	} else {
		err = app.Run(ctx)
	}
	if err != nil && o.http.address != "" {
		select {
		case <-served:
		case <-ctx.Done():
		}
	}
	// The routes stay up through a hand-over, so that requests under way are answered and /readyz can say why it fails.
	if err := errors.Join(err, standing, stopServing()); err != nil {
		return err
	}
	counters := app.Counters()
	var parked string
	if counters["parked"] > 0 && counters["null_key"] > 0 {
		parked = "; records that are late or have no key are parked in " + graph.LateTopic(j.name)
	} else if counters["parked"] > 0 {
		parked = "; late records are parked in " + graph.LateTopic(j.name)
	}
	say("%s: closed; %s%s", j.name, leftOut(counters), parked)
	return nil
}

// registryPatience is as long as a command waits for its first broker.
const registryPatience = 10 * time.Second

// runToEnd gives up if it cannot reach Kafka, or a registry that is not nil, at the start. Later outages are waited out.
func runToEnd(ctx context.Context, app *actors.App, config actors.Config, registry *schemaregistry.Client) error {
	client, err := connectAs(config)
	if err != nil {
		return err
	}
	_, err = client.Topics(ctx)
	if client.Close(); err == nil && registry != nil {
		err = registry.Reach(ctx, registryPatience)
	}
	if err != nil {
		return err
	}
	defer showRunning(app)()
	return app.Run(ctx)
}

// leftOut counts the records that reached no result.
func leftOut(counters map[string]int64) string {
	parts := []string{
		fmt.Sprintf("%d skipped", counters["skipped"]),
		fmt.Sprintf("%d late", counters["late"]),
		fmt.Sprintf("%d with a null key", counters["null_key"]),
	}
	if n := counters["duplicate"]; n > 0 {
		parts = append(parts, count(n, "duplicate"))
	}
	if n := counters["superseded"]; n > 0 {
		parts = append(parts, fmt.Sprintf("%d older than their rows", n))
	}
	if n := counters["missed"]; n > 0 {
		parts = append(parts, fmt.Sprintf("%d with no row to join", n))
	}
	if n := counters["dead_letter"]; n > 0 {
		parts = append(parts, count(n, "dead letter"))
	}
	if n := counters["null_value"]; n > 0 {
		parts = append(parts, fmt.Sprintf("%d with a null value", n))
	}
	return strings.Join(parts, ", ")
}

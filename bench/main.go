// Bench measures what jobs cost on Levada, and some of them on Kafka Streams
// and Flink too, against one broker, and checks every output. It needs Linux, for /proc.
// bench/README.md has the method.
//
//	go run ./bench
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"slices"
	"strings"
	"syscall"
)

type options struct {
	workload string
	size
	engine          string
	embedded        bool
	profile         string
	memory          int64
	compression     string
	jvm, properties string
	flinkConfig     string
	only            []string // the jobs to run, of a workload that has several; none means all
	json, chart     string
	brokers         []string
}

func main() {
	runIfChild()
	var o options
	flag.StringVar(&o.workload, "workload", "count", "what to measure: all, or a `list` of "+strings.Join(benchmarkNames(), ", "))
	flag.IntVar(&o.Records, "records", 0, "records in a measured run (default: by workload)")
	flag.IntVar(&o.WarmUp, "warm-up", 0, "records that each process handles before it is measured (default: by workload)")
	flag.IntVar(&o.Repeats, "repeats", 0, "runs of each job, whose median is reported; for retention, the rounds (default: by workload)")
	flag.DurationVar(&o.Period, "period", 0, "how long latency, idle, failover and saturated watch each state (default: by workload)")
	flag.StringVar(&o.engine, "engine", "all", "all, or a `list` of levada, kafka-streams and flink; both stands for the first two")
	flag.BoolVar(&o.embedded, "embedded", false, "run Levada alone on the embedded broker, as happens without Java")
	flag.Func("brokers", "run on your own cluster, at `host:port,...`", func(s string) error {
		if o.brokers = list(s); len(o.brokers) == 0 {
			return errors.New("it names no broker")
		}
		return nil
	})
	flag.Int64Var(&o.memory, "memory", 0, "Levada's memory budget, in `MB` (default: its own)")
	flag.StringVar(&o.compression, "compression", "", "the `codec` with which Levada writes (default: its own)")
	flag.StringVar(&o.profile, "cpuprofile", "", "write a CPU profile of Levada's last run to this `file`")
	flag.StringVar(&o.jvm, "jvm", "", "`flags` for the JVMs of Kafka Streams and Flink (default: the throughput collector, on a heap that fits the job)")
	flag.StringVar(&o.properties, "streams-config", "", "more settings for Kafka Streams, as `name=value,...`")
	flag.StringVar(&o.flinkConfig, "flink-config", "", "more settings for Flink, as `name=value,...`")
	flag.Func("queries", "the Nexmark queries to run, as `q0,q1,...` (default: all)", func(s string) error { o.only = list(s); return nil })
	flag.StringVar(&o.json, "json", "", "save every run's figures, the settings and the machine to this `file`")
	flag.StringVar(&o.chart, "chart", "", "draw the figures in this SVG `file`")
	flag.Parse()
	if flag.NArg() > 0 {
		flag.Usage()
		os.Exit(2)
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
	err := run(ctx, o, os.Stdout, os.Stderr)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

// names lists the workloads to run.
func (o options) names() []string {
	if o.workload == "all" {
		return list(headline)
	}
	return list(o.workload)
}

func (o options) validate() error {
	names, engines, known := o.names(), o.chosenEngines(), options{engine: "all"}
	switch {
	case runtime.GOOS != "linux":
		return errors.New("it reads CPU time and memory from /proc, so it needs Linux")
	case len(names) == 0 || slices.ContainsFunc(names, func(name string) bool { return benchmarks[name] == nil }):
		return fmt.Errorf("-workload is all, or a list of %s; not %q", strings.Join(benchmarkNames(), ", "), o.workload)
	case len(engines) == 0 || slices.ContainsFunc(engines, func(e string) bool { return !known.runs(e) }):
		return fmt.Errorf("-engine is all, both, or a list of levada, kafka-streams and flink; not %q", o.engine)
	case o.Records < 0 || o.WarmUp < 0 || o.Repeats < 0 || o.Period < 0 || o.memory < 0:
		return errors.New("-records, -warm-up, -repeats, -period and -memory cannot be negative")
	case o.embedded && len(o.brokers) > 0:
		return errors.New("-embedded does not go with -brokers")
	case len(o.only) > 0 && !slices.ContainsFunc(names, isNexmark):
		return errors.New("-queries needs -workload nexmark or nexmark-sql")
	}
	for i, name := range names {
		if slices.Contains(names[:i], name) {
			return fmt.Errorf("-workload names %s twice; use -repeats", name)
		}
		if on := benchmarks[name].runsOn(); !slices.ContainsFunc(on, o.runs) {
			return fmt.Errorf("-workload %s runs on %s only", name, strings.Join(on, " and "))
		}
	}
	for name, settings := range map[string]string{"-streams-config": o.properties, "-flink-config": o.flinkConfig} {
		for _, setting := range list(settings) {
			if !strings.Contains(setting, "=") {
				return fmt.Errorf("%s takes name=value, not %q", name, setting)
			}
		}
	}
	return nil
}

// settle checks the options. Without Java it falls back to Levada alone, on the embedded broker if none is given.
func (o *options) settle(progress io.Writer) error {
	if err := o.validate(); err != nil {
		return err
	}
	alone := o.embedded
	for _, program := range []string{"java", "javac", "mvn"} {
		if _, err := exec.LookPath(program); err != nil && !alone {
			fmt.Fprintf(progress, "%s is not installed, so only Levada can run\n", program)
			alone = true
		}
	}
	if alone {
		if !o.runs(levadaFlag) {
			return errors.New("running Kafka Streams or Flink needs Apache Kafka, a JDK 17 or later, and Maven")
		}
		o.engine, o.embedded = levadaFlag, len(o.brokers) == 0
	}
	return nil
}

func run(ctx context.Context, o options, out, progress io.Writer) (err error) {
	if err := o.settle(progress); err != nil {
		return err
	}
	r, err := newRig(ctx, o.embedded, o.brokers...)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, r.close()) }()
	if len(o.brokers) > 0 {
		fmt.Fprintf(progress, "The names of this run's topics begin with %s\n", r.prefix)
	}
	s := session{r, o, newResults(out, r.brokerName), progress}
	if err := s.save(); err != nil { // A file that cannot be written is better found now.
		return err
	}
	return s.run(ctx)
}

// list splits at commas.
func list(s string) []string { return strings.FieldsFunc(s, func(r rune) bool { return r == ',' }) }

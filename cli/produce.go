package cli

import (
	"context"
	"math"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/levada-streams/levada/internal/lang/userfunc"
	"github.com/levada-streams/levada/internal/model/outage"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/plan"
	"github.com/levada-streams/levada/pipeline/compiler"
)

type produceOptions struct {
	load                            loadOptions
	kafka                           kafkaOptions
	registry                        registryOptions
	formats                         plan.Formats
	key, time, timeFormat, timeZone string
	functions                       []userfunc.Definition
	orderStated                     bool // --sort-by-time is given, as true or false
}

func (p *program) newProduce() *cobra.Command {
	o := produceOptions{functions: p.functions, load: loadOptions{sortByTime: true}}
	cmd := &cobra.Command{
		Use:   "produce TOPIC [PATH]",
		Short: "Load files into a topic, one record a row",
		Long: `Produce loads CSV, TSV, JSON Lines, JSON or Parquet files into a topic, which it creates if needed.
PATH is a file, a folder, or a pattern such as 'logs/**/*.csv', and may be repeated.
With no PATH, or with -, it reads standard input.

With --time, the rows are loaded in order of time. Without it they keep their order, and are refused if they
have columns of times but are in the order of none of them, unless --sort-by-time is set to false.

A load is all or nothing, so one that has failed can be repeated. It waits under TMPDIR until every row has been
read, and then has a minute to be sent, a second more for each 100 KB, and at most 15 minutes. JSON from a pipe
is the exception, unless you pass --sort-by-time: it is sent as it arrives, in its own order, and an error counts
the rows that are in the topic.

Keys go to the partitions that Java's producer would choose. If the topic exists, --partitions must match it or be
left out. A topic that is created with --time has no time limit on retention. An existing topic keeps its own,
and a row that is older than that is refused.`,
		Example: p.examples("produce clicks clicks.csv --brokers localhost:9092 --key value.user --time value.at"),
		Args:    takes(1, math.MaxInt),
	}
	cmd.RunE = action(func(ctx context.Context, args []string) error {
		if len(args) == 1 {
			args = append(args, "-")
		}
		o.orderStated = cmd.Flags().Changed("sort-by-time") || os.Getenv("LEVADA_SORT_BY_TIME") != ""
		return o.produce(ctx, args[0], args[1:])
	})
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&o.key, "key", "", "an `EXPR` for the key, such as value.user (default none)")
	flags.StringVar(&o.time, "time", "", "an `EXPR` for the time: epoch milliseconds, or a date and time as text (default now)")
	flags.StringVar(&o.timeFormat, "time-format", "", "the `FORMAT` of --time, as a source's time_format")
	flags.StringVar(&o.timeZone, "time-zone", "", "the `ZONE` of a --time that names none, such as Europe/Lisbon (default UTC)")
	flags.StringVar(&o.formats.Format, "format", "json", "the `FORMAT` of values: json, string, avro, protobuf or json_schema")
	flags.StringVar(&o.formats.Schema, "schema", "", "the `PATH` of their schema, which is registered (default the latest of TOPIC-value)")
	flags.StringVar(&o.formats.Message, "message", "", "the `NAME` of the Protobuf message (default the schema's first)")
	flags.StringVar(&o.formats.KeyFormat, "key-format", "string", "the `FORMAT` of keys: long, or as --format")
	flags.StringVar(&o.formats.KeySchema, "key-schema", "", "the `PATH` of their schema (default the oldest of TOPIC-key)")
	o.load.addFlags(flags)
	o.kafka.addFlags(flags, "the Kafka brokers to write to")
	o.registry.addFlags(flags)
	return cmd
}

func (o *produceOptions) produce(ctx context.Context, topic string, given []string) error {
	if len(o.kafka.brokers) == 0 {
		return errNoBrokers
	}
	if o.orderStated && o.load.sortByTime && o.time == "" {
		return mistakef("--sort-by-time needs --time EXPR")
	}
	paths, err := findFiles(given)
	if err != nil {
		return err
	}
	source, err := plan.NewSource(topic, o.key, o.time, o.timeFormat, o.timeZone, o.functions...)
	if err != nil {
		return mistake{err}
	}
	registry, err := o.registry.connect(ctx)
	if err != nil {
		return err
	}
	recode, err := o.formats.Recoder(topic, registry)
	if outage.Is(err) {
		return err
	} else if err != nil {
		return mistake{err}
	}
	client, err := o.kafka.connect()
	if err != nil {
		return err
	}
	defer client.Close()
	closeOnSignal()

	u := upload{loader: loader{loadOptions: o.load, client: client, topic: topic, paths: paths}, timed: source.Timed}
	u.sortByTime = u.sortByTime && source.Timed
	if u.sortsAPipe = u.sortByTime && o.orderStated; !source.Timed && !o.orderStated {
		u.order = &timeOrder{byName: map[string]*watchedColumn{}}
	}
	u.rows.Wanted = compiler.Columns(source, "--key", "--time")
	if source.Timed {
		// Kafka's retention goes by record time, and would delete old rows within minutes.
		u.configs = map[string]string{"retention.ms": "-1"}
	}
	var keyless int64
	load := source.Loader()
	u.convert = func(value []byte) (record.Record, error) {
		if u.order != nil {
			u.order.row = value
		}
		r, err := load(value)
		if err == nil {
			err = recode(&r)
		}
		if r.Time == record.NoTime {
			r.Time = time.Now().UnixMilli()
		}
		if r.Key == nil {
			keyless++
		}
		return r, err
	}
	if err := u.run(ctx); err != nil {
		return err
	}
	say("%s: wrote %s to %s; %d with a null key", topic, count(u.written, "record"), count(len(u.outputs), "partition"), keyless)
	return nil
}

package cli

import (
	"context"
	"errors"
	"fmt"
	"math"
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
}

func (p *program) newProduce() *cobra.Command {
	o := produceOptions{functions: p.functions}
	cmd := &cobra.Command{
		Use:   "produce TOPIC [PATH]",
		Short: "Load files into a topic, one record a row",
		Long: `Produce loads CSV, TSV, JSON Lines, JSON or Parquet files into a topic, which it creates if needed.
PATH is a file, a folder, or a pattern such as 'logs/**/*.csv', and may be repeated.
With no PATH, or with -, it reads standard input, and sends JSON from a pipe as it arrives.

Keys go to the partitions that Java's producer would choose. If the topic exists, --partitions must match it or be
left out. A topic that is created with --time has no time limit on retention, because Kafka would soon delete
records with old timestamps. An existing topic keeps its own limit.

A load is not one transaction. If it fails, the rows before the failure stay in the topic, and the message counts
them; loading the same file again would repeat them.`,
		Example: p.examples("produce clicks clicks.csv --brokers localhost:9092 --key value.user --time value.at"),
		Args:    takes(1, math.MaxInt),
		RunE: action(func(ctx context.Context, args []string) error {
			if len(args) == 1 {
				args = append(args, "-")
			}
			return o.produce(ctx, args[0], args[1:])
		}),
	}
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
	if o.load.sortByTime && o.time == "" {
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

	l := loader{loadOptions: o.load, client: client, topic: topic, paths: paths}
	l.rows.Wanted = compiler.Columns(source, "--key", "--time")
	if source.Timed {
		// Kafka's retention goes by record time, and would delete old rows within minutes.
		l.configs = map[string]string{"retention.ms": "-1"}
	}
	var keyless int64
	load := source.Loader()
	l.convert = func(value []byte) (record.Record, error) {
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
	if err = l.load(ctx); errors.Is(err, context.Canceled) {
		err = errInterrupted
	}
	switch {
	case l.inDoubt && l.written == 0:
		return fmt.Errorf("%w (topic %q may have any of the first %s)", err, topic, count(l.held, "row"))
	case l.inDoubt:
		return fmt.Errorf("%w (topic %q already has the first %s, and may have any of the next %d)", err, topic, count(l.written, "row"), l.held)
	case err != nil && l.written > 0:
		return fmt.Errorf("%w (topic %q already has the first %s)", err, topic, count(l.written, "row"))
	case err != nil:
		return err
	}
	say("%s: wrote %s to %s; %d with a null key", topic, count(l.written, "record"), count(len(l.outputs), "partition"), keyless)
	return nil
}

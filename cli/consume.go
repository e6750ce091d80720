package cli

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/levada-streams/levada/internal/kafka"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/internal/schemaregistry"
)

func (p *program) newConsume() *cobra.Command {
	var reach kafkaOptions
	var registry registryOptions
	var untilEnd, final bool
	var form output
	cmd := &cobra.Command{
		Use:   "consume TOPIC",
		Short: "Print a topic's committed records",
		Long: `Consume prints a topic's committed records from its start, and follows it until SIGINT or SIGTERM.
With --until-end it waits for open transactions, prints one partition after another, and exits.

A key prints as text, and a value as JSON if it is JSON or else as text. Other bytes print as {"base64":…}.
Keys and values in JSON Schema print as JSON, and with --registry so do those in Avro and Protobuf.
A dead letter also has the field dead_letter, which says where the record came from and why it failed.`,
		Example: p.examples("consume page-totals --brokers localhost:9092 --until-end"),
		Args:    takes(1, 1),
		RunE: action(func(ctx context.Context, args []string) error {
			if final && !untilEnd {
				return mistakef("--final needs --until-end")
			}
			show, err := registry.show(ctx, args[0])
			if err != nil {
				return err
			}
			client, err := reach.connect()
			if err != nil {
				return err
			}
			defer client.Close()
			closeOnSignal()
			out := &printer{rowPrinter: form.printer(ctx, shape{columns: recordShape.columns, endless: !untilEnd})}
			switch {
			case final:
				return out.end(out.printFinal(ctx, client, args[0], show, false))
			case untilEnd:
				return out.end(out.printTopic(ctx, client, args[0], show))
			}
			if err := out.end(out.followTopic(ctx, client, args[0], show)); !errors.Is(err, context.Canceled) {
				return err
			}
			return nil
		}),
	}
	cmd.Flags().SortFlags = false
	reach.addFlags(cmd.Flags(), "the Kafka brokers to read from")
	cmd.Flags().BoolVar(&untilEnd, "until-end", false, "print what the topic holds now, and exit")
	cmd.Flags().BoolVar(&final, "final", false, "with --until-end, "+finalUsage)
	form.addFlag(cmd.Flags())
	registry.addFlags(cmd.Flags())
	return cmd
}

var errNoBrokers = mistakef("--brokers HOST:PORT is needed; the broker command starts one for trying")

const (
	followCredit = 256 << 10 // bytes fetched ahead for each partition
	lookInterval = time.Second
)

// follower prints from all partitions of a topic as their records arrive.
type follower struct {
	out     *printer
	client  *kafka.Client
	topic   string
	show    showFunc
	feeds   []*kafka.Feed
	inbox   inbox
	waiting bool // for the topic, and has said so
}

// followTopic waits for the topic if need be, and takes up partitions that are added to it.
func (p *printer) followTopic(ctx context.Context, client *kafka.Client, topic string, show showFunc) error {
	f := follower{out: p, show: show, client: client, topic: topic, inbox: inbox{ready: make(chan struct{}, 1)}}
	defer func() {
		for _, feed := range f.feeds {
			feed.Stop()
		}
	}()
	ticker := time.NewTicker(lookInterval)
	defer ticker.Stop()
	err := f.look(ctx)
	for err == nil {
		select {
		case <-f.inbox.ready:
			err = f.print(ctx)
		case <-ticker.C:
			err = f.look(ctx)
		case <-ctx.Done():
			err = ctx.Err()
		}
	}
	return err
}

func (f *follower) look(ctx context.Context) error {
	partitions, spans, err := describe(ctx, f.client, f.topic)
	if errors.Is(err, errNoTopic) && len(f.feeds) == 0 {
		if !f.waiting {
			say("waiting for topic %q, which does not exist yet", f.topic)
		}
		f.waiting = true
		return nil
	} else if err != nil {
		return err
	}
	for i := len(f.feeds); i < len(partitions); i++ {
		f.feeds = append(f.feeds, f.client.Follow(partitions[i], spans[partitions[i]].Start, followCredit, f.inbox.put))
	}
	return nil
}

func (f *follower) print(ctx context.Context) error {
	fetches, failed := f.inbox.take()
	for _, fetched := range fetches {
		for r := range fetched.Batch.All() {
			if err := cmp.Or(ctx.Err(), f.out.printRecord(fetched.Partition, r, f.show)); err != nil {
				return err
			}
		}
		f.feeds[fetched.Partition.Index].Credit(fetched.Batch.Size())
		fetched.Batch.Release()
	}
	if failed != nil {
		failed = fmt.Errorf("follow topic %q: %w", f.topic, failed)
	}
	return errors.Join(failed, f.out.flush())
}

// inbox takes deliveries without blocking, as feeds require. Their credit bounds it.
type inbox struct {
	ready   chan struct{}
	mu      sync.Mutex
	fetches []record.Fetched
	err     error
}

func (in *inbox) put(fetched record.Fetched, err error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	switch {
	case err != nil:
		in.err = err
	case fetched.Batch == nil:
		return
	default:
		in.fetches = append(in.fetches, fetched)
	}
	select {
	case in.ready <- struct{}{}:
	default:
	}
}

func (in *inbox) take() ([]record.Fetched, error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	fetches := in.fetches
	in.fetches = nil
	return fetches, in.err
}

// showAny prints a record of unknown format without losing any of its bytes, but for the id of a JSON Schema.
func showAny(r *record.Record) (key, value json.RawMessage, err error) {
	if key = schemaregistry.Unframed(r.Key); len(key) == len(r.Key) || !isJSON(key) {
		key, err = showBytes(r.Key)
	}
	if value = schemaregistry.Unframed(r.Value); err != nil || isJSON(value) {
		return key, value, err
	}
	value, err = showBytes(r.Value)
	return key, value, err
}

func isJSON(b []byte) bool { return json.Valid(b) && utf8.Valid(b) }

func showBytes(b []byte) (json.RawMessage, error) {
	switch {
	case b == nil:
		return nil, nil
	case !utf8.Valid(b) || bytes.IndexByte(b, 0) >= 0:
		return json.Marshal(map[string][]byte{"base64": b})
	}
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(string(b))
	return text.Bytes(), err
}

package cli

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/levada-streams/levada/internal/kafka"
	"github.com/levada-streams/levada/internal/model/deadletter"
	"github.com/levada-streams/levada/internal/model/record"
)

// showFunc turns a record's key and value into JSON. Nil stands for null.
type showFunc func(*record.Record) (key, value json.RawMessage, err error)

// printer writes records as JSON Lines.
type printer struct {
	w       *bufio.Writer
	encoder *json.Encoder
	printed int64
}

func newPrinter(out io.Writer) *printer {
	w := bufio.NewWriterSize(out, 64<<10)
	return &printer{w: w, encoder: newLineEncoder(w)}
}

type printedRecord struct {
	Topic     string          `json:"topic"`
	Partition int32           `json:"partition"`
	Offset    int64           `json:"offset"`
	Time      int64           `json:"time"`
	Key       json.RawMessage `json:"key"`
	Value     json.RawMessage `json:"value"`
	// DeadLetter is set if the record is one.
	DeadLetter *printedDeadLetter `json:"dead_letter,omitempty"`
}

type printedDeadLetter struct {
	App       string `json:"app"`
	Cause     string `json:"cause"`
	Step      string `json:"step"`
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	Offset    int64  `json:"offset"`
	Final     string `json:"final,omitempty"`
}

func (p *printer) print(ctx context.Context, at record.Partition, r *record.Record, show showFunc) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	key, value, err := show(r)
	if err != nil {
		return fmt.Errorf("topic %q, partition %d, offset %d: %w", at.Topic, at.Index, r.Offset, err)
	}
	p.printed++
	out := printedRecord{at.Topic, at.Index, r.Offset, r.Time, key, value, nil}
	if l, err := deadletter.Parse(r); err == nil {
		out.DeadLetter = &printedDeadLetter{l.App, l.Cause, l.Step, l.At.Topic, l.At.Index, l.Input.Offset, l.Final}
	}
	return p.encoder.Encode(out)
}

// printTopic prints what is committed in a topic now, one partition after another.
func (p *printer) printTopic(ctx context.Context, client *kafka.Client, topic string, show showFunc) error {
	partitions, spans, err := describe(ctx, client, topic)
	if err != nil {
		return err
	}
	for _, at := range partitions {
		// Reading to the end, and not to the stable offset, waits for open transactions. Otherwise
		// the records of a job that has just exited could be missed: its commit lands a moment later.
		err := client.Read(ctx, at, spans[at].Start, spans[at].End, func(r *record.Record) error { return p.print(ctx, at, r, show) })
		if err != nil {
			return errors.Join(err, p.w.Flush())
		}
	}
	return p.w.Flush()
}

// describe returns a topic's partitions in order, and what each holds.
func describe(ctx context.Context, client *kafka.Client, topic string) ([]record.Partition, map[record.Partition]record.Span, error) {
	topics, err := client.Topics(ctx, topic)
	if err != nil {
		return nil, nil, err
	}
	info, exists := topics[topic]
	if !exists {
		return nil, nil, fmt.Errorf("topic %q: %w%s; check its name and --brokers", topic, errNoTopic, client.OrHidden(topic))
	}
	partitions := kafka.PartitionsOf(topic, info.Partitions)
	spans, err := client.Spans(ctx, partitions...)
	return partitions, spans, err
}

var errNoTopic = errors.New("it does not exist")

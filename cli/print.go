package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/levada-streams/levada/internal/kafka"
	"github.com/levada-streams/levada/internal/lang/jsonval"
	"github.com/levada-streams/levada/internal/model/deadletter"
	"github.com/levada-streams/levada/internal/model/record"
)

// showFunc turns a record's key and value into JSON. Nil stands for null.
type showFunc func(*record.Record) (key, value json.RawMessage, err error)

// printer prints the records of topics as rows.
type printer struct {
	rowPrinter
	row     []cell
	printed int64
}

var deadLetterColumn = column{name: "dead_letter", role: asPart}

// shownRecord is a record with its key and value in JSON.
type shownRecord struct {
	at           record.Partition
	offset, time int64
	key, value   jsonval.Value
	deadLetter   jsonval.Value // empty unless the record is one
}

func (show showFunc) record(at record.Partition, r *record.Record) (shownRecord, error) {
	key, value, err := show(r)
	if err != nil {
		return shownRecord{}, fmt.Errorf("topic %q, partition %d, offset %d: %w", at.Topic, at.Index, r.Offset, err)
	}
	s := shownRecord{at: at, offset: r.Offset, time: r.Time, key: compact(key), value: compact(value)}
	if l, notOne := deadletter.Parse(r); notOne == nil {
		fields := jsonval.Object{"app", l.App, "cause", l.Cause, "step", l.Step, "topic", l.At.Topic, "partition", l.At.Index, "offset", l.Input.Offset}
		if l.Final != "" {
			fields = append(fields, "final", l.Final)
		}
		s.deadLetter, err = jsonval.Encode(fields)
	}
	return s, err
}

func (p *printer) printShown(r shownRecord) error {
	p.row = append(p.row[:0],
		cell{topicColumn, jsonval.Quote(r.at.Topic)},
		cell{column{name: "partition", role: asAddress}, number(int64(r.at.Index))},
		cell{column{name: "offset", role: asAddress}, number(r.offset)},
		cell{timeColumn, number(r.time)}, cell{keyColumn, r.key}, cell{valueColumn, r.value})
	if r.deadLetter != "" {
		p.row = append(p.row, cell{deadLetterColumn, r.deadLetter})
	}
	p.printed++
	return p.print(p.row)
}

func (p *printer) printRecord(at record.Partition, r *record.Record, show showFunc) error {
	shown, err := show.record(at, r)
	if err != nil {
		return err
	}
	return p.printShown(shown)
}

// end prints what has been kept back, even after an error, unless that came before any record.
func (p *printer) end(err error) error {
	if err != nil && p.printed == 0 {
		return err
	}
	return cmp.Or(err, p.close())
}

// printTopic prints what is committed in a topic now, one partition after another.
func (p *printer) printTopic(ctx context.Context, client *kafka.Client, topic string, show showFunc) error {
	return readTopic(ctx, client, topic, func(at record.Partition, r *record.Record) error { return p.printRecord(at, r, show) })
}

func readTopic(ctx context.Context, client *kafka.Client, topic string, visit func(record.Partition, *record.Record) error) error {
	partitions, spans, err := describe(ctx, client, topic)
	if err != nil {
		return err
	}
	var done atomic.Int64
	var before, total int64
	for _, span := range spans {
		total += span.End - span.Start
	}
	defer console.show(func() progress { return progress{done.Load(), total, "reading topic " + topic} })()
	for _, at := range partitions {
		// Reading to the end, and not to the stable offset, waits for open transactions. Otherwise
		// the records of a job that has just exited could be missed: its commit lands a moment later.
		span := spans[at]
		err := client.Read(ctx, at, span.Start, span.End, func(r *record.Record) error {
			if err := ctx.Err(); err != nil {
				return err
			}
			done.Store(before + r.Offset - span.Start)
			return visit(at, r)
		})
		if err != nil {
			return err
		}
		before += span.End - span.Start
	}
	return nil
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

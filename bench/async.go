package main

import (
	"context"
	"fmt"
	"iter"
	"time"

	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/streams"
)

const (
	callTime = 20 * time.Millisecond
	// blockingShare is how many times fewer records the blocking step gets, so that both take a few seconds.
	blockingShare = 200
)

// async sets MapAsync, with its default options, beside MapValues on one partition, with the same slow call.
var async = benchmark{
	size: size{Records: 30_000, Repeats: 1},

	workloads: func(size) []workload {
		return []workload{
			slowStep("MapAsync", func(s streams.Stream[string, []byte]) streams.Stream[string, []byte] {
				return streams.MapAsync(s, "call", func(_ context.Context, k string, v []byte) ([]byte, error) {
					return slowCall(k, v)
				}, streams.AsyncOptions{})
			}),
			slowStep("MapValues", func(s streams.Stream[string, []byte]) streams.Stream[string, []byte] {
				return streams.MapValues(s, slowCall)
			}),
		}
	},

	run: func(ctx context.Context, s session, ws []workload) error {
		columns, records := []column{{title: ws[0].name}, {title: ws[1].name}}, []int{s.Records, max(s.Records/blockingShare, 1)}
		for range s.Repeats {
			for i, w := range ws {
				m, err := s.trial(ctx, w, s.levada(w), 1, records[i])
				if err != nil {
					return fmt.Errorf("%s: %w", w.name, err)
				}
				columns[i].runs = append(columns[i].runs, m)
			}
		}
		s.heading(fmt.Sprintf("A call of %v for each record of one partition", callTime), fmt.Sprintf("median (range) of %d", s.Repeats))
		return report(s.out, []row{
			{"Records", 0, func(m measurement) float64 { return float64(m.records) }},
			{"Records a second", 0, func(m measurement) float64 { return float64(m.records) / m.wall.Seconds() }},
			brokerRow, writtenRow,
		}, columns)
	},
}

func slowCall(_ string, value []byte) ([]byte, error) {
	time.Sleep(callTime)
	return value, nil
}

func slowStep(name string, step func(streams.Stream[string, []byte]) streams.Stream[string, []byte]) workload {
	return workload{
		name: name, partitions: 1, inputs: []string{"clicks"}, generate: clicks,

		levada: func(id string) *streams.Topology {
			t := streams.NewTopology()
			step(streams.ReadStream(t, streams.Topic[string, []byte]{Name: id + "-clicks"})).To(streams.Topic[string, []byte]{Name: id + "-out"})
			return t
		},

		expect: func(input iter.Seq2[string, *record.Record]) iter.Seq[*record.Record] {
			return func(yield func(*record.Record) bool) {
				for _, in := range input {
					if !yield(in) {
						return
					}
				}
			}
		},
	}
}

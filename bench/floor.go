package main

import (
	"context"
	"encoding/binary"
	"iter"

	"github.com/levada-streams/levada/bench/internal/nexmark"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/streams"
)

// floor measures what Levada costs before a job does anything: it parses no value, and keeps no state.
var floor = benchmark{
	size: size{Records: 2_000_000, WarmUp: 500_000, Repeats: 3},
	workloads: func(s size) []workload {
		q0 := nexmarkWorkload(nexmark.Queries[0], s.WarmUp+s.Records)
		return []workload{
			passing("Read bids", q0, func(key, value []byte) []byte {
				if binary.BigEndian.Uint64(key)%123 != 1000%123 { // as few as q2, from the first auction on: even a rehearsal needs some output
					return nil
				}
				return value
			}),
			passing("Copy bids", q0, func(_, value []byte) []byte { return value }),
			passing("Answer clicks", keyedCount, func(_, value []byte) []byte { return value[:8] }),
		}
	},

	run: func(ctx context.Context, s session, ws []workload) error {
		columns, err := s.race(ctx, s.onLevada(ws))
		if err != nil {
			return err
		}
		s.raceHeading("Jobs that only move bytes, exactly once")
		return report(s.out, []row{rateRow, brokerRow}, columns)
	},
}

// passing is a job on another's input that writes what result gives, unless that is nil.
func passing(name string, of workload, result func(key, value []byte) []byte) workload {
	return workload{
		name: name, inputs: of.inputs, partitions: of.partitions, generate: of.generate, stateless: true,
		levada: func(id string) *streams.Topology {
			t := streams.NewTopology()
			in := streams.ReadStream(t, streams.Topic[[]byte, []byte]{Name: id + "-" + of.inputs[0]})
			results := streams.MapValues(in, func(key, value []byte) ([]byte, error) { return result(key, value), nil })
			results.Filter(func(_, value []byte) bool { return value != nil }).To(streams.Topic[[]byte, []byte]{Name: id + "-out"})
			return t
		},
		expect: func(input iter.Seq2[string, *record.Record]) iter.Seq[*record.Record] {
			return func(yield func(*record.Record) bool) {
				for _, in := range input {
					if value := result(in.Key, in.Value); value != nil && !yield(&record.Record{Key: in.Key, Time: in.Time, Value: value}) {
						return
					}
				}
			}
		},
	}
}

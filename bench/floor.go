package main

import (
	"context"
	"encoding/binary"
	"iter"

	"github.com/levada-streams/levada/bench/internal/nexmark"
	"github.com/levada-streams/levada/internal/lang/jsonval"
	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/streams"
)

// floor measures the parts of a job's cost that no plan can avoid: moving the bytes, checking that they are JSON, and a repartition.
var floor = benchmark{
	size: size{Records: 2_000_000, WarmUp: 500_000, Repeats: 3},
	workloads: func(s size) []workload {
		bids := nexmarkWorkload(nexmark.Queries[0], s.WarmUp+s.Records)
		// As few as q2, from the first auction on: even a rehearsal needs some output.
		few := func(key []byte) bool { return binary.BigEndian.Uint64(key)%123 == 1000%123 }
		return []workload{
			passing{writes: few}.on(bids, "Read bids"),
			passing{}.on(bids, "Copy bids"),
			passing{writes: few, checks: true}.on(bids, "Check"),
			passing{checks: true}.on(bids, "Check, copy"),
			passing{writes: few, checks: true, cuts: true, moves: true}.on(bids, "Check, move"),
			passing{cuts: true}.on(keyedCount, "Answer clicks"),
			sumInGo(),
		}
	},

	run: func(ctx context.Context, s session, ws []workload) error {
		columns, err := s.race(ctx, s.onLevada(ws))
		if err != nil {
			return err
		}
		s.raceHeading("Jobs that do the least, exactly once")
		return report(s.out, []row{rateRow, brokerRow}, columns)
	},
}

// passing is a job that keeps no state. With nothing set it copies its input.
type passing struct {
	checks bool                  // that each value is JSON
	cuts   bool                  // each value to cutSize bytes
	moves  bool                  // each record through a repartition topic
	writes func(key []byte) bool // nil for all
}

const cutSize = 8

func (p passing) on(of workload, name string) workload {
	return workload{
		name: name, inputs: of.inputs, partitions: of.partitions, generate: of.generate, stateless: true,
		levada: func(id string) *streams.Topology {
			t := streams.NewTopology()
			s := streams.MapValues(streams.ReadStream(t, streams.Topic[[]byte, string]{Name: id + "-" + of.inputs[0]}), p.result)
			if p.moves {
				s = s.Repartition("moved", 0)
			}
			if p.writes != nil {
				s = s.Filter(func(key []byte, _ string) bool { return p.writes(key) })
			}
			s.To(streams.Topic[[]byte, string]{Name: id + "-out"})
			return t
		},
		expect: func(input iter.Seq2[string, *record.Record]) iter.Seq[*record.Record] {
			return func(yield func(*record.Record) bool) {
				for _, in := range input {
					out := record.Record{Key: in.Key, Time: in.Time, Value: in.Value}
					if p.cuts {
						out.Value = out.Value[:cutSize]
					}
					if (p.writes == nil || p.writes(in.Key)) && !yield(&out) {
						return
					}
				}
			}
		},
	}
}

func (p passing) result(_ []byte, value string) (_ string, err error) {
	if p.checks {
		_, err = jsonval.ParseText(value)
	}
	if p.cuts {
		value = value[:cutSize]
	}
	return value, err
}

// sumInGo is the pipeline file of sum as compiled code, which keeps a bare number for each key.
func sumInGo() workload {
	type click struct {
		User  string `json:"user"`
		Page  string `json:"page"`
		Cents int64  `json:"cents"`
		Time  int64  `json:"time"`
		Ref   string `json:"ref"`
	}
	type total struct {
		Total int64 `json:"total"`
	}
	w := jsonSum
	w.name, w.pipeline = "Sum in Go", ""
	w.levada = func(id string) *streams.Topology {
		t := streams.NewTopology()
		sums := streams.Aggregate(streams.ReadStream(t, streams.Topic[string, click]{Name: id + "-clicks"}), "totals",
			func(_ string, sum int64, c click) (int64, error) { return sum + c.Cents, nil })
		streams.MapValues(sums.Updates(), func(_ string, sum int64) (total, error) { return total{sum}, nil }).To(streams.Topic[string, total]{Name: id + "-out"})
		return t
	}
	return w
}

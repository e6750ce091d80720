package main

import (
	"context"
	"slices"
)

// What -engine can list.
const levadaFlag, streamsFlag, flinkFlag = "levada", "kafka-streams", "flink"

// chosenEngines lists the engines that -engine names.
func (o options) chosenEngines() []string {
	switch o.engine {
	case "all":
		return []string{levadaFlag, streamsFlag, flinkFlag}
	case "both":
		return []string{levadaFlag, streamsFlag}
	}
	return list(o.engine)
}

func (o options) runs(engine string) bool { return slices.Contains(o.chosenEngines(), engine) }

// runsOn lists the engines for which the benchmark's jobs are written.
func (b *benchmark) runsOn() []string {
	w, engines := b.workloads(b.size)[0], []string{levadaFlag}
	if w.java != "" {
		engines = append(engines, streamsFlag)
	}
	if w.flink != "" {
		engines = append(engines, flinkFlag)
	}
	return engines
}

// onEachEngine enters a workload on those that it is written for and the options ask for, of
// Levada, Kafka Streams on RocksDB, Kafka Streams on its memory stores, and Flink, in that order.
func (s session) onEachEngine(ctx context.Context, w workload) (entrants []entrant, err error) {
	if s.runs(levadaFlag) {
		entrants = append(entrants, entrant{levadaName, w, s.levada(w)})
	}
	if s.runs(streamsFlag) && w.java != "" {
		onRocksDB, inMemory, err := s.kafkaStreams(ctx, w)
		if err != nil {
			return nil, err
		}
		if entrants = append(entrants, entrant{onRocksDB.name, w, onRocksDB}); !w.stateless {
			entrants = append(entrants, entrant{inMemory.name, w, inMemory})
		}
	}
	if s.runs(flinkFlag) && w.flink != "" {
		e, err := s.onFlink(ctx, w)
		if err != nil {
			return nil, err
		}
		entrants = append(entrants, e)
	}
	return entrants, nil
}

// onDisk leaves out Kafka Streams' memory stores.
func onDisk(entrants []entrant) []entrant {
	return slices.DeleteFunc(entrants, func(e entrant) bool { return e.engine.name == streamsMemoryName })
}

package main

import (
	"context"
	"fmt"
	"iter"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/streams"
)

const day = 24 * time.Hour

// flights replays history through a repartition into windows with no grace, and shows what each engine loses.
var flights = benchmark{
	size:      size{Records: 200_000},
	workloads: func(s size) []workload { return []workload{flightsByDay(s.Records)} },

	run: func(ctx context.Context, s session, ws []workload) error {
		entrants, err := s.onEachEngine(ctx, ws[0])
		if err != nil {
			return err
		}
		want := tallyByOrigin(ws[0].generate(s.Records), day)
		var columns []column
		for _, e := range onDisk(entrants) {
			m := measurement{records: s.Records}
			got, late, err := s.replay(ctx, e, &m.broker)
			if err == nil && e.engine.name == levadaName {
				err = got.compare(want)
			}
			if err == nil && got.total()+late != want.total() {
				err = fmt.Errorf("%d records were counted and %d reported late, of %d", got.total(), late, want.total())
			}
			if err != nil {
				return fmt.Errorf("%s: %w", e.title, err)
			}
			m.counters = counters{"counted": got.total(), "late": late, "wrong": got.wrong(want)}
			columns = append(columns, column{e.title, []measurement{m}})
		}
		s.heading("Flights of 90 days in 8 partitions, each in time order, re-keyed by origin and counted by day with no grace",
			fmt.Sprintf("%d flights in %d windows", s.Records, len(want)))
		return report(s.out, []row{
			counterRow("Counted", "counted"),
			counterRow("Dropped as late", "late"),
			{"Dropped, %", 1, func(m measurement) float64 { return 100 * float64(m.counters["late"]) / float64(m.records) }},
			counterRow("Windows wrong or missing", "wrong"),
			brokerRow, writtenRow,
		}, columns)
	},
}

// replay starts an engine on input that is all there already, and stops it at the end. The cost includes loading that.
func (s session) replay(ctx context.Context, e entrant, cost *brokerCost) (got tally, late int64, err error) {
	j, err := s.newJob(ctx, e.workload)
	if err != nil {
		return nil, 0, err
	}
	var c *child
	*cost, err = s.chargeBroker(j, func() (err error) {
		c, _, err = s.catchUp(ctx, j, e.engine, s.Records)
		return err
	})
	if c != nil {
		defer func() { err = c.finish(err) }()
	}
	if err != nil {
		return nil, 0, err
	}
	if _, _, err := c.stop(); err != nil {
		return nil, 0, err
	}
	counted, err := j.readCounters()
	if err != nil {
		return nil, 0, err
	}
	if got, err = s.readTally(ctx, j); err != nil {
		return nil, 0, err
	}
	return got, counted["late"], s.remove(ctx, j)
}

func flightsByDay(n int) workload {
	w := countOfFlights("flights", 8, 0)
	w.place, w.generate = func(i int, _ []byte) int32 { return int32(i % w.partitions) }, tempo{n, 90 * day}.retime(departures)
	return w
}

// countOfFlights counts by origin and day. It lacks only its input.
func countOfFlights(name string, partitions int, grace time.Duration) workload {
	return workload{
		name:       name,
		inputs:     []string{"flights"},
		partitions: partitions,
		levada:     countByOrigin(day, grace),

		java: `
import java.time.Duration;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.kstream.*;

class Job {
    static void build(StreamsBuilder builder, String id) {
        Duration day = Duration.ofDays(1);
        builder.stream(id + "-flights", Consumed.with(Serdes.String(), Serdes.String()))
            .groupBy((flight, route) -> route.substring(0, route.indexOf('-')), Grouped.with("by-origin", Serdes.String(), Serdes.String()))
            .windowedBy(TimeWindows.ofSizeAndGrace(day, Duration.ofMillis(` + fmt.Sprint(grace.Milliseconds()) + `)))
            .count(Materialized.as("counts"))
            .toStream()
            .to(id + "-out", Produced.with(WindowedSerdes.timeWindowedSerdeFrom(String.class, day.toMillis()), Serdes.Long()));
    }
}`,
	}
}

func countByOrigin(window, grace time.Duration) func(id string) *streams.Topology {
	return func(id string) *streams.Topology {
		t := streams.NewTopology()
		flights := streams.ReadStream(t, streams.Topic[string, string]{Name: id + "-flights"})
		byOrigin := streams.KeyBy(flights, func(_, route string) string { return origin(route) })
		streams.CountWindows(byOrigin, "counts", streams.Tumbling(window).Grace(grace)).To(windowedOutput(id, window))
		return t
	}
}

func origin(route string) string {
	from, _, _ := strings.Cut(route, "-")
	return from
}

// tallyByOrigin is countByOrigin as a plain computation.
func tallyByOrigin(input iter.Seq2[string, *record.Record], window time.Duration) tally {
	t := tally{}
	for _, r := range input {
		t[string(appendWindowKey(nil, []byte(origin(string(r.Value))), r.Time, window))]++
	}
	return t
}

// departures yields flights with routes such as "A007-A112", among 200 airports of which a few are busy.
func departures(n int) iter.Seq2[string, *record.Record] {
	return func(yield func(string, *record.Record) bool) {
		airports := rand.NewZipf(rand.New(rand.NewPCG(3, 4)), 1.1, 10, 199)
		var r record.Record
		for i := range n {
			r.Key = fmt.Appendf(r.Key[:0], "flight-%d", i)
			r.Value = fmt.Appendf(r.Value[:0], "A%03d-A%03d", airports.Uint64(), airports.Uint64())
			if !yield("flights", &r) {
				return
			}
		}
	}
}

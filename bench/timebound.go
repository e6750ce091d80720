package main

import (
	"encoding/binary"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/serde"
	"github.com/levada-streams/levada/streams"
)

// A tempo spreads a number of records evenly over a stretch of event time.
type tempo struct {
	records int
	per     time.Duration
}

// retime gives a generator's records the tempo's times.
func (t tempo) retime(generate func(int) iter.Seq2[string, *record.Record]) func(int) iter.Seq2[string, *record.Record] {
	return func(n int) iter.Seq2[string, *record.Record] {
		return func(yield func(string, *record.Record) bool) {
			var i int64
			for input, r := range generate(n) {
				r.Time = firstTime + i*t.per.Milliseconds()/int64(t.records)
				if i++; !yield(input, r) {
					return
				}
			}
		}
	}
}

// windowedOutput is the output topic of a count in windows of the given size.
func windowedOutput(id string, size time.Duration) streams.Topic[streams.Windowed[string], int64] {
	return streams.Topic[streams.Windowed[string], int64]{Name: id + "-out", Key: streams.WindowedSerde(serde.String(), size)}
}

// appendWindowKey appends what both engines write for a key in the tumbling window that holds a time.
func appendWindowKey(dst, key []byte, ms int64, size time.Duration) []byte {
	return binary.BigEndian.AppendUint64(append(dst, key...), uint64(ms-ms%size.Milliseconds()))
}

// windowedCount counts each user's clicks by the minute, and keeps the windows for a while.
// Users are many, so nearly every click stores a row.
func windowedCount(keep time.Duration, t tempo) workload {
	return workload{
		name:       fmt.Sprintf("Windows, %g h", keep.Hours()),
		inputs:     []string{"clicks"},
		partitions: 8,
		generate:   t.retime(clicks),

		levada: func(id string) *streams.Topology {
			t := streams.NewTopology()
			clicks := streams.ReadStream(t, streams.Topic[string, []byte]{Name: id + "-clicks"})
			streams.CountWindows(clicks, "counts", streams.Tumbling(time.Minute).Grace(0).Retain(keep)).To(windowedOutput(id, time.Minute))
			return t
		},

		expect: func(input iter.Seq2[string, *record.Record]) iter.Seq[*record.Record] {
			return keyedCount.expect(func(yield func(string, *record.Record) bool) {
				var windowed record.Record
				for name, r := range input {
					windowed.Key, windowed.Time = appendWindowKey(windowed.Key[:0], r.Key, r.Time, time.Minute), r.Time
					if !yield(name, &windowed) {
						return
					}
				}
			})
		},
	}
}

// streamJoin pairs each order with its payment, which may come a while after it.
// Every record is stored, and every payment gives one result however long the while is.
func streamJoin(within time.Duration, t tempo) workload {
	return workload{
		name:       joinName(within),
		inputs:     []string{"orders", "payments"},
		partitions: 8,
		generate:   t.retime(ordersAndPayments),

		levada: func(id string) *streams.Topology {
			t := streams.NewTopology()
			orders := streams.ReadStream(t, streams.Topic[string, []byte]{Name: id + "-orders"})
			payments := streams.ReadStream(t, streams.Topic[string, []byte]{Name: id + "-payments"})
			both := streams.Inner(func(order, payment []byte) ([]byte, error) { return slices.Concat(order, payment), nil })
			streams.JoinStreams(orders, payments, "paid", streams.JoinWindow{After: within, Strict: true}, both).
				To(streams.Topic[string, []byte]{Name: id + "-out"})
			return t
		},

		expect: func(input iter.Seq2[string, *record.Record]) iter.Seq[*record.Record] {
			return func(yield func(*record.Record) bool) {
				unpaid := map[string]record.Record{}
				for name, r := range input {
					if name == "orders" {
						unpaid[string(r.Key)] = record.Record{Value: slices.Clone(r.Value), Time: r.Time}
						continue
					}
					order := unpaid[string(r.Key)]
					delete(unpaid, string(r.Key))
					paid := record.Record{Key: r.Key, Value: append(order.Value, r.Value...), Time: r.Time}
					if r.Time-order.Time <= within.Milliseconds() && !yield(&paid) {
						return
					}
				}
			}
		},
	}
}

// ordersAndPayments yields 50 orders, then a payment for each, and so on. Keys
// are unique and scattered, so a store cannot simply append them.
func ordersAndPayments(n int) iter.Seq2[string, *record.Record] {
	const run, scatter = 50, 0x9e3779b97f4a7c15 // Multiplying by an odd number maps no two keys to one.
	return func(yield func(string, *record.Record) bool) {
		var r record.Record
		for i := range uint64(n) {
			input, order := "orders", i/(2*run)*run+i%run
			if i/run%2 == 1 {
				input = "payments"
			}
			r.Key = fmt.Appendf(r.Key[:0], "%016x", order*scatter)
			r.Value = fmt.Appendf(r.Value[:0], `{"in":"%s","number":%d,"cents":%d}`, input, i, 1000+order%9000)
			if !yield(input, &r) {
				return
			}
		}
	}
}

func joinName(within time.Duration) string { return fmt.Sprintf("Join, %g h", within.Hours()) }

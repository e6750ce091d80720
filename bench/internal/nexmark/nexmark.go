// Package nexmark has the Nexmark benchmark's auction site and ten of its queries, each written
// for Levada, for Kafka Streams, for Flink and as a plain computation. bench/README.md has the method.
package nexmark

import (
	"bytes"
	_ "embed"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/levada-streams/levada/internal/model/record"
	"github.com/levada-streams/levada/streams"
)

// A job reads the topics <id>-<input> and writes <id>-out.
const (
	people   = "people"
	auctions = "auctions"
	bids     = "bids"
	side     = "side"
)

const (
	// Partitions is the number that every topic has.
	Partitions = 8
	// LeastWarmUp is enough records for every query to give output. The first session takes longest to close.
	LeastWarmUp = 40_000
	// LeastRecords must follow the warm-up, so that no closing record is in it.
	LeastRecords = 2 * Partitions
)

// The windows. A session's gap is a window too.
const (
	window = 10 * time.Second
	hop    = 2 * time.Second
	day    = 24 * time.Hour
)

type Query struct {
	Name, About string
	Inputs      []string
	Stateless   bool
	// Updates says that the output is a table, so only a key's last record is its result.
	Updates bool
	// Closes says that the input ends with records that close every window.
	Closes bool
	// Settings are what Kafka Streams needs for this query, each as name=value.
	Settings []string

	byPerson bool // auctions are keyed by their seller, and bids by their bidder
	levada   func(job)
	plain    func(in iter.Seq[event], out results)
}

// cache lets Kafka Streams write and pass on one update for many.
const cache = "statestore.cache.max.bytes=10485760"

// awaitBoth keeps two inputs in time order when one has its backlog a moment before the other.
const awaitBoth = "max.task.idle.ms=500"

var Queries = []Query{
	{Name: "q0", About: "pass through", Inputs: []string{bids}, Stateless: true, levada: job.q0, plain: plainQ0},
	{Name: "q1", About: "convert currency", Inputs: []string{bids}, Stateless: true, levada: job.q1, plain: plainQ1},
	{Name: "q2", About: "filter", Inputs: []string{bids}, Stateless: true, levada: job.q2, plain: plainQ2},
	{Name: "q3", About: "local sellers", Inputs: []string{people, auctions}, levada: job.q3, plain: plainQ3},
	{
		Name: "q5", About: "hottest auction", Inputs: []string{bids}, Updates: true, Settings: []string{cache},
		Closes: true, levada: job.q5, plain: plainQ5,
	},
	{
		Name: "q7", About: "highest bid", Inputs: []string{bids}, Updates: true, Settings: []string{cache},
		Closes: true, levada: job.q7, plain: plainQ7,
	},
	{
		Name: "q8", About: "new sellers", Inputs: []string{people, auctions}, Settings: []string{cache, awaitBoth},
		byPerson: true, Closes: true, levada: job.q8, plain: plainQ8,
	},
	{
		Name: "q11", About: "bids a session", Inputs: []string{bids}, Settings: []string{cache},
		byPerson: true, Closes: true, levada: job.q11, plain: plainQ11,
	},
	{Name: "q13", About: "side table", Inputs: []string{bids, side}, levada: job.q13, plain: plainQ13},
	{
		Name: "q17", About: "auction statistics", Inputs: []string{bids}, Updates: true, Settings: []string{cache},
		levada: job.q17, plain: plainQ17,
	},
}

// Topology builds the query on Levada.
func (q Query) Topology(id string) *streams.Topology {
	t := streams.NewTopology()
	t.ConfigureTime(streams.TimeOptions{IdleAfter: -1}) // The input is silent while the harness loads it, however long that takes.
	q.levada(job{t, id})
	return t
}

var (
	//go:embed Model.java
	modelSource string
	//go:embed Queries.java
	queriesSource string
	//go:embed Visits.java
	visitsSource string
	//go:embed Rows.java
	rowsSource string
)

// Java returns the source of a class Job that builds the query on Kafka Streams, and the files that it needs.
func (q Query) Java() (job string, files map[string]string) {
	const source = "class Job { static void build(org.apache.kafka.streams.StreamsBuilder b, String id) { new Queries(b, id, Runner.stores).%s(); } }"
	return fmt.Sprintf(source, q.Name), map[string]string{
		"Model.java": modelSource, "Queries.java": queriesSource, "Visits.java": visitsSource, "Rows.java": rowsSource,
	}
}

// Input yields the first n records of a run of total, each with its topic. A record is valid until the next.
func (q Query) Input(n, total int) iter.Seq2[string, *record.Record] {
	return func(yield func(string, *record.Record) bool) {
		var c codec
		var now int64
		closers := q.closers()
		for e := range first(min(n, total-len(closers)), q.events) {
			if now = e.time; !yield(e.topic, c.encode(e)) {
				return
			}
		}
		for e := range first(n-(total-len(closers)), slices.Values(closers)) {
			if e.time = now + 2*window.Milliseconds(); !yield(e.topic, c.encode(e)) {
				return
			}
		}
	}
}

// Output yields the right output of a run of total records. A record is valid until the next.
func (q Query) Output(total int) iter.Seq[*record.Record] {
	return q.output(total, func(key, value any) (any, any) { return key, value })
}

func (q Query) output(total int, shape func(key, value any) (any, any)) iter.Seq[*record.Record] {
	return func(yield func(*record.Record) bool) {
		var c codec
		wanted := true
		q.plain(first(total-len(q.closers()), q.events), func(key any, time int64, value any) {
			key, value = shape(key, value)
			wanted = wanted && yield(c.encode(event{key: key, time: time, value: value}))
		})
	}
}

// closers returns a record for each partition of each input. Their keys are negative, and their own windows
// never close. They count as new sellers, since Kafka Streams' time moves only with what passes a filter.
func (q Query) closers() (all []event) {
	if !q.Closes {
		return nil
	}
	values := map[string]any{people: person{Name: "The end"}, auctions: auction{}, bids: bid{}}
	for p := range int32(Partitions) {
		key := int64(-1)
		for record.Place(appendKey(nil, key), Partitions) != p {
			key--
		}
		for _, topic := range q.Inputs {
			all = append(all, event{topic: topic, key: key, value: values[topic]})
		}
	}
	return all
}

func first(n int, events iter.Seq[event]) iter.Seq[event] {
	return func(yield func(event) bool) {
		left := n
		for e := range events {
			if left--; left < 0 || !yield(e) {
				return
			}
		}
	}
}

// A codec uses the standard library's JSON, so that the check does not rest on the serde that it checks.
type codec struct {
	record record.Record
	text   bytes.Buffer
}

func (c *codec) encode(e event) *record.Record {
	c.text.Reset()
	_ = json.NewEncoder(&c.text).Encode(e.value) // Strings and integers always encode.
	c.record = record.Record{Key: appendKey(c.record.Key[:0], e.key), Time: e.time, Value: bytes.TrimSpace(c.text.Bytes())}
	return &c.record
}

func appendKey(dst []byte, key any) []byte {
	if id, ok := key.(int64); ok {
		return binary.BigEndian.AppendUint64(dst, uint64(id))
	}
	return fmt.Append(dst, key)
}

// Package streams describes a stream-processing job.
//
// A [Topic] is a typed Kafka topic. Reading one gives a [Stream], in which every record is an
// event, or a [Table], in which each record replaces the last one with its key. Operators turn
// streams and tables into others and write them to topics. Together they form a [Topology],
// which package actors runs on Kafka and package streamtest runs in a test.
//
//	t := streams.NewTopology()
//	byPage := streams.KeyBy(streams.ReadStream(t, clicks), func(_ string, c Click) string { return c.Page })
//	streams.Count(byPage, "clicks-per-page").To(totals)
//
// An operator that keeps the types of key and value is a method; one that changes either is a
// function. Whatever keeps state takes a name, under which it is stored, configured and queried.
//
// The functions given to operators run in many tasks at once. They must not change their
// arguments or keep them, except that an aggregation may change its aggregate in place.
//
// An error or a panic in one fails the record, which ends the job unless [Topology.OnError] or [Topology.DeadLetter] says
// otherwise. A record that is "late" is too far behind its partition for an operator to take. It is then "parked": written to
// the topic ID-late, where ID is the job's name, in the same transaction as the results.
//
// A stored key has at most 32,000 bytes, less up to 20 that an operator adds. A row with its keys has at most 1,000,000 bytes,
// less up to 40. A record that needs more fails. Durations are whole milliseconds.
//
// The manual's docs/reference/go.md lists the operators by task, and docs/reference/guarantees.md has the rules of event time.
package streams

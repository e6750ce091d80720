// Package oracle holds no product code. Its tests feed seeded random histories to each operator,
// and compare the whole output of each key with a plain batch computation, with the output across
// restarts and engines, and with that of Kafka Streams' TopologyTestDriver.
//
// Kafka Streams needs Java, so it takes part when the tests run on Apache Kafka, or with -java:
//
//	go test ./internal/testing/oracle -v -java -histories 200
//	go test ./internal/testing/oracle -v -java -seed 17 -run /session-final
//
// The first prints how many histories were identical for each operator, and the second repeats one. Both need a JDK 17 and Maven.
//
// # What is compared
//
// A history has records out of order and late, ties, tombstones and null keys, on topics of one partition. The tests compare
// values, timestamps, and the input record that set each result off.
//
//   - On every history, Levada must equal the batch computation.
//   - It must equal Kafka Streams on every history too, unless the operator has a known difference. Then half of the
//     histories are cleared of its causes, and the two must be identical on those.
//   - The output must be the same with a restart after every record, on bbolt, and with almost no memory.
//
// Only what operators emit is compared. Nothing here checks what the manual says of Kafka Streams' restarts, repartitions,
// queries, counters, cache, error handling or timers.
//
// # Differences in edge cases
//
// docs/guides/kafka-streams.md has the main differences from Kafka Streams 4.4. These are the rest, and each is deliberate.
//
// In tables:
//
//   - A row that changes within its group gives one update, so no total is ever seen without the row. Kafka Streams gives two
//     unless the group's key implements equals.
//   - The function that removes a row from a group gets the value that was added, so a total stays right when an update is
//     skipped. In Kafka Streams it gets the row's previous value.
//   - A global table skips the same bad records when it is rebuilt. Kafka Streams may restore them unchecked.
//
// In windows:
//
//   - Sessions are merged only to link two of them, so the zero value need not be neutral. Kafka Streams also merges the first
//     into the initial value.
//   - A cogroup's sessions close by one time for all its streams. In Kafka Streams each stream has its own.
//   - An open sliding window has every record between its bounds, late ones too, as a batch computation would. In Kafka Streams
//     one that is made after a late record may lack it.
//   - A record updates each sliding window once. Kafka Streams does so twice if the record is the size plus 1 ms after another.
//   - No final result is lost. In Kafka Streams a store in memory may drop the window first, unless its retention is raised.
//   - A late record is counted once. Kafka Streams counts it for each closed window.
//   - Retention is a minimum: a query may see a window until its segment is dropped. Kafka Streams hides it.
//
// In joins:
//
//   - Both bounds of a join of streams are included. With a bound of 0, Kafka Streams forgets a record a millisecond early.
//   - A record without a partner is emitted just when its window closes. Kafka Streams emits it at once if it arrives after its
//     window's end, though within the grace, and sometimes only when later records' windows have closed.
//   - A table's versions are kept while a joined stream needs them, so a grace may be longer than the history. Kafka Streams
//     expires them by the table's time alone, and refuses such a grace.
//   - An inner foreign-key join deletes only a result that exists. Kafka Streams may also delete one that does not.
package oracle

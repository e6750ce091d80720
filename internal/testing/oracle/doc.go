// Package oracle holds no product code. Its tests feed seeded random histories to each operator,
// and compare the whole output of each key with a plain batch computation, with the output across
// restarts and engines, and with that of Kafka Streams' TopologyTestDriver.
//
// Kafka Streams needs Java, so it takes part when the tests run on Apache Kafka, or with -java:
//
//	go test ./internal/testing/oracle -v -java -histories 200
//	go test ./internal/testing/oracle -v -java -seed 17 -run /session-final
package oracle

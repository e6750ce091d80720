// Package formats holds no product code. Its tests pass records in Avro and Protobuf between Levada and the Java
// libraries of those formats, in both directions. Confluent's own serializers are not on Maven Central, so the Java
// side puts their framing around the libraries' bytes.
//
// They run when the tests run on Apache Kafka, or with -java:
//
//	go test ./internal/testing/oracle/formats -java
package formats

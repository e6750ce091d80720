// Package flink has what it takes to run a script of Flink SQL on Kafka, exactly once and in one process.
// bench/README.md gives the reason for each setting.
package flink

import (
	"context"
	_ "embed"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/levada-streams/levada/internal/testing/apachekafka"
)

// Version is the release that is fetched. The version of Kafka's connector, in pom.xml, has to go with it.
const Version = "2.2.1"

//go:embed pom.xml
var pom []byte

// Runner is the source of the main class, FlinkRunner.
//
//go:embed FlinkRunner.java
var Runner string

// ClassPath returns a Java class path with Flink. The first call downloads it to the user's cache folder.
func ClassPath(ctx context.Context) (string, error) {
	return apachekafka.Jars(ctx, "flink", Version, pom)
}

// Settings tune Flink for the CPU of a record, and keep its servers on loopback. Each is name=value.
var Settings = []string{
	"execution.checkpointing.mode=EXACTLY_ONCE",
	"execution.checkpointing.interval=1s",
	"execution.checkpointing.min-pause=500ms",
	"state.backend.type=hashmap",
	"parallelism.default=1",
	"pipeline.object-reuse=true",
	"taskmanager.memory.managed.size=256m",
	"table.local-time-zone=UTC",
	"restart-strategy.type=none",
	"rest.address=127.0.0.1",
	"rest.bind-address=127.0.0.1",
	"jobmanager.bind-host=127.0.0.1",
	"taskmanager.bind-host=127.0.0.1",
	"taskmanager.host=127.0.0.1",
}

// SourceOptions and SinkOptions, each name=value, are those of every table.
var (
	SourceOptions = []string{
		"connector=kafka",
		"value.format=json",
		"scan.startup.mode=earliest-offset",
		"scan.topic-partition-discovery.interval=0",
		"properties.isolation.level=read_committed",
		"properties.max.poll.records=10000",
		"properties.receive.buffer.bytes=-1",
	}
	SinkOptions = []string{
		"value.format=json",
		"sink.delivery-guarantee=exactly-once",
		"sink.transaction-naming-strategy=POOLING",
		"properties.transaction.timeout.ms=120000",
		"properties.batch.size=262144",
		"properties.linger.ms=100",
	}
)

// Expand fills in a script's variables: ${JOB} is the id, ${SOURCE} and ${SINK} are the options of a source and of
// the table that writes <id>-out, and ${EVENT_TIME} declares the column ts, for times that rise in each partition.
func Expand(script, id, brokers string) string {
	servers := "properties.bootstrap.servers=" + brokers
	return strings.NewReplacer(
		"${JOB}", id,
		"${SOURCE}", quote(SourceOptions...)+", "+quote(servers, "properties.group.id="+id),
		"${SINK}", quote(SinkOptions...)+", "+quote(servers, "topic="+id+"-out", "sink.transactional-id-prefix="+id),
		"${EVENT_TIME}", "ts TIMESTAMP_LTZ(3) METADATA FROM 'timestamp', WATERMARK FOR ts AS ts - INTERVAL '0.001' SECOND",
	).Replace(script)
}

func quote(options ...string) string {
	var quoted []string
	for _, option := range options {
		name, value, _ := strings.Cut(option, "=")
		quoted = append(quoted, fmt.Sprintf("'%s' = '%s'", name, value))
	}
	return strings.Join(quoted, ", ")
}

// LastCheckpoint returns the number of the latest complete checkpoint in a job's folder, or 0.
func LastCheckpoint(dir string) (last int) {
	complete, _ := filepath.Glob(filepath.Join(dir, "*", "chk-*", "_metadata")) // The pattern is valid.
	for _, path := range complete {
		var n int
		if _, err := fmt.Sscanf(filepath.Base(filepath.Dir(path)), "chk-%d", &n); err == nil {
			last = max(last, n)
		}
	}
	return last
}

package main

import (
	"cmp"
	"context"
	_ "embed"
	"fmt"
	"maps"
	"os/exec"
	"slices"
	"strings"

	"github.com/levada-streams/levada/internal/testing/apachekafka"
)

//go:embed Runner.java
var runnerSource string

// Kafka Streams runs on either kind of store.
const (
	streamsName       = "Kafka Streams " + apachekafka.Version
	streamsMemoryName = "Kafka Streams, in memory"
)

// The heaps, in MB, are no larger than jobs need. RocksDB keeps its state outside the heap.
const (
	rocksHeap  = 256
	memoryHeap = 1024
)

// streamsSettings tune Kafka Streams for throughput. bench/README.md gives the reasons.
var streamsSettings = []string{
	"processing.guarantee=exactly_once_v2",
	"statestore.cache.max.bytes=0",
	"commit.interval.ms=1000",
	"transaction.timeout.ms=120000",
	"num.stream.threads=1",
	"topology.optimization=all",
	"rocksdb.config.setter=Runner$InPlace",
	"producer.batch.size=262144",
	"producer.linger.ms=100",
}

const memoryStores = "dsl.store.suppliers.class=org.apache.kafka.streams.state.BuiltInDslStoreSuppliers$InMemoryDslStoreSuppliers"

// kafkaStreams compiles a workload's Java, and returns the engine on RocksDB and on memory stores.
func (s session) kafkaStreams(ctx context.Context, w workload) (onRocksDB, inMemory engine, err error) {
	jars, err := apachekafka.ClassPath(ctx)
	if err != nil {
		return engine{}, engine{}, err
	}
	sources := map[string]string{"Runner.java": runnerSource, "Job.java": w.java}
	maps.Copy(sources, w.javaSources)
	classPath, err := s.compile(ctx, jars, sources)
	variant := func(name string, heap int, stores ...string) engine {
		jvm := strings.Fields(cmp.Or(s.jvm, fmt.Sprintf("-XX:+UseParallelGC -Xms%dm -Xmx%[1]dm", heap)))
		jvm = append(jvm, keepCompilers)
		settings := slices.Concat(streamsSettings, stores, w.streamsSettings, list(s.properties))
		return engine{name: name, compilesLate: true, command: func(j job) *exec.Cmd {
			s.out.note(setup{Job: w.name, Engine: name, JVM: jvm, Settings: settings})
			return exec.Command("java", slices.Concat(jvm, []string{
				"-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
				"-Dorg.slf4j.simpleLogger.log.org.apache.kafka.streams.kstream=error", // It warns of each late record.
				"-Dcounters=" + j.countersFile(),
				"-Dtasks=" + j.tasksFile(),
				fmt.Sprint("-Drestore=", j.TimeRestore),
				"-Djava.io.tmpdir=" + s.dir, // RocksDB unpacks its library there.
				"-cp", classPath, "Runner",
				"application.id=" + j.ID,
				"bootstrap.servers=" + strings.Join(j.Brokers, ","),
				"state.dir=" + j.Dir,
			}, settings)...)
		}}
	}
	return variant(streamsName, cmp.Or(w.rocksHeap, rocksHeap)), variant(streamsMemoryName, cmp.Or(w.memoryHeap, memoryHeap), memoryStores), err
}

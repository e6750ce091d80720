package main

import (
	"encoding/json"
	"fmt"
	"iter"

	"github.com/levada-streams/levada/internal/model/record"
)

// sum sets a pipeline file beside Java that is written for the one job, and beside Flink SQL.
var sum = duel("Sum of a JSON field by key, from a pipeline file: 8 partitions, 100,000 keys, 100-byte values",
	size{Records: 3_000_000, WarmUp: 1_500_000, Repeats: 3}, jsonSum)

var jsonSum = workload{
	name:       "sum",
	partitions: 8,
	inputs:     []string{"clicks"},
	generate:   clicks,
	memoryHeap: rocksHeap, // 100,000 sums fit.

	pipeline: `
app: ${JOB}
sources:
  clicks:
    topic: ${JOB}-clicks
steps:
  - name: totals
    aggregate:
      total: {sum: value.cents}
  - to: ${JOB}-out
`,

	// Jackson's streaming parser builds no tree or object, and the store holds a bare long.
	java: `
import com.fasterxml.jackson.core.*;
import java.io.*;
import java.nio.charset.StandardCharsets;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.kstream.*;

class Job {
    static final JsonFactory JSON = new JsonFactory();

    static void build(StreamsBuilder builder, String id) {
        builder.stream(id + "-clicks", Consumed.with(Serdes.String(), Serdes.ByteArray()))
            .mapValues(Job::cents)
            .groupByKey(Grouped.with(Serdes.String(), Serdes.Long()))
            .reduce(Math::addExact, Materialized.as("totals"))
            .toStream()
            .mapValues(total -> ("{\"total\":" + total + "}").getBytes(StandardCharsets.US_ASCII))
            .to(id + "-out", Produced.with(Serdes.String(), Serdes.ByteArray()));
    }

    static long cents(byte[] click) {
        try (JsonParser parser = JSON.createParser(click)) {
            long cents = 0;
            parser.nextToken();
            for (String field; (field = parser.nextFieldName()) != null; parser.skipChildren()) {
                parser.nextToken();
                if (field.equals("cents")) {
                    cents = parser.getLongValue();
                }
            }
            return cents;
        } catch (IOException failure) {
            throw new UncheckedIOException(failure);
        }
    }
}`,

	// Mini-batches would merge updates, of which every one is to be written.
	flink: `
CREATE TABLE clicks (id STRING, cents BIGINT)
WITH ('topic' = '${JOB}-clicks', 'key.format' = 'raw', 'key.fields' = 'id', 'value.fields-include' = 'EXCEPT_KEY', ${SOURCE});

CREATE TABLE totals (id STRING, total BIGINT, PRIMARY KEY (id) NOT ENFORCED)
WITH ('connector' = 'upsert-kafka', 'key.format' = 'raw', 'value.fields-include' = 'EXCEPT_KEY', ${SINK});

INSERT INTO totals SELECT id, SUM(cents) FROM clicks GROUP BY id;`,

	expect: func(input iter.Seq2[string, *record.Record]) iter.Seq[*record.Record] {
		return func(yield func(*record.Record) bool) {
			totals := map[string]int64{}
			var out record.Record
			for _, in := range input {
				var click struct{ Cents int64 }
				_ = json.Unmarshal(in.Value, &click) // Every click is JSON.
				totals[string(in.Key)] += click.Cents
				out.Key, out.Time = in.Key, in.Time
				out.Value = fmt.Appendf(out.Value[:0], `{"total":%d}`, totals[string(in.Key)])
				if !yield(&out) {
					return
				}
			}
		}
	},
}

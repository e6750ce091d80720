import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.File;
import java.util.ArrayList;
import java.util.List;
import java.util.Properties;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;
import org.apache.kafka.streams.StreamsConfig;
import org.apache.kafka.streams.TopologyTestDriver;
import org.apache.kafka.streams.state.BuiltInDslStoreSuppliers;

/** Runs histories through Kafka Streams. Arguments: a JSON file of trials, a file for their results, a folder for state. */
public final class Oracle {
    record Event(String topic, String key, String value, long time) {}

    record History(long size, long advance, long grace, long before, long after, List<Event> events) {}

    record Trial(String operator, History history) {}

    /** An output record, and the index of the event that set it off. */
    record Result(String key, String value, long time, int cause) {}

    public static void main(String[] args) throws Exception {
        var json = new ObjectMapper();
        var results = new ArrayList<List<Result>>();
        for (Trial trial : json.readValue(new File(args[0]), Trial[].class)) {
            try {
                results.add(run(trial, args[2]));
            } catch (RuntimeException e) {
                throw new IllegalStateException("running " + trial, e);
            }
        }
        json.writeValue(new File(args[1]), results);
    }

    private static List<Result> run(Trial trial, String stateDir) {
        var results = new ArrayList<Result>();
        var topology = new Operators(trial.history()).topology(trial.operator());
        try (var driver = new TopologyTestDriver(topology, settings(stateDir))) {
            var out = driver.createOutputTopic("out", new StringDeserializer(), new StringDeserializer());
            var events = trial.history().events();
            for (int i = 0; i < events.size(); i++) {
                Event e = events.get(i);
                driver.createInputTopic(e.topic(), new StringSerializer(), new StringSerializer())
                    .pipeInput(e.key(), e.value(), e.time());
                for (var r : out.readRecordsToList()) {
                    results.add(new Result(r.key(), r.value(), r.timestamp(), i));
                }
            }
        }
        return results;
    }

    /** With no cache and no wall-clock throttle, every update comes out as soon as it is due. */
    private static Properties settings(String stateDir) {
        var p = new Properties();
        p.put(StreamsConfig.APPLICATION_ID_CONFIG, "oracle");
        p.put(StreamsConfig.STATE_DIR_CONFIG, stateDir);
        p.put(StreamsConfig.DEFAULT_KEY_SERDE_CLASS_CONFIG, Serdes.StringSerde.class);
        p.put(StreamsConfig.DEFAULT_VALUE_SERDE_CLASS_CONFIG, Serdes.StringSerde.class);
        p.put(StreamsConfig.DSL_STORE_SUPPLIERS_CLASS_CONFIG, BuiltInDslStoreSuppliers.InMemoryDslStoreSuppliers.class);
        p.put(StreamsConfig.STATESTORE_CACHE_MAX_BYTES_CONFIG, 0);
        p.put(StreamsConfig.InternalConfig.EMIT_INTERVAL_MS_KSTREAMS_OUTER_JOIN_SPURIOUS_RESULTS_FIX, 0L);
        p.put(StreamsConfig.InternalConfig.EMIT_INTERVAL_MS_KSTREAMS_WINDOWED_AGGREGATION, 0L);
        return p;
    }
}

import java.time.Duration;
import java.util.HashMap;
import java.util.Map;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.ObjectMapper;
import org.apache.flink.table.annotation.DataTypeHint;
import org.apache.flink.table.data.StringData;
import org.apache.flink.table.functions.FunctionContext;
import org.apache.flink.table.functions.ScalarFunction;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.serialization.LongDeserializer;

/**
 * Gives Flink the label of a row of the side table, from a copy on the heap. Kafka's connector has no lookup join,
 * and Flink's other joins would put every bid in state.
 */
public class SideTable extends ScalarFunction {
    private transient Map<Long, StringData> labels;

    @Override
    public void open(FunctionContext context) throws Exception {
        labels = new HashMap<>();
        ObjectMapper json = new ObjectMapper();
        Map<String, Object> settings = Map.of("bootstrap.servers", System.getProperty("brokers"), "auto.offset.reset", "earliest");
        try (var consumer = new KafkaConsumer<>(settings, new LongDeserializer(), new ByteArrayDeserializer())) {
            String topic = System.getProperty("job") + "-side";
            var partitions = consumer.partitionsFor(topic).stream().map(p -> new TopicPartition(topic, p.partition())).toList();
            consumer.assign(partitions);
            var ends = consumer.endOffsets(partitions);
            while (partitions.stream().anyMatch(p -> consumer.position(p) < ends.get(p))) {
                for (var row : consumer.poll(Duration.ofMillis(100))) {
                    labels.put(row.key(), StringData.fromString(json.readTree(row.value()).get("label").asText()));
                }
            }
        }
    }

    public @DataTypeHint(value = "STRING", bridgedTo = StringData.class) StringData eval(Long id) {
        return labels.get(id);
    }
}

import static java.time.Duration.ofMillis;

import java.util.Objects;
import org.apache.kafka.streams.KeyValue;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.Topology;
import org.apache.kafka.streams.kstream.CogroupedKStream;
import org.apache.kafka.streams.kstream.EmitStrategy;
import org.apache.kafka.streams.kstream.JoinWindows;
import org.apache.kafka.streams.kstream.Joined;
import org.apache.kafka.streams.kstream.KGroupedStream;
import org.apache.kafka.streams.kstream.KStream;
import org.apache.kafka.streams.kstream.KTable;
import org.apache.kafka.streams.kstream.Materialized;
import org.apache.kafka.streams.kstream.SessionWindows;
import org.apache.kafka.streams.kstream.SlidingWindows;
import org.apache.kafka.streams.kstream.Suppressed;
import org.apache.kafka.streams.kstream.TimeWindowedKStream;
import org.apache.kafka.streams.kstream.TimeWindows;
import org.apache.kafka.streams.kstream.Windowed;
import org.apache.kafka.streams.processor.StateStore;
import org.apache.kafka.streams.state.Stores;

/** Kafka Streams' side of each operator in operators_test.go, under the same name. */
final class Operators {
    private static final EmitStrategy FINAL = EmitStrategy.onWindowClose();

    private final StreamsBuilder builder = new StreamsBuilder();
    private final Oracle.History h;

    Operators(Oracle.History history) {
        h = history;
    }

    Topology topology(String operator) {
        output(operator).to("out");
        return builder.build();
    }

    private KStream<String, String> output(String operator) {
        return switch (operator) {
            case "count" -> changes(grouped("left").count());
            case "reduce" -> changes(grouped("left").reduce(Operators::append));
            case "aggregate" -> changes(grouped("left").aggregate(() -> "", Operators::add));
            case "table-filter" -> changes(table("left").filter((k, v) -> target(v) != null));
            case "table-map" -> changes(table("left").mapValues((k, v) -> pair(k, v)));
            case "table-versioned" -> changes(versioned("left"));
            case "regroup" -> changes(table("left").groupBy((k, v) -> KeyValue.pair(v.substring(0, 1), v))
                .aggregate(() -> "", Operators::add, (k, v, sum) -> sum + "-" + v));
            case "suppress" -> changes(table("left")
                .suppress(Suppressed.untilTimeLimit(ofMillis(h.size()), Suppressed.BufferConfig.unbounded())));

            case "tumbling" -> windows(sum(grouped("left").windowedBy(tumbling())));
            case "tumbling-final" -> windows(sum(grouped("left").windowedBy(tumbling()).emitStrategy(FINAL)));
            case "tumbling-count" -> windows(grouped("left").windowedBy(tumbling()).count(retained()));
            case "hopping" -> windows(sum(grouped("left").windowedBy(hopping())));
            case "hopping-final" -> windows(sum(grouped("left").windowedBy(hopping()).emitStrategy(FINAL)));
            case "hopping-reduce" -> windows(grouped("left").windowedBy(hopping()).reduce(Operators::append, retained()));
            case "sliding" -> windows(sum(grouped("left").windowedBy(sliding())));
            case "sliding-final" -> windows(sum(grouped("left").windowedBy(sliding()).emitStrategy(FINAL)));
            case "session" -> windows(grouped("left").windowedBy(sessions())
                .aggregate(() -> "", Operators::add, Operators::merge, retained()));
            case "session-final" -> windows(grouped("left").windowedBy(sessions()).emitStrategy(FINAL)
                .aggregate(() -> "", Operators::add, Operators::merge, retained()));

            case "cogroup" -> changes(cogrouped().aggregate(() -> ""));
            case "cogroup-hopping" -> windows(cogrouped().windowedBy(hopping()).aggregate(() -> "", retained()));
            case "cogroup-session" -> windows(cogrouped().windowedBy(sessions())
                .aggregate(() -> "", Operators::merge, retained()));

            case "streams-inner" -> stream("left").join(stream("right"), Operators::pair, within(h.size(), h.size()));
            case "streams-left" -> stream("left").leftJoin(stream("right"), Operators::pair, within(h.size(), h.size()));
            case "streams-outer" -> stream("left").outerJoin(stream("right"), Operators::pair, within(h.size(), h.size()));
            case "streams-uneven" -> stream("left").join(stream("right"), Operators::pair, within(h.before(), h.after()));
            case "streams-uneven-outer" -> stream("left").outerJoin(stream("right"), Operators::pair, within(h.before(), h.after()));
            case "streams-self" -> {
                var s = stream("left");
                yield s.join(s, Operators::pair, within(h.before(), h.after()));
            }

            case "lookup-inner" -> stream("left").join(table("right"), Operators::pair);
            case "lookup-left" -> stream("left").leftJoin(table("right"), Operators::pair);
            case "lookup-versioned" -> stream("left").leftJoin(versioned("right"), Operators::pair);
            // A left join with grace throws on a null key.
            case "lookup-grace" -> stream("left").join(versioned("right"), Operators::pair,
                Joined.<String, String, String>as("join").withGracePeriod(ofMillis(h.grace() + 1)));
            case "global-inner" -> stream("left").join(builder.<String, String>globalTable("right"), (k, v) -> target(v), Operators::pair);
            case "global-left" -> stream("left").leftJoin(builder.<String, String>globalTable("right"), (k, v) -> target(v), Operators::pair);

            case "tables-inner" -> changes(table("left").join(table("right"), Operators::pair));
            case "tables-left" -> changes(table("left").leftJoin(table("right"), Operators::pair));
            case "tables-outer" -> changes(table("left").outerJoin(table("right"), Operators::pair));
            case "tables-windowed" -> windows(sum(grouped("left").windowedBy(tumbling()))
                .outerJoin(sum(grouped("right").windowedBy(tumbling())), Operators::pair));
            case "foreign-inner" -> changes(table("left").join(table("right"), v -> target(v), Operators::pair));
            case "foreign-left" -> changes(table("left").leftJoin(table("right"), v -> target(v), Operators::pair));
            default -> throw new IllegalArgumentException("Operators.java has no operator " + operator);
        };
    }

    private KStream<String, String> stream(String topic) {
        return builder.stream(topic);
    }

    private KGroupedStream<String, String> grouped(String topic) {
        return stream(topic).groupByKey();
    }

    private CogroupedKStream<String, String> cogrouped() {
        return grouped("left").<String>cogroup(Operators::add).cogroup(grouped("right"), (k, v, sum) -> sum + "*" + v);
    }

    /** Stored, as every table that Levada reads is. */
    private KTable<String, String> table(String topic) {
        return builder.table(topic, Materialized.as(topic));
    }

    private KTable<String, String> versioned(String topic) {
        return builder.table(topic, Materialized.as(Stores.persistentVersionedKeyValueStore(topic, ofMillis(h.size() + h.grace()))));
    }

    private TimeWindows tumbling() {
        return TimeWindows.ofSizeAndGrace(ofMillis(h.size()), ofMillis(h.grace()));
    }

    private TimeWindows hopping() {
        return tumbling().advanceBy(ofMillis(h.advance()));
    }

    private SlidingWindows sliding() {
        return SlidingWindows.ofTimeDifferenceAndGrace(ofMillis(h.size()), ofMillis(h.grace()));
    }

    private SessionWindows sessions() {
        return SessionWindows.ofInactivityGapAndGrace(ofMillis(h.size()), ofMillis(h.grace()));
    }

    private JoinWindows within(long before, long after) {
        return JoinWindows.ofTimeDifferenceAndGrace(ofMillis(before), ofMillis(h.grace())).after(ofMillis(after));
    }

    private static KTable<Windowed<String>, String> sum(TimeWindowedKStream<String, String> s) {
        return s.aggregate(() -> "", Operators::add, retained());
    }

    /** By default a store in memory forgets a window as it closes, before its final result can be read. */
    private static <V, S extends StateStore> Materialized<String, V, S> retained() {
        return Materialized.<String, V, S>with(null, null).withRetention(ofMillis(1_000_000));
    }

    private static <V> KStream<String, String> changes(KTable<String, V> table) {
        return table.toStream().mapValues(v -> Objects.toString(v, null));
    }

    private static <V> KStream<String, String> windows(KTable<Windowed<String>, V> table) {
        return table.toStream().map((w, v) ->
            KeyValue.pair(w.key() + "[" + w.window().start() + "," + w.window().end() + "]", Objects.toString(v, null)));
    }

    private static String add(String key, String value, String sum) {
        return append(sum, value);
    }

    private static String append(String sum, String value) {
        return sum + "+" + value;
    }

    private static String merge(String key, String earlier, String later) {
        return earlier + later;
    }

    private static String pair(String left, String right) {
        return Objects.toString(left, "") + "|" + Objects.toString(right, "");
    }

    /** The key that a value refers to, or null. */
    private static String target(String value) {
        return value == null || value.startsWith("x") ? null : value.replaceAll("[0-9]", "");
    }
}

import static java.nio.charset.StandardCharsets.UTF_8;

import java.nio.ByteBuffer;
import java.util.function.Function;
import org.apache.kafka.common.serialization.Serde;
import org.apache.kafka.common.serialization.Serdes;

/** Binary serdes for stores and repartitions. Kafka Streams' cache holds bytes, so each update decodes and encodes its row. */
final class Rows {
    static final Serde<Model.Visit> VISIT = of(
        v -> longs(v.bids(), v.start(), v.end()),
        row -> new Model.Visit(row.getLong(), row.getLong(), row.getLong()));

    static final Serde<Model.Heat> HEAT = of(
        h -> longs(h.auction(), h.bids()),
        row -> new Model.Heat(row.getLong(), row.getLong()));

    static final Serde<Model.Offer> OFFER = of(
        o -> longs(o.auction(), o.bidder(), o.price(), o.time()),
        row -> new Model.Offer(row.getLong(), row.getLong(), row.getLong(), row.getLong()));

    static final Serde<Model.Statistics> STATISTICS = of(
        s -> longs(s.bids(), s.low(), s.middle(), s.high(), s.min(), s.max(), s.sum(), s.average()),
        row -> new Model.Statistics(
            row.getLong(), row.getLong(), row.getLong(), row.getLong(), row.getLong(), row.getLong(), row.getLong(), row.getLong()));

    static final Serde<Model.Newcomer> NEWCOMER = of(
        n -> {
            byte[] name = n.name().getBytes(UTF_8);
            return ByteBuffer.allocate(Long.BYTES + name.length).putLong(n.auctions()).put(name).array();
        },
        row -> {
            long auctions = row.getLong();
            return new Model.Newcomer(rest(row), auctions);
        });

    static final Serde<Model.Seller> SELLER = of(
        s -> String.join("\n", s.name(), s.city(), s.state()).getBytes(UTF_8),
        row -> {
            String[] lines = rest(row).split("\n");
            return new Model.Seller(lines[0], lines[1], lines[2]);
        });

    private static <T> Serde<T> of(Function<T, byte[]> write, Function<ByteBuffer, T> read) {
        return Serdes.serdeFrom(
            (topic, value) -> value == null ? null : write.apply(value),
            (topic, data) -> data == null ? null : read.apply(ByteBuffer.wrap(data)));
    }

    private static byte[] longs(long... values) {
        ByteBuffer row = ByteBuffer.allocate(Long.BYTES * values.length);
        for (long value : values) {
            row.putLong(value);
        }
        return row.array();
    }

    private static String rest(ByteBuffer row) {
        return new String(row.array(), row.position(), row.remaining(), UTF_8);
    }
}

import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.ObjectReader;
import com.fasterxml.jackson.databind.ObjectWriter;
import java.io.IOException;
import org.apache.kafka.common.errors.SerializationException;
import org.apache.kafka.common.serialization.Serde;
import org.apache.kafka.common.serialization.Serdes;

/** The types of model.go, with the same fields in the same order, and their serde. */
final class Model {
    private static final ObjectMapper MAPPER = new ObjectMapper();

    static <T> Serde<T> json(Class<T> type) {
        ObjectReader reader = MAPPER.readerFor(type);
        ObjectWriter writer = MAPPER.writerFor(type);
        return Serdes.serdeFrom((topic, value) -> {
            try {
                return value == null ? null : writer.writeValueAsBytes(value);
            } catch (IOException failure) {
                throw new SerializationException(failure);
            }
        }, (topic, data) -> {
            try {
                return data == null ? null : reader.<T>readValue(data);
            } catch (IOException failure) {
                throw new SerializationException(failure);
            }
        });
    }

    public static final class Person {
        public long id;
        public String name, email, creditCard, city, state;
        public long time;
        public String extra;
    }

    public static final class Auction {
        public long id;
        public String item, description;
        public long initialBid, reserve, time, expires, seller, category;
        public String extra;
    }

    public static final class Bid {
        public long auction, bidder, price;
        public String channel, url;
        public long time;
        public String extra;
    }

    public static final class SideRow {
        public String label;
    }

    // What is never read as JSON is a record. The input has fields, which Jackson fills faster than a constructor.

    public record Priced(long auction, long price) {}

    public record Listing(long auction, Seller seller) {}

    public record Visit(long bids, long start, long end) {}

    public record Labelled(Bid bid, String label) {}

    public record Seller(String name, String city, String state) {}

    public record Heat(long auction, long bids) {
        Heat hotter(Heat other) {
            return other.bids > bids || other.bids == bids && other.auction < auction ? other : this;
        }
    }

    public record Offer(long auction, long bidder, long price, long time) {
        Offer higher(Offer other) {
            return other.price > price || other.price == price && other.time < time ? other : this;
        }
    }

    public record Newcomer(String name, long auctions) {}

    public record Statistics(long bids, long low, long middle, long high, long min, long max, long sum, long average) {
        static final Statistics NONE = new Statistics(0, 0, 0, 0, Long.MAX_VALUE, 0, 0, 0);

        Statistics add(long price) {
            int isLow = price < 10_000 ? 1 : 0;
            int isHigh = price >= 1_000_000 ? 1 : 0;
            return new Statistics(bids + 1, low + isLow, middle + 1 - isLow - isHigh, high + isHigh,
                Math.min(min, price), Math.max(max, price), sum + price, (sum + price) / (bids + 1));
        }
    }
}

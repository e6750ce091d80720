import java.time.Duration;
import java.util.Set;
import org.apache.kafka.common.serialization.Serde;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.DslStoreFormat;
import org.apache.kafka.streams.KeyValue;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.kstream.*;
import org.apache.kafka.streams.state.*;

/** Builds the queries on Kafka Streams. levada.go has the same plans, but for q11. */
record Queries(StreamsBuilder builder, String id, DslStoreSuppliers stores) {
    private static final Serde<Long> LONG = Serdes.Long();
    private static final Duration WINDOW = Duration.ofSeconds(10);
    private static final TimeWindows TUMBLING = TimeWindows.ofSizeWithNoGrace(WINDOW);

    private <V> KStream<Long, V> read(String name, Class<V> type) {
        return builder.stream(id + "-" + name, Consumed.with(LONG, Model.json(type)));
    }

    private <V> void write(KStream<Long, V> stream, Class<V> type) {
        stream.to(id + "-out", Produced.with(LONG, Model.json(type)));
    }

    private KStream<Long, Model.Bid> bids() {
        return read("bids", Model.Bid.class);
    }

    /**
     * Leaves out the records that close windows. The greatest of a window's partial results is the greatest of its
     * final ones, so q5 and q7 pass on what the cache gives, which costs less than holding it until the window closes.
     */
    private KStream<Long, Model.Bid> realBids() {
        return bids().filter((auction, bid) -> auction >= 0);
    }

    void q0() {
        write(bids(), Model.Bid.class);
    }

    void q1() {
        write(bids().mapValues(bid -> {
            bid.price = bid.price * 908 / 1000;
            return bid;
        }), Model.Bid.class);
    }

    void q2() {
        write(bids()
            .filter((auction, bid) -> bid.auction % 123 == 0)
            .mapValues(bid -> new Model.Priced(bid.auction, bid.price)), Model.Priced.class);
    }

    void q3() {
        Set<String> local = Set.of("OR", "ID", "CA");
        KTable<Long, Model.Seller> sellers = read("people", Model.Person.class)
            .filter((key, person) -> local.contains(person.state))
            .mapValues(person -> new Model.Seller(person.name, person.city, person.state))
            .toTable(Materialized.with(LONG, Rows.SELLER));
        write(read("auctions", Model.Auction.class)
            .filter((key, auction) -> auction.category == 10)
            .map((key, auction) -> KeyValue.pair(auction.seller, auction.id))
            .join(sellers, (Long auction, Model.Seller seller) -> new Model.Listing(auction, seller), Joined.with(LONG, LONG, null))
            .selectKey((seller, listing) -> listing.auction()), Model.Listing.class);
    }

    void q5() {
        write(realBids()
            .groupByKey()
            .windowedBy(TUMBLING.advanceBy(Duration.ofSeconds(2)))
            .count()
            .toStream()
            .map((auction, bids) -> KeyValue.pair(auction.window().start(), new Model.Heat(auction.key(), bids)))
            .groupByKey(Grouped.with(LONG, Rows.HEAT))
            .reduce(Model.Heat::hotter)
            .toStream(), Model.Heat.class);
    }

    void q7() {
        Grouped<Long, Model.Offer> offers = Grouped.with(LONG, Rows.OFFER);
        write(realBids()
            .mapValues(bid -> new Model.Offer(bid.auction, bid.bidder, bid.price, bid.time))
            .groupByKey(offers)
            .windowedBy(TUMBLING)
            .reduce(Model.Offer::higher)
            .toStream()
            .groupBy((auction, offer) -> auction.window().start(), offers)
            .reduce(Model.Offer::higher)
            .toStream(), Model.Offer.class);
    }

    void q8() {
        write(read("people", Model.Person.class).groupByKey()
            .<Model.Newcomer>cogroup((key, person, newcomer) -> new Model.Newcomer(person.name, newcomer.auctions()))
            .cogroup(read("auctions", Model.Auction.class).groupByKey(),
                (key, auction, newcomer) -> new Model.Newcomer(newcomer.name(), newcomer.auctions() + 1))
            .windowedBy(TUMBLING)
            .aggregate(() -> new Model.Newcomer("", 0), Materialized.with(LONG, Rows.NEWCOMER))
            .filter((person, newcomer) -> !newcomer.name().isEmpty() && newcomer.auctions() > 0)
            .suppress(Suppressed.untilWindowCloses(Suppressed.BufferConfig.unbounded()))
            .toStream((person, newcomer) -> person.key()), Model.Newcomer.class);
    }

    void q11() {
        KeyValueBytesStoreSupplier rows = stores.keyValueStore(new DslKeyValueParams(Visits.STORE, DslStoreFormat.PLAIN));
        builder.addStateStore(Stores.keyValueStoreBuilder(rows, LONG, Rows.VISIT).withCachingEnabled());
        write(bids().process(() -> new Visits(WINDOW), Visits.STORE), Model.Visit.class);
    }

    void q13() {
        GlobalKTable<Long, Model.SideRow> rows = builder.globalTable(id + "-side", Consumed.with(LONG, Model.json(Model.SideRow.class)));
        write(bids().join(rows, (auction, bid) -> bid.auction % 10_000, (bid, row) -> new Model.Labelled(bid, row.label)), Model.Labelled.class);
    }

    void q17() {
        bids()
            .groupByKey()
            .windowedBy(TimeWindows.ofSizeWithNoGrace(Duration.ofDays(1)))
            .aggregate(() -> Model.Statistics.NONE, (auction, bid, sofar) -> sofar.add(bid.price), Materialized.with(LONG, Rows.STATISTICS))
            .toStream((auction, sofar) -> auction.key() + "/" + auction.window().start())
            .to(id + "-out", Produced.with(Serdes.String(), Model.json(Model.Statistics.class)));
    }
}

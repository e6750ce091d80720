import java.time.Duration;
import org.apache.kafka.streams.KeyValue;
import org.apache.kafka.streams.processor.PunctuationType;
import org.apache.kafka.streams.processor.api.Processor;
import org.apache.kafka.streams.processor.api.ProcessorContext;
import org.apache.kafka.streams.processor.api.Record;
import org.apache.kafka.streams.state.KeyValueIterator;
import org.apache.kafka.streams.state.KeyValueStore;

/**
 * Counts each bidder's bids in sessions, with one row for the open session. It needs its input in time order.
 * The DSL's session windows delete and rewrite a row for each bid, and a hot bidder's scans then crawl over the deletions.
 */
final class Visits implements Processor<Long, Model.Bid, Long, Model.Visit> {
    static final String STORE = "visits";

    private final Duration gap;
    private ProcessorContext<Long, Model.Visit> context;
    private KeyValueStore<Long, Model.Visit> open;

    Visits(Duration gap) {
        this.gap = gap;
    }

    @Override
    public void init(ProcessorContext<Long, Model.Visit> context) {
        this.context = context;
        open = context.getStateStore(STORE);
        context.schedule(gap, PunctuationType.STREAM_TIME, this::closeAllBefore);
    }

    @Override
    public void process(Record<Long, Model.Bid> bid) {
        long now = bid.timestamp();
        Model.Visit visit = open.get(bid.key());
        if (visit == null || emitIfOver(bid.key(), visit, now)) {
            open.put(bid.key(), new Model.Visit(1, now, now));
        } else {
            open.put(bid.key(), new Model.Visit(visit.bids() + 1, visit.start(), now));
        }
    }

    private void closeAllBefore(long now) {
        try (KeyValueIterator<Long, Model.Visit> rows = open.all()) {
            while (rows.hasNext()) {
                KeyValue<Long, Model.Visit> row = rows.next();
                if (emitIfOver(row.key, row.value, now)) {
                    open.put(row.key, null);
                }
            }
        }
    }

    private boolean emitIfOver(long bidder, Model.Visit visit, long now) {
        boolean over = now - visit.end() > gap.toMillis();
        if (over) {
            context.forward(new Record<>(bidder, visit, visit.end()));
        }
        return over;
    }
}

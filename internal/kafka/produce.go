package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/IBM/sarama"

	"github.com/levada-streams/levada/internal/model/record"
)

// A request takes no further partition once it has this much.
const maxRequestBytes, maxRequestRecords = 4 << 20, maxBatchRecords

// Identity is a producer as the brokers know it.
type Identity struct {
	TransactionalID *string // nil outside transactions
	ID              int64
	Epoch           int16
}

// Writer produces under one identity. It has one batch in flight for each partition, and repeats
// only identical batches, so records land once and in order. It is not safe for concurrent use.
type Writer struct {
	client    *Client
	identity  Identity
	sequences map[record.Partition]int32
	// maxBytes has the size of batch that worked, for each topic that has refused a larger one.
	maxBytes map[string]int
}

// NewWriter returns a writer for an identity that has written nothing yet.
func (c *Client) NewWriter(identity Identity) *Writer {
	return &Writer{client: c, identity: identity, sequences: map[record.Partition]int32{}, maxBytes: map[string]int{}}
}

// Write returns once all replicas have every record. The result is parallel to outputs, and the
// batches remain the caller's. After an error the Writer must not be used again.
// In a transaction, it goes on past records that the broker refuses, and lists them in a *record.RefusedError.
func (w *Writer) Write(ctx context.Context, outputs []record.Output) ([]record.Written, error) {
	shipments, err := w.client.plan(outputs)
	if err != nil {
		return nil, err
	}
	return w.ship(ctx, shipments)
}

// Append writes outside any transaction: each record once, and each batch in order. The result
// is parallel to outputs, and zero for an empty batch. The batches remain the caller's.
// After an error, any of the records may have been written.
func (c *Client) Append(ctx context.Context, outputs ...record.Output) ([]record.Written, error) {
	shipments, err := c.plan(outputs)
	if err != nil {
		return nil, err
	}
	for {
		w, reused, err := c.appender(ctx)
		if errors.Is(err, sarama.ErrClusterAuthorizationFailed) && len(outputs) > 0 { // the right to write any topic gets an id
			err = deniedError{ACL{"Write", OnTopic, outputs[0].Partition.Topic}, sarama.ErrClusterAuthorizationFailed}
		}
		if err != nil {
			return nil, err
		}
		written, err := w.ship(ctx, shipments)
		if err == nil {
			c.appendersMu.Lock()
			c.appenders = append(c.appenders, w)
			c.appendersMu.Unlock()
			return written, nil
		}
		if !lostIdentity(err) {
			return nil, err
		}
		// Brokers forget idle producers. A new one can carry on, unless it might write a batch twice.
		if !reused || slices.ContainsFunc(shipments, func(s *shipment) bool { return s.inDoubt }) {
			return nil, permanent(err)
		}
	}
}

// appender returns a Writer that no other call is using, so that one stalled partition delays nobody else.
func (c *Client) appender(ctx context.Context) (w *Writer, reused bool, err error) {
	c.appendersMu.Lock()
	if n := len(c.appenders); n > 0 {
		w, c.appenders = c.appenders[n-1], c.appenders[:n-1]
	}
	c.appendersMu.Unlock()
	if w != nil {
		return w, true, nil
	}
	err = c.retry(ctx, "get a producer id", func() error {
		return c.onAnyBroker(ctx, func(b *sarama.Broker) error {
			response, err := b.InitProducerID(&sarama.InitProducerIDRequest{Version: 4, ProducerID: -1, ProducerEpoch: -1})
			if err != nil {
				return err
			}
			w = c.NewWriter(Identity{ID: response.ProducerID, Epoch: response.ProducerEpoch})
			return Refusal(response.Err)
		})
	})
	return w, false, err
}

// shipment is the progress of one Output.
type shipment struct {
	partition record.Partition
	cursor    record.Cursor // at the first record not yet acknowledged
	sent      int           // records acknowledged
	left      int
	maxBytes  int
	// shrunk says that the topic has refused a batch for its size, and goesOn that a refused record is only noted.
	shrunk, goesOn bool
	sequence       int32
	inDoubt        bool // the batch at the cursor may have been written already
	written        record.Written
	refused        []record.Refused
}

func (c *Client) plan(outputs []record.Output) ([]*shipment, error) {
	shipments := make([]*shipment, len(outputs))
	for i, o := range outputs {
		if o.Partition.Index < 0 {
			return nil, permanent(fmt.Errorf("write records: there is no partition %s", o.Partition))
		}
		shipments[i] = &shipment{
			partition: o.Partition, cursor: o.Batch.Cursor(), left: o.Batch.Len(),
			maxBytes: min(maxBatchBytes, c.config.Producer.MaxMessageBytes),
		}
	}
	return shipments, nil
}

func (w *Writer) ship(ctx context.Context, shipments []*shipment) ([]record.Written, error) {
	for {
		// Of two outputs for one partition, the second waits for the first.
		turn := map[record.Partition]*shipment{}
		for _, s := range shipments {
			if s.left > 0 && turn[s.partition] == nil {
				turn[s.partition], s.sequence = s, w.sequences[s.partition]
				s.maxBytes, s.goesOn = min(s.maxBytes, cmp.Or(w.maxBytes[s.partition.Topic], s.maxBytes)), w.identity.TransactionalID != nil
			}
		}
		if len(turn) == 0 {
			break
		}
		err := w.client.retry(ctx, "write records", func() error {
			var pending []record.Partition
			// A quota is the client's, but a broker holds back only the connection that it has told. The others would run up the debt.
			if wait := time.Until(time.Unix(0, w.client.throttledUntil.Load())); wait > 0 {
				w.client.sleep(ctx, wait)
			}
			for p, s := range turn {
				if s.left > 0 {
					pending = append(pending, p)
				}
			}
			return w.client.onLeaders(ctx, forProduce, pending, func(conn *connection, led []record.Partition) error {
				slices.SortFunc(led, record.Partition.Compare) // a request names each topic once
				queue := make([]*shipment, len(led))
				for i, p := range led {
					queue[i] = turn[p]
				}
				return w.drain(conn, queue)
			})
		})
		if err != nil {
			return nil, err
		}
		for p, s := range turn {
			if w.sequences[p] = s.sequence; s.shrunk && len(s.refused) == 0 {
				w.maxBytes[p.Topic] = s.maxBytes
			}
		}
	}
	written := make([]record.Written, len(shipments))
	var refused []record.Refused
	for i, s := range shipments {
		written[i], refused = s.written, append(refused, s.refused...)
	}
	if refused != nil {
		return nil, &record.RefusedError{Records: refused}
	}
	return written, nil
}

// drain sends one broker everything that is left for it.
func (w *Writer) drain(conn *connection, queue []*shipment) error {
	for len(queue) > 0 {
		if err := w.produce(conn, queue); err != nil {
			return err
		}
		queue = slices.DeleteFunc(queue, func(s *shipment) bool { return s.left == 0 })
	}
	return nil
}

// parcel is one batch in flight.
type parcel struct {
	after         record.Cursor
	records, size int
	first, latest int64 // times
}

// pack adds the next batch of each of the first shipments to a request. A batch depends
// only on its shipment, which changes only when the broker has answered: so a repeat is identical.
func (w *Writer) pack(e *encoder, queue []*shipment) ([]parcel, error) {
	parcels := make([]parcel, 0, len(queue))
	size, records := 0, 0
	for _, s := range queue {
		if size >= maxRequestBytes || records >= maxRequestRecords {
			break
		}
		p, err := e.add(s, w.identity)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", s.partition, err)
		}
		parcels, size, records = append(parcels, p), size+p.size, records+p.records
	}
	return parcels, nil
}

// produce sends one request and takes in the answer.
func (w *Writer) produce(conn *connection, queue []*shipment) error {
	request := &sarama.ProduceRequest{
		Version: produceVersion, TransactionalID: w.identity.TransactionalID,
		RequiredAcks: sarama.WaitForAll, Timeout: int32(brokerTimeout.Milliseconds()),
	}
	e := w.client.encoders.take()
	e.begin(conn.produceHead(request))
	parcels, err := w.pack(e, queue)
	if err != nil {
		return err
	}
	// Sending asynchronously frees the encoder for the round trip, so that all tasks together need only a few.
	var response *sarama.ProduceResponse
	answered := make(chan error, 1)
	err = conn.produce(request, e.request, func(r *sarama.ProduceResponse, err error) {
		if r != nil && r.ThrottleTime > 0 {
			w.client.throttledUntil.Store(time.Now().Add(r.ThrottleTime).UnixNano())
		}
		response = r
		answered <- err
	})
	if w.client.encoders.give(e); err == nil {
		err = <-answered
	}
	worst := err
	for i, p := range parcels {
		if s := queue[i]; err != nil {
			s.inDoubt = true
		} else if refused := s.settle(p, response.GetBlock(s.partition.Topic, s.partition.Index)); refused != nil {
			worst = Worse(worst, fmt.Errorf("%s: %w", s.partition, Needs(refused, "Write", OnTopic, s.partition.Topic)))
		}
	}
	return worst
}

// settle takes in the broker's answer about a parcel.
func (s *shipment) settle(p parcel, answer *sarama.ProduceResponseBlock) error {
	if answer == nil {
		s.inDoubt = true
		return errIncomplete
	}
	err := Refusal(answer.Err)
	tooLarge := errors.Is(err, sarama.ErrMessageSizeTooLarge) || errors.Is(err, sarama.ErrMessageSetSizeTooLarge)
	unfit := tooLarge || errors.Is(err, sarama.ErrInvalidRecord) || errors.Is(err, sarama.ErrInvalidTimestamp) ||
		errors.Is(err, sarama.ErrInvalidMessage) && s.lacksKey(p.records) // which is how some brokers say that a topic is compacted
	switch {
	case err == nil:
		if s.refused != nil { // the search for those has left the batches small
			s.maxBytes = min(2*s.maxBytes+p.size, maxBatchBytes)
		}
		if s.sent == 0 {
			s.written.First = answer.Offset
		}
		s.written.Next = answer.Offset + int64(p.records)
		s.cursor, s.sent, s.left, s.inDoubt = p.after, s.sent+p.records, s.left-p.records, false
		s.sequence = (s.sequence + int32(p.records)) & math.MaxInt32 // sequences wrap to zero
		return nil
	case unfit && p.records > 1:
		// An earlier copy of the batch was refused just the same. If it was not, the sequence numbers will show that.
		s.maxBytes, s.shrunk = p.size/2, s.shrunk || tooLarge
		return nil
	case tooLarge:
		err = fmt.Errorf("about %d bytes are too many at once: write smaller records, or raise the topic's max.message.bytes: %w", p.size, err)
	case answer.ErrorMessage != nil:
		err = fmt.Errorf("%s: %w", *answer.ErrorMessage, err)
	}
	if unfit && s.goesOn {
		s.passOver(tooLarge, err)
		return nil
	} else if unfit {
		return permanent(err)
	}
	// A leader that is deposed while it waits for its replicas has written the batch all the same.
	s.inDoubt = s.inDoubt || !lostIdentity(err)
	return err
}

// mostRefused is how many refused records of one output are looked for, at a request each.
const mostRefused = 200

// passOver lists the record at the cursor as refused.
func (s *shipment) passOver(tooLarge bool, why error) {
	var r record.Record
	s.cursor.Next(&r)
	s.refused = append(s.refused, record.Refuse(s.partition.Topic, &r, tooLarge, why))
	if s.left--; len(s.refused) == mostRefused {
		s.left = 0
	}
}

// lacksKey reports whether any of the next records has no key.
func (s *shipment) lacksKey(records int) bool {
	keys, cursor := make([][]byte, records), s.cursor
	return slices.ContainsFunc(keys[:cursor.Keys(keys)], func(key []byte) bool { return key == nil })
}
